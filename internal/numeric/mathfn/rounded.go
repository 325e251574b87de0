package mathfn

import (
	"math"
	"math/big"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// An Operation is arithmetic that can be rounded in any mode. It takes as many of three arguments as it needs.
type Operation struct {
	inFloat64 func(x, y, z float64) float64 // for the cases that have no finite result
	// cut sets result, which rounds toward zero, and reports whether that lost anything.
	cut func(result, x, y, z *big.Float) (inexact bool)
	// addends returns the two terms of a sum, whose signs decide that of a zero. It is nil for other operations.
	addends func(x, y, z float64) (float64, float64)
}

// The operations whose rounding IEEE 754 defines.
var (
	RoundedAdd = &Operation{
		func(x, y, _ float64) float64 { return x + y },
		func(r, x, y, _ *big.Float) bool { return isInexact(r.Add(x, y)) },
		func(x, y, _ float64) (float64, float64) { return x, y },
	}
	RoundedSub = &Operation{
		func(x, y, _ float64) float64 { return x - y },
		func(r, x, y, _ *big.Float) bool { return isInexact(r.Sub(x, y)) },
		func(x, y, _ float64) (float64, float64) { return x, -y },
	}
	RoundedFMA = &Operation{
		math.FMA,
		func(r, x, y, z *big.Float) bool { return isInexact(r.Add(exactProduct(x, y), z)) },
		func(x, y, z float64) (float64, float64) { return x * y, z },
	}
	RoundedMul = &Operation{
		inFloat64: func(x, y, _ float64) float64 { return x * y },
		cut:       func(r, x, y, _ *big.Float) bool { return isInexact(r.Mul(x, y)) },
	}
	RoundedDiv = &Operation{
		inFloat64: func(x, y, _ float64) float64 { return x / y },
		cut:       func(r, x, y, _ *big.Float) bool { return isInexact(r.Quo(x, y)) },
	}
	RoundedRecip = &Operation{
		inFloat64: func(x, _, _ float64) float64 { return 1 / x },
		cut:       func(r, x, _, _ *big.Float) bool { return isInexact(r.Quo(big.NewFloat(1), x)) },
	}
	RoundedSqrt = &Operation{inFloat64: func(x, _, _ float64) float64 { return math.Sqrt(x) }, cut: cutRoot}
)

// cutBits is the precision of a result before it is rounded, which is more than two bits above any format's.
const cutBits = 64

func isInexact(x *big.Float) bool { return x.Acc() != big.Exact }

func exactProduct(x, y *big.Float) *big.Float { return new(big.Float).SetPrec(2*cutBits).Mul(x, y) }

// cutRoot works in integers, because big.Float does not say which way it has rounded a root.
func cutRoot(result, x, _, _ *big.Float) bool {
	scale := cutBits - 1 - x.MantExp(nil)/2
	square, _ := new(big.Float).SetMantExp(x, 2*scale).Int(nil)
	root := new(big.Int).Sqrt(square)
	result.SetMantExp(result.SetInt(root), -scale)
	if x.Sign() == 0 {
		result.Set(x)
	}
	return root.Mul(root, root).Cmp(square) != 0
}

// Round returns the code in f of the exact result, rounded once. The mode must not be stochastic.
func (op *Operation) Round(f soft.Format, m soft.Mode, x, y, z float64) (code uint64) {
	if estimate := op.inFloat64(x, y, z); math.IsNaN(estimate) || !isFinite(x) || !isFinite(y) || !isFinite(z) {
		code, _ = f.Encode(plainNaN(estimate), m)
		return code
	}
	result := new(big.Float).SetPrec(cutBits).SetMode(big.ToZero)
	inexact := op.cut(result, big.NewFloat(x), big.NewFloat(y), big.NewFloat(z))
	negative := result.Signbit()
	if result.IsInf() { // a division by zero
		code, _ = f.Encode(math.Inf(result.Sign()), m)
		return code
	}
	if result.Sign() == 0 && op.addends != nil && m.Rounding == soft.ToNegativeInf {
		first, second := op.addends(x, y, z)
		negative = math.Signbit(first) || math.Signbit(second)
	}
	exponent := result.MantExp(result) - cutBits
	significand, _ := result.SetMantExp(result.Abs(result), cutBits).Uint64()
	code, _ = f.Round(negative, significand, exponent, inexact, m)
	return code
}
