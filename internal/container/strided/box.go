package strided

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
)

// An axis has n elements, which lie so many bytes apart where they come from and where they go to.
type axis struct{ n, from, to int64 }

// A box is a rectangular part of an array, on its way from a file to memory.
type box struct {
	axes     []axis
	start    int64 // of its first element in the file
	itemSize int64
}

func (b box) clone() box { return box{slices.Clone(b.axes), b.start, b.itemSize} }

// pack sends the elements to C order, with no gaps.
func (b box) pack() {
	step := b.itemSize
	for i := range slices.Backward(b.axes) {
		b.axes[i].to = step
		step *= b.axes[i].n
	}
}

// at returns the box moved by so many elements along each axis.
func (b box) at(origin []int64) box {
	for i, a := range b.axes {
		b.start += origin[i] * a.from
	}
	return b
}

func (b box) size() int64 {
	size := b.itemSize
	for _, a := range b.axes {
		size *= a.n
	}
	return size
}

func (a axis) reach() int64 { return (a.n - 1) * a.from }

// span returns the bytes of the file from the first element to the end of the last.
func (b box) span() int64 {
	span := b.itemSize
	for _, a := range b.axes {
		span += a.reach()
	}
	return span
}

// scatteredSpan returns how far apart neighbours in C order may have been spread by axes that are out of order.
func (b box) scatteredSpan() int64 {
	for i, a := range b.axes {
		if a.from > 0 && slices.ContainsFunc(b.axes[i+1:], func(inner axis) bool { return inner.from > a.from }) {
			return box{axes: b.axes[i:], itemSize: b.itemSize}.span()
		}
	}
	return 0
}

// widest returns the axis with the greatest measure.
func (b box) widest(measure func(axis) int64) *axis {
	best := &b.axes[0]
	for i, a := range b.axes {
		if measure(a) > measure(*best) {
			best = &b.axes[i]
		}
	}
	return best
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// gather copies the box to dst, in reads of at most limit bytes. It reads through gaps, unless they are nearly all.
func (b box) gather(dst []byte, src io.ReaderAt, limit int64) error {
	const worthSeek, mostWaste = 4 << 10, 16
	span := b.span()
	if span > limit || span > worthSeek+mostWaste*b.size() {
		a := b.widest(axis.reach)
		n, half := a.n, a.n/2
		defer func() { a.n = n }()
		a.n = half
		if err := b.gather(dst, src, limit); err != nil {
			return err
		}
		a.n, b.start = n-half, b.start+half*a.from
		return b.gather(dst[half*a.to:], src, limit)
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(span))[:span]
	if n, err := src.ReadAt(*buffer, b.start); n < len(*buffer) {
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	b.inRuns().move(dst, *buffer)
	return nil
}

// inRuns returns the box with its last axis made into one item, if that is contiguous on both sides.
func (b box) inRuns() box {
	last := b.axes[len(b.axes)-1]
	if last.from != b.itemSize || last.to != b.itemSize {
		return b
	}
	b = b.clone()
	b.axes[len(b.axes)-1].n, b.itemSize = 1, last.n*b.itemSize
	return b
}

// move copies the box within memory. It halves the box until that fits the cache, and then goes along its longest axis.
func (b box) move(dst, src []byte) {
	const fitsCache = 16 << 10
	long := b.widest(func(a axis) int64 { return a.n })
	line := *long
	if half := line.n / 2; half > 0 && b.size() > fitsCache {
		long.n = half
		b.move(dst, src)
		long.n = line.n - half
		b.move(dst[half*line.to:], src[half*line.from:])
	} else {
		long.n = 1
		moveLines(dst, src, b.axes, line, b.itemSize)
	}
	long.n = line.n
}

// moveLines copies a line of items for each index of the outer axes.
func moveLines(dst, src []byte, outer []axis, line axis, itemSize int64) {
	if len(outer) > 0 {
		for i := range outer[0].n {
			moveLines(dst[i*outer[0].to:], src[i*outer[0].from:], outer[1:], line, itemSize)
		}
		return
	}
	for i := range line.n {
		to, from := dst[i*line.to:], src[i*line.from:]
		switch itemSize { // a copy of a constant size needs no call
		case 1:
			to[0] = from[0]
		case 2:
			*(*[2]byte)(to) = [2]byte(from)
		case 4:
			*(*[4]byte)(to) = [4]byte(from)
		default:
			copy(to[:itemSize], from)
		}
	}
}

// byStride returns the numbers of the axes, from the one whose elements lie closest in the file.
func (b box) byStride() []int {
	order := make([]int, len(b.axes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(b.axes[i].from, b.axes[j].from) })
	return order
}
