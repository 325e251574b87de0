// Package strided serves an array in C order, in fixed memory, whatever the distances between its elements in a file:
// transposed, sliced, or with one element standing for many.
package strided

import (
	"io"
	"slices"

	"github.com/narrowfloat/narrow/internal/container"
)

// A View places an array in a file. It must lie within the file, and have no negative stride.
type View struct {
	Shape    []int64
	Strides  []int64 // in elements
	ItemSize int64
	// Amend, unless it is nil, changes whole elements in place once they have been read.
	Amend func(items []byte)
}

// A budget bounds the bytes that are held at a time.
type budget struct {
	read int64 // of the file
	tile int64 // on their way to scratch space
}

// Reader returns the bytes of a view whose first element is at the start of src. It is safe for concurrent use.
// A large array whose axes are out of order is copied to scratch space by the first read.
func (v View) Reader(src io.ReaderAt, scratch *container.Scratch) io.ReaderAt {
	return v.reader(src, scratch, budget{read: 1 << 20, tile: 4 << 20})
}

func (v View) reader(src io.ReaderAt, scratch *container.Scratch, b budget) io.ReaderAt {
	size := container.Product(v.Shape) * v.ItemSize
	whole := v.box()
	if size == 0 || v.Amend == nil && len(whole.axes) == 1 && whole.axes[0].from == v.ItemSize {
		return io.NewSectionReader(src, 0, size)
	}
	direct := &reader{whole: whole, amend: v.Amend, fill: func(dst []byte, origin []int64, part box) error {
		return part.at(origin).gather(dst, src, b.read)
	}}
	if whole.scatteredSpan() <= b.read {
		return io.NewSectionReader(direct, 0, size)
	}
	return io.NewSectionReader(container.Defer(func() (io.ReaderAt, error) {
		t, err := stage(whole, src, scratch, b)
		return &reader{whole: whole, amend: v.Amend, fill: t.fill}, err
	}), 0, size)
}

// box returns the view with the fewest axes that describe it, and at least one.
func (v View) box() box {
	b := box{itemSize: v.ItemSize}
	for i, n := range v.Shape {
		switch next, last := (axis{n: n, from: v.Strides[i] * v.ItemSize}), len(b.axes)-1; {
		case n == 1:
		case last >= 0 && b.axes[last].from == next.from*n:
			b.axes[last] = axis{n: b.axes[last].n * n, from: next.from}
		default:
			b.axes = append(b.axes, next)
		}
	}
	if len(b.axes) == 0 {
		b.axes = []axis{{n: 1, from: v.ItemSize}}
	}
	b.pack()
	return b
}

// A reader cuts a range of bytes into boxes. It is asked for none past the end.
type reader struct {
	whole box
	amend func([]byte)
	// fill gathers a part of the whole, whose first element has the given indices.
	fill func(dst []byte, origin []int64, part box) error
}

func (r *reader) ReadAt(p []byte, off int64) (n int, err error) {
	size := r.whole.itemSize
	for n < len(p) && err == nil {
		var filled int
		if skip := off % size; skip != 0 || int64(len(p)-n) < size {
			item := make([]byte, size)
			_, err = r.readBox(item, off-skip)
			filled = copy(p[n:], item[skip:])
		} else {
			filled, err = r.readBox(p[n:], off)
		}
		if err == nil {
			n, off = n+filled, off+int64(filled)
		}
	}
	return n, err
}

// readBox reads the largest box that starts at an offset and fits in dst, and returns its size.
func (r *reader) readBox(dst []byte, off int64) (int, error) {
	part, origin := r.whole.clone(), make([]int64, len(r.whole.axes))
	for i, a := range part.axes {
		origin[i] = off / a.to % a.n
	}
	outer := slices.IndexFunc(part.axes, func(a axis) bool { return off%a.to == 0 && a.to <= int64(len(dst)) })
	for i := range outer {
		part.axes[i].n = 1
	}
	a := &part.axes[outer]
	a.n = min(a.n-origin[outer], int64(len(dst))/a.to)
	dst = dst[:a.n*a.to]
	err := r.fill(dst, origin, part)
	if r.amend != nil {
		r.amend(dst)
	}
	return len(dst), err
}
