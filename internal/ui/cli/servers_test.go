package cli

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The statuses in this file are what tools/runtimes/server_matrix.py has seen the servers' own loaders do.

// attention has whole blocks, but for k and v if they are given fewer rows.
func attention(kvRows int64) []tensor {
	const at = "model.layers.0.self_attn."
	return []tensor{
		weights(at+"q_proj.weight", 128, 128), weights(at+"k_proj.weight", kvRows, 128), weights(at+"v_proj.weight", kvRows, 128),
		weights(at+"o_proj.weight", 128, 128),
	}
}

func ofType(modelType string) string {
	return fmt.Sprintf(`"model_type": %q, "torch_dtype": "bfloat16"`, modelType)
}

func statusesInServers(t *testing.T, stdout string) string {
	t.Helper()
	verdicts := decode[struct {
		Runtimes map[string]struct{ Status string }
	}](t, stdout).Runtimes
	return verdicts["vllm"].Status + " " + verdicts["sglang"].Status
}

func TestVerdictsOfServers(t *testing.T) {
	mixture := slices.Concat(attention(128), inOrder(expertsApart(2, 128, 128)), []tensor{weights(firstMLP+"gate.weight", 2, 128)})
	gptOSS := slices.Concat(attention(128), stacked("gpt_oss", expertsApart(2, 96, 64)))
	for _, c := range []struct {
		modelType string
		tensors   []tensor
		flags     string
		want      string // in vLLM, and in SGLang
	}{
		{"llama", attention(128), "nvfp4", "loads loads"},
		{"llama", attention(128), "mxfp8", "loads fails"},
		{"llama", attention(128), "mxfp8-e5m2", "wrong fails"},
		{"llama", attention(128), "e4m3fn", "loads loads"},
		{"llama", attention(128), "fp8-channel --layout modelopt", "loads fails"},
		{"llama", attention(128), "nvfp4 --set *[qkv]_proj*=fp8-channel", "loads loads"},
		{"llama", attention(128), "fp8-block --layout deepseek", "loads wrong"},
		{"qwen3", attention(128), "fp8-block --layout deepseek", "loads loads"},
		{"qwen3", attention(64), "fp8-block --layout deepseek", "fails fails"},
		{"phi3", []tensor{weights("model.layers.0.self_attn.qkv_proj.weight", 256, 128)}, "fp8-block", "fails fails"},
		{"bloom", []tensor{weights("transformer.h.0.self_attention.query_key_value.weight", 384, 128)}, "nvfp4", "fails unknown"},
		{"qwen3_moe", mixture, "fp8-tensor", "loads loads"},
		{"qwen3_moe", mixture, "fp8-channel --skip *experts*", "loads loads"},
		{"qwen3_moe", mixture, "mxfp4", "loads wrong"},
		{"qwen3_moe", mixture, "int4", "loads loads"},
		{"qwen3_moe", mixture, "fp8-channel --set *experts*=int4", "loads fails"},
		{"bloom", []tensor{weights("transformer.h.0.self_attention.query_key_value.weight", 384, 128)}, "int4", "fails unknown"},
		{"olmoe", mixture, "mxfp4", "loads fails"},
		{"qwen3_moe", mixture, "fp8-channel --set *.gate.weight=fp8-channel", "loads wrong"},
		{"glm4_moe", mixture, "fp8-channel --set *.gate.weight=fp8-channel", "fails wrong"},
		{"gpt_oss", gptOSS, "mxfp4 --layout gpt-oss", "loads loads"},
		{"gpt_oss", gptOSS, "fp8-channel", "fails wrong"},
		{"of_the_future", attention(128), "mxfp8", "unknown unknown"},
	} {
		t.Run(c.modelType+" "+c.flags, func(t *testing.T) {
			givenCheckpoint(t, ofType(c.modelType), c.tensors)
			stdout, _ := run(t, 0, "convert in out --json --for none --to "+c.flags)
			same(t, "statuses", statusesInServers(t, stdout), c.want)
		})
	}
}

func TestDenseExpertsHaveOnePatternALayer(t *testing.T) {
	givenCheckpoint(t, ofType("qwen3_moe"), attention(128), inOrder(expertsApart(3, 32, 32)))
	run(t, 0, "convert in out --to fp8-channel --skip *experts*")
	for module, want := range map[string]bool{
		"experts": true, "experts.0.gate_proj": true, "experts.2.down_proj": true, "experts_gate": false, "shared_experts.up_proj": false,
	} {
		same(t, module, ignores(t, firstMLP+module), want)
	}
	same(t, "mentions of experts", strings.Count(string(read(t, "out/config.json")), "experts"), 2)
	finds(t, "out")
}

func TestConfigHasTheNamesThatServersAskFor(t *testing.T) {
	for stored, asked := range map[string]string{
		"visual.blocks.0.attn.qkv":                  "visual.blocks.0.attn.qkv_proj",
		"bert.encoder.layer.0.attention.self.query": "bert.encoder.layer.0.attention.output.qkv_proj",
		"model.layers.0.mamba.in_proj":              "model.layers.0.mixer.in_proj",
		"model.layers.0.experts.0.down_proj":        "language_model.layers.0.moe.experts.0.gate_proj",
	} {
		givenCheckpoint(t, llamaConfig, []tensor{weights(downProj, 32, 32), weights(stored+".weight", 32, 32)})
		run(t, 0, "convert in out --to fp8-channel --for none --only "+downProj)
		same(t, asked, ignores(t, asked), true)
		same(t, downProj, ignores(t, strings.TrimSuffix(downProj, ".weight")), false)
	}

	givenCheckpoint(t, llamaConfig, attention(128))
	run(t, 0, "convert in out --to nvfp4 --set *[qkv]_proj*=fp8-channel")
	pattern := configOf(t, "out")["quantization_config"].(object)["config_groups"].(object)["group_0"].(object)["targets"].([]any)
	same(t, "the fused layer is a target", slices.ContainsFunc(pattern, func(p any) bool {
		return regexp.MustCompile("^" + strings.TrimPrefix(p.(string), "re:")).MatchString("model.layers.0.self_attn.qkv_proj")
	}), true)
}

func TestBlockScalesForVLLMArePowersOfTwo(t *testing.T) {
	givenCheckpoint(t, ofType("qwen3"), attention(128))
	for flags, want := range map[string]bool{"--for vllm": true, "": false} {
		run(t, 0, "convert in out --force --to fp8-block --layout deepseek "+flags)
		fraction, _ := math.Frexp(valuesOf(readModel(t, "out")["model.layers.0.self_attn.o_proj.weight_scale_inv"])[0])
		same(t, "the scale is a power of two", fraction == 0.5, want)
		same(t, "scale_fmt", configOf(t, "out")["quantization_config"].(object)["scale_fmt"] == "ue8m0", want)
		finds(t, "out")
	}
}

func TestServerKeepsDenseWhatItCannotTake(t *testing.T) {
	givenCheckpoint(t, ofType("qwen3"), attention(64))
	stdout, _ := run(t, 0, "convert in out --to fp8-block --layout deepseek --for sglang --json")
	same(t, "statuses", statusesInServers(t, stdout), "loads loads")
	same(t, "q_proj", readModel(t, "out")["model.layers.0.self_attn.q_proj.weight"].DType, "BF16")

	_, stderr := run(t, exitError, "convert in other --to mxfp8 --for sglang")
	matches(t, stderr, "sglang fails to run it.*quantizes its inputs")
}
