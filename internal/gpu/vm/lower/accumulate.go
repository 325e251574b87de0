package lower

import (
	"context"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/matmul"
)

// accumulator returns the ir.Detail.Sum of a cooperative multiply-add of the given types,
// or nil if the executor's own arithmetic applies.
func (l *lowerer) accumulator(a, b, c, result *typ) func(a, b, c []float32) {
	if l.Accumulate == "" || result.is(integer) {
		return nil
	}
	for _, t := range []*typ{a, b, c, result} {
		l.need(t.elem.format != soft.F64, "the accumulation %v is not for matrices of f64", l.Accumulate)
	}
	options := matmul.Options{Accumulate: l.Accumulate, Threads: 1}
	if l.Accumulate == matmul.F32 || l.Accumulate == matmul.Exact {
		mode := l.mode(result.elem)
		options.Mode = narrow.Mode{Rounding: narrow.Rounding(mode.Rounding), Saturate: mode.Saturate}
	} else {
		l.need(c.elem.format == result.elem.format, "under %v, C and the result must have one type", l.Accumulate)
	}
	multiply := func(m, n, k int, left, right, sums []float32) error {
		dst, o := arrayOf(result, sums[:m*n]), options
		o.Add = arrayOf(c, sums[:m*n])
		err := matmul.Product(context.Background(), dst,
			matmul.Dense(arrayOf(a, left[:m*k]), m, k), matmul.Dense(arrayOf(b, transposed(right, k, n)), n, k), o)
		narrow.Unpack(sums, dst, narrow.Mode{})
		return err
	}
	// An empty product is refused for the same formats as any other, so the shader is refused before it runs.
	refusal := multiply(0, 0, 0, nil, nil, nil)
	l.need(refusal == nil, "%v", refusal)
	return func(left, right, sums []float32) { _ = multiply(a.rows, b.cols, a.cols, left, right, sums) }
}

func arrayOf(matrix *typ, values []float32) narrow.Array {
	array := narrow.NewArray(narrow.Format(matrix.elem.format), len(values))
	narrow.Pack(array, values, narrow.Mode{})
	return array
}

func transposed(values []float32, rows, cols int) []float32 {
	result := make([]float32, rows*cols)
	for i, x := range values[:rows*cols] {
		result[i%cols*rows+i/cols] = x
	}
	return result
}
