package block_test

import (
	"math"
	"math/big"
	"slices"
	"sort"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
)

// The oracle follows docs/formats.md and the package's documentation, one value at a time.
// It shares no code with the library: a format is the list of its magnitudes, and to round is to search that list.

// A ladder lists the finite magnitudes of a format, by code.
type ladder []float64

func floats(fractionBits, bias, count int) (l ladder) {
	for code := range count {
		exponent, significand := code>>fractionBits, code%(1<<fractionBits)
		if exponent > 0 {
			significand += 1 << fractionBits
		}
		l = append(l, math.Ldexp(float64(significand), max(exponent, 1)-bias-fractionBits))
	}
	return l
}

var ladders = map[string]ladder{
	"e2m1": floats(1, 1, 8), "e2m3": floats(3, 1, 32), "e3m2": floats(2, 3, 32),
	"e4m3fn": floats(3, 7, 0x7f), "e5m2": floats(2, 15, 0x7c),
	"mxint8": floats(7, 0, 128), "int8": floats(7, -6, 128), "int4": floats(3, -2, 8),
	"f16": floats(10, 15, 0x7c00), "bf16": floats(7, 127, 0x7f80),
}

func (l ladder) top() float64 { return l[len(l)-1] }

// above returns the first code whose magnitude is at least x, or the last code.
func (l ladder) above(x float64) int { return min(sort.SearchFloat64s(l, x), len(l)-1) }

func (l ladder) nearest(x float64) int {
	code := l.above(x)
	if code > 0 {
		if middle := (l[code-1] + l[code]) / 2; x < middle || x == middle && code%2 == 1 {
			code--
		}
	}
	return code
}

func (l ladder) round(x float32) float32 {
	return float32(math.Copysign(l[l.nearest(math.Abs(float64(x)))], float64(x)))
}

type oracle struct {
	scheme   block.Scheme
	options  block.Options
	elements ladder
	ceiling  float64 // the largest value of the source's type, or of float32
	global   block.Global
}

func newOracle(s block.Scheme, o block.Options, source narrow.Format, x []float32) oracle {
	r := oracle{scheme: s, options: o, elements: ladders[s.ElementFormat().String()], ceiling: math.MaxFloat32}
	if source.Width() == 16 {
		r.ceiling = ladders[source.String()].top()
	}
	if o.AbsMax == 0 {
		r.options.AbsMax = peakOf(x)
	}
	if s != block.NVFP4 {
		return r
	}
	peak := r.options.AbsMax
	if r.global = (block.Global{Op: block.GlobalDivide, Scale: min(2688/peak, 0x1p126)}); o.GlobalMultiplies {
		r.global = block.Global{Op: block.GlobalMultiply, Scale: max(peak/2688, 0x1p-126)}
	}
	if peak == 0 {
		r.global.Scale = 1
	}
	return r
}

func peakOf(x []float32) (peak float32) {
	for _, value := range x {
		peak = max(peak, value, -value)
	}
	return peak
}

// factor is what multiplies the elements under a stored scale.
func (r oracle) factor(scale float32) float32 {
	switch r.global.Op {
	case block.GlobalMultiply:
		return scale * r.global.Scale
	case block.GlobalDivide:
		return scale / r.global.Scale
	default:
		return scale
	}
}

// scales returns the scale of a block or, under Search, those to choose from.
func (r oracle) scales(peak float32) []float32 {
	switch r.scheme {
	case block.FP8Tensor:
		return []float32{r.fp8Scale(r.options.AbsMax)}
	case block.FP8Channel, block.FP8Block:
		return []float32{r.fp8Scale(peak)}
	case block.Q8_0:
		return []float32{ladders["f16"].round(r.q8Scale(peak))}
	case block.NVFP4:
		return r.nvScales(peak)
	case block.Int4:
		return r.int4Scales(peak)
	default:
		return r.mxScales(float64(peak))
	}
}

// q8Scale is ggml's scale before it is rounded, unless that would decode the largest f16 to Inf.
func (r oracle) q8Scale(peak float32) float32 {
	if r.ceiling == 65504 && peak == 65504 {
		peak = 65472
	}
	return peak / 127
}

func (r oracle) fp8Scale(peak float32) float32 {
	ideal := float64(peak) / 448
	if peak == 0 {
		return 0x1p-7
	}
	if l, ok := ladders[r.options.ScaleFormat.String()]; ok {
		code := l.nearest(ideal)
		if ideal < r.options.ScaleFormat.MinNormal() {
			code = l.above(ideal)
		}
		if l[code]*448 > r.ceiling {
			code--
		}
		return float32(l[code])
	}
	scale := peak / 448
	switch {
	case ideal < 0x1p-126 && float64(scale) < ideal:
		return math.Nextafter32(scale, 1)
	case float64(scale)*448 > r.ceiling:
		return math.Nextafter32(scale, 0)
	}
	return scale
}

func (r oracle) nvScales(peak float32) (scales []float32) {
	ideal, l := peak/6*r.global.Scale, ladders["e4m3fn"]
	if r.options.GlobalMultiplies {
		ideal = peak / 6 / r.global.Scale
	}
	code, below, above := max(l.nearest(float64(ideal)), 1), 0, 0
	if r.options.ScaleRule == block.ScaleSearch {
		below, above = 2, 6
	}
	for _, scale := range l[max(code-below, 1):min(code+above+1, len(l))] {
		scales = append(scales, float32(scale))
	}
	return scales
}

func (r oracle) int4Scales(peak float32) (scales []float32) {
	l, isNarrow := ladders[r.options.ScaleFormat.String()]
	if peak == 0 {
		return []float32{map[narrow.Format]float32{bf16: 0x1p-7, f16: 0x1p-10, f32: 0x1p-23}[r.scheme.ScaleFormat(r.options)]}
	}
	steps := []float32{7.5}
	if r.options.ScaleRule == block.ScaleSearch {
		steps = []float32{7, 7.25, 7.5, 7.75, 8, 8.25, 8.5}
	}
	for _, count := range steps {
		scale := min(max(peak/count, 0x1p-126), float32(r.ceiling/8))
		if isNarrow {
			code := max(l.nearest(float64(scale)), 1)
			if l[code]*8 > r.ceiling {
				code--
			}
			scale = float32(l[code])
		}
		scales = append(scales, scale)
	}
	return scales
}

func (r oracle) mxScales(peak float64) (scales []float32) {
	top := r.elements.top()
	floor := -1000
	if peak > 0 {
		floor = math.Ilogb(peak) - math.Ilogb(top)
	}
	exponents := []int{floor}
	switch r.options.ScaleRule {
	case block.ScaleFloor:
	case block.ScaleCeil:
		if peak > math.Ldexp(top, floor) {
			exponents[0]++
		}
	case block.ScaleSearch:
		centre := r.limit(floor)
		exponents = []int{centre - 1, centre, centre + 1}
	default:
		if fraction, _ := math.Frexp(peak); 2*fraction >= 1.75 {
			exponents[0]++
		}
	}
	for _, exponent := range exponents {
		scales = append(scales, float32(math.Ldexp(1, r.limit(exponent))))
	}
	return scales
}

func (r oracle) limit(exponent int) int {
	for math.Ldexp(r.elements.top(), exponent) > r.ceiling {
		exponent--
	}
	return max(exponent, -127)
}

// element returns the unscaled element for a value of a block.
func (r oracle) element(x, scale, peak float32) float32 {
	element := r.elements.round(x / r.factor(scale))
	if r.scheme == block.Q8_0 {
		element = 0
		if reciprocal := 1 / r.q8Scale(peak); reciprocal <= math.MaxFloat32 {
			element = float32(min(max(math.Round(float64(x*reciprocal)), -127), 127))
		}
	}
	if r.scheme == block.Int4 {
		element = float32(min(max(math.RoundToEven(float64(x/scale)), -8), 7))
	}
	if element == 0 && r.scheme.ElementFormat().Layout().TwosComplement {
		return 0
	}
	return element
}

// squaredError is exact.
func (r oracle) squaredError(x []float32, scale float32) *big.Float {
	sum := new(big.Float).SetPrec(700)
	for _, value := range x {
		miss := new(big.Float).SetPrec(700).SetFloat64(float64(value))
		miss.Sub(miss, big.NewFloat(float64(r.element(value, scale, 0)*r.factor(scale))))
		sum.Add(sum, miss.Mul(miss, miss))
	}
	return sum
}

// accepts reports whether a block may have the given scale. A search sums in float32, so it may miss the best by a hair.
func (r oracle) accepts(x []float32, scale float32) bool {
	choices := r.scales(peakOf(x))
	if len(choices) == 1 || !slices.Contains(choices, scale) {
		return scale == choices[0]
	}
	least := r.squaredError(x, scale)
	least.Mul(least, big.NewFloat(1-1e-6))
	return !slices.ContainsFunc(choices, func(other float32) bool { return r.squaredError(x, other).Cmp(least) < 0 })
}
