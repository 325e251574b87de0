package cli

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
)

// These tests are about results that would be wrong, or not what their name says, though the status is 0.

func normal(name string, deviation float64, sizes ...int64) tensor {
	random := rand.New(rand.NewPCG(3, 4))
	values := make([]float64, length(sizes))
	for i := range values {
		values[i] = deviation * random.NormFloat64()
	}
	return filled(name, "F32", sizes, values...)
}

func TestTensorDoesNotVanish(t *testing.T) {
	// The least e4m3fn is 2^-9, and half of that still rounds to zero.
	late := append(make([]float64, 200_000), 0x1p-10)
	kept := []tensor{
		filled("lora_B", "F32", shape(32, 8), 2e-4, -1e-4), filled("tie", "BF16", shape(4), 0x1p-10),
		filled("late", "F32", shape(200_001), late...), filled("faint", "F64", shape(2), 1e-300), normal("nearly", 3e-4, 64, 64),
	}
	converted := []tensor{
		filled("lora_A", "F32", shape(8, 32), fp4Codes...), filled("zeros", "F32", shape(8, 8), 0),
		filled("least", "F32", shape(4), 0x1.1p-10), filled("padded", "F32", shape(200_002), append(late, 1)...),
	}
	given(t, slices.Concat(kept, converted)...)
	for _, flags := range []string{"", "--no-stats", "--overflow saturate", "-j 1"} {
		stdout, stderr := convertIn(t, 0, "--to e4m3fn --force --json "+flags)
		matches(t, stderr, `too small for e4m3fn, and kept: "lora_B" and 4 other tensors`)
		got, _ := readSafetensors(t, outFile)
		for _, w := range kept {
			same(t, w.Name, got[w.Name], w)
		}
		for _, w := range converted {
			same(t, w.Name, fates(t, stdout)[w.Name], "converted")
		}
	}
	stdout, _ := convertIn(t, 0, "--to e4m3fn --force --json --rounding zero")
	same(t, "toward zero", fates(t, stdout)["least"], "copied: too small for the target")

	// A raw file could not say that its tensor was kept.
	_, stderr := run(t, 2, "convert in.safetensors out.bin --to e4m3fn --only lora_B")
	matches(t, stderr, "too small for the target.*--min-snr=-inf")
	run(t, 0, "convert in.safetensors out.bin --to e4m3fn --only lora_B --min-snr=-inf")
	same(t, "codes", read(t, "out.bin"), coded("", "", shape(256), 0, 0x80).Data)
}

func TestOneLargeValueDoesNotHideASmallTensor(t *testing.T) {
	firstRow, outlier := normal("first-row", 2e-4, 512, 1024), normal("outlier", 1e-5, 512, 1024)
	copy(firstRow.Data, filled("", "F32", shape(1024), 0x1.2p-10).Data)
	copy(outlier.Data, filled("", "F32", shape(1), 0x1.2p-10).Data)
	given(t, firstRow, outlier, normal("usual", 0.1, 8, 8))
	stdout, _ := convertIn(t, 0, "--to e4m3fn --json")
	same(t, "fates", fates(t, stdout), map[string]string{
		"first-row": "copied: too small for the target", "outlier": "copied: too small for the target", "usual": "converted",
	})
	stdout, _ = convertIn(t, 0, "--to e4m3fn --json --force --no-stats --min-snr=-inf")
	same(t, "accepted", fates(t, stdout)["outlier"], "converted")
}

func TestFaintQuantizedTensorIsDecodedWider(t *testing.T) {
	givenCheckpoint(t, llamaConfig+`, "quantization_config": {"quant_method": "compressed-tensors"}`, fp8Layer("a", 2), fp8Layer("faint", 0x1p-40))
	run(t, 0, "convert in out --to f16")
	same(t, "tensors", readModel(t, "out"), map[string]tensor{
		"a.weight": filled("a.weight", "F16", shape(2, 4), 2), "faint.weight": filled("faint.weight", "F32", shape(2, 4), 0x1p-40),
	})
	same(t, "config", configOf(t, "out"), object{"model_type": "llama", "torch_dtype": "float16"})
}

func TestSmallWeightsStayOutOfGGUFsBlocks(t *testing.T) {
	for target, deviations := range map[string][]float64{"nvfp4": {1e-4, 1e-3}, "q8_0": {1e-7}} {
		for _, deviation := range deviations {
			small := normal("small.weight", deviation, 16, 64)
			givenGGUF(t, small, normal("usual.weight", 0.02, 16, 64))
			stdout, _ := run(t, 0, "convert in.gguf out.gguf --no-stats --json --to "+target)
			same(t, target, fates(t, stdout)["usual.weight"], "converted")
			_, got := readGGUF(t, "out.gguf")
			same(t, target, got[small.Name], small)
		}
	}
}

func TestSharedScaleDoesNotZeroALayer(t *testing.T) {
	given(t, filled(firstMLP+"gate_proj.weight", "F32", shape(2, 32), 1e4), filled(firstMLP+"up_proj.weight", "F32", shape(2, 32), 1e-9))
	done := unchanged(t)
	for _, flags := range []string{"", "--no-stats", "--dry-run"} {
		_, stderr := convertIn(t, 2, "--to nvfp4 "+flags)
		matches(t, stderr, `up_proj.weight" would be all zeros in nvfp4`)
	}
	done()
	convertIn(t, 0, "--to nvfp4 --min-snr=-inf")
}

func TestKeptTensorDoesNotOverflowTheModelsType(t *testing.T) {
	givenCheckpoint(t, `"dtype": "float16", "quantization_config": {"quant_method": "compressed-tensors"}`, fp8Layer("a", 1), fp8Layer("b", 1e5))
	_, stderr := run(t, 2, "convert in out --to fp8-tensor --layout comfy --skip b.* --for none")
	matches(t, stderr, `"b.weight".*100000 is out of range for f16`)
}

func TestMereCopyIsRefused(t *testing.T) {
	givenCheckpoint(t, llamaConfig, []tensor{weights(downProj, 3, 48)}, []tensor{weights("model.norm.weight", 48)})
	write(t, inFile, safetensors(weights(downProj, 3, 48)))
	write(t, "in.gguf", ggufFile(nil, weights("a.weight", 3, 48)))
	done := unchanged(t)
	for arguments, says := range map[string]string{
		"in out --to mxfp4":                                 "rows do not fit",
		"in out --to mxfp4 --part 0/2":                      "rows do not fit",
		"in --to mxfp4 --dry-run":                           "rows do not fit",
		"in out --to fp8-block":                             "--to fp8-channel",
		"in out --to nvfp4 --skip *":                        "matched by --skip",
		"in out --to nvfp4 --min-snr 60":                    "below --min-snr",
		"in.safetensors out.safetensors --to mxfp8":         "rows do not fit",
		"in.safetensors out.bin --to e4m3fn --min-snr 60":   "below --min-snr",
		"in.safetensors out.npy --to mxint8 --layout dense": "rows do not fit",
		"in.gguf out.gguf --to q8_0":                        "rows do not fit",
	} {
		_, stderr := run(t, 2, "convert "+arguments)
		matches(t, stderr, "no tensor would be converted.*"+says)
	}
	done()
	run(t, 0, "convert in.safetensors out.npz --to bf16") // it is in the target already
}

func TestLoneShardDoesNotSplitAGlobalScale(t *testing.T) {
	gate, up := weights(firstMLP+"gate_proj.weight", 2, 32), weights(firstMLP+"up_proj.weight", 2, 32)
	givenCheckpoint(t, llamaConfig, []tensor{gate}, []tensor{up}, []tensor{weights("a.w1.weight", 2, 32), weights("a.w3.weight", 2, 32)})
	_, stderr := run(t, 2, "convert in/"+shardOf(1, 3)+" out.safetensors --to nvfp4")
	matches(t, stderr, "only part of .*gate_proj,up_proj.*give the model's directory")
	run(t, 0, "convert in/"+shardOf(3, 3)+" out.safetensors --to nvfp4")
}

func TestOutputIsNotMisread(t *testing.T) {
	given(t, filled("l.weight", "F32", shape(2, 4), 0.5), filled("l.weight_scale", "F32", shape(1), 0.25), weights("other", 2))
	_, stderr := convertIn(t, 2, "--to e4m3fn")
	matches(t, stderr, `"l.weight" would be read as codes that "l.weight_scale" scales`)
	convertIn(t, 0, "--to e4m3fn --skip l.weight")

	// Blocks of 96 and of 128 rows both give this weight two scales.
	givenCheckpoint(t, `"quantization_config": {"quant_method": "fp8", "weight_block_size": [96, 128]}`, []tensor{
		coded(downProj, "F8_E4M3", shape(130, 128), 0x3c), filled(downProj+"_scale_inv", "F32", shape(2, 1), 1, 2), weights("other", 2),
	})
	_, stderr = run(t, 2, "convert in out.safetensors --to f32 --skip *down*")
	matches(t, stderr, "cannot be decoded without the model's config")
	run(t, 0, "convert in out --to f32 --skip *down* --for none")
}

func TestValueTooLargeForItsScale(t *testing.T) {
	givenGGUF(t, filled("a.weight", "F32", shape(2, 32), 1e9))
	_, stderr := run(t, 2, "convert in.gguf out.gguf --to q8_0")
	matches(t, stderr, `in.gguf: tensor "a.weight": .*too large for q8_0.*--skip`)
}

func TestJSONHasTheWarnings(t *testing.T) {
	type document struct {
		Warnings []struct{ Code, Message string }
	}
	given(t, filled("w", "F32", shape(2, 2), 1000, nan))
	write(t, "a.comp", []byte("#version 450\n#extension GL_X : warn\nlayout(binding = 0) buffer B { float y; };\nvoid main() { y = 1; }\n"))
	write(t, "awq.safetensors", safetensors(coded("a.qweight", "U8", shape(2, 2), 1), coded("a.qzeros", "U8", shape(2), 1)))
	for command, want := range map[string][]string{
		"convert in.safetensors out.npy --to e4m3fn":       {"output", "output", "overflow", "nan"},
		"info awq.safetensors":                             {"undecodable"},
		"eval exp e2m1 6":                                  {"overflow"},
		"shader run a.comp --groups 1 --out 0=y.npy:f32:1": {"shader"},
		"compare in.safetensors in.safetensors":            {},
		"version":                                          {},
	} {
		stdout, stderr := run(t, 0, command+" --json")
		warnings := decode[document](t, stdout).Warnings
		codes := []string{}
		for _, w := range warnings {
			codes = append(codes, w.Code)
			matches(t, stderr, regexp.QuoteMeta(w.Message))
		}
		same(t, command, codes, want)
		same(t, command+" has the key", warnings != nil, true)
	}

	given(t, weights(firstMLP+"gate_proj.weight", 2, 32), weights(firstMLP+"up_proj.weight", 2, 32))
	stdout, _ := run(t, 0, "sweep in.safetensors --to nvfp4 --skip *gate* --json")
	same(t, "sweep", decode[[]document](t, stdout)[0].Warnings[0].Code, "loader")
}
