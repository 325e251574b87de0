package binding

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/hub"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

type openRequest struct {
	Input  path          `json:"input"`
	Format narrow.Format `json:"format"`
	Shape  []int64       `json:"shape"`
	Stored bool          `json:"stored"`
}

func openJob(j *Job, r openRequest) (result, error) {
	m, err := j.opener.Open(j.ctx, string(r.Input), store.OpenOptions{Format: r.Format, Shape: r.Shape, Stored: r.Stored})
	if err != nil {
		return nil, err
	}
	j.warnings = warning.Each(warning.Input, m.Warnings...)
	types := make([]string, len(m.Tensors))
	for i, t := range m.Tensors {
		if types[i] = t.DType(); t.IsFloat() {
			types[i] = t.Format().String()
		}
	}
	j.extra = map[string]any{"handle": newHandle(m), "value_types": types}
	return report.Listing{Model: m}, nil
}

type readRequest struct {
	common
	Handle Handle `json:"handle"`
	Name   string `json:"name"`
}

// readJob fills its array with a tensor's values.
func readJob(j *Job, r readRequest) (result, error) {
	m, err := valueOf[*model.Model](r.Handle, "checkpoint")
	if err != nil {
		return nil, err
	}
	t, dst := m.Tensor(r.Name), j.nextArray()
	switch {
	case t == nil:
		return nil, store.NoTensorError(m.Path, r.Name)
	case !slices.Equal(t.Shape, dst.Shape):
		return nil, t.Errorf("has the shape %v, and the destination %v", t.Shape, dst.Shape)
	}
	values, err := t.Values()
	if err != nil {
		return nil, err
	}
	var data io.ReaderAt = values
	if hub.IsAddress(m.Path) {
		data = abandonable{j.ctx, values}
	}
	read, width, err := readerOf(t, data, dst)
	if err != nil {
		return nil, err
	}
	bar := j.runner(r.Threads).Begin("reading", t.Len())
	err = parallel.Walk(j.ctx, int(r.Threads), []parallel.Extent{{Len: t.Len(), Width: width}},
		func(c parallel.Chunk, scratch *parallel.Scratch) (struct{}, error) {
			return struct{}{}, read(c, scratch)
		},
		func(c parallel.Chunk, _ struct{}) { bar.Advance(int64(c.Len)) })
	return document{}, cmp.Or(m.Unchanged(), err)
}

// abandonable stops waiting for a read once its context ends. The Hub can keep one waiting for minutes,
// and closing the model, which is how other jobs end it, would take the checkpoint from its user.
type abandonable struct {
	ctx  context.Context
	data io.ReaderAt
}

func (a abandonable) ReadAt(p []byte, offset int64) (int, error) {
	own, n, done := make([]byte, len(p)), 0, make(chan error, 1) // p may be freed before the read ends
	go func() {
		done <- Guard(func() (err error) {
			n, err = a.data.ReadAt(own, offset)
			return err
		})
	}()
	select {
	case err := <-done:
		return copy(p, own[:n]), err
	case <-a.ctx.Done():
		return 0, a.ctx.Err()
	}
}

type chunkReader func(parallel.Chunk, *parallel.Scratch) error

// readerOf also returns the bits of an element as it is read.
func readerOf(t *model.Tensor, data io.ReaderAt, dst *Array) (chunkReader, int, error) {
	fill := func(buffer []byte, offset int64) error {
		if n, err := data.ReadAt(buffer, offset); n < len(buffer) {
			return fmt.Errorf("%w (reading tensor %q)", err, t.Name)
		}
		return nil
	}
	if !t.IsFloat() {
		size := model.Header{DType: t.DType()}.Size()
		if size == 0 || dst.Type != t.DType() || int64(len(dst.Data)) < size*t.Len() {
			return nil, 0, t.Errorf("is %s, and cannot be read as %s", t.DType(), dst.Type)
		}
		return func(c parallel.Chunk, _ *parallel.Scratch) error {
			return fill(dst.Data[c.Start*size:][:int64(c.Len)*size], c.Start*size)
		}, int(8 * size), nil
	}
	out, err := dst.plain("the destination")
	stored := element.Packed(t.Format())
	return func(c parallel.Chunk, scratch *parallel.Scratch) error {
		part, offset := out.part(int(c.Start), c.Len), t.Format().Size(c.Start)
		if part.Type == stored {
			return fill(part.bytes, offset)
		}
		values := run{stored, scratch.Buffer(0, stored.Size(c.Len)), c.Len}
		if err := fill(values.bytes, offset); err != nil {
			return err
		}
		return convertRun(part, values, narrow.Mode{}, c.Start)
	}, stored.StorageWidth(), err
}
