package checkpoint

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// batchBytes is how much of the input every trial reads before any goes on. Only the first takes it from the disk.
const batchBytes = 128 << 20

// Try measures several conversions of one input side by side, and writes nothing. The Steps of each Result are those
// of all the input's tensors. Unlike a dry run of [Convert], it tries a format only on the matrices that a scheme
// would take, and gives the size of a scheme's elements and scales even in the dense layout.
func Try(ctx context.Context, in Input, r parallel.Runner, trials []Options) ([]Result, error) {
	var jobs []*job
	var total int64
	sizes := make([]int, buffers)
	// Planning for a model of many tensors takes seconds, so the workers share that too.
	err := parallel.Walk(ctx, r.Workers, []parallel.Extent{{Len: int64(len(trials)), Step: 1}},
		func(c parallel.Chunk, _ *parallel.Scratch) (*job, error) { return newTrial(in, trials[c.Start]) },
		func(_ parallel.Chunk, j *job) {
			for buffer, size := range j.bufferSizes() {
				sizes[buffer] = max(sizes[buffer], size)
			}
			jobs, total = append(jobs, j), total+bytesIn(convertedOf(j.steps))
		})
	if err != nil {
		return nil, err
	}
	// Magnitudes are the same in every trial, so they are counted in the one that reads the most.
	widest := slices.MaxFunc(jobs, func(a, b *job) int {
		return cmp.Compare(bytesIn(convertedOf(a.steps)), bytesIn(convertedOf(b.steps)))
	})
	crew := parallel.NewCrew(r.Workers, sizes...)
	for _, j := range jobs {
		j.crew, j.Histograms = crew, j.Histograms && j == widest
		if j.Target.IsScheme() {
			if err := j.keepVanishing(ctx); err != nil {
				return nil, err
			}
		}
		j.MinSNR = new(math.Inf(-1)) // a trial reports a total loss, and does not refuse it
	}

	progress := sharedProgress{r.Begin("measuring", total/int64(len(jobs))), int64(len(jobs))}
	defer progress.Finish()
	for tensors, start, end := layout.Of(in).Tensors, 0, 0; start < len(tensors); start = end {
		for size := int64(0); end < len(tensors) && size < batchBytes; end++ {
			size += tensors[end].StoredSize()
		}
		for _, j := range jobs {
			if err := j.write(ctx, nil, progress, convertedOf(j.steps[start:end])); err != nil {
				return nil, err
			}
		}
	}

	results := make([]Result, len(jobs))
	for i, j := range jobs {
		results[i] = Result{Steps: j.steps, Warnings: j.warnings}
		for _, s := range convertedOf(j.steps) {
			results[i].Loss.Add(s.Loss)
		}
	}
	return results, nil
}

func newTrial(in Input, o Options) (*job, error) {
	j := &job{Options: o, in: in, model: layout.Of(in), peaks: map[string]float32{}}
	j.toDirectory = j.model.IsDirectory
	if !o.Target.IsScheme() {
		j.Target = Target{Scheme: block.FP8Tensor} // which takes a matrix of any shape
	}
	if err := j.plan(); err != nil {
		return nil, err
	}
	j.Target = o.Target
	for _, s := range convertedOf(j.steps) {
		if f := o.Target.Format; !o.Target.IsScheme() {
			s.To, s.format, s.matrices, s.BytesOut = f.String(), f, nil, f.Size(s.Tensor.Len())
		} else if o.Layout == Dense {
			s.BytesOut = j.packedSize(s)
		}
	}
	return j, nil
}

func (j *job) packedSize(s *Step) int64 {
	elements, scales := j.Target.Scheme.Size(s.matrices[0].Rows, s.matrices[0].Cols, j.blockOptions(s.Tensor))
	if j.Target.Scheme.HasGlobalScale() {
		scales += f32.Size(1)
	}
	return (elements + scales) * int64(len(s.matrices))
}

func convertedOf(steps []*Step) []*Step {
	return slices.DeleteFunc(slices.Clone(steps), func(s *Step) bool { return !s.Converted() })
}

// sharedProgress counts each byte once, though several trials read it.
type sharedProgress struct {
	parallel.Progress
	trials int64
}

func (p sharedProgress) Advance(bytes int64) { p.Progress.Advance(bytes / p.trials) }
