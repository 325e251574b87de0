package matmul

import (
	"cmp"
	"context"
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/internal/numeric/tensorcore"
)

const (
	gpuSide = 128 // of a tile
	// hardwareBlock is the widest block whose scales a tensor core applies itself, as Blackwell's does for MX and NVFP4.
	hardwareBlock = 32
)

func onGPU(ctx context.Context, dst narrow.Array, a, b Matrix, o Options) error {
	unit, err := unitFor(dst.Format(), a, b, o)
	if err != nil {
		return err
	}
	if o.Add.Len() > 0 && o.Add.Format() != dst.Format() {
		rounded := narrow.NewArray(dst.Format(), o.Add.Len())
		narrow.Transcode(rounded, o.Add, narrow.Mode{})
		o.Add = rounded
	}
	sums := startingSums[float32](o.Add, dst.Len())
	p := gpuProduct{unit, gemm.ViewOf(sums, a.rows, b.rows), operandOf(a), operandOf(b), o.Promote}
	work := p.inTensorCore
	if isPromoted(a, b, o) {
		work = p.promoted
	}
	if err := eachTile(ctx, a.rows, b.rows, gpuSide, o.Threads, work); err != nil {
		return err
	}
	store(dst, sums, narrow.Mode{})
	return nil
}

// isPromoted reports whether the total is kept outside the tensor core.
func isPromoted(a, b Matrix, o Options) bool {
	return o.Promote > 0 || a.quantized != nil || b.quantized != nil
}

func unitFor(to narrow.Format, a, b Matrix, o Options) (tensorcore.Unit, error) {
	gpu := o.Accumulate.gpu()
	for _, m := range []*block.Matrix{a.quantized, b.quantized} {
		if m != nil && m.Block.Cols != 0 && m.Block.Cols <= hardwareBlock {
			return tensorcore.Unit{}, fmt.Errorf("%s has not been shown to match measurements for %v with a scale for every %d; it has for %s",
				gpu.Name, m.Elements.Format(), m.Block.Cols, gpu.Measured())
		}
	}
	left, right := soft.Format(a.elements.Format()), soft.Format(b.elements.Format())
	unit, err := gpu.Unit(left, right, soft.Format(to))
	switch {
	case err != nil:
		if _, inF32 := gpu.Unit(left, right, soft.F32); inF32 == nil {
			err = fmt.Errorf("%w. For a kernel that sums in f32 and stores %v, ask for f32 and convert that", err, to)
		}
		return unit, err
	case o.Mode != narrow.Mode{}:
		return unit, fmt.Errorf("%s rounds in its own way, and takes no other mode", gpu.Name)
	case isPromoted(a, b, o) && soft.Format(to) != soft.F32:
		return unit, fmt.Errorf("sums that are scaled or promoted are kept in f32, not %v", to)
	}
	return unit, nil
}

// An operand is a matrix as a kernel sees it: the elements for the tensor core, and the scales apart.
type operand struct {
	elements      gemm.View
	scales        gemm.View
	height, width int // of a block
}

func operandOf(m Matrix) operand {
	o := operand{gemm.ViewOf(unpack[float32](m.elements), m.rows, m.cols), gemm.ViewOf([]float32{1}, 1, 1), m.rows, m.cols}
	q := m.quantized
	if q == nil {
		return o
	}
	down, across := q.Block.Grid(int64(m.rows), int64(m.cols))
	o.scales = gemm.ViewOf(unpack[float32](q.Scales), int(down), int(across))
	o.height, o.width = cmp.Or(q.Block.Rows, m.rows), cmp.Or(q.Block.Cols, m.cols)
	for i := range o.scales.Data {
		switch q.Global.Op {
		case block.GlobalMultiply:
			o.scales.Data[i] *= q.Global.Scale
		case block.GlobalDivide:
			o.scales.Data[i] /= q.Global.Scale
		case block.GlobalNone:
		}
	}
	return o
}

func (o *operand) scale(row, col int) float32 { return o.scales.Row(row / o.height)[col/o.width] }

type gpuProduct struct {
	unit    tensorcore.Unit
	sums    gemm.View
	a, b    operand
	promote int
}

func (p *gpuProduct) inTensorCore(t tile) {
	p.unit.MultiplyAdd(p.sums.Band(t.top, t.bottom).Columns(t.left, t.right),
		p.a.elements.Band(t.top, t.bottom), p.b.elements.Band(t.left, t.right))
}

// promoted starts the tensor core from zero for each run of products, and adds its sum, scaled, to the total.
func (p *gpuProduct) promoted(t tile) {
	a, b := p.a.elements.Band(t.top, t.bottom), p.b.elements.Band(t.left, t.right)
	partial := gemm.ViewOf(make([]float32, a.Rows*b.Rows), a.Rows, b.Rows)
	for k, end := 0, 0; k < a.Cols; k = end {
		end = a.Cols
		for _, period := range []int{p.a.width, p.b.width, cmp.Or(p.promote, a.Cols)} {
			end = k + min(end-k, period-k%period)
		}
		clear(partial.Data)
		p.unit.MultiplyAdd(partial, a.Columns(k, end), b.Columns(k, end))
		for i := range a.Rows {
			totals, scaleA := p.sums.Row(t.top + i)[t.left:], p.a.scale(t.top+i, k)
			for j, sum := range partial.Row(i) {
				scale := float32(scaleA * p.b.scale(t.left+j, k))
				totals[j] = float32(soft.FusedToOdd(float64(sum), float64(scale), float64(totals[j])))
			}
		}
	}
}
