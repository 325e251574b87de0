package gemm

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
