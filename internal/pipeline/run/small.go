package run

import (
	"context"
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/reason"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// A tensor is too small for its target, as a LoRA's lora_B is for e4m3fn, if values under the target's floor have
// over nine times the sum of squares that the others have.
const underToOver = 9

// A few short samples clear nearly every tensor, so that only a doubtful one is read whole.
const (
	samples, sampleLen = 8, 128
	stretchLen         = 16 << 10
	// remoteSamplers is how many tensors of the Hub are sampled at once. Each sample costs a round trip, and no CPU.
	remoteSamplers = 24
)

// floorOf returns the magnitude under which a step's target loses values, or 0 if it never gives zero.
// That is 0.0059 for NVFP4 with no global scale, 3.8e-6 for q8_0, and from 2.2e-7 to 3.6e-6 for GGUF's integer types.
func floorOf(p *plan.Plan, s plan.Step) float64 {
	switch f, rounding := s.Target.Format, p.Recipe.Rounding; {
	case p.HasUnitGlobalScale(s):
		return 6 * 0x1p-9 / 2 // half of the most that the smallest block scale reaches
	case s.Target.Scheme == block.Q8_0:
		return f16.Decode(1) / 2 * 127 // under which a block's scale rounds to zero
	case s.Target.Codec != nil:
		return float64(s.Target.Codec.Floor())
	case s.Target.IsScheme():
		return f32.Decode(1) // schemes work in float32, and their scales follow nearly all of its range
	case f.Layout().NoZero, rounding == narrow.ToOdd:
		return 0
	case rounding == narrow.ToNearestEven, rounding == narrow.ToNearestAway:
		return math.Nextafter(f.Decode(1)/2, 1)
	default:
		return f.Decode(1)
	}
}

// smallestOf returns the least positive value of a format.
func smallestOf(f narrow.Format) float64 {
	if f.Layout().NoZero {
		return f.Decode(0)
	}
	return f.Decode(1)
}

// findTooSmall finds nothing under a MinSNR, with which the user has said how much may be lost.
func (r *Run) findTooSmall(ctx context.Context, p *plan.Plan) (map[int]reason.Reason, error) {
	steps := p.Where(func(s plan.Step) bool {
		return p.Recipe.MinSNR == nil && s.IsConverted() && smallestOf(s.Tensor.Format()) < floorOf(p, s)
	})
	small := map[int]reason.Reason{}
	workers := r.workers
	if disk.IsRemote(p.Model.FS) {
		workers = parallel.NewWorkers(remoteSamplers, 8*stretchLen)
	}
	err := parallel.WalkWith(ctx, workers, []parallel.Extent{{Len: int64(len(steps)), Step: 1}},
		func(c parallel.Chunk, scratch *parallel.Scratch) (bool, error) {
			s := p.Steps[steps[c.Start]]
			t, floor, buffer := s.Tensor.Untransposed(), floorOf(p, s), bufferOf[float64](scratch, valueBuffer, stretchLen)
			if samplesClear(t, floor, buffer) {
				return false, nil
			}
			return liesUnder(ctx, t, floor, buffer) || p.HasUnitGlobalScale(s) && needsGlobalScale(ctx, t, buffer), nil
		},
		func(c parallel.Chunk, isSmall bool) {
			if isSmall {
				small[steps[c.Start]] = reason.TooSmall
			}
		})
	return small, err
}

// samplesClear reports whether a tenth of the values reach the floor, in most of the samples. If that is true of the
// whole tensor, it cannot be too small. One large row, or one outlier, does not make it true of the samples.
func samplesClear(t *model.Tensor, floor float64, buffer []float64) bool {
	if t.Len() <= samples*sampleLen {
		return false
	}
	values, good := buffer[:sampleLen], 0
	// The samples are not a whole number of rows apart, so that they fall in different columns.
	for n := range int64(samples) {
		if model.Read(values, t, n*((t.Len()-sampleLen)/(samples-1))) != nil {
			return false
		}
		reaching := 0
		for _, x := range values {
			if math.Abs(x) >= floor {
				reaching++
			}
		}
		if reaching*(underToOver+1) >= sampleLen {
			if good++; good > samples/2 {
				return true
			}
		}
	}
	return false
}

// liesUnder reads t until it knows whether t is too small. It leaves an error for the pass that writes t to report.
func liesUnder(ctx context.Context, t *model.Tensor, floor float64, buffer []float64) bool {
	var under, over float64 // in units of the floor, so that each value adds less than 1 to under
	for start := int64(0); start < t.Len(); start += stretchLen {
		values := buffer[:min(stretchLen, t.Len()-start)]
		if ctx.Err() != nil || under+float64(t.Len()-start) <= underToOver*over || model.Read(values, t, start) != nil {
			return false
		}
		for _, x := range values {
			if x == 0 {
				continue
			}
			if size := math.Abs(x) / floor; size < 1 {
				under += max(float64(size*size), math.SmallestNonzeroFloat64)
			} else if size >= 1 { // NaN is neither
				over += float64(size * size)
			}
		}
	}
	return under > underToOver*over
}
