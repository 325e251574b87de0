package cli

import (
	"encoding/binary"
	"math/rand/v2"
	"os/exec"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

func givenArchitecture(t *testing.T, architecture string, tensors ...tensor) {
	t.Helper()
	text := func(s string) string {
		return string(binary.LittleEndian.AppendUint64([]byte{8, 0, 0, 0}, uint64(len(s)))) + s
	}
	t.Chdir(t.TempDir())
	write(t, "in.gguf", ggufFile(ggufKeys{"general.architecture": text(architecture), "clip.projector_type": text("mlp")}, tensors...))
}

// The expected values are what llama.cpp build 9222 does when that one tensor of a model has the type.
func TestGGUFOperatorsDecideTypes(t *testing.T) {
	matrix := shape(2, 64)
	for _, c := range []struct {
		architecture, name string
		shape              []int64
		from, to, want     string
	}{
		{"llama", "blk.0.attn_q.weight", matrix, "F32", "q8_0", "loads"},
		{"llama", "blk.0.attn_norm.weight", shape(64), "F32", "f16", "fails"},
		{"llama", "blk.0.attn_norm.weight", shape(64), "F16", "f32", "loads"},
		{"llama", "blk.0.attn_q.bias", shape(64), "F32", "bf16", "fails"},
		{"llama", "rope_freqs.weight", shape(64), "F32", "f16", "fails"},
		{"llama", "blk.0.ffn_gate_inp.weight", matrix, "F32", "f16", "loads"},
		{"qwen2moe", "blk.0.ffn_gate_inp_shexp.weight", shape(64), "F32", "f16", "loads"},
		{"chameleon", "blk.0.attn_q_norm.weight", matrix, "F32", "q8_0", "fails"},
		{"gpt-oss", "blk.0.ffn_up_exps.bias", matrix, "F32", "f16", "fails"},
		{"gpt2", "position_embd.weight", matrix, "F32", "q8_0", "loads"},
		{"mamba", "blk.0.ssm_a", matrix, "F32", "f16", "fails"},
		{"mamba", "blk.11.ssm_conv1d.weight", matrix, "F32", "f16", "fails"},
		{"lfm2", "blk.0.shortconv.conv.weight", matrix, "F32", "bf16", "fails"},
		{"rwkv6", "blk.0.time_mix_first.weight", matrix, "F32", "f16", "wrong"},
		{"wavtokenizer-dec", "posnet.0.conv1.weight", shape(2, 2, 3), "F16", "f32", "fails"},
		{"wavtokenizer-dec", "convnext.0.pw1.weight", matrix, "F32", "bf16", "loads"},
	} {
		givenArchitecture(t, c.architecture, filled(c.name, c.from, c.shape), filled("output.weight", "F32", matrix))
		line := "in.gguf --set " + c.name + "=" + c.to + " --set output.weight=f16"
		same(t, line, agreedStatus(t, "llama.cpp", line, "out.gguf"), c.want)

		stdout, _ := run(t, 0, "convert --force --json "+line, "out.gguf")
		fate := "converted"
		if c.want != "loads" {
			fate = "copied: its operator does not take the type"
		}
		same(t, line, fates(t, stdout)[c.name], fate)
		same(t, line, statusIn(t, "llama.cpp", stdout), "loads")
	}
}

func TestGGUFProjectorKeepsItsConvolutions(t *testing.T) {
	givenArchitecture(t, "clip", filled("v.blk.0.attn_q.weight", "F32", shape(2, 64)), filled("mm.2.weight", "F32", shape(2, 64)),
		filled("mm.0.weight", "F16", shape(2, 2, 2, 64)), filled("a.conv1d.1.weight", "F16", shape(2, 2, 64)), filled("resampler.query.weight", "F32", shape(2, 64)))
	for _, target := range []string{"bf16", "q8_0"} {
		stdout, _ := run(t, 0, "convert in.gguf out.gguf --force --json --only * --to", target)
		same(t, target, fates(t, stdout), map[string]string{
			"v.blk.0.attn_q.weight": "converted", "mm.2.weight": "converted", "mm.0.weight": "copied: its operator does not take the type",
			"a.conv1d.1.weight": "copied: one that llama.cpp never converts", "resampler.query.weight": "copied: its operator may not take the type",
		})
		same(t, target, statusIn(t, "llama.cpp", stdout), "loads")
	}
}

func TestLlamaCppVerdictsOnArchitectures(t *testing.T) {
	for architecture, want := range map[string]string{"gemma": "fails", "bert": "loads", "flux": "unknown", "": ""} {
		givenArchitecture(t, architecture, filled("token_embd.weight", "F32", shape(2, 64)))
		same(t, architecture, agreedStatus(t, "llama.cpp", "in.gguf --to nvfp4 --only token_embd.weight", "out.gguf"), want)
		if want == "fails" {
			_, stderr := run(t, 2, "convert in.gguf out.gguf --force --to nvfp4 --only token_embd.weight")
			matches(t, stderr, `llama.cpp fails to run it: "token_embd.weight" is the output head too.*--to mxfp4`)
		}
	}
}

func TestGGUFKeepsWhatNeedsAGlobalScale(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	gaussian := func(name string, sigma, outlier float64) tensor {
		values := make([]float64, 256*256)
		for i := range values {
			values[i] = float64(float32(sigma * random.NormFloat64()))
		}
		values[1000] = outlier
		return filled(name, "F32", shape(256, 256), values...)
	}
	givenArchitecture(t, "llama", gaussian("usual.weight", 0.02, 0), gaussian("low.weight", 0.004, 0), gaussian("small.weight", 1e-3, 0),
		gaussian("faint.weight", 1e-4, 0), gaussian("small.spiked.weight", 1e-3, 0.125), gaussian("faint.spiked.weight", 1e-4, 0.03125))
	stdout, _ := run(t, 0, "convert in.gguf out.gguf --to nvfp4 --no-stats --json")
	const kept = "copied: too small for the target"
	same(t, "fates", fates(t, stdout), map[string]string{
		"usual.weight": "converted", "low.weight": "converted",
		"small.weight": kept, "faint.weight": kept, "small.spiked.weight": kept, "faint.spiked.weight": kept,
	})
	run(t, 0, "compare out.gguf in.gguf --min-snr 17")
}

func TestLlamaCppAgreesWithItsVerdicts(t *testing.T) {
	bench := testenv.Program(t, "llama-bench")
	t.Setenv("GGML_NO_BACKTRACE", "1")
	givenSamples(t, "gguf")
	for flags, want := range map[string]string{
		"--to q8_0 --set *norm*=f16":            "loads",
		"--set *=bf16":                          "loads",
		"--to q8_0 --set *norm*=f16 --for none": "fails",
	} {
		stdout, _ := run(t, 0, "convert llama-bf16.gguf out.gguf --force --json "+flags)
		same(t, flags, statusIn(t, "llama.cpp", stdout), want)
		output, err := exec.Command(bench, "-m", "out.gguf", "-p", "8", "-n", "2", "-r", "1", "-t", "1").CombinedOutput()
		if (err == nil) != (want == "loads") {
			t.Errorf("%s: %v\n%s", flags, err, output)
		}
	}
}
