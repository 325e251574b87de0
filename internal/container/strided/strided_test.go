package strided

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/narrowfloat/narrow/internal/container"
)

// inCOrder is the definition that a reader must equal.
func inCOrder(file []byte, v View) (c []byte) {
	for i := range container.Product(v.Shape) {
		var at int64
		for axis, n := range slices.Backward(v.Shape) {
			at, i = at+i%n*v.Strides[axis], i/n
		}
		c = append(c, file[at*v.ItemSize:][:v.ItemSize]...)
	}
	return c
}

// randomView permutes the axes of an array, and slices, repeats or overlaps some. It returns the elements that it needs.
func randomView(random *rand.Rand) (View, int64) {
	rank := random.IntN(5)
	v := View{Shape: make([]int64, rank), Strides: make([]int64, rank), ItemSize: 1 << random.IntN(5)}
	step, last := int64(1), int64(0)
	for _, i := range random.Perm(rank) {
		v.Shape[i] = 1 + random.Int64N(120/int64(rank*rank))
		v.Strides[i] = []int64{step, step, step, step, 2 * step, step + 3, 1, 0}[random.IntN(8)]
		step, last = max(step, v.Strides[i]*v.Shape[i]), last+(v.Shape[i]-1)*v.Strides[i]
	}
	return v, last + 1
}

func TestAnyRangeOfAnyView(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	for round := range 600 {
		v, elements := randomView(random)
		file := make([]byte, elements*v.ItemSize)
		for i := range file {
			file[i] = byte(random.Uint32())
		}
		want := inCOrder(file, v)
		if round%3 == 0 {
			v.Amend = func(items []byte) {
				for item := range slices.Chunk(items, int(v.ItemSize)) {
					item[0]++
				}
			}
			v.Amend(want)
		}
		b := budget{read: v.ItemSize << random.IntN(12), tile: v.ItemSize << random.IntN(10)}
		scratch := &container.Scratch{Memory: random.Int64N(20_000)}
		r := v.reader(bytes.NewReader(file), scratch, b)
		var readers sync.WaitGroup
		for i := range 6 {
			off := random.IntN(len(want))
			size := random.IntN(len(want)-off) + 1
			if i == 0 {
				off, size = 0, len(want)+1
			}
			readers.Go(func() {
				got := make([]byte, size)
				n, err := r.ReadAt(got, int64(off))
				if !bytes.Equal(got[:n], want[off:min(off+size, len(want))]) || (err != nil) != (n < size) {
					t.Errorf("%+v, %+v: ReadAt(%d bytes, %d) = %d, %v, or the bytes differ", v, b, size, off, n, err)
				}
			})
		}
		readers.Wait()
		if err := scratch.Close(); err != nil {
			t.Fatal(err)
		}
	}
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("scratch files %v, %v", left, err)
	}
}

type countingFile struct{ reads, bytes int }

func (f *countingFile) ReadAt(p []byte, _ int64) (int, error) {
	f.reads, f.bytes = f.reads+1, f.bytes+len(p)
	return len(p), nil
}

// A file may be on a server, where each read is a request.
func TestFileIsReadOnceInLargePieces(t *testing.T) {
	const size = 16 << 20
	for name, v := range map[string]View{
		"transposed":    {Shape: []int64{2048, 2048}, Strides: []int64{1, 2048}},
		"two columns":   {Shape: []int64{2 << 20, 2}, Strides: []int64{1, 2 << 20}},
		"two rows":      {Shape: []int64{2, 2 << 20}, Strides: []int64{1, 2}},
		"channels last": {Shape: []int64{512, 512, 4, 4}, Strides: []int64{8192, 1, 2048, 512}},
		"half the rows": {Shape: []int64{2048, 1024}, Strides: []int64{2048, 1}},
	} {
		v.ItemSize = 4
		var file countingFile
		r := v.Reader(&file, &container.Scratch{Memory: size})
		if _, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.NewSectionReader(r, 0, size), make([]byte, 1<<20)); err != nil {
			t.Fatal(err)
		}
		if file.bytes > size || file.reads > 32 {
			t.Errorf("%s: %d reads took %d bytes of a file of %d", name, file.reads, file.bytes, size)
		}
	}
}
