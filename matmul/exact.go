package matmul

import (
	"context"
	"math"
	"sync"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/exactsum"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// exactSide is the side of a tile. Each of its rows of a and b is taken apart once, and used that many times.
const exactSide = 64

type exactWorkspace struct {
	sum exactsum.Sum
	a   exactsum.Vector
	b   [exactSide]exactsum.Vector
}

var exactWorkspaces = sync.Pool{New: func() any { return new(exactWorkspace) }}

func exactly(ctx context.Context, dst narrow.Array, a, b Matrix, o Options) error {
	// Each sum's code takes the place of its start, because threads cannot share the bytes of a packed destination.
	codes := narrow.Cast[uint64](startingSums[float64](o.Add, dst.Len()))
	left, right := valuesOf[float64](a), valuesOf[float64](b)
	err := eachTile(ctx, a.rows, b.rows, exactSide, o.Threads, func(t tile) {
		w := exactWorkspaces.Get().(*exactWorkspace)
		defer exactWorkspaces.Put(w)
		mode := soft.Mode{
			Rounding: soft.Rounding(o.Mode.Rounding), Saturate: o.Mode.Saturate, FlushSubnormals: o.Mode.FlushSubnormals, Seed: o.Mode.Seed,
		}
		for j := t.left; j < t.right; j++ {
			w.b[j-t.left].Set(right[j*b.cols:][:b.cols])
		}
		for i := t.top; i < t.bottom; i++ {
			w.a.Set(left[i*a.cols:][:a.cols])
			for j := t.left; j < t.right; j++ {
				at := i*b.rows + j
				mode.Index = o.Mode.Index + uint64(at)
				w.sum.Reset(math.Float64frombits(codes[at]))
				w.sum.AddDot(&w.a, &w.b[j-t.left])
				codes[at] = w.sum.Round(soft.Format(dst.Format()), mode)
			}
		}
	})
	if err != nil {
		return err
	}
	for i, code := range codes {
		dst.SetBits(i, code)
	}
	return nil
}
