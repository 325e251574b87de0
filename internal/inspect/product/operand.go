package product

import (
	"io"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/tensorcore"
	"github.com/narrowfloat/narrow/matmul"
)

// An operand is a tensor in memory, as rows of its last dimension.
type operand struct {
	cols      int
	values    narrow.Array
	quantized *block.Matrix // in place of the values, where a GPU takes the elements without their scales
}

// load reads a tensor of floats, in the form that the accumulation multiplies.
func load(t *model.Tensor, accumulate matmul.Accumulation) (o operand, err error) {
	o.cols = int(t.Shape[len(t.Shape)-1])
	gpu := tensorcore.Find(string(accumulate))
	switch {
	case gpu == nil || !t.IsQuantized():
		o.values, err = readArray(t)
	case t.Scaled == nil || t.Scaled.Transposed:
		err = t.Errorf("%s has not been shown to match measurements for %s; it has for %s", gpu.Name, t.DType(), gpu.Measured())
	default:
		o.quantized, err = t.Matrix()
		if err == nil && o.quantized.Cols != o.cols {
			err = t.Errorf("its scales do not follow the rows of its shape, so a GPU cannot apply them")
		}
		if err == nil && o.splitsBlocks(int(stackOf(t.Shape).rows)) {
			err = t.Errorf("its blocks of scales run from one matrix into the next, so a GPU cannot apply them")
		}
	}
	return o, err
}

func readArray(t *model.Tensor) (narrow.Array, error) {
	data, err := t.Values()
	if err != nil {
		return narrow.Array{}, err
	}
	array := narrow.NewArray(t.Format(), int(t.Len()))
	_, err = io.ReadFull(data, array.Bytes())
	return array, err
}

// loadRow reads one row of a tensor. Only a tensor whose scales a GPU applies is read whole.
func loadRow(t *model.Tensor, row int64, accumulate matmul.Accumulation) (matmul.Matrix, error) {
	if t.IsQuantized() && tensorcore.Find(string(accumulate)) != nil {
		whole, err := load(t, accumulate)
		if err != nil {
			return matmul.Matrix{}, err
		}
		return whole.rows(int(row), 1), nil
	}
	cols := stackOf(t.Shape).cols
	values, err := readPart(t, row*cols, int(cols))
	return matmul.Dense(values, 1, int(cols)), err
}

// readPart reads n elements from any index.
func readPart(t *model.Tensor, start int64, n int) (narrow.Array, error) {
	values, part := make([]float64, n), narrow.NewArray(t.Format(), n)
	err := model.Read(values, t, start)
	narrow.Pack(part, values, narrow.Mode{})
	return part, err
}

// rows returns n rows from the first. If they are quantized, they must start a block or lie within one.
func (o operand) rows(first, n int) matmul.Matrix {
	if o.quantized != nil {
		return matmul.Quantized(o.quantized.Band(first, first+n))
	}
	start, length := first*o.cols, n*o.cols
	if start%8*o.values.Format().StorageWidth()%8 == 0 {
		return matmul.Dense(o.values.Slice(start, start+length), n, o.cols)
	}
	return matmul.Dense(gather(o.values, length, func(i int) int { return start + i }), n, o.cols)
}

// splitsBlocks reports whether matrices of so many rows would share scales with their neighbours.
func (o operand) splitsBlocks(rows int) bool {
	q := o.quantized
	return q != nil && q.Block.Rows != 0 && rows != q.Rows && rows%q.Block.Rows != 0
}

// gather returns n elements of an array, from the places that a function gives.
func gather(from narrow.Array, n int, place func(i int) int) narrow.Array {
	picked := narrow.NewArray(from.Format(), n)
	for i := range n {
		picked.SetBits(i, from.Bits(place(i)))
	}
	return picked
}
