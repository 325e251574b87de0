package element

import "math"

// Grid is the spacing of a type's values: even up to the smallest normal, and doubling with each
// power of two from there. It goes on past the largest value.
type Grid struct {
	MinNormal float64 // +Inf where the spacing never changes
	minStep   float64
	scale     float64 // steps in one step of float64, from MinNormal upwards
}

// Grid returns the spacing of t.
func (t Type) Grid() Grid {
	switch f := t.format; {
	case !t.IsFloat():
		return Grid{MinNormal: math.Inf(1), minStep: 1}
	case t.isTwosComplement():
		return Grid{MinNormal: math.Inf(1), minStep: f.MinPositive()}
	default:
		return Grid{MinNormal: f.MinNormal(), minStep: f.MinPositive(), scale: math.Ldexp(1, f.Layout().FractionBits-52)}
	}
}

func (t Type) isTwosComplement() bool {
	return t.signed && (!t.IsFloat() || t.format.Layout().TwosComplement)
}

// Steps returns the distance between two finite numbers, which need not lie on the grid.
// The two zeros are one point, so the smallest values of either sign are two steps apart.
func (g Grid) Steps(x, y float64) float64 {
	a, b := math.Abs(x), math.Abs(y)
	if (x < 0) != (y < 0) {
		return g.between(0, a) + g.between(0, b)
	}
	return g.between(a, b)
}

// between is Steps for magnitudes. The bits of a positive float64 count its own steps.
func (g Grid) between(a, b float64) float64 {
	i, j := int64(math.Float64bits(a)), int64(math.Float64bits(b))
	low, high := min(i, j), max(i, j)
	normal := int64(math.Float64bits(g.MinNormal))
	if low >= normal {
		return float64(high-low) * g.scale
	}
	even := math.Float64frombits(uint64(min(high, normal))) - math.Float64frombits(uint64(low))
	return even/g.minStep + float64(float64(max(high-normal, 0))*g.scale)
}

// step returns the distance from the magnitude x, which lies on the grid, to the next point.
func (g Grid) step(x float64) float64 {
	if x < g.MinNormal {
		return g.minStep
	}
	_, exp := math.Frexp(x)
	return math.Ldexp(0x1p-52/g.scale, exp-1)
}
