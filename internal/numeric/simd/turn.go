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

// turnSquare transposes 8×8 bytes.
func turnSquare(dst []byte, dstStride int, src []byte, srcStride int) {
	var x [8]uint64
	for i := range x {
		x[i] = binary.LittleEndian.Uint64(src[i*srcStride:])
	}
	turnEight(&x, 8, 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff)
	for i, word := range &x {
		binary.LittleEndian.PutUint64(dst[i*dstStride:], word)
	}
}

// turnEight transposes squares of 8×8 items of so many bits, by trading the off-diagonal quarters of ever larger squares.
// The masks have the lower of each two items, pairs and fours.
func turnEight(x *[8]uint64, bits uint, ones, twos, fours uint64) {
	trade := func(upper, lower uint64, shift uint, mask uint64) (uint64, uint64) {
		difference := (upper>>(shift&63) ^ lower) & mask
		return upper ^ difference<<(shift&63), lower ^ difference
	}
	a, b := trade(x[0], x[1], bits, ones)
	c, d := trade(x[2], x[3], bits, ones)
	e, f := trade(x[4], x[5], bits, ones)
	g, h := trade(x[6], x[7], bits, ones)
	a, c = trade(a, c, 2*bits, twos)
	b, d = trade(b, d, 2*bits, twos)
	e, g = trade(e, g, 2*bits, twos)
	f, h = trade(f, h, 2*bits, twos)
	x[0], x[4] = trade(a, e, 4*bits, fours)
	x[1], x[5] = trade(b, f, 4*bits, fours)
	x[2], x[6] = trade(c, g, 4*bits, fours)
	x[3], x[7] = trade(d, h, 4*bits, fours)
}
