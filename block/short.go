package block

import (
	"math"
	"math/bits"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// maxBlocks is the most blocks that a stretch has.
const maxBlocks = stretch / 16

// shortBlocks does the schemes whose blocks are 16 or 32 elements of a row.
func (j *job) shortBlocks(f family) bool {
	var (
		peakBuffer [maxBlocks]uint32
		scratch    [maxBlocks]float32
		mxScales   simd.ExponentRule
		nvScales   scaleReader
		search     = simd.Search{Codec: j.quantizer.Codec, Shift: uint(bits.TrailingZeros(uint(j.m.Block.Cols)))}
		factors    = simd.Factors{Shift: search.Shift}
	)
	switch f {
	case mx:
		mxScales, factors.Values, j.quantizer.Divide = j.mxRule(), mxReciprocals[:], false
		search.Scales, search.Highest, search.Offsets = simd.CodecOf(soft.E8M0).Values(), mxScales.Highest, mxOffsets
		search.Reciprocals = &mxReciprocals
	case nv:
		j.m.Global = globalScale(j.options)
		nvScales.open(j.m)
		factors.Values = nvScales.byCode[:]
		search.Scales, search.Lowest, search.Highest, search.Offsets = &nvScales.byCode, 1, int32(soft.E4M3FN.MaxCode()), nvOffsets
		search.Unit = j.m.Global.apply(1)
	default:
		factors.Values = scratch[:]
		if j.options.Rounding == narrow.ToNearestEven {
			j.quantizer.Divide, j.quantizer.Mode.Rounding = false, soft.ToNearestAway
		}
	}
	var values []float32 // which only a search needs
	if j.options.ScaleRule == ScaleSearch {
		values = make([]float32, stretch)
	}
	scales := simd.Operand{Format: j.m.scaleFormat(), Bytes: j.m.Scales.Bytes()}
	for i, total := 0, j.m.Elements.Len(); i < total; i += stretch {
		if f == mx && values == nil {
			if i += simd.Active.QuantizeMX(&j.quantizer, j.seek(i, 0), scales.Bytes[i>>factors.Shift:], j.src.From(i), total-i, &mxScales); i == total {
				break
			}
		}
		n := min(total-i, stretch)
		peaks, codes := peakBuffer[:n>>factors.Shift], scales.From(i>>factors.Shift)
		simd.Active.BlockPeaks(peaks, j.src.From(i), n, factors.Shift)
		if !j.knownFinite && simd.Active.Peak(narrow.Cast[byte](peaks), 32, math.MaxInt32) >= j.limit {
			return false
		}
		switch f {
		case mx:
			factors.Codes = codes.Bytes[:len(peaks)]
			simd.Active.Exponents(factors.Codes, peaks, &mxScales)
		case nv:
			factors.Codes = codes.Bytes[:len(peaks)]
			chooseNV(codes, narrow.Cast[float32](peaks), scratch[:], j.m.Global)
		default:
			chooseQ8(codes, narrow.Cast[float32](peaks), scratch[:], j.largestQ8Scale(), j.quantizer.Divide)
		}
		if values != nil {
			simd.Active.Convert(simd.Floats(values), j.src.From(i), n, soft.Mode{})
			simd.Active.Search(&search, factors.Codes, peaks, values)
		}
		simd.Active.Quantize(&j.quantizer, j.seek(i, n), j.src.From(i), n, &factors)
	}
	return true
}

// The codes that a search tries, counted from that of ScaleFloor or ScaleMax. NVFP4 looks mostly upwards:
// a scale half as large again, which takes the peak to 4 rather than to 6, often suits the other elements better.
var (
	mxOffsets = []int32{0, 1, -1}
	nvOffsets = []int32{0, -1, 1, -2, 2, 3, 4, 5, 6}
)

func (j *job) mxRule() simd.ExponentRule {
	const fraction = 1<<23 - 1
	largest := j.m.elementFormat().Max()
	r := simd.ExponentRule{Top: int32(math.Ilogb(largest))}
	// Under a larger scale, the largest element would not be finite.
	r.Highest = 127 + int32(math.Ilogb(j.ceiling().Max())) - r.Top
	switch j.options.ScaleRule {
	case ScaleFloor, ScaleSearch:
	case ScaleCeil:
		r.Carry = fraction - math.Float32bits(float32(largest))&fraction
	default:
		r.Carry = 1 << 21
	}
	return r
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
	g := Global{GlobalDivide, min(nvElement*nvScale/o.AbsMax, 0x1p126)}
	towardSmallerValues := float32(math.MaxFloat32)
	if o.GlobalMultiplies {
		g, towardSmallerValues = Global{GlobalMultiply, max(o.AbsMax/(nvElement*nvScale), 0x1p-126)}, 0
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
func chooseNV(codes simd.Operand, peaks, scratch []float32, g Global) {
	ratio := simd.Ratio{Over: nvElement, Times: g.Scale, ThenOver: 1, Least: 0x1p-9, Most: nvScale}
	if g.Op == GlobalMultiply {
		ratio.Times, ratio.ThenOver = 1, g.Scale
	}
	simd.Active.Ratios(scratch, peaks, &ratio)
	simd.Active.Convert(codes, simd.Floats(scratch), len(peaks), soft.Mode{})
}

// largestQ8Scale keeps an f16 finite when it is decoded. The scale of 65504 would round up to 516,
// and 127 times that is Inf in f16, so it takes the scale of 65472, the value below it.
func (j *job) largestQ8Scale() float32 {
	if j.ceiling() == soft.F16 {
		return 65472.0 / 127
	}
	return 65504
}

// chooseQ8 stores the scales and sets the factors. To match ggml, those are reciprocals of
// the scales before rounding. To honour a direction of rounding, they are the stored scales.
func chooseQ8(scales simd.Operand, peaks, factors []float32, largest float32, asStored bool) {
	factors = factors[:len(peaks)]
	simd.Active.Ratios(factors, peaks, &simd.Ratio{Over: 127, Times: 1, ThenOver: 1, Most: largest})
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
