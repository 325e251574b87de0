package mathfn

import (
	"cmp"
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// The powers and roots, which are narrow functions.
var (
	Pow   = narrowBinary(pow)
	Powr  = narrowBinary(powr)
	Pown  = &WithInt{Narrow: true, value: pown}
	Rootn = &WithInt{Narrow: true, value: rootn}
	Hypot = narrowBinary(hypot)
)

func hypot(x, y float64) float64 {
	if math.IsInf(x, 0) || math.IsInf(y, 0) {
		return math.Inf(1)
	}
	// The squares are exact. So is their sum, unless one is so small that the result is nowhere near a tie.
	return math.Sqrt(x*x + y*y)
}

func pow(x, y float64) float64 {
	switch {
	case x == 0 || !isFinite(x) || !isFinite(y):
		return math.Pow(x, y) // each of these is a special case
	case x < 0 && y != math.Trunc(y):
		return math.NaN()
	}
	return signedPower(x, y, 1, isOdd(y))
}

func powr(x, y float64) float64 {
	// These are the cases in which y*log(x) is NaN.
	if x < 0 || math.IsNaN(x) || math.IsNaN(y) || y == 0 && (x == 0 || !isFinite(x)) || x == 1 && !isFinite(y) {
		return math.NaN()
	}
	return pow(math.Abs(x), y)
}

func pown(_ soft.Format, x float64, n int) float64 {
	if n == 0 {
		return 1
	}
	return signedPower(x, float64(n), 1, n%2 != 0)
}

func rootn(_ soft.Format, x float64, n int) float64 {
	if n == 0 || x < 0 && n%2 == 0 {
		return math.NaN()
	}
	return signedPower(x, math.Copysign(1, float64(n)), math.Abs(float64(n)), n%2 != 0)
}

func signedPower(x, p, q float64, odd bool) float64 {
	result := power(math.Abs(x), p, q)
	if odd {
		return math.Copysign(result, x)
	}
	return result
}

const (
	// tieBits is the most significant bits that a tie of a narrow format has.
	tieBits = 12

	// farOut is a logarithm beyond the range of every narrow format, at either end.
	farOut = 100

	// powerMargin is over twenty times the error of an estimate, which is at most farOut * 2^-51.
	powerMargin = 0x1p-40
)

// power returns a number on the same side of every tie as x^(p/q), for x ≥ 0 and a whole q > 0.
func power(x, p, q float64) float64 {
	logarithm := math.Log(x) * p / q
	estimate := math.Exp(logarithm)
	switch {
	case !isFinite(logarithm):
		return estimate
	case math.Abs(logarithm) > farOut:
		return max(estimate, vanishing)
	}
	tie, near := nearTie(estimate)
	if !near {
		return estimate
	}
	return tie * (1 + powerMargin*float64(comparePower(x, p, q, tie)))
}

// nearTie returns the nearest number that could be a tie, and whether the estimate is too near to tell its side.
func nearTie(estimate float64) (tie float64, near bool) {
	tie = shortened(estimate, tieBits)
	return tie, tie != 1 && math.Abs(estimate-tie) <= tie*powerMargin
}

// comparePower compares x^(p/q) with a tie that it is near, by comparing x^p with tie^q.
//
// Where the two are equal they have fewer than 53 bits, so nothing is rounded. Where they are not, they differ
// by far more than 106-bit products lose: TestEveryPowerNearATie finds every such case.
func comparePower(x, p, q, tie float64) int {
	for p != math.Trunc(p) {
		p, q = 2*p, 2*q
	}
	one := extend(1)
	left, right := one, one.timesPower(tie, uint64(q))
	if p > 0 {
		left = left.timesPower(x, uint64(p))
	} else {
		right = right.timesPower(x, uint64(-p))
	}
	return cmp.Or(cmp.Compare(left.exponent, right.exponent), cmp.Compare(left.high, right.high), cmp.Compare(left.low, right.low))
}

// extended is (high + low) * 2^exponent, with high in [1/2, 1).
type extended struct {
	high, low float64
	exponent  int64
}

func extend(x float64) extended {
	fraction, exponent := math.Frexp(x)
	return extended{high: fraction, exponent: int64(exponent)}
}

// times converts each product, which stops the compiler from fusing it with a sum.
func (a extended) times(b extended) extended {
	product := float64(a.high * b.high)
	rest := math.FMA(a.high, b.high, -product) + (float64(a.high*b.low) + float64(a.low*b.high))
	high := product + rest
	c := extended{high, rest - (high - product), a.exponent + b.exponent}
	if high < 0.5 {
		return extended{2 * c.high, 2 * c.low, c.exponent - 1}
	}
	return c
}

// timesPower returns a * x^n.
func (a extended) timesPower(x float64, n uint64) extended {
	for square := extend(x); n > 0; n /= 2 {
		if n%2 == 1 {
			a = a.times(square)
		}
		square = square.times(square)
	}
	return a
}
