package cli

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
)

func TestEval(t *testing.T) {
	for call, want := range map[string]string{
		"exp f16 1":           "0x4170 2.71875",
		"POW bfloat16 2 -0.5": "0x3f35 0.70703125",
		"atan2pi f16 -1 0":    "0xb800 -0.5",
		"abs e2m1 -6":         "0x7 6",
		"log f16 -0":          "0xfc00 -Infinity",
		"sqrt f64 -1":         "0x7ff8000000000000 NaN",
		"nan f16 5":           "0x7e05 NaN",
		"isless f32 -inf 0":   "1",
		"LessEqual f16 1 1":   "1",
		"arcsin e2m1 1":       "0x3 1.5",
		"nan f64 -1":          "0x7fffffffffffffff NaN",
		"ilogb e5m2 512":      "9",
		"logb e5m2 512":       "0x48 8",
		"frexp e4m3fn 448":    "0x36 0.875, 9",
		"modf f16 -2.5":       "0xb800 -0.5, 0xc000 -2",
		"remquo f16 -7 2":     "0x3c00 1, -4",

		"div f16 1 3 --rounding up":               "0x3556 0.33349609375",
		"add bf16 1 0x1p-100 --rounding odd":      "0x3f81 1.0078125",
		"add e4m3fn 16 1 --rounding nearest-away": "0x59 18",
		"sub f32 1 1 --rounding down":             "0x80000000 -0",
		"gelu bf16 --bits 0x0001":                 "0x0001 9.183549615799121e-41",
		"silu f16 -inf":                           "0x8000 -0",

		// 2^n lies outside the format, and the result does not.
		"ldexp f16 0.0009765625 20":  "0x6400 1024",
		"ldexp f16 2 -25":            "0x0001 5.960464477539063e-08",
		"ldexp f16 --bits 0x0001 39": "0x7800 32768",

		// A sum in float32, and one in float64, would land on a tie.
		"fma f16 --bits 0x520b 0x00e9 0x2ff6":  "0x3001 0.1251220703125",
		"fma bf16 --bits 0x3f88 0x3f88 0x0001": "0x3f91 1.1328125",

		// The fraction would round to 1.
		"fract f16 --bits 0x8400": "0x3bff 0.99951171875, 0xbc00 -1",
		"fract bf16 -0.0001":      "0x3f7f 0.99609375, 0xbf80 -1",
	} {
		stdout, _ := run(t, 0, "eval "+call+" --json")
		var got []string
		for _, result := range decode[struct {
			Results []struct {
				Bits  string
				Value any
			}
		}](t, stdout).Results {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %v", result.Bits, result.Value)))
		}
		if got := strings.Join(got, ", "); got != want {
			t.Errorf("%s gives %s, want %s", call, got, want)
		}
	}
}

func TestEvalShowsWhatItRounded(t *testing.T) {
	stdout, _ := run(t, 0, "eval add f16 0.1 1")
	matches(t, stdout, `x +0.099975586 +0x2e66 +rounded from 0.1\n`, `y +1 +0x3c00\n`, `add +1.0996094 +0x3c66\n`)
	_, stderr := run(t, 0, "eval log e4m3fn 1000")
	matches(t, stderr, `1000 is out of range for e4m3fn, and became nan`)
}

func TestEvalWarnsOfResultsOutOfRange(t *testing.T) {
	for call, became := range map[string]string{
		"log e2m1 -1": "0", "log e2m1 0": "-6", "exp e2m3 3": "7.5", "exp e4m3fn 7": "nan", "sub e8m0 1 1": "nan",
		"div e4m3fnuz 1 0": "nan", "log ue4m3 0.5": "nan", "add mxint8 1 1": "1.984375",
		"exp e2m1 1": "", "log e4m3fn -1": "", "exp f16 100": "", "ilogb e2m1 0": "", "mul e8m0 0x1p-100 0x1p-100": "",
	} {
		if _, stderr := run(t, 0, "eval "+call); became != "" {
			matches(t, stderr, `the result is out of range for \w+, and became `+became+`\n`)
		} else if stderr != "" {
			t.Errorf("%s says %q", call, stderr)
		}
	}
}

func TestEvalRefuses(t *testing.T) {
	for line, want := range map[string]string{
		"exp":                    `missing FORMAT`,
		"sine f16 1":             `did you mean sin or sinh\? The functions are acos, .*, trunc`,
		"half_exp f16 1":         `leave the prefix out`,
		"f16 exp 1":              `FUNC comes first`,
		"exp f17 1":              `unknown format "f17"`,
		"exp f32 1":              `up to 16 bits`,
		"atan2 f16 1":            `takes two arguments, not 1: narrow eval atan2 f16 Y X`,
		"exp f16 1 2":            `takes one argument, not 2`,
		"exp f16 0x3c00":         `x of exp: .*add --bits`,
		"exp f16 -1,5":           `"-1,5" is not a number`,
		"exp e5m2 --bits 0x100":  `does not fit e5m2`,
		"exp e2m1 nan":           `e2m1 has no NaN`,
		"ldexp f16 1 0.5":        `n of ldexp: "0.5" is not a whole number`,
		"ldexp f16 1 3000000000": `not from -2147483648 to 2147483647`,
	} {
		_, stderr := run(t, 2, "eval "+line)
		matches(t, stderr, want)
	}
}

func TestVectorsOfEveryPair(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, 0, "vectors mul e2m1 v")
	x, y, want := read(t, "v/x.bin"), read(t, "v/y.bin"), read(t, "v/want.bin")
	nibble := func(packed []byte, i int) int { return int(packed[i/2] >> (i % 2 * 4) & 15) }
	for i := range 256 {
		a, b := nibble(x, i), nibble(y, i)
		product := roundToE2M1(e2m1Magnitudes[a&7]*e2m1Magnitudes[b&7], "nearest-even") | byte(a^b)&8
		if a != i/16 || b != i%16 || nibble(want, i) != int(product) || len(want) != 128 {
			t.Fatalf("case %d of %d bytes is %#x * %#x = %#x, want %#x", i, len(want), a, b, nibble(want, i), product)
		}
	}
}

func TestVectorsWithIntegers(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, line := range []string{"frexp f64 split.safetensors", "ldexp f64 a.safetensors", "ldexp f64 b.safetensors --seed 1"} {
		run(t, 0, "vectors "+line+" --count 70000")
	}
	float := func(from tensor, i int) float64 {
		return math.Float64frombits(binary.LittleEndian.Uint64(from.Data[8*i:]))
	}
	integer := func(from tensor, i int) int { return int(int32(binary.LittleEndian.Uint32(from.Data[4*i:]))) }
	same := func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) || a != a && b != b }

	split, _ := readSafetensors(t, "split.safetensors")
	a, metadata := readSafetensors(t, "a.safetensors")
	b, _ := readSafetensors(t, "b.safetensors")
	if a["y"].DType != "I32" || metadata["function"] != "ldexp" || bytes.Equal(a["x"].Data, b["x"].Data) {
		t.Errorf("y is %s, the metadata is %v, or the seed made no difference", a["y"].DType, metadata)
	}
	for i := range 70000 {
		if fraction, exponent := math.Frexp(float(split["x"], i)); !same(float(split["want"], i), fraction) || integer(split["want.exponent"], i) != exponent {
			t.Fatalf("case %d of frexp is wrong for %g", i, float(split["x"], i))
		}
		if x, n := float(a["x"], i), integer(a["y"], i); !same(float(a["want"], i), math.Ldexp(x, max(-9999, min(n, 9999)))) {
			t.Fatalf("case %d is ldexp(%g, %d) = %g", i, x, n, float(a["want"], i))
		}
	}
}

// A payload has more room in f64 than an i32 has bits.
func TestVectorsOfNaNExtendTheSign(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, 0, "vectors nan f64 v --count 20")
	x, want := read(t, "v/x.bin"), read(t, "v/want.bin")
	for i := range len(x) / 4 {
		payload := int32(binary.LittleEndian.Uint32(x[4*i:]))
		if got := binary.LittleEndian.Uint64(want[8*i:]); got != 0x7ff8<<48|uint64(payload)&(1<<51-1) {
			t.Errorf("nan(%d) = %#x", payload, got)
		}
	}
}

func TestVectorsOfEveryFunction(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range mathnames.Names() {
		run(t, 0, "vectors "+name+" e2m1 "+name+".safetensors --count 3")
	}
	// A tf32 is stored as the float32 of the same value.
	run(t, 0, "vectors recip tf32 v --count 0")
	x, want := make([]float32, len(read(t, "v/x.bin"))/4), read(t, "v/want.bin")
	_, err := binary.Decode(read(t, "v/x.bin"), binary.LittleEndian, x)
	check(t, err)
	if i := slices.Index(x, 2); i < 0 || binary.LittleEndian.Uint32(want[4*i:]) != math.Float32bits(0.5) {
		t.Errorf("2 is case %d, and its reciprocal should be 0.5", i)
	}
}
