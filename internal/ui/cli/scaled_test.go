package cli

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestInfoOfAQuantizedDirectory(t *testing.T) {
	layer := nvfp4Layer("l", 2, 0x38, 0x40)
	givenCheckpoint(t, "", layer[:1], append(denseLayer("head"), layer[1:]...))
	stdout, _ := run(t, 0, "info in")
	matches(t, stdout, `\nl.weight +nvfp4 +2x16 +22 B\nhead`, `\nnvfp4 +compressed-tensors +1 +32 +22 B\n`,
		`\ndirectory: 2 shards, 2 tensors, 40 elements, 38 B.\n`)

	stdout, _ = run(t, 0, "info in --stats --json")
	if diff := cmp.Diff(decode[any](t, `{"container": "directory", "metadata": {"format": "pt"}, "tensors": [
		{"name": "l.weight", "dtype": "nvfp4", "shape": [2, 16], "bytes": 22, "shard": "model-00001-of-00002.safetensors",
		 "layout": "compressed-tensors", "min": 0.5, "max": 6, "zeros": 0, "nan": 0, "inf": 0},
		{"name": "head.weight", "dtype": "bf16", "shape": [2, 4], "bytes": 16, "shard": "model-00002-of-00002.safetensors",
		 "min": 1, "max": 1, "zeros": 0, "nan": 0, "inf": 0}], "warnings": []}`), decode[any](t, stdout)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	stdout, _ = run(t, 0, "info in --stored")
	matches(t, stdout, `l.weight_packed +u8 +2x8`, `l.weight_scale +e4m3fn`, `4 tensors`)

	stdout, stderr := run(t, 0, "info in/model-00001-of-00002.safetensors --stats --json")
	matches(t, stdout, `"refusal": "needs .*weight_scale.*directory`)
	matches(t, stderr, `warning: .*give the model's directory`)
}

func TestFormatsListsSchemes(t *testing.T) {
	stdout, _ := run(t, 0, "formats")
	matches(t, stdout, `\nnvfp4 +4.5 +e2m1 +16 +e4m3fn, global f32 +max, search\n`, `\nfp8-block +8 +e4m3fn +128x128 +f32 +-\n`)
	stdout, _ = run(t, 0, "formats --json")
	rows := decode[[]object](t, stdout)
	i := slices.IndexFunc(rows, func(row object) bool { return row["name"] == "mxfp4" })
	has(t, rows[i], object{"kind": "scheme", "bits": 4.25, "max": 6, "element": "e2m1", "scale": "e8m0", "global_scale": false})
}

func TestCompareAcrossSchemes(t *testing.T) {
	givenCheckpoint(t, "", nvfp4Layer("l", 4, 0x38), []tensor{filled("l.input_global_scale", "F32", shape(1), 3)}, denseLayer("head"))
	dense := func(low float64) []byte {
		return safetensors(append(denseLayer("head"), filled("l.weight", "F32", shape(2, 16), low, 1.5))...)
	}
	write(t, "dense.safetensors", dense(0.25))
	run(t, 0, "compare in dense.safetensors")
	run(t, 0, "compare dense.safetensors in")
	write(t, "fp8.safetensors", safetensors(coded("l.weight", "F8_E4M3", shape(2, 16), 0x30, 0x44), filled("l.weight_scale", "F32", shape(1), 0.5)))
	run(t, 0, "compare in fp8.safetensors --only l.weight")

	write(t, "dense.safetensors", dense(0.375))
	stdout, _ := run(t, 1, "compare in dense.safetensors")
	// 10·log10((0.375² + 1.5²) / 0.125²) = 21.85
	matches(t, stdout, `l.weight +nvfp4 +f32 +16 .* 0.125 +21.8 +differs`, `--min-snr`)
	run(t, 0, "compare in dense.safetensors --min-snr 21.8")
	run(t, 1, "compare in dense.safetensors --min-snr 21.9")
}

func TestCompareOfWhatCannotBeDecoded(t *testing.T) {
	givenPair(t, fp8Layer("l", 1, nan), denseLayer("l"))
	_, stderr := run(t, 2, "compare got.safetensors want.safetensors")
	matches(t, stderr, `\Anarrow: got.safetensors: tensor "l.weight": its scale "l.weight_scale" is NaN at index 1 \[1, 0\]\n`)

	awq := []tensor{{"l.qweight", "I32", shape(1), make([]byte, 4)}, filled("l.scales", "F32", shape(1), 1)}
	givenPair(t, awq, awq)
	_, stderr = run(t, 2, "compare got.safetensors want.safetensors")
	matches(t, stderr, `AWQ.*--stored`)
	run(t, 0, "compare got.safetensors want.safetensors --stored")
}

func TestComparePage(t *testing.T) {
	givenPair(t, slices.Concat(fp8Layer("lossy", 1.25), denseLayer("same"), denseLayer("extra")),
		slices.Concat(denseLayer("lossy"), denseLayer("same"), denseLayer("lost")))
	const command = "compare got.safetensors want.safetensors --json --atol 0.1"
	plain, _ := run(t, 1, command)
	if stdout, _ := run(t, 1, command+" --report page.html"); stdout != plain {
		t.Errorf("--report changes the result from %s to %s", plain, stdout)
	}
	// The SNR of the whole is 10·log10(2 / 0.25²) = 15.05.
	matches(t, string(read(t, "page.html")), "lossy.weight", "fp8-channel", "missing from GOT", "not in WANT", "--atol 0.1", `15\.05`)
	run(t, 2, command+" --report page.html")
}
