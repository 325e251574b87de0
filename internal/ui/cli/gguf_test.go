package cli

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// The tensors of GGUF have ggml's name of their type as DType.
var ggmlTypes = map[string]struct{ id, length, size int }{
	"F32": {0, 1, 4}, "F16": {1, 1, 2}, "Q8_0": {8, 32, 34}, "Q4_K": {12, 256, 144}, "I32": {26, 1, 4},
	"BF16": {30, 1, 2}, "MXFP4": {39, 32, 17}, "NVFP4": {40, 64, 36}, "IQ2_XXS": {16, 256, 66}, "NEW": {99, 32, 32},
	"Q4_0": {2, 32, 18}, "Q5_0": {6, 32, 22}, "Q5_1": {7, 32, 24}, "Q5_K": {13, 256, 176}, "Q6_K": {14, 256, 210},
	"IQ4_NL": {20, 32, 18}, "IQ4_XS": {23, 256, 136},
}

// ggufKeys maps a name to the bytes of its type and value.
type ggufKeys map[string]string

func ggufNumber(n uint32) string {
	return string(binary.LittleEndian.AppendUint32([]byte{4, 0, 0, 0}, n))
}

func ggufFile(keys ggufKeys, tensors ...tensor) []byte {
	le := binary.LittleEndian
	counted := func(b []byte, text string) []byte { return append(le.AppendUint64(b, uint64(len(text))), text...) }
	padded := func(b []byte) []byte { return append(b, make([]byte, -len(b)&31)...) }
	head, data := le.AppendUint64(le.AppendUint64([]byte("GGUF\x03\x00\x00\x00"), uint64(len(tensors))), uint64(len(keys))), []byte{}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		head = append(counted(head, name), keys[name]...)
	}
	for _, w := range tensors {
		head = le.AppendUint32(counted(head, w.Name), uint32(len(w.Shape)))
		for _, dim := range slices.Backward(w.Shape) {
			head = le.AppendUint64(head, uint64(dim))
		}
		head = le.AppendUint64(le.AppendUint32(head, uint32(ggmlTypes[w.DType].id)), uint64(len(data)))
		data = padded(append(data, w.Data...))
	}
	return append(padded(head), data...)
}

// readGGUF reads a file with the default alignment.
func readGGUF(t *testing.T, path string) (ggufKeys, map[string]tensor) {
	t.Helper()
	raw, at := read(t, path), 8
	number := func(size int) int {
		at += size
		return int(binary.LittleEndian.Uint64(append(slices.Clone(raw[at-size:at]), make([]byte, 8)...)))
	}
	text := func() string {
		n := number(8)
		at += n
		return string(raw[at-n : at])
	}
	var skip func(kind int)
	skip = func(kind int) {
		switch kind {
		case 8:
			text()
		case 9:
			for kind, n := number(4), number(8); n > 0; n-- {
				skip(kind)
			}
		default:
			at += []int{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8}[kind]
		}
	}
	count, keys, tensors, offsets := number(8), ggufKeys{}, map[string]tensor{}, map[string]int{}
	for range number(8) {
		name := text()
		start := at
		skip(number(4))
		keys[name] = string(raw[start:at])
	}
	for range count {
		w := tensor{Name: text()}
		for range number(4) {
			w.Shape = slices.Insert(w.Shape, 0, int64(number(8)))
		}
		id := number(4)
		for name, kind := range ggmlTypes {
			if kind.id == id {
				w.DType = name
			}
		}
		tensors[w.Name], offsets[w.Name] = w, number(8)
	}
	for name, w := range tensors {
		kind := ggmlTypes[w.DType]
		w.Data = raw[(at+31)&^31+offsets[name]:][:length(w.Shape)/kind.length*kind.size]
		tensors[name] = w
	}
	return keys, tensors
}

// inBlocks repeats one block.
func inBlocks(name, dtype string, shape []int64, block ...byte) tensor {
	kind := ggmlTypes[dtype]
	return tensor{name, dtype, shape, coded("", "", []int64{int64(length(shape) / kind.length * kind.size)}, block...).Data}
}

// givenSamples moves the test to a copy of a folder of files that other tools wrote.
func givenSamples(t *testing.T, kind string) {
	t.Helper()
	folder := t.TempDir()
	check(t, os.CopyFS(folder, os.DirFS("../../../tensorfile/testdata/"+kind)))
	t.Chdir(folder)
}

func givenGGUF(t *testing.T, tensors ...tensor) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "in.gguf", ggufFile(ggufKeys{"general.file_type": ggufNumber(15)}, tensors...))
}

func TestGGUFBlocksDecodeAsInGGML(t *testing.T) {
	givenSamples(t, "gguf")
	_, want := readGGUF(t, "blocks.gguf")
	run(t, 0, "convert blocks.gguf out.safetensors --to f32")
	run(t, 0, "convert blocks.gguf out.gguf --to f32 --only *")
	got, _ := readSafetensors(t, outFile)
	_, gotGGUF := readGGUF(t, "out.gguf")
	for _, name := range []string{"q8_0", "mxfp4", "nvfp4"} {
		same(t, name, valuesOf(got[name]), valuesOf(want[name+".dequantized"]))
		same(t, name, gotGGUF[name], got[name])
	}
	same(t, "a plain tensor", got["bf16"], want["bf16"])
	finds(t, "blocks.gguf")
	stdout, _ := run(t, 0, "info blocks.gguf --stats")
	matches(t, stdout, `nvfp4 +nvfp4 +16x128`, `test.string +naïve`, `gguf: 9 tensors`)
	stdout, _ = run(t, 0, "info blocks.gguf --stored")
	matches(t, stdout, `mxfp4 +u8 +16x68`)
}

func TestGGUFIsWrittenAsByGGML(t *testing.T) {
	givenSamples(t, "gguf")
	keys, want := readGGUF(t, "blocks.gguf")
	for target, dtype := range map[string]string{"q8_0": "Q8_0", "f16": "F16", "bf16": "BF16"} {
		run(t, 0, "convert blocks.gguf out.gguf --force --only source --to", target)
		gotKeys, got := readGGUF(t, "out.gguf")
		expected := maps.Clone(want)
		expected["source"] = tensor{"source", dtype, want[target].Shape, want[target].Data}
		same(t, target, got, expected)
		delete(gotKeys, "general.quantization_version")
		same(t, "the type of most tensors", gotKeys["general.file_type"], ggufNumber(0))
		delete(gotKeys, "general.file_type")
		same(t, "keys", gotKeys, keys)
	}
	// ggml chooses other scales for FP4, but values that it has quantized must survive.
	for _, target := range []string{"mxfp4", "nvfp4"} {
		name := target + ".dequantized"
		run(t, 0, "convert blocks.gguf out.gguf --force --scale-rule search --only", name, "--to", target)
		run(t, 0, "convert out.gguf out.safetensors --force --to f32")
		got, _ := readSafetensors(t, outFile)
		if snr := snrOf(valuesOf(got[name]), valuesOf(want[name])); snr < 100 {
			t.Errorf("%s: %.1f dB", target, snr)
		}
	}

	stdout, _ := run(t, 0, "convert llama-bf16.gguf out.gguf --force --to q8_0")
	matches(t, stdout, "Converted 9 tensors from bf16 to q8_0 and copied 3")
	keys, got := readGGUF(t, "out.gguf")
	wantKeys, want := readGGUF(t, "llama-mixed.gguf")
	same(t, "keys", keys, wantKeys)
	for name, w := range want {
		if !strings.HasSuffix(w.DType, "FP4") {
			same(t, name, got[name], w)
		}
	}
}

func TestGGUFNibbleOrder(t *testing.T) {
	nibbles, values := make([]byte, 16), make([]float64, 32)
	for j := range byte(16) {
		low, high := j%8, 9+j%7
		nibbles[j], values[j], values[j+16] = low|high<<4, fp4Codes[low]/4, fp4Codes[high]/4
	}
	packed, dense := inBlocks("w.weight", "MXFP4", shape(2, 32), append([]byte{125}, nibbles...)...), filled("w.weight", "F32", shape(2, 32), values...)
	givenGGUF(t, packed)
	run(t, 0, "convert in.gguf out.safetensors --to f32")
	holds(t, outFile, dense)
	givenGGUF(t, dense)
	run(t, 0, "convert in.gguf out.gguf --to mxfp4")
	_, got := readGGUF(t, "out.gguf")
	same(t, "blocks", got[packed.Name], packed)
}

func TestGGUFChoice(t *testing.T) {
	matrix := func(name string) tensor { return weights(name, 2, 64) }
	givenGGUF(t, matrix("token_embd.weight"), matrix("a.attn_q.weight"), weights("a.up_exps.weight", 3, 2, 64), matrix("a.attn_norm.weight"),
		matrix("a.ffn_gate_inp.weight"), matrix("a.ssm_conv1d.weight"), matrix("position_embd.weight"), matrix("a.up_exps.bias"),
		weights("a.row.weight", 1, 64), weights("a.short.weight", 2, 32), weights("a.empty.weight", 0, 64),
		inBlocks("a.ids.weight", "I32", shape(2, 64), 1), inBlocks("a.done.weight", "NVFP4", shape(2, 64), 1))
	stdout, _ := run(t, 0, "convert in.gguf out.gguf --to nvfp4 --json")
	want := map[string]string{
		"token_embd.weight": "copied: the output head too, which llama.cpp cannot run in nvfp4",
		"a.attn_q.weight":   "converted", "a.up_exps.weight": "converted",
		"a.attn_norm.weight": "copied: a norm", "a.ffn_gate_inp.weight": "copied: a router",
		"a.ssm_conv1d.weight": "copied: one that llama.cpp never converts", "position_embd.weight": "copied: one that llama.cpp never converts",
		"a.up_exps.bias": `copied: not named "weight"`, "a.row.weight": "copied: not a matrix",
		"a.short.weight": "copied: rows do not fit the block", "a.empty.weight": "copied: empty",
		"a.ids.weight": "copied: not floating-point", "a.done.weight": "copied: already in the target format",
	}
	same(t, "nvfp4", fates(t, stdout), want)
	stdout, _ = run(t, 0, "convert in.gguf --dry-run --to f16 --json")
	want["token_embd.weight"], want["a.short.weight"], want["a.done.weight"] = "converted", "converted", "converted"
	same(t, "f16", fates(t, stdout), want)
}

// A row longer than a tile, and more rows than a tile has, must land where the dense layout puts them.
func TestGGUFTiles(t *testing.T) {
	givenGGUF(t, weights("wide.weight", 2, mib/2+192), weights("tall.weight", 3, mib/256+1, 64))
	for _, target := range []string{"q8_0", "mxfp4"} {
		run(t, 0, "convert in.gguf blocks.gguf --force --to", target)
		run(t, 0, "convert blocks.gguf back.gguf --force --to bf16")
		run(t, 0, "convert in.gguf dense.gguf --force --layout dense --to", target)
		_, got := readGGUF(t, "back.gguf")
		_, want := readGGUF(t, "dense.gguf")
		for name, w := range want {
			if !bytes.Equal(got[name].Data, w.Data) {
				t.Errorf("%s: %s differs", target, name)
			}
		}
	}
}

func TestGGUFTypesThatAreNotDecoded(t *testing.T) {
	k, unknown := inBlocks("k.weight", "IQ2_XXS", shape(4, 256), 1, 2, 3), inBlocks("new.weight", "NEW", shape(2, 32), 4, 5)
	givenGGUF(t, k, unknown, filled("w.weight", "F32", shape(2, 32)))
	stdout, stderr := run(t, 0, "info in.gguf --stats")
	matches(t, stdout+stderr, `k.weight +iq2_xxs +4x256`, `new.weight +type-99 +2x32`, `is iq2_xxs, which narrow cannot decode`)
	_, stderr = run(t, 2, "convert in.gguf out.gguf --to f16")
	matches(t, stderr, `"k.weight": is iq2_xxs, which narrow cannot decode; --skip copies it as it is`)
	run(t, 0, "convert in.gguf out.gguf --to f16 --skip k.* --skip new.*")
	keys, got := readGGUF(t, "out.gguf")
	same(t, "tensors", got, map[string]tensor{k.Name: k, unknown.Name: unknown, "w.weight": filled("w.weight", "F16", shape(2, 32))})
	same(t, "the type of most tensors", keys["general.file_type"], ggufNumber(15))
	run(t, 0, "compare out.gguf in.gguf --stored")

	_, stderr = run(t, 2, "convert in.gguf out.safetensors --to f16")
	matches(t, stderr, `"k.weight": is iq2_xxs.*--skip copies it as bytes`)
	run(t, 0, "convert in.gguf out.safetensors --to f16 --only w.*")
	holds(t, outFile, tensor{k.Name, "U8", shape(4, 66), k.Data}, tensor{unknown.Name, "U8", shape(2, 32), unknown.Data}, got["w.weight"])
}

func TestGGUFGlobalScales(t *testing.T) {
	// Every scale is 2, with a sign bit that counts for nothing, and every element 1.5.
	block := append(bytes.Repeat([]byte{0xc0}, 4), bytes.Repeat([]byte{0x33}, 32)...)
	kept := filled("c.scale", "F32", shape(1), 7)
	givenGGUF(t, inBlocks("a.weight", "NVFP4", shape(2, 64), block...), filled("a.scale", "F32", shape(1), 0.25), filled("a.input_scale", "F32", shape(1), 5),
		inBlocks("b.weight", "NVFP4", shape(2, 2, 64), block...), filled("b.scale", "F32", shape(2), 2, 4), filled("c.weight", "F32", shape(2, 64)), kept)
	experts := slices.Concat(slices.Repeat([]float64{6}, 128), slices.Repeat([]float64{12}, 128))
	run(t, 0, "convert in.gguf out.gguf --to f32")
	_, got := readGGUF(t, "out.gguf")
	same(t, "decoded", got, map[string]tensor{
		"a.weight": filled("a.weight", "F32", shape(2, 64), 0.75), "b.weight": filled("b.weight", "F32", shape(2, 2, 64), experts...),
		"c.weight": filled("c.weight", "F32", shape(2, 64)), kept.Name: kept,
	})
	run(t, 0, "convert in.gguf out.gguf --force --to f32 --only c.*")
	same(t, "copied", read(t, "out.gguf"), read(t, "in.gguf"))
	stdout, _ := run(t, 0, "convert in.gguf out.safetensors --to f16 --skip a.weight --json")
	same(t, "outside GGUF", fates(t, stdout)["a.weight"], "decoded: matched by --skip")
}

func TestGGUFLimitsOfNVFP4AreReported(t *testing.T) {
	givenGGUF(t, filled("small.weight", "F32", shape(2, 64), 1e-4, 0, -1e-4, 6.8e-3), filled("usual.weight", "F32", shape(2, 64), 1e-4, 0.012),
		filled("large.weight", "F32", shape(2, 64), 3000, 1, -1e4, 1))
	for _, flags := range []string{"", "--no-stats"} {
		_, stderr := run(t, 0, "convert in.gguf out.gguf --force --to nvfp4 "+flags)
		matches(t, stderr, `64 weights too small .* became zero, most of all in "small.weight"`, `clamped to ±2688: 32 values in "large.weight"`)
	}
	_, stderr := run(t, 0, "convert in.gguf out.gguf --force --to nvfp4:max --min-snr 30")
	if strings.Contains(stderr, "global scale") {
		t.Errorf("a warning about tensors that are kept: %s", stderr)
	}
}

func TestSplitGGUF(t *testing.T) {
	t.Chdir(t.TempDir())
	part := func(index uint32, tensors ...tensor) {
		keys := ggufKeys{"split.no": ggufNumber(index), "split.count": ggufNumber(2), "split.tensors.count": ggufNumber(2)}
		if index == 0 {
			keys["general.x"] = ggufNumber(5)
		}
		write(t, fmt.Sprintf("m-0000%d-of-00002.gguf", index+1), ggufFile(keys, tensors...))
	}
	const first, second = "m-00001-of-00002.gguf", "m-00002-of-00002.gguf"
	refused := func(line, pattern string) {
		t.Helper()
		_, stderr := run(t, 2, line)
		matches(t, stderr, pattern)
	}
	a, b := filled("a.weight", "F32", shape(2, 32)), filled("b.weight", "F32", shape(3, 32))
	part(0, a)
	refused("info "+first, second+`: .*part 2 of the split model`)
	part(1, a)
	refused("info "+first, `"a.weight": duplicate name`)
	part(1)
	refused("info "+first, `2 tensors, but the parts have 1`)
	part(1, b)
	refused("convert --to f16 --force "+first+" "+second, `same file as the input`)
	for _, name := range []string{first, second} {
		run(t, 0, "convert --to f16 --force", name, "out.gguf")
		keys, got := readGGUF(t, "out.gguf")
		same(t, "keys", keys, ggufKeys{"general.x": ggufNumber(5), "general.file_type": ggufNumber(1)})
		same(t, "tensors", got, map[string]tensor{a.Name: filled(a.Name, "F16", a.Shape), b.Name: filled(b.Name, "F16", b.Shape)})
	}
	write(t, "renamed.gguf", read(t, first))
	refused("info renamed.gguf", `unless its name ends in -00001-of-00002.gguf`)
	write(t, second, read(t, first))
	refused("info "+first, second+`: its keys say that it is part 1 of 2`)
}

func TestGGUFRefusals(t *testing.T) {
	givenGGUF(t, filled("w.weight", "F32", shape(2, 32), 1, nan))
	write(t, inFile, safetensors(weights("w", 2, 32)))
	write(t, "cut.gguf", read(t, "in.gguf")[:200])
	write(t, "other.gguf", read(t, inFile))
	write(t, "other.safetensors", read(t, "in.gguf"))
	write(t, "out.gguf", []byte(older))
	defer unchanged(t)()
	for line, pattern := range map[string]string{
		"in.safetensors out.gguf --to q8_0":                       `GGUF output needs GGUF input`,
		"in.gguf out.onnx --to f16":                               `ONNX output needs ONNX input`,
		"in.gguf out.gguf --to e4m3fn":                            `GGUF cannot hold e4m3fn, only .*; .safetensors can`,
		"in.gguf out.gguf --to e3m4":                              `.npz can`,
		"in.gguf out.gguf --to mxint8":                            `cannot hold mxint8.*--layout dense`,
		"in.gguf out.gguf --to mxfp4 --layout compressed-tensors": `leave out --layout`,
		"in.gguf out.safetensors --to q8_0":                       `--layout dense, or write a .gguf`,
		"in.gguf out.gguf --to q8_0":                              `"w.weight", index 1 \[0, 1\]: NaN`,
		"in.gguf in.gguf --to f16":                                `same file`,
		"cut.gguf out.gguf --to f16":                              `cut.gguf: tensor "w.weight": truncated`,
		"other.gguf out.gguf --to f16":                            `this is a safetensors file`,
		"other.safetensors out.gguf --to f16":                     `give it the extension .gguf`,
	} {
		_, stderr := run(t, 2, "convert --force "+line)
		matches(t, stderr, pattern)
	}
}

func TestGGUFInLlamaCpp(t *testing.T) {
	bench := testenv.Program(t, "llama-bench")
	llama := func(program string, arguments ...string) string {
		t.Helper()
		output, err := exec.Command(filepath.Join(filepath.Dir(bench), program), arguments...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s %q: %v\n%s", program, arguments, err, output)
		}
		return string(output)
	}
	runs := func(label string) {
		t.Helper()
		matches(t, llama("llama-bench", "-m", "out.gguf", "-p", "8", "-n", "2", "-r", "1", "-t", "1"), label+` .* tg2`)
	}
	givenSamples(t, "gguf")
	llama("llama-gguf-split", "--split-max-tensors", "5", "llama-bf16.gguf", "part")
	for target, label := range map[string]string{"f32": "all F32", "f16": "F16", "q8_0": "Q8_0", "mxfp4": "MXFP4", "nvfp4": "NVFP4"} {
		run(t, 0, "convert part-00001-of-00003.gguf out.gguf --force --to", target)
		runs(label)
		// What ggml decodes from our blocks is what we do.
		llama("llama-quantize", "--allow-requantize", "out.gguf", "theirs.gguf", "F32", "1")
		run(t, 0, "compare out.gguf theirs.gguf --allow signed-zero")
		run(t, 0, "compare theirs.gguf llama-bf16.gguf --min-snr 16")
	}

	keys, tensors := readGGUF(t, "llama-bf16.gguf")
	delete(tensors, "output.weight")
	write(t, "tied.gguf", ggufFile(keys, slices.Collect(maps.Values(tensors))...))
	run(t, 0, "convert tied.gguf out.gguf --force --to nvfp4")
	runs("NVFP4")
}
