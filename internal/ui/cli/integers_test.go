package cli

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Package tensorfile checks the values of these checkpoints, which their own libraries wrote.
func TestEveryCommandReadsIntegers(t *testing.T) {
	givenSamples(t, "integers")
	configs, _ := filepath.Glob("*/config.json")
	if len(configs) == 0 {
		t.Fatal("there are no samples")
	}
	for _, config := range configs {
		in := filepath.Dir(config)
		t.Run(in, func(t *testing.T) {
			run(t, 0, "check "+in)
			run(t, 0, "sweep --only * "+in)
			stdout, _ := run(t, 0, "info --stats "+in)
			matches(t, stdout, `down_proj.weight +(int\d|nf4|fp4)-`)
			run(t, 0, "convert --to f32", in, in+"-f32")
			run(t, 0, "compare", in+"-f32", in)
			same(t, "config", decode[map[string]any](t, string(read(t, in+"-f32/config.json"))), map[string]any{"dtype": "float32"})
			if slices.Contains([]string{"awq", "gptq-3", "bnb-nf4-nested", "mlx-6", "ct21-4"}, in) {
				run(t, 0, "convert --to nvfp4", in, in+"-fp4")
				run(t, 0, "check", in+"-fp4")
				run(t, 0, "compare --min-snr 15", in+"-fp4", in)
			}
		})
	}
}

// givenTwoLayers makes "in" from a sample, with a copy of its layer as the next.
func givenTwoLayers(t *testing.T, sample string, edit func(*tensor)) {
	givenSamples(t, "integers")
	check(t, os.Rename(sample, "in"))
	first, _ := readSafetensors(t, "in/model.safetensors")
	var both []tensor
	for _, name := range slices.Sorted(maps.Keys(first)) {
		second := first[name]
		second.Name, second.Data = "model.layers.1"+name[len("model.layers.0"):], slices.Clone(second.Data)
		edit(&second)
		both = append(both, first[name], second)
	}
	write(t, "in/model.safetensors", safetensors(both...))
}

// inLlama names an architecture that every runtime knows, so that their judges go through the tensors.
func inLlama(t *testing.T) {
	config := read(t, "in/config.json")
	write(t, "in/config.json", append([]byte(`{"model_type":"llama",`), config[1:]...))
}

func TestRuntimesJudgeIntegers(t *testing.T) {
	for _, sample := range []string{"awq", "gptq-4", "bnb-fp4", "mlx-6", "ct21-4", "ct21-i8"} {
		t.Run(sample, func(t *testing.T) {
			givenTwoLayers(t, sample, func(*tensor) {})
			inLlama(t)
			stdout, _ := run(t, 0, "check in")
			matches(t, stdout, `Unknown in transformers, vllm and sglang`)
			run(t, 0, "convert in dense --to bf16 --skip *.0.*")
			run(t, 0, "convert in mixed --to nvfp4 --skip *.0.*")
		})
	}
}

func TestNoRuntimeIsSaidToLoadWhatComesFromMLX(t *testing.T) {
	givenTwoLayers(t, "mlx-4", func(*tensor) {})
	inLlama(t)
	tensors, _ := readSafetensors(t, "in/model.safetensors")
	entries, data := laidOut(`{"format":"mlx"}`, slices.Collect(maps.Values(tensors))...) // as mlx-lm marks its files
	write(t, "in/model.safetensors", framed(entries, data, 0))
	stdout, _ := run(t, 0, "convert in out --to bf16")
	matches(t, stdout, `Unknown in transformers, vllm and sglang: it comes from MLX`)
}

func TestIntegersThatAreKeptStayDeclared(t *testing.T) {
	for sample, exemption := range map[string]string{
		"awq":     `"modules_to_not_convert": \[\s+"model.layers.1.mlp.down_proj"`,
		"gptq-4":  `"dynamic": \{\s+"-:model\\\\.layers\\\\.1\\\\.mlp\\\\.down_proj\$": \{\}`,
		"bnb-fp4": `"llm_int8_skip_modules": \[\s+"model.layers.1.mlp.down_proj"[^]]*"lm_head"`,
		"mlx-6":   `(?s)"quantization":.*"model.layers.1.mlp.down_proj": false.*"quantization_config"`,
		"ct21-4":  `"lm_head",\s+"model.layers.1.mlp.down_proj"`,
	} {
		t.Run(sample, func(t *testing.T) {
			givenTwoLayers(t, sample, func(*tensor) {})
			run(t, 0, "convert in dense --to f32 --skip *.0.*")
			matches(t, string(read(t, "dense/config.json")), exemption)
			// Only compressed-tensors can declare integers beside FP4. The others' are decoded.
			run(t, 0, "convert in mixed --to nvfp4 --skip *.0.*")
			stdout, _ := run(t, 0, "info mixed")
			matches(t, stdout, map[bool]string{true: `0.mlp.down_proj.weight +int4`, false: `0.mlp.down_proj.weight +bf16`}[sample == "ct21-4"])
			run(t, 0, "check dense")
			run(t, 0, "check mixed")
			run(t, 0, "compare dense in")
		})
	}
}

func TestAutoGPTQsOwnConfigIsNotLeftBehind(t *testing.T) {
	givenTwoLayers(t, "gptq-4", func(*tensor) {})
	write(t, "in/config.json", []byte("{}"))
	write(t, "in/quantize_config.json", []byte(`{"bits": 4, "group_size": 64}`))
	check(t, os.Rename("in/model.safetensors", "in/gptq_model-4bit-64g.safetensors"))
	for out, flags := range map[string]string{"whole": "", "half": "--skip *.0.*"} {
		run(t, 0, "convert in "+out+" --to f32 "+flags)
		run(t, 0, "compare in", out)
		run(t, 0, "info", out+"/model.safetensors") // where loaders look
		if _, err := os.Stat(out + "/quantize_config.json"); err == nil {
			t.Errorf("%s has a config that is no longer true", out)
		}
	}
}

func TestAutoGPTQsIndexGetsTheUsualName(t *testing.T) {
	givenTwoLayers(t, "gptq-4", func(*tensor) {})
	check(t, os.Rename("in/model.safetensors", "in/gptq.safetensors"))
	write(t, "in/gptq.safetensors.index.json", []byte(`{"weight_map":{"model.layers.0.mlp.down_proj.qweight":"gptq.safetensors"}}`))
	run(t, 0, "convert in out --to bf16")
	matches(t, string(read(t, "out/model.safetensors.index.json")), `layers.1.mlp.down_proj.weight": "gptq.safetensors"`)
}

func TestCheckReadsTheScalesOfIntegers(t *testing.T) {
	givenTwoLayers(t, "awq", func(w *tensor) {
		if w.DType == "F16" {
			w.Data[5] = 0x7e
		}
	})
	finds(t, "in", `scale model.layers.1.mlp.down_proj.weight: .*scales" gives NaN`)
	_, stderr := run(t, 2, "convert in out --to bf16")
	matches(t, stderr, "gives NaN")

	givenGGUF(t, inBlocks("w.weight", "Q4_K", shape(2, 256), 0, 0, 0, 0xfc))
	finds(t, "in.gguf", `scale w.weight: the scale of its block .* is -Inf`)
}

func TestEveryCommandReadsGGMLsIntegers(t *testing.T) {
	givenSamples(t, "gguf")
	for _, line := range []string{
		"check integers.gguf", "info --stats integers.gguf", "sweep integers.gguf",
		"convert integers.gguf f32.gguf --to f32 --skip q4_k.*", "compare f32.gguf integers.gguf",
		"convert integers.gguf f32.safetensors --to f32 --skip q4_k.*", "compare f32.safetensors integers.gguf",
		"convert llama-mixed.gguf q8.gguf --to q8_0", "compare q8.gguf llama-mixed.gguf --min-snr 35",
	} {
		run(t, 0, line)
	}
	stdout, _ := run(t, 0, "info f32.gguf")
	matches(t, stdout, `q4_k.weight +q4_k`, `q6_k.weight +f32`)
}

func TestComfyUIsRecordedShapes(t *testing.T) {
	recorded := func(sizes ...uint32) string {
		value, _ := binary.Append([]byte{9, 0, 0, 0, 5, 0, 0, 0, byte(len(sizes)), 7 + 8: 0}, binary.LittleEndian, sizes)
		return string(value)
	}
	keys := ggufKeys{"comfy.gguf.orig_shape.a.weight": recorded(32, 16), "comfy.gguf.orig_shape.k.weight": recorded(64, 8)}
	// Every code is 1 under a scale of 1, and there is no minimum.
	ones := slices.Concat([]byte{0, 0x3c, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1}, slices.Repeat([]byte{0x11}, 128))
	a, k := filled("a.weight", "F32", shape(2, 256), 127, -3), inBlocks("k.weight", "Q4_K", shape(2, 256), ones...)
	givenGGUF(t)
	write(t, "in.gguf", ggufFile(keys, a, k))

	// In GGUF they stay folded, as the keys say, and so fit blocks that their true rows would not.
	run(t, 0, "convert in.gguf out.gguf --to q8_0 --skip k.*")
	_, got := readGGUF(t, "out.gguf")
	same(t, "tensors", []any{got["a.weight"].DType, got["a.weight"].Shape, got["k.weight"]}, []any{"Q8_0", shape(2, 256), k})
	for _, in := range []string{"in.gguf", "out.gguf"} {
		run(t, 0, "convert --to f32 --force", in, outFile)
		holds(t, outFile, filled("a.weight", "F32", shape(32, 16), 127, -3), filled("k.weight", "F32", shape(64, 8), 1))
	}

	keys["comfy.gguf.orig_shape.a.weight"] = recorded(32, 32)
	write(t, "in.gguf", ggufFile(keys, a, k))
	finds(t, "in.gguf", "config a.weight: .*is no shape of as many elements")
}
