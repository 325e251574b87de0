package layout

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

const modelOptName = "modelopt"

// The layout of NVIDIA's ModelOpt is only read. Its names are others' too, so a config must declare it.
var _ = register(&Layout{
	Name: modelOptName, Fuses: true, order: 4,

	names:     naming{afterTensor: []string{"_scale", "_scale_2"}},
	recognize: recognizeModelOpt,
	isDeclaredBy: func(method string, q *config.Quantization) bool {
		return strings.HasPrefix(method, "modelopt") || method == "" && q.Algorithm != ""
	},
	unsupported: func(q *config.Quantization) string {
		if strings.Contains(q.Algorithm, "AWQ") || strings.Contains(q.Algorithm, "INT") || strings.Contains(q.Algorithm, "SVD") {
			return "ModelOpt's " + quote(q.Algorithm)
		}
		return ""
	},
	expectsCodes: func(q *config.Quantization) bool { return q.Algorithm != "" },
	audit:        auditModelOpt,

	exemptions: func(declared *config.Object) (string, spelling) {
		if declared.Has("exclude_modules") {
			return "exclude_modules", plainSpelling
		}
		return "ignore", plainSpelling
	},
	OwnConfig:   config.ModelOptName,
	metadataKey: config.QuantizationKey,
})

func recognizeModelOpt(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	scales, global, isDeclared := c.part(c.name+"_scale"), c.part(c.name+"_scale_2"), r.declared == modelOptName
	switch {
	case scales == nil:
	case isFP8(c.Stored) && isDeclared:
		return r.fitFP8(c, modelOptName, scales, fp8Rules{vectorIsOfRows: true})
	case !c.isPacked() || !c.isBare():
	case isDeclared && scales.Format == e4m3fn && global == nil:
		return nil, r.missing(c.Name, c.name+"_scale_2")
	case isDeclared && scales.Format == e4m3fn:
		return r.fitPacked(c, modelOptName, model.Scaled{Scales: scales, Global: global})
	case c.has("_scale_2"):
		return nil, r.Fault(model.UnknownLayout, c.Name, "is NVFP4 from ModelOpt or, with swizzled scales, from ComfyUI; "+
			"the first is decoded if the %s or %s of its model declares it", config.Name, config.ModelOptName)
	}
	return nil, nil
}

func auditModelOpt(a *auditor) {
	scheme, isKnown := map[string]string{"FP8": "fp8-tensor", "NVFP4": "nvfp4"}[a.Quantization.Algorithm]
	if !isKnown {
		a.checkLayouts(modelOptName)
		return
	}
	for t := range a.quantized {
		// Stacked experts have a scale each.
		if t.Layout != modelOptName || t.DType() != scheme && len(t.Shape) <= 2 {
			a.noteDisagreement(t, "quant_algo "+quote(a.Quantization.Algorithm))
		}
	}
}
