package element

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// Grid is the spacing of a type's values: even up to the smallest normal, and doubling with each
// power of two from there. It goes on past the largest value.
type Grid struct {
	normal  int64 // the Magnitude of the smallest normal, or of Inf where the spacing never changes
	minStep float64
	scale   float64 // steps in one step of float64, among the normals
}

// Grid returns the spacing of t.
func (t Type) Grid() *Grid {
	switch f := t.format; {
	case !t.IsFloat():
		return &Grid{normal: Magnitude(math.Inf(1)), minStep: 1}
	case t.isTwosComplement():
		return &Grid{normal: Magnitude(math.Inf(1)), minStep: f.MinPositive()}
	default:
		return &Grid{Magnitude(f.MinNormal()), f.MinPositive(), math.Ldexp(1, f.Layout().FractionBits-52)}
	}
}

func (t Type) isTwosComplement() bool {
	return t.signed && (!t.IsFloat() || t.format.Layout().TwosComplement)
}

// Steps returns the distance between two finite numbers, which need not lie on the grid.
// The two zeros are one point, so the smallest values of either sign are two steps apart.
func (g *Grid) Steps(x, y float64) float64 {
	a, b := Magnitude(x), Magnitude(y)
	if math.Signbit(x) != math.Signbit(y) {
		return g.Between(0, a) + g.Between(0, b)
	}
	return g.Between(min(a, b), max(a, b))
}

// Magnitude returns the bits of |x|, which sort as the values do and count the steps of float64.
func Magnitude(x float64) int64 { return int64(math.Float64bits(x) &^ (1 << 63)) }

// Between is Steps from one [Magnitude] up to another. It has no branch, and is kept small to inline.
func (g *Grid) Between(low, high int64) float64 {
	even := math.Float64frombits(uint64(min(high, g.normal))) - math.Float64frombits(uint64(min(low, g.normal)))
	return even/g.minStep + float64(float64(max(high, g.normal)-max(low, g.normal))*g.scale)
}

// Screen returns the grid in the terms of the kernel that compares float32 values, if it can be put so.
func (g *Grid) Screen() (s simd.Screen, ok bool) {
	normal := math.Float64frombits(uint64(g.normal))
	s = simd.Screen{Normal: math.Float32bits(float32(normal)), PerUnit: 1 / g.minStep, PerCode: g.scale * (1 << (52 - 23))}
	return s, normal >= 0x1p-126 && float64(float32(normal)) == normal
}

// IsSubnormal reports whether x lies below the smallest normal of a floating-point grid.
func (g *Grid) IsSubnormal(x float64) bool { return g.scale > 0 && Magnitude(x) < g.normal }

// step returns the distance from the positive x, which lies on the grid, to the next point.
func (g *Grid) step(x float64) float64 {
	if Magnitude(x) < g.normal {
		return g.minStep
	}
	_, exp := math.Frexp(x)
	return math.Ldexp(0x1p-52/g.scale, exp-1)
}
