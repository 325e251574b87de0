package compare

import (
	"bytes"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// block is the number of elements decoded at a time, which keeps them in the first-level cache.
const block = 2048

func (t *Tensor) compareChunk(c parallel.Chunk, scratch *parallel.Scratch) (*findings, error) {
	got, err := t.Got.read(c, scratch.Buffer(0, t.Got.Type.Size(c.Len)))
	if err != nil {
		return nil, err
	}
	want, err := t.Want.read(c, scratch.Buffer(1, t.Want.Type.Size(c.Len)))
	if err != nil || !t.profile && t.Got.Type == t.Want.Type && bytes.Equal(got, want) && t.screen.allFinite(want) {
		return nil, err
	}
	f := t.decodeChunk(c, got, want)
	if t.profile {
		f.magnitudes.Count(narrow.ArrayOf(t.Want.Type.Format(), want, c.Len))
	}
	return f, nil
}

// measureChunk finds the signal of a chunk that compareChunk had no need to decode.
func (t *Tensor) measureChunk(c parallel.Chunk, scratch *parallel.Scratch) (*findings, error) {
	if t.decoded[c.Start] {
		return nil, nil
	}
	want, err := t.Want.read(c, scratch.Buffer(0, t.Want.Type.Size(c.Len)))
	if err != nil {
		return nil, err
	}
	return t.decodeChunk(c, want, want), nil
}

func (t *Tensor) decodeChunk(c parallel.Chunk, got, want []byte) *findings {
	if t.Got.fitsFloat32() && t.Want.fitsFloat32() {
		return compareAs[float32](t, c, got, want)
	}
	return compareAs[float64](t, c, got, want)
}

func compareAs[T float32 | float64](t *Tensor, c parallel.Chunk, got, want []byte) *findings {
	f, values := new(findings), make([]T, 2*min(block, c.Len))
	for start := 0; start < c.Len; start += block {
		n := min(block, c.Len-start)
		w := decode(&t.Want, values[:n], want, start)
		g := w
		if t.Got.Type != t.Want.Type || !bytes.HasPrefix(got[t.Got.Type.Size(start):], w.Bytes) || !t.screen.allFinite(w.Bytes) {
			g = decode(&t.Got, values[n:2*n], got, start)
			tolerance.Compare(t.judge, &f.Tally, c.Start+int64(start), g, w)
		}
		f.loss.Add(stats.Measure(g.Values, w.Values))
	}
	return f
}
