package npy

import (
	"io"
	"iter"
	"os"
	"slices"
	"sync"

	"github.com/narrowfloat/narrow/internal/container"
)

// A budget bounds a transposer's memory.
type budget struct {
	tile     int64 // bytes moved at a time
	inMemory int64 // the largest array that needs no scratch file
}

var defaultBudget = budget{tile: 4 << 20, inMemory: container.ScratchMemory}

// A transposer serves an array that is stored in Fortran order in C order.
//
// Gathering each row on demand would touch every page of a large file once for
// every few rows. So the array is copied once, as far as it has been asked for,
// in tiles that have long runs in both orders.
type transposer struct {
	src      io.ReaderAt
	shape    []int64
	itemSize int64
	budget   budget

	mu      sync.Mutex
	scratch container.Scratch
	store   container.Room // nil before the first read
	rows    int64          // how much of the first axis is in the store
	in, out []byte
	err     error
}

func newTransposer(src io.ReaderAt, shape []int64, itemSize int, b budget) *transposer {
	return &transposer{src: src, shape: shape, itemSize: int64(itemSize), budget: b, scratch: container.Scratch{Memory: b.inMemory}}
}

func (t *transposer) ReadAt(p []byte, off int64) (int, error) {
	rowSize := container.Product(t.shape[1:]) * t.itemSize
	s, err := t.fill(min((off+int64(len(p))+rowSize-1)/rowSize, t.shape[0]))
	if err != nil {
		return 0, err
	}
	return s.ReadAt(p, off)
}

func (t *transposer) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.store, t.in, t.out, t.err = nil, nil, nil, os.ErrClosed
	return t.scratch.Close()
}

// fill returns the store once it holds the given number of rows.
func (t *transposer) fill(rows int64) (container.Room, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.store == nil && t.err == nil {
		t.store, t.err = t.scratch.Room(container.Product(t.shape) * t.itemSize)
	}
	for t.rows < rows && t.err == nil {
		t.err = t.moveSlab()
	}
	return t.store, t.err
}

// moveSlab moves all the tiles that begin at the next row.
func (t *transposer) moveSlab() error {
	tile := tileShape(t.shape, t.budget.tile/t.itemSize)
	if t.in == nil {
		size := container.Product(tile) * t.itemSize
		t.in, t.out = make([]byte, size), make([]byte, size)
	}
	origin, extent := make([]int64, len(tile)), make([]int64, len(tile))
	origin[0] = t.rows
	for more := true; more; more = advance(origin[1:], tile[1:], t.shape[1:]) {
		for axis := range extent {
			extent[axis] = min(tile[axis], t.shape[axis]-origin[axis])
		}
		if err := t.moveTile(origin, extent); err != nil {
			return err
		}
	}
	t.rows += extent[0]
	return nil
}

func (t *transposer) moveTile(origin, extent []int64) error {
	in, out := t.in, t.out
	for at, n := range runs(t.shape, origin, extent) {
		if err := readFull(t.src, in[:n*t.itemSize], at*t.itemSize); err != nil {
			return err
		}
		in = in[n*t.itemSize:]
	}
	reorder(t.out, t.in, extent, int(t.itemSize))
	for at, n := range runs(reversed(t.shape), reversed(origin), reversed(extent)) {
		if _, err := t.store.WriteAt(out[:n*t.itemSize], at*t.itemSize); err != nil {
			return err
		}
		out = out[n*t.itemSize:]
	}
	return nil
}

// tileShape grows a tile from the first and the last axis by turns, to at most limit elements.
func tileShape(shape []int64, limit int64) []int64 {
	tile := slices.Repeat([]int64{1}, len(shape))
	first, last := 0, len(shape)-1
	for turn := 0; first <= last && 2*container.Product(tile) <= limit; turn++ {
		axis := first
		if turn%2 == 1 {
			axis = last
		}
		tile[axis] = min(2*tile[axis], shape[axis])
		if tile[first] == shape[first] {
			first++
		} else if tile[last] == shape[last] {
			last--
		}
	}
	return tile
}

// runs yields the offset and length, in elements, of each contiguous piece of a
// box within an array whose first index varies fastest.
func runs(shape, origin, extent []int64) iter.Seq2[int64, int64] {
	return func(yield func(at, n int64) bool) {
		step := slices.Repeat([]int64{1}, len(shape))
		for axis := range shape {
			if step[axis] = extent[axis]; extent[axis] < shape[axis] {
				break
			}
		}
		index := make([]int64, len(shape))
		for more := true; more; more = advance(index, step, extent) {
			var at int64
			for axis, dim := range slices.Backward(shape) {
				at = at*dim + origin[axis] + index[axis]
			}
			if !yield(at, container.Product(step)) {
				return
			}
		}
	}
}

// reorder copies an array in Fortran order to dst in C order.
func reorder(dst, src []byte, shape []int64, itemSize int) {
	// Rows go a few at a time, so that a cache line of src is used while it is there.
	const band = 8
	rows, rowSize := int(shape[0]), int(container.Product(shape[1:]))*itemSize
	columns := columnOffsets(shape, itemSize)
	for top := 0; top < rows; top += band {
		height := min(band, rows-top)
		for j, column := range columns {
			scatter(dst[top*rowSize+j*itemSize:], src[int(column)+top*itemSize:][:height*itemSize], itemSize, rowSize)
		}
	}
}

// scatter copies the items of src to every stride bytes of dst.
func scatter(dst, src []byte, itemSize, stride int) {
	for from, to := 0, 0; from < len(src); from, to = from+itemSize, to+stride {
		switch itemSize { // a copy of a constant size needs no call
		case 2:
			*(*[2]byte)(dst[to:]) = [2]byte(src[from:])
		case 4:
			*(*[4]byte)(dst[to:]) = [4]byte(src[from:])
		case 8:
			*(*[8]byte)(dst[to:]) = [8]byte(src[from:])
		default:
			copy(dst[to:to+itemSize], src[from:])
		}
	}
}

// columnOffsets lists, in C order, where the elements of row 0 lie in Fortran order.
func columnOffsets(shape []int64, itemSize int) []int32 {
	offsets := make([]int32, 1, container.Product(shape[1:]))
	for axis := len(shape) - 1; axis > 0; axis-- {
		inner, stride := offsets, container.Product(shape[:axis])*int64(itemSize)
		for i := int64(1); i < shape[axis]; i++ {
			for _, offset := range inner {
				offsets = append(offsets, offset+int32(i*stride))
			}
		}
	}
	return offsets
}

// advance steps index like an odometer, first axis fastest, and reports whether it is still within shape.
func advance(index, step, shape []int64) bool {
	for axis := range index {
		if index[axis] += step[axis]; index[axis] < shape[axis] {
			return true
		}
		index[axis] = 0
	}
	return false
}

// squeeze drops the axes of length 1, which play no part in the order of elements.
func squeeze(shape []int64) []int64 {
	return slices.DeleteFunc(slices.Clone(shape), func(dim int64) bool { return dim == 1 })
}

func reversed(s []int64) []int64 {
	s = slices.Clone(s)
	slices.Reverse(s)
	return s
}
