package report

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// SpecialsText counts NaNs and infinities, and names the first of the tensors that hold them.
func SpecialsText(s tolerance.Specials, tensors []string) string {
	return s.Text(humanize.Comma) + " in " + TensorsText(tensors)
}

// TensorsText names the first of some tensors, and counts the rest.
func TensorsText(names []string) string {
	text := `"` + names[0] + `"`
	if len(names) > 1 {
		text += " and " + spell.Count(int64(len(names)-1), "other tensor")
	}
	return text
}

// Specials returns a sentence, not yet escaped, on the NaNs and infinities of GOT alone, of WANT alone and of both,
// for each that has any.
func (c Comparison) Specials() (sentences []string) {
	for _, kind := range []struct {
		subject string
		of      func(*tolerance.Tally) tolerance.Specials
	}{
		{"Only GOT has", func(t *tolerance.Tally) tolerance.Specials { return t.GotOnly }},
		{"Only WANT has", func(t *tolerance.Tally) tolerance.Specials { return t.WantOnly }},
		{"Both have", func(t *tolerance.Tally) tolerance.Specials { return t.Shared }},
	} {
		total := kind.of(&c.Total)
		if !total.Any() {
			continue
		}
		var names []string
		for i := range c.Len() {
			if t := c.Tensor(i); kind.of(&t.Tally).Any() {
				names = append(names, t.Name)
			}
		}
		sentences = append(sentences, fmt.Sprintf("%s %s.", kind.subject, SpecialsText(total, names)))
	}
	return sentences
}
