package layout

import (
	"regexp"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model/family"
)

type object = map[string]any

// A spelling names a layer by its bare name, however it is wrapped, or returns "". If the name is ambiguous,
// that of a quantized layer ends in it.
type spelling func(bare string, ambiguous bool) string

func patternSpelling(bare string, ambiguous bool) string {
	words := strings.Split(regexp.QuoteMeta(bare), `\.`)
	for i, word := range words {
		if word == family.AnyNumber {
			words[i] = `\d+`
		}
	}
	pattern := strings.Join(words, `\.`) + "$"
	if ambiguous {
		return "re:" + family.Wrappers + pattern
	}
	return `re:(.*\.)?` + pattern
}

// plainSpelling is for the loaders that look for a name within another.
func plainSpelling(bare string, ambiguous bool) string {
	if ambiguous {
		return ""
	}
	return bare
}

// endingsOf returns each name, and all that is left of it after one of its dots.
func endingsOf(names []string) map[string]bool {
	endings := map[string]bool{}
	for _, name := range names {
		for more := true; more; _, name, more = strings.Cut(name, ".") {
			endings[name] = true
		}
	}
	return endings
}

// spellings returns the names of dense layers, each followed by a spelling that fits it once it is loaded,
// and then the spellings of the names that some of them get as they are loaded.
func spellings(dense, renamed, quantized []string, spell spelling) (names []string) {
	endings, bare := endingsOf(quantized), map[string]bool{}
	for _, name := range quantized {
		bare[family.BareName(name)] = true
	}
	seen := map[string]bool{"": true}
	dense = expertsAsOne(dense, quantized)
	dense = append(dense, serverNames(dense)...)
	for i, name := range slices.Concat(dense, renamed) {
		var forms []string
		if i < len(dense) {
			forms = append(forms, name)
		}
		if short := family.BareName(name); !bare[short] {
			forms = append(forms, withExperts(spell(short, endings[short])))
		}
		for _, form := range forms {
			if !seen[form] {
				names, seen[form] = append(names, form), true
			}
		}
	}
	return names
}
