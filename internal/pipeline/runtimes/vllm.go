package runtimes

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

const quantizesInputsOnBlackwell = "and on Blackwell with quantized activations"

// tools/runtimes/server_matrix.py checks these facts against vLLM's own code.
var vllm = &server{
	architectures: vllmArchitectures, modelTypes: vllmModelTypes,
	methods: map[block.Scheme]method{
		block.FP8Tensor:  {capability: 75, expertsNeedInputs: true},
		block.FP8Channel: {capability: 75, expertsNeedInputs: true},
		block.FP8Block:   {capability: 75, expertsNeedInputs: true},
		block.MXFP8:      {capability: 75, note: quantizesInputsOnBlackwell},
		block.MXFP4:      {capability: 80, note: quantizesInputsOnBlackwell},
		block.NVFP4:      {capability: 75, note: "and on FP4 cores only with calibrated input scales"},
		block.Int4:       {capability: 75},
	},
	modelOptAlgorithms: "FP8 FP8_PER_CHANNEL_PER_TOKEN FP8_PB_WO W8A16_FP8 NVFP4 W4A16_NVFP4 MXFP8 MIXED_PRECISION",
	exceptions: []exception{
		{modelTypes: "beam hy_v4_flash inkling2 inkling2_loop muse_spark step5 step5_vl", isUnchecked: true},
		{modelTypes: "qwen3_moe qwen3_vl_moe", quantizes: []string{"mlp.gate"}},
		{modelTypes: "kimi_k3 kimi_k31 kimi_linear", quantizes: []string{"routed_expert_down_proj", "routed_expert_up_proj"}},
		{modelTypes: "bloom", cannotTake: func(c *config.Object, t *model.Tensor, s block.Scheme) bool {
			// It tries to sort even a lone scale, and a weight_shape.
			return cannotSortByHead(c, t, s) || (hasScaleForTensor(s) || s == block.Int4) && lastWordOfLayer(t.Name) == "query_key_value"
		}},
		{modelTypes: "canary", cannotTake: func(_ *config.Object, t *model.Tensor, _ block.Scheme) bool {
			return strings.HasPrefix(t.Name, "model.encoder.")
		}},
		{modelTypes: "falcon", cannotTake: cannotSortByHead},
		{modelTypes: "blip-2", misnames: hasPart("vision_model.encoder.")},
		{modelTypes: "glm4v glm4v_moe glm_ocr", misnames: func(s *Subject, t *model.Tensor) bool {
			return layout.Declared(s.Quantization) != layout.CompressedTensors && family.EndsIn(t.Name, []string{"attn.qkv"})
		}},
		{modelTypes: "minicpm3", misnames: hasPart(".self_attn.")},
		{modelTypes: "falcon_h1 zamba2", misnames: hasPart(".mamba."), fault: func(s *Subject, t *model.Tensor) (Status, string) {
			isPartial := family.EndsIn(t.Name, []string{"in_proj"}) && len(t.Shape) == 2 && t.Shape[0]%model.BlockOf(block.FP8Block).Rows != 0
			if isPartial && !t.IsQuantized() && layout.Declared(s.Quantization) == layout.CompressedTensors {
				if g := layout.NewTargeting(s.Quantization).ByClass(); g != nil && g.Weights.Strategy == "block" {
					return Fails, "it takes the dense in_proj for quantized, and that is not in whole blocks"
				}
			}
			return "", ""
		}},
		{modelTypes: "llama4 llama4_text", fault: func(_ *Subject, t *model.Tensor) (Status, string) {
			isInBlocks := t.Layout == layout.CompressedTensors.Name && t.Scaled != nil && t.Scaled.Scheme == block.FP8Block
			if isInBlocks && family.EndsIn(t.Name, []string{"self_attn.q_proj", "self_attn.k_proj"}) {
				return Fails, "it reorders the block scales of q_proj and k_proj as if they were rows"
			}
			return "", ""
		}},
		{modelTypes: "zamba2", cannotTake: func(c *config.Object, t *model.Tensor, s block.Scheme) bool {
			states := sizeIn(c, "mamba_ngroups") * sizeIn(c, "mamba_d_state") // two members of in_proj
			return s == block.FP8Block && lastWordOfLayer(t.Name) == "in_proj" && states%model.BlockOf(s).Rows != 0
		}},
		{modelTypes: "zamba2", misnames: hasPart(".shared_transformer.", ".linear.")},
		{modelTypes: "bert roberta xlm-roberta granitemoehybrid", asksByServerName: true},
		towerOfVersion5, stacksOfVersion5,
	},
	expertNames: func(stored string) []string {
		if stored == "w1" || stored == "w2" || stored == "w3" {
			return []string{"w1", "w3", "w2"}
		}
		return []string{"up_proj", "down_proj"} // experts without a gate have only these
	},
	refinesExpertBlocks:   true,
	roundsBlockScales:     true,
	onStrayName:           Fails,
	onUnequalGlobalScales: Wrong,
}

func hasPart(parts ...string) func(*Subject, *model.Tensor) bool {
	return func(_ *Subject, t *model.Tensor) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(t.Name, part) })
	}
}

// cannotSortByHead is for a loader that reorders the rows of query_key_value, and of its scales, a head at a time.
func cannotSortByHead(c *config.Object, t *model.Tensor, s block.Scheme) bool {
	if s != block.FP8Block || len(t.Shape) != 2 || lastWordOfLayer(t.Name) != "query_key_value" {
		return false
	}
	return t.Shape[1]/max(sizeIn(c, "num_attention_heads", "n_head"), 1)%model.BlockOf(s).Rows != 0
}

var _ = register(vllm.runtime("vllm", "0.36.0", 2))
