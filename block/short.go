package block

import (
	"math"
	"math/bits"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/simd"
	"github.com/narrowfloat/narrow/internal/soft"
)

// maxBlocks is the most blocks that a stretch has.
const maxBlocks = stretch / 16

// shortBlocks does the schemes whose blocks are 16 or 32 elements of a row.
func (j *job) shortBlocks(f family) bool {
	var (
		peakBuffer   [maxBlocks]uint32
		factorBuffer [maxBlocks]float32
		mxScales     mxRule
		nvScales     scaleReader
	)
	switch f {
	case mx:
		mxScales, j.quantizer.Divide = j.mxRule(), false
	case nv:
		j.m.Global = globalScale(j.options)
		nvScales.open(j.m)
	default:
		if j.options.Rounding == narrow.ToNearestEven {
			j.quantizer.Divide, j.quantizer.Mode.Rounding = false, soft.ToNearestAway
		}
	}
	shift, search := uint(bits.TrailingZeros(uint(j.m.Block.Cols))), j.options.ScaleRule == Search
	for i, total := 0, j.m.Elements.Len(); i < total; i += stretch {
		n := min(total-i, stretch)
		peaks, factors := peakBuffer[:n>>shift], factorBuffer[:n>>shift]
		simd.Active.BlockPeaks(peaks, j.src.From(i), n, shift)
		if simd.Active.Peak(narrow.Cast[byte](peaks), 32, math.MaxInt32) >= infinity {
			return false
		}
		codes := j.m.Scales.Slice(i>>shift, (i+n)>>shift).Bytes()
		switch f {
		case mx:
			mxScales.choose(codes, peaks)
			if search {
				j.searchMX(i, codes, peaks, mxScales)
			}
			simd.LookUpFloats(factors, codes, &mxReciprocals)
		case nv:
			chooseNV(codes, peaks, factors, j.m.Global)
			if search {
				j.searchNV(i, codes, peaks, &nvScales.byCode)
			}
			simd.LookUpFloats(factors, codes, &nvScales.byCode)
		default:
			chooseQ8(codes, peaks, factors, j.quantizer.Divide)
		}
		j.encode(i, n, simd.Factors{Values: factors, Shift: shift}, n)
	}
	return true
}

// An mxRule turns the bits of a peak into the code of a scale.
type mxRule struct {
	carry   uint32 // added to the peak, it carries into the exponent when the scale must double
	top     int32  // the exponent of the largest element
	highest int32  // the last code under which every element is finite
}

func (j *job) mxRule() mxRule {
	const fraction = 1<<23 - 1
	largest := j.m.elementFormat().Max()
	r := mxRule{top: int32(math.Ilogb(largest))}
	r.highest = 127 + int32(math.Ilogb(j.ceiling().Max())) - r.top
	switch j.options.ScaleRule {
	case Floor:
	case Ceil:
		r.carry = fraction - math.Float32bits(float32(largest))&fraction
	default:
		r.carry = 1 << 21
	}
	return r
}

func (r mxRule) choose(codes []byte, peaks []uint32) {
	codes = codes[:len(peaks)]
	for i, peak := range peaks {
		codes[i] = byte(min(max(int32((peak+r.carry)>>23)-r.top, 0), r.highest))
	}
}

// mxReciprocals are exact, so to multiply by one is to divide by the scale.
var mxReciprocals = func() (table [256]float32) {
	for code := range table {
		table[code] = float32(math.Ldexp(1, 127-code))
	}
	return table
}()

// The largest element and scale of NVFP4.
const (
	nvElement = 6
	nvScale   = 448
)

// globalScale returns the one under which the block with the largest value has the largest scale.
func globalScale(o Options) Global {
	g := Global{Divide, min(nvElement*nvScale/o.AbsMax, 0x1p126)}
	towardSmallerValues := float32(math.MaxFloat32)
	if o.GlobalMultiplies {
		g, towardSmallerValues = Global{Multiply, max(o.AbsMax/(nvElement*nvScale), 0x1p-126)}, 0
	}
	if o.AbsMax == 0 {
		g.Scale = 1
	}
	for float32(nvElement*g.apply(nvScale)) > math.MaxFloat32 {
		g.Scale = math.Nextafter32(g.Scale, towardSmallerValues)
	}
	return g
}

// chooseNV never gives a scale of zero, which could not be divided by.
func chooseNV(codes []byte, peaks []uint32, scratch []float32, g Global) {
	const smallest = 0x3b000000 // 2^-9
	ideal := narrow.Cast[uint32](scratch)[:len(peaks)]
	for i, peak := range peaks {
		scale := math.Float32frombits(peak) / nvElement
		if g.Op == Divide {
			scale *= g.Scale
		} else {
			scale /= g.Scale
		}
		ideal[i] = max(math.Float32bits(scale), smallest)
	}
	simd.Active.Convert(simd.Operand{Format: soft.E4M3FN, Bytes: codes}, simd.Floats(scratch), len(peaks), soft.Mode{Saturate: true})
}

// chooseQ8 stores the scales and sets the factors. To match ggml, those are reciprocals of
// the scales before rounding. To honour a direction of rounding, they are the stored scales.
func chooseQ8(codes []byte, peaks []uint32, factors []float32, asStored bool) {
	const largest = 65504
	factors = factors[:len(peaks)]
	for i, peak := range peaks {
		factors[i] = min(math.Float32frombits(peak)/127, largest)
	}
	scales := simd.Operand{Format: soft.F16, Bytes: codes}
	simd.Active.Convert(scales, simd.Floats(factors), len(peaks), soft.Mode{})
	if asStored {
		simd.Active.Convert(simd.Floats(factors), scales, len(peaks), soft.Mode{})
	}
	for i, scale := range factors {
		switch {
		case asStored && scale == 0:
			factors[i] = float32(math.Inf(1))
		case asStored:
		case scale <= 0x1p-128: // the reciprocal would be Inf
			factors[i] = 0
		default:
			factors[i] = 1 / scale
		}
	}
}
