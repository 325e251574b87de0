package checkpoint

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// A Matrix is what a scheme quantizes: a tensor, or one expert of a stack. Its rows are a layer's outputs,
// and blocks run along them, however the tensor is stored.
type Matrix struct {
	Name       string // of the tensor that it becomes; the experts of a stack that is not split share one
	Rows, Cols int64
	// Group is the same for the matrices that take their global scale from one largest magnitude, and for no others.
	Group string

	tensor *layout.Tensor
	view         // into the tensor
	slot   int64 // how many matrices come before it under its Name
}

// A view places row r and column c at index first + r*rowStep + c*colStep of a tensor.
type view struct{ first, rowStep, colStep int64 }

func (v view) index(row, col int64) int64 { return v.first + row*v.rowStep + col*v.colStep }

// A Tile is a rectangle of a matrix.
type Tile struct {
	Top, Left  int64
	Rows, Cols int
}

// Len returns the number of elements.
func (t Tile) Len() int { return t.Rows * t.Cols }

// wholeMatrix joins all but the last dimension of t.
func wholeMatrix(t *layout.Tensor) Matrix {
	cols := t.Shape[len(t.Shape)-1]
	return Matrix{Name: t.Name, Rows: t.Len() / cols, Cols: cols, tensor: t, view: view{0, cols, 1}}
}

func transposedMatrix(t *layout.Tensor) Matrix {
	return Matrix{Name: t.Name, Rows: t.Shape[1], Cols: t.Shape[0], tensor: t, view: view{0, 1, t.Shape[1]}}
}

// expertMatrices returns a matrix for each expert of a stack. With split, they take the names that they have
// in a model without stacks, and the two halves of gate_up_proj come apart.
func expertMatrices(t *layout.Tensor, s stacking, split bool) []Matrix {
	whole := Matrix{Name: t.Name, Rows: t.Shape[2], Cols: t.Shape[1], tensor: t, view: view{0, 1, t.Shape[2]}}
	if s == outputsFirst {
		whole.Rows, whole.Cols, whole.view = t.Shape[1], t.Shape[2], view{0, t.Shape[2], 1}
	}
	layer, isGateUp := strings.CutSuffix(strings.TrimSuffix(t.Name, downStack), gateUpStack)
	var matrices []Matrix
	for expert := range t.Shape[0] {
		m := whole
		m.first = expert * m.Rows * m.Cols
		name := func(projection string) string { return fmt.Sprintf("%s%d.%s.weight", layer, expert, projection) }
		switch {
		case !split:
			m.slot = expert
			matrices = append(matrices, m)
		case !isGateUp:
			m.Name = name(downStack)
			matrices = append(matrices, m)
		default:
			m.Rows /= 2
			upFirst := m.index(m.Rows, 0)
			if s == interleaved {
				upFirst, m.rowStep = m.index(1, 0), 2
			}
			gate, up := m, m
			gate.Name, up.Name, up.first = name("gate_proj"), name("up_proj"), upFirst
			matrices = append(matrices, gate, up)
		}
	}
	return matrices
}

// stored returns the tensor to read m from, and m's place in it. The experts of gpt-oss are transposed
// only once they are decoded, and are quicker to read as they lie.
func (m *Matrix) stored() (*layout.Tensor, view) {
	t := m.tensor.Untransposed()
	if t == m.tensor {
		return t, m.view
	}
	inExpert := m.first % (t.Shape[1] * t.Shape[2])
	return t, view{m.first - inExpert + inExpert*m.Cols, m.rowStep * m.Cols, 1}
}

// turnWidth is how many columns are transposed at a time: enough to fill a cache line of each row.
const turnWidth = 32

// readTile sets dst to the values of a tile, row by row. It is safe for concurrent use. Its errors are those of
// [layout.Read]. A transposed matrix takes a read for each column, so its tiles should be tall.
func readTile[T narrow.Float](dst []T, m *Matrix, tile Tile, scratch *parallel.Scratch) error {
	t, v := m.stored()
	switch {
	case v.colStep != 1:
		return readTurned(dst, t, v, tile, scratch)
	case v.rowStep == int64(tile.Cols):
		return readRun(dst[:tile.Len()], t, v.index(tile.Top, tile.Left))
	}
	for r := range tile.Rows {
		if err := readRun(dst[r*tile.Cols:][:tile.Cols], t, v.index(tile.Top+int64(r), tile.Left)); err != nil {
			return err
		}
	}
	return nil
}

func readTurned[T narrow.Float](dst []T, t *layout.Tensor, v view, tile Tile, scratch *parallel.Scratch) error {
	step := int(v.rowStep)
	span := (tile.Rows-1)*step + 1
	columns := bufferOf[T](scratch, turnBuffer, min(turnWidth, tile.Cols)*span)
	for left := 0; left < tile.Cols; left += turnWidth {
		width := min(turnWidth, tile.Cols-left)
		for c := range width {
			if err := readRun(columns[c*span:][:span], t, v.index(tile.Top, tile.Left+int64(left+c))); err != nil {
				return err
			}
		}
		for r := range tile.Rows {
			gather(dst[r*tile.Cols+left:][:width], columns[r*step:], span)
		}
	}
	return nil
}

// gather fills dst from every step'th element of src.
func gather[T any](dst, src []T, step int) {
	for i := range dst {
		dst[i] = src[i*step]
	}
}

// readRun is [layout.Read], without its copy where the file has the values as they are wanted.
func readRun[T narrow.Float](dst []T, t *layout.Tensor, start int64) error {
	if t.Scaled != nil || t.Stored.Format != narrow.FormatOf[T]() {
		return layout.Read(dst, t, start)
	}
	data := narrow.Cast[byte](dst)
	if n, err := t.Stored.Data.ReadAt(data, t.Stored.Format.Size(start)); n < len(data) {
		return fmt.Errorf("%w (reading tensor %q)", err, t.Name)
	}
	return nil
}

// The buffers of a worker that handles tiles.
const (
	valueBuffer = iota
	elementBuffer
	scaleBuffer
	beforeBuffer
	afterBuffer
	turnBuffer
	denseBuffer
	buffers
)

func bufferOf[T narrow.Float](s *parallel.Scratch, i, n int) []T {
	return narrow.Cast[T](s.Buffer(i, int(narrow.FormatOf[T]().Size(int64(n)))))
}
