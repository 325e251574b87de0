package gemm

import "github.com/narrowfloat/narrow/internal/numeric/simd"

// A View is a matrix of float32s whose rows lie Stride elements apart.
type View struct {
	Data               []float32
	Rows, Cols, Stride int
}

// ViewOf returns the matrix whose rows follow one another at the start of data.
func ViewOf(data []float32, rows, cols int) View { return View{data[:rows*cols], rows, cols, cols} }

// Row returns one row.
func (v View) Row(i int) []float32 { return v.Data[i*v.Stride:][:v.Cols] }

// Band returns the rows from one up to another. There must be at least one.
func (v View) Band(from, to int) View {
	return View{v.Data[from*v.Stride:], to - from, v.Cols, v.Stride}
}

// Columns returns the columns from one up to another.
func (v View) Columns(from, to int) View { return View{v.Data[from:], v.Rows, to - from, v.Stride} }

// isWhole reports whether all the rows lie within Data.
func (v View) isWhole() bool { return v.Stride >= 0 && (v.Rows-1)*v.Stride+v.Cols <= len(v.Data) }

// Copy sets dst to src, which has its shape.
func Copy(dst, src View) {
	for i := range src.Rows {
		copy(dst.Row(i), src.Row(i))
	}
}

// Transpose sets each column of dst to a row of src.
func Transpose(dst, src View) {
	if dst.Rows != src.Cols || dst.Cols != src.Rows || !dst.isWhole() || !src.isWhole() {
		panic("gemm: the matrices do not fit together")
	}
	for i := 0; i < src.Rows; i += Panel {
		for j := 0; j < src.Cols; j += Panel {
			simd.Active.Transpose(dst.Data[j*dst.Stride+i:], dst.Stride, src.Data[i*src.Stride+j:], src.Stride, min(Panel, src.Rows-i), min(Panel, src.Cols-j))
		}
	}
}

// Resize returns a matrix in a buffer, which it replaces if that is too small.
func Resize(buffer *[]float32, rows, cols int) View {
	if cap(*buffer) < rows*cols {
		*buffer = make([]float32, rows*cols)
	}
	return ViewOf((*buffer)[:rows*cols], rows, cols)
}
