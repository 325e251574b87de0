package vectors

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/portable"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Normalization describes the vectors for the softmax or the RMS norm of each row.
// The results are computed in float64, with the same bits on every CPU, and then rounded once.
type Normalization struct {
	RMS        bool
	Format, To narrow.Format
	Shape      []int64 // rows and columns; nil for the usual
	Epsilon    float64 // what an RMS norm adds to the mean square
	Seed       uint64
}

func (n Normalization) inputs(maker *rowMaker, rows, cols int) narrow.Array {
	values := make([]float64, rows*cols)
	for i := range rows {
		row, kind := values[i*cols:][:cols], hardCase(i)%hardCases
		maker.fill(row, kind)
		offset := maker.between(128, 128) // exp of it is beyond float32
		for j, x := range row {
			switch {
			case kind == cancellation:
				row[j] = offset + x
			case kind == ties: // the maximum, and every other value, comes many times
				row[j] = math.Round(x)
			case kind == zeroBlocks && x == 0 && !n.RMS && n.Format.HasInf() && j < cols-1:
				row[j] = math.Inf(-1) // the mask of attention, which is to give zeros
			}
		}
	}
	return maker.array(values)
}

func softmax(row []float64) {
	peak, total := slices.Max(row), 0.0
	for i, x := range row {
		row[i] = portable.Exp(x - peak)
		total += row[i]
	}
	for i := range row {
		row[i] /= total
	}
}

func rmsNorm(row, weight []float64, epsilon float64) {
	squares := 0.0
	for _, x := range row {
		squares += x * x // the product is exact, so a compiler may fuse it
	}
	root := math.Sqrt(squares/float64(len(row)) + epsilon)
	for i, x := range row {
		if row[i] = x * weight[i] / root; math.IsNaN(row[i]) {
			row[i] = math.NaN() // 0/0 has another sign on some CPUs
		}
	}
}

// Write implements [Job].
func (n Normalization) Write(ctx context.Context, path string, force bool) (Set, error) {
	if n.Shape == nil {
		n.Shape = []int64{128, 256}
	}
	if err := checkShape(n.Shape, "ROWSxCOLS", 2); err != nil {
		return Set{}, err
	}
	for _, f := range []narrow.Format{n.Format, n.To} {
		if !soft.Format(f).FitsFloat32() {
			return Set{}, fmt.Errorf("these results are computed in f64, which is too coarse a reference for %v", f)
		}
	}
	maker, cols := newRowMaker(n.Format, n.Format.Max(), n.Seed), int(n.Shape[1])
	x := n.inputs(maker, int(n.Shape[0]), cols)
	var set wholeSet
	set.add("x", "rows of hard cases", x, n.Shape...)
	metadata := map[string]string{"function": "softmax", "from": n.Format.String(), "to": n.To.String(), "seed": strconv.FormatUint(n.Seed, 10)}

	normalize, holds := softmax, "the softmax of each row"
	if n.RMS {
		weights := make([]float64, cols)
		maker.fill(weights, ordinary)
		rounded := maker.array(weights)
		narrow.Unpack(weights, rounded, narrow.Mode{})
		set.add("weight", "a factor for each column", rounded, n.Shape[1])
		normalize = func(row []float64) { rmsNorm(row, weights, n.Epsilon) }
		metadata["function"], metadata["epsilon"] = "rmsnorm", fmt.Sprint(n.Epsilon)
		holds = fmt.Sprintf("x × weight / sqrt(mean(x²) + %g)", n.Epsilon)
	}
	values, want := make([]float64, x.Len()), narrow.NewArray(n.To, x.Len())
	narrow.Unpack(values, x, narrow.Mode{})
	for row := range slices.Chunk(values, cols) {
		normalize(row)
	}
	narrow.Pack(want, values, narrow.Mode{})
	set.add("want", holds, want, n.Shape...)
	return set.save(ctx, path, force, metadata)
}
