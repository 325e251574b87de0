package cli

import (
	"math"
	"math/big"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/internal/numeric/ggml"
	"github.com/narrowfloat/narrow/tensorfile"
)

func valuesIn(t *testing.T, path, name string) []float64 {
	t.Helper()
	file, err := tensorfile.Open(path, tensorfile.OpenOptions{})
	check(t, err)
	defer file.Close()
	values, err := tensorfile.Read[float64](file, name)
	check(t, err)
	return values
}

func TestDotVectorsAreRightAndHard(t *testing.T) {
	const k = 64
	t.Chdir(t.TempDir())
	for _, format := range []string{"e4m3fn", "bf16", "f16"} {
		run(t, 0, "vectors dot "+format+" v.safetensors --shape 64x64 --force")
		a, b := valuesIn(t, "v.safetensors", "a"), valuesIn(t, "v.safetensors", "b")
		found := map[string]bool{}
		for row, got := range valuesIn(t, "v.safetensors", "want.exact") {
			sum, size := new(big.Float).SetPrec(1000), 0.0
			for i := row * k; i < row*k+k; i++ {
				sum.Add(sum, big.NewFloat(a[i]*b[i]))
				size += math.Abs(a[i] * b[i])
			}
			if want, _ := sum.Float32(); got != float64(want) || math.IsInf(got, 0) {
				t.Errorf("%s: row %d is %g, want %g", format, row, got, want)
			}
			found["cancellation"] = found["cancellation"] || row%8 == 1 && math.Abs(got) < size/1000
			found["tie"] = found["tie"] || row%8 == 3 && sum.MinPrec() == 25
			found["zeros"] = found["zeros"] || row%8 == 4 && size == 0
		}
		if !found["cancellation"] || !found["tie"] || !found["zeros"] {
			t.Errorf("%s has only %v", format, found)
		}
	}
}

func TestMatmulVectorsAreWhatMatmulGives(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, 0, "vectors matmul e5m2 v --shape 9x17x96 --accumulate ada --to f16")
	run(t, 0, "matmul v/a.bin v/b.bin got.bin --from e5m2 --shape 9x96 --b-shape 17x96 --accumulate ada --to f16")
	run(t, 0, "compare got.bin v/want.bin --from f16")
	run(t, 1, "compare got.bin v/want.exact.bin --from f16")
	for _, format := range formatNames() {
		for _, line := range []string{"dot @ dot-@ --shape 8x4", "matmul @ matmul-@ --shape 8x4x1 --to @"} {
			run(t, 0, "vectors "+strings.ReplaceAll(line, "@", format))
		}
	}
}

func TestProductVectorsAreNeverAllZeros(t *testing.T) {
	t.Chdir(t.TempDir())
	_, stderr := run(t, 2, "vectors matmul e2m1 v --to e4m3fn --shape 8x8x1024")
	matches(t, stderr, `could overflow e4m3fn; choose a wider --to`)
	run(t, 0, "vectors matmul e2m1 v.safetensors --to e4m3fn --shape 8x8x896")
	if got := slices.Max(valuesIn(t, "v.safetensors", "a")); got != 0.5 {
		t.Errorf("the largest input is %g, want 0.5", got)
	}
}

func TestNormalizationVectorsEqualMPFR(t *testing.T) {
	python := testenv.Python(t, "gmpy2", "numpy")
	t.Chdir(t.TempDir())
	run(t, 0, "vectors softmax f16 softmax --shape 32x48 --to f32")
	run(t, 0, "vectors rmsnorm f32 rmsnorm --shape 32x48 --epsilon 1e-5")
	const script = `
import gmpy2 as mp, numpy as np
mp.get_context().precision = 200
def check(folder, dtype, function):
    x = np.fromfile(folder + "/x.bin", dtype).reshape(32, 48)
    want = [[float(y) for y in function([mp.mpfr(float(v)) for v in row])] for row in x]
    assert np.array(want).astype("<f4").tobytes() == open(folder + "/want.bin", "rb").read(), folder
    return x
def softmax(row):
    powers = [mp.exp(v) for v in row]
    return [p / sum(powers) for p in powers]
def rmsnorm(row):
    root = mp.sqrt(sum(v * v for v in row) / 48 + 1e-5)
    return [v * float(w) / root for v, w in zip(row, np.fromfile("rmsnorm/weight.bin", "<f4"))]
x = check("softmax", "<f2", softmax)
assert np.isneginf(x).any() and x.max() == 65504 and (abs(x[1]) > 100).all()
x = check("rmsnorm", "<f4", rmsnorm)
assert x.max() == np.finfo("f4").max and (abs(x[6]) < 1e-37).all()
`
	if output, err := exec.CommandContext(t.Context(), python, "-c", script).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestQuantizeVectorsAreWhatConvertGives(t *testing.T) {
	t.Chdir(t.TempDir())
	var schemes []string
	for _, s := range block.Schemes() {
		schemes = append(schemes, s.String())
	}
	for _, scheme := range append(schemes, "mxfp4:ceil") {
		run(t, 0, "vectors quantize f32 v.safetensors --force --shape 16x256 --to "+scheme)
		tensors, _ := readSafetensors(t, "v.safetensors")
		x := tensors["x"]
		x.Name = "x.weight"
		write(t, inFile, safetensors(x))
		run(t, 0, "convert "+inFile+" got.npy --force --layout dense --min-snr=-inf --to "+scheme)
		run(t, 0, "compare got.npy v.safetensors --only want")
		run(t, 0, "vectors quantize bf16 v.safetensors --force --shape 16x128 --to "+scheme)
	}
	for _, codec := range ggml.All() {
		run(t, 0, "vectors quantize bf16 v.safetensors --force --shape 8x256 --to "+codec.String())
		x, want := valuesIn(t, "v.safetensors", "x"), valuesIn(t, "v.safetensors", "want")
		for i := range 256 { // the ordinary row
			if math.Abs(x[i]-want[i]) > 0.5 {
				t.Fatalf("%v makes %g of %g", codec, want[i], x[i])
			}
		}
	}
}

func TestQuantizeVectorsHaveTies(t *testing.T) {
	t.Chdir(t.TempDir())
	for scheme, block := range map[string]int{"mxfp4": 32, "nvfp4:max": 16} {
		run(t, 0, "vectors quantize bf16 v.safetensors --force --shape 8x256 --to "+scheme)
		x, scales := valuesIn(t, "v.safetensors", "x"), valuesIn(t, "v.safetensors", "want.scales")
		elements, ties := valuesIn(t, "v.safetensors", "want.elements"), 0
		for i := 3 * 256; i < 4*256; i++ {
			if at := slices.Index([]float64{0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5}, math.Abs(x[i]/scales[i/block])); at >= 0 {
				if ties++; math.Abs(elements[i]) != []float64{0, 1, 1, 2, 2, 4, 4}[at] {
					t.Errorf("%s: %g with a scale of %g became %g", scheme, x[i], scales[i/block], elements[i])
				}
			}
		}
		if ties < 100 {
			t.Errorf("%s has %d ties in its row of 256", scheme, ties)
		}
	}
}
