package run

import (
	"context"
	"fmt"
	"io"
	"maps"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// A pass collects and runs the tasks that write one file, or that measure some steps.
type pass struct {
	*Run
	plan      *plan.Plan
	sink      Sink // nil if it only measures
	converter stats.Converter

	tasks []task
	found map[int]*Figures // which count only once every task has succeeded
	err   error            // the first, in collecting the tasks
}

func (r *Run) newPass(p *plan.Plan, to Sink) *pass {
	converter := stats.Converter{Rounding: p.Recipe.Rounding, Seed: p.Recipe.Seed, Overflow: p.Recipe.Overflow, SkipErrors: r.NoStats}
	return &pass{Run: r, plan: p, sink: to, converter: converter, found: map[int]*Figures{}}
}

func (p *pass) perform(ctx context.Context, steps []int, markers []plan.Copy, progress parallel.Progress) error {
	credited, err := p.findPeaks(ctx, steps, progress)
	if err != nil {
		return err
	}
	p.tasks = make([]task, 0, len(steps))
	for _, i := range steps {
		switch s := p.plan.Steps[i]; {
		case s.Action == plan.Dropped:
		case s.Action == plan.Copied:
			p.copy(p.plan.Copies(s))
		case s.IsQuantizing():
			p.quantize(s, p.figuresFor(i), s.Tensor.StoredSize()-credited[i])
		default:
			p.cast(s, p.figuresFor(i))
		}
	}
	if p.copy(markers); p.err != nil {
		return p.err
	}
	if err := p.runTasks(ctx, p.plan.Model, p.tasks, progress); err != nil {
		return err
	}
	maps.Copy(p.Figures, p.found)
	return nil
}

// figuresFor returns where to add up the figures of a step, or nil if they are known or of no interest.
func (p *pass) figuresFor(step int) *Figures {
	if p.Figures[step] != nil || !p.plan.Steps[step].IsConverted() {
		return nil
	}
	p.found[step] = new(Figures)
	return p.found[step]
}

// mergeInto returns the merge of a task, for figures that may be nil.
func mergeInto(total *Figures) func(*chunkResult) {
	if total == nil {
		return nil
	}
	return func(chunk *chunkResult) { total.add(&chunk.Figures) }
}

// A place takes the bytes of one tensor of the output. Without a file, it discards them.
type place struct {
	name string
	data io.WriterAt
}

func (p *pass) place(name string) place {
	out := place{name: name}
	if p.sink != nil && p.err == nil {
		out.data, p.err = p.sink.Data(name)
	}
	return out
}

func (p place) WriteAt(data []byte, offset int64) (int, error) {
	if p.data == nil {
		return len(data), nil
	}
	n, err := p.data.WriteAt(data, offset)
	if err != nil {
		err = fmt.Errorf("%w (writing tensor %q)", err, p.name)
	}
	return n, err
}

func (p *pass) copy(copies []plan.Copy) {
	for _, c := range copies {
		from, out := c.From, p.place(c.To.Name)
		// A chunk of 6-bit elements must not split a group of 3 bytes.
		extent := parallel.Extent{Len: from.Bytes, Step: parallel.ChunkBytes}
		if from.IsFloat() && from.Format.StorageWidth() == 6 {
			extent.Step -= extent.Step % 3
		}
		p.tasks = append(p.tasks, task{Extent: extent, bytes: from.Bytes,
			work: func(chunk parallel.Chunk, scratch *parallel.Scratch) (chunkResult, error) {
				data := scratch.Buffer(valueBuffer, chunk.Len)
				err := from.Fill(data, chunk.Start)
				if err == nil {
					_, err = out.WriteAt(data, chunk.Start)
				}
				return chunkResult{}, err
			}})
	}
}
