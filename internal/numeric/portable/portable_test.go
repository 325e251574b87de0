package portable

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestAgreesWithPackageMath(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	near := func(name string, x, got, want, scale float64) {
		t.Helper()
		if !(math.Abs(got-want) <= 4e-15*scale) {
			t.Fatalf("%s(%v) is %v, want %v", name, x, got, want)
		}
	}
	for range 20_000 {
		x := math.Ldexp(random.NormFloat64(), random.IntN(16)-9)
		near("Exp", x, Exp(x), math.Exp(x), math.Exp(x))
		y := math.Exp(x)
		near("Log", y, Log(y), math.Log(y), math.Abs(math.Log(y)))
		sin, cos := Sincos(1000 * x)
		near("sin", 1000*x, sin, math.Sin(1000*x), 1)
		near("cos", 1000*x, cos, math.Cos(1000*x), 1)
	}
	if Exp(math.Inf(-1)) != 0 || Exp(0) != 1 || Log(1) != 0 || !math.IsInf(Exp(1e9), 1) {
		t.Error("a special case is wrong")
	}
}
