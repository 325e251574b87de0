package simd

import "encoding/binary"

// turnedColumns is how many columns the kernels take at a time.
const turnedColumns = 8

// Turn is [Tier.Transpose] for items of 1, 2, 4 or 8 bytes, which it only moves. Strides are in bytes, and multiples of the size.
func (t Tier) Turn(dst []byte, dstStride int, src []byte, srcStride, rows, cols, size int) {
	dst, src = dst[:(cols-1)*dstStride+rows*size], src[:(rows-1)*srcStride+cols*size]
	if t == AVX512 && rows*size < 64 {
		t = AVX2
	}
	height := 4 * t.floatsInVector() / size
	switch {
	case size == 8:
		turnInGo[uint64](dst, dstStride, src, srcStride, rows, cols, size)
	case size == 4:
		t.Transpose(view[float32](dst, len(dst)/4), dstStride/4, view[float32](src, len(src)/4), srcStride/4, rows, cols)
	case t >= AVX2 && rows >= height && cols >= turnedColumns:
		inRectangles(rows, height, cols, func(top, rows, left, cols int) {
			t.turn(&dst[left*dstStride+top*size], dstStride, &src[top*srcStride+left*size], srcStride, rows, cols, size)
		})
	case size == 2:
		turnInGo[uint16](dst, dstStride, src, srcStride, rows, cols, size)
	case min(rows, cols) < turnedColumns:
		turnInGo[uint8](dst, dstStride, src, srcStride, rows, cols, size)
	default:
		inRectangles(rows, turnedColumns, cols, func(top, rows, left, cols int) {
			for c := left; c < left+cols; c += turnedColumns {
				for r := top; r < top+rows; r += turnedColumns {
					turnSquare(dst[c*dstStride+r:], dstStride, src[r*srcStride+c:], srcStride)
				}
			}
		})
	}
}

// inRectangles covers a matrix with rectangles whose sides are multiples of height and of turnedColumns.
// Those at the bottom and the right overlap their neighbours. None is so large that it would hold up the scheduler.
func inRectangles(rows, height, cols int, turn func(top, rows, left, cols int)) {
	const side = 256
	for r := 0; r < rows; {
		top, down := min(r, rows-height), max(min(rows-r, side)/height, 1)*height
		for c := 0; c < cols; {
			left, across := min(c, cols-turnedColumns), max(min(cols-c, side)&^(turnedColumns-1), turnedColumns)
			turn(top, down, left, across)
			c = left + across
		}
		r = top + down
	}
}

func turnInGo[T uint8 | uint16 | uint64](dst []byte, dstStride int, src []byte, srcStride, rows, cols, size int) {
	const height = 32 // rows whose lines stay in the cache from one column to the next
	to, from := view[T](dst, len(dst)/size), view[T](src, len(src)/size)
	dstStride, srcStride = dstStride/size, srcStride/size
	for top := 0; top < rows; top += height {
		for c := range cols {
			column, at := to[c*dstStride+top:][:min(height, rows-top)], top*srcStride+c
			for r := range column {
				column[r] = from[at]
				at += srcStride
			}
		}
	}
}

// turnSquare turns 8×8 bytes, by trading the off-diagonal quarters of ever larger squares.
func turnSquare(dst []byte, dstStride int, src []byte, srcStride int) {
	load := func(i int) uint64 { return binary.LittleEndian.Uint64(src[i*srcStride:]) }
	store := func(i int, word uint64) { binary.LittleEndian.PutUint64(dst[i*dstStride:], word) }
	trade := func(upper, lower uint64, shift uint, mask uint64) (uint64, uint64) {
		difference := (upper>>shift ^ lower) & mask
		return upper ^ difference<<shift, lower ^ difference
	}
	const ones, twos, fours = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff
	a, b := trade(load(0), load(1), 8, ones)
	c, d := trade(load(2), load(3), 8, ones)
	e, f := trade(load(4), load(5), 8, ones)
	g, h := trade(load(6), load(7), 8, ones)
	a, c = trade(a, c, 16, twos)
	b, d = trade(b, d, 16, twos)
	e, g = trade(e, g, 16, twos)
	f, h = trade(f, h, 16, twos)
	a, e = trade(a, e, 32, fours)
	b, f = trade(b, f, 32, fours)
	c, g = trade(c, g, 32, fours)
	d, h = trade(d, h, 32, fours)
	for i, word := range [...]uint64{a, b, c, d, e, f, g, h} {
		store(i, word)
	}
}
