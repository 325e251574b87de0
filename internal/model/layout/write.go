package layout

import (
	"cmp"
	"io"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/reason"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// Parts returns the tensors that hold a weight. The matrices that share a name share these too.
func (l *Layout) Parts(w *Weight) []model.Header {
	if !w.HasInputScale {
		return l.parts(w)
	}
	h, _ := l.inputScale(w, family.Module(w.Name))
	return append(l.parts(w), h)
}

// TakesInputScale reports whether the layout can give the layers in a scheme a stored scale for their inputs.
func (l *Layout) TakesInputScale(s block.Scheme) bool { return l.inputScale != nil && s.NeedsAbsMax() }

// InputScale returns the bytes of the scale under which a weight's layer takes inputs up to a magnitude.
func (l *Layout) InputScale(w *Weight, peak float32) []byte {
	h, divides := l.inputScale(w, "")
	scale := peak / Inputs{InputScheme: InputScheme{Scheme: w.Scheme}}.PeakOf(1)
	if scale = max(scale, float32(h.Format.Decode(1)), 0x1p-100); divides {
		scale = 1 / scale
	}
	stored := narrow.NewArray(h.Format, 1)
	narrow.Pack(stored, []float32{scale}, narrow.Mode{Saturate: true})
	return stored.Bytes()
}

// Misfit returns the reason why the layout cannot hold a matrix of some shape in a scheme, or "".
func (l *Layout) Misfit(s block.Scheme, m Matrix) reason.Reason {
	if l.misfit == nil {
		return ""
	}
	return l.misfit(s, m)
}

// TileRows returns what the height of a tile must be a multiple of, unless it is the last.
func (l *Layout) TileRows(s block.Scheme) int64 {
	rows, _ := TileUnit(s)
	if l.tileRows != nil {
		rows = max(rows, l.tileRows(s))
	}
	return rows
}

// Room returns how many bytes Put needs to work in, for a tile of the given size.
func (l *Layout) Room(w *Weight, rows, cols int64) int64 {
	if l.room == nil {
		return 0
	}
	return l.room(w, rows, cols)
}

// Put writes m, a tile of a weight, to the weight's Parts. Tiles may come in any order, and at once.
// A dense layout leaves the tile's values, in the weight's ValueFormat, at the start of room.
func (l *Layout) Put(parts []io.WriterAt, w *Weight, at Tile, m *block.Matrix, room []byte) error {
	if l.put == nil {
		return putRowByRow(parts, w, at, m)
	}
	return l.put(parts, w, at, m, room)
}

// TileUnit returns the rows and columns that a tile of a matrix must be a multiple of, to be quantized alone.
// A scheme with a scale for each row also needs whole rows.
func TileUnit(s block.Scheme) (rows, cols int64) {
	return int64(cmp.Or(s.Block().Rows, 1)), int64(cmp.Or(s.Block().Cols, 1))
}

// usualParts returns "X" and "X_scale", in the shapes that the scheme gives them. A tensor that stays whole keeps
// its outer dimensions.
func usualParts(w *Weight) (elements, scales model.Header) {
	var outer []int64
	rows := w.Rows
	if shape := w.Tensor.Shape; w.Name == w.Tensor.Name {
		outer, rows = shape[:len(shape)-2], shape[len(shape)-2]
	}
	down, across := w.Scheme.Block().Grid(rows, w.Cols)
	return model.FloatHeader(w.Name, w.Scheme.ElementFormat(), slices.Concat(outer, []int64{rows, w.Cols})),
		model.FloatHeader(w.Name+"_scale", w.ScaleFormat, slices.Concat(outer, []int64{down, across}))
}

// putRowByRow is for parts that are the elements and the scales in C order, and then any global scale.
func putRowByRow(parts []io.WriterAt, w *Weight, at Tile, m *block.Matrix) error {
	err := putRows(parts[0], m.Elements, at.Rows, (w.Slot*w.Rows+at.Top)*w.Cols+at.Left, w.Cols)
	isFirst := at.Top == 0 && at.Left == 0
	if err == nil && (isFirst || w.Scheme != block.FP8Tensor) {
		height, width := TileUnit(w.Scheme)
		down, across := w.Scheme.Block().Grid(w.Rows, w.Cols)
		rows, _ := w.Scheme.Block().Grid(int64(at.Rows), int64(at.Cols))
		err = putRows(parts[1], m.Scales, int(rows), (w.Slot*down+at.Top/height)*across+at.Left/width, across)
	}
	if err == nil && isFirst && w.Scheme.HasGlobalScale() {
		_, err = parts[2].WriteAt(narrow.Cast[byte]([]float32{m.Global.Scale}), 0)
	}
	return err
}

// putRows writes the rows of a at the given index of a tensor, whose own rows have stride elements.
func putRows(out io.WriterAt, a narrow.Array, rows int, index, stride int64) error {
	f, data := a.Format(), a.Bytes()
	if int64(a.Len()/rows) == stride {
		rows = 1 // they follow one another
	}
	size := len(data) / rows
	for r := range rows {
		if _, err := out.WriteAt(data[r*size:][:size], f.Size(index+int64(r)*stride)); err != nil {
			return err
		}
	}
	return nil
}

// columnsAtOnce is how many columns of a tile are transposed at a time: enough to use a cache line of each row.
const columnsAtOnce = 64

// roomForColumns returns how many elements putColumns needs room for.
func roomForColumns(rows, cols int64) int64 { return rows * min(cols, columnsAtOnce) }

// putColumns writes a tile of a transposed matrix to where it came from in its tensor.
func putColumns(out io.WriterAt, w *Weight, at Tile, values narrow.Array, room []byte) error {
	f := values.Format()
	size := int(f.Size(1))
	for left := 0; left < at.Cols; left += columnsAtOnce {
		cols := min(columnsAtOnce, at.Cols-left)
		simd.Active.Turn(room, at.Rows*size, values.Bytes()[left*size:], at.Cols*size, at.Rows, cols, size)
		columns := narrow.ArrayOf(f, room[:cols*at.Rows*size], cols*at.Rows)
		if err := putRows(out, columns, cols, w.Index(at.Top, at.Left+int64(left)), w.ColStep); err != nil {
			return err
		}
	}
	return nil
}
