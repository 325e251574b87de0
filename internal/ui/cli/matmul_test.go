package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// The measurements are Khattak and Mikaitis's.
func TestMatmulGivesTheMeasuredBits(t *testing.T) {
	paths, _ := filepath.Glob(testenv.Shared(t, "public", "tensor-cores", "*.safetensors"))
	t.Chdir(t.TempDir())
	compared := 0
	for _, path := range paths {
		gpu, _, _ := strings.Cut(filepath.Base(path), "-")
		measured, _ := readSafetensors(t, path)
		for suffix, to := range map[string]string{"": "f32", "16": "f16"} {
			if want, ok := measured["d"+suffix]; ok {
				run(t, 0, "matmul --force --accumulate "+gpu+" --to "+to, path+"#a", path+"#b", outFile, "--add", path+"#c"+suffix)
				want.Name = "d"
				holds(t, outFile, want)
				compared++
			}
		}
	}
	if compared != 24 {
		t.Errorf("compared %d sets of measurements, want 24", compared)
	}
}

func TestMatmulBroadcasts(t *testing.T) {
	given(t, filled("vector", "F16", shape(2), 1, 2), filled("matrix", "BF16", shape(3, 2), 1, 0, 0, 1, 1, 1),
		filled("tall", "F32", shape(2, 1, 1, 2), 1, 2, 3, 4), filled("wide", "F32", shape(2, 1, 2), 1, 0, 0, -1),
		filled("bias", "F32", shape(3), 10, 20, 30), filled("column", "F64", shape(3, 1), 10, 20, 30), filled("none", "F32", shape(0, 2)))
	for arguments, want := range map[string]tensor{
		"@vector @vector":               filled("d", "F32", shape(), 5),
		"@vector @matrix --add @bias":   filled("d", "F32", shape(3), 11, 22, 33),
		"@matrix @vector --to f16":      filled("d", "F16", shape(3), 1, 2, 3),
		"@matrix @matrix --add @column": filled("d", "F32", shape(3, 3), 11, 10, 11, 20, 21, 21, 31, 31, 32),
		"@tall @matrix --add @bias":     filled("d", "F32", shape(2, 1, 1, 3), 11, 22, 33, 13, 24, 37),
		"@tall @wide":                   filled("d", "F32", shape(2, 2, 1, 1), 1, -2, 3, -4),
		"@matrix @wide":                 filled("d", "F32", shape(2, 3, 1), 1, 0, 1, 0, -1, -1),
		"@tall @wide --to e2m1":         {"d", "F4", shape(2, 2, 1, 1), []byte{0xc2, 0xe5}},
		"@none @matrix":                 filled("d", "F32", shape(0, 3)),
	} {
		for _, mode := range []string{"f32", "exact"} {
			run(t, 0, "matmul --force --accumulate "+mode+" "+strings.ReplaceAll(arguments, "@", inFile+"#")+" "+outFile)
			holds(t, outFile, want)
		}
	}
}

func TestMatmulReadsRawFilesAndSchemes(t *testing.T) {
	given(t, filled("w.weight", "BF16", shape(2, 256), 448, 0, -112, 1))
	write(t, "a.bin", filled("", "F16", shape(2, 2), 1, 2, 3, 4).Data)
	write(t, "b.bin", filled("", "F16", shape(1, 2), 1, 1).Data)
	write(t, "c.bin", filled("", "F32", shape(2, 1), 0.5).Data)
	run(t, 0, "matmul a.bin b.bin "+outFile+" --from f16 --shape 2x2 --b-shape 1x2 --add c.bin --accumulate v100")
	holds(t, outFile, filled("d", "F32", shape(2, 1), 3.5, 7.5))

	// The scales are 1. An H100 loses each 1 × 1 beside 448 × 448.
	run(t, 0, "convert "+inFile+" fp8.safetensors --to fp8-channel")
	const large = 64 * (448*448 + 112*112)
	for mode, want := range map[string]float64{"exact": large + 64, "h100 --promote 32": large} {
		run(t, 0, "matmul fp8.safetensors fp8.safetensors "+outFile+" --force --accumulate "+mode)
		holds(t, outFile, filled("d", "F32", shape(2, 2), want))
	}
}

func TestMatmulAddsCAsItsFileHasIt(t *testing.T) {
	given(t, filled("a", "F32", shape(2, 1), 1, 2))
	write(t, "row.bin", filled("", "F16", shape(2), 10, 20).Data)
	run(t, 0, "matmul --to f16 --add row.bin", inFile, inFile, outFile)
	holds(t, outFile, filled("d", "F16", shape(2, 2), 11, 22, 12, 24))

	// f16 would make 2048 of 2049, before the product is added.
	write(t, "row.csv", []byte("2049,0\n"))
	run(t, 0, "matmul --force --to f16 --accumulate exact --add row.csv", inFile, inFile, outFile)
	holds(t, outFile, filled("d", "F16", shape(2, 2), 2050, 2, 2052, 4))

	write(t, "flat.csv", []byte("1,2,3,4\n"))
	for flag, want := range map[string]string{"--add=flat.csv": `cannot be added to a product of \[2 2\]`, "--add=": `--add is empty`} {
		_, stderr := run(t, 2, "matmul --force "+flag, inFile, inFile, outFile)
		matches(t, stderr, want)
	}
}

func TestMatmulWarnsOfOverflow(t *testing.T) {
	given(t, filled("a", "F32", shape(2, 1), 1, 300))
	for to, want := range map[string]string{"f16": `has 1 Inf, .* range of f16`, "e4m3fn": `has 1 NaN, `, "f32": `^$`} {
		_, stderr := run(t, 0, "matmul --force --to "+to, inFile, inFile, outFile)
		matches(t, stderr, want)
	}
}

func TestMatmulWarnsWhereTheFormatHidesAnOverflow(t *testing.T) {
	// The first sum is above a tie by less than f32 can show.
	given(t, filled("a", "F32", shape(4, 2), 2.5, 0x1p-40, -40, 0, 6.5, 0, inf, 0), filled("b", "F32", shape(2), 1))
	for mode, want := range map[string][]byte{"f32": {0xf4, 0x77}, "exact": {0xf5, 0x77}} {
		_, stderr := run(t, 0, "matmul --force --to e2m1 --accumulate "+mode, inFile+"#a", inFile+"#b", outFile)
		matches(t, stderr, `has 2 sums that e2m1 cannot hold`)
		holds(t, outFile, tensor{"d", "F4", shape(4), want})
	}
}

func TestMatmulRefuses(t *testing.T) {
	given(t, filled("a", "BF16", shape(2, 4)), filled("short", "BF16", shape(2, 3)), filled("one", "F32", shape()), filled("tall", "BF16", shape(4, 3)),
		coded("ids", "U8", shape(2, 4), 1), filled("long", "F16", shape(1<<30, 0)), filled("rows", "F16", shape(1<<20, 0)))
	write(t, "kept.npy", []byte(older))
	write(t, "a.bin", make([]byte, 8))
	write(t, "b.bin", make([]byte, 16))
	verify := unchanged(t)
	for arguments, want := range map[string]string{
		"a.bin b.bin out.npy --from f16":   `give --shape MxK for A, and --b-shape`,
		"@a @tall out.npy":                 `for A·B, save B transposed`,
		"@a @short out.npy":                `the shapes are \[2 4\] and \[2 3\]`,
		"@a @a out.npy --add @short":       `cannot be added to a product of \[2 2\]`,
		"@a @ids out.npy":                  `is u8, but a product needs floats`,
		"@one @a out.npy":                  `is a scalar`,
		"@a @b out.npy":                    `no tensor is named "b"`,
		inFile + " @a out.npy":             `it has 7 tensors; pick one`,
		"@long @long out.npy":              `overflows the limit`,
		"@long @rows out.npy":              `takes about .* of memory`,
		"@a @a out.npy --accumulate v100":  `it has for two matrices of f16 into f32`,
		"@a @a out.npy --accumulate mi300": `want one of f32, exact, v100, a100, ada, h100, b200`,
		"@a @a out.npy --promote 4":        `only a GPU's`,
		"@a @a out.npy --from f16":         `f16`,
		"@a @a kept.npy":                   `--force`,
		"@a @a " + inFile + " --force":     `input`,
		"@a @a out.safetensors --to e8m13": `no dtype for e8m13`,
	} {
		_, stderr := run(t, 2, "matmul "+strings.ReplaceAll(arguments, "@", inFile+"#"))
		matches(t, stderr, want)
	}
	verify()
}
