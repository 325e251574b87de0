package mathfn

import (
	"math"
	"math/big"
	"os"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// The digests in package vec show that results are right on the machine that runs them.
// These tests show that they cannot change on another, whose package math differs in its last bits.

func TestEstimatesAreFarFromTies(t *testing.T) {
	if testing.Short() {
		t.Skip("the margin is the same under any emulator or tier")
	}
	for name, fn := range map[string]*Unary{
		"acos": Acos, "acosh": Acosh, "acospi": Acospi, "asin": Asin, "asinh": Asinh, "asinpi": Asinpi,
		"atan": Atan, "atanh": Atanh, "atanpi": Atanpi, "cbrt": Cbrt, "cos": Cos, "cosh": Cosh, "cospi": Cospi,
		"erf": Erf, "erfc": Erfc, "exp": Exp, "exp2": Exp2, "exp10": Exp10, "expm1": Expm1, "gamma": Gamma, "lgamma": Lgamma,
		"log": Log, "log2": Log2, "log10": Log10, "log1p": Log1p, "rsqrt": Rsqrt,
		"sin": Sin, "sinh": Sinh, "sinpi": Sinpi, "tan": Tan, "tanh": Tanh, "tanpi": Tanpi,
		"sigmoid": Sigmoid, "silu": SiLU, "gelu": GELU, "gelu_tanh": GELUTanh, "softplus": Softplus,
	} {
		// These can be exactly on a tie, at an integer or a power of two.
		rational := fn == Exp2 || fn == Exp10 || fn == Log2 || fn == Gamma || fn == Atanpi
		margin := 0x1p-36
		if fn == Sigmoid || fn == SiLU { // at -2^-11 in f16, only the cube in their series keeps them off a tie
			margin = 0x1p-38
		}
		for _, f := range soft.Formats {
			if f.Width() > MaxWidth {
				continue
			}
			for code := range uint64(1) << f.Width() {
				x := f.Decode(code)
				y := fn.Value(f, x)
				if encode(f, y*(1-margin)) == encode(f, y*(1+margin)) {
					continue
				}
				if !rational || y != shortened(y, tieBits) || x != math.Trunc(x) && fn != Log2 {
					t.Errorf("%s(%g) in %v is %x, beside a tie", name, x, f, y)
				}
			}
		}
	}
}

// An angle depends on the slope alone, and every slope of a narrow format is one of 11-bit integers.
func TestAnglesAreFarFromTies(t *testing.T) {
	if os.Getenv("NARROW_CI") != "1" || testing.Short() {
		t.Skip("set NARROW_CI=1 to try every slope")
	}
	nearest := 1.0
	for y := 1024.0; y < 2048; y++ {
		for x := 1024.0; x < 2048; x++ {
			// Beyond these, an angle is beside π/2, π, 1/2 or 1, or its digits no longer change.
			for scale := 0x1p-27; scale <= 0x1p15; scale *= 2 {
				angle := math.Atan2(y*scale, x)
				results := [4]float64{angle / math.Pi, 1 - angle/math.Pi, angle, math.Pi - angle}
				for i, result := range results {
					tie := shortened(result, tieBits)
					switch {
					case i < 2 && (y*scale == x || tie == 0.5 || tie == 1): // exact, or beside a value of every format
					case i == 2 && y*scale/x < smallAngle:
					default:
						nearest = min(nearest, math.Abs(result-tie)/tie)
					}
				}
			}
		}
	}
	t.Logf("the nearest is 2^%.1f away", math.Log2(nearest))
	if nearest < 4*math.Ldexp(1, -trustedBits) {
		t.Fail()
	}
}

// comparePowerInFull is comparePower with thousands of bits, which is exact for a power that is a tie.
func comparePowerInFull(x, p, q, tie float64) int {
	for p != math.Trunc(p) {
		p, q = 2*p, 2*q
	}
	raise := func(base, n float64) (fraction *big.Float, exponent int64) {
		fraction = big.NewFloat(1).SetPrec(2000)
		for bit := 40; bit >= 0; bit-- {
			if fraction.Mul(fraction, fraction); uint64(n)>>bit&1 == 1 {
				fraction.Mul(fraction, big.NewFloat(base))
			}
			exponent = 2*exponent + int64(fraction.MantExp(fraction))
		}
		return fraction, exponent
	}
	power, powerExponent := raise(x, math.Abs(p))
	other, otherExponent := raise(tie, q)
	if p < 0 {
		return big.NewFloat(1).Cmp(other.SetMantExp(other.Mul(other, power), int(otherExponent+powerExponent)))
	}
	return power.Cmp(other.SetMantExp(other, int(otherExponent-powerExponent)))
}

// It takes a few minutes. Every narrow value is one of f16 or of bf16.
func TestEveryPowerNearATie(t *testing.T) {
	if os.Getenv("NARROW_LONG") != "1" {
		t.Skip("set NARROW_LONG=1 to try every power and root")
	}
	for _, f := range []soft.Format{soft.F16, soft.BF16} {
		var positive []float64
		for code := range f.MaxCode() {
			positive = append(positive, f.Decode(code+1))
		}
		// A result with a smaller logarithm is nearer to 1 than any tie.
		nearOne, inexact := f.Epsilon()/8, 0
		for _, x := range positive {
			logarithm := math.Log(x)
			try := func(p, q float64) {
				estimate := math.Exp(logarithm * p / q)
				for i, estimate := range [2]float64{estimate, 1 / estimate} {
					// The wider margin takes in whatever another CPU's estimates would.
					if tie := shortened(estimate, tieBits); math.Abs(estimate-tie) <= 2*powerMargin*tie {
						p := p * float64(1-2*i)
						want := comparePowerInFull(x, p, q, tie)
						if got := comparePower(x, p, q, tie); got != want {
							t.Errorf("%g^(%g/%g) compares with %g as %d, want %d", x, p, q, tie, got, want)
						}
						inexact += want * want
					}
				}
			}
			size := math.Abs(logarithm)
			for _, y := range positive {
				if nearOne <= size*y && size*y <= farOut {
					try(y, 1)
				}
			}
			for n := 2.0; x != 1 && size*n <= farOut; n++ {
				try(n, 1)
			}
			for n := 2.0; size/n >= nearOne; n++ {
				try(1, n)
			}
		}
		t.Logf("%v has %d powers that are near a possible tie and not on it", f, inexact)
	}
}
