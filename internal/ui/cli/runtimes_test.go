package cli

import (
	"os"
	"strings"
	"testing"
)

func statusesOf(t *testing.T, stdout string) object {
	t.Helper()
	statuses := object{}
	for name, verdict := range decode[object](t, stdout)["runtimes"].(object) {
		statuses[name] = verdict.(object)["status"]
	}
	return statuses
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// transformers drops the global scale of experts, so the form that is right everywhere has scales of 1.
func TestTheDefaultFormIsRightEverywhere(t *testing.T) {
	givenTiny(t, "qwen3-moe")
	const scale = "model.layers.1.mlp.experts.0.down_proj.weight_global_scale"
	stdout, _ := run(t, 0, "convert in out --to nvfp4 --json")
	has(t, statusesOf(t, stdout), object{"transformers": "loads", "vllm": "loads"})
	same(t, "the global scale", valuesOf(readModel(t, "out")[scale]), []float64{1})

	for _, choice := range []string{"vllm", "none"} {
		stdout, _ = run(t, 0, "convert in --to nvfp4 --json --for "+choice, choice)
		has(t, statusesOf(t, stdout), object{"transformers": "wrong", "vllm": "loads"})
		checked, _ := run(t, 0, "check --json", choice)
		same(t, "check's verdicts", statusesOf(t, checked), statusesOf(t, stdout))
	}
	stdout, _ = run(t, 1, "check none --for vllm,transformers")
	matches(t, oneLine(stdout), `runtime: .*transformers.*drops the global scale`, `Loads in vllm`, `Computes garbage in transformers`)
}

func TestARefusalNamesWhatWorks(t *testing.T) {
	givenTiny(t, "mixtral")
	_, stderr := run(t, 2, "convert in out --to mxfp8 --for transformers")
	matches(t, oneLine(stderr), `transformers fails to run it: it cannot decode experts in mxfp8`, `--for vllm writes a form`,
		`--to fp8-channel or \S+ would work`, `--for none writes it`)
	absent(t, "out")
	run(t, 0, "convert in for-vllm --to mxfp8 --for vllm")
	run(t, 0, "convert in nearest --to fp8-channel --for transformers")
	run(t, 0, "convert in --to mxfp8 --for transformers --dry-run")

	_, stderr = run(t, 2, "convert in out --to fp8-channel --set *embed_tokens.weight=fp8-channel")
	matches(t, oneLine(stderr), `--to fp8-channel or \S+, without --set, would work`)
	_, stderr = run(t, 2, "convert in out --to nvfp4 --for llama.cpp")
	matches(t, oneLine(stderr), `llama.cpp fails to run it: it reads only`)
	_, stderr = run(t, 2, "convert in out --to nvfp4 --for tensorflow")
	matches(t, oneLine(stderr), `unknown runtime "tensorflow"; want transformers, vllm`)
}

func TestAnUnknownArchitectureIsWritten(t *testing.T) {
	givenTiny(t, "llama")
	write(t, "in/config.json", []byte(strings.NewReplacer(`"llama"`, `"novel"`, "LlamaFor", "NovelFor").Replace(string(read(t, "in/config.json")))))
	stdout, _ := run(t, 0, "convert in out --to nvfp4 --json")
	same(t, "the verdicts", statusesOf(t, stdout), object{"transformers": "unknown", "vllm": "unknown", "sglang": "unknown"})
}

func TestABareFileMakesNoClaimUnlessBesideAConfig(t *testing.T) {
	givenTiny(t, "llama")
	stdout, _ := run(t, 0, "convert in/model.safetensors bare.safetensors --to fp8-channel --json")
	if verdicts, _ := decode[object](t, stdout)["runtimes"].(object); len(verdicts) > 0 {
		t.Errorf("a bare file has the verdicts %v", verdicts)
	}
	check(t, os.Mkdir("beside", 0o777))
	write(t, "beside/config.json", read(t, "in/config.json"))
	_, stderr := run(t, 2, "convert in/model.safetensors beside/model.safetensors --to fp8-channel")
	matches(t, oneLine(stderr), `computes garbage: the config beside the file does not declare its scales`)
}

// from_pretrained looks for a few names, while vLLM takes any *.safetensors.
func TestVerdictsGoByTheNamesOfFiles(t *testing.T) {
	for name, want := range map[string]object{
		"foo.safetensors":          {"transformers": "fails", "vllm": "loads", "sglang": "loads"},
		"model.fp16.safetensors":   {"transformers": "loads", "vllm": "loads", "sglang": "loads"},
		"model.sft":                {"transformers": "fails", "vllm": "fails", "sglang": "fails"},
		"consolidated.safetensors": {"vllm": "unknown", "sglang": "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			givenTiny(t, "llama")
			check(t, os.Rename("in/model.safetensors", "in/"+name))
			stdout, _ := run(t, 0, "convert in out --to fp8-channel --for none --json")
			same(t, "convert's verdicts", statusesOf(t, stdout), want)
			stdout, _ = run(t, 0, "check out --json")
			same(t, "check's verdicts", statusesOf(t, stdout), want)
		})
	}
}

func TestAnOutputUnderAnOddNameIsRightOnceRenamed(t *testing.T) {
	givenTiny(t, "qwen3-moe")
	check(t, os.Rename("in/model.safetensors", "in/foo.safetensors"))
	stdout, _ := run(t, 0, "convert in out --to nvfp4")
	matches(t, oneLine(stdout), `Fails in transformers: it does not look for "foo.safetensors", so rename that to model.safetensors`)
	check(t, os.Rename("out/foo.safetensors", "out/model.safetensors"))
	run(t, 0, "check out --for transformers")
}

// SGLang 1.0.1 gives these no quant_config in models/kimi_k3.py.
func TestKimisLatentProjectionsStayDense(t *testing.T) {
	const latent = "model.layers.0.block_sparse_moe.routed_expert_up_proj.weight"
	givenCheckpoint(t, `"model_type": "kimi_linear"`, []tensor{weights(downProj, 64, 64), weights(latent, 64, 64)})
	run(t, 0, "convert in out --to fp8-channel")
	same(t, latent, readModel(t, "out")[latent], readModel(t, "in")[latent])
}

// The loaders in models/gpt2.py of both servers transpose only the tensors that end in ".weight".
func TestServersMisreadAQuantizedConv1D(t *testing.T) {
	givenCheckpoint(t, `"model_type": "gpt2"`, []tensor{weights("h.0.attn.c_proj.weight", 64, 64), weights("h.0.mlp.c_fc.weight", 64, 128)})
	for layer, want := range map[string]string{"c_proj": "wrong", "c_fc": "fails"} {
		stdout, _ := run(t, 0, "convert in --dry-run --json --to fp8-channel --for none --only *"+layer+".weight")
		has(t, statusesOf(t, stdout), object{"vllm": want, "sglang": want})
	}
}

func TestARecipeKeepsItsRuntimes(t *testing.T) {
	givenTiny(t, "qwen3-moe")
	run(t, 0, "convert in first --to nvfp4 --for vllm --save-recipe recipe.json")
	run(t, 0, "convert in again --recipe recipe.json")
	same(t, "the tensors", readModel(t, "again"), readModel(t, "first"))
}
