package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// A task is the work that a pass does on one stored tensor or one matrix.
type task struct {
	parallel.Extent
	bytes int64 // that the progress bar is told of, in all
	run   func(parallel.Chunk, *parallel.Scratch) (outturn, error)
	merge func(outturn) // may be nil
	check func() error  // called once all the chunks are merged; may be nil
}

// An outturn is what was found in one chunk.
type outturn struct {
	Figures
	peak float32
}

func (j *job) perform(ctx context.Context, tasks []task, progress parallel.Progress) error {
	extents := make([]parallel.Extent, len(tasks))
	for i, t := range tasks {
		extents[i] = t.Extent
	}
	err := parallel.WalkWith(ctx, j.crew, extents,
		func(c parallel.Chunk, scratch *parallel.Scratch) (outturn, error) {
			return tasks[c.Tensor].run(c, scratch)
		},
		func(c parallel.Chunk, o outturn) {
			t := &tasks[c.Tensor]
			if t.merge != nil {
				t.merge(o)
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
		err = cmp.Or(j.model.Unchanged(), err)
	}
	return err
}

// measure converts the steps and writes nothing. It then applies MinSNR.
func (j *job) measure(ctx context.Context, steps []*Step) error {
	if j.MinSNR != nil {
		steps = j.withUnits(steps)
	}
	var converted []*Step
	for _, s := range steps {
		if s.Converted() && !s.measured {
			converted = append(converted, s)
		}
	}
	progress := j.Begin("measuring", bytesIn(converted))
	defer progress.Finish()
	if err := j.write(ctx, nil, progress, converted); err != nil {
		return err
	}
	if j.MinSNR != nil {
		j.keepFragile(steps)
	}
	return nil
}

// write streams the steps, and the markers of the shards, into w. If that is nil, it only measures.
func (j *job) write(ctx context.Context, w output, progress parallel.Progress, steps []*Step, shards ...*layout.Shard) error {
	if err := j.scan(ctx, steps, progress); err != nil {
		return err
	}
	p := pass{job: j, w: w, tasks: make([]task, 0, len(steps))}
	for _, s := range steps {
		p.add(s)
	}
	for _, shard := range shards {
		for _, marker := range j.markers[shard] {
			p.copy(marker)
		}
	}
	if p.err != nil {
		return p.err
	}
	if err := j.perform(ctx, p.tasks, progress); err != nil {
		return err
	}
	for _, s := range steps {
		s.measured, s.credited = true, 0
	}
	return nil
}

// A pass collects the tasks that write one file.
type pass struct {
	*job
	w     output
	tasks []task
	err   error
}

// A sink takes the bytes of one tensor of the output. Without a file, it discards them.
type sink struct {
	name string
	data io.WriterAt
}

func (p *pass) sink(name string) sink {
	s := sink{name: name}
	if p.w != nil && p.err == nil {
		s.data, p.err = p.w.Data(name)
	}
	return s
}

func (s sink) put(data []byte, offset int64) error {
	if s.data == nil {
		return nil
	}
	if _, err := s.data.WriteAt(data, offset); err != nil {
		return fmt.Errorf("%w (writing tensor %q)", err, s.name)
	}
	return nil
}

func (p *pass) add(s *Step) {
	switch {
	case s.Action == Dropped:
	case s.Action == Copied:
		for _, part := range copiedParts(s.Tensor) {
			p.copy(part)
		}
	case s.matrices == nil:
		p.convert(s)
	default:
		for i := range s.matrices {
			p.quantize(s, &s.matrices[i])
		}
	}
}

func (p *pass) copy(stored *layout.Stored) {
	in, out := source{headerOf(stored), p.in.Path, stored.Data}, p.sink(stored.Name)
	p.tasks = append(p.tasks, task{Extent: in.extent(), bytes: stored.Size,
		run: func(c parallel.Chunk, scratch *parallel.Scratch) (outturn, error) {
			data, err := in.read(c, scratch)
			if err == nil {
				err = out.put(data, in.bytes(c.Start))
			}
			return outturn{}, err
		}})
}

// tally returns the function that adds up a step's figures, or nil if they are known or of no interest.
func (s *Step) tally() func(outturn) {
	if s.measured || !s.Converted() {
		return nil
	}
	return func(o outturn) {
		s.Loss.Add(o.Loss)
		s.Magnitudes.Add(o.Magnitudes)
		s.Vanished += o.Vanished
	}
}

func (p *pass) convert(s *Step) {
	t, tally := s.Tensor, s.tally()
	values, err := t.Values()
	if err != nil {
		p.err = err
		return
	}
	c := &conversion{
		in: source{floatTensor(t.Name, t.Format(), t.Shape), p.in.Path, values}, out: p.sink(t.Name),
		target: s.format, converter: p.Converter, stream: streamOf(t.Name), counts: p.Histograms && tally != nil,
		alone: len(p.steps) == 1,
	}
	if s.Action == Decoded {
		c.converter, c.isKept = stats.Converter{Overflow: stats.Fail}, true
	}
	c.converter.SkipErrors = c.converter.SkipErrors || tally == nil
	extent := parallel.Extent{Len: t.Len(), Width: max(t.Format().StorageWidth(), s.format.StorageWidth())}
	p.tasks = append(p.tasks, task{extent, s.BytesIn(), func(chunk parallel.Chunk, scratch *parallel.Scratch) (outturn, error) {
		o, err := c.run(chunk, scratch)
		return o, p.explainScale(err)
	}, tally, nil})
}

// explainScale adds a way past a scale that is NaN or Inf, if err is about one and there is a way.
func (j *job) explainScale(err error) error {
	fault, ok := errors.AsType[*layout.Fault](err)
	switch {
	case !ok:
		return err
	case j.Target.IsScheme() && j.toDirectory:
		return fault
	}
	return fmt.Errorf("%w; --skip copies the tensor as it is", fault)
}

// streamOf depends on the name alone, so that a tensor rounds the same way whatever else its file holds.
func streamOf(name string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return hash.Sum64()
}

// A conversion carries the chunks of one tensor to a plain format.
type conversion struct {
	in        source
	out       sink
	target    narrow.Format
	converter stats.Converter
	stream    uint64 // of element 0, for stochastic rounding
	counts    bool   // magnitudes
	alone     bool   // the input has no other tensor
	isKept    bool   // it is only decoded, because the output cannot hold its scales
}

func (v *conversion) run(c parallel.Chunk, scratch *parallel.Scratch) (o outturn, err error) {
	data, err := v.in.read(c, scratch)
	if err != nil {
		return o, err
	}
	src := narrow.ArrayOf(v.in.Format, data, c.Len)
	data = scratch.Buffer(1, int(v.target.Size(int64(c.Len))))
	data[len(data)-1] = 0 // the bits after the last packed element
	o.Loss, err = v.converter.Convert(narrow.ArrayOf(v.target, data, c.Len), src, v.stream+uint64(c.Start))
	if refusal, ok := errors.AsType[*stats.Refusal](err); ok {
		if v.isKept {
			return o, fmt.Errorf("%s: tensor %q must be decoded to the model's dtype, but %g is out of range for %v; convert the model to bf16 first",
				v.in.path, v.in.Name, refusal.Value, v.target)
		}
		return o, refusalError(v.in, v.target, c.Start+int64(refusal.Index), refusal, v.alone)
	}
	if v.counts {
		o.Magnitudes.Count(src)
	}
	return o, v.out.put(data, v.target.Size(c.Start))
}
