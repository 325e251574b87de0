package mathnames

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

var arithmetic = map[string]*mathfn.Operation{
	"add": mathfn.RoundedAdd, "sub": mathfn.RoundedSub, "mul": mathfn.RoundedMul, "div": mathfn.RoundedDiv,
	"recip": mathfn.RoundedRecip, "sqrt": mathfn.RoundedSqrt, "fma": mathfn.RoundedFMA, "mad": mathfn.RoundedFMA,
}

// Arithmetic returns the names of the functions that take a rounding, sorted.
func Arithmetic() []string { return slices.Sorted(maps.Keys(arithmetic)) }

// Rounded returns the function with another rounding than to nearest even, which only arithmetic can have.
func (fn Function) Rounded(r narrow.Rounding) (Function, error) {
	op, count := arithmetic[fn.Name], len(fn.Arguments)
	switch {
	case r == narrow.ToNearestEven:
		return fn, nil
	case op == nil:
		return fn, fmt.Errorf("%s rounds only to nearest even; those that take a rounding are %s", fn.Name, strings.Join(Arithmetic(), ", "))
	case r == narrow.Stochastic:
		return fn, errors.New("arithmetic takes any rounding but stochastic")
	}
	fn.Rounding = r
	fn.eval = func(f soft.Format, a Arguments) Results {
		var values [len(a)]float64
		for i, code := range a[:count] {
			values[i] = f.Decode(code)
		}
		return Results{op.Round(f, soft.Mode{Rounding: soft.Rounding(r)}, values[0], values[1], values[2])}
	}
	return fn, nil
}
