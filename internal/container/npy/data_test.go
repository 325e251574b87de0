package npy

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/narrowfloat/narrow/internal/container"
)

func noise(random *rand.Rand, n int64) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

// wantReads reads the whole of r, and random ranges of it, all at once.
func wantReads(t *testing.T, what string, random *rand.Rand, r io.ReaderAt, want []byte) {
	t.Helper()
	var readers sync.WaitGroup
	for i := range 8 {
		off := random.IntN(len(want))
		size := random.IntN(len(want)-off) + 1
		if i == 0 {
			off, size = 0, len(want)+1
		}
		readers.Go(func() {
			got, end := make([]byte, size), min(off+size, len(want))
			n, err := r.ReadAt(got, int64(off))
			if !bytes.Equal(got[:n], want[off:end]) || (err != nil) != (n < size) {
				t.Errorf("%s: ReadAt(%d bytes, %d) = %d, %v, or the bytes differ", what, size, off, n, err)
			}
		})
	}
	readers.Wait()
}

// inCOrder is the definition that Data must equal.
func inCOrder(fortran []byte, shape []int64, itemSize int64) (c []byte) {
	for i := range container.Product(shape) {
		var at int64
		for _, dim := range slices.Backward(shape) {
			at, i = at*dim+i%dim, i/dim
		}
		c = append(c, fortran[at*itemSize:][:itemSize]...)
	}
	return c
}

func TestFortranOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		shape := make([]int64, 2+random.IntN(4))
		for i := range shape {
			shape[i] = 2 + random.Int64N(60/int64(len(shape)*len(shape)))
		}
		itemSize := int64(1) << random.IntN(5)
		stored := noise(random, container.Product(shape)*itemSize)
		h := Header{Type: Type{'V', int(itemSize)}, Fortran: true, Shape: shape, Size: int64(len(stored))}
		r := h.Data(bytes.NewReader(stored))
		wantReads(t, fmt.Sprint(shape, itemSize), random, r, inCOrder(stored, shape, itemSize))
		if err := r.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNoScratchSpace(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("TMPDIR", absent)
	t.Setenv("TMP", absent)
	h := Header{Type: Type{'u', 1}, Fortran: true, Shape: []int64{1 << 13, 1 << 13}, Size: 1 << 26}
	r := h.Data(strings.NewReader(""))
	if _, err := r.ReadAt(make([]byte, 1), 0); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("ReadAt = %v, want an error that names TMPDIR", err)
	}
}

func TestBigEndian(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for typ, word := range map[Type]int{{'f', 2}: 2, {'i', 4}: 4, {'f', 8}: 8, {'c', 8}: 4, {'c', 16}: 8, {'u', 1}: 1} {
		stored := noise(random, scratchSize+48)
		want := slices.Clone(stored)
		for w := range slices.Chunk(want, word) {
			slices.Reverse(w)
		}
		h := Header{Type: typ, BigEndian: true, Size: int64(len(stored))}
		wantReads(t, typ.String(), random, h.Data(bytes.NewReader(stored)), want)
	}
}

func TestPacked(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, width := range []int{4, 6} {
		for _, n := range []int{1, 2, 3, 4, 5, 6, 7, 8, scratchSize + 3} {
			codes, want := noise(random, int64(n)), make([]byte, (n*width+7)/8)
			for i := range codes {
				codes[i] >>= 8 - width
				for bit := range width {
					at := i*width + bit
					want[at/8] |= codes[i] >> bit & 1 << (at % 8)
				}
			}
			what := fmt.Sprintf("%d codes of %d bits", n, width)
			wantReads(t, what, random, PackedReader(bytes.NewReader(codes), int64(n), width), want)

			got := make(buffer, n+1)
			_, err := PackedWriter(got, int64(n), width).WriteAt(want, 0)
			if err != nil || !bytes.Equal(got, append(codes, 0)) {
				t.Errorf("%s: WriteAt = %v, or the bytes differ", what, err)
			}
		}
	}
}

type buffer []byte

func (b buffer) WriteAt(p []byte, off int64) (int, error) { return copy(b[off:], p), nil }
