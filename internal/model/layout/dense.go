package layout

import (
	"io"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
)

// Dense holds the values after a round trip through a scheme, in the tensor's own shape, so that any loader can try any scheme.
var Dense = register(&Layout{
	Name: "dense", order: 5,

	Schemes: block.Schemes(), IsDense: true, TakesPartialBlocks: true, ScalesInValueFormat: true,
	parts: func(w *Weight) []model.Header {
		return []model.Header{model.FloatHeader(w.Tensor.Name, w.ValueFormat, w.Tensor.Shape)}
	},
	room: func(w *Weight, rows, cols int64) int64 {
		if w.IsTransposed() {
			return w.ValueFormat.Size(rows*cols + roomForColumns(rows, cols))
		}
		return w.ValueFormat.Size(rows * cols)
	},
	put: func(parts []io.WriterAt, w *Weight, at Tile, m *block.Matrix, room []byte) error {
		size := w.ValueFormat.Size(int64(at.Len()))
		values := narrow.ArrayOf(w.ValueFormat, room[:size], at.Len())
		model.Dequantize(values, m)
		if w.IsTransposed() {
			return putColumns(parts[0], w, at, values, room[size:])
		}
		return putRows(parts[0], values, at.Rows, w.Index(at.Top, at.Left), w.RowStep)
	},
})
