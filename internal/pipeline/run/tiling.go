package run

import (
	"math/bits"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

const (
	// tallBytes is the size of a tile that cannot be small without costing many short reads or writes:
	// one that spans 128 rows, or lies across the rows of its file.
	tallBytes = 4 * parallel.ChunkBytes
	// transposedRows is the least height of a tile of a transposed matrix, and so the length of a write where the output is transposed too.
	transposedRows = 256
	// widthUnit is a multiple of the width of every block, but the longer ones of ggml.
	widthUnit = 128
	// bandLen is about how many values are decoded and compared at a time, to stay in the cache.
	bandLen = 8192
)

// A tiling cuts a weight into tiles. It depends on nothing that a run may vary, since the order of sums
// and of random numbers follows from it.
type tiling struct {
	*layout.Weight
	readAs        narrow.Format
	height, width int64
}

func tilingOf(w *layout.Weight, l *layout.Layout) tiling {
	t := tiling{Weight: w, readAs: f32, width: w.Cols}
	if f := w.Tensor.Format(); w.Codec == nil && (f == bf16 || f == f16) {
		t.readAs = f
	}
	unit := l.TileRows(w.Scheme)
	needsWholeRows := w.Scheme == block.FP8Channel
	least, wanted, most := unit, parallel.ChunkBytes/t.readAs.Size(1), tallBytes/t.readAs.Size(1)
	if _, source := sourceOf(w); source.IsTransposed() || w.IsTransposed() && l.IsDense {
		if wanted = most; !needsWholeRows {
			least = transposedRows
		}
	} else if unit == 1 {
		most = wanted
	}
	t.height = min(max(wanted/w.Cols/unit*unit, least), w.Rows)
	if pieces := container.CeilDiv(w.Cols, most/t.height); pieces > 1 && !needsWholeRows {
		across := int64(widthUnit)
		if w.Codec != nil {
			across = max(across, int64(w.Codec.BlockLen()))
		}
		t.width = container.CeilDiv(w.Cols, pieces*across) * across
	}
	return t
}

// extent counts tiles.
func (t tiling) extent() parallel.Extent {
	return parallel.Extent{Len: container.CeilDiv(t.Rows, t.height) * container.CeilDiv(t.Cols, t.width), Step: 1}
}

func (t tiling) tile(c parallel.Chunk) layout.Tile {
	across := container.CeilDiv(t.Cols, t.width)
	top, left := c.Start/across*t.height, c.Start%across*t.width
	return layout.Tile{Top: top, Left: left, Rows: int(min(t.height, t.Rows-top)), Cols: int(min(t.width, t.Cols-left))}
}

// bandRows is a power of two, so that a band lies within a row of blocks or has whole ones.
func bandRows(cols int) int { return 1 << (bits.Len(uint(max(bandLen/cols, 1))) - 1) }

// sourceOf returns the tensor to read a weight from, and its place there. The experts of gpt-oss are transposed
// only once they are decoded, and are quicker to read as they lie.
func sourceOf(w *layout.Weight) (*model.Tensor, layout.Strides) {
	t := w.Tensor.Untransposed()
	if t == w.Tensor {
		return t, w.Strides
	}
	inExpert := w.First % (t.Shape[1] * t.Shape[2])
	return t, layout.Strides{First: w.First - inExpert + inExpert*w.Cols, RowStep: w.RowStep * w.Cols, ColStep: 1}
}

// turned returns the matrix whose columns are the rows of the weight, or nil unless it is read transposed.
func (t tiling) turned() *model.Turned {
	source, at := sourceOf(t.Weight)
	if !at.IsTransposed() {
		return nil
	}
	return &model.Turned{
		Members: []*model.Tensor{source}, Rows: t.Cols, Cols: t.Rows, First: at.First, Stride: at.ColStep, SkipsColumns: at.RowStep == 2,
		Format: t.readAs, Unit: t.height,
	}
}

// readTile sets dst to the values of a tile, row by row. Its errors are those of [model.Read].
func readTile[T narrow.Float](dst []T, w tiling, tile layout.Tile, panels *model.Panels) error {
	t, at := sourceOf(w.Weight)
	switch {
	case at.IsTransposed():
		return panels.ReadColumns(model.ArrayOf(dst), w.turned(), tile.Top, int64(tile.Rows), tile.Left)
	case at.RowStep == int64(tile.Cols):
		return model.Read(dst, t, at.Index(tile.Top, tile.Left))
	}
	for r := range tile.Rows {
		if err := model.Read(dst[r*tile.Cols:][:tile.Cols], t, at.Index(tile.Top+int64(r), tile.Left)); err != nil {
			return err
		}
	}
	return nil
}

// The buffers of a worker.
const (
	valueBuffer   = iota // what is read
	elementBuffer        // its codes
	scaleBuffer
	beforeBuffer // a band of the values, and the same after the round trip
	afterBuffer
	layoutBuffer // for layout.Layout.Put
	panelShare   // no buffer, but what a worker counts for of the panels that all share
	buffers
)

func bufferOf[T narrow.Float](s *parallel.Scratch, i, n int) []T {
	return narrow.Cast[T](s.Buffer(i, int(narrow.FormatOf[T]().Size(int64(n)))))
}

// bufferSizes are the most that a worker asks of each buffer. They decide how many workers fit in memory.
type bufferSizes [buffers]int

func (sizes *bufferSizes) include(p *plan.Plan) {
	need := func(buffer int, size int64) { sizes[buffer] = max(sizes[buffer], int(size)) }
	need(valueBuffer, parallel.ChunkBytes)
	for _, s := range p.Steps {
		if s.Target.IsFormat() || s.Tensor.IsQuantized() {
			need(elementBuffer, parallel.ChunkBytes)
		}
		if !s.IsQuantizing() {
			continue
		}
		t := tilingOf(p.Weight(s, 0), p.Recipe.Layout)
		elements, scales := t.Size(t.height, t.width)
		need(valueBuffer, t.readAs.Size(t.height*t.width))
		need(elementBuffer, elements)
		need(scaleBuffer, scales)
		need(beforeBuffer, f32.Size(max(bandLen, t.width)))
		need(afterBuffer, f32.Size(max(bandLen, t.width)))
		need(layoutBuffer, p.Recipe.Layout.Room(t.Weight, t.height, t.width))
		// A tile that is borrowed from a panel leaves the valueBuffer untouched, which makes up for the panels.
		if t.turned() != nil && (t.width < t.Cols || t.Tensor.IsQuantized()) {
			need(panelShare, tallBytes)
		}
	}
}
