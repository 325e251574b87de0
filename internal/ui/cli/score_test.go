package cli

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// givenTiny copies one of the models that transformers has run to "in".
func givenTiny(t *testing.T, name string) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir+"/in", os.DirFS("../../infer/forward/testdata/"+name)))
	t.Chdir(dir)
}

func idsFile(shape string, ids ...int64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, ids)
	return npy(1, "<i8", "False", shape, data)
}

func scored(t *testing.T, line string) object {
	t.Helper()
	stdout, _ := run(t, 0, "score --json --tokens 128 "+line)
	return decode[object](t, stdout)
}

func TestAModelAgainstItselfScoresZero(t *testing.T) {
	givenTiny(t, "qwen3-moe")
	got := scored(t, "in in --max-kl 0")
	has(t, got, object{"kl": 0.0, "kl_stderr": 0.0, "kl_p99": 0.0, "top1": 1.0, "tokens": 128.0, "perplexity": got["original_perplexity"], "passed": true})
}

func TestScoreIsAGate(t *testing.T) {
	givenTiny(t, "llama")
	run(t, 0, "convert in out --to nvfp4")
	got := scored(t, "out in")
	same(t, "on 3 threads", scored(t, "out in -j 3"), got)
	kl := got["kl"].(float64)
	if other := scored(t, "out in --seed 1")["kl"].(float64); other == kl || !(kl > 0 && kl < got["kl_p99"].(float64)) {
		t.Errorf("two seeds give %v and %v", got, other)
	}
	stdout, _ := run(t, 1, fmt.Sprintf("score out in --tokens 128 --max-kl %g", kl*0.99))
	matches(t, stdout, `KL divergence +0\.\d+ ± `, `top-1 +\d`, `perplexity +\d`, `The loss is `, `128 tokens in 1 sequence, that the original wrote`, `Failed: `)
	run(t, 0, fmt.Sprintf("score out in --tokens 128 --max-kl %g", kl*1.01))
}

// With a single part changed, that part's KL is the whole model's, and all others have none.
func TestByLayerFindsThePartThatLost(t *testing.T) {
	givenTiny(t, "llama")
	run(t, 0, "convert in out --to nvfp4 --only *.1.mlp.*")
	got := scored(t, "out in --by-layer")
	parts := got["layers"].([]any)
	same(t, "parts", len(parts), 6)
	for _, part := range parts {
		want := any(0.0)
		if part := part.(object); part["layer"] == 1.0 && part["part"] == "mlp" {
			want = got["kl"]
		}
		has(t, part.(object), object{"kl": want})
	}
	stdout, _ := run(t, 0, "score out in --tokens 64 --by-layer")
	matches(t, stdout, `(?m)^1 +0 +0\.\d+ +100\.0% +#+$`)
}

func TestSweepScoresWhatConvertWouldWrite(t *testing.T) {
	givenTiny(t, "qwen3-moe-stacked")
	stdout, _ := run(t, 0, "sweep in --score --tokens 128 --to nvfp4,fp8-channel,fp8-tensor --json --report page.html")
	var kls []float64
	for _, outcome := range decode[[]object](t, stdout) {
		target := outcome["target"].(string)
		run(t, 0, "convert in --to "+target, target)
		has(t, scored(t, target+" in"), object{"kl": outcome["kl"], "activations": outcome["activations"]})
		same(t, target+" rounds activations", len(outcome["activations"].([]any)) > 0, target != "nvfp4")
		kls = append(kls, outcome["kl"].(float64))
	}
	if len(kls) != 3 || !slices.IsSorted(kls) {
		t.Errorf("the KLs are %v", kls)
	}
	matches(t, string(read(t, "page.html")), `"kl":0\.`)
	matches(t, string(read(t, "page.html")), `"scored on","128 tokens".*"KL of fp8-channel","includes quantized activations"`)
	stdout, _ = run(t, 0, "sweep in --score --tokens 64 --to mxfp4,fp8-channel")
	matches(t, strings.Join(strings.Fields(stdout), " "), "That of fp8-channel includes quantized activations")
	run(t, 0, "sweep in --score --tokens 64 --to f16,nvfp4 --layout modelopt")
	_, stderr := run(t, 2, "sweep in --tokens 128")
	matches(t, stderr, "--tokens is for --score")
}

func TestSweepRanksLastATargetThatConvertsNothing(t *testing.T) {
	givenTiny(t, "llama")
	stdout, _ := run(t, 0, "sweep in --score --tokens 64 --to fp8-block,fp8-channel --json")
	outcomes := decode[[]object](t, stdout)
	has(t, outcomes[0], object{"target": "fp8-channel"})
	has(t, outcomes[1], object{"target": "fp8-block", "tensor_count": 0.0, "kl": 0.0})
}

func TestScoreRefusesBeforeItWorks(t *testing.T) {
	other, err := os.Getwd()
	check(t, err)
	givenTiny(t, "llama")
	for _, name := range []string{"mistral", "llama-biased"} {
		check(t, os.CopyFS(name, os.DirFS(other+"/../../infer/forward/testdata/"+name)))
	}
	write(t, "llama-biased/config.json", []byte(strings.Replace(string(read(t, "in/config.json")), `"num_hidden_layers": 2`, `"num_hidden_layers": 1`, 1)))
	write(t, "big.npy", idsFile("(1, 3)", 1, 2, 40))
	write(t, "padded.npy", idsFile("(2, 2)", 1, 2, 3, -100))
	write(t, "long.npy", idsFile("(1, 257)", make([]int64, 257)...))
	write(t, "floats.npy", npy(1, "<f4", "False", "(1, 2)", make([]byte, 8)))
	write(t, "text.txt", []byte("Some words."))
	write(t, "latin.txt", []byte("one\ncaf\xe9 au lait"))
	for line, says := range map[string]string{
		"mistral in":                              "mistral is not a form of in: its architecture is mistral, and not llama",
		"llama-biased in":                         "its number of layers is 1, and not 2",
		"in/model.safetensors in":                 "takes its directory",
		"in in --token-ids big.npy":               "token 2 of sequence 0 is 40, but the model has 40",
		"in in --token-ids padded.npy":            "token 1 of sequence 1 is negative",
		"in in --token-ids long.npy":              "257 tokens, but the model takes at most 256",
		"in in --token-ids floats.npy":            "token ids are integers",
		"in in --token-ids big.npy --tokens 64":   "has 3 tokens, fewer than the 64",
		"in in --token-ids big.npy --text in.txt": "not both",
		"in in --text text.txt":                   "has no tokenizer.json",
		"in in --text latin.txt":                  "latin.txt: line 2 is not text in UTF-8",
		"in in --tokens 3":                        "from 64 to",
	} {
		_, stderr := run(t, 2, "score "+line)
		matches(t, strings.Join(strings.Fields(stderr), " "), says)
	}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))
	_, stderr := run(t, 2, "score in in --tokens 16000000")
	matches(t, stderr, `takes about [\d.]+ GiB of memory, but there is only 1.0 GiB`)
}

func TestScoreNamesTheLayerThatGivesNaN(t *testing.T) {
	givenTiny(t, "llama")
	check(t, os.CopyFS("out", os.DirFS("in")))
	var tensors []tensor
	for name, w := range readModel(t, "in") {
		if name == "model.layers.1.mlp.up_proj.weight" {
			w = filled(name, "BF16", w.Shape, math.NaN())
		}
		tensors = append(tensors, w)
	}
	write(t, "out/model.safetensors", safetensors(tensors...))
	_, stderr := run(t, 2, "score out in --tokens 64")
	matches(t, stderr, "out: the mlp of layer 1 gives NaN or Inf")
}
