// Package matmul multiplies matrices of any format or scheme: in float32, exactly, or with the bits that
// one of NVIDIA's tensor cores gives. It is the reference for testing a kernel, and what narrow matmul runs.
//
// The bits are the same on every CPU and on any number of threads.
package matmul

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// Options say how a product is computed. The zero value sums in float32, on every core.
type Options struct {
	Accumulate Accumulation

	// Add is what the sums start from, in any format: a value for each element of the product, or one row
	// for all its rows. It is rounded to the accumulator, unless that is Exact. It may be the destination itself.
	Add narrow.Array

	// Mode rounds the sums to the destination's format. Under a GPU it must be the zero Mode.
	Mode narrow.Mode

	// Promote, under a GPU, moves the tensor core's sum into a float32 one after every so many products, as
	// FP8 kernels do to keep their accuracy. Zero leaves it in the tensor core for as long as the scales allow.
	Promote int

	// Threads is the most that are used. Zero means one for each core.
	Threads int
}

// Product sets dst to a × bᵀ + o.Add. So dst has a row for each row of a, and a column for each row of b,
// as when a linear layer with the weight b takes the inputs a. [Accumulation] describes the arithmetic.
// A NaN in the result is positive.
//
// It needs 4 bytes of memory for each element of a, b and dst, or 8 under Exact. The inputs are read before dst
// is written, so they may overlap it. If ctx ends first, the error is its cause, and dst may be partly written.
func Product(ctx context.Context, dst narrow.Array, a, b Matrix, o Options) error {
	if err := check(dst, a, b, o); err != nil {
		return err
	}
	switch cmp.Or(o.Accumulate, F32) {
	case F32:
		return inFloat32(ctx, dst, a, b, o)
	case Exact:
		return exactly(ctx, dst, a, b, o)
	default:
		return onGPU(ctx, dst, a, b, o)
	}
}

func check(dst narrow.Array, a, b Matrix, o Options) error {
	if err := cmp.Or(a.check("a"), b.check("b"), o.Accumulate.check()); err != nil {
		return err
	}
	hasAdd := o.Add.Format() != narrow.Format{}
	switch {
	case a.cols != b.cols:
		return fmt.Errorf("a is %d×%d and b is %d×%d, but a × bᵀ needs rows of one length", a.rows, a.cols, b.rows, b.cols)
	case dst.Format() == narrow.Format{}:
		return errors.New("the destination has no format")
	case int64(dst.Len()) != int64(a.rows)*int64(b.rows):
		return fmt.Errorf("the destination has %d elements, but the product is %d×%d", dst.Len(), a.rows, b.rows)
	case hasAdd && o.Add.Len() != dst.Len() && o.Add.Len() != b.rows:
		return fmt.Errorf("cannot add %d elements to a product of %d×%d; want as many, or one row", o.Add.Len(), a.rows, b.rows)
	case o.Threads < 0:
		return fmt.Errorf("cannot run on %d threads", o.Threads)
	case o.Promote < 0:
		return fmt.Errorf("cannot promote after every %d products", o.Promote)
	case o.Promote > 0 && o.Accumulate.gpu() == nil:
		return fmt.Errorf("only a GPU's sums can be promoted, not those of %v", o.Accumulate)
	case o.Mode.Rounding > narrow.Stochastic:
		return fmt.Errorf("unknown rounding %d", o.Mode.Rounding)
	}
	return nil
}

// startingSums returns n values: those of add, over and over, or zeros if it has none.
func startingSums[T float32 | float64](add narrow.Array, n int) []T {
	sums := make([]T, n)
	for i := 0; i < n && add.Len() > 0; i += add.Len() {
		narrow.Unpack(sums[i:], add, narrow.Mode{})
	}
	return sums
}

func inFloat32(ctx context.Context, dst narrow.Array, a, b Matrix, o Options) error {
	sums := startingSums[float32](o.Add, dst.Len())
	c := gemm.ViewOf(sums, a.rows, b.rows)
	left, right := gemm.ViewOf(valuesOf[float32](a), a.rows, a.cols), gemm.ViewOf(valuesOf[float32](b), b.rows, b.cols)
	decode := func(room gemm.View, row, col int) gemm.View {
		return right.Band(row, row+room.Rows).Columns(col, col+room.Cols)
	}
	const band = 1024 // rows between two looks at ctx
	for top := 0; top < a.rows && len(sums) > 0; top += band {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		bottom := min(top+band, a.rows)
		gemm.AddProduct(c.Band(top, bottom), left.Band(top, bottom), o.Threads, func() gemm.Decoder { return decode })
	}
	store(dst, sums, o.Mode)
	return nil
}

func store(dst narrow.Array, sums []float32, m narrow.Mode) {
	if len(sums) > 0 {
		simd.Active.MakeNaNsPlain(sums) // CPUs differ in the sign of the NaNs they make
	}
	narrow.Pack(dst, sums, m)
}

// A tile is a rectangle of the product, which one thread computes.
type tile struct{ top, bottom, left, right int }

// eachTile calls work for tiles of the given side that cover a product of rows×cols.
func eachTile(ctx context.Context, rows, cols, side, threads int, work func(tile)) error {
	down, across := (rows+side-1)/side, (cols+side-1)/side
	numbered := func(n int) tile {
		top, left := n/across*side, n%across*side
		return tile{top, min(top+side, rows), left, min(left+side, cols)}
	}
	if down*across == 1 && ctx.Err() == nil {
		work(numbered(0)) // a batch of small products would spend its time starting threads
		return nil
	}
	return parallel.Walk(ctx, threads, []parallel.Extent{{Len: int64(down * across), Step: 1}},
		func(c parallel.Chunk, _ *parallel.Scratch) (struct{}, error) {
			work(numbered(int(c.Start)))
			return struct{}{}, nil
		}, func(parallel.Chunk, struct{}) {})
}
