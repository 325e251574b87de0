package checkpoint

import (
	"math/bits"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/container"
)

const (
	// tallBytes is the size of a tile that cannot be small without costing many short reads or writes:
	// one that spans 128 rows, or lies across the rows of its file.
	tallBytes = 4 * parallel.ChunkBytes
	// turnedRows is the least height of a tile of a transposed matrix, and so the length of a read.
	turnedRows = 256
	// tileUnit is a multiple of the width of every block.
	tileUnit = 128
	// bandLen is about how many values are decoded and compared at a time, to stay in the cache.
	bandLen = 8192
)

// A tiling cuts a matrix into tiles that can be quantized alone. It depends on nothing that a run may vary.
type tiling struct {
	*Matrix
	work          narrow.Format // that the values are read in
	height, width int64
}

func (j *job) tilingOf(m *Matrix) tiling {
	t := tiling{Matrix: m, work: f32, width: m.Cols}
	if f := m.tensor.Format(); f == bf16 || f == f16 {
		t.work = f
	}
	unit, _ := blockSize(j.Target.Scheme)
	wholeRows := j.Target.Scheme == block.FP8Channel
	least, wanted, most := unit, parallel.ChunkBytes/t.work.Size(1), tallBytes/t.work.Size(1)
	if _, v := m.stored(); v.colStep != 1 || m.colStep != 1 && j.Layout == Dense {
		if wanted = most; !wholeRows {
			least = turnedRows
		}
	} else if unit == 1 {
		most = wanted
	}
	t.height = min(max(wanted/m.Cols/unit*unit, least), m.Rows)
	if pieces := container.CeilDiv(m.Cols, most/t.height); pieces > 1 && !wholeRows {
		t.width = container.CeilDiv(m.Cols, pieces*tileUnit) * tileUnit
	}
	return t
}

// extent counts tiles.
func (t tiling) extent() parallel.Extent {
	return parallel.Extent{Len: container.CeilDiv(t.Rows, t.height) * container.CeilDiv(t.Cols, t.width), Step: 1}
}

func (t tiling) tile(c parallel.Chunk) Tile {
	across := container.CeilDiv(t.Cols, t.width)
	top, left := c.Start/across*t.height, c.Start%across*t.width
	return Tile{top, left, int(min(t.height, t.Rows-top)), int(min(t.width, t.Cols-left))}
}

// bandRows is a power of two, so that a band lies within a row of blocks or has whole ones.
func bandRows(cols int) int { return 1 << (bits.Len(uint(max(bandLen/cols, 1))) - 1) }

// bufferSizes returns the most that a worker asks of each buffer.
func (j *job) bufferSizes() []int {
	sizes := make([]int, buffers)
	need := func(buffer int, size int64) { sizes[buffer] = max(sizes[buffer], int(size)) }
	need(valueBuffer, parallel.ChunkBytes)
	for _, s := range j.steps {
		if s.Tensor.Scaled != nil || !j.Target.IsScheme() {
			need(elementBuffer, parallel.ChunkBytes)
		}
		if s.matrices == nil {
			continue
		}
		t := j.tilingOf(&s.matrices[0])
		elements, scales := j.Target.Scheme.Size(t.height, t.width, j.blockOptions(s.Tensor))
		need(valueBuffer, t.work.Size(t.height*t.width))
		need(elementBuffer, elements)
		need(scaleBuffer, scales)
		need(beforeBuffer, f32.Size(max(bandLen, t.width)))
		need(afterBuffer, f32.Size(max(bandLen, t.width)))
		if t.colStep != 1 {
			need(turnBuffer, f32.Size(min(turnWidth, t.width)*t.height*t.rowStep))
		}
		if j.Layout == GGUF {
			need(denseBuffer, elements+scales)
		}
		if j.Layout == Dense {
			need(denseBuffer, j.denseFormatOf(s.Tensor).Size(t.height*t.width))
		}
	}
	return sizes
}
