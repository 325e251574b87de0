package cli

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// pair returns tensors of the given shapes in F32, and the same in F16.
func pair(shapes map[string][]int64) (f32, f16 []tensor) {
	for name, dims := range shapes {
		f32, f16 = append(f32, filled(name, "F32", dims)), append(f16, filled(name, "F16", dims))
	}
	return f32, f16
}

func TestOrdinaryFiles(t *testing.T) {
	two32, two16 := pair(map[string][]int64{"blk.0.attn_q.weight": {3, 32}, "blk.0.attn_k.weight": {5, 64}})
	empty32, empty16 := pair(map[string][]int64{"s": {}, "e": {0}, "f": {3, 0}, "w": {5}})
	odd32, odd16 := pair(map[string][]int64{"größe.权重😀": {2}, `a "b"\/<c>`: {3}})
	shapes := map[string][]int64{}
	count := 20_000
	if testing.Short() {
		count = 1000
	}
	for i := range count {
		shapes[fmt.Sprint("t", i)] = shape(int64(1 + i%3))
	}
	many32, many16 := pair(shapes)
	entries, data := laidOut(`{"format":"pt"}`, two32...)
	backwards := slices.Clone(entries)
	slices.Reverse(backwards)
	integers := []tensor{
		{"ids", "I64", shape(2), []byte{1, 0, 0, 0, 0, 0, 0x20, 0, 255, 255, 255, 255, 255, 255, 255, 255}},
		coded("mask", "BOOL", shape(3), 1, 0),
	}

	w32, w16 := filled("data", "F32", shape(4, 32)), []tensor{filled("data", "F16", shape(4, 32))}
	var columnMajor []float64
	for n := range 24 {
		columnMajor = append(columnMajor, float64(n%2*12+n/2%3*4+n/6-9)/8)
	}
	bigEndian := filled("", "F64", shape(128)).Data
	for element := range slices.Chunk(bigEndian, 8) {
		slices.Reverse(element)
	}

	for _, c := range []struct {
		name, in, out string
		file          []byte
		want          []tensor
	}{
		{"unpadded header", inFile, outFile, framed(entries, data, 3), two16},
		{"keys out of order", inFile, outFile, framed(backwards, data, 0), two16},
		{"scalar and empty", inFile, outFile, safetensors(empty32...), empty16},
		{"no tensors", inFile, outFile, safetensors(), nil},
		{"unusual names", inFile, outFile, safetensors(odd32...), odd16},
		{"many tensors", inFile, outFile, safetensors(many32...), many16},
		{"upper case", "IN.SAFETENSORS", "OUT.SAFETENSORS", safetensors(two32...), two16},
		{"spaces", "my é/a [1].safetensors", "my é/b c.safetensors", safetensors(two32...), two16},
		{"integers", inFile, outFile, safetensors(slices.Concat(integers, two32)...), slices.Concat(integers, two16)},
		{"npy in Fortran order", "in.npy", outFile,
			npy(1, "<f4", "True", "(2, 3, 4)", filled("", "F32", shape(24), columnMajor...).Data),
			[]tensor{filled("data", "F16", shape(2, 3, 4))}},
		{"npy big-endian", "in.npy", outFile, npy(1, ">f8", "False", "(4, 32)", bigEndian), w16},
		{"npy version 2", "in.npy", outFile, npy(2, "<f4", "False", "(4, 32)", w32.Data), w16},
		{"npy version 3", "in.npy", outFile, npy(3, "<f4", "False", "(4, 32)", w32.Data), w16},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			write(t, c.in, c.file)
			run(t, 0, "convert --to f16", c.in, c.out)
			holds(t, c.out, c.want...)
			stdout, _ := run(t, 0, "info --stats --json", c.in)
			if listed := decode[struct{ Tensors []struct{} }](t, stdout).Tensors; len(listed) != len(c.want) {
				t.Errorf("info lists %d tensors, want %d", len(listed), len(c.want))
			}
		})
	}
}

func TestNpyOutput(t *testing.T) {
	given(t, filled("w", "F32", shape(3), 1.5, -0.25, 57344))
	for _, c := range []struct {
		format, descr string
		data          []byte
	}{
		{"f16", "<f2", []byte{0, 0x3e, 0, 0xb4, 0, 0x7b}},
		{"e5m2", "[<|]V1", []byte{0x3e, 0xb4, 0x7b}}, // numpy cannot load the <f1 that ml_dtypes writes
	} {
		run(t, 0, "convert in.safetensors out.npy --force --to "+c.format)
		header, data, _ := bytes.Cut(read(t, "out.npy")[10:], []byte("\n"))
		matches(t, string(header), "'descr': '"+c.descr+"'", `'fortran_order': False`, `'shape': \(3,\)`)
		if !bytes.Equal(data, c.data) {
			t.Errorf("%s: data %x, want %x", c.format, data, c.data)
		}
	}
	_, stderr := run(t, 2, "convert out.npy back.safetensors --to f32")
	matches(t, stderr, `out\.npy`, "--from")
	run(t, 0, "convert out.npy back.safetensors --from e5m2 --to f32")
	holds(t, "back.safetensors", filled("data", "F32", shape(3), 1.5, -0.25, 57344))
}

func TestRawInput(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "in.bin", filled("", "F32", shape(6)).Data)
	for text, want := range map[string][]int64{"2x3": {2, 3}, "3,2": {3, 2}, "(6,)": {6}, "[1, 2, 3]": {1, 2, 3}} {
		run(t, 0, "convert in.bin out.safetensors --from float32 --to HALF --force --shape", text)
		holds(t, outFile, filled("data", "F16", want))
	}
	_, stderr := run(t, 2, "info in.bin")
	matches(t, stderr, `in\.bin`, "--from")
	_, stderr = run(t, 2, "info in.bin --from f32 --shape 2x4")
	matches(t, stderr, `in\.bin`)
}

func TestBrokenFiles(t *testing.T) {
	lying := func(entries ...string) []byte { return framed(entries, make([]byte, 16), 0) }
	nested := func(open, shut string) string { return strings.Repeat(open, 3*mib) + strings.Repeat(shut, 3*mib) }
	clean := safetensors(filled("w", "F32", shape(4, 32)))
	const pickle = "\x80\x02}q\x00X\x01\x00\x00\x00wq\x01]q\x02G?\xf0\x00\x00\x00\x00\x00\x00as."
	for _, c := range []struct {
		name string
		file []byte
		says string
	}{
		{"empty.safetensors", nil, ""},
		{"truncated.safetensors", clean[:len(clean)-1], ""},
		{"header-size.safetensors", append(binary.LittleEndian.AppendUint64(nil, 1<<60), clean[8:]...), ""},
		{"shape.safetensors", lying(entry("w", "F32", shape(5), 0, 16)), ""},
		{"overlap.safetensors", lying(entry("a", "F32", shape(3), 0, 12), entry("b", "F32", shape(2), 8, 16)), ""},
		{"wraps.safetensors", lying(entry("w", "F32", shape(1<<62+1, 4), 0, 16)), ""},
		{"twice.safetensors", lying(entry("w", "F32", shape(2), 0, 8), entry("w", "F32", shape(2), 8, 16)), ""},
		{"nested.safetensors", framed([]string{`"__metadata__":` + nested("[", "]")}, nil, 0), ""},
		{"pointer.safetensors", []byte("version https://git-lfs.github.com/spec/v1\noid sha256:" +
			strings.Repeat("0", 64) + "\nsize 481024\n"), "LFS"},
		{"page.safetensors", []byte("<!DOCTYPE html>\n<html><title>403 Forbidden</title></html>\n"), ""},
		{"renamed.safetensors", []byte(pickle), "(?i)pickle|torch"},
		{"shape.npy", npy(1, "<f4", "False", "(1048576, 1048576)", make([]byte, 512)), ""},
		{"wraps.npy", npy(1, "<f4", "False", "(4294967296, 4294967296)", nil), ""},
		{"objects.npy", npy(1, "|O", "False", "(2,)", []byte(pickle)), ""},
		{"nested.npy", npy(2, "<f4", "False", nested("(", ")"), nil), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			write(t, c.name, c.file)
			defer unchanged(t)()
			for _, command := range []string{"convert " + c.name + " out.safetensors --to f16", "info " + c.name} {
				_, stderr := run(t, 2, command)
				matches(t, stderr, regexp.QuoteMeta(c.name), c.says)
			}
		})
	}
}

func TestOutputIsUnharmed(t *testing.T) {
	first, _ := large("a", 3*mib)
	existing := func(_, path string) error { return os.WriteFile(path, []byte(older), 0o666) }
	for _, c := range []struct {
		name, out, flags, says string
		make                   func(in, out string) error
	}{
		{"exists", outFile, "", "--force", existing},
		{"dangling link", outFile, "", "--force", func(_, out string) error { return os.Symlink("nowhere", out) }},
		{"input", "./" + inFile, "--force", "same file", nil},
		{"symbolic link", outFile, "--force", "same file", os.Symlink},
		{"hard link", outFile, "--force", "same file", os.Link},
		{"folder", outFile, "--force", "not a regular file", func(_, out string) error { return os.Mkdir(out, 0o777) }},
		{"no such folder", "missing/" + outFile, "", "missing", nil},
		{"two tensors in a .npy", "out.npy", "", "safetensors", nil},
		{"unknown extension", "out.xyz", "", "safetensors", nil},
		{"last value", outFile, "--force --overflow error", `"z", index 1`, existing},
	} {
		t.Run(c.name, func(t *testing.T) {
			given(t, first, filled("z", "F32", shape(2), 1, 1e9))
			if c.make != nil {
				if err := c.make(inFile, c.out); err != nil {
					t.Skip(err) // Windows may not allow links
				}
			}
			defer unchanged(t)()
			_, stderr := run(t, 2, "convert in.safetensors "+c.out+" --to f16 "+c.flags)
			matches(t, stderr, c.says)
		})
	}
}

func TestNamesAreEscaped(t *testing.T) {
	const name = "\x1b[2J\x1b]0;title\x07\u009b31m\r\u202emarker"
	t.Chdir(t.TempDir())
	entries, data := laidOut(`{"\u001b[2J":"\u009b\r"}`, filled(name, "F32", shape(1), 1e9))
	write(t, inFile, framed(entries, data, 0))
	for command, status := range map[string]int{
		"info in.safetensors":                                        0,
		"info in.safetensors --json":                                 0,
		"convert in.safetensors --dry-run --to f16":                  0,
		"convert in.safetensors --dry-run --to f32 -v":               0,
		"convert in.safetensors --dry-run --to f16 --json":           0,
		"convert in.safetensors --dry-run --to f16 --overflow error": 2,
		"info \x1b[2Jmarker.npy":                                     2,
	} {
		stdout, stderr := run(t, status, command)
		if text := stdout + stderr; !strings.Contains(text, "marker") || strings.ContainsAny(text, "\x1b\x07\u009b\r\u202e") {
			t.Errorf("%q printed %q", command, text)
		}
	}
}

func TestUnknownScalesAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"p.weight", "F8_E4M3", "p.scale"},
		{"p.weight", "F8_E4M3", "p.input_scale"},
		{"p.weight", "U8", "p.weight_scale_2"},
		{"p.weight", "I8", "p.weight_scale"},
		{"p.weight_packed", "U8", "p.weight_scale"},
		{"p.qweight", "U8", "p.qzeros"},
		{"p.down_proj_blocks", "U8", "p.down_proj_scales"},
	} {
		codes, scale := coded(c[0], c[1], shape(4), 0x38), filled(c[2], "F32", shape(1), 2)
		given(t, codes, scale, filled("norm", "F32", shape(4)))
		for _, flags := range []string{"--to bf16", "--to e4m3fn", "--to mxfp4", "--to bf16 --skip " + c[2]} {
			_, stderr := convertIn(t, 2, flags)
			matches(t, stderr, `"`+c[0]+`".*--skip`)
		}
		convertIn(t, 0, "--to f16 --skip p.*")
		holds(t, outFile, codes, scale, filled("norm", "F16", shape(4)))
	}

	// A dense weight and a bias may have a neighbour called scale.
	given(t, filled("p.weight", "BF16", shape(2), 1), coded("p.bias", "F8_E4M3", shape(2), 0x38), filled("p.scale", "F32", shape(2), 1))
	convertIn(t, 0, "--to f16")
	holds(t, outFile, filled("p.weight", "F16", shape(2), 1), filled("p.bias", "F16", shape(2), 1), filled("p.scale", "F16", shape(2), 1))
}

func TestMetadata(t *testing.T) {
	t.Chdir(t.TempDir())
	entries, data := laidOut(`{"license":"MIT","_quantization_metadata":"{}"}`,
		coded("w", "F8_E4M3", shape(2), 0x38), filled("b", "F32", shape(2), math.Pi))
	write(t, inFile, framed(entries, data, 0))
	for flags, wantKept := range map[string]bool{"--to bf16": false, "--to bf16 --skip w": true, "--to e4m3fn": true} {
		_, stderr := convertIn(t, 0, "--force "+flags)
		_, metadata := readSafetensors(t, outFile)
		if _, kept := metadata["_quantization_metadata"]; kept != wantKept || kept != (stderr == "") || metadata["license"] != "MIT" {
			t.Errorf("%s: metadata %v, stderr %q", flags, metadata, stderr)
		}
	}
}

func TestOnlyPicksTheTensorOfAnArrayFile(t *testing.T) {
	given(t, filled("a", "F32", shape(3)), filled("w", "F32", shape(2), 1.5))
	_, stderr := run(t, 2, "convert in.safetensors out.bin --to f16")
	matches(t, stderr, "one tensor.*--only")
	run(t, 0, "convert in.safetensors out.bin --to f16 --only w")
	if got := read(t, "out.bin"); string(got) != "\x00\x3e\x00\x3e" {
		t.Errorf("out.bin holds %x, want 1.5 twice", got)
	}
}

func TestTextIsRoundedOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "in.csv", []byte("1.00048828125000000000001,1.00048828125\n"))
	run(t, 0, "convert in.csv out.safetensors --to f16")
	holds(t, outFile, filled("data", "F16", shape(1, 2), 1+0x1p-10, 1))
	run(t, 0, "convert in.csv out.safetensors --to f64 --force")
	holds(t, outFile, filled("data", "F64", shape(1, 2), 1+0x1p-11))
}

func TestCompressDeflates(t *testing.T) {
	given(t, filled("w", "F32", shape(5000), 1))
	_, stderr := convertIn(t, 2, "--to f16 --compress")
	matches(t, stderr, `--compress needs .*\.npz`)
	run(t, 0, "convert in.safetensors out.NPZ --to f16 --compress")
	if size := len(read(t, "out.NPZ")); size > 1000 {
		t.Errorf("5000 ones take %d bytes", size)
	}
	run(t, 0, "compare out.NPZ in.safetensors")
}

func TestConvertingNothingWarns(t *testing.T) {
	given(t, coded("ids", "U8", shape(3), 7))
	_, stderr := convertIn(t, 0, "--to f16")
	matches(t, stderr, "no tensor is converted")
}
