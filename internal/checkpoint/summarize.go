package checkpoint

import (
	"context"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/layout"
	"github.com/narrowfloat/narrow/internal/parallel"
	"github.com/narrowfloat/narrow/internal/stats"
)

// Summarize reads every floating-point tensor and returns its range and special values, by name.
// It decodes scaled tensors, and leaves out those that cannot be decoded.
func Summarize(ctx context.Context, in Input, r parallel.Runner) (map[string]stats.Summary, error) {
	var tensors []*layout.Tensor
	for _, t := range layout.Of(in).Tensors {
		if t.Refusal == nil && (t.Scaled != nil || t.Stored.IsFloat()) {
			tensors = append(tensors, t.Untransposed())
		}
	}
	return summarizeTensors(ctx, r, tensors)
}

func summarizeTensors(ctx context.Context, r parallel.Runner, tensors []*layout.Tensor) (map[string]stats.Summary, error) {
	summaries := make([]stats.Summary, len(tensors))
	err := Scan(ctx, r, "reading", tensors,
		func(c parallel.Chunk, scratch *parallel.Scratch) (stats.Summary, error) {
			if t := tensors[c.Tensor]; t.Format().Width() > 32 {
				return summarizeAs[float64](t, c, scratch)
			}
			return summarizeAs[float32](tensors[c.Tensor], c, scratch)
		},
		func(c parallel.Chunk, s stats.Summary) { summaries[c.Tensor].Add(s) })
	if err != nil {
		return nil, err
	}

	byName := make(map[string]stats.Summary, len(tensors))
	for i, t := range tensors {
		byName[t.Name] = summaries[i]
	}
	return byName, nil
}

func summarizeAs[T float32 | float64](t *layout.Tensor, c parallel.Chunk, scratch *parallel.Scratch) (stats.Summary, error) {
	values, err := ScanValues[T](t, c, scratch, 0)
	if err != nil {
		return stats.Summary{}, err
	}
	return stats.Summarize(narrow.ArrayOf(narrow.FormatOf[T](), narrow.Cast[byte](values), c.Len)), nil
}

// Scan is [parallel.Walk] over floating-point tensors that are only read, with a progress bar.
func Scan[R any](ctx context.Context, r parallel.Runner, activity string, tensors []*layout.Tensor,
	work func(parallel.Chunk, *parallel.Scratch) (R, error), merge func(parallel.Chunk, R),
) error {
	extents := make([]parallel.Extent, len(tensors))
	var total int64
	for i, t := range tensors {
		extents[i] = parallel.Extent{Len: t.Len(), Width: max(t.Format().StorageWidth(), 32)}
		total += t.Stored.Size
	}
	if r.Progress == nil || total == 0 {
		return parallel.Walk(ctx, r.Workers, extents, work, merge)
	}
	r.Progress.Start(activity, total)
	defer r.Progress.Finish()
	return parallel.Walk(ctx, r.Workers, extents, work, func(c parallel.Chunk, result R) {
		merge(c, result)
		t := tensors[c.Tensor]
		r.Progress.Advance(int64(float64(t.Stored.Size) * float64(c.Len) / float64(t.Len())))
	})
}

// ScanValues decodes a chunk of t into the worker's i'th buffer.
func ScanValues[T narrow.Float](t *layout.Tensor, c parallel.Chunk, scratch *parallel.Scratch, i int) ([]T, error) {
	values := narrow.Cast[T](scratch.Buffer(i, int(narrow.FormatOf[T]().Size(int64(c.Len)))))
	return values, layout.Read(values, t, c.Start)
}
