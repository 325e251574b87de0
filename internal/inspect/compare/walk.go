package compare

import (
	"context"
	"slices"
	"sync"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// findings are what has been found in a chunk, or in a tensor so far.
type findings struct {
	tolerance.Tally
	loss       stats.Loss
	magnitudes stats.Histogram
}

// An unfinished tensor differs, but has chunks of equal bytes whose signal its SNR still lacks.
type unfinished struct {
	findings
	skipped []int64 // the starts of those chunks, in order
}

// A sharedLead tells the workers what the merged chunks of a tensor have found. That spares them work, and changes no result.
type sharedLead struct {
	mu     sync.Mutex
	tensor int
	lead   tolerance.Lead
}

func (s *sharedLead) set(tensor int, lead tolerance.Lead) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tensor, s.lead = tensor, lead
}

func (s *sharedLead) of(tensor int) tolerance.Lead {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tensor != tensor {
		return tolerance.Lead{}
	}
	return s.lead
}

// compareValues is the first pass. It finishes each tensor at its last chunk, but for those that it returns.
func (r *Result) compareValues(ctx context.Context) (map[int]*unfinished, error) {
	rest := map[int]*unfinished{}
	var current unfinished // one is enough, since chunks are merged in order
	var shared sharedLead
	err := r.walk(ctx, "comparing", func(i int) bool { return r.records[i].method != nil },
		func(rec *record, c parallel.Chunk, scratch *parallel.Scratch) (*findings, error) {
			return rec.compareChunk(c, scratch, shared.of(c.Tensor))
		},
		func(c parallel.Chunk, f *findings, isLast bool) {
			if f == nil {
				current.skipped = append(current.skipped, c.Start)
			} else {
				judge := r.records[c.Tensor].method.judge
				judge.Merge(&current.Tally, &f.Tally)
				shared.set(c.Tensor, judge.LeadOf(&current.Tally))
				current.loss.Add(f.loss)
				current.magnitudes.Add(f.magnitudes)
			}
			if !isLast {
				return
			}
			if current.loss.MaxError > 0 && len(current.skipped) > 0 {
				rest[c.Tensor] = new(current)
			} else {
				r.finish(c.Tensor, &current.findings)
			}
			current = unfinished{}
		})
	return rest, err
}

// measureSkipped is the second pass, which finishes the tensors that the first could not.
func (r *Result) measureSkipped(ctx context.Context, rest map[int]*unfinished) error {
	if len(rest) == 0 {
		return nil
	}
	return r.walk(ctx, "measuring", func(i int) bool { return rest[i] != nil },
		func(rec *record, c parallel.Chunk, scratch *parallel.Scratch) (*findings, error) {
			if _, wasSkipped := slices.BinarySearch(rest[c.Tensor].skipped, c.Start); !wasSkipped {
				return nil, nil
			}
			return rec.measureChunk(c, scratch)
		},
		func(c parallel.Chunk, f *findings, isLast bool) {
			t := rest[c.Tensor]
			if f != nil {
				t.loss.Add(f.loss)
			}
			if isLast {
				r.finish(c.Tensor, &t.findings)
			}
		})
}

// walk applies work to each chunk of the chosen tensors, and then merge, in order.
// Work returns nil for a chunk that it did not decode.
func (r *Result) walk(ctx context.Context, activity string, isChosen func(i int) bool,
	work func(*record, parallel.Chunk, *parallel.Scratch) (*findings, error),
	merge func(c parallel.Chunk, f *findings, isLast bool),
) error {
	extents := make([]parallel.Extent, len(r.records))
	var total int64
	for i, rec := range r.records {
		if isChosen(i) {
			t := newTensor(rec.got, rec.want)
			extents[i] = parallel.Extent{Len: t.Len(), Width: max(t.Got.Type.StorageWidth(), t.Want.Type.StorageWidth())}
			total += t.Want.Header().Size()
		}
	}
	runner := r.options.Runner
	if total == 0 {
		runner.Progress = nil
	}
	progress := runner.Begin(activity, total)
	defer progress.Finish()
	return parallel.Walk(ctx, runner.Workers, extents,
		func(c parallel.Chunk, scratch *parallel.Scratch) (*findings, error) {
			return work(&r.records[c.Tensor], c, scratch)
		},
		func(c parallel.Chunk, f *findings) {
			progress.Advance(int64(r.records[c.Tensor].method.want.Size(c.Len)))
			merge(c, f, c.Start+int64(c.Len) == extents[c.Tensor].Len)
		})
}
