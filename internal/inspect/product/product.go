// Package product multiplies tensors from files, for narrow matmul. It adds batches and broadcasting to package matmul.
package product

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/memory"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/matmul"
)

// A Job is A·Bᵀ + C, for A of […, M, K] and B of […, N, K]. Their batch dimensions broadcast, and so does C.
type Job struct {
	A, B, C *model.Tensor // C may be nil
	To      narrow.Format
	Options matmul.Options // but for Add
}

// Shape returns that of the result, or says why there can be none. It reads no values.
func (j Job) Shape() ([]int64, error) {
	for _, t := range []*model.Tensor{j.A, j.B, j.C} {
		switch {
		case t == nil:
		case t.Refusal != nil:
			return nil, t.Refusal
		case !t.IsFloat():
			return nil, t.Errorf("is %s, but a product needs floats", t.DType())
		}
	}
	shape, err := j.joinShapes()
	if err != nil {
		return nil, err
	}
	return shape, j.checkMemory(shape)
}

// Gives reports whether the shapes of the inputs, whatever their types and sizes, make a result of the given one.
func (j Job) Gives(shape []int64) bool {
	own, err := j.joinShapes()
	return err == nil && slices.Equal(own, shape)
}

func (j Job) joinShapes() ([]int64, error) {
	for _, t := range []*model.Tensor{j.A, j.B} {
		if len(t.Shape) == 0 {
			return nil, t.Errorf("is a scalar, but a product needs vectors or matrices")
		}
	}
	a, b := stackOf(j.A.Shape), stackOf(j.B.Shape)
	shape, ok := broadcast(a.batch, b.batch)
	if !ok || a.cols != b.cols {
		hint := ""
		if ok && len(j.B.Shape) > 1 && a.cols == b.rows {
			hint = "; for A·B, save B transposed"
		}
		return nil, fmt.Errorf("the shapes are %v and %v, but A·Bᵀ needs […, M, K] and […, N, K]%s", j.A.Shape, j.B.Shape, hint)
	}
	if len(j.A.Shape) > 1 {
		shape = append(shape, a.rows)
	}
	if len(j.B.Shape) > 1 {
		shape = append(shape, b.rows)
	}
	if j.C != nil {
		if joint, ok := broadcast(shape, j.C.Shape); !ok || !slices.Equal(joint, shape) {
			return nil, j.C.Errorf("is %v, which cannot be added to a product of %v", j.C.Shape, shape)
		}
	}
	return shape, nil
}

func (j Job) checkMemory(shape []int64) error {
	results, err := container.Elements(shape)
	if err != nil {
		return err
	}
	// An element is held as it is stored, and again in the type of the sums.
	wide := 4.0
	if j.Options.Accumulate == matmul.Exact {
		wide = 8
	}
	needed := float64(results) * (wide + float64(j.To.Size(1)))
	for _, t := range []*model.Tensor{j.A, j.B, j.C} {
		if t != nil {
			needed += float64(t.Len())*wide + float64(t.Header().Size())
		}
	}
	if limit := memory.Limit(); needed > float64(limit) {
		return fmt.Errorf("a product of %v takes about %s of memory, but there is only %s",
			shape, humanize.IBytes(uint64(min(needed, 1<<63))), humanize.IBytes(uint64(limit)))
	}
	return nil
}

// Run returns the elements of the result, in C order.
func (j Job) Run(ctx context.Context) (result narrow.Array, err error) {
	shape, err := j.Shape()
	if err != nil {
		return result, err
	}
	var operands [2]operand
	for i, t := range []*model.Tensor{j.A, j.B} {
		if operands[i], err = load(t, j.Options.Accumulate); err != nil {
			return result, err
		}
	}
	var addend narrow.Array
	if j.C != nil {
		if addend, err = readArray(j.C); err != nil {
			return result, err
		}
	}
	result = narrow.NewArray(j.To, count(shape))
	if result.Len() == 0 {
		return result, nil
	}

	a, b := stackOf(j.A.Shape), stackOf(j.B.Shape)
	batch, _ := broadcast(a.batch, b.batch)
	if count(b.batch) == 1 { // one product then does for all, and converts B once
		a, b.batch, batch = stack{rows: a.rows * int64(count(a.batch))}, nil, nil
	}
	m, n := int(a.rows), int(b.rows)
	for i := range count(batch) {
		start, o := i*m*n, j.Options
		if j.C != nil {
			o.Add = gather(addend, m*n, func(at int) int { return placeIn(j.C.Shape, shape, start+at) })
		}
		left, right := operands[0].rows(placeIn(a.batch, batch, i)*m, m), operands[1].rows(placeIn(b.batch, batch, i)*n, n)
		err = fill(result, start, m*n, func(part narrow.Array) error { return matmul.Product(ctx, part, left, right, o) })
		if err != nil {
			return result, err
		}
	}
	return result, nil
}

// Origin returns the rows of A and of B, and the element of C, that make an element of the result.
// Rows are counted across batches. The shapes must fit.
func (j Job) Origin(index int64) (rowA, rowB, inC int64) {
	a, b := stackOf(j.A.Shape), stackOf(j.B.Shape)
	batch, _ := broadcast(a.batch, b.batch)
	matrix := int(index / (a.rows * b.rows))
	rowA = int64(placeIn(a.batch, batch, matrix))*a.rows + index/b.rows%a.rows
	rowB = int64(placeIn(b.batch, batch, matrix))*b.rows + index%b.rows
	if j.C != nil {
		shape, _ := j.joinShapes()
		inC = int64(placeIn(j.C.Shape, shape, int(index)))
	}
	return rowA, rowB, inC
}

// Element returns one element of the result.
func (j Job) Element(ctx context.Context, index int64) (float64, error) {
	if _, err := j.Shape(); err != nil {
		return 0, err
	}
	rowA, rowB, inC := j.Origin(index)
	a, err := loadRow(j.A, rowA, j.Options.Accumulate)
	if err != nil {
		return 0, err
	}
	b, err := loadRow(j.B, rowB, j.Options.Accumulate)
	if err != nil {
		return 0, err
	}
	if j.C != nil {
		if j.Options.Add, err = readPart(j.C, inC, 1); err != nil {
			return 0, err
		}
	}
	sum := narrow.NewArray(j.To, 1)
	err = matmul.Product(ctx, sum, a, b, j.Options)
	return sum.At(0), err
}

// fill has a function write n elements of an array, which in FP4 and FP6 need not start a byte.
func fill(array narrow.Array, start, n int, write func(narrow.Array) error) error {
	if array.Format().StorageWidth() >= 8 {
		return write(array.Slice(start, start+n))
	}
	part := narrow.NewArray(array.Format(), n)
	err := write(part)
	for i := range n {
		array.SetBits(start+i, part.Bits(i))
	}
	return err
}
