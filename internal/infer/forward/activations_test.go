package forward_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/infer/forward"
)

// tools/score/activations.py wrote these models.
const activations = "testdata/activations/"

func TestActivationsAreThoseOfCompressedTensors(t *testing.T) {
	for name, rounds := range map[string][]string{
		"fp8-token": {"FP8 by token"}, "fp8-groups": {"FP8 in groups of 128"}, "fp8-static": {"FP8 with stored scales"},
		"fp8-cache": {"FP8 with stored scales", "an FP8 cache"}, "fp8-cache-by-head": {"FP8 with stored scales", "an FP8 cache"},
		"int8-static": {"int8 with stored scales"},
		"mxfp8":       {"mxfp8"}, "mxfp4": {"mxfp4"}, "nvfp4": {"nvfp4"},
	} {
		t.Run(name, func(t *testing.T) {
			n := must(forward.Open(open(t, activations+name)))
			if agrees(t, n, activations+name+".safetensors"); !slices.Equal(n.Rounds, rounds) {
				t.Errorf("it rounds as %q", n.Rounds)
			}
		})
	}
}

// withInputs declares weights of 8 bits with a scale for each row. More is for further groups.
func withInputs(kind, inputs, more string) string {
	return fmt.Sprintf(`{"quant_method": "compressed-tensors", "format": "%s-quantized", "ignore": ["lm_head"], "config_groups": {
		"all": {"targets": ["Linear"], "weights": {"num_bits": 8, "type": %[1]q, "strategy": "channel"}, "input_activations": %s} %s}}`,
		kind, inputs, more)
}

func TestOtherConfigsSayTheSameOfActivations(t *testing.T) {
	for _, c := range []struct{ name, config string }{
		{"fp8-static", `{"quant_method": "fp8", "activation_scheme": "static"}`},
		{"fp8-static", `{"quant_method": "modelopt", "quant_algo": "FP8"}`},
		{"fp8-cache", `{"quant_method": "fp8", "activation_scheme": "static", "kv_cache_scheme": "static"}`},
		{"fp8-cache", `{"quant_method": "modelopt", "quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}`},
		{"fp8-token", `{"quant_method": "fbgemm_fp8", "activation_scale_ub": 1200.0}`},
		{"fp8-token", `{"quant_method": "modelopt", "quant_algo": "FP8_PER_CHANNEL_PER_TOKEN"}`},
		{"fp8-token", withInputs("float", `{"num_bits": 8, "type": "float", "strategy": "tensor", "dynamic": true}`, "")},
		{"fp8-token", withInputs("float", `{"num_bits": 8, "type": "float", "group_size": 32, "dynamic": true}`, "")}, // a whole row
	} {
		t.Run(c.name, func(t *testing.T) {
			agrees(t, must(withConfig(t, "activations/"+c.name, `"quantization_config": `+c.config)), activations+c.name+".safetensors")
		})
	}
	n := must(withConfig(t, "activations/int8-token", `"quantization_config": `+withInputs("int", `{"strategy": "token", "dynamic": true}`, "")))
	if !slices.Equal(n.Rounds, []string{"int8 by token"}) {
		t.Errorf("compressed-tensors assumes int8, but it rounds as %q", n.Rounds)
	}
}

func TestOtherWaysOfQuantizingActivationsAreRefused(t *testing.T) {
	const byToken = `{"num_bits": 8, "type": "float", "strategy": "token", "dynamic": true}`
	for config, says := range map[string]string{
		withInputs("float", `{"num_bits": 8, "type": "int", "strategy": "token", "dynamic": true, "symmetric": false}`, ""): `cannot follow ("all"`,
		withInputs("float", `{"num_bits": 6, "type": "float", "strategy": "token", "dynamic": true}`, ""):                   `cannot follow ("all"`,
		withInputs("float", `{"num_bits": 64, "type": "int", "strategy": "token", "dynamic": true}`, ""):                    `cannot follow ("all"`,
		withInputs("float", `{"strategy": "group", "group_size": -1, "dynamic": true}`, ""):                                 `cannot follow ("all"`,
		withInputs("float", `{"num_bits": 4, "type": "float", "group_size": 24, "dynamic": true}`, ""):                      `cannot follow ("all"`,
		withInputs("float", `{"num_bits": 8, "type": "float", "strategy": "tensor"}`, ""):                                   `has no scale for its input`,
		withInputs("float", byToken, `, "queries": {"targets": ["LlamaAttention"], "input_activations": `+byToken+`}`):      `"queries" of the config`,

		`{"quant_method": "modelopt", "quant_algo": "FP8_PER_CHANNEL_PER_TOKEN", "kv_cache_quant_algo": "NVFP4"}`: `kv_cache_scheme`,
		`{"quant_method": "fbgemm_fp8", "activation_scale_ub": "high"}`:                                           `activation_scale_ub cannot be`,
	} {
		if _, err := withConfig(t, "activations/fp8-token", `"quantization_config": `+config); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %s", config, err, says)
		}
	}
}
