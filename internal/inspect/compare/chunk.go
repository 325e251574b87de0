package compare

import (
	"bytes"
	"sync"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// block is the number of elements decoded at a time, which keeps them in the first-level cache.
const block = 2048

// valueBuffers each have room for a block of both sides. For a small tensor, a new one would cost more than its comparison.
var valueBuffers = sync.Pool{New: func() any { return new([2 * block]float64) }}

// compareChunk returns nil for a chunk that it had no need to decode.
func (r *record) compareChunk(c parallel.Chunk, scratch *parallel.Scratch, earlier tolerance.Lead) (*findings, error) {
	m := r.method
	got, err := Side{r.got, m.got}.read(c, scratch.Buffer(0, m.got.Size(c.Len)))
	if err != nil {
		return nil, err
	}
	want, err := Side{r.want, m.want}.read(c, scratch.Buffer(1, m.want.Size(c.Len)))
	if err != nil || !m.profile && m.got == m.want && bytes.Equal(got, want) && m.screen.allFinite(want) {
		return nil, err
	}
	f := m.decodeChunk(c, got, want, earlier)
	if m.profile {
		f.magnitudes.Count(narrow.ArrayOf(m.want.Format(), want, c.Len))
	}
	return f, nil
}

// measureChunk finds the signal of a chunk that compareChunk did not decode.
func (r *record) measureChunk(c parallel.Chunk, scratch *parallel.Scratch) (*findings, error) {
	m := r.method
	want, err := Side{r.want, m.want}.read(c, scratch.Buffer(0, m.want.Size(c.Len)))
	if err != nil {
		return nil, err
	}
	return m.decodeChunk(c, want, want, tolerance.Lead{}), nil
}

func (m *method) decodeChunk(c parallel.Chunk, got, want []byte, earlier tolerance.Lead) *findings {
	if fitsFloat32(m.got) && fitsFloat32(m.want) {
		return compareAs[float32](m, c, got, want, earlier)
	}
	return compareAs[float64](m, c, got, want, earlier)
}

func compareAs[T float32 | float64](m *method, c parallel.Chunk, got, want []byte, earlier tolerance.Lead) *findings {
	buffer := valueBuffers.Get().(*[2 * block]float64)
	defer valueBuffers.Put(buffer)
	f, values := new(findings), narrow.Cast[T](buffer[:])
	sieve := m.judge.NewSieve(earlier)
	for start := 0; start < c.Len; start += block {
		n := min(block, c.Len-start)
		gotBytes, wantBytes := got[m.got.Size(start):][:m.got.Size(n)], want[m.want.Size(start):][:m.want.Size(n)]
		if d, ok := sieve.Sift(&f.Tally, gotBytes, wantBytes, n, narrow.Cast[float32](buffer[:])); ok {
			f.loss.Add(stats.LossOf(d))
			continue
		}
		w := decode(m.want, values[:n], wantBytes)
		g := w
		if m.got != m.want || !bytes.Equal(gotBytes, wantBytes) || !m.screen.allFinite(wantBytes) {
			g = decode(m.got, values[n:2*n], gotBytes)
			tolerance.Compare(m.judge, &f.Tally, c.Start+int64(start), g, w)
		}
		f.loss.Add(stats.Measure(g.Values, w.Values))
	}
	return f
}
