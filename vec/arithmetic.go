package vec

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// Add sets dst[i] to x[i] + y[i].
func Add[T narrow.Float](dst, x, y []T) { calculate(simd.Add, dst, x, y, y) }

// Sub sets dst[i] to x[i] - y[i].
func Sub[T narrow.Float](dst, x, y []T) { calculate(simd.Sub, dst, x, y, y) }

// Mul sets dst[i] to x[i] * y[i].
func Mul[T narrow.Float](dst, x, y []T) { calculate(simd.Mul, dst, x, y, y) }

// Div sets dst[i] to x[i] / y[i].
func Div[T narrow.Float](dst, x, y []T) { calculate(simd.Div, dst, x, y, y) }

// Recip sets dst[i] to 1 / src[i].
func Recip[T narrow.Float](dst, src []T) { calculateOne(simd.Recip, mathfn.Recip, dst, src) }

// Sqrt sets dst[i] to [nmath.Sqrt] of src[i].
func Sqrt[T narrow.Float](dst, src []T) { calculateOne(simd.Sqrt, mathfn.Sqrt, dst, src) }

// FMA sets dst[i] to x[i]*y[i] + z[i], rounded once.
func FMA[T narrow.Float](dst, x, y, z []T) {
	checkBinary(dst, x, z)
	calculate(simd.FMA, dst, x, y, z)
}

// calculate takes three sources for any operation, which ignores those that it does not need.
// It checks x and y only, since z is y again in all but FMA.
func calculate[T narrow.Float](op simd.Operation, dst, x, y, z []T) {
	checkBinary(dst, x, y)
	simd.Active.Calculate(op, formatOf[T](), bytesOf(dst[:len(x)]), [3][]byte{bytesOf(x), bytesOf(y), bytesOf(z)})
}

// calculateOne uses a table where that is quicker than converting to float32 and back.
func calculateOne[T narrow.Float](op simd.Operation, fn *mathfn.Unary, dst, src []T) {
	if width := formatOf[T]().Width(); width <= 8 || width <= mathfn.MaxWidth && simd.Active < simd.AVX2 {
		unary(fn, dst, src)
	} else {
		calculate(op, dst, src, src, src)
	}
}

// Dim sets dst[i] to [nmath.Dim] of x[i] and y[i].
func Dim[T narrow.Float](dst, x, y []T) { calculate(simd.Dim, dst, x, y, y) }

// Mod sets dst[i] to [nmath.Mod] of x[i] and y[i].
func Mod[T narrow.Float](dst, x, y []T) { binary(mathfn.Mod, dst, x, y) }

// Remainder sets dst[i] to [nmath.Remainder] of x[i] and y[i].
func Remainder[T narrow.Float](dst, x, y []T) { binary(mathfn.Remainder, dst, x, y) }

// Remquo sets dst[i] and quotient[i] to [nmath.Remquo] of x[i] and y[i].
func Remquo[T narrow.Float](dst []T, quotient []int32, x, y []T) {
	sameLength(len(x), len(y))
	checkTwoResults(dst, quotient, x)
	checkTwoResults(dst, quotient, y)
	var s stage
	for at := 0; at < len(x); at += stretch {
		a, b := decode(&s[0], x[at:]), decode(&s[1], y[at:])
		for i := range a {
			rest, low := mathfn.Remquo(a[i], b[i])
			a[i], quotient[at+i] = rest, int32(low)
		}
		encode(dst[at:], a)
	}
}

// Fmin sets dst[i] to [nmath.Fmin] of x[i] and y[i].
func Fmin[T narrow.Float](dst, x, y []T) { calculate(simd.Fmin, dst, x, y, y) }

// Fmax sets dst[i] to [nmath.Fmax] of x[i] and y[i].
func Fmax[T narrow.Float](dst, x, y []T) { calculate(simd.Fmax, dst, x, y, y) }

// MinMag sets dst[i] to [nmath.MinMag] of x[i] and y[i].
func MinMag[T narrow.Float](dst, x, y []T) { binary(mathfn.MinMag, dst, x, y) }

// MaxMag sets dst[i] to [nmath.MaxMag] of x[i] and y[i].
func MaxMag[T narrow.Float](dst, x, y []T) { binary(mathfn.MaxMag, dst, x, y) }
