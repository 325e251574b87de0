package forward

import (
	"cmp"
	"math"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// A rounding is how a runtime quantizes the input of one layer, with any stored scale read. The zero value does nothing.
type rounding struct {
	layout.InputScheme
	peak float32 // the largest magnitude that a stored scale allows for, or 0
}

func (e *Engine) loadRounding(l *linear) rounding {
	r := rounding{InputScheme: l.rounding.InputScheme}
	if stored := l.rounding.Scale; stored != nil {
		// Experts in a stack may have a scale each.
		expert := l.first / (int64(l.outputs) * int64(l.inputs))
		r.peak = l.rounding.PeakOf(e.scale(stored, min(expert, stored.Len()-1)))
	}
	return r
}

// scale reads one that activations are divided by.
func (e *Engine) scale(stored *model.Stored, index int64) float32 {
	t := model.NewPlain(stored)
	value := e.read(t)[index]
	if e.err == nil && !(value > 0 && value <= math.MaxFloat32) {
		e.err = t.Errorf("is %g, which is no scale", value)
	}
	return value
}

// round returns the values that the rows have once they are quantized.
func (e *Engine) round(in gemm.View, r rounding) gemm.View {
	if r == (rounding{}) {
		return in
	}
	out := e.buffer(rounded, in.Rows, in.Cols)
	e.each(in.Rows, 16, func(from, to int, w *worker) error {
		for i := from; i < to; i++ {
			w.round(out.Row(i), in.Row(i), r)
		}
		return nil
	})
	return out
}

// A rounder is the memory for quantizing a row.
type rounder struct {
	blocks block.Matrix
	codes  []narrow.E4M3FN
}

const largestFP8 = 448

func (w *rounder) round(dst, src []float32, r rounding) {
	if r.Scheme != block.FP8Tensor && r.Scheme != 0 {
		// This fails only for NaN or Inf, which is then passed on, to be reported with its layer.
		options := block.Options{AbsMax: r.peak}
		if copy(dst, src); w.blocks.Reset(1, len(src), r.Scheme, options) == nil && block.QuantizeInto(&w.blocks, src, options) == nil {
			block.Dequantize(dst, &w.blocks)
		}
		return
	}
	group := len(src)
	if r.GroupSize > 0 {
		group = r.GroupSize
	}
	for at := 0; at < len(src); at += group {
		end := at + min(group, len(src)-at)
		dst, src := dst[at:end], src[at:end]
		peak := r.peakOf(src)
		switch scale := peak / largestFP8; {
		case r.IntegerBits > 0:
			r.roundToIntegers(dst, src, peak)
		case r.HasPowerScales:
			fraction, exponent := math.Frexp(float64(scale))
			w.roundToFP8(dst, src, float32(math.Ldexp(math.Ceil(2*fraction), exponent-1)))
		default:
			w.roundToFP8(dst, src, scale)
		}
	}
}

// peakOf returns the largest magnitude that the scale of some values allows for.
func (r rounding) peakOf(values []float32) float32 {
	if r.peak != 0 {
		return r.peak
	}
	peak := vec.AbsMax(values)
	if r.isOutlier(peak) {
		peak = 0
		for _, x := range values {
			if !r.isOutlier(x) {
				peak = max(peak, x, -x)
			}
		}
	}
	return max(min(peak, cmp.Or(r.MostPeak, peak)), 0x1p-100)
}

func (r rounding) isOutlier(x float32) bool {
	return r.LeastOutlier > 0 && max(x, -x) >= r.LeastOutlier
}

func (w *rounder) roundToFP8(dst, src []float32, scale float32) {
	w.codes = slices.Grow(w.codes[:0], len(src))[:len(src)]
	activation.Scale(dst, src, 1/scale)
	narrow.Convert(w.codes, dst, narrow.Mode{Saturate: true})
	narrow.Convert(dst, w.codes, narrow.Mode{})
	activation.Scale(dst, dst, scale)
}

// roundToIntegers spreads the range from -peak to peak over the codes.
func (r rounding) roundToIntegers(dst, src []float32, peak float32) {
	half := float32(int(1) << (r.IntegerBits - 1))
	scale := peak / (half - 0.5)
	if r.OmitsLeastInteger {
		scale = peak / (half - 1)
	}
	for i, x := range src {
		dst[i] = x / scale // the peak comes to a tie, which a product with 1/scale would break another way
	}
	vec.RoundToEven(dst, dst)
	for i, x := range dst {
		if dst[i] = min(max(x, -half), half-1) * scale; r.isOutlier(src[i]) {
			dst[i] = src[i]
		}
	}
}
