package vec_test

import (
	"math"
	"os"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/nmath"
	"github.com/narrowfloat/narrow/vec"
)

// In FP8, x*y + z has at most 52 bits, so float64 holds the exact result.
func everyTriple[T narrow.Small](t *testing.T) {
	x, y, got := make([]T, 1<<16), make([]T, 1<<16), make([]T, 1<<16)
	for i := range x {
		x[i], y[i] = narrow.FromBits[T](uint64(i>>8)), narrow.FromBits[T](uint64(i&255))
	}
	for _, z := range y[:256] {
		vec.FMA(got, x, y, slices.Repeat([]T{z}, len(x)))
		for i := range got {
			exact := narrow.Float64(x[i])*narrow.Float64(y[i]) + narrow.Float64(z)
			if math.IsNaN(exact) {
				exact = math.NaN()
			}
			if want, scalar := narrow.From[T](exact), nmath.FMA(x[i], y[i], z); got[i] != want || scalar != want {
				t.Fatalf("fma(%#v, %#v, %#v) = %#v in a slice and %#v alone, want %#v", x[i], y[i], z, got[i], scalar, want)
			}
		}
	}
}

func TestFMAOnEveryTriple(t *testing.T) {
	if os.Getenv("NARROW_CI") != "1" || testing.Short() {
		t.Skip("set NARROW_CI=1 to try every triple")
	}
	t.Run("e4m3fn", everyTriple[narrow.E4M3FN])
	t.Run("e5m2", everyTriple[narrow.E5M2])
	t.Run("e4m3fnuz", everyTriple[narrow.E4M3FNUZ])
	t.Run("e5m2fnuz", everyTriple[narrow.E5M2FNUZ])
}
