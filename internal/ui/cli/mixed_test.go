package cli

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

const mixedFlags = "--to nvfp4 --set *.self_attn.*=fp8-channel"

// isMadeOf checks that a model has the attention of one and the rest of another.
func isMadeOf(t *testing.T, got, attention, rest map[string]tensor, isAttention string) {
	t.Helper()
	want := maps.Clone(rest)
	maps.DeleteFunc(want, func(name string, _ tensor) bool { return strings.Contains(name, isAttention) })
	for name, w := range attention {
		if strings.Contains(name, isAttention) {
			want[name] = w
		}
	}
	same(t, "tensors", got, want)
}

func TestMixedIsTwoSingleConversions(t *testing.T) {
	givenLayers(t)
	stdout, stderr := run(t, 0, "convert in out "+mixedFlags)
	matches(t, stdout+stderr, `\Atensor +shape +to +SNR`, `Converted 14 tensors from bf16 \(8 to fp8-channel, 6 to nvfp4\)\.\nWrote `)
	finds(t, "out")
	has(t, configOf(t, "out")["quantization_config"].(object), object{"format": "mixed-precision"})
	run(t, 0, "convert in fp8 --to fp8-channel")
	run(t, 0, "convert in fp4 --to nvfp4")
	isMadeOf(t, readModel(t, "out"), readModel(t, "fp8"), readModel(t, "fp4"), "self_attn")
	for _, dir := range []string{"out", "fp8", "fp4"} {
		run(t, 0, "convert --to f32", dir, dir+"-decoded")
	}
	isMadeOf(t, readModel(t, "out-decoded"), readModel(t, "fp8-decoded"), readModel(t, "fp4-decoded"), "self_attn")
}

func TestSecondPassKeepsTheFirstScheme(t *testing.T) {
	givenLayers(t)
	run(t, 0, "convert in want "+mixedFlags)
	run(t, 0, "convert in first --to fp8-channel --only *.self_attn.*")
	run(t, 0, "convert first out --set *.mlp.*=nvfp4")
	same(t, "tensors", readModel(t, "out"), readModel(t, "want"))
	finds(t, "out")
}

func TestKeptTensorChangesLayoutButNotValues(t *testing.T) {
	const attention, mlp = "model.layers.0.self_attn.o_proj.weight", firstMLP + "down_proj.weight"
	givenCheckpoint(t, llamaConfig, []tensor{weights(attention, 128, 256), weights(mlp, 128, 256)})
	run(t, 0, "convert in deepseek --to fp8-block --layout deepseek --for none")
	stdout, _ := run(t, 0, "convert deepseek out --set *mlp*=nvfp4 --json")
	same(t, "fates", fates(t, stdout), map[string]string{attention: "copied: not matched by --set", mlp: "converted"})
	got, was := readModel(t, "out"), readModel(t, "deepseek")
	same(t, "elements", got[attention], was[attention])
	same(t, "scales", got[attention+"_scale"].Data, was[attention+"_scale_inv"].Data)
	finds(t, "out")
	run(t, 0, "compare out deepseek --only "+attention)
}

func TestMixedGGUF(t *testing.T) {
	givenGGUF(t, weights("blk.0.attn_q.weight", 8, 64), weights("blk.0.attn_k.weight", 8, 64), weights("blk.0.ffn_up.weight", 32, 64))
	tensorsOf := func(flags string) map[string]tensor {
		run(t, 0, "convert in.gguf out.gguf --force "+flags)
		finds(t, "out.gguf")
		_, tensors := readGGUF(t, "out.gguf")
		return tensors
	}
	// llama.cpp fuses nothing, so q may differ from k.
	isMadeOf(t, tensorsOf("--to mxfp4 --set *attn_q*=q8_0"), tensorsOf("--to q8_0"), tensorsOf("--to mxfp4"), "attn_q")
	isMadeOf(t, tensorsOf("--to q8_0 --set *attn_q*=f16"), tensorsOf("--to f16"), tensorsOf("--to q8_0"), "attn_q")
}

func TestMixedONNX(t *testing.T) {
	givenONNX(t, 21, initializer(normal("a", 1, 64, 32)), initializer(normal("b", 1, 32, 32)), onnxNode("MatMul x a y"), onnxNode("MatMul y b z"))
	run(t, 0, "convert in.onnx out.onnx --to f16 --set a=fp8-channel")
	finds(t, "out.onnx")
	for name, target := range map[string]string{"a": "fp8-channel", "b": "f16"} {
		run(t, 0, "convert in.onnx single.onnx --force --to "+target)
		run(t, 0, "compare out.onnx single.onnx --only "+name)
		run(t, 1, "compare out.onnx in.onnx --only "+name)
	}
}

func TestSavedRecipeGivesTheSameOutput(t *testing.T) {
	givenLayers(t)
	const flags = "--to NVFP4A16 --set re:.*self_attn=FP8_DYNAMIC --skip *.1.mlp.down_proj.* --rounding stochastic --seed 7 --min-snr 5"
	run(t, 0, "convert in --dry-run --save-recipe r.json "+flags)
	same(t, "the recipe", decode[object](t, string(read(t, "r.json"))), object{
		"version": 1.0, "to": "nvfp4:search", "set": []any{object{"match": "re:.*self_attn", "to": "fp8-channel"}},
		"skip": []any{"*.1.mlp.down_proj.*"}, "layout": "compressed-tensors", "rounding": "stochastic", "seed": 7.0, "min_snr": 5.0,
	})
	stdout, _ := run(t, 0, "convert in out --recipe r.json --json")
	has(t, decode[object](t, stdout), object{"target": "nvfp4", "scale_rule": "search", "set": []any{object{"match": "re:.*self_attn", "to": "fp8-channel"}}})
	equalsSingleRun(t, flags)

	// The same decision is the same job, however it was spelled.
	check(t, os.RemoveAll("out"))
	run(t, 0, "convert in out --recipe r.json --part 0/2 --save-recipe r.json")
	run(t, 0, "convert in out --part 1/2 --save-recipe r.json "+flags)
	equalsSingleRun(t, flags)
}

func TestRecipeFlagsAreChecked(t *testing.T) {
	givenLayers(t)
	write(t, "r.json", []byte("{\n\"to\": \"nvfp4\",\n\"skip\": [\"*k_proj*\"]\n}"))
	defer unchanged(t)()
	for flags, says := range map[string]string{
		"--set nvfp4":                                     "not GLOB=TARGET",
		"--set *mlp*=nvpf4":                               "--set.*mean nvfp4",
		"--set *mlp*=keep":                                "missing --to",
		"--set mlp=nvfp4":                                 `matches no tensor.*"\*mlp\*"`,
		"--to nvfp4 --set *q_proj*=fp8-channel":           `split "model.layers.0.self_attn.\{q_proj,k_proj,v_proj\}"`,
		"--recipe r.json":                                 `r.json:3: .*split`,
		"--recipe r.json --to f16":                        "--to cannot go with --recipe",
		"--recipe absent.json":                            "absent.json",
		"--to f16 --save-recipe r.json":                   "r.json.* exists",
		"--to f16 --save-recipe in":                       "must end in .json",
		"--to f16 --save-recipe out/r.json":               "into the output",
		"--to f16 --save-recipe in/config.json --force":   "a file of the input",
		"--to nvfp4 --set *mlp*=fp8-block --layout comfy": "comfy layout cannot hold fp8-block",
	} {
		_, stderr := run(t, 2, "convert in out "+flags)
		matches(t, stderr, says)
	}
}

func TestRuleWithNoEffectWarns(t *testing.T) {
	givenLayers(t)
	_, stderr := run(t, 0, "convert in out --set *mlp*=nvfp4 --set *down_proj*=keep")
	matches(t, stderr, `\Awarning: --set "\*down_proj\*" has no effect.*\n\z`)
	_, stderr = run(t, 0, "convert in --dry-run --to f16 --only *mlp* --set *attn*=fp8-channel")
	matches(t, stderr, `\Awarning: --set "\*attn\*" has no effect.*not matched by --only.*\n\z`)
}

func TestLayoutForMeasuringIsNotSaved(t *testing.T) {
	givenLayers(t)
	stdout, _ := run(t, 0, "convert in --dry-run --to q8_0 --save-recipe r.json --json")
	has(t, decode[object](t, stdout), object{"layout": "dense"})
	_, stderr := run(t, 2, "convert in out --recipe r.json")
	matches(t, stderr, "cannot hold q8_0")
}

func TestSecondPassKeepsTheScalesOfTheCache(t *testing.T) {
	givenLayers(t)
	run(t, 0, "convert in first.safetensors --to fp8-tensor")
	run(t, 0, "convert in first --to fp8-tensor")
	tensors, _ := readSafetensors(t, "first.safetensors")
	scale, cache := filled("model.layers.0.self_attn.k_scale", "BF16", shape(1), 2), object{"num_bits": 8.0, "type": "float", "strategy": "tensor"}
	declared := configOf(t, "first")["quantization_config"].(object)
	declared["kv_cache_scheme"] = cache
	text, err := json.Marshal(declared)
	check(t, err)
	givenCheckpoint(t, llamaConfig+`, "quantization_config": `+string(text), append(slices.Collect(maps.Values(tensors)), scale))

	for out, flags := range map[string]string{"some": "--set *mlp*=nvfp4", "all": "--to nvfp4"} {
		run(t, 0, "convert in "+out+" "+flags)
		same(t, "the scale", readModel(t, out)[scale.Name], scale)
		has(t, configOf(t, out)["quantization_config"].(object), object{"kv_cache_scheme": cache})
		finds(t, out)
	}
}

func TestDensePartAloneChangesItsType(t *testing.T) {
	givenCheckpoint(t, llamaConfig, []tensor{weights(downProj, 64, 64), weights("model.norm.weight", 64)})
	run(t, 0, "convert in fp8 --to fp8-channel")
	run(t, 0, "convert fp8 out --to f16 --skip *_proj.weight")
	has(t, configOf(t, "out"), object{"torch_dtype": "float16"})
	finds(t, "out")
}
