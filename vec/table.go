package vec

import (
	"sync"

	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A function whose arguments have up to 16 bits in all gets a table of its results.
var tables sync.Map

type tableKey struct {
	function any // a pointer
	format   soft.Format
}

func cached[Table any](function any, f soft.Format, build func() Table) Table {
	table, ok := tables.Load(tableKey{function, f})
	if !ok {
		table, _ = tables.LoadOrStore(tableKey{function, f}, build())
	}
	return table.(Table)
}

var formulas = map[*mathfn.Unary]simd.Formula{
	mathfn.Exp: simd.ExpFormula, mathfn.Log: simd.LogFormula, mathfn.Tanh: simd.TanhFormula, mathfn.Logb: simd.LogbFormula,
}

func tableOf(fn *mathfn.Unary, f soft.Format) *simd.Table {
	return cached(fn, f, func() *simd.Table { return simd.NewTable(f, fn.Code, formulas[fn]) })
}

func pairTableOf(fn *mathfn.Binary, f soft.Format) *[256][256]uint8 {
	return cached(fn, f, func() *[256][256]uint8 {
		table, codes := new([256][256]uint8), 1<<f.Width()
		for x := range table {
			for y := range table[x] {
				if x < codes && y < codes {
					table[x][y] = uint8(fn.Code(f, uint64(x), uint64(y)))
				} else { // bits above the width mean nothing
					table[x][y] = table[x%codes][y%codes]
				}
			}
		}
		return table
	})
}

// toInt gives a function with an integer result an address, to find its tables by.
type toInt struct{ of func(float64) int }

var ilogb, frexpExponent, gammaSign = &toInt{mathfn.Ilogb}, &toInt{mathfn.FrexpExponent}, &toInt{mathfn.GammaSign}

func intTableOf(fn *toInt, f soft.Format) []int32 {
	return cached(fn, f, func() []int32 {
		table := make([]int32, 1<<max(f.Width(), 8))
		for code := range table {
			table[code] = int32(fn.of(f.Decode(uint64(code))))
		}
		return table
	})
}

func lookUp[Code uint8 | uint16](dst []int32, src []Code, table []int32) {
	dst, table = dst[:len(src)], table[:int(^Code(0))+1]
	for i, code := range src {
		dst[i] = table[code]
	}
}
