package model

import (
	"context"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// Summarize reads every floating-point tensor and returns its range and special values, by name.
// It decodes scaled tensors, and leaves out those that cannot be decoded.
func (m *Model) Summarize(ctx context.Context, r parallel.Runner) (map[string]stats.Summary, error) {
	var tensors []*Tensor
	for _, t := range m.Tensors {
		if t.Refusal == nil && t.IsFloat() {
			tensors = append(tensors, t.Untransposed())
		}
	}
	return Summarize(ctx, r, tensors)
}

// Summarize is [Model.Summarize] for some floating-point tensors.
func Summarize(ctx context.Context, r parallel.Runner, tensors []*Tensor) (map[string]stats.Summary, error) {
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

func summarizeAs[T float32 | float64](t *Tensor, c parallel.Chunk, scratch *parallel.Scratch) (stats.Summary, error) {
	values, err := ScanValues[T](t, c, scratch, 0)
	if err != nil {
		return stats.Summary{}, err
	}
	return stats.Summarize(ArrayOf(values)), nil
}
