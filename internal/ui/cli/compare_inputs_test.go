package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestCompareNamesTheCause(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, 0, "vectors convert f32 v --to e4m3fn --count 2000")
	// through converts the inputs to each format in turn.
	through := func(formats ...string) string {
		from, file := "f32", "v/x.bin"
		for _, to := range formats {
			run(t, 0, fmt.Sprintf("convert %s %s.bin --from %s --to %[2]s --overflow nonfinite --force", file, to, from))
			from, file = to, to+".bin"
		}
		return file
	}
	explain := func(got string) string {
		stdout, _ := run(t, 1, "compare "+got+" v/want.bin --from e4m3fn --inputs v/x.bin --inputs-from f32")
		return stdout
	}
	matches(t, explain("v/want.zero.bin"), `from x = \S+ \(0x[0-9a-f]{8}\)\n`, `GOT equals the input, rounded to e4m3fn with --rounding zero\.`)
	matches(t, explain("v/want.nearest-even.saturate.bin"), `GOT equals the input, rounded to e4m3fn, saturating\.`)
	for _, via := range []string{"f16", "bf16"} {
		stdout := explain(through(via, "e4m3fn"))
		matches(t, stdout, `got 0 \(0x00\), want \S+ \(0x01\): off by 1 step\n`, `rounded twice: to `+via+`, and then to e4m3fn\.`)
		if plain, _ := run(t, 1, "compare e4m3fn.bin v/want.bin --from e4m3fn"); strings.Contains(stdout+plain, "flush") {
			t.Errorf("a double rounding is blamed on a flush:\n%s%s", stdout, plain)
		}
	}

	codes := read(t, "v/want.bin")
	for i, code := range codes {
		if code&0x78 == 0 {
			codes[i] &= 0x80
		}
	}
	write(t, "flushed.bin", codes)
	matches(t, explain("flushed.bin"), `GOT equals the input, rounded to e4m3fn, with subnormals flushed to zero\.`)
	codes[len(codes)-2] ^= 0x40
	write(t, "mostly.bin", codes)
	matches(t, explain("mostly.bin"), `GOT mostly equals the input, rounded to e4m3fn, with subnormals flushed to zero`)
	write(t, "wrong.bin", coded("", "U8", shape(int64(len(codes))), 0x38).Data)
	matches(t, explain("wrong.bin"), `No other rounding`)

	_, stderr := run(t, 2, "compare wrong.bin v/want.bin --from e4m3fn --inputs v/x.bin")
	matches(t, stderr, `^[^;]*; name it with --inputs-from`)
}

func TestCompareExplainsArithmeticAndProducts(t *testing.T) {
	t.Chdir(t.TempDir())
	explain := func(vectors, wrong, flags string) string {
		run(t, 0, "vectors --force "+vectors+" want.safetensors")
		run(t, 0, "vectors --force "+vectors+" got.safetensors "+wrong)
		stdout, _ := run(t, 1, "compare got.safetensors want.safetensors --only want --inputs want.safetensors "+flags)
		return stdout
	}
	matches(t, explain("div f16 --count 100", "--rounding up", ""), `from x = .*, y = `, `GOT equals div\(x, y\), rounded to f16 with --rounding up\.`)
	matches(t, explain("dot f16 --shape 16x64", "--accumulate v100", ""), `from a\[\d+\] = \[.* …\], b\[\d+\] = `)
	const gemm = "matmul e4m3fn --shape 16x24x256"
	matches(t, explain(gemm, "--accumulate ada", ""), `at \d+ \[0, 1\]:.*\n +from a\[0\] = .*, b\[1\] = `, `\n  worst.*\n  GOT equals a·bᵀ summed as ada does, rounded to f32\.\n\n`)
	matches(t, explain(gemm, "--accumulate h100 --promote 128", "--json"),
		`"text": "a·bᵀ summed as h100 does with --promote 128, rounded to f32",\s+"whole": true`, `"name": "b",\s+"index": \d+,\s+"length": 256`)

	run(t, 0, "vectors "+gemm+" raw --accumulate h100")
	stdout, _ := run(t, 1, "compare raw/want.bin raw/want.exact.bin --from f32 --shape 16x24 --inputs raw/a.bin --inputs raw/b.bin --inputs-from e4m3fn")
	matches(t, stdout, `GOT equals a·bᵀ summed as h100 does, rounded to f32\.`)
}

func TestCompareExplainsEveryProductOfMatmul(t *testing.T) {
	const k = 64
	for _, c := range []struct {
		x, weight, bias []int64
		from            string // of the last element
	}{
		{shape(4, k), shape(6, k), shape(6), `x\[3\] = .*, weight\[5\] = `},
		{shape(4, k), shape(4, k), shape(4, 1), `x\[3\] = .*, weight\[3\] = `},
		{shape(k), shape(6, k), shape(6), `x\[0\] = .*, weight\[5\] = `},
		{shape(2, 1, 3, k), shape(2, 5, k), shape(2, 1, 5), `x\[5\] = .*, weight\[9\] = `},
	} {
		given(t, normal("x", 1, c.x...), normal("weight", 3, c.weight...), normal("bias", 5, c.bias...))
		for mode, file := range map[string]string{"a100": "got.npy", "exact": "want.npy"} {
			run(t, 0, "matmul --accumulate "+mode, inFile+"#x", inFile+"#weight", file, "--add", inFile+"#bias")
		}
		stdout, _ := run(t, 1, "compare got.npy want.npy --inputs "+inFile)
		name := "x·weightᵀ"
		if len(c.x) == 1 {
			name = "weight·xᵀ" // the same thing, and first in the file
		}
		matches(t, stdout, `GOT equals `+name+` \+ bias summed as a100 does, rounded to f32\.`)

		data := read(t, "want.npy")
		data[len(data)-2] ^= 0x40
		write(t, "last.npy", data)
		stdout, _ = run(t, 1, "compare last.npy want.npy --inputs "+inFile+"#x --inputs "+inFile+"#weight --inputs "+inFile+"#bias")
		matches(t, stdout, `from `+c.from+`.*, bias = `, `No other .* of x·weightᵀ \+ bias gives GOT`)
	}

	run(t, 0, "vectors matmul f16 raw --shape 8x16x64")
	run(t, 0, "convert raw/want.bin c.bin --from f32 --to f16")
	run(t, 0, "convert c.bin wide.bin --from f16 --to f32")
	run(t, 0, "matmul raw/a.bin raw/b.bin got.bin --from f16 --shape 8x64 --b-shape 16x64 --add wide.bin --accumulate v100")
	stdout, _ := run(t, 1, "compare got.bin raw/want.bin --from f32 --shape 8x16 --inputs raw/a.bin --inputs raw/b.bin --inputs c.bin --inputs-from f16")
	matches(t, stdout, `GOT equals a·bᵀ \+ c summed as v100 does`)
}

func TestCompareNamesAnUnfusedMultiplyAdd(t *testing.T) {
	// x × x is 1 + 2^-11 + 2^-24, and f32 loses the last term.
	const x = 1 + 0x1p-12
	givenPair(t, []tensor{filled("d", "F32", shape(2), 0x1p-11, 4097)}, []tensor{filled("d", "F32", shape(2), 0x1p-11+0x1p-24, 4097)})
	write(t, inFile, safetensors(filled("x", "F32", shape(2), x, 2), filled("y", "F32", shape(2), x, 3), filled("z", "F32", shape(2), -1, 4091)))
	stdout, _ := run(t, 1, "compare got.safetensors want.safetensors --inputs "+inFile)
	matches(t, stdout, `GOT equals x × y \+ z unfused, with the product in f32, rounded to f32\.`)
}
