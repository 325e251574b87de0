package model

import (
	"context"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
)

// Scan is [parallel.Walk] over floating-point tensors that are only read, with a progress bar.
func Scan[R any](ctx context.Context, r parallel.Runner, activity string, tensors []*Tensor,
	work func(parallel.Chunk, *parallel.Scratch) (R, error), merge func(parallel.Chunk, R),
) error {
	extents := make([]parallel.Extent, len(tensors))
	var total int64
	for i, t := range tensors {
		extents[i] = parallel.Extent{Len: t.Len(), Width: max(t.Format().StorageWidth(), 32)}
		total += t.Stored.Bytes
	}
	if total == 0 {
		r.Progress = nil
	}
	progress := r.Begin(activity, total)
	defer progress.Finish()
	return parallel.Walk(ctx, r.Workers, extents, work, func(c parallel.Chunk, result R) {
		merge(c, result)
		t := tensors[c.Tensor]
		progress.Advance(int64(float64(t.Stored.Bytes) * float64(c.Len) / float64(t.Len())))
	})
}

// ScanValues decodes a chunk of t into the worker's i'th buffer.
func ScanValues[T narrow.Float](t *Tensor, c parallel.Chunk, scratch *parallel.Scratch, i int) ([]T, error) {
	values := narrow.Cast[T](scratch.Buffer(i, int(narrow.FormatOf[T]().Size(int64(c.Len)))))
	return values, Read(values, t, c.Start)
}
