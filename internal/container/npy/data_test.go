package npy

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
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

// inCOrder is the definition that a transposer must equal.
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

func TestTransposer(t *testing.T) {
	random, scratch := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	for range 200 {
		shape := make([]int64, 2+random.IntN(4))
		for i := range shape {
			shape[i] = 2 + random.Int64N(60/int64(len(shape)*len(shape)))
		}
		itemSize := int64(1) << random.IntN(5)
		b := budget{tile: itemSize << random.IntN(10), inMemory: random.Int64N(4000)}
		stored := noise(random, container.Product(shape)*itemSize)
		r := newTransposer(bytes.NewReader(stored), shape, int(itemSize), b)
		wantReads(t, fmt.Sprint(shape, itemSize, b), random, r, inCOrder(stored, shape, itemSize))
		if err := r.Close(); err != nil {
			t.Fatal(err)
		}
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("scratch files %v, %v", left, err)
	}
}

// Time is linear only if runs stay long in both orders, whatever the shape.
func TestTilesHaveLongRuns(t *testing.T) {
	const limit = 1 << 20
	for _, shape := range [][]int64{
		{1 << 20, 1 << 20}, {2, 1 << 40}, {1 << 40, 3}, {3, 1 << 30, 5}, {100_000, 2, 100_000},
		{129, 129, 129, 129, 129}, slices.Repeat([]int64{2}, 40), slices.Repeat([]int64{3}, 25),
	} {
		tile, origin := tileShape(shape, limit), make([]int64, len(shape))
		if container.Product(tile) > limit {
			t.Errorf("%v: tile %v is too large", shape, tile)
		}
		for _, order := range [][2][]int64{{shape, tile}, {reversed(shape), reversed(tile)}} {
			for _, n := range runs(order[0], origin, order[1]) {
				if n < 256 {
					t.Fatalf("%v: tile %v has a run of %d", shape, tile, n)
				}
			}
		}
	}
}

func TestNoScratchSpace(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("TMPDIR", absent)
	t.Setenv("TMP", absent)
	r := newTransposer(strings.NewReader("abcd"), []int64{2, 2}, 1, budget{tile: 4})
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
