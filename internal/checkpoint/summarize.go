package checkpoint

import (
	"context"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/stats"
)

// Summarize reads every floating-point tensor and returns its range and special values, by name.
func Summarize(ctx context.Context, in Input, r Runner) (map[string]stats.Summary, error) {
	var sources []source
	var extents []Extent
	for _, t := range in.Tensors() {
		if !IsFloat(t) {
			continue
		}
		s, err := in.source(t)
		if err != nil {
			return nil, err
		}
		sources, extents = append(sources, s), append(extents, s.extent())
	}

	progress := r.start("reading", sources)
	defer progress.Finish()
	summaries := make([]stats.Summary, len(sources))
	err := Walk(ctx, r.Workers, extents,
		func(c Chunk, scratch *Scratch) (stats.Summary, error) {
			data, err := sources[c.Tensor].read(c, scratch)
			if err != nil {
				return stats.Summary{}, err
			}
			return stats.Summarize(narrow.ArrayOf(sources[c.Tensor].Format, data, c.Len)), nil
		},
		func(c Chunk, s stats.Summary) {
			summaries[c.Tensor].Add(s)
			progress.Advance(sources[c.Tensor].bytes(int64(c.Len)))
		})
	if err != nil {
		return nil, err
	}

	byName := make(map[string]stats.Summary, len(sources))
	for i, s := range sources {
		byName[s.Name] = summaries[i]
	}
	return byName, nil
}
