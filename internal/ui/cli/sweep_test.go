package cli

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

func sweepRows(t *testing.T, arguments string, more ...string) []object {
	t.Helper()
	stdout, _ := run(t, 0, "sweep --json "+arguments, more...)
	return decode[[]object](t, stdout)
}

func TestSweepFigures(t *testing.T) {
	// In FP4, 5 ties to 4, so the SNR of "rough" is 10·log10((36+25)/1), and that of both 10·log10((61+40)/1).
	given(t, filled("smooth", "F32", shape(2, 32), 6, -2), filled("rough", "F32", shape(2, 32), 6, 5), filled("bias", "F32", shape(3), 0.1))
	rows := sweepRows(t, inFile+" --to MXFP4,e2m1,mxfp6-e2m3 --to mxfp4,half")
	if len(rows) != 4 {
		t.Fatalf("rows: %v", rows)
	}
	has(t, rows[0], object{"target": "mxfp4", "bytes_out": 2*34 + 12, "bits_per_element": 4.25, "worst": "rough", "tensor_count": 2, "elements": 128})
	has(t, rows[1], object{"target": "e2m1", "bytes_out": 2*32 + 12, "worst": "rough"})
	has(t, rows[2], object{"target": "mxfp6-e2m3", "bytes_out": 2*50 + 12, "snr_db": "Infinity"})
	has(t, rows[3], object{"target": "f16", "bytes_out": 2*128 + 12, "snr_db": "Infinity"})
	for _, row := range rows[:2] {
		for key, ratio := range map[string]float64{"snr_db": 101, "worst_snr_db": 61} {
			if want := 10 * math.Log10(ratio); math.Abs(row[key].(float64)-want) > 1e-9 {
				t.Errorf("%s: %s is %v, want %v", row["target"], key, row[key], want)
			}
		}
	}
	stdout, _ := run(t, 0, "sweep -v "+inFile+" --to mxfp4,fp8-block,f16")
	matches(t, stdout, `\nrough +17.9 +kept +exact\n`, `\nmxfp4 +4.25 +80 B +15% +20.0 +17.9 +rough\n`,
		`Tried on 2 of 3 tensors`, `fp8-block keeps 2 more dense \(not in whole blocks`)
	has(t, sweepRows(t, inFile+" --to fp8-block,f16")[0], object{"bytes_out": 524, "snr_db": nil, "worst": nil})
	has(t, sweepRows(t, inFile+" --to fp8-block --layout deepseek --skip rough")[0], object{"bytes_out": 68 + 256 + 12, "worst": "smooth"})
}

func TestSweepAgreesWithConvert(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	weight := func(module string, cols int64, spread float64) tensor {
		values := make([]float64, 1009)
		for i := range values {
			values[i] = random.NormFloat64() * spread
		}
		return filled("model."+module+".weight", "BF16", shape(128, cols), values...)
	}
	givenCheckpoint(t, `"dtype": "bfloat16"`,
		[]tensor{weight("embed_tokens", 32, 1), weight("layers.0.gate_proj", 128, 0.01), weight("layers.0.down_proj", 48, 1)},
		[]tensor{weight("layers.0.up_proj", 128, 3), weight("layers.0.o_proj", 4224, 0.1)})
	defer unchanged(t)()
	const targets = "in --to fp8-tensor,fp8-channel,fp8-block,mxfp8,mxfp4:ceil,nvfp4:max,nvfp4"
	rows := sweepRows(t, targets+" -j3")
	for _, row := range rows {
		stdout, _ := run(t, 0, "convert in --dry-run --json --to "+strings.Replace(row["target"].(string), ":", " --scale-rule ", 1))
		has(t, decode[struct{ Total object }](t, stdout).Total, object{"bytes_out": row["bytes_out"], "snr_db": row["snr_db"]})
	}
	if alone := sweepRows(t, targets+" -j1"); len(rows) != 7 || fmt.Sprint(alone) != fmt.Sprint(rows) {
		t.Errorf("one worker gives %v, and three %v", alone, rows)
	}
}

func TestSweepAcrossBatches(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a file of over 128 MiB")
	}
	given(t)
	const gap = 129 * mib
	first, last := filled("q_proj.weight", "F32", shape(1, 16), 1e-9), filled("k_proj.weight", "F32", shape(1, 16), 6)
	head := framed([]string{
		entry(first.Name, "F32", first.Shape, 0, 64), entry("padding", "U8", shape(gap), 64, 64+gap),
		entry(last.Name, "F32", last.Shape, 64+gap, 128+gap),
	}, first.Data, 0)
	write(t, inFile, head)
	file, err := os.OpenFile(inFile, os.O_WRONLY, 0)
	check(t, err)
	_, err = file.WriteAt(last.Data, int64(len(head)+gap))
	check(t, errors.Join(err, file.Close()))
	// The global scale that suits k_proj leaves nothing of q_proj.
	has(t, sweepRows(t, inFile+" --to nvfp4")[0], object{"tensor_count": 2, "worst": "q_proj.weight", "worst_snr_db": 0})
}

func TestSweepRefusals(t *testing.T) {
	given(t, filled("w", "F32", shape(2, 32), 1, 2, nan), filled("bias", "F32", shape(2)))
	for flags, says := range map[string]string{
		"--to mxfp4":                   `"w", index 2 \[0, 2\]: NaN.*--skip`,
		"--to f16":                     `"w" holds NaN or Inf.*--skip`,
		"--skip w":                     `no target would convert.*"w".*--skip`,
		"--only x":                     `matches no tensor`,
		"--to nvpf4":                   `mean nvfp4`,
		"--to f16,":                    `--to`,
		"--to e8m0":                    `no sign`,
		"--to f16:search":              `no scale rule`,
		"--to nvfp4:floor":             `max, search`,
		"--to mxfp4 --layout deepseek": `deepseek layout cannot hold mxfp4`,
	} {
		_, stderr := run(t, 2, "sweep "+inFile+" "+flags)
		matches(t, stderr, says)
	}
}

func TestSweepOfAQuantizedModel(t *testing.T) {
	givenCheckpoint(t, "", nvfp4Layer("l", 4, 0x38))
	has(t, sweepRows(t, "in --to e4m3fn")[0], object{"bytes_out": 32, "snr_db": "Infinity"})
	run(t, 0, "sweep in --report page.html")
	matches(t, string(read(t, "page.html")), "l.weight", "fp8-channel", "rows do not fit the block")
}

// The figures are those of a numpy model of each rule, on the same trained weights.
func TestSweepOfTrainedWeights(t *testing.T) {
	want := []float64{18.80, 19.11, 18.81, 30.50, 31.59, 20.41, 21.76}
	rows := sweepRows(t, "--skip *down_proj* --to mxfp4:floor,mxfp4,mxfp4:ceil,mxfp8:floor,mxfp8,nvfp4:max,nvfp4",
		testenv.Shared(t, "public/weights/stories260K-bf16"))
	if !slices.EqualFunc(rows, want, func(row object, snr float64) bool { return math.Abs(row["snr_db"].(float64)-snr) < 0.05 }) {
		t.Errorf("got %v, want the SNRs %v", rows, want)
	}
}
