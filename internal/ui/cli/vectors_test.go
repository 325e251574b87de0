package cli

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
)

// e2m1Magnitudes is the format's whole table, by code.
var e2m1Magnitudes = []float64{0, 0.5, 1, 1.5, 2, 3, 4, 6}

// roundToE2M1 searches the table. The format has no Inf or NaN, so saturation changes nothing.
func roundToE2M1(x float64, mode string) byte {
	if math.IsNaN(x) {
		return 0
	}
	var sign byte
	if math.Signbit(x) {
		sign = 8
	}
	x = min(math.Abs(x), 6)
	above, exact := slices.BinarySearch(e2m1Magnitudes, x)
	if exact {
		return sign | byte(above)
	}
	middle := (e2m1Magnitudes[above-1] + e2m1Magnitudes[above]) / 2
	if !map[string]bool{
		"nearest-even": x > middle || x == middle && above%2 == 0, "nearest-away": x >= middle,
		"up": sign == 0, "down": sign != 0, "odd": above%2 == 1,
	}[mode] {
		above--
	}
	return sign | byte(above)
}

func TestVectorsHoldEveryMode(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, 0, "vectors convert f32 v --to e2m1 --count 70001 --rounding up")
	raw := read(t, "v/x.bin")
	x := make([]float32, len(raw)/4)
	_, err := binary.Decode(raw, binary.LittleEndian, x)
	check(t, err)
	for _, tie := range []float32{0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 7} {
		for _, want := range []float32{tie, -tie, math.Nextafter32(tie, 0), math.Nextafter32(tie, 9)} {
			if !slices.Contains(x[:len(x)-70001], want) {
				t.Errorf("the listed inputs lack %g", want)
			}
		}
	}

	files := map[string]string{"want": "up"}
	for _, mode := range []string{"nearest-even", "nearest-away", "zero", "up", "down", "odd"} {
		files["want."+mode], files["want."+mode+".saturate"] = mode, mode
	}
	for name, mode := range files {
		packed := read(t, "v/"+name+".bin")
		for i := 0; i < len(x); i += 1 + i/1000 {
			if got, want := packed[i/2]>>(i%2*4)&15, roundToE2M1(float64(x[i]), mode); got != want || len(packed) != len(x)/2 {
				t.Fatalf("%s[%d] of %d bytes is %#x for %g, want %#x", name, i, len(packed), got, x[i], want)
			}
		}
	}
}

func TestVectorsOfEveryCode(t *testing.T) {
	t.Chdir(t.TempDir())
	stdout, _ := run(t, 0, "vectors convert f16 v.safetensors --to e5m2 --overflow saturate --json")
	matches(t, stdout, `"cases": 65536`, `"exhaustive": true`)
	tensors, metadata := readSafetensors(t, "v.safetensors")
	for code := range 1 << 16 {
		if got := binary.LittleEndian.Uint16(tensors["x"].Data[2*code:]); int(got) != code {
			t.Fatalf("x[%d] is %#x", code, got)
		}
		// An e5m2 is the high byte of an f16.
		if got := tensors["want.zero"].Data[code]; code&0x7fff <= 0x7c00 && int(got) != code>>8 {
			t.Fatalf("want.zero[%#x] is %#x", code, got)
		}
	}
	const largest = 0x7bff
	for name, want := range map[string]byte{"want.nearest-even": 0x7c, "want.nearest-even.saturate": 0x7b, "want": 0x7b} {
		if got := tensors[name]; got.DType != "F8_E5M2" || got.Data[largest] != want {
			t.Errorf("%s is %s with %#x for 65504, want %#x", name, got.DType, got.Data[largest], want)
		}
	}
	if len(tensors) != 14 || metadata["saturate"] != "true" {
		t.Errorf("%d tensors, and metadata %v", len(tensors), metadata)
	}
}

func TestVectorsFollowTheSeed(t *testing.T) {
	t.Chdir(t.TempDir())
	for folder, seed := range map[string]string{"a": "1", "b": "1", "c": "2"} {
		run(t, 0, "vectors convert f32 "+folder+" --to e5m2 --rounding stochastic --seed "+seed)
	}
	if x := read(t, "a/x.bin"); !bytes.Equal(x, read(t, "b/x.bin")) || bytes.Equal(x, read(t, "c/x.bin")) {
		t.Error("the inputs do not follow the seed")
	}
	x, want := read(t, "a/x.bin"), read(t, "a/want.bin")
	for i, got := range want {
		value := math.Float32frombits(binary.LittleEndian.Uint32(x[4*i:]))
		mode := narrow.Mode{Rounding: narrow.Stochastic, Seed: 1, Index: uint64(i)}
		if rounded, _ := narrow.Round[narrow.E5M2](float64(value), mode); got != rounded.Bits {
			t.Fatalf("want[%d] is %#x for %g, but that index draws %#x", i, got, value, rounded.Bits)
		}
	}
}

func TestVectorsBetweenAllFormats(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range formatNames() {
		run(t, 0, "vectors convert "+name+" from-"+name+" --to e3m2 --count 5")
		run(t, 0, "vectors convert f64 to-"+name+" --to "+name+" --count 5")
	}
}

func TestVectorsRefuse(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "kept/want.odd.bin", []byte(older))
	write(t, "kept.safetensors", []byte(older))
	write(t, "plain", []byte(older))
	verify := unchanged(t)
	for line, want := range map[string]string{
		"convert f32 kept --to bf16":               `want.odd.bin: the output exists; --force`,
		"convert f32 kept.safetensors --to bf16":   `the output exists; --force`,
		"convert f32 plain --to bf16 --force":      `plain is a file, but a name with no extension is for a folder`,
		"convert f32 new.safetensors --to e3m4":    `^[^;]*; for vectors, a name with no extension gives a folder`,
		"convert f32 new.npy --to f16":             `no extension gives a folder`,
		"convert f32 new":                          `missing --to`,
		"convert f32 --to bf16":                    `missing OUT`,
		"convert f33 new --to bf16":                `f33`,
		"sine f32 new --to bf16":                   `unknown function "sine".*trunc, and convert`,
		"convert f32 new --to f16 --count -1":      `--count must be`,
		"exp f16 new --to bf16":                    `--to is for convert`,
		"exp f16 new --rounding up":                `--rounding is for convert`,
		"add f16 new --rounding stochastic":        `but stochastic`,
		"convert f32 new --to nvfp4":               `narrow vectors quantize`,
		"quantize f32 new --to bf16":               `not one scheme`,
		"quantize f32 new --to mxfp4 --shape 4x40": `multiple of 32`,
		"matmul f16 new --shape 4x4":               `MxNxK`,
		"dot f16 new --shape 0x4":                  `1 or more`,
		"softmax f16 new --shape 99999x99999":      `a tensor may have`,
		"softmax f64 new":                          `too coarse`,
		"softmax f16 new --accumulate h100":        `--accumulate is for dot, matmul`,
		"matmul e4m3fn new --accumulate a100":      `has not been shown`,
		"exp f32 new":                              `up to 16 bits`,
		"exp f16 kept.safetensors":                 `the output exists; --force`,
		"convert f32 new --to f16 --overflow auto": `nonfinite or saturate`,
	} {
		_, stderr := run(t, 2, "vectors "+line)
		matches(t, stderr, want)
	}
	verify()
	if _, err := os.Stat("new"); err == nil {
		t.Error("a refusal left a folder")
	}

	_, stderr := run(t, 0, "vectors convert e2m1 kept --to f32 --force --count 5")
	matches(t, stderr, `--count has no effect`)
	if got := read(t, "kept/want.odd.bin"); len(got) != 16*4 {
		t.Errorf("--force left %q", got)
	}
}

func TestVectorsNeverJoinThoseOfAnotherSet(t *testing.T) {
	for first, leftover := range map[string]string{
		"convert e5m2 v --to e2m1": "want.down.bin", "pow e5m2 v": "y.bin", "frexp e5m2 v": "want.exponent.bin",
	} {
		t.Chdir(t.TempDir())
		run(t, 0, "vectors "+first)
		write(t, "v/got.bin", []byte(older))
		run(t, 0, "vectors "+first+" --force")
		verify := unchanged(t)
		_, stderr := run(t, 2, "vectors exp f16 v --force")
		matches(t, stderr, leftover+" belongs to other vectors")
		verify()
	}
}
