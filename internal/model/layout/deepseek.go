package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
)

const deepSeekName = "deepseek"

// expertTypeKey lies outside the quantization_config. Without it, loaders take the experts of V4 for FP4.
const expertTypeKey = "expert_dtype"

// DeepSeek's layout is FP8 in blocks, with the scales in "X_scale_inv". Despite that name they are multipliers.
// For a weight of [N, K] they are F32 [⌈N/128⌉, ⌈K/128⌉], so the blocks at the edges may be partial.
// From V4 on, a layer's scale is called "scale", and the routed experts may be MXFP4. Others use it for MXFP8.
var _ = register(&Layout{
	Name: deepSeekName, Fuses: true, order: 1,

	names:        naming{afterTensor: []string{"_scale_inv"}, afterLayer: []string{"scale"}},
	recognize:    recognizeDeepSeek,
	isDeclaredBy: func(method string, _ *config.Quantization) bool { return method == "fp8" || method == "mxfp8" },
	inputs:       deepSeekInputs,
	audit:        auditDeepSeek,

	Schemes: []block.Scheme{block.FP8Block}, SplitsExperts: true, TakesPartialBlocks: true,
	parts: func(w *Weight) []model.Header {
		elements, scales := usualParts(w)
		scales.Name += "_inv"
		return []model.Header{elements, scales}
	},
	declare: func(d *Declaration) (any, error) {
		if d.Input.Config.Has(expertTypeKey) || d.Input.Config.Text("model_type") == "deepseek_v4" {
			if err := d.config.Set(expertTypeKey, "fp8"); err != nil {
				return nil, err
			}
		}
		b := model.BlockOf(block.FP8Block)
		declared := object{
			"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic", "weight_block_size": []int64{b.Rows, b.Cols},
			"modules_to_not_convert": d.denseLayers(plainSpelling),
		}
		if d.PowerOfTwoBlocks {
			declared["scale_fmt"] = "ue8m0"
		}
		return declared, nil
	},
})

func recognizeDeepSeek(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	scales, isDeclared := c.part(c.name+"_scale_inv"), r.declared == deepSeekName
	if isDeclared && c.isWeight {
		scales = cmp.Or(scales, c.part(c.layer+"scale"))
	}
	// Either kind of byte is only a container for two codes.
	isFP4 := isDeclared && (c.Format == e2m1 || c.isBare() && (c.DType == "i8" || c.DType == "u8"))
	if isFP4 {
		scales = cmp.Or(scales, c.part(c.name+"_scale"))
	}
	switch {
	case isFP4 && scales == nil:
		return nil, r.noKnownScale(c, c.name+"_scale_inv")
	case isFP4 && !isMXScale(scales):
		return nil, r.unknown(c, fmt.Sprintf("%s scales of %s codes", scales.DType, c.DType))
	case isFP4:
		return r.fitPacked(c, deepSeekName, model.Scaled{Scales: scales})
	case !isFP8(c.Stored):
	case scales != nil:
		return r.fitFP8(c, deepSeekName, scales, fp8Rules{onlyBlocks: true, bytesAreExponents: isDeclared})
	// The same quant_method is AutoFP8's, whose scales have other names.
	case isDeclared && c.part(c.name+"_scale") == nil && c.part(c.layer+"scale_weight") == nil:
		return nil, r.noKnownScale(c, c.name+"_scale_inv")
	}
	return nil, nil
}

// deepSeekInputs has them in groups as wide as the weight's blocks.
func deepSeekInputs(q *config.Quantization) func(*model.Tensor) (Inputs, error) {
	return func(t *model.Tensor) (Inputs, error) {
		in := fp8ByToken
		switch {
		case t.DType() == block.MXFP8.String():
			in.Scheme = block.MXFP8
		case q.Activations == "static":
			return in.withScaleOf(t)
		case len(q.BlockSize) == 2:
			in.GroupSize, in.HasPowerScales = int(min(q.BlockSize[1], t.Shape[len(t.Shape)-1])), q.Whole.Text("scale_fmt") == "ue8m0"
		}
		return in, nil
	}
}

func auditDeepSeek(a *auditor) {
	q := a.Quantization
	for t := range a.quantized {
		declared, agrees := "quant_method "+quote(q.Method), strings.HasPrefix(t.DType(), "fp8-")
		switch {
		case t.Layout != deepSeekName && len(q.BlockSize) > 0:
			declared, agrees = fmt.Sprintf("%s with blocks of %v", declared, q.BlockSize), false
		case t.DType() == block.MXFP4.String():
			agrees = family.Experts(t.Name) != "" && a.Config.Text(expertTypeKey) != "fp8"
		case t.DType() == block.MXFP8.String():
			agrees = t.Layout == deepSeekName
		case len(q.BlockSize) > 0:
			isOneBlock := len(q.BlockSize) == 2 && len(t.Shape) == 2 && t.Shape[0] <= q.BlockSize[0] && t.Shape[1] <= q.BlockSize[1]
			declared = fmt.Sprintf("%s with blocks of %v", declared, q.BlockSize)
			agrees = t.Scaled != nil && (t.Scaled.Scheme == block.FP8Block || isOneBlock)
		}
		if !agrees {
			a.noteDisagreement(t, declared)
		} else if q.Activations == "static" && !HasInputScale(t) {
			a.note(model.MissingScale, t.Name, "has no input_scale, which activation_scheme \"static\" needs")
		}
	}

	// Loaders differ in how they match a name, so only what none of them would accept is a finding.
	exempt := newPatterns(slices.Concat(q.NotConverted, q.Ignored))
	a.notePatterns(exempt.unread)
	for _, t := range a.Tensors {
		switch module := family.Module(t.Name); {
		case t.IsQuantized() && exempt.names[module]:
			a.note(model.BadConfig, t.Name, "is %s, but the config exempts it, so loaders would leave out its scales", t.DType())
		case len(exempt.unread) == 0 && isDenseLinear(t) && family.IsDecoderProjection(module) && !exempt.matchPart(module):
			a.note(model.BadConfig, t.Name, "is %s, but the config lacks it in modules_to_not_convert, so loaders expect it quantized", t.DType())
		}
	}
}
