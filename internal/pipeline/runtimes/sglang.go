package runtimes

import (
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// It has no parameter for the weight_packed of MXFP4 experts. The loaders of some model types rename that, some pass
// over it, and the others stop.
const (
	findsPackedExperts = `deepseek_v2 deepseek_v3 deepseek_v32 deepseek_v4 glm_moe_dsa granitemoe kimi_k2 kimi_k3
		minimax_m3 qwen3_5_moe qwen3_5_moe_text`
	dropsPackedExperts = "gemma4_text glm4_moe lfm2_moe minimax_m2 qwen3_moe"
)

// tools/runtimes/server_matrix.py checks these facts against SGLang's own code.
var sglang = &server{
	architectures: sglangArchitectures, modelTypes: sglangModelTypes,
	methods: map[block.Scheme]method{
		block.FP8Tensor:  {capability: 80, expertsNeedInputs: true},
		block.FP8Channel: {capability: 80, expertsNeedInputs: true},
		block.FP8Block:   {capability: 89, expertsNeedInputs: true, linearNeedsInputs: true},
		block.MXFP8:      {capability: 100, noExperts: true, linearNeedsInputs: true},
		block.MXFP4:      {capability: 80, expertsOnlyIn: findsPackedExperts, expertsDroppedIn: dropsPackedExperts},
		block.NVFP4:      {capability: 80, note: "and on FP4 cores only with calibrated input scales"},
		block.Int4:       {capability: 80, expertsNeedOneFormat: true},
	},
	modelOptAlgorithms: "FP8 NVFP4 NVFP4_AWQ W4A16_NVFP4 MXFP8 MIXED_PRECISION",
	exceptions: []exception{
		{modelTypes: "beam hy_v4_flash inkling2 inkling2_loop muse_spark phi step5 step5_vl xllm", isUnchecked: true},
		{modelTypes: "olmo", dense: []string{"q_proj", "k_proj", "v_proj", "o_proj"}},
		{modelTypes: "jet_nemotron", dense: []string{"o_proj"}},
		{modelTypes: "kimi_linear", dense: []string{"b_proj"}},
		{modelTypes: "bailing_hybrid spark2_5 step3p5", dense: []string{"g_proj"}},
		{modelTypes: "llama mistral ministral3 phi3 internlm3 iquestcoder TeleFLM", fault: renamesBlockScales},
		{modelTypes: "gpt_oss", dense: []string{"q_proj", "k_proj", "v_proj", "o_proj"}},
		{modelTypes: "modernbert opt", fault: func(s *Subject, t *model.Tensor) (Status, string) {
			isInLayer := strings.Contains(t.Name, "layers.") && s.Architecture.MayBeLinear(t)
			if s.Quantization != nil && isInLayer && !t.IsQuantized() {
				return Fails, "it takes every layer of this architecture for quantized"
			}
			return "", ""
		}},
		{modelTypes: "deepseek_v2 deepseek_v3 deepseek_v32 glm_moe_dsa kimi_k2", cannotTake: tripsLatentAttention},
		{modelTypes: "falcon_h1", misnames: hasPart(".feed_forward.")},
		{modelTypes: "falcon_h1", cannotTake: func(_ *config.Object, t *model.Tensor, _ block.Scheme) bool {
			return strings.Contains(t.Name, ".mamba.")
		}},
		{modelTypes: "whisper", cannotTake: func(_ *config.Object, t *model.Tensor, s block.Scheme) bool {
			return s.HasGlobalScale() && strings.Contains(t.Name, ".encoder_attn.") && lastWordOfLayer(t.Name) != "out_proj"
		}},
		{modelTypes: "bert roberta xlm-roberta", asksByServerName: true},
		towerOfVersion5, stacksOfVersion5,
	},
	expertNames:           func(string) []string { return []string{"gate_proj", "up_proj", "down_proj"} },
	alsoHalves:            []string{"in_proj_ba"},
	wantsInputScales:      true,
	matchesClassFirst:     true,
	needsWholeLastMember:  true,
	onStrayName:           Wrong, // most of its loaders pass over a name that they do not know
	onUnequalGlobalScales: Fails,
}

// tripsLatentAttention is for DeepSeek's loader, which lays the scales of q_a_proj and kv_a_proj_with_mqa end to end,
// even if each has just one. It also reads the weight of kv_b_proj, which it cannot unpack from FP4.
func tripsLatentAttention(c *config.Object, t *model.Tensor, s block.Scheme) bool {
	switch lastWordOfLayer(t.Name) {
	case "q_a_proj", "kv_a_proj_with_mqa":
		return hasScaleForTensor(s) && sizeIn(c, "q_lora_rank") > 0
	case "kv_b_proj":
		return isPacked(s) && s != block.Int4
	}
	return false
}

// renamesBlockScales is the fault of Llama's loader, which takes weight_scale_inv for another name of weight_scale.
func renamesBlockScales(_ *Subject, t *model.Tensor) (Status, string) {
	if t.Layout == "deepseek" && t.Scaled != nil && t.Scaled.Scheme == block.FP8Block {
		return Wrong, "its loader for this architecture drops the scales of the deepseek layout"
	}
	return "", ""
}

var _ = register(sglang.runtime("sglang", "1.0.1", 3))
