package cli

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

const compareBoth = "compare got.safetensors want.safetensors "

type comparisonDocument struct {
	Equal   bool
	Tensors []struct {
		Name, Problem string
		Equal         bool
		Mismatches    int
		NonFinite     int `json:"non_finite"`
		MaxULP        any `json:"max_ulp"`
		MaxAbsError   any `json:"max_abs_error"`
		SNR           any `json:"snr_db"`
		Allowed       map[string]int
		Worst         map[string]int
		First         []struct {
			Index     int
			Got, Want json.RawMessage
		}
	}
}

func givenPair(t *testing.T, got, want []tensor) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "got.safetensors", safetensors(got...))
	write(t, "want.safetensors", safetensors(want...))
}

func compareJSON(t *testing.T, status int, flags string) comparisonDocument {
	t.Helper()
	stdout, _ := run(t, status, compareBoth+flags+" --json")
	doc := decode[comparisonDocument](t, stdout)
	if doc.Equal != (status == 0) {
		t.Errorf("status %d with:\n%s", status, stdout)
	}
	return doc
}

// stored returns a tensor of one dimension with the given little-endian words.
func stored[T uint8 | uint16 | uint32 | uint64 | int8 | int64 | float32 | float64](dtype string, words ...T) []tensor {
	data, _ := binary.Append([]byte{}, binary.LittleEndian, words)
	return []tensor{{"w", dtype, shape(int64(len(words))), data}}
}

func TestCompareTolerances(t *testing.T) {
	f16 := func(codes ...uint16) []tensor { return stored("F16", codes...) }
	complex64s := func(parts ...float32) []tensor { return []tensor{{"w", "C64", shape(1), stored("", parts...)[0].Data}} }
	for _, test := range []struct {
		name       string
		got, want  []tensor
		pass, fail []string
	}{
		{"one step", f16(0x3c01), f16(0x3c00),
			[]string{"--ulp 1", "--atol 0.001", "--rtol 0.001", "--min-snr 60", "--min-snr 60 --ulp 1"},
			[]string{"", "--ulp 0.9", "--atol 0.0009", "--rtol 0.0009", "--min-snr 61", "--min-snr 61 --ulp 1", "--min-snr 60 --ulp 0.5",
				"--min-snr 60 --ulp 0", "--min-snr 60 --atol 0"}},
		{"steps are those of GOT", f16(0x3c00), stored[float32]("F32", 1+0x1p-11), []string{"--ulp 0.5"}, []string{"", "--ulp 0.4"}},
		{"two formats", f16(0x3e00, 0x7c00), stored[uint8]("F8_E5M2", 0x3e, 0x7c), []string{""}, nil},
		{"zeros", f16(0), f16(0x8000), []string{"--allow signed-zero", "--atol 1e-9", "--min-snr 99"}, []string{"", "--ulp 1", "--allow flush"}},
		{"both allowances", f16(0, 0), f16(0x8000, 9), []string{"--allow signed-zero,flush", "--allow flush --allow signed-zero"},
			[]string{"--allow signed-zero"}},
		{"NaNs", f16(0x7e00), f16(0xfc01), []string{""}, []string{"--nan-bits", "--nan-bits --min-snr 1"}},
		{"NaN for a number", f16(0x7e00, 0x3c00), f16(0, 0x3c00), nil, []string{"--atol 1e99", "--min-snr -99"}},
		{"Inf for the largest", f16(0x7c00), f16(0x7bff), nil, []string{"--ulp 9", "--min-snr 0"}},
		{"tiny f64", stored("F64", 1.1e-200), stored("F64", 1e-200), []string{"--min-snr 19.9"}, []string{"--min-snr 20.1"}},
		{"huge f64", stored("F64", 1.1e300), stored("F64", 1e300), []string{"--min-snr 19.9"}, []string{"--min-snr 20.1"}},
		{"an error beyond f64", stored("F64", -1e308), stored("F64", 1e308), nil, []string{"--min-snr 0"}},
		{"integers", stored[int64]("I64", 1<<62+1), stored[int64]("I64", 1<<62), nil, []string{"", "--ulp 9 --atol 9 --rtol 9 --min-snr 0"}},
		{"integers of two widths", stored[int8]("I8", -1, 7), stored[int64]("I64", -1, 7), []string{""}, nil},
		{"integers with and without sign", stored[int8]("I8", -1), stored[uint8]("U8", 255), nil, []string{""}},
		{"integers and floats", stored[int8]("I8", 0, -2), f16(0x8000, 0xc000), []string{""}, nil},
		{"complex", complex64s(1, 2.5), complex64s(1, 2), []string{"--atol 0.5"}, []string{""}},
		{"complex and real", complex64s(1, 0), stored[float32]("F32", 1), nil, []string{"--atol 9"}},
		{"FP4", []tensor{{"w", "F4", shape(4), []byte{0x21, 0xf7}}}, stored[float32]("F32", 0.5, 1, 6, -6), []string{""}, nil},
		{"empty beside values", append(f16(), filled("v", "F32", shape(1))), append(stored[float32]("F32"), filled("v", "F32", shape(1))),
			[]string{"", "--min-snr 10"}, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			givenPair(t, test.got, test.want)
			for status, flagSets := range [][]string{test.pass, test.fail} {
				for _, flags := range flagSets {
					compareJSON(t, status, flags)
					stdout, stderr := run(t, status, compareBoth+flags)
					matches(t, stdout, []string{`(?m)^(Equal|Within tolerance): `, `(?m)^Different: 1 of 1 tensor`}[status])
					matches(t, stderr, `^$`)
				}
			}
		})
	}
}

func TestCompareSaysNamesAndShapesFirst(t *testing.T) {
	givenPair(t,
		[]tensor{filled("extra\x1b[2J", "F32", shape(1)), filled("values", "F32", shape(2, 3), 1, 2, 3, 4, 5, 7), filled("turned", "F32", shape(3, 2)), filled("same", "F16", shape(9))},
		[]tensor{filled("same", "F32", shape(9)), filled("values", "F32", shape(2, 3), 1, 2, 3, 4, 5, 6), filled("turned", "F32", shape(2, 3)), filled("lost", "F32", shape(4))})
	stdout, _ := run(t, 1, compareBoth)
	matches(t, stdout, `^turned: got shape 3x2, want 2x3\nlost: missing from GOT\nextra\\x1b\[2J: not in WANT\n`,
		`at 5 \[1, 2\]: got 7 \(0x40e00000\), want 6 \(0x40c00000\): off by 2097152 steps`, `Different: 4 of 5 tensors \(1 missing, 1 extra, 1 of another shape\)`)

	var summary []string
	for _, e := range compareJSON(t, 1, "").Tensors {
		summary = append(summary, fmt.Sprintf("%.5s %s %d %t", e.Name, e.Problem, e.Mismatches, e.Equal))
	}
	if want := []string{"turne shape 6 false", "lost missing 4 false", "extra extra 1 false", "same  0 true", "value  1 false"}; !slices.Equal(summary, want) {
		t.Errorf("got %q, want %q", summary, want)
	}

	run(t, 0, compareBoth+"--only sa*")
	stdout, _ = run(t, 1, compareBoth+"--only lost --only extra*")
	matches(t, stdout, `^lost: missing from GOT\nextra.*: not in WANT\n`)
	_, stderr := run(t, 2, compareBoth+"--only same --only nothing")
	matches(t, stderr, `--only "nothing" matches no tensor`)
}

func TestCompareFigures(t *testing.T) {
	givenPair(t,
		stored("F32", 3, 4.5, float32(inf), 0, float32(nan)),
		stored("F32", 3, 4, 0, float32(math.Copysign(0, -1)), float32(nan)))
	e := compareJSON(t, 1, "--allow signed-zero").Tensors[0]
	got := fmt.Sprintf("%d %d %.0f %v %.9f %v %v", e.Mismatches, e.NonFinite, e.MaxULP, e.MaxAbsError, e.SNR, e.Allowed["signed_zero"], e.Worst["abs"])
	if want := "2 1 1048576 0.5 20.000000000 1 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := fmt.Sprintf("%d %s %s", e.First[1].Index, e.First[1].Got, e.First[1].Want), `2 "Infinity" 0`; got != want {
		t.Errorf("the second mismatch is %s, want %s", got, want)
	}

	givenPair(t, stored[uint64]("U64", math.MaxUint64), stored[uint64]("U64", math.MaxUint64-1))
	if first := compareJSON(t, 1, "").Tensors[0].First[0]; string(first.Got) != "18446744073709551615" {
		t.Errorf("got %s, want every digit", first.Got)
	}
}

// The chunks that are equal are not decoded at first, but count towards the signal all the same.
func TestCompareAcrossChunks(t *testing.T) {
	const n = 3*mib/4 + 5
	want := filled("w", "F32", shape(n), 2)
	got := tensor{"w", "F32", want.Shape, slices.Clone(want.Data)}
	places := []int{mib / 4, mib/4 + 1, mib/4 + 5000, n - 4, n - 3, n - 2, n - 1}
	for _, i := range places {
		binary.LittleEndian.PutUint32(got.Data[4*i:], math.Float32bits(3))
	}
	givenPair(t, []tensor{got}, []tensor{want})

	e := compareJSON(t, 1, "").Tensors[0]
	if snr := 10 * math.Log10(4.0*n/7); e.Mismatches != 7 || math.Abs(e.SNR.(float64)-snr) > 1e-9 || len(e.First) != 5 {
		t.Fatalf("got %+v, want 7 mismatches, 5 of them listed, and %g dB", e, snr)
	}
	for i, first := range e.First {
		if first.Index != places[i] {
			t.Errorf("mismatch %d is at %d, want %d", i, first.Index, places[i])
		}
	}
	alone, _ := run(t, 1, compareBoth+"--json -j 1")
	if together, _ := run(t, 1, compareBoth+"--json -j 7"); together != alone {
		t.Errorf("-j changed the result from %s to %s", alone, together)
	}

	bf16, fp8 := large("w", 3*mib)
	givenPair(t, []tensor{fp8}, []tensor{bf16})
	if e := compareJSON(t, 0, "").Tensors[0]; e.SNR != "Infinity" {
		t.Errorf("equal values have an SNR of %v", e.SNR)
	}
}

func TestCompareAcrossContainers(t *testing.T) {
	single, half := filled("w", "F32", shape(2, 3)), filled("other", "F16", shape(2, 3))
	givenPair(t, []tensor{half}, []tensor{single})
	write(t, "many.safetensors", safetensors(filled("a", "F32", shape(5)), single))
	write(t, "f32.npy", npy(1, "<f4", "False", "(2, 3)", single.Data))
	write(t, "f32.bin", single.Data)
	write(t, "f16.bin", half.Data)
	write(t, "short.bin", half.Data[2:])
	for line, status := range map[string]int{
		"got.safetensors want.safetensors":             0,
		"got.safetensors want.safetensors --only w":    0,
		"f32.npy got.safetensors":                      0,
		"f16.bin f32.npy --from f16":                   0,
		"f32.npy f16.bin --from f16":                   0,
		"f16.bin f16.bin --from f16":                   0,
		"f16.bin f32.bin --from f16 --want-from f32":   0,
		"f32.npy f16.bin --want-from f16":              0,
		"f16.bin many.safetensors --from f16 --only w": 0,
		"many.safetensors f32.npy --only w":            0,

		"f16.bin f16.bin --from f16 --shape 2x3 --want-shape 3x2": 1,
		"f16.bin f32.npy --from f16 --shape 3x2":                  1,
		"short.bin f32.npy --from f16":                            1,
		"f16.bin f32.bin --from f16":                              1,
		"f32.npy many.safetensors":                                1,
		"want.safetensors many.safetensors --only a":              1,
	} {
		run(t, status, "compare "+line)
	}
	for line, want := range map[string]string{
		"f16.bin f32.npy":                            `f16.bin: .* --from`,
		"f32.npy f16.bin":                            `f16.bin: .* --from`,
		"f32.npy want.safetensors --from bf16":       `bf16`,
		"f16.bin f32.npy --from f16 --want-from f16": `f32.npy: .*f16`,
		"f16.bin f32.npy --from f16 --shape 7":       `needs 14 bytes`,
		"f32.npy absent.npy":                         `absent.npy`,
		"f32.npy":                                    `missing WANT`,
		"f32.npy f32.npy --ulp -1":                   `zero or more`,
		"f32.npy f32.npy --atol nan":                 `finite number`,
		"f32.npy f32.npy --allow nan":                `unknown allowance "nan"`,
	} {
		_, stderr := run(t, 2, "compare "+line)
		matches(t, stderr, want)
	}
}

func TestCompareFitsAScreen(t *testing.T) {
	var got, want []tensor
	for i := range 300 {
		name := fmt.Sprintf("model.layers.%d.self_attn.q_proj.weight", i)
		got, want = append(got, filled(name, "F16", shape(99), 1)), append(want, filled(name, "F32", shape(99), 2))
	}
	givenPair(t, got, want)
	if stdout, _ := run(t, 1, compareBoth); strings.Count(stdout, "\n") > 24 || !strings.Contains(stdout, "and 292 more") {
		t.Errorf("the report is not short:\n%s", stdout)
	}
	if stdout, _ := run(t, 1, compareBoth+"-v"); strings.Count(stdout, "mismatches in 99 of 99 elements") != 300 {
		t.Errorf("-v does not list every tensor:\n%.2000s", stdout)
	}
}
