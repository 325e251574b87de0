package convert_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/inspect/audit"
	"github.com/narrowfloat/narrow/internal/model/store"
)

var seeds = flag.Int("seeds", 600, "the number of random chains of conversions")

// givenModels writes or copies inputs of every kind, all of which pass `narrow check`.
func givenModels(t *testing.T) []string {
	t.Helper()
	samples, err := filepath.Abs("../tensorfile/testdata")
	check(t, err)
	t.Chdir(t.TempDir())
	const layer = "model.layers.1."
	odd := []weight{
		{layer + "mlp.down_proj.weight", []int64{8, 64}, 1e-9}, {layer + "self_attn.o_proj.weight", []int64{8, 64}, 1e5},
		usual(layer+"self_attn.q_proj.weight", 4, 48), usual(layer+"self_attn.k_proj.weight", 4, 64), usual(layer+"self_attn.q_proj.bias", 4),
		usual("vision_tower.fc1.weight", 4, 32), usual("conv.weight", 4, 2, 32),
	}
	apart := []weight{usual(layer+"mlp.gate.weight", 2, 64)}
	for i := range 6 {
		apart = append(apart, usual(fmt.Sprintf("%smlp.experts.%d.%s_proj.weight", layer, i/3, []string{"gate", "up", "down"}[i%3]), 32, 64))
	}
	stacked := []weight{usual(layer+"mlp.experts.gate_up_proj", 2, 64, 128), usual(layer+"mlp.experts.down_proj", 2, 64, 64)}
	writeModel(t, "llama", `"model_type": "llama"`, llama()...)
	writeModel(t, "tied", `"model_type": "llama", "tie_word_embeddings": true`, llama()...)
	writeModel(t, "odd", `"model_type": "llava"`, slices.Concat(llama()[:7], odd)...)
	writeModel(t, "apart", `"model_type": "qwen3_moe"`, slices.Concat(llama()[:7], apart)...)
	writeModel(t, "stacked", `"model_type": "gpt_oss", "hidden_size": 64`, slices.Concat(llama()[:7], stacked)...)
	writeModel(t, "gpt2", `"model_type": "gpt2"`, usual("h.0.mlp.c_fc.weight", 64, 96), usual("h.0.linear.weight", 4, 64), usual("wte.weight", 4, 64))
	writeModel(t, "bare", `"model_type": ""`, llama()...)
	check(t, os.Remove("bare/config.json"))
	writeWeights(t, "file.safetensors", slices.Concat(llama()[:7], odd)...)

	inputs := []string{"llama", "tied", "odd", "apart", "stacked", "gpt2", "bare", "file.safetensors"}
	for _, name := range []string{
		"quantized/deepseek", "quantized/gpt-oss", "quantized/modelopt-fp8", "quantized/modelopt-nvfp4", "quantized/comfy-listed.safetensors",
		"quantized/comfy-marked.safetensors", "quantized/comfy-scaled-fp8.safetensors", "gguf/llama-bf16.gguf", "onnx/runnable.onnx",
	} {
		inputs = append(inputs, filepath.Join(samples, name))
	}
	return inputs
}

type chooser struct{ *rand.Rand }

func pick[T any](c chooser, items ...T) T { return items[c.IntN(len(items))] }

// rarely reports true one time in six.
func (c chooser) rarely() bool { return c.IntN(6) == 0 }

func (c chooser) target() string {
	switch c.IntN(8) {
	case 0:
		return pick(c, narrow.Formats()...).String()
	case 1:
		return pick(c, block.Schemes()...).String()
	case 2:
		return pick(c, "keep", "bf16", "f16", "f32", "e4m3fn")
	}
	return pick(c, "fp8-tensor", "fp8-channel", "fp8-block", "nvfp4", "mxfp4", "mxfp8")
}

// pattern is a tensor's name, or one or two of its parts with anything around them.
func (c chooser) pattern(names []string) string {
	name := pick(c, names...)
	parts := strings.Split(name, ".")
	start := c.IntN(len(parts))
	middle := strings.Join(parts[start:min(start+1+c.IntN(2), len(parts))], ".")
	return pick(c, name, "*"+middle+"*", "*"+middle+"*", "re:.*"+middle)
}

func (c chooser) recipe(names []string) (r convert.Recipe) {
	r.To = c.target()
	for range pick(c, 0, 1, 1, 2) {
		r.Set = append(r.Set, convert.Rule{Match: c.pattern(names), To: c.target()})
	}
	for _, sometimes := range []func(){
		func() { r.Only = []string{c.pattern(names)} },
		func() { r.Skip = []string{c.pattern(names)} },
		func() { r.Layout = pick(c, "compressed-tensors", "deepseek", "comfy", "gpt-oss", "dense") },
		func() { r.ScaleRule = pick(c, slices.Concat(block.MXFP4.ScaleRules(), block.NVFP4.ScaleRules())...) },
		func() { r.Rounding = narrow.Rounding(c.IntN(int(narrow.Stochastic) + 1)) },
		func() { r.Overflow = pick(c, "auto", "saturate", "nonfinite", "error") },
		func() { r.MinSNR = new(pick(c, math.Inf(-1), 0, 18.8, 20.5, 31.6)) },
	} {
		if c.rarely() {
			sometimes()
		}
	}
	return r
}

// findingsOf returns what `narrow check` would print, and the names of the tensors.
func findingsOf(t *testing.T, path string) (findings []audit.Finding, names []string) {
	t.Helper()
	m, err := store.Open(nil, path, store.OpenOptions{})
	if err != nil {
		return []audit.Finding{{Message: err.Error()}}, nil
	}
	defer m.Close()
	result, err := audit.Model(t.Context(), m, audit.Options{})
	check(t, err)
	for _, tensor := range m.Tensors {
		names = append(names, tensor.Name)
	}
	return result.Findings, names
}

// convertAtRandom returns the path of the output, or "" if the recipe was refused.
func convertAtRandom(t *testing.T, c chooser, in, out string, r convert.Recipe) string {
	t.Helper()
	extension := filepath.Ext(in)
	if c.rarely() {
		extension = ".safetensors" // the other containers hold no checkpoint, and record few formats
	}
	o := convert.Options{Workers: 1 + c.IntN(2), NoStats: c.rarely(), Resume: extension == "" && c.rarely()}
	if extension == "" && c.rarely() {
		o.Parts = 2
	}
	for ; o.Part < max(o.Parts, 1); o.Part++ {
		if _, err := run(t, in, out+extension, r, o); err != nil {
			if _, err := os.Lstat(out + extension); err == nil {
				t.Errorf("%s was refused, but exists", out+extension)
			}
			return ""
		}
	}
	return out + extension
}

// Each output is the next input, so that mixed and requantized models are converted too.
func TestNoOptionsWriteWhatCheckRejects(t *testing.T) {
	inputs, count, written := givenModels(t), *seeds, 0
	if testing.Short() {
		count /= 10
	}
	for seed := range count {
		c := chooser{rand.New(rand.NewPCG(uint64(seed), 0))}
		in := inputs[seed%len(inputs)]
		findings, names := findingsOf(t, in)
		if len(findings) > 0 {
			t.Fatalf("the input %s has findings: %v", in, findings)
		}
		check(t, os.RemoveAll("chain"))
		check(t, os.Mkdir("chain", 0o777))
		history := filepath.Base(in)
		for link := 0; link < 4 && len(findings) == 0; link++ {
			r := c.recipe(names)
			out := convertAtRandom(t, c, in, fmt.Sprint("chain/", link), r)
			if out == "" {
				continue
			}
			text, err := json.Marshal(r)
			check(t, err)
			in, history, written = out, fmt.Sprintf("%s\n  → %s %s", history, cmp.Or(filepath.Ext(out), "directory"), text), written+1
			findings, names = findingsOf(t, out)
			for _, f := range findings {
				// This is the one option that asks for what check looks for.
				if r.Overflow != "nonfinite" || f.Kind != audit.NaN && f.Kind != audit.Inf {
					t.Errorf("seed %d: %s\n  %s: %s: %s", seed, history, f.Kind, f.Tensor, f.Message)
					break
				}
			}
		}
	}
	if t.Logf("%d outputs were checked", written); written < count {
		t.Error("nearly every recipe was refused, so the test shows little")
	}
}
