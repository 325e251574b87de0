package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// inOrder returns the tensors by their names.
func inOrder(tensors map[string]tensor) (list []tensor) {
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		list = append(list, tensors[name])
	}
	return list
}

// renamed returns the tensors with pairs of old and new words replaced in their names.
func renamed(tensors []tensor, pairs ...string) (list []tensor) {
	for _, w := range tensors {
		w.Name = strings.NewReplacer(pairs...).Replace(w.Name)
		list = append(list, w)
	}
	return list
}

func hasTensors(t *testing.T, dir string, want ...tensor) {
	t.Helper()
	byName := map[string]tensor{}
	for _, w := range want {
		byName[w.Name] = w
	}
	got := readModel(t, dir)
	same(t, "headers of "+dir, headers(got), headers(byName))
	same(t, dir, got, byName)
}

func configOfStacks(modelType string, hidden int64) string {
	return fmt.Sprintf(`"model_type": %q, "hidden_size": %d`, modelType, hidden)
}

// graniteStacks has Granite's names for stacks with the outputs first.
func graniteStacks(apart map[string]tensor) []tensor {
	return renamed(stacked("qwen3_moe", apart),
		"mlp.experts.gate_up_proj", "block_sparse_moe.input_linear.weight", "mlp.experts.down_proj", "block_sparse_moe.output_linear.weight")
}

// quantizedApart returns experts in nvfp4, and then decoded, as a model with no stacks has them.
func quantizedApart(t *testing.T, apart map[string]tensor) (quantized []tensor, decoded map[string]tensor) {
	t.Helper()
	givenCheckpoint(t, llamaConfig, inOrder(apart))
	run(t, 0, "convert in out --to nvfp4 --for none")
	run(t, 0, "convert out back --to bf16")
	return inOrder(readModel(t, "out")), readModel(t, "back")
}

func TestExpertsComeBackInStacks(t *testing.T) {
	apart := expertsApart(3, 96, 64)
	_, decoded := quantizedApart(t, apart)
	as := func(order string) func(map[string]tensor) []tensor {
		return func(apart map[string]tensor) []tensor { return stacked(order, apart) }
	}
	for modelType, stack := range map[string]func(map[string]tensor) []tensor{
		"llama4": as("llama4"), "gpt_oss": as("gpt_oss"), "qwen3_vl_moe": as("llama4"), "gemma4_text": as("qwen3_moe"), "granitemoe": graniteStacks,
	} {
		t.Run(modelType, func(t *testing.T) {
			givenCheckpoint(t, configOfStacks(modelType, 96), stack(apart))
			run(t, 0, "convert in out --to nvfp4 --for none")
			run(t, 0, "convert out back --to bf16")
			hasTensors(t, "back", stack(decoded)...)
			finds(t, "back")

			run(t, 0, "compare out in --min-snr 15")
			run(t, 0, "compare in out --min-snr 15")
			run(t, 1, "compare out in --min-snr 30")
			run(t, 0, "convert out exact --to f32")
			run(t, 0, "compare out exact")
		})
	}
}

func TestStacksGatherExpertsFromEveryShard(t *testing.T) {
	quantized, decoded := quantizedApart(t, expertsApart(3, 96, 64))
	declared := decode[map[string]json.RawMessage](t, string(read(t, "out/config.json")))["quantization_config"]
	config := fmt.Sprintf(`%s, "quantization_config": %s`, configOfStacks("llama4", 96), declared)
	givenCheckpoint(t, config, slices.Collect(slices.Chunk(quantized, 7))...)
	run(t, 0, "convert in whole --to bf16")
	hasTensors(t, "whole", stacked("llama4", decoded)...)
	run(t, 0, "convert in shared --to bf16 --part 1/2")
	run(t, 0, "convert in shared --to bf16 --part 0/2")
	hasTensors(t, "shared", stacked("llama4", decoded)...)
}

func TestExpertsStayApartWhereLoadersJoinThem(t *testing.T) {
	apart := expertsApart(2, 96, 64)
	quantized, decoded := quantizedApart(t, apart)
	for modelType, names := range map[string][]string{"olmoe": nil, "mixtral": {"gate_proj", "w1", "up_proj", "w3", "down_proj", "w2"}} {
		givenCheckpoint(t, configOfStacks(modelType, 96), stacked("qwen3_moe", apart))
		run(t, 0, "convert in out --to nvfp4 --for none")
		hasTensors(t, "out", renamed(quantized, names...)...)
		run(t, 0, "convert out back --to bf16")
		hasTensors(t, "back", renamed(inOrder(decoded), names...)...)
		run(t, 0, "compare back in --min-snr 15")
	}
}

// Qwen3-VL-MoE is saved either way round. One of its stacks may be square, but never both.
func TestOrientationOfStacksFollowsFromTheirShapes(t *testing.T) {
	for inner, comesBackAs := range map[int64]string{96: "llama4", 64: "qwen3_moe", 32: "qwen3_moe"} {
		apart := expertsApart(2, 64, inner)
		quantized, decoded := quantizedApart(t, apart)
		for _, order := range []string{"llama4", "qwen3_moe"} {
			givenCheckpoint(t, configOfStacks("qwen3_vl_moe", 64), stacked(order, apart))
			run(t, 0, "convert in out --to nvfp4 --for none")
			hasTensors(t, "out", quantized...)
			run(t, 0, "convert out back --to bf16")
			hasTensors(t, "back", stacked(comesBackAs, decoded)...)
		}
	}

	givenCheckpoint(t, configOfStacks("qwen3_vl_moe", 64), stacked("llama4", expertsApart(2, 64, 32))[:1])
	_, stderr := run(t, 2, "convert in out --to nvfp4 --for none")
	matches(t, stderr, "its orientation is unknown")
}

func TestDenseExpertsOfQuantizedLlama4(t *testing.T) {
	apart, other := expertsApart(2, 96, 64), weights("model.layers.0.self_attn.o_proj.weight", 128, 128)
	experts := func(dir string) map[string]tensor {
		tensors := readModel(t, dir)
		maps.DeleteFunc(tensors, func(name string, _ tensor) bool { return !strings.Contains(name, "experts") })
		return tensors
	}
	stacks := stacked("llama4", apart)
	givenCheckpoint(t, configOfStacks("llama4", 96), append(stacks, other))
	run(t, 0, "convert in out --to fp8-channel --skip *experts* --for none")
	same(t, "under compressed-tensors", experts("out"), apart)
	run(t, 0, "compare out in --only *experts*")
	run(t, 0, "convert out back --to bf16")
	same(t, "dense again", experts("back"), experts("in"))
	run(t, 0, "convert in deepseek --to fp8-block --layout deepseek --skip *experts* --for none")
	same(t, "in another layout", experts("deepseek"), experts("in"))
}

func TestStacksThatNoRuntimeReadsApart(t *testing.T) {
	apart := expertsApart(2, 96, 64)
	_, decoded := quantizedApart(t, apart)
	givenCheckpoint(t, configOfStacks("mistral4", 96), stacked("qwen3_moe", apart))
	_, stderr := run(t, 2, "convert in out --to nvfp4")
	matches(t, stderr, "no runtime reads these experts apart")
	run(t, 0, "convert in dense --to nvfp4 --layout dense")
	hasTensors(t, "dense", stacked("qwen3_moe", decoded)...)
}

func TestExpertsWithOneMissingAreNotStacked(t *testing.T) {
	apart := expertsApart(3, 96, 64)
	delete(apart, firstMLP+"experts.1.up_proj.weight")
	delete(apart, firstMLP+"experts.1.down_proj.weight")
	givenCheckpoint(t, configOfStacks("llama4", 96), inOrder(apart))
	run(t, 0, "convert in out --to f32 --for none")
	same(t, "names", slices.Sorted(maps.Keys(readModel(t, "out"))), slices.Sorted(maps.Keys(apart)))
}

func TestBiasesOfExpertsAreStackedToo(t *testing.T) {
	apart := expertsApart(2, 96, 64)
	biases := map[string]tensor{}
	for name, w := range apart {
		biases[name] = weights(name, w.Shape[0], 1)
	}
	want := stacked("gpt_oss", apart)
	for _, stack := range stacked("gpt_oss", biases) {
		want = append(want, tensor{stack.Name + "_bias", "BF16", shape(2, stack.Shape[2]), stack.Data})
	}
	input := inOrder(apart)
	for _, b := range renamed(inOrder(biases), ".weight", ".bias") {
		input = append(input, tensor{b.Name, "BF16", b.Shape[:1], b.Data})
	}
	givenCheckpoint(t, configOfStacks("gpt_oss", 96), input)
	run(t, 0, "convert in wide --to f32")
	run(t, 0, "convert wide out --to bf16")
	hasTensors(t, "out", want...)
}
