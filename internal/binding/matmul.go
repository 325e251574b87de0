package binding

import (
	"context"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/inspect/product"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/matmul"
)

// A Product is Dst = A × Bᵀ + Add, as `narrow matmul` has it. Add may be nil.
type Product struct{ Dst, A, B, Add *Array }

// Run fills Dst, which may be one of the inputs. It warns of sums that are not finite, or that Dst cannot hold.
func (p Product) Run(ctx context.Context, o matmul.Options) ([]warning.Warning, error) {
	out, err := p.Dst.plain("the destination")
	if err != nil {
		return nil, err
	}
	if err := out.checkFloat(); err != nil {
		return nil, err
	}
	job := product.Job{To: out.Format(), Options: o}
	for _, input := range []struct {
		what   string
		array  *Array
		tensor **model.Tensor
	}{{"a", p.A, &job.A}, {"b", p.B, &job.B}, {"add", p.Add, &job.C}} {
		if input.array == nil {
			continue
		}
		m, err := input.array.model(input.what)
		if err != nil {
			return nil, err
		}
		*input.tensor = m.Tensors[0]
	}
	shape, err := job.Shape()
	if err != nil {
		return nil, err
	}
	if !slices.Equal(p.Dst.Shape, shape) {
		return nil, fmt.Errorf("the destination has the shape %v, and the product %v", p.Dst.Shape, shape)
	}
	sums, warnings, err := job.RunAndWarn(ctx)
	if err == nil {
		transcode(out, run{element.Packed(job.To), sums.Bytes(), out.n}, soft.Mode{})
	}
	return warnings, err
}

type matmulRequest struct {
	common
	Accumulate matmul.Accumulation `json:"accumulate"`
	Promote    int                 `json:"promote"`
}

// matmulJob takes the destination, a, b and perhaps what to add.
func matmulJob(j *Job, r matmulRequest) (_ result, err error) {
	p := Product{Dst: j.nextArray(), A: j.nextArray(), B: j.nextArray()}
	if len(j.arrays) > 0 {
		p.Add = j.nextArray()
	}
	j.warnings, err = p.Run(j.ctx, matmul.Options{Accumulate: r.Accumulate, Promote: r.Promote, Threads: int(r.Threads)})
	return document{}, err
}
