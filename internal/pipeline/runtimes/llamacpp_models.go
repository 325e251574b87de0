package runtimes

// llamaCppArchitectures are the values of general.architecture that build 9222 has a model for.
const llamaCppArchitectures = `
	afmoe apertus arcee arctic arwkv7 baichuan bailingmoe bailingmoe2 bert bitnet bloom chameleon chatglm codeshell cogvlm
	cohere2 command-r dbrx deci deepseek deepseek2 deepseek2-ocr dots1 dream ernie4_5 ernie4_5-moe eurobert exaone exaone-moe
	exaone4 falcon falcon-h1 gemma gemma-embedding gemma2 gemma3 gemma3n gemma4 glm-dsa glm4 glm4moe gpt-oss gpt2 gptneox granite
	granitehybrid granitemoe grok grovemoe hunyuan-dense hunyuan-moe hunyuan_vl internlm2 jais jais2 jamba jina-bert-v2
	jina-bert-v3 kimi-linear lfm2 lfm2moe llada llada-moe llama llama-embed llama4 maincoder mamba mamba2 mimo2 minicpm minicpm3
	minimax-m2 mistral3 mistral4 modern-bert mpt nemotron nemotron_h nemotron_h_moe neo-bert nomic-bert nomic-bert-moe olmo olmo2
	olmoe openelm orion paddleocr pangu-embedded phi2 phi3 phimoe plamo plamo2 plamo3 plm qwen qwen2 qwen2moe qwen2vl qwen3
	qwen35 qwen35moe qwen3moe qwen3next qwen3vl qwen3vlmoe refact rnd1 rwkv6 rwkv6qwen2 rwkv7 seed_oss smallthinker smollm3
	stablelm starcoder starcoder2 step35 t5 t5encoder wavtokenizer-dec xverse`

// llamaCppLaterArchitectures are those that commit f5e6915c2 adds.
const llamaCppLaterArchitectures = `
	bailingmoe3 beam clef clover_moe cohere2moe deepseek32 deepseek4 deepseek41 dflash domynedge dots3note eagle3 flint
	gemma-embedding2 gemma4-assistant glm5-next granite_swa graniteswitch hrm_text hy_v3 hy_v4 inkling2 inkling2_loop k2-horizon
	kimi-k3 kimi-k31 kokoro kolibri1 laguna lfm3 limite maion-coder maple mellum metis16 minimax-01 minimax-m3 mistral-large4
	moshi muse-glimmer muse-spark nanbeige pockettts qwen3tts qwen4exp ricursive sensenova_u1 spark2_5 talkie tiny-voca
	vllm-decision2 xing4_0 zaya1 zonos3`

// llamaCppProjectors are the types of projector, for images or sound, that build 9222 has.
const llamaCppProjectors = `
	adapter cogvlm deepseekocr dots_ocr gemma3 gemma3na gemma3nv gemma4a gemma4v glm4v glma granite_speech hunyuanvl idefics3
	internvl janus_pro kimik25 kimivl ldp ldpv2 lfm2 lfm2a lightonocr llama4 meralion mimovl minicpmv4_6 mlp musicflamingo
	nemotron_v2_vl paddleocr phi4 pixtral qwen2.5o qwen2.5vl_merger qwen2a qwen2vl_merger qwen3a qwen3vl_merger resampler step3vl
	ultravox voxtral yasa2 youtuvl`

// llamaCppLaterProjectors are those that commit f5e6915c2 adds.
const llamaCppLaterProjectors = `
	chatterbox chatterbox_spkenc cohere2v d1omni_a d1omni_v deepseek41v deepseek4v deepseekocr2 dots3note_a dots3note_v
	drama3_gen exaone4_5 fish_s2_gen fish_s2_spkenc gemma4ua gemma4uv glm5v granite4_vision higgs_audio inkling2v kimik31 kokoro
	lfm3a lfm3a_gen lfm3vl ling3vl magevl mimo_audio minicpm_ocr_1_0 minicpmv4_7 minimax_m3 minimax_music3_gen moshi moshi_gen
	muse-glimmer muse-spark-audio nemotron_omni nemotron_transcribe parakeet pockettts_gen pockettts_spkenc qwen3tts_gen
	qwen3tts_spkenc sensenova_u1 soprano tiny_voca vibevoice_asr voxcpm2_gen voxcpm2_spkenc voxtral_rt yue2_gen zonos3_gen
	zonos3_spkenc`
