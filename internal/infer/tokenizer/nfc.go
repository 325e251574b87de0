package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// nfc returns Normalization Form C as tokenizers has it. That differs from package norm's in two ways: it leaves alone
// the characters that came after Unicode 9, and it does not break up a run of more than 30 marks.
func nfc(text string) string {
	if norm.NFC.QuickSpanString(text) == len(text) {
		return text
	}
	known := rangetable.Assigned("9.0.0")
	var composed strings.Builder
	composed.Grow(len(text))
	var cluster []part
	flush := func() {
		for _, p := range compose(cluster) {
			composed.WriteRune(p.r)
		}
		cluster = cluster[:0]
	}
	for at, r := range text {
		if r >= utf8.RuneSelf && !unicode.Is(known, r) {
			flush()
			composed.WriteRune(r)
			continue
		}
		decomposed := norm.NFD.String(text[at : at+utf8.RuneLen(r)])
		for i, r := range decomposed {
			properties := norm.NFC.PropertiesString(decomposed[i:])
			if properties.BoundaryBefore() {
				flush()
			}
			cluster = append(cluster, part{r, properties.CCC()})
		}
	}
	flush()
	return composed.String()
}

// A part is a character that does not decompose, with its combining class. That is 0 for a base.
type part struct {
	r     rune
	class uint8
}

// compose sorts the marks of each base, and joins to it what it can. It works in place.
func compose(parts []part) []part {
	for start := 0; start < len(parts); {
		end := start
		for end < len(parts) && parts[end].class != 0 {
			end++
		}
		slices.SortStableFunc(parts[start:end], func(a, b part) int { return cmp.Compare(a.class, b.class) })
		start = end + 1
	}
	kept, base := parts[:0], -1
	for _, p := range parts {
		// A mark that stays hides the base from all later characters but marks of a higher class.
		if base >= 0 && (base == len(kept)-1 || kept[len(kept)-1].class < p.class) {
			if both, ok := composite(kept[base].r, p.r); ok {
				kept[base].r = both
				continue
			}
		}
		if p.class == 0 {
			base = len(kept)
		}
		kept = append(kept, p)
	}
	return kept
}

func composite(base, mark rune) (r rune, ok bool) {
	joined := norm.NFC.String(string([]rune{base, mark}))
	r, size := utf8.DecodeRuneInString(joined)
	return r, size == len(joined)
}
