package vec_test

import (
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// These are the sets of cases of tools/mpfr_digests.py.

// columns holds a list of codes or integers for each argument, or for each result.
type columns [][]uint64

func caseSet(name string, f narrow.Format, arguments []mathnames.Operand) columns {
	switch name {
	case "all":
		return combinations(f, arguments, everyValue)
	case "edges":
		return withDraws(combinations(f, arguments, edgeValues), f, arguments, 5000)
	}
	return withDraws(make(columns, len(arguments)), f, arguments, 1_000_000)
}

func combinations(f narrow.Format, arguments []mathnames.Operand, choices func(narrow.Format, bool) []uint64) columns {
	total := 1
	for _, a := range arguments {
		total *= len(choices(f, a.Integer))
	}
	cases, period := make(columns, len(arguments)), total
	for position, a := range arguments {
		values := choices(f, a.Integer)
		period /= len(values)
		cases[position] = make([]uint64, total)
		for i := range total {
			cases[position][i] = values[i/period%len(values)]
		}
	}
	return cases
}

func everyValue(f narrow.Format, integer bool) (values []uint64) {
	low, high := 0, 1<<f.Width()
	if integer {
		low, high = -128, 128
	}
	for n := low; n < high; n++ {
		values = append(values, uint64(n))
	}
	return values
}

func edgeValues(f narrow.Format, integer bool) (values []uint64) {
	if integer {
		for _, n := range []int64{math.MinInt32, -300, -25, -3, -2, -1, 0, 1, 2, 3, 25, 300, math.MaxInt32} {
			values = append(values, uint64(n))
		}
		return values
	}
	l := f.Layout()
	unit, largest := uint64(1)<<l.FractionBits, soft.Format(f).MaxCode()
	one, two := uint64(l.Bias)*unit, uint64(l.Bias+1)*unit
	for sign := range uint64(2) {
		for _, m := range []uint64{0, 1, 3, unit - 1, unit, one - unit, one - 1, one, one + 1, two, two + unit/2, largest, largest + 1, largest + 2} {
			values = append(values, (sign<<(l.ExponentBits+l.FractionBits)|m)&(1<<f.Width()-1))
		}
	}
	return values
}

func withDraws(cases columns, f narrow.Format, arguments []mathnames.Operand, n int) columns {
	l := f.Layout()
	for position, a := range arguments {
		for i := range n {
			bits, choice := splitMix(2*position, i), splitMix(2*position+1, i)
			value := bits >> (64 - f.Width())
			switch {
			case a.Integer:
				value = uint64(int64(bits) >> (48 + choice%14))
			case f.Width() >= 16 && choice%4 > 0:
				value &^= (1<<l.ExponentBits - 1) << l.FractionBits
				value |= (uint64(l.Bias) - 4 + choice/4%8) << l.FractionBits
				if choice%4 == 3 {
					value &^= 1<<((l.FractionBits+1)/2) - 1
				}
			}
			cases[position] = append(cases[position], value)
		}
	}
	return cases
}

func splitMix(stream, index int) uint64 {
	x := (uint64(index) + 1 + uint64(stream)<<32) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
