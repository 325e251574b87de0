package explorer

import (
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/describe"
)

// A catalogue is what the page shows or offers whatever is typed.
type catalogue struct {
	Formats   []formatFacts     `json:"formats"`
	Roundings []narrow.Rounding `json:"roundings"`
	Schemes   []schemeFacts     `json:"schemes"`
}

type formatFacts struct {
	Name string `json:"name"`
	Min  string `json:"min"`
	Max  string `json:"max"`

	// The format has one significant bit from 2^Low, and gains one in each binade until it has Precision. It ends at 2^High.
	Low       int     `json:"low"`
	High      float64 `json:"high"`
	Precision int     `json:"precision"`
	Normal    int     `json:"normal"` // the binade at which subnormals end
}

type schemeFacts struct {
	Name  block.Scheme      `json:"name"`
	Rules []block.ScaleRule `json:"rules"`
}

// roundings leaves out stochastic rounding, which has no one answer to show.
var roundings = []narrow.Rounding{
	narrow.ToNearestEven, narrow.ToNearestAway, narrow.ToZero, narrow.ToPositiveInf, narrow.ToNegativeInf, narrow.ToOdd,
}

func newCatalogue() catalogue {
	c := catalogue{Roundings: roundings}
	for _, f := range narrow.Formats() {
		c.Formats = append(c.Formats, factsOf(f))
	}
	for _, s := range block.Schemes() {
		if hasShortBlocks(s) {
			c.Schemes = append(c.Schemes, schemeFacts{s, append([]block.ScaleRule{}, s.ScaleRules()...)})
		}
	}
	return c
}

func factsOf(f narrow.Format) formatFacts {
	code, _ := f.Encode(f.Max(), narrow.Mode{})
	return formatFacts{
		Name: f.String(), Min: describe.Text(f.MinPositive(), 3), Max: describe.Text(f.Max(), 5),
		Low: math.Ilogb(f.MinPositive()), Normal: math.Ilogb(f.MinNormal()), High: math.Log2(f.Max()),
		Precision: math.Ilogb(f.Max()) - math.Ilogb(describe.Code(f, code).ULP()) + 1,
	}
}
