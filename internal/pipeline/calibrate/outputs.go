package calibrate

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// wantedOutputs returns what the last layer of a branch should give for some tokens, from what the original's gives.
// Where that is added straight to the stream, it should also cancel the error which the stream has gathered.
//
// It weighs each token, in the result and in the layer's inputs. What comes next is a norm, so an error counts in
// proportion to the size of the vector that it is in. Some tokens have vectors a thousand times the usual size,
// and would otherwise be all that the layer is fitted to.
func (c *calibration) wantedOutputs(b *pair, from int, out, inner gemm.View) gemm.View {
	const rowsInTask = 64
	wanted, bias := gemm.Resize(&c.wanted, out.Rows, out.Cols), b.original.Bias()
	c.quantized.engine.Each((out.Rows+rowsInTask-1)/rowsInTask, func(task, _ int) error {
		for i := task * rowsInTask; i < min((task+1)*rowsInTask, out.Rows); i++ {
			row, token := wanted.Row(i), from+i
			if b.isExpert {
				token = b.shares[token].Token
			}
			if copy(row, out.Row(i)); !b.original.EndsInNorm() {
				vec.Add(row, row, c.original.stream.Row(token))
			}
			weight := weightOf(row)
			if b.isExpert || b.original.EndsInNorm() {
				copy(row, out.Row(i))
			} else {
				vec.Sub(row, c.original.stream.Row(token), c.quantized.stream.Row(token))
				vec.Add(row, row, out.Row(i))
			}
			if bias != nil {
				vec.Sub(row, row, bias)
			}
			activation.Scale(row, row, weight)
			activation.Scale(inner.Row(i), inner.Row(i), weight)
		}
		return nil
	})
	return wanted
}

// weightOf returns the reciprocal of a vector's length, or 0 for one that is all but zero.
func weightOf(vector []float32) float32 {
	squares := vec.Dot(vector, vector)
	if squares < 0x1p-40 {
		return 0
	}
	return float32(1 / math.Sqrt(float64(squares)))
}
