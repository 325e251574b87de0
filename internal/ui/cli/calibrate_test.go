package cli

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// calibrated converts "in" with --calibrate, and returns the JSON's score.
func calibrated(t *testing.T, line string) object {
	t.Helper()
	stdout, _ := run(t, 0, "convert in --calibrate --no-sync --json "+line)
	return decode[object](t, stdout)["score"].(object)
}

func klOf(score any) float64 { return score.(object)["kl"].(float64) }

// givenIDs writes 10 sequences as all.npy, and the two that a calibration holds out as held.npy.
func givenIDs(t *testing.T) {
	t.Helper()
	dice, ids := rand.New(rand.NewPCG(1, 1)), make([]int64, 10*48)
	for i := range ids {
		ids[i] = dice.Int64N(40)
	}
	write(t, "all.npy", idsFile("(10, 48)", ids...))
	write(t, "held.npy", idsFile("(2, 48)", ids[8*48:]...))
}

// editWeights rewrites each tensor of "in".
func editWeights(t *testing.T, edit func(*tensor)) {
	t.Helper()
	tensors, _ := readSafetensors(t, "in/model.safetensors")
	var edited []tensor
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		edited = append(edited, tensors[name])
		edit(&edited[len(edited)-1])
	}
	write(t, "in/model.safetensors", safetensors(edited...))
}

// pad adds rows and columns of zeros to a matrix of bf16.
func (w *tensor) pad(rows, cols int64) {
	data := make([]byte, 2*rows*cols)
	for r := range w.Shape[0] {
		copy(data[2*r*cols:], w.Data[2*r*w.Shape[1]:][:2*w.Shape[1]])
	}
	w.Shape, w.Data = shape(rows, cols), data
}

// widenMLPs gives them more neurons, which are zero and so change nothing.
func widenMLPs(t *testing.T, width int64) {
	t.Helper()
	editWeights(t, func(w *tensor) {
		switch {
		case strings.Contains(w.Name, "gate_proj"), strings.Contains(w.Name, "up_proj"):
			w.pad(width, w.Shape[1])
		case strings.Contains(w.Name, "down_proj"):
			w.pad(w.Shape[0], width)
		}
	})
	config := decode[object](t, string(read(t, "in/config.json")))
	write(t, "in/config.json", []byte(strings.Replace(string(read(t, "in/config.json")),
		fmt.Sprintf(`"intermediate_size": %v`, config["intermediate_size"]), fmt.Sprintf(`"intermediate_size": %d`, width), 1)))
}

// The report's two scores must be those of the files, as `narrow score` finds them, and calibration must win.
func TestCalibrationWritesWhatItScored(t *testing.T) {
	cases := []string{
		"qwen3-moe-stacked out --to nvfp4", "gpt2 out --to nvfp4 --layout dense", "llama out.gguf --to q4_0",
		"llama out --to nvfp4", "llama out --to mxfp4", "llama out --to nvfp4 --layout modelopt", "llama out --to mxfp6-e3m2 --layout dense",
		"llama out --to fp8-tensor --layout dense", "llama out --to fp8-channel --layout dense", "llama out --to fp8-block --layout dense",
		"llama out --to nvfp4 --set *.self_attn.*=mxfp4 --set lm_head=nvfp4 --skip *.0.mlp.* --for none",
		"llama-biased out --to nvfp4", "mistral out --to nvfp4", "qwen2 out --to nvfp4", "qwen3 out --to nvfp4", "gemma2 out --to nvfp4",
		"gemma3 out --to nvfp4", "phi3 out --to nvfp4", "mixtral out --to nvfp4", "qwen3-moe out --to nvfp4 --layout dense",
		"wide out --to int4 --only *down_proj*", "wide out.gguf --to q4_k_m", "wide out.gguf --to iq4_xs", "wide out.gguf --to q6_k",
		"mixtral out.gguf --to q5_0", "mixtral out.gguf --to mxfp4", "wide out.gguf --to nvfp4", "gemma2 out.gguf --to q8_0",
	}
	if testing.Short() {
		cases = cases[:3]
	}
	tokenizer := read(t, "../../../examples/tiny-llama/tokenizer.json")
	for _, c := range cases {
		t.Run(c, func(t *testing.T) {
			name, line, _ := strings.Cut(c, " ")
			out, flags, _ := strings.Cut(line, " ")
			if givenTiny(t, strings.Replace(name, "wide", "llama", 1)); name == "wide" {
				widenMLPs(t, 256)
			}
			write(t, "in/tokenizer.json", tokenizer)
			givenIDs(t)
			got := calibrated(t, "--token-ids all.npy "+line)
			run(t, 0, "convert in --no-sync plain-"+out+" "+flags)
			for file, key := range map[string]string{out: "calibrated", "plain-" + out: "plain"} {
				stdout, _ := run(t, 0, "score --json --token-ids held.npy "+file+" in")
				if want := klOf(decode[object](t, stdout)); math.Abs(klOf(got[key])-want) > 1e-3*want {
					t.Errorf("%s scores %g, but the report has %g", file, want, klOf(got[key]))
				}
			}
			has(t, got, object{"written": "calibrated", "kl": klOf(got["calibrated"]), "calibration_tokens": 384.0, "tokens": 96.0})
			run(t, 0, "check "+out)
			same(t, "the files", files(t), slices.Sorted(slices.Values([]string{"all.npy", "held.npy", "in", out, "plain-" + out})))
		})
	}
}

// givenStories has a trained model, padded as the reference for calibration pads it.
func givenStories(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir+"/in", os.DirFS(testenv.Shared(t, "public", "weights", "stories260K-bf16"))))
	if t.Chdir(dir); testing.Short() {
		t.Skip("it takes seconds")
	}
	widenMLPs(t, 192)
}

func TestCalibrationReachesTheReference(t *testing.T) {
	givenStories(t)
	for target, reference := range map[string]float64{"nvfp4": 0.0398, "mxfp4": 0.0830} {
		if kl := klOf(calibrated(t, "--dry-run --to "+target)); kl > 1.1*reference {
			t.Errorf("%s has a KL of %g, and the reference %g", target, kl, reference)
		}
	}
}

// The digest is of this code's own output. It shows that every tier and CPU gives the same.
func TestCalibrationHasOneResult(t *testing.T) {
	givenTiny(t, "qwen3-moe")
	for _, threads := range []string{"1", "3"} {
		calibrated(t, "out --force --tokens 256 --bits 6 --activations static -j "+threads)
		same(t, "the digest", fmt.Sprintf("%.8x", sha256.Sum256(read(t, "out/model.safetensors"))), "c477b54e3d07605e")
	}
}

func TestPlainRoundingIsWrittenIfItWins(t *testing.T) {
	givenTiny(t, "llama")
	givenIDs(t)
	// Plain rounding loses nothing of weights that it has rounded before.
	run(t, 0, "convert in rounded --to mxfp4 --layout dense")
	check(t, os.RemoveAll("in"))
	check(t, os.Rename("rounded", "in"))
	stdout, stderr := run(t, 0, "convert in out --to mxfp4 --calibrate --token-ids all.npy --report page.html")
	matches(t, string(read(t, "page.html")), `KL [\d.e-]+, against 0 for plain rounding, which is chosen`)
	matches(t, stdout, `rounded plainly +0 +100\.0% +\+0\.0% +chosen`)
	matches(t, stderr, `Running on 384 tokens takes about \d+ s, [\d.]+ .iB of memory`, "no better than plain rounding")
	run(t, 0, "convert in plain --to mxfp4")
	same(t, "the weights", read(t, "out/model.safetensors"), read(t, "plain/model.safetensors"))
}

func TestAnExpertWithNoTokensIsListed(t *testing.T) {
	givenTiny(t, "mixtral")
	givenIDs(t)
	editWeights(t, func(w *tensor) {
		if strings.HasSuffix(w.Name, ".gate.weight") {
			clear(w.Data) // so every token takes the first two
		}
	})
	const third = "model.layers.0.block_sparse_moe.experts.2."
	got := calibrated(t, "out --to nvfp4 --token-ids all.npy --activations static --for vllm")
	same(t, "unseen", got["unseen"], any([]any{third + "w1.weight", third + "w3.weight", third + "w2.weight"}))
	run(t, 0, "convert in plain --to nvfp4 --for vllm")
	ours, _ := readSafetensors(t, "out/model.safetensors")
	plain, _ := readSafetensors(t, "plain/model.safetensors")
	for _, layer := range []string{"w1", "w2", "w3"} {
		for _, part := range []string{".weight_packed", ".weight_scale", ".weight_global_scale"} {
			same(t, layer+part, ours[third+layer+part], plain[third+layer+part])
		}
		const scale = ".input_global_scale"
		same(t, layer+scale, ours[third+layer+scale].Data, ours[strings.Replace(third, ".2.", ".0.", 1)+layer+scale].Data)
	}
	stdout, stderr := run(t, 0, "convert in --dry-run --to nvfp4 --calibrate --token-ids all.npy")
	matches(t, stdout, `No token reached, so rounded plainly:\s+`+third+"w1")
	matches(t, stderr, "reached by no token")
}

// The first layer's input is the embedding under a norm, which is worked out here.
func TestInputScalesCoverTheInputs(t *testing.T) {
	givenTiny(t, "llama")
	write(t, "ids.npy", idsFile("(2, 2)", 7, 9, 3, 3))
	weights, _ := readSafetensors(t, "in/model.safetensors")
	embedding, gains := valuesOf(weights["model.embed_tokens.weight"]), valuesOf(weights["model.layers.0.input_layernorm.weight"])
	var peak float64
	for _, token := range []int{7, 9} {
		var squares float64
		for _, x := range embedding[32*token:][:32] {
			squares += x * x
		}
		for i, x := range embedding[32*token:][:32] {
			peak = max(peak, math.Abs(x*gains[i])/math.Sqrt(squares/32+1e-6))
		}
	}
	for _, c := range []struct {
		flags, name, declares string
		want                  float64
	}{
		{"--to nvfp4 --activations static", "input_global_scale", `"dynamic": "local"`, 6 * 448 / (2 * peak)},
		{"--to nvfp4 --for sglang", "input_global_scale", `"dynamic": "local"`, 6 * 448 / (2 * peak)},
		{"--to nvfp4 --activations static --layout modelopt", "input_scale", `"quant_algo": "NVFP4"`, 2 * peak / (6 * 448)},
		{"--to fp8-tensor --activations static --layout modelopt --for vllm", "input_scale", `"quant_algo": "FP8"`, 2 * peak / 448},
	} {
		got := calibrated(t, "out --force --token-ids ids.npy "+c.flags)
		same(t, "the score rounds activations", len(got["activations"].([]any)), 1)
		written, _ := readSafetensors(t, "out/model.safetensors")
		for _, layer := range []string{"q_proj", "k_proj", "v_proj"} {
			scale := math.Float32frombits(binary.LittleEndian.Uint32(written["model.layers.0.self_attn."+layer+"."+c.name].Data))
			if math.Abs(float64(scale)/c.want-1) > 1e-5 {
				t.Errorf("%s: the scale of %s is %g, not %g", c.flags, layer, scale, c.want)
			}
		}
		matches(t, string(read(t, "out/config.json")), c.declares)
		if stdout, _ := run(t, 0, "check out"); strings.Contains(stdout, "calibrated input scales") {
			t.Errorf("%s: %s", c.flags, stdout)
		}
	}
	got := calibrated(t, "out --force --token-ids ids.npy --to nvfp4 --for sglang --activations dynamic")
	same(t, "the score rounds activations", len(got["activations"].([]any)), 0)
}

func TestCalibrationRefusesBeforeItWorks(t *testing.T) {
	givenTiny(t, "llama")
	givenIDs(t)
	write(t, "short.npy", idsFile("(1, 3)", 1, 2, 3))
	defer unchanged(t)()
	for flags, says := range map[string]string{
		"--to bf16 --calibrate":                                   "is for a scheme",
		"--to nvfp4 --activations static":                         "needs --calibrate",
		"--to nvfp4 --calibrate --activations fixed":              "want static or dynamic",
		"--to mxfp4 --calibrate --activations static":             "is for nvfp4 and fp8-tensor",
		"--to nvfp4 --token-ids all.npy":                          "--token-ids needs --calibrate",
		"--to nvfp4 --calibrate --token-ids all.npy --tokens 999": "has 480 tokens, fewer than the 999",
		"--to nvfp4 --calibrate --token-ids all.npy --seed 1":     "cannot go with",
		"--to nvfp4 --calibrate --token-ids short.npy":            "too few tokens",
		"--to nvfp4 --calibrate --text missing.txt":               "missing.txt",
		"--to nvfp4 --calibrate --rounding stochastic":            "--rounding cannot go",
		"--to nvfp4 --calibrate --min-snr 20":                     "--min-snr cannot go",
		"--to nvfp4 --calibrate --part 0/2":                       "--part cannot go",
		"--to nvfp4 --calibrate --only *embed* --for none":        "no linear layer",
		"--bits 5 --size 1GB":                                     "not both",
		"--bits 16":                                               "between 0 and 16",
		"--bits 5 --to f16":                                       "narrowest scheme",
		"--size 5,5GB":                                            "is not a size",
	} {
		_, stderr := run(t, 2, "convert in out "+flags)
		matches(t, stderr, says)
	}
	_, stderr := run(t, 2, "convert in/model.safetensors out.safetensors --to nvfp4 --calibrate")
	matches(t, stderr, "takes its directory")
}
