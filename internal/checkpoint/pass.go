package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/stats"
	"github.com/narrowfloat/narrow/tensorfile"
)

// pass streams the tensors once. With no writer it only measures, and does not read the tensors that are copied.
func (j *job) pass(ctx context.Context, activity string, w *tensorfile.Writer) error {
	converter := j.Converter
	converter.SkipErrors = converter.SkipErrors || j.measured

	transfers := make([]transfer, 0, len(j.steps))
	sources := make([]source, 0, len(j.steps))
	extents := make([]Extent, 0, len(j.steps))
	for i := range j.steps {
		if w == nil && !j.steps[i].Converted() {
			continue
		}
		t, err := j.transfer(&j.steps[i], w)
		if err != nil {
			return err
		}
		transfers, sources, extents = append(transfers, t), append(sources, t.in), append(extents, t.extent())
	}

	progress := j.start(activity, sources)
	defer progress.Finish()
	return Walk(ctx, j.Workers, extents,
		func(c Chunk, scratch *Scratch) (stats.Loss, error) {
			return transfers[c.Tensor].run(c, scratch, converter)
		},
		func(c Chunk, loss stats.Loss) {
			t := &transfers[c.Tensor]
			if !j.measured {
				t.loss.Add(loss)
			}
			progress.Advance(t.in.bytes(int64(c.Len)))
		})
}

// A transfer carries the chunks of one tensor from the input to the output.
type transfer struct {
	in     source
	target narrow.Format // the zero Format for a copy
	loss   *stats.Loss
	out    io.WriterAt // nil when measuring
	stream uint64      // of element 0, for stochastic rounding
}

func (j *job) transfer(step *Step, w *tensorfile.Writer) (transfer, error) {
	in, err := j.in.source(step.From)
	t := transfer{in: in, loss: &step.Loss}
	if step.Converted() {
		t.target, t.stream = j.Target, streamOf(step.From.Name)
	}
	if err == nil && w != nil {
		t.out, err = w.Data(step.To.Name)
	}
	return t, err
}

// streamOf depends on the name alone, so that a tensor rounds the same way whatever else its file holds.
func streamOf(name string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return hash.Sum64()
}

func (t *transfer) converts() bool { return t.target != narrow.Format{} }

func (t *transfer) extent() Extent {
	e := t.in.extent()
	if t.converts() {
		e.Width = max(e.Width, t.target.StorageWidth())
	}
	return e
}

func (t *transfer) run(c Chunk, scratch *Scratch, converter stats.Converter) (loss stats.Loss, err error) {
	data, err := t.in.read(c, scratch)
	if err != nil {
		return loss, err
	}
	offset := t.in.bytes(c.Start)
	if t.converts() {
		src := narrow.ArrayOf(t.in.Format, data, c.Len)
		data, offset = scratch.Buffer(1, int(t.target.Size(int64(c.Len)))), t.target.Size(c.Start)
		data[len(data)-1] = 0 // the bits after the last packed element
		loss, err = converter.Convert(narrow.ArrayOf(t.target, data, c.Len), src, t.stream+uint64(c.Start))
		if refusal, ok := errors.AsType[*stats.Refusal](err); ok {
			err = refusalError(t.in, t.target, c.Start+int64(refusal.Index), refusal)
		}
	}
	if err == nil && t.out != nil {
		if _, err = t.out.WriteAt(data, offset); err != nil {
			err = fmt.Errorf("%w (writing tensor %q)", err, t.in.Name)
		}
	}
	return loss, err
}
