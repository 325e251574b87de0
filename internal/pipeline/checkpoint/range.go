package checkpoint

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// WouldVanish is the reason for a tensor that is too small for the target, as a LoRA's lora_B is for e4m3fn.
const WouldVanish Reason = "too small for the target"

const (
	// vanishingShare is how much of a tensor's sum of squares must lie under the floor for it to be kept.
	vanishingShare = 0.9
	// The first look at a tensor is short, since it settles nearly every one. Later looks double, up to the longest.
	firstLook, longestLook = 1 << 10, 1 << 16
)

// floor returns the magnitude under which the target loses values, or 0 if it has no zero.
func (j *job) floor() float64 {
	switch f := j.Target.Format; {
	case j.Target.Scheme == block.NVFP4 && j.Layout == GGUF:
		return 6 * 0x1p-9 / 2 // with no global scale, half of the most that the smallest block scale reaches
	case j.Target.Scheme == block.Q8_0:
		return f16.Decode(1) / 2 * 127 // under which a block's scale rounds to zero
	case j.Target.IsScheme():
		return f32.Decode(1) // schemes work in float32, and their scales follow nearly all of its range
	case f.Layout().NoZero:
		return 0
	case j.Converter.Rounding == narrow.ToNearestEven, j.Converter.Rounding == narrow.ToNearestAway:
		return math.Nextafter(f.Decode(1)/2, 1)
	default:
		return f.Decode(1)
	}
}

// keepVanishing takes the tensors that are too small for the target out of the conversion. Since the place of every
// tensor is fixed before any is written, it must know beforehand; it reads each only until it has seen enough.
// Under MinSNR, the user has said how much may be lost.
func (j *job) keepVanishing(ctx context.Context) error {
	floor := j.floor()
	if floor == 0 || j.MinSNR != nil {
		return nil
	}
	steps := slices.DeleteFunc(convertedOf(j.steps), func(s *Step) bool { return smallestOf(s.Tensor.Format()) >= floor })
	broken := map[string]bool{}
	err := parallel.WalkWith(ctx, j.crew, []parallel.Extent{{Len: int64(len(steps)), Step: 1}},
		func(c parallel.Chunk, scratch *parallel.Scratch) (bool, error) {
			return liesUnder(ctx, steps[c.Start].Tensor.Untransposed(), floor, scratch), nil
		},
		func(c parallel.Chunk, vanishes bool) {
			if s := steps[c.Start]; vanishes {
				j.keep(s, WouldVanish)
				broken[s.unit] = s.unit != ""
			}
		})
	if err != nil || len(broken) == 0 {
		return err
	}
	j.keepUnits(j.steps, broken)
	return nil
}

// smallestOf returns the least positive value of a format.
func smallestOf(f narrow.Format) float64 {
	if f.Layout().NoZero {
		return f.Decode(0)
	}
	return f.Decode(1)
}

// liesUnder reports whether nearly all of t is under the floor, in each longer and longer stretch from its start.
// It leaves an error for the pass that writes t to report.
func liesUnder(ctx context.Context, t *layout.Tensor, floor float64, scratch *parallel.Scratch) bool {
	var under, over float64
	for start, n := int64(0), int64(firstLook); start < t.Len(); start, n = start+n, min(2*n, longestLook) {
		values := bufferOf[float64](scratch, valueBuffer, int(min(n, t.Len()-start)))
		if ctx.Err() != nil || layout.Read(values, t, start) != nil {
			return false
		}
		for _, x := range values {
			switch size := math.Abs(x) / floor; {
			case x == 0:
			case size < 1:
				under += max(float64(size*size), math.SmallestNonzeroFloat64)
			case size >= 1: // NaN is neither
				over += float64(size * size)
			}
		}
		if over > 0 && under <= vanishingShare*(under+over) {
			return false
		}
	}
	return under > 0
}

// vanishedError is for a matrix that a scheme has turned to zeros in spite of its scales. That takes values near the
// end of float32's range, or millions of times smaller than those of a layer that shares their global scale.
func (j *job) vanishedError(m *Matrix) error {
	return fmt.Errorf("%s: tensor %q would be all zeros in %v; --skip leaves it as it is, and --min-snr 0 accepts the loss",
		j.in.Path, m.Name, j.Target)
}

// hasNonzero reports whether some value of m is not zero. The first row nearly always says so.
func hasNonzero(m *block.Matrix, scratch *parallel.Scratch) bool {
	values := bufferOf[float32](scratch, afterBuffer, m.Cols)
	for row := range m.Rows {
		block.Dequantize(values, m.Band(row, row+1))
		if peak, _ := block.AbsMax(values); peak != 0 {
			return true
		}
	}
	return false
}
