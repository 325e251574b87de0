package layout

import (
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

const fbgemmName = "fbgemm"

// The layout of Meta's FBGEMM is FP8 with a scale for each output, and is only read.
var _ = register(&Layout{
	Name: fbgemmName, Fuses: true, order: 4,

	names:        naming{afterTensor: []string{"_scale"}},
	recognize:    recognizeFBGEMM,
	isDeclaredBy: func(method string, _ *config.Quantization) bool { return method == "fbgemm_fp8" },
	inputs: func(q *config.Quantization) func(*model.Tensor) (Inputs, error) {
		in := fp8ByToken
		var err error
		in.MostPeak, err = numberIn(q, "activation_scale_ub", 1200)
		return func(*model.Tensor) (Inputs, error) { return in, err }
	},
})

func recognizeFBGEMM(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	switch scales := c.part(c.name + "_scale"); {
	case r.declared != fbgemmName || !isFP8(c.Stored) || scales == nil:
		return nil, nil
	case len(c.Shape) != 3:
		return r.fitFP8(c, fbgemmName, scales, fp8Rules{vectorIsOfRows: true})
	// Llama 4's stacks are [experts, inputs, outputs], though the scales of down_proj have the shape of those of rows.
	case !scales.IsFloat() || scales.Len() != c.Shape[0]*c.Shape[2]:
		return nil, r.misfit(c, scales, "one floating-point value for each output of each expert")
	default:
		return byColumn(c, fbgemmName, scales), nil
	}
}

// byColumn returns the FP8 stack that has a scale for each column of each matrix.
func byColumn(c *candidate, layout string, scales *model.Stored) *model.Tensor {
	return model.NewScaled(c.name, c.Shape, layout, c.Stored, &model.Scaled{
		Scheme: block.FP8Channel, Scales: scales, ElementFormat: c.Format, ScaleFormat: scales.Format,
		Grid: model.PerColumn(c.Shape, c.Shape[1]), ByColumn: true,
	})
}
