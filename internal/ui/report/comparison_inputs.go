package report

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow/internal/inspect/compare"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// differenceText gives the lines of one mismatch, after its place.
func differenceText(t *compare.Tensor, d tolerance.Difference) string {
	// A zero may be a flush, or it may be a rounding's doing. Where the cause is known, there is no need to guess.
	if d.Reason == tolerance.Flushed && (!d.LooksFlushed() || t.Diagnosis != nil && len(t.Diagnosis.Causes) > 0) {
		d.Reason = tolerance.Value
	}
	text := d.Describe(t.Got.Type, t.Want.Type) + remedies[d.Reason] + "\n"
	if t.Diagnosis == nil || len(t.Diagnosis.Inputs[d.Index]) == 0 {
		return text
	}
	var inputs []string
	for _, e := range t.Diagnosis.Inputs[d.Index] {
		inputs = append(inputs, excerptText(e))
	}
	return text + "    from " + strings.Join(inputs, ", ") + "\n"
}

func excerptText(e compare.Excerpt) string {
	if e.Row < 0 {
		return Escape(e.Name) + " = " + e.Side.Type.Describe(e.Codes[0])
	}
	var values []string
	for _, code := range e.Codes {
		values = append(values, numberText(e.Side.Type.Decode(code), 3))
	}
	if e.Len > int64(len(e.Codes)) {
		values = append(values, "…")
	}
	return fmt.Sprintf("%s[%d] = [%s]", Escape(e.Name), e.Row, strings.Join(values, " "))
}

func causesText(t *compare.Tensor, style Style) (text string) {
	d := t.Diagnosis
	switch {
	case d == nil:
		return ""
	case d.Partial:
		return "  GOT mostly equals " + Escape(d.Causes[0]) + ", but some elements have another cause.\n"
	case len(d.Causes) == 0 && len(d.Inputs[t.Examples()[0].Index]) == 0:
		return "  No tensor of --inputs has a name and a shape that go with this one. A product needs M×K and N×K.\n"
	case len(d.Causes) == 0 && d.Product != "":
		return "  No other rounding, flush or accumulation of " + Escape(d.Product) + " gives GOT.\n"
	case len(d.Causes) == 0:
		return "  No other rounding, flush or accumulation of the inputs gives GOT.\n"
	}
	for _, cause := range d.Causes {
		text += "  " + style.Strong("GOT equals "+Escape(cause)+".") + "\n"
	}
	return text
}

type causeJSON struct {
	Text  string `json:"text"`
	Whole bool   `json:"whole"`
}

type excerptJSON struct {
	Name   string   `json:"name"`
	Index  int64    `json:"index"`
	Length int64    `json:"length"`
	Values []any    `json:"values"`
	Bits   []string `json:"bits"`
}

// addDiagnosis adds what the inputs say to the document of a tensor.
func (doc *comparedJSON) addDiagnosis(d *compare.Diagnosis) {
	for _, cause := range d.Causes {
		doc.Causes = append(doc.Causes, causeJSON{cause, !d.Partial})
	}
	for i, mismatch := range doc.First {
		for _, e := range d.Inputs[mismatch.Index] {
			input := excerptJSON{Name: e.Name, Index: e.Index, Length: e.Len}
			for _, code := range e.Codes {
				input.Values, input.Bits = append(input.Values, valueDocument(e.Side.Type, code)), append(input.Bits, e.Side.Type.Hex(code))
			}
			doc.First[i].Inputs = append(doc.First[i].Inputs, input)
		}
	}
}
