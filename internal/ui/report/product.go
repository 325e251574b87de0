package report

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/inspect/product"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/tensorcore"
	"github.com/narrowfloat/narrow/matmul"
	"github.com/narrowfloat/narrow/tensorfile"
)

// Product is the report of `narrow matmul`.
type Product struct {
	Job    product.Job
	Output string
	Tensor tensorfile.Tensor
}

// Text says what was multiplied, and how it was summed.
func (p Product) Text(Style) string {
	o, how := p.Job.Options, "in f32"
	switch {
	case o.Accumulate == matmul.Exact:
		how = "exactly"
	case tensorcore.Find(string(o.Accumulate)) != nil:
		how = fmt.Sprintf("as %v does with an %v accumulator", o.Accumulate, p.Job.To)
	}
	describe := func(t *model.Tensor) string { return shapeText(t.Shape) + " " + t.DType() }
	return fmt.Sprintf("Multiplied %s by %s, summing %s.\nWrote %s %s to %s.\n",
		describe(p.Job.A), describe(p.Job.B), how, shapeText(p.Tensor.Shape), p.Tensor.DType, Escape(p.Output))
}

type productJSON struct {
	Output     string              `json:"output"`
	Accumulate matmul.Accumulation `json:"accumulate"`
	Tensor     tensorJSON          `json:"tensor"`
}

// Document returns the value that --json prints.
func (p Product) Document() any {
	t := p.Tensor
	return productJSON{p.Output, p.Job.Options.Accumulate, tensorJSON{Name: t.Name, DType: t.DType, Shape: t.Shape, Bytes: t.Size()}}
}
