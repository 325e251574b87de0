// Package run carries out a plan: it streams the tensors through a pool of workers, in fixed memory.
//
// A [Run] first samples the tensors, to screen out those that their values rule out. It then makes up to three passes:
// one to measure, one to find the largest magnitudes that scales depend on, and one to write. It keeps what it finds apart from the plan, as [Figures].
package run

import (
	"cmp"
	"context"
	"io"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// Options say how to run. Only the Calibration changes the bytes that are written.
type Options struct {
	parallel.Runner
	Calibration Calibration // may be nil
	NoStats     bool        // leave out the figures that cost more than the conversion
	Histograms  bool        // count the magnitudes of the tensors that are converted
	// ReportsTotalLoss measures a matrix that becomes all zeros, where a conversion would refuse it.
	ReportsTotalLoss bool
}

// Figures are what was found in a tensor, or in a chunk of one.
type Figures struct {
	Loss       stats.Loss
	Magnitudes stats.Histogram
	Vanished   int64 // the part of the underflow that a global scale would have spared; see beyondBlockScales
}

func (f *Figures) add(other *Figures) {
	f.Loss.Add(other.Loss)
	f.Magnitudes.Add(other.Magnitudes)
	f.Vanished += other.Vanished
}

// A Run serves one plan, and those that [plan.Plan.Keep] makes from it. Their steps have the same indexes.
type Run struct {
	Options
	// Figures has those of each step that has been measured, by its index.
	Figures map[int]*Figures

	workers []parallel.Scratch
	panels  *model.Panels // for the matrices that are stored transposed
	peaks   peaks
}

// New returns a run for a plan.
func New(p *plan.Plan, o Options) *Run { return NewSet([]*plan.Plan{p}, o)[0] }

// NewSet returns a run for each of several plans. They share their buffers, and so must take turns.
func NewSet(plans []*plan.Plan, o Options) (runs []*Run) {
	var sizes bufferSizes
	for _, p := range plans {
		sizes.include(p)
	}
	workers, panels := parallel.NewWorkers(o.Workers, sizes[:]...), new(model.Panels)
	for range plans {
		runs = append(runs, &Run{Options: o, Figures: map[int]*Figures{}, workers: workers, panels: panels})
	}
	return runs
}

// A Sink is a file in the making.
type Sink interface {
	// Data returns the place for the bytes of one of the plan's headers.
	Data(name string) (io.WriterAt, error)
}

// BytesIn returns the size of some steps' tensors in the input.
func BytesIn(p *plan.Plan, steps []int) (total int64) {
	for _, i := range steps {
		total += p.Steps[i].Tensor.StoredSize()
	}
	return total
}

// Unmeasured returns those of some steps that are converted and have no figures yet.
func (r *Run) Unmeasured(p *plan.Plan, steps []int) (todo []int) {
	for _, i := range steps {
		if p.Steps[i].IsConverted() && r.Figures[i] == nil {
			todo = append(todo, i)
		}
	}
	return todo
}

// Measure finds the figures of some steps, and writes nothing.
func (r *Run) Measure(ctx context.Context, p *plan.Plan, steps []int) error {
	return r.measure(ctx, r.newPass(p, nil), steps)
}

func (r *Run) measure(ctx context.Context, ps *pass, steps []int) error {
	if steps = r.Unmeasured(ps.plan, steps); len(steps) == 0 {
		return nil
	}
	progress := r.Begin("measuring", BytesIn(ps.plan, steps))
	defer progress.Finish()
	return ps.perform(ctx, steps, nil, progress)
}

// Write streams some steps, and the markers of some shards, into a sink. If that is nil, it only measures.
// It finds the figures of the steps that have none yet.
func (r *Run) Write(ctx context.Context, p *plan.Plan, steps []int, shards []*model.Shard, to Sink, progress parallel.Progress) error {
	return r.newPass(p, to).perform(ctx, steps, p.Markers(shards...), progress)
}

// A task is the work that a pass does on one stored tensor or one matrix.
type task struct {
	parallel.Extent
	bytes int64 // that the progress bar is told of, in all
	work  func(parallel.Chunk, *parallel.Scratch) (chunkResult, error)
	merge func(*chunkResult) // may be nil
	check func() error       // called once all the chunks are merged; may be nil
}

// A chunkResult is what was found in one chunk.
type chunkResult struct {
	Figures
	peak float32
}

// runTasks does the chunks of all the tasks, on all the workers.
func (r *Run) runTasks(ctx context.Context, m *model.Model, tasks []task, progress parallel.Progress) error {
	extents := make([]parallel.Extent, len(tasks))
	for i, t := range tasks {
		extents[i] = t.Extent
	}
	err := parallel.WalkWith(ctx, r.workers, extents,
		func(c parallel.Chunk, scratch *parallel.Scratch) (chunkResult, error) {
			return tasks[c.Tensor].work(c, scratch)
		},
		func(c parallel.Chunk, found chunkResult) {
			t := &tasks[c.Tensor]
			if t.merge != nil {
				t.merge(&found)
			}
			upTo := func(n int64) int64 { return int64(float64(n) / float64(t.Len) * float64(t.bytes)) }
			progress.Advance(upTo(c.Start+int64(c.Len)) - upTo(c.Start))
		})
	for _, t := range tasks {
		if err == nil && t.check != nil {
			err = t.check()
		}
	}
	// A change to the input explains any other error, and makes a mixture of whatever was read.
	if ctx.Err() == nil {
		err = cmp.Or(m.Unchanged(), err)
	}
	return err
}

var (
	f32  = narrow.FormatOf[float32]()
	f16  = narrow.FormatOf[narrow.F16]()
	bf16 = narrow.FormatOf[narrow.BF16]()
)
