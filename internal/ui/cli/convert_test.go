package cli

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow"
)

type object = map[string]any

type conversion struct {
	Output  any
	Total   object
	Tensors []object
}

// has checks the keys of a JSON object that want names.
func has(t *testing.T, got, want object) {
	t.Helper()
	for key, value := range want {
		if found, ok := got[key]; !ok || fmt.Sprint(found) != fmt.Sprint(value) {
			t.Errorf("%s is %v, want %v, in %v", key, found, value, got)
		}
	}
}

func TestCodes(t *testing.T) {
	const negativeZero = -1e-300 // in F32
	fp8 := []float64{256, 416, 464, 465, 3e10, -1000}
	for _, c := range []struct {
		flags, from string
		values      []float64
		want        []byte
		overflows   int
		warning     string
	}{
		{"--to e4m3fn", "F32", fp8, []byte{0x78, 0x7d, 0x7e, 0x7e, 0x7e, 0xfe}, 3, `±448: 39 values in "w"`},
		{"--to e4m3fn --no-stats", "F32", fp8, []byte{0x78, 0x7d, 0x7e, 0x7e, 0x7e, 0xfe}, 3, `39 values`},
		{"--to e4m3fn --overflow saturate", "F32", fp8, []byte{0x78, 0x7d, 0x7e, 0x7e, 0x7e, 0xfe}, 3, `^$`},
		{"--to e4m3fn --overflow nonfinite", "F32", fp8, []byte{0x78, 0x7d, 0x7e, 0x7f, 0x7f, 0xff}, 3, `^$`},
		{"--to e4m3fn --overflow error", "F32", fp8[:3], []byte{0x78, 0x7d, 0x7e}, 0, `^$`},
		{"--to e5m2", "F32", []float64{inf, -inf, 1e6}, []byte{0x7c, 0xfc, 0x7b}, 1, `Inf in the input: 26 values`},
		{"--to e4m3fn --no-stats", "F32", []float64{nan, 1}, []byte{0x7f, 0x38}, 0, `NaN in the input: 13 values`},
		{"--to e4m3fnuz", "F32", []float64{negativeZero, -1e-9, -0x1p-11, -0x3p-12, -1}, []byte{0, 0, 0, 0x81, 0xc0}, 0, `^$`},
		{"--to e5m2fnuz", "F32", []float64{negativeZero, -1e-9, -0x1p-18, -0x3p-19, -1}, []byte{0, 0, 0, 0x81, 0xc0}, 0, `^$`},
		{"--to e2m1", "F32", []float64{0.5, -6, 2.5, 3.5}, []byte{0xf1, 0x64}, 0, `^$`},
		{"--to e4m3fn --rounding zero", "F32", []float64{1.1, -1.1}, []byte{0x38, 0xb8}, 0, `^$`},
		{"--to e4m3fn --rounding UP", "F32", []float64{1.01, -1.1}, []byte{0x39, 0xb8}, 0, `^$`},
		{ // The last bit of a float64 decides a tie, among subnormals too.
			"--to f16", "F64", []float64{0x1p-25, 0x1p-25 + 0x1p-77, 1 + 0x1p-11, 1 + 0x1p-11 + 0x1p-52, -(1 + 0x3p-11 - 0x1p-52)},
			[]byte{0, 0, 1, 0, 0, 0x3c, 1, 0x3c, 1, 0xbc}, 0, `^$`,
		},
	} {
		t.Run(c.flags, func(t *testing.T) {
			const rows = 13 // enough for whole vectors and a tail
			given(t, filled("w", c.from, shape(rows, int64(len(c.values))), c.values...))
			stdout, stderr := convertIn(t, 0, c.flags+" --json")
			tensors, _ := readSafetensors(t, outFile)
			if got := tensors["w"].Data; !bytes.Equal(got, bytes.Repeat(c.want, rows)) {
				t.Errorf("codes %x, want %x repeated", got, c.want)
			}
			has(t, decode[conversion](t, stdout).Total, object{"overflow": c.overflows * rows})
			matches(t, stderr, c.warning)
		})
	}
}

func TestNaNStaysNaN(t *testing.T) {
	t.Chdir(t.TempDir())
	data, err := binary.Append(nil, binary.LittleEndian, []uint32{0x7f800001, 0xff80ffff, 0x7fffffff, 0x7f800000, 0x3f80c000})
	check(t, err)
	write(t, "in.bin", bytes.Repeat(data, 15))
	run(t, 0, "convert in.bin out.bin --from f32 --to bf16")
	var got [15][5]uint16
	_, err = binary.Decode(read(t, "out.bin"), binary.LittleEndian, &got)
	check(t, err)
	for _, row := range got {
		if min(row[0]&0x7fff, row[1]&0x7fff, row[2]&0x7fff) <= 0x7f80 || row[3] != 0x7f80 || row[4] != 0x3f81 {
			t.Fatalf("codes %x, want three NaNs, 7f80 and 3f81", row)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		flags string
		value float64
		says  string
	}{
		{"--to e4m3fn --overflow error", 465.25, `465\.25 is out of range for e4m3fn; --overflow saturate clamps it to ±448, or --skip`},
		{"--to e4m3fn", -inf, `-Inf has no code in e4m3fn; --overflow saturate`},
		{"--to e2m1 --overflow saturate", nan, `NaN has no code in e2m1; --skip`},
		{"--to e8m0", -2, `-2 is negative and e8m0 has no sign; --overflow nonfinite`},
	} {
		// The first of many, beyond the first chunk, is the one to report.
		w := filled("w", "F32", shape(1000, 1000), 1)
		bad := filled("", "F32", shape(1), c.value).Data
		for i := 517_033; i < 1e6; i += 7500 {
			copy(w.Data[4*i:], bad)
		}
		given(t, w, filled("other", "F32", shape(2), 1))
		done := unchanged(t)
		for _, more := range []string{" -j 1", " -j 7 --no-stats", " --dry-run"} {
			_, stderr := convertIn(t, 2, c.flags+more)
			matches(t, stderr, `in\.safetensors: tensor "w", index 517033 \[517, 33\]: `+c.says)
		}
		done()
	}
}

func TestOddFP4TensorCanBeSkipped(t *testing.T) {
	bias := filled("bias", "F32", shape(1))
	given(t, bias, filled("w", "F32", shape(2), 0.5, -6))
	_, stderr := convertIn(t, 2, "--to e2m1")
	matches(t, stderr, `"bias".*--skip`)
	if _, stderr = convertIn(t, 2, "--to e3m4"); strings.Contains(stderr, "--skip") {
		t.Errorf("--skip is offered where no tensor would be left: %s", stderr)
	}
	convertIn(t, 0, "--to e2m1 --skip bias")
	holds(t, outFile, bias, tensor{"w", "F4", shape(2), []byte{0xf1}})
}

func TestFigures(t *testing.T) {
	given(t, filled("w", "F32", shape(2, 2), 17, -1, 0x1p-20, nan), coded("ids", "U8", shape(3), 7))
	stdout, _ := convertIn(t, 0, "--to FLOAT8_E4M3FN --json")
	has(t, decode[object](t, stdout), object{"input": inFile, "output": outFile, "target": "e4m3fn", "dry_run": false})
	got := decode[conversion](t, stdout)
	for _, figures := range []object{got.Total, got.Tensors[0]} {
		has(t, figures, object{"max_abs_error": 1, "overflow": 0, "underflow": 1, "nan": 1, "inf": 0})
		if snr, _ := figures["snr_db"].(float64); math.Abs(snr-10*math.Log10(17*17+1)) > 1e-4 {
			t.Errorf("snr_db is %v, want that of 290 to 1", snr)
		}
	}
	has(t, got.Total, object{"elements": 7, "bytes_in": 19, "bytes_out": 7})
	has(t, got.Tensors[0], object{"name": "w", "shape": []int{2, 2}, "from": "f32", "to": "e4m3fn", "action": "converted", "bytes_out": 4})
	has(t, got.Tensors[1], object{"to": "u8", "action": "copied", "reason": "not floating-point", "snr_db": "Infinity"})

	stdout, _ = convertIn(t, 0, "--to e4m3fn --json --no-stats --force")
	has(t, decode[conversion](t, stdout).Total, object{"snr_db": nil, "max_abs_error": nil, "underflow": nil, "nan": 1})
}

func TestSelection(t *testing.T) {
	// In f16, a/weight is exact, a/bias has 66 dB and b[0] underflows.
	tensors := []tensor{
		filled("a/weight", "F32", shape(4), 1.5), filled("a/bias", "F32", shape(4), 1+0x1p-11),
		filled("b[0]", "F32", shape(4), 1e-9), filled("half", "F16", shape(4)),
	}
	converted := []tensor{
		filled("a/weight", "F16", shape(4), 1.5), filled("a/bias", "F16", shape(4), 1), filled("b[0]", "F16", shape(4), 0),
	}
	given(t, tensors...)
	for flags, reasons := range map[string][4]string{
		"":                          {"", "", "too small", "already"},
		"--skip *bias":              {"", "--skip", "too small", "already"},
		"--only a*":                 {"", "", "--only", "--only"},
		"--only *[!t] --skip h?lf":  {"--only", "", "too small", "--skip"},
		"--only b[0] --only a/bias": {"--only", "", "too small", "--only"},
		"--only a/* --skip a/bias":  {"", "--skip", "--only", "--only"},
		"--min-snr -3":              {"", "", "", "already"},
		"--min-snr 66":              {"", "", "--min-snr, to 0.00 dB", "already"},
		"--min-snr inf":             {"", "--min-snr, to 66.23 dB", "--min-snr", "already"},
	} {
		stdout, _ := convertIn(t, 0, "--to f16 --force --json "+flags)
		want := slices.Clone(tensors)
		for i, got := range decode[conversion](t, stdout).Tensors {
			if reasons[i] == "" {
				want[i] = converted[i]
				has(t, got, object{"action": "converted", "to": "f16"})
			} else {
				has(t, got, object{"action": "copied", "to": got["from"], "max_abs_error": 0})
				matches(t, fmt.Sprint(got["reason"]), reasons[i])
			}
		}
		holds(t, outFile, want...)
	}
}

func TestMeasuringPassAgreesWithWriting(t *testing.T) {
	given(t, noise("a", 300_001), filled("b", "F16", shape(9)))
	const flags = "--to e5m2 --rounding stochastic --seed 3 --json"
	done := unchanged(t)
	stdout, _ := run(t, 0, "convert in.safetensors --dry-run "+flags)
	convertIn(t, 0, "--dry-run "+flags)
	done()
	want := decode[conversion](t, stdout)
	if want.Output != nil {
		t.Errorf("output is %v, want null", want.Output)
	}
	want.Output = outFile
	for _, more := range []string{"", " --min-snr 1 --force"} {
		stdout, _ = convertIn(t, 0, flags+more)
		if diff := cmp.Diff(want, decode[conversion](t, stdout)); diff != "" {
			t.Errorf("with %q (-dry run +got):\n%s", more, diff)
		}
	}
}

// noise returns finite F32 values around the range of FP8.
func noise(name string, n int64) tensor {
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float64, n)
	for i := range values {
		values[i] = math.Ldexp(random.NormFloat64(), random.IntN(24)-14)
	}
	return filled(name, "F32", shape(n), values...)
}

func TestManyChunks(t *testing.T) {
	bf16, fp8 := large("w", 5*mib+2048)
	ids, fp6 := coded("ids", "U8", shape(2*mib+1), 1, 2, 3), coded("fp6", "F6_E2M3", shape(3*mib/2), 1, 2, 3, 4, 5)
	fp6.Shape = shape(2 * mib)
	given(t, bf16, ids, fp6)
	convertIn(t, 0, "--to e4m3fn --skip fp6")
	holds(t, outFile, fp8, ids, fp6)
	run(t, 0, "convert out.safetensors back.safetensors --to bf16 --skip fp6")
	holds(t, "back.safetensors", bf16, ids, fp6)
}

func TestOddCountOfPackedValues(t *testing.T) {
	t.Chdir(t.TempDir())
	const n = mib/4 + 3
	write(t, "in.bin", filled("", "F32", shape(n), -6).Data)
	run(t, 0, "convert in.bin out.bin --from f32 --to e2m1 -j 1")
	if got := read(t, "out.bin"); !bytes.Equal(got, append(bytes.Repeat([]byte{0xff}, n/2), 0x0f)) {
		t.Errorf("out.bin has %d bytes and ends with %x, want a last nibble of 0", len(got), got[len(got)-4:])
	}
}

var timeTaken = regexp.MustCompile(`"(seconds|simd)": .*`)

func TestWorkersChangeNothing(t *testing.T) {
	given(t, noise("a", 800_007), filled("b", "F16", shape(4, 32)))
	for _, target := range []string{"e4m3fn", "f16", "e5m2 --rounding stochastic --seed 7"} {
		var results []string
		for _, workers := range []string{"1", "3", "1000"} {
			stdout, stderr := convertIn(t, 0, "--force --json -j "+workers+" --to "+target)
			results = append(results, timeTaken.ReplaceAllString(stdout, "")+stderr+string(read(t, outFile)))
		}
		if len(slices.Compact(results)) != 1 {
			t.Errorf("--to %s depends on -j", target)
		}
	}
}

func TestStochasticStream(t *testing.T) {
	const n, x, hashOfA = mib/4 + 500, 1.0625, 0xaf63dc4c8601ec8c // FNV-1a's test vector for "a"
	given(t, filled("other", "F32", shape(3)), filled("a", "F32", shape(n), x))
	convertIn(t, 0, "--to e4m3fn --rounding stochastic --seed 7")
	tensors, _ := readSafetensors(t, outFile)
	for i, got := range tensors["a"].Data {
		want, _ := narrow.Round[narrow.E4M3FN](x, narrow.Mode{Rounding: narrow.Stochastic, Seed: 7, Index: hashOfA + uint64(i)})
		if got != want.Bits {
			t.Fatalf("element %d is %#x, want %#x", i, got, want.Bits)
		}
	}
	if ups := bytes.Count(tensors["a"].Data, []byte{0x39}); math.Abs(float64(ups)/n-0.5) > 0.01 {
		t.Errorf("%d of %d ties went up, want half", ups, n)
	}
}

func TestMemoryIsFixed(t *testing.T) {
	if testing.Short() {
		t.Skip("under the race detector, a sync.Pool throws buffers away on purpose")
	}
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		size  int64
		flags string
	}{{96 * mib, "--from f32 --to bf16"}, {6 * mib, "--from e2m1 --to f32"}} {
		zeros(t, "in.bin", c.size)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run(t, 0, "convert in.bin out.bin --force --no-stats -j 1000 "+c.flags)
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) / mib; allocated > 40 {
			t.Errorf("%s allocated %d MiB", c.flags, allocated)
		}
	}
}

func TestTextFitsOneScreen(t *testing.T) {
	var tensors []tensor
	for i := range 60 {
		name := fmt.Sprintf("model.language_model.layers.%d.self_attn.some_long_projection.weight", i)
		tensors = append(tensors, filled(name, []string{"F32", "F64", "F32"}[i%3], shape(4, 8), 1+float64(i)/1000, 1e-9))
	}
	tensors = append(tensors, filled("worst", "F32", shape(4), 1e9, inf, nan, 1), filled("tiny", "F32", shape(1), 1e-9),
		coded("ids", "U8", shape(1), 1), coded("fp8", "F8_E5M2", shape(1), 1))
	given(t, tensors...)
	const flags = "--to e5m2 --force --skip *.5?.* --min-snr -1"
	stdout, stderr := convertIn(t, 0, flags)
	matches(t, stdout, `\Atensor .*\ntiny .*\nworst .*\nmodel.*….*weight `, "… and 42 more", `and 9 more +matched by --skip`,
		`ids +not floating-point`, "Converted 52 tensors to e5m2 and copied 12")
	lines := slices.Collect(strings.Lines(stderr + stdout))
	if len(lines) > 24 {
		t.Errorf("%d lines:\n%s%s", len(lines), stderr, stdout)
	}
	for line := range strings.Lines(stdout) {
		if utf8.RuneCountInString(line) > 80+1 {
			t.Errorf("too wide: %s", line)
		}
	}
	stdout, _ = convertIn(t, 0, flags+" -v")
	for _, w := range tensors {
		matches(t, stdout, "(?m)^"+w.Name+" ")
	}
}
