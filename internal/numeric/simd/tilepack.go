package simd

// This file has the moves that put a matrix in the order in which a Tile reads B.

// Transpose sets dst[j×dstStride + i] to src[i×srcStride + j], for a source of the given positive shape.
func (t Tier) Transpose(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	_, _ = dst[(cols-1)*dstStride+rows-1], src[(rows-1)*srcStride+cols-1]
	if t == AVX512 && min(rows, cols) < t.floatsInVector() {
		t = AVX2
	}
	side := t.floatsInVector()
	if t == Scalar || min(rows, cols) < side {
		transposeInGo(dst, dstStride, src, srcStride, rows, cols)
		return
	}
	// The kernels move squares. Those at the bottom and the right overlap their neighbours.
	for next := 0; next < rows; next += side {
		i := min(next, rows-side)
		t.transpose(&dst[i], dstStride, &src[i*srcStride], srcStride, cols&^(side-1))
		if j := cols - side; cols&(side-1) != 0 {
			t.transpose(&dst[j*dstStride+i], dstStride, &src[i*srcStride+j], srcStride, side)
		}
	}
}

// CopyRows copies rows of a positive shape from src to dst, where they lie TileCols apart.
func (t Tier) CopyRows(dst, src []float32, srcStride, rows, cols int) {
	width := t.TileCols()
	if t >= AVX2 && cols == width {
		_, _ = dst[rows*width-1], src[(rows-1)*srcStride+width-1]
		t.copyRows(&dst[0], &src[0], srcStride, rows)
		return
	}
	for i := range rows {
		copy(dst[i*width:], src[i*srcStride:][:cols])
	}
}

func (t Tier) floatsInVector() int { return [...]int{Scalar: 1, NEON: 4, AVX2: 8, AVX512: 16}[t] }

func transposeInGo(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	for i := range rows {
		at := i
		for _, x := range src[i*srcStride:][:cols] {
			dst[at] = x
			at += dstStride
		}
	}
}
