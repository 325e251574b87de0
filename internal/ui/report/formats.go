package report

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/ggml"
)

// Formats is the report of `narrow formats`.
type Formats struct {
	Formats []narrow.Format
	Schemes []block.Scheme
	Codecs  []*ggml.Codec
}

// Text returns a line for each format, scheme and integer type of GGUF.
func (r Formats) Text(style Style) string {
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
	for _, f := range r.Formats {
		subnormal := "-"
		if f.HasSubnormals() {
			subnormal = limitText(f.MinPositive())
		}
		table.Row(f.String(), strconv.Itoa(f.Width()), numberText(f.Max(), 7), limitText(f.MinNormal()), subnormal,
			limitText(f.Epsilon()), yesNo[f.HasInf()], yesNo[f.HasNaN()])
	}
	return table.Text(style) + "\n" + r.schemeText(style) + "\n" + r.codecText(style)
}

func (r Formats) codecText(style Style) string {
	table := Table{Columns: []Column{
		{Title: "GGUF type"}, {Title: "bits", Right: true}, {Title: "element"}, {Title: "block"}, {Title: "group"}, {Title: "a group has"},
	}}
	for _, c := range r.Codecs {
		has := "a scale"
		if c.HasOffset() {
			has += " and an offset"
		}
		table.Row(c.String(), numberText(codecBits(c), 5), codecElement(c), strconv.Itoa(c.BlockLen()), strconv.Itoa(c.GroupLen()), has)
	}
	return table.Text(style)
}

func codecBits(c *ggml.Codec) float64 { return 8 * float64(c.BlockSize()) / float64(c.BlockLen()) }

func codecElement(c *ggml.Codec) string {
	switch levels := c.Levels(); {
	case levels[1]-levels[0] != 1:
		return "table" + strconv.Itoa(c.Width())
	case c.HasOffset():
		return "uint" + strconv.Itoa(c.Width())
	}
	return "int" + strconv.Itoa(c.Width())
}

func (r Formats) schemeText(style Style) string {
	table := Table{Columns: []Column{
		{Title: "scheme"}, {Title: "bits", Right: true}, {Title: "element"}, {Title: "block"}, {Title: "scale"}, {Title: "scale rules"},
	}}
	for _, s := range r.Schemes {
		scale := s.ScaleFormat(block.Options{}).String()
		if s.HasGlobalScale() {
			scale += ", global f32"
		}
		table.Row(s.String(), numberText(schemeBits(s), 3), s.ElementFormat().String(), blockText(s.Block()), scale,
			cmp.Or(strings.Join(ruleNames(s), ", "), "-"))
	}
	return table.Text(style)
}

// schemeBits leaves out a scale for a whole row or tensor, whose share depends on the shape.
func schemeBits(s block.Scheme) float64 {
	bits := float64(s.ElementFormat().Width())
	if n := s.Block().Rows * s.Block().Cols; n > 0 {
		bits += float64(s.ScaleFormat(block.Options{}).Width()) / float64(n)
	}
	return bits
}

func blockText(b block.Shape) string {
	switch {
	case b.Rows == 0:
		return "tensor"
	case b.Cols == 0:
		return "row"
	case b.Rows == 1:
		return strconv.Itoa(b.Cols)
	}
	return shapeText([]int64{int64(b.Rows), int64(b.Cols)})
}

func ruleNames(s block.Scheme) []string {
	names := []string{}
	for _, rule := range s.ScaleRules() {
		names = append(names, rule.String())
	}
	return names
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
	Kind         string   `json:"kind"`
	Bits         float64  `json:"bits"`
	Max          float64  `json:"max"`
	MinNormal    float64  `json:"min_normal"`
	MinSubnormal *float64 `json:"min_subnormal"`
	Epsilon      float64  `json:"epsilon"`
	HasInf       bool     `json:"has_inf"`
	HasNaN       bool     `json:"has_nan"`
	*schemeJSON
}

type schemeJSON struct {
	Element     string   `json:"element"`
	Block       [2]int   `json:"block"`
	Scale       string   `json:"scale"`
	GlobalScale bool     `json:"global_scale"`
	ScaleRules  []string `json:"scale_rules"`
}

// Document returns the value that --json prints. A scheme has the limits of its elements.
func (r Formats) Document() any {
	var doc []formatJSON
	for _, f := range r.Formats {
		doc = append(doc, formatDocument(f))
	}
	for _, s := range r.Schemes {
		row := formatDocument(s.ElementFormat())
		row.schemeJSON = &schemeJSON{
			Element: row.Name, Block: [2]int{s.Block().Rows, s.Block().Cols},
			Scale: s.ScaleFormat(block.Options{}).String(), GlobalScale: s.HasGlobalScale(), ScaleRules: ruleNames(s),
		}
		row.Name, row.Kind, row.Bits = s.String(), "scheme", schemeBits(s)
		doc = append(doc, row)
	}
	for _, c := range r.Codecs {
		levels := c.Levels()
		doc = append(doc, formatJSON{
			Name: c.String(), Kind: "gguf", Bits: codecBits(c), Max: float64(levels[len(levels)-1]), MinNormal: 1, Epsilon: 1,
			schemeJSON: &schemeJSON{Element: codecElement(c), Block: [2]int{1, c.BlockLen()}, Scale: "f16", ScaleRules: []string{}},
		})
	}
	return doc
}

func formatDocument(f narrow.Format) formatJSON {
	row := formatJSON{
		Name: f.String(), Kind: "format", Bits: float64(f.Width()), Max: f.Max(), MinNormal: f.MinNormal(),
		Epsilon: f.Epsilon(), HasInf: f.HasInf(), HasNaN: f.HasNaN(),
	}
	if f.HasSubnormals() {
		row.MinSubnormal = new(f.MinPositive())
	}
	return row
}
