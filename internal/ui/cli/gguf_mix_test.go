package cli

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// noisy returns a matrix of normal values.
func noisy(name string, rows, cols int64, sigma float64) tensor {
	random, values := rand.New(rand.NewPCG(uint64(len(name)), 2)), make([]float64, rows*cols)
	for i := range values {
		values[i] = sigma * random.NormFloat64()
	}
	return filled(name, "F32", shape(rows, cols), values...)
}

// A sketch has what llama-quantize reads of a model. Each matrix has only two rows.
type sketch struct {
	architecture                       string
	layers, heads, valueHeads, experts uint32
	cols                               int64
	outer, inner                       string // the names of the matrices outside the layers, and in each
	mixes                              string
}

func (s sketch) write(t *testing.T) {
	t.Helper()
	const epsilon = "\x06\x00\x00\x00\xac\xc5\x27\x37"
	keys := ggufKeys{"general.architecture": string(binary.LittleEndian.AppendUint64([]byte{8, 0, 0, 0}, uint64(len(s.architecture)))) + s.architecture}
	for name, value := range map[string]string{
		"block_count": ggufNumber(s.layers), "context_length": ggufNumber(64), "embedding_length": ggufNumber(256), "vocab_size": ggufNumber(2),
		"attention.head_count": ggufNumber(s.heads), "attention.head_count_kv": ggufNumber(s.valueHeads),
		"expert_count": ggufNumber(s.experts), "expert_used_count": ggufNumber(min(s.experts, 2)),
		"attention.layer_norm_rms_epsilon": epsilon, "attention.layer_norm_epsilon": epsilon,
	} {
		keys[s.architecture+"."+name] = value
	}
	var tensors []tensor
	for name := range strings.FieldsSeq(s.outer) {
		tensors = append(tensors, noisy(name+".weight", 2, s.cols, 0.02))
	}
	for layer := range s.layers {
		for name := range strings.FieldsSeq(s.inner) {
			tensors = append(tensors, noisy(fmt.Sprintf("blk.%d.%s.weight", layer, name), 2, s.cols, 0.02))
		}
	}
	// The order of a file must not matter, and this one has layer 10 before layer 2.
	slices.SortFunc(tensors, func(a, b tensor) int { return strings.Compare(a.Name, b.Name) })
	write(t, "in.gguf", ggufFile(keys, tensors...))
}

func typesIn(t *testing.T, path string) map[string]string {
	t.Helper()
	keys, tensors := readGGUF(t, path)
	types := map[string]string{"file type": keys["general.file_type"], "version": keys["general.quantization_version"]}
	for name, w := range tensors {
		types[name] = w.DType
	}
	return types
}

func TestGGUFMixesAreThoseOfLlamaQuantize(t *testing.T) {
	program := testenv.Program(t, "llama-quantize")
	quantize := func(arguments ...string) {
		t.Helper()
		if output, err := exec.Command(program, append(arguments, "1")...).CombinedOutput(); err != nil {
			t.Fatalf("llama-quantize %q: %v\n%s", arguments, err, output)
		}
	}
	t.Chdir(t.TempDir())
	const llama, both = "attn_q attn_k attn_v attn_output ffn_up ffn_down", "token_embd output"
	for n, s := range []sketch{
		{"llama", 17, 8, 2, 0, 256, both, llama, "q4_0 q5_0 q5_1 iq4_nl iq4_xs q4_k_s q4_k_m q5_k_s q5_k_m q6_k"},
		{"llama", 9, 4, 2, 0, 288, "token_embd", llama, "q4_0 iq4_xs q4_k_m q5_k_m"},
		{"llama", 2, 4, 4, 0, 48, "", llama, "q4_k_m"}, // llama-quantize fails on a head that fits no blocks
		{"llama", 8, 4, 4, 8, 256, both, "attn_k attn_v attn_output ffn_gate_inp ffn_down_exps ffn_down_shexp", "q4_0 iq4_xs q4_k_m"},
		{"llama", 80, 4, 2, 0, 256, both, "attn_v", "q4_k_m"},
		{"gpt2", 12, 4, 4, 0, 256, "token_embd position_embd", "attn_qkv ffn_down", "q4_k_m q5_k_m"},
		{"falcon", 32, 4, 1, 0, 256, both, "attn_qkv ffn_down", "q4_k_s q4_k_m"},
	} {
		s.write(t)
		for mix := range strings.FieldsSeq(s.mixes) {
			run(t, 0, "convert in.gguf out.gguf --force --no-sync --to", mix)
			quantize("in.gguf", "theirs.gguf", mix)
			same(t, fmt.Sprint(mix, " of ", s), typesIn(t, "out.gguf"), typesIn(t, "theirs.gguf"))
			if n > 0 {
				continue
			}
			// What ggml decodes from our blocks is what we do.
			quantize("--allow-requantize", "out.gguf", "decoded.gguf", "F32")
			run(t, 0, "compare out.gguf decoded.gguf")
			run(t, 0, "compare decoded.gguf in.gguf --min-snr 20")
		}
	}
}

func TestGGUFRulesNameOneTypeOrAMix(t *testing.T) {
	t.Chdir(t.TempDir())
	sketch{"llama", 1, 4, 4, 0, 256, "token_embd output", "attn_v ffn_down", ""}.write(t)
	for flags, want := range map[string]string{ // attn_v, ffn_down, output and token_embd
		"--to q4_0":                              "Q4_0 Q4_0 Q6_K Q4_0",
		"--set *=q4_0":                           "Q4_0 Q4_0 Q4_0 Q4_0",
		"--to Q4_K_M --set *.ffn_down.*=iq4_xs":  "Q6_K IQ4_XS Q6_K Q4_K",
		"--to q8_0 --set blk.*=q5_k_m":           "Q6_K Q6_K Q8_0 Q8_0",
		"--to q4_k_m --set output.weight=keep":   "Q6_K Q6_K F32 Q4_K",
		"--to q4_k_m --skip blk.* --min-snr=-90": "F32 F32 Q6_K Q4_K",
	} {
		run(t, 0, "convert in.gguf out.gguf --force --no-sync "+flags)
		_, tensors := readGGUF(t, "out.gguf")
		var got []string
		for _, name := range slices.Sorted(maps.Keys(tensors)) {
			got = append(got, tensors[name].DType)
		}
		same(t, flags, strings.Join(got, " "), want)
	}
	stdout, _ := run(t, 0, "sweep in.gguf --to q4_0,q4_k_m,mxfp4")
	matches(t, stdout, "All are tried as GGUF, since only that holds q4_0")
	matches(t, stdout, `q4_k_m +6\.05`) // three matrices in 210 bytes a block, and one in 144
}

func TestGGUFIntegerTilesGoToTheirPlaces(t *testing.T) {
	givenGGUF(t, noisy("wide.weight", 2, 1025*256, 1), noisy("tall.weight", 1100, 256, 1))
	run(t, 0, "convert in.gguf one.gguf --no-sync --to q6_k -j 1")
	run(t, 0, "convert in.gguf out.gguf --no-sync --to q6_k -j 3 --no-stats")
	same(t, "bytes", string(read(t, "out.gguf")) == string(read(t, "one.gguf")), true)
	run(t, 0, "compare out.gguf in.gguf --min-snr 35")
}

func TestGGUFIntegerLimits(t *testing.T) {
	large := make([]float64, 512)
	large[300] = -1e9
	givenGGUF(t, noisy("usual.weight", 2, 256, 0.02), noisy("faint.weight", 2, 256, 1e-9), filled("zeros.weight", "F32", shape(2, 256), 0),
		filled("large.weight", "F32", shape(2, 256), large...), filled("nan.weight", "F32", shape(2, 256), 1, nan))
	stdout, _ := run(t, 0, "convert in.gguf out.gguf --to q4_k --skip large.* --skip nan.* --json")
	got := fates(t, stdout)
	same(t, "fates", []string{got["usual.weight"], got["zeros.weight"], got["faint.weight"]},
		[]string{"converted", "converted", "copied: too small for the target"})
	defer unchanged(t)()
	for line, pattern := range map[string]string{
		"out.gguf --to q4_k --skip nan.*":          `"large.weight", index 300 \[1, 44\]: .* is out of range for q4_k`,
		"out.gguf --to q6_k --skip large.*":        `"nan.weight", index 1 \[0, 1\]: NaN .* in q6_k`,
		"out.safetensors --to q4_k_m":              `only GGUF holds q4_k_m`,
		"out.gguf --to q4_0 --layout dense":        `only GGUF holds q4_0`,
		"out.gguf --to q4_0:max":                   `takes no scale rule`,
		"out.gguf --to q4_0 --scale-rule max":      `takes no scale rule`,
		"out.gguf --to q4_0 --rounding stochastic": `--rounding is not for q4_0`,
		"out.gguf --to q4_0 --overflow saturate":   `q4_0 scales values into range`,
		"out.gguf --to Q3_K_M":                     `does not write GGUF's Q3_K_M; it writes q4_0, `,
		"out.gguf --to q4km":                       `did you mean q4_k`,
	} {
		_, stderr := run(t, 2, "convert --force in.gguf "+line)
		matches(t, stderr, pattern)
	}
}
