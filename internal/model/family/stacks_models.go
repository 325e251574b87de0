package family

import (
	"strings"
	"sync"
)

// stacksByType lists the models whose checkpoints may have stacks, as transformers 5.27.1 and vLLM 0.36.0 read them.
//
// Those of DBRX, Ergo, ERNIE 4.5 VL, Inkling, JetMoE and Mistral Large 4 fit no [Stacking], or take other names apart.
// They are left out, and so stay dense.
var stacksByType = sync.OnceValue(func() map[string]Stacks {
	byType := map[string]Stacks{}
	add := func(s Stacks, modelTypes string) {
		for modelType := range strings.FieldsSeq(modelTypes) {
			byType[modelType] = s
		}
	}

	// transformers joins these as it loads them. Most are published apart, and have stacks only if transformers 5 has saved them so.
	add(Stacks{Stacking: OutputsFirst}, `afmoe axk1 axk2 bailing_hybrid beam cohere2_moe deepseek_ocr2 deepseek_v2 deepseek_v3
		deepseek_v32 dots1 dots3_note ernie4_5_moe exaone_moe flex_olmo flint glm4_moe glm4_moe_lite glm4v_moe glm5_next
		glm_moe_dsa hunyuan_v1_moe hy_v3 jamba kimi_k25 kolibri1 kolibri1_1 laguna longcat_flash mellum mimo_v2_flash
		minicpm5_moe nemotron_h olmoe param2moe qwen2_moe qwen3_5_moe qwen3_moe qwen3_next qwen3_omni_moe qwen4_exp qwen4_moe
		sarvam_mla sarvam_moe solar_open unlimited_ocr`)
	add(Stacks{Stacking: LikeMixtral}, `deepseek_v4 kimi_linear lfm2_moe minimax minimax_m2 minimax_m3_vl mixtral phimoe`)

	// transformers takes these in stacks alone, while vLLM also reads them apart.
	add(Stacks{Stacking: InputsFirst, NeedsStacks: true, IsApartOnceQuantized: true}, `llama4`)
	add(Stacks{Stacking: Interleaved, NeedsStacks: true}, `gpt_oss`)
	add(Stacks{Stacking: InputsFirst, NeedsStacks: true, isEitherWay: true}, `qwen3_vl_moe`)
	add(Stacks{Stacking: OutputsFirst, NeedsStacks: true}, `diffusion_gemma gemma4 granitemoe_swa hy_v4 hy_v4_vl`)
	add(Stacks{Stacking: OutputsFirst, NeedsStacks: true, kinds: graniteStacks}, `granitemoe granitemoehybrid granitemoeshared`)
	add(Stacks{Stacking: OutputsFirst, NeedsStacks: true, kinds: stepStacks}, `step3p5 step3p7`)

	add(Stacks{Stacking: OutputsFirst, NeedsStacks: true, IsNeverApart: true}, `lara_mini mistral4 muse_spark zaya`)
	add(Stacks{Stacking: InputsFirst, NeedsStacks: true, IsNeverApart: true}, `openai_privacy_filter`)
	add(Stacks{Stacking: InputsFirst, NeedsStacks: true, IsNeverApart: true, kinds: ariaStacks}, `aria`)
	return byType
})
