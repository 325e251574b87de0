package kerneltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"unsafe"

	"github.com/narrowfloat/narrow"
)

// A Fence says which end of an [Array] lies against an unreadable page.
type Fence int

// Guard bytes catch a stray write, but only a fence catches a stray read.
const (
	NoFence Fence = iota
	FenceBefore
	FenceAfter
)

// Layout is the shape of an [Array] and its place in memory.
type Layout struct {
	Name       string // for messages
	Rows, Cols int    // zero Rows means one

	// Stride is the number of bytes from one row to the next. What a row leaves of it is guarded.
	// Zero means that the rows touch.
	Stride int

	// Offset is the number of bytes from a 64-byte boundary to the first element.
	// A Fence fixes the address by itself, so the two cannot be combined.
	Offset int
	Fence  Fence

	Seed uint64 // for the guard bytes and for fills
}

// An Array is rows of elements with guard bytes before, between and after them.
type Array struct {
	typ     Type
	layout  Layout
	rowSize int
	align   int // if set, what the address must be a multiple of, even against a fence
	rand    *rand.Rand

	region     *region
	low, high  int // the span of region.bytes that holds the guards and the rows
	start, end int // the span that holds the rows
	phase      int // where in the noise the guards start
}

const (
	cacheLine = 64
	minGuard  = 4 * cacheLine
	maxGuard  = 64 << 10
)

// NewArray returns an array of zeros. One with a Fence must be closed.
func NewArray(t Type, l Layout) *Array {
	l = l.resolve(t)
	a := &Array{typ: t, rand: newRand(l.Seed)}
	if l.Fence == NoFence {
		a.region = heapRegion(l.room(t))
	} else {
		a.region = fencedRegion(l.room(t))
	}
	a.place(l)
	a.Fill(Pattern(0))
	return a
}

// FromSlice returns an array of one row that holds a copy of values.
func FromSlice[T Element](values []T) *Array {
	a := NewArray(TypeOf[T](), Layout{Cols: len(values)})
	copy(Slice[T](a), values)
	return a
}

// Close gives back the memory of an array with a Fence. Neither the array nor any slice of it may be
// used afterwards.
func (a *Array) Close() {
	a.region.release()
	a.region = nil
}

// resolve fills in the defaults, and panics on a layout that cannot be.
func (l Layout) resolve(t Type) Layout {
	if t == (Type{}) {
		panic("kerneltest: an array needs a Type from TypeOf or Packed")
	}
	if l.Rows < 0 || l.Cols < 0 || l.Stride < 0 || l.Offset < 0 || l.Fence < NoFence || l.Fence > FenceAfter {
		panic(fmt.Sprintf("kerneltest: invalid layout %+v", l))
	}
	l.Rows = max(l.Rows, 1)
	stride := max(float64(l.Stride), float64(l.Cols)*float64(t.elem.StorageWidth())/8+1)
	if float64(l.Rows)*stride+float64(l.Offset) > min(math.MaxInt/2, 1<<40) {
		panic(fmt.Sprintf("kerneltest: %d rows of %d %v are too large", l.Rows, l.Cols, t))
	}
	rowSize := t.elem.Size(l.Cols)
	if l.Stride == 0 {
		l.Stride = rowSize
	}
	switch {
	case l.Stride < rowSize:
		panic(fmt.Sprintf("kerneltest: a stride of %d bytes cannot hold a row of %d", l.Stride, rowSize))
	case l.Stride%t.align != 0 || l.Offset%t.align != 0:
		panic(fmt.Sprintf("kerneltest: the stride and offset of a slice of %v must be multiples of %d bytes", t, t.align))
	case l.Offset != 0 && l.Fence != NoFence:
		panic("kerneltest: an array cannot have both an Offset and a Fence")
	}
	return l
}

// guardSize is enough for a few vectors and, up to a limit, two stray rows.
func (l Layout) guardSize() int {
	return minGuard + min(2*l.Stride, maxGuard)&^(cacheLine-1)
}

// size runs from the first element to the end of the last.
func (l Layout) size(t Type) int { return (l.Rows-1)*l.Stride + t.elem.Size(l.Cols) }

// room is the size of a region that can hold the rows and their guards.
func (l Layout) room(t Type) int { return 2*l.guardSize() + l.Offset + l.size(t) }

// place lays the array out in its region, which has room, and writes the guards.
func (a *Array) place(l Layout) {
	r, guard, size := a.region, l.guardSize(), l.size(a.typ)
	switch l.Fence {
	case NoFence:
		a.start = r.low + guard + l.Offset
	case FenceBefore:
		a.start = r.low
	case FenceAfter:
		a.start = r.high - roundUp(size, max(a.align, 1))
	}
	a.layout, a.rowSize, a.end = l, a.typ.elem.Size(l.Cols), a.start+size
	a.low, a.high = max(a.start-guard, r.low), min(a.end+guard, r.high)
	a.writeGuards()
}

// Type returns the type of the elements.
func (a *Array) Type() Type { return a.typ }

// Rows returns the number of rows.
func (a *Array) Rows() int { return a.layout.Rows }

// Cols returns the number of elements in a row.
func (a *Array) Cols() int { return a.layout.Cols }

// Stride returns the number of bytes from one row to the next.
func (a *Array) Stride() int { return a.layout.Stride }

// Bytes returns the memory from the first element to the last, with the guards between the rows.
func (a *Array) Bytes() []byte { return a.view(a.start, a.end-a.start) }

// Slice returns [Array.Bytes] as a []T, so that for one row it is the elements. It panics unless
// the array has the size and the alignment for that.
func Slice[T Element](a *Array) []T {
	data, size := a.Bytes(), int(unsafe.Sizeof(*new(T)))
	if len(data)%size != 0 || a.region.address(a.start)%uintptr(size) != 0 {
		panic(fmt.Sprintf("kerneltest: this array of %v cannot be seen as a %T", a.typ, []T{}))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/size)
}

// Row returns one row of an array whose type came from [Packed].
func (a *Array) Row(row int) narrow.Array {
	f := a.typ.elem.Format()
	if !a.typ.elem.IsFloat() || a.typ.elem != Packed(f).elem {
		panic(fmt.Sprintf("kerneltest: this array of %v is not packed as a narrow.Array is; use Slice", a.typ))
	}
	return narrow.ArrayOf(f, a.row(row), a.Cols())
}

// Bits returns the code of an element.
func (a *Array) Bits(row, col int) uint64 { return a.typ.elem.Load(a.row(row), a.index(col)) }

// SetBits sets the code of an element.
func (a *Array) SetBits(row, col int, bits uint64) { a.typ.elem.Store(a.row(row), a.index(col), bits) }

// At returns the value of an element.
func (a *Array) At(row, col int) float64 { return a.typ.elem.Decode(a.Bits(row, col)) }

func (a *Array) index(col int) int {
	if col < 0 || col >= a.Cols() {
		panic(fmt.Sprintf("kerneltest: column %d is outside an array of %d", col, a.Cols()))
	}
	return col
}

func (a *Array) row(row int) []byte {
	if row < 0 || row >= a.Rows() {
		panic(fmt.Sprintf("kerneltest: row %d is outside an array of %d", row, a.Rows()))
	}
	return a.view(a.start+row*a.Stride(), a.rowSize)
}

// view keeps the true address even of an empty span, which slicing would not.
func (a *Array) view(start, size int) []byte {
	return unsafe.Slice(&a.region.bytes[start], size)
}

func (a *Array) name() string {
	if a.layout.Name == "" {
		return "the " + a.typ.String() + " array"
	}
	return a.layout.Name
}

// locate writes an index as Go would: [col] in one row, and [row][col] in more.
func (a *Array) locate(row, col int) string {
	if a.Rows() == 1 {
		return fmt.Sprintf("[%d]", col)
	}
	return fmt.Sprintf("[%d][%d]", row, col)
}

// copyFrom copies the rows of an array of the same shape and storage.
func (a *Array) copyFrom(src *Array) {
	for row := range a.Rows() {
		copy(a.row(row), src.row(row))
	}
}

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, ^seed)) }
