package element

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/narrowfloat/narrow"
)

// Edges returns, in code order, the codes at which kernels most often go wrong: zeros, the ends of
// the subnormals and of the range, one, infinities, quiet and signalling NaNs, and their neighbours.
func (t Type) Edges() []uint64 {
	centres := []uint64{0, t.signBit(), t.Encode(1)}
	if f := t.format; t.IsFloat() {
		for _, x := range []float64{f.MinNormal(), 0.5, 2, f.Max(), math.Inf(1), math.NaN()} {
			code, _ := f.Encode(x, narrow.Mode{})
			centres = append(centres, code)
		}
	}
	var codes []uint64
	for _, centre := range centres {
		codes = t.appendAround(codes, centre)
		if t.signed {
			codes = t.appendAround(codes, centre^t.signBit())
		}
	}
	return sortedSet(codes)
}

// edgesInto returns Edges together with the codes of t at which rounding into target is hardest:
// the edges of target, the ties on either side of each, and the neighbours of both.
func (t Type) edgesInto(target Type) []uint64 {
	codes, grid := t.Edges(), target.Grid()
	for _, edge := range target.Edges() {
		x := target.Decode(edge)
		if !isFinite(x) {
			continue
		}
		step := math.Copysign(grid.step(math.Abs(x)), x)
		for _, y := range []float64{x, x + step/2, x + step} {
			if isFinite(y) {
				codes = t.appendAround(codes, t.Encode(y))
			}
		}
	}
	return sortedSet(codes)
}

// Ties returns the codes of t at and beside every value of target and every tie between two.
// The target must be narrow enough for its codes to be counted.
func (t Type) Ties(target Type) []uint64 {
	var codes []uint64
	grid := target.Grid()
	for code := range uint64(1) << target.width {
		if x := target.Decode(code); isFinite(x) {
			codes = t.appendAround(codes, t.Encode(x))
			codes = t.appendAround(codes, t.Encode(tieBeyond(x, grid)))
		}
	}
	return sortedSet(codes)
}

// tieBeyond returns the point halfway from x to its neighbour away from zero.
func tieBeyond(x float64, g *Grid) float64 {
	return x + math.Copysign(g.step(math.Abs(x)), x)/2
}

func (t Type) appendAround(codes []uint64, centre uint64) []uint64 {
	return append(codes, (centre-1)&t.mask(), centre, (centre+1)&t.mask())
}

func sortedSet(codes []uint64) []uint64 {
	slices.Sort(codes)
	return slices.Compact(codes)
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// A Picker draws random codes of one type for a kernel whose output has another, or the same.
type Picker struct {
	Edges []uint64 // as from edgesInto

	t, target Type
	grid      *Grid  // of the target
	low, span uint64 // the codes of ordinary magnitudes
	negate    uint64 // what to flip to make one negative
}

// NewPicker returns a Picker for codes of t.
func NewPicker(t, target Type) *Picker {
	p := &Picker{Edges: t.edgesInto(target), t: t, target: target, grid: target.Grid()}
	low, high := 0.125, 4.0
	if !t.IsFloat() {
		high = 100
	}
	p.low = t.Encode(low)
	p.span = t.Encode(high) - p.low + 1
	switch {
	case t.isTwosComplement():
		p.negate = t.mask()
	case t.signed && p.low == 0 && math.IsNaN(t.Decode(t.signBit())):
		p.low, p.span, p.negate = 1, max(p.span-1, 1), t.signBit() // a negative zero would be NaN
	case t.signed:
		p.negate = t.signBit()
	}
	return p
}

// Ordinary returns a code of either sign whose magnitude is between 1/8 and 4, or an integer up to
// about 100: one that takes a kernel's usual path and keeps sums finite.
func (p *Picker) Ordinary(r *rand.Rand) uint64 {
	code := p.low + r.Uint64N(p.span)
	return code ^ p.negate*(r.Uint64()&1)
}

// Awkward returns an edge, a code at or beside a tie of the target, or any code at all.
func (p *Picker) Awkward(r *rand.Rand) uint64 {
	bits := r.Uint64()
	switch r.Uint32() % 4 {
	case 0:
		return p.Edges[bits%uint64(len(p.Edges))]
	case 1:
		if x := p.target.Decode(bits & p.target.mask()); isFinite(x) {
			return (p.t.Encode(tieBeyond(x, p.grid)) + r.Uint64N(3) - 1) & p.t.mask()
		}
	}
	return bits & p.t.mask()
}
