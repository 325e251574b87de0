package lower

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// This file has the operations that run one lane at a time: all on 64 bits, and the rare ones on fewer.

type eval = func(a, b, c uint64) uint64

func unary(f func(a uint64) uint64) *ir.Func {
	return &ir.Func{Eval: func(a, _, _ uint64) uint64 { return f(a) }}
}

var (
	lowWord     = unary(func(a uint64) uint64 { return a & math.MaxUint32 })
	highWord    = unary(func(a uint64) uint64 { return a >> 32 })
	clampToWord = unary(func(a uint64) uint64 { return min(a, math.MaxUint32) })
	joinWords   = &ir.Func{Eval: func(low, high, _ uint64) uint64 { return low | high<<32 }}
	countOnes   = unary(func(a uint64) uint64 { return uint64(bits.OnesCount64(a)) })
	reverseBits = unary(bits.Reverse64)

	// These give -1 for zero.
	highestBit = unary(func(a uint64) uint64 { return uint64(uint32(bits.Len64(a) - 1)) })
	lowestBit  = unary(func(a uint64) uint64 { return uint64(uint32(bits.Len64(a&-a) - 1)) })

	compareExchange = &ir.Func{Eval: func(old, fresh, expected uint64) uint64 {
		if old == expected {
			return fresh
		}
		return old
	}}
)

// A funcKey tells one function from another, so that what is computed twice can be found.
type funcKey struct {
	name   any
	width  int
	format soft.Format
}

// funcFor returns the one function that has a name and a type.
func (l *lowerer) funcFor(name any, t *typ, f eval) *ir.Func {
	key := funcKey{name, t.width, t.format}
	if l.funcs[key] == nil {
		l.funcs[key] = &ir.Func{Eval: f}
	}
	return l.funcs[key]
}

// scalarFunc returns what a lane operation would be on scalars of type t.
func (l *lowerer) scalarFunc(op simd.LaneOp, t *typ) *ir.Func {
	if op < simd.LaneFAdd {
		l.need(t.kind != float, "it has %v where it needs an integer", t)
		return l.funcFor(op, t, integerEval(op, t))
	}
	l.need(t.ieee(), "%v has no arithmetic", t)
	f := floatEval(op, t.format)
	if l.towardZero[t.width] && rounds(op) {
		f = towardZeroEval(op, t.format, f)
	}
	return l.funcFor(op, t, f)
}

func truthOf(b bool) uint64 {
	if b {
		return math.MaxUint32
	}
	return 0
}

// signExtended reads the code of an integer as signed.
func (t *typ) signExtended(a uint64) int64 { return int64(a<<(64-t.width)) >> (64 - t.width) }

func integerEval(op simd.LaneOp, t *typ) eval {
	ones, signed, counts := t.ones(), t.signExtended, uint64(t.width-1)
	switch op {
	case simd.LaneAdd:
		return func(a, b, _ uint64) uint64 { return (a + b) & ones }
	case simd.LaneSub:
		return func(a, b, _ uint64) uint64 { return (a - b) & ones }
	case simd.LaneMul:
		return func(a, b, _ uint64) uint64 { return a * b & ones }
	case simd.LaneAnd:
		return func(a, b, _ uint64) uint64 { return a & b }
	case simd.LaneOr:
		return func(a, b, _ uint64) uint64 { return a | b }
	case simd.LaneXor:
		return func(a, b, _ uint64) uint64 { return a ^ b }
	case simd.LaneShl:
		return func(a, b, _ uint64) uint64 { return a << (b & counts) & ones }
	case simd.LaneShr:
		return func(a, b, _ uint64) uint64 { return a >> (b & counts) }
	case simd.LaneSar:
		return func(a, b, _ uint64) uint64 { return uint64(signed(a)>>(b&counts)) & ones }
	case simd.LaneMinU:
		return func(a, b, _ uint64) uint64 { return min(a, b) }
	case simd.LaneMaxU:
		return func(a, b, _ uint64) uint64 { return max(a, b) }
	case simd.LaneMinS:
		return func(a, b, _ uint64) uint64 { return uint64(min(signed(a), signed(b))) & ones }
	case simd.LaneMaxS:
		return func(a, b, _ uint64) uint64 { return uint64(max(signed(a), signed(b))) & ones }
	case simd.LaneEq:
		return func(a, b, _ uint64) uint64 { return truthOf(a == b) }
	case simd.LaneLessU:
		return func(a, b, _ uint64) uint64 { return truthOf(a < b) }
	case simd.LaneLessS:
		return func(a, b, _ uint64) uint64 { return truthOf(signed(a) < signed(b)) }
	}
	return func(a, b, _ uint64) uint64 {
		switch {
		case b == 0:
			return ones
		case op == simd.LaneDivU:
			return a / b
		case op == simd.LaneRemU:
			return a % b
		case op == simd.LaneDivS:
			return uint64(signed(a)/signed(b)) & ones
		}
		return uint64(signed(a)%signed(b)) & ones
	}
}

// decode and encode are those of a format, but for a short cut and the sign of NaN, which is never set.
func decode(f soft.Format, code uint64) float64 {
	switch f {
	case soft.F64:
		return math.Float64frombits(code)
	case soft.F32:
		return float64(math.Float32frombits(uint32(code)))
	}
	return f.Decode(code)
}

func encode(f soft.Format, x float64) uint64 {
	switch {
	case x != x:
		x = math.NaN()
	case f == soft.F64:
		return math.Float64bits(x)
	case f == soft.F32 && math.Abs(x) <= math.MaxFloat32:
		return uint64(math.Float32bits(float32(x)))
	}
	code, _ := f.Encode(x, soft.Mode{})
	return code
}

// viaFloat64 returns a function of one or two floats, rounded from a float64.
func viaFloat64(f soft.Format, g func(x, y float64) float64) eval {
	return func(a, b, _ uint64) uint64 { return encode(f, g(decode(f, a), decode(f, b))) }
}

var float64Ops = map[simd.LaneOp]func(x, y float64) float64{
	simd.LaneFAdd:      func(x, y float64) float64 { return x + y },
	simd.LaneFSub:      func(x, y float64) float64 { return x - y },
	simd.LaneFMul:      func(x, y float64) float64 { return x * y },
	simd.LaneFDiv:      func(x, y float64) float64 { return x / y },
	simd.LaneFMin:      func(x, y float64) float64 { return ifElse(y < x || x != x, y, x) },
	simd.LaneFMax:      func(x, y float64) float64 { return ifElse(y > x || x != x, y, x) },
	simd.LaneFSqrt:     func(x, _ float64) float64 { return math.Sqrt(x) },
	simd.LaneFloor:     func(x, _ float64) float64 { return math.Floor(x) },
	simd.LaneCeil:      func(x, _ float64) float64 { return math.Ceil(x) },
	simd.LaneTrunc:     func(x, _ float64) float64 { return math.Trunc(x) },
	simd.LaneRoundEven: func(x, _ float64) float64 { return math.RoundToEven(x) },
}

func ifElse[T any](when bool, then, otherwise T) T {
	if when {
		return then
	}
	return otherwise
}

func floatEval(op simd.LaneOp, f soft.Format) eval {
	if f == soft.F32 && op == simd.LaneFAdd { // as most sums across a subgroup are
		return func(a, b, _ uint64) uint64 {
			if sum := math.Float32frombits(uint32(a)) + math.Float32frombits(uint32(b)); sum == sum {
				return uint64(math.Float32bits(sum))
			}
			return simd.LaneNaN
		}
	}
	switch op {
	case simd.LaneFMA:
		return func(a, b, c uint64) uint64 { return mathfn.FMA(f, a, b, c) }
	case simd.LaneFEq:
		return func(a, b, _ uint64) uint64 { return truthOf(decode(f, a) == decode(f, b)) }
	case simd.LaneFLess:
		return func(a, b, _ uint64) uint64 { return truthOf(decode(f, a) < decode(f, b)) }
	case simd.LaneFLessEq:
		return func(a, b, _ uint64) uint64 { return truthOf(decode(f, a) <= decode(f, b)) }
	}
	return viaFloat64(f, float64Ops[op])
}

// rounds reports whether the rounding mode of a module bears on op.
func rounds(op simd.LaneOp) bool { return op >= simd.LaneFAdd && op <= simd.LaneFMA }

// towardZeroEval redoes an operation in big floats. nearest serves where nothing can be rounded.
func towardZeroEval(op simd.LaneOp, f soft.Format, nearest eval) eval {
	return func(a, b, c uint64) uint64 {
		var operands [3]big.Float
		for i, code := range [...]uint64{a, b, c} {
			x := decode(f, code)
			if x != x || math.IsInf(x, 0) || x == 0 && i == 1 && op == simd.LaneFDiv {
				return nearest(a, b, c)
			}
			operands[i].SetFloat64(x)
		}
		x, y, z := &operands[0], &operands[1], &operands[2]
		result := new(big.Float).SetPrec(53).SetMode(big.ToZero)
		switch op {
		case simd.LaneFAdd:
			result.Add(x, y)
		case simd.LaneFSub:
			result.Sub(x, y)
		case simd.LaneFMul:
			result.Mul(x, y)
		case simd.LaneFDiv:
			result.Quo(x, y)
		default:
			result.Add(new(big.Float).SetPrec(106).Mul(x, y), z)
		}
		if result.Sign() == 0 {
			return nearest(a, b, c)
		}
		exponent := result.MantExp(result)
		fraction, _ := result.Float64()
		code, _ := f.Round(fraction < 0, uint64(math.Abs(fraction)*(1<<53)), exponent-53, false, soft.Mode{Rounding: soft.ToZero})
		return code
	}
}
