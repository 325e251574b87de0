package parallel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"unsafe"
)

func nothing[R any](Chunk, R) {}

func TestWalkCoversEveryElementInOrder(t *testing.T) {
	extents := []Extent{{0, 8, 0}, {3*ChunkBytes + 1, 8, 0}, {0, 16, 0}, {5 * ChunkBytes, 6, 0}, {ChunkBytes / 8, 64, 0}}
	for i := range 3 * window {
		extents = append(extents, Extent{int64(i % 3), 32, 0})
	}
	var first []Chunk
	for _, workers := range []int{1, 0, 5, 1000} {
		var chunks []Chunk
		covered := make([]int64, len(extents))
		err := Walk(t.Context(), workers, extents,
			func(c Chunk, _ *Scratch) (Chunk, error) { return c, nil },
			func(c, result Chunk) {
				if c != result || c.Start != covered[c.Tensor] || c.Start%64 != 0 || c.Len == 0 ||
					c.Len*extents[c.Tensor].Width > 8*ChunkBytes {
					t.Errorf("chunk %v with result %v, after %d elements", c, result, covered[c.Tensor])
				}
				covered[c.Tensor] += int64(c.Len)
				chunks = append(chunks, c)
			})
		if first == nil {
			first = chunks
		}
		whole := slices.EqualFunc(covered, extents, func(n int64, e Extent) bool { return n == e.Len })
		if err != nil || !whole || !slices.Equal(chunks, first) {
			t.Errorf("%d workers: error %v, covered all %v, %d chunks against %d", workers, err, whole, len(chunks), len(first))
		}
	}
}

func TestWalkReportsTheEarliestError(t *testing.T) {
	laterFailed := make(chan struct{})
	var merged []int
	err := Walk(t.Context(), 2, slices.Repeat([]Extent{{1, 8, 0}}, 1000),
		func(c Chunk, _ *Scratch) (int, error) {
			switch c.Tensor {
			case 2:
				<-laterFailed
			case 9:
				defer close(laterFailed)
			default:
				return c.Tensor, nil
			}
			return 0, fmt.Errorf("chunk %d", c.Tensor)
		},
		func(_ Chunk, i int) { merged = append(merged, i) })
	if err == nil || err.Error() != "chunk 2" || !slices.Equal(merged, []int{0, 1}) {
		t.Errorf("error %v after merging %v", err, merged)
	}
}

func TestWalkWaitsForASlowChunk(t *testing.T) {
	windowFull := make(chan struct{})
	var merged atomic.Int64
	err := Walk(t.Context(), 2, slices.Repeat([]Extent{{1, 8, 0}}, 3*window),
		func(c Chunk, _ *Scratch) (int, error) {
			switch {
			case c.Tensor == 0:
				<-windowFull
			case c.Tensor == window-1:
				close(windowFull)
			case int64(c.Tensor)-merged.Load() >= window:
				t.Errorf("chunk %d started beyond the window", c.Tensor)
			}
			return 0, nil
		},
		func(Chunk, int) { merged.Add(1) })
	if err != nil || merged.Load() != 3*window {
		t.Errorf("error %v after %d chunks", err, merged.Load())
	}
}

func TestWalkStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	stop := errors.New("stop")
	err := Walk(ctx, 3, []Extent{{1 << 60, 8, 0}}, func(Chunk, *Scratch) (int, error) {
		cancel(stop)
		return 0, nil
	}, nothing)
	if !errors.Is(err, stop) {
		t.Errorf("error %v, want the context's cause", err)
	}
}

func TestWalkSurvivesAPanic(t *testing.T) {
	err := Walk(t.Context(), 2, []Extent{{1, 8, 0}}, func(Chunk, *Scratch) (int, error) { panic("bug") }, nothing)
	if err == nil || err.Error() != "internal error: bug" {
		t.Errorf("error %v", err)
	}
}

func TestScratchIsAlignedAndReused(t *testing.T) {
	var s Scratch
	for _, size := range []int{1, ChunkBytes, 3*ChunkBytes + 1} {
		a, b := s.Buffer(0, size), s.Buffer(2, size)
		if len(a) != size || uintptr(unsafe.Pointer(&a[0]))%64 != 0 || &a[0] == &b[0] || &a[0] != &s.Buffer(0, 1)[0] {
			t.Errorf("size %d: buffers %p and %p, length %d", size, a, b, len(a))
		}
	}
}
