package report

import (
	"math"
	"strconv"

	"github.com/narrowfloat/narrow"
)

// Formats is the report of `narrow formats`.
type Formats []narrow.Format

// Text returns a line for each format.
func (formats Formats) Text(style Style) string {
	table := Table{Columns: []Column{
		{Title: "format"},
		{Title: "bits", Right: true},
		{Title: "max", Right: true},
		{Title: "min normal", Right: true},
		{Title: "min subnormal", Right: true},
		{Title: "epsilon", Right: true},
		{Title: "Inf"},
		{Title: "NaN"},
	}}
	yesNo := map[bool]string{true: "yes", false: "no"}
	for _, f := range formats {
		subnormal := "-"
		if f.HasSubnormals() {
			subnormal = limitText(f.MinPositive())
		}
		table.Row(f.String(), strconv.Itoa(f.Width()), numberText(f.Max(), 7), limitText(f.MinNormal()), subnormal,
			limitText(f.Epsilon()), yesNo[f.HasInf()], yesNo[f.HasNaN()])
	}
	return table.Text(style)
}

// limitText spells a power of two as such, which is both short and exact.
func limitText(x float64) string {
	if fraction, exponent := math.Frexp(x); fraction == 0.5 && x != 1 {
		return "2^" + strconv.Itoa(exponent-1)
	}
	return numberText(x, 7)
}

type formatJSON struct {
	Name         string   `json:"name"`
	Bits         int      `json:"bits"`
	Max          float64  `json:"max"`
	MinNormal    float64  `json:"min_normal"`
	MinSubnormal *float64 `json:"min_subnormal"`
	Epsilon      float64  `json:"epsilon"`
	HasInf       bool     `json:"has_inf"`
	HasNaN       bool     `json:"has_nan"`
}

// Document returns the value that --json prints.
func (formats Formats) Document() any {
	doc := make([]formatJSON, len(formats))
	for i, f := range formats {
		doc[i] = formatJSON{
			Name: f.String(), Bits: f.Width(), Max: f.Max(), MinNormal: f.MinNormal(), Epsilon: f.Epsilon(),
			HasInf: f.HasInf(), HasNaN: f.HasNaN(),
		}
		if f.HasSubnormals() {
			doc[i].MinSubnormal = new(f.MinPositive())
		}
	}
	return doc
}
