package layout

import (
	"encoding/json"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

const (
	comfyName        = "comfy"
	comfyMetadataKey = "_quantization_metadata"
	// comfyPrefix starts the names of a diffusion model's tensors in an all-in-one file. The metadata leaves it out.
	comfyPrefix = "model.diffusion_model."
)

// ComfyUI's layout is FP8 with one scale a weight, in a single file whose metadata or markers list the layers.
var _ = register(&Layout{
	Name: comfyName, order: 2,

	names:         naming{afterLayer: []string{"scale_weight"}},
	recognize:     recognizeComfy,
	needsNoConfig: func(*model.Tensor) bool { return true },

	Schemes: []block.Scheme{block.FP8Tensor},
	obstacle: func(t *model.Tensor, _ *family.Architecture) reason.Reason {
		if !family.IsWeight(t.Name) || len(t.Shape) != 2 {
			return reason.NotLinear
		}
		return ""
	},
	parts: func(w *Weight) []model.Header {
		elements, scales := usualParts(w)
		scales.Shape = nil
		return []model.Header{elements, scales}
	},
	doubt: func(_ block.Scheme, inDirectory bool) string {
		if inDirectory {
			return "ComfyUI loads single files, and other loaders do not know its layout"
		}
		return ""
	},
	metadataKey: comfyMetadataKey,
	redeclare:   redeclareComfy,
})

func recognizeComfy(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	scales := c.part(c.layer + "scale_weight")
	if scales == nil && r.isComfyLayer(c) {
		scales = c.part(c.name + "_scale")
	}
	switch {
	case c.isPacked() && r.isComfyLayer(c):
		return nil, r.unknown(c, "ComfyUI's packed codes (swizzled scales)")
	case !isFP8(c.Stored) || scales == nil:
		return nil, nil
	case isMXScale(scales):
		return nil, r.unknown(c, "ComfyUI's MXFP8 (swizzled scales)")
	}
	return r.fitFP8(c, comfyName, scales, fp8Rules{})
}

// comfyLayers returns the layers that ComfyUI's metadata lists, or nil if it has none. Where the list cannot be
// read, it is empty and stands for every layer.
func comfyLayers(shards []*model.Shard) (layers map[string]bool) {
	for _, shard := range shards {
		text, ok := shard.Metadata[comfyMetadataKey]
		if !ok {
			continue
		}
		var listed struct {
			Layers map[string]json.RawMessage `json:"layers"`
		}
		if json.Unmarshal([]byte(text), &listed) != nil {
			return map[string]bool{}
		}
		if layers == nil {
			layers = map[string]bool{}
		}
		for name := range listed.Layers {
			layers[name] = true
		}
	}
	return layers
}

func (r *recognizer) isComfyLayer(c *candidate) bool {
	module := family.Module(c.name)
	return c.isWeight && r.stored[c.layer+"comfy_quant"] != nil ||
		r.listed[module] || r.listed[strings.TrimPrefix(module, comfyPrefix)] ||
		r.listed != nil && len(r.listed) == 0 && len(c.parts) > 0
}

func redeclareComfy(text string, added, removed []string) string {
	declared := struct {
		Version string `json:"format_version"`
		Layers  object `json:"layers"`
	}{Version: "1.0"}
	_ = json.Unmarshal([]byte(text), &declared) // what cannot be read lists no layer
	if declared.Layers == nil {
		declared.Layers = object{}
	}
	before := len(declared.Layers)
	for _, module := range removed {
		delete(declared.Layers, module)
		delete(declared.Layers, strings.TrimPrefix(module, comfyPrefix))
	}
	if len(declared.Layers) == before && len(added) == 0 {
		return text
	}
	for _, module := range added {
		declared.Layers[module] = object{"format": "float8_e4m3fn"}
	}
	rewritten, _ := json.Marshal(declared) // it was JSON before
	return string(rewritten)
}
