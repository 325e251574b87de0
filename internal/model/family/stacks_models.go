package family

import (
	"strings"
	"sync"
)

// stacksByType lists the models whose stacks some runtime also reads expert by expert, as transformers 5.27.1 and
// vLLM 0.36.0 have them, and gpt-oss, which has a layout for its stacks.
//
// Aria, DBRX, Inkling, JetMoE, Mistral 4, ZAYA and a few more have stacks too. They are left out, and so stay dense,
// since no runtime is known to read their experts apart.
var stacksByType = sync.OnceValue(func() map[string]Stacks {
	byType := map[string]Stacks{}
	add := func(s Stacks, modelTypes string) {
		for modelType := range strings.FieldsSeq(modelTypes) {
			byType[modelType] = s
		}
	}

	// transformers joins these as it loads them. Most are published apart, and have stacks only if transformers 5 has saved them so.
	add(Stacks{Stacking: OutputsFirst}, `afmoe axk1 axk2 bailing_hybrid beam cohere2_moe deepseek_ocr2 deepseek_v2 deepseek_v3
		deepseek_v32 dots1 ernie4_5_moe exaone_moe flex_olmo flint glm4_moe glm4_moe_lite glm4v_moe glm5_next glm_moe_dsa
		hunyuan_v1_moe hy_v3 jamba kolibri1 kolibri1_1 laguna longcat_flash mellum mimo_v2_flash minicpm5_moe olmoe qwen2_moe
		qwen3_5_moe qwen3_moe qwen3_next qwen4_exp qwen4_moe solar_open unlimited_ocr`)
	add(Stacks{Stacking: LikeMixtral}, `lfm2_moe minimax minimax_m2 mixtral phimoe`)

	add(Stacks{Stacking: InputsFirst, NeedsStacks: true, IsApartOnceQuantized: true}, `llama4`)
	add(Stacks{Stacking: Interleaved, NeedsStacks: true}, `gpt_oss`)
	add(Stacks{Stacking: InputsFirst, NeedsStacks: true, isEitherWay: true}, `qwen3_vl_moe`)
	add(Stacks{Stacking: OutputsFirst, NeedsStacks: true}, `diffusion_gemma gemma4 granitemoe_swa hy_v4 hy_v4_vl`)
	add(Stacks{Stacking: OutputsFirst, NeedsStacks: true, kinds: graniteStacks}, `granitemoe granitemoehybrid granitemoeshared`)
	add(Stacks{Stacking: OutputsFirst, NeedsStacks: true, kinds: stepStacks}, `step3p5 step3p7`)
	return byType
})
