package run

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// A caster carries the chunks of one tensor to a plain format.
type caster struct {
	plan      *plan.Plan
	step      plan.Step
	in        io.ReaderAt
	out       place
	converter stats.Converter
	counts    bool // magnitudes
}

func (p *pass) cast(s plan.Step, figures *Figures) {
	t := s.Tensor
	values, err := t.Values()
	if err != nil {
		p.err = err
		return
	}
	c := &caster{plan: p.plan, step: s, in: values, out: p.place(t.Name), converter: p.converter, counts: p.Histograms && figures != nil}
	if s.Action == plan.Decoded {
		c.converter = stats.Converter{Overflow: stats.Fail} // the recipe's rounding is for what it converts
	}
	c.converter.SkipErrors = c.converter.SkipErrors || figures == nil
	extent := parallel.Extent{Len: t.Len(), Width: max(t.Format().StorageWidth(), s.Target.Format.StorageWidth())}
	p.tasks = append(p.tasks, task{Extent: extent, bytes: t.StoredSize(), work: c.convert, merge: mergeInto(figures)})
}

func (c *caster) convert(chunk parallel.Chunk, scratch *parallel.Scratch) (found chunkResult, err error) {
	t, from, to := c.step.Tensor, c.step.Tensor.Format(), c.step.Target.Format
	data := scratch.Buffer(valueBuffer, int(from.Size(int64(chunk.Len))))
	if n, err := c.in.ReadAt(data, from.Size(chunk.Start)); n < len(data) {
		return found, explainScale(c.plan, t, fmt.Errorf("%w (reading tensor %q)", err, t.Name))
	}
	src := narrow.ArrayOf(from, data, chunk.Len)
	data = scratch.Buffer(elementBuffer, int(to.Size(int64(chunk.Len))))
	data[len(data)-1] = 0 // the bits after the last packed element
	found.Loss, err = c.converter.Convert(narrow.ArrayOf(to, data, chunk.Len), src, streamOf(t.Name)+uint64(chunk.Start))
	if refusal, ok := errors.AsType[*stats.Refusal](err); ok {
		return found, c.refusalError(chunk.Start+int64(refusal.Index), refusal)
	}
	if c.counts {
		found.Magnitudes.Count(src)
	}
	_, err = c.out.WriteAt(data, to.Size(chunk.Start))
	return found, err
}

// streamOf places a tensor in the random numbers of stochastic rounding. It depends on the name alone,
// so that a tensor rounds the same way whatever else its file holds.
func streamOf(name string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return hash.Sum64()
}
