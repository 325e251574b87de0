package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/describe"
)

// The colours of the bit fields. Red is not set against green, which many eyes cannot tell apart.
const (
	signColour     = "35"
	exponentColour = "33"
	fractionColour = "36"
)

// Shown is the report of `narrow show`.
type Shown struct {
	Inputs     []ShownInput
	SideBySide bool // a line for each format, instead of all the detail
	Codes      bool // the inputs are codes, not numbers
}

// ShownInput is one argument, and what it is in each format.
type ShownInput struct {
	Text   string
	Values []describe.Rounded
}

// Text returns a paragraph for each input.
func (s Shown) Text(style Style) string {
	var paragraphs []string
	for _, input := range s.Inputs {
		title := elide(Escape(input.Text), screenWidth-20)
		if s.Codes {
			title = "code " + title
		}
		if s.SideBySide {
			paragraphs = append(paragraphs, style.Strong(title+" in each format")+"\n"+sideBySide(input.Values, style))
			continue
		}
		for _, v := range input.Values {
			paragraphs = append(paragraphs, style.Strong(title+" in "+v.Format.String())+"\n"+detail(v, style))
		}
	}
	return strings.Join(paragraphs, "\n")
}

func detail(v describe.Rounded, style Style) string {
	var b strings.Builder
	line := func(label, colour, text string) {
		padding := strings.Repeat(" ", len("significand")-len(label))
		if colour != "" {
			label = style.paint(colour, label)
		}
		b.WriteString(gap + label + padding + gap + text + "\n")
	}
	line("value", "", v.String())
	line("exact", "", v.Exact())
	line("class", "", v.Class.String())
	line("code", "", v.Hex())
	line("bits", "", bitFields(v.Value, style))
	if v.Format.Signed() {
		line("sign", signColour, map[bool]string{false: "+", true: "-"}[v.Negative])
	}
	if v.Finite() {
		line("exponent", exponentColour, exponentText(v.Value))
		line("significand", fractionColour, describe.Text(v.Significand, -1))
		line("ulp", "", fmt.Sprintf("%s (2^%d)", describe.Text(v.ULP(), 8), math.Ilogb(v.ULP())))
	}
	if below, ok := v.Below(); ok {
		line("below", "", fmt.Sprintf("%v (%s)", below, below.Hex()))
	}
	if above, ok := v.Above(); ok {
		line("above", "", fmt.Sprintf("%v (%s)", above, above.Hex()))
	}
	line("error", "", errorText(v))
	return b.String()
}

func bitFields(v describe.Value, style Style) string {
	sign, exponent, fraction := v.Binary()
	var fields []string
	for _, field := range [][2]string{{signColour, sign}, {exponentColour, exponent}, {fractionColour, fraction}} {
		if colour, digits := field[0], field[1]; digits != "" {
			fields = append(fields, style.paint(colour, digits))
		}
	}
	return strings.Join(fields, " ")
}

func exponentText(v describe.Value) string {
	switch layout := v.Format.Layout(); {
	case layout.TwosComplement:
		return fmt.Sprintf("%d (fixed point, two's complement)", v.Exponent)
	case v.Class == narrow.Normal:
		return fmt.Sprintf("%d (stored as %d, with bias %d)", v.Exponent, v.BiasedExponent, layout.Bias)
	}
	return fmt.Sprintf("%d (stored as 0, with no hidden bit)", v.Exponent)
}

func errorText(v describe.Rounded) string {
	var notes []string
	switch steps := math.Abs(v.Error / v.ULP()); {
	case v.Flags == 0:
		return "0 (exact)"
	case v.Error == 0:
		notes = append(notes, "not exact, but too small for f64")
	case steps > 0 && steps <= 1:
		notes = append(notes, describe.Text(steps, 3)+" ulp")
	}
	notes = slices.DeleteFunc(append(notes, lossText(v)), func(note string) bool { return note == "" })
	if len(notes) == 0 {
		return describe.Text(v.Error, 8)
	}
	return describe.Text(v.Error, 8) + " (" + strings.Join(notes, ", ") + ")"
}

// lossText names a loss that is more than a rounding.
func lossText(v describe.Rounded) string {
	for _, flag := range []narrow.Flags{narrow.Invalid, narrow.Overflow, narrow.Underflow} {
		if v.Flags&flag != 0 {
			return flag.String()
		}
	}
	return ""
}

// sideBySide is no Table, because its cells hold colour, and the long value of f64 takes the room of its bits.
func sideBySide(values []describe.Rounded, style Style) string {
	const (
		widestFields = 19 // bits; wider formats show their code alone
		valueEnd     = 57 // column
	)
	row := func(start, painted, value, roundingError, note string) string {
		line := fmt.Sprintf("%s%*s  %9s  %s", painted, valueEnd-len(start), value, roundingError, note)
		return strings.TrimRight(line, " ")
	}
	titles := "format      code    bits"
	lines := []string{style.Strong(row(titles, titles, "value", "error", "note"))}
	for _, v := range values {
		start := fmt.Sprintf("%-11v %-7s ", v.Format, v.Hex())
		painted := start
		if v.Format.Width() <= widestFields {
			start, painted = start+bitFields(v.Value, Style{}), start+bitFields(v.Value, style)
		}
		note := lossText(v)
		if v.Class == narrow.Subnormal {
			note = v.Class.String()
		}
		lines = append(lines, row(start, painted, v.String(), describe.Text(v.Error, 2), note))
	}
	return strings.Join(lines, "\n") + "\n"
}

type shownJSON struct {
	Input          string         `json:"input"`
	Format         narrow.Format  `json:"format"`
	Bits           string         `json:"bits"`
	Value          Number         `json:"value"`
	Exact          string         `json:"exact"`
	Class          string         `json:"class"`
	Negative       bool           `json:"negative"`
	Exponent       *int           `json:"exponent"`
	BiasedExponent int            `json:"biased_exponent"`
	Significand    *float64       `json:"significand"`
	ULP            *float64       `json:"ulp"`
	Error          Number         `json:"error"`
	Flags          []string       `json:"flags"`
	Below          *neighbourJSON `json:"below"`
	Above          *neighbourJSON `json:"above"`
}

type neighbourJSON struct {
	Bits  string `json:"bits"`
	Value Number `json:"value"`
}

func neighbour(v describe.Value, exists bool) *neighbourJSON {
	if !exists {
		return nil
	}
	return &neighbourJSON{v.Hex(), Number(v.Float)}
}

// Document returns the value that --json prints.
func (s Shown) Document() any {
	var doc []shownJSON
	for _, input := range s.Inputs {
		for _, v := range input.Values {
			row := shownJSON{
				Input: input.Text, Format: v.Format, Bits: v.Hex(), Value: Number(v.Float), Exact: v.Exact(),
				Class: v.Class.String(), Negative: v.Negative, BiasedExponent: v.BiasedExponent,
				Error: Number(v.Error), Flags: []string{}, Below: neighbour(v.Below()), Above: neighbour(v.Above()),
			}
			if v.Finite() {
				row.Exponent, row.Significand, row.ULP = new(v.Exponent), new(v.Significand), new(v.ULP())
			}
			if v.Flags != 0 {
				row.Flags = strings.Split(v.Flags.String(), "|")
			}
			doc = append(doc, row)
		}
	}
	return doc
}
