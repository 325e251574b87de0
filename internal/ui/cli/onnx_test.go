package cli

import (
	"bytes"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

func protoNumber(field protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(value))
}

func protoBytes[T string | []byte](field protowire.Number, parts ...T) []byte {
	var contents []byte
	for _, part := range parts {
		contents = append(contents, part...)
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), contents)
}

// initializer is a field of a graph. With a location, its data is at offset 3 of that file.
func initializer(w tensor, location ...string) []byte {
	fields := [][]byte{protoNumber(2, map[string]int64{"F32": 1, "I4": 22, "STRING": 8, "F16": 10, "BF16": 16, "F8_E4M3": 17}[w.DType]), protoBytes(8, w.Name)}
	for _, dim := range w.Shape {
		fields = append(fields, protoNumber(1, dim))
	}
	if len(location) == 0 {
		return protoBytes(5, append(fields, protoBytes(9, w.Data))...)
	}
	entry := func(key, value string) []byte { return protoBytes(13, protoBytes(1, key), protoBytes(2, value)) }
	return protoBytes(5, append(fields, entry("location", location[0]), entry("offset", "3"), protoNumber(14, 1))...)
}

// onnxNode is a field of a graph, from text such as "MatMul x w y", which ends with the output.
func onnxNode(text string, attributes ...[]byte) []byte {
	words := strings.Fields(text)
	fields := [][]byte{protoBytes(4, words[0]), protoBytes(2, words[len(words)-1])}
	for _, input := range words[1 : len(words)-1] {
		fields = append(fields, protoBytes(1, input))
	}
	return protoBytes(1, append(fields, attributes...)...)
}

func onnxAttribute(name string, value []byte) []byte {
	return protoBytes(5, protoBytes(1, name), value)
}

func onnxFile(opset int64, graph ...[]byte) []byte {
	return slices.Concat(protoNumber(1, 9), protoBytes(7, graph...), protoBytes(8, protoNumber(2, opset)))
}

func givenONNX(t *testing.T, opset int64, graph ...[]byte) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "in.onnx", onnxFile(opset, graph...))
}

func TestONNXOfEveryType(t *testing.T) {
	givenSamples(t, "onnx")
	for file, count := range map[string]int{"dtypes.onnx": 20, "runnable.onnx": 15, "external.onnx": 7} {
		run(t, 0, "convert --to f32 --force", file, outFile)
		got, _ := readSafetensors(t, outFile)
		same(t, file, len(got), count)
		for name, w := range got {
			want := filled(name, "F32", shape(2, 3), 0, 0.5, -1, 1.5, -3, 6)
			if strings.Contains(name, "E8M0") {
				want = filled(name, "F32", shape(2, 3), 0.25, 0.5, 1, 2, 4, 8)
			} else if strings.HasSuffix(name, "odd") {
				want = filled(name, "F32", shape(5), 0.5, -1, 1.5, -3, 6)
			}
			same(t, file+" "+name, w, want)
		}
		finds(t, file)
		run(t, 0, "convert --to f16 --force", file, "out.onnx")
		run(t, 0, "compare out.onnx", file)
	}
}

func TestONNXChoice(t *testing.T) {
	matrix := func(name string, pattern ...float64) []byte {
		return initializer(filled(name, "F32", shape(2, 2), pattern...))
	}
	branch := func(name string) []byte { return onnxAttribute(name, protoBytes(6, matrix("inner"))) }
	givenONNX(t, 19, onnxNode("Clip x low y"), onnxNode("If c z", branch("then_branch"), branch("else_branch")),
		matrix("w"), matrix("low"), matrix("huge", 1, 7e4), matrix("mask", 0, -inf), matrix("tiny", 0, 1e-12), matrix("default"), protoBytes(11, protoBytes(1, "default")),
		initializer(filled("bias", "F32", shape(4))), initializer(filled("epsilon", "F32", shape(1, 1))), initializer(filled("half", "F16", shape(2, 2))))
	want := map[string]string{
		"w": "converted", "inner": "converted", "inner#2": "converted", "mask": "converted",
		"low": "copied: not the weight of a layer", "huge": "copied: would overflow", "tiny": "copied: too small for the target",
		"default": "copied: an input that a caller may override", "bias": "copied: not a matrix", "epsilon": "copied: not a matrix",
		"half": "copied: already in the target format",
	}
	for _, flags := range []string{"out.onnx --no-stats", "--dry-run"} {
		stdout, stderr := run(t, 0, "convert in.onnx --to f16 --json "+flags)
		same(t, flags, fates(t, stdout), want)
		matches(t, stderr, `out of range for f16, and kept: "huge"`, `inputs, and kept: "default"; --only`)
	}
	run(t, 0, "compare out.onnx in.onnx")
	stdout, _ := run(t, 0, "info out.onnx")
	matches(t, stdout, `(?m)^w +f16`, `inner#2 +f16`, `huge +f32`)

	for flags, c := range map[string][2]string{
		"--to e4m3fn":                      {"mask", "copied: would overflow"},
		"--to fp8-tensor":                  {"mask", "copied: would overflow"},
		"--to fp8-channel --layout dense":  {"mask", "copied: would overflow"},
		"--to f16 --overflow saturate":     {"huge", "converted"},
		"--to f32":                         {"half", "copied: the graph uses it in a narrower type"},
		"--to f16 --only bias --only def*": {"default", "converted"},
	} {
		stdout, _ = run(t, 0, "convert in.onnx out.onnx --force --json "+flags)
		same(t, flags, fates(t, stdout)[c[0]], c[1])
	}
	_, stderr := run(t, 2, "convert in.onnx out.onnx --force --to f16 --overflow error")
	matches(t, stderr, `"huge", index 1`)
}

func TestONNXScaledTensors(t *testing.T) {
	axis := func(n int64) []byte { return onnxAttribute("axis", protoNumber(3, n)) }
	// The codes are 1, 2, 4 and 8.
	codes := func(name string) []byte {
		return initializer(coded(name, "F8_E4M3", shape(2, 2), 0x38, 0x40, 0x48, 0x50))
	}
	graph := [][]byte{
		codes("a"), codes("b"), codes("c"), initializer(filled("one", "F16", nil, 3)), initializer(filled("two", "F32", shape(2), 3, 5)),
		onnxNode("DequantizeLinear a one x"), onnxNode("DequantizeLinear b two y", axis(0)), onnxNode("DequantizeLinear c two z"),
	}
	givenONNX(t, 21, graph...)
	run(t, 0, "convert in.onnx out.safetensors --to f32")
	holds(t, outFile, filled("a", "F32", shape(2, 2), 3, 6, 12, 24), filled("b", "F32", shape(2, 2), 3, 6, 20, 40), filled("c", "F32", shape(2, 2), 3, 10, 12, 40))
	finds(t, "in.onnx")

	givenONNX(t, 21, append(graph, codes("d"), onnxNode("DequantizeLinear d two w", onnxAttribute("block_size", protoNumber(3, 2))))...)
	_, stderr := run(t, 2, "convert in.onnx out.safetensors --to f32")
	matches(t, stderr, `"d": DequantizeLinear scales it by "two"`)
	_, stderr = run(t, 2, "convert in.onnx out.onnx --to f16")
	matches(t, stderr, "no tensor would be converted.*already quantized")
	run(t, 0, "convert in.onnx out.onnx --to f16 --skip *")
	same(t, "a copy", read(t, "out.onnx"), read(t, "in.onnx"))
}

// Each output of a layer has a scale, wherever its weights lie, and in however many tiles.
func TestONNXChannels(t *testing.T) {
	const inputs, outputs = 1100, 1000
	byColumn, byRow := make([]float64, inputs*outputs), make([]float64, inputs*outputs)
	for i := range byColumn {
		// These are exact in FP8 only if values of different outputs share no scale.
		value := func(input, output int) float64 { return math.Ldexp([]float64{7, -1, 3}[input%3], output%61-30) }
		byColumn[i], byRow[i] = value(i/outputs, i%outputs), value(i%inputs, i/inputs)
	}
	a, b := filled("a", "F32", shape(inputs, outputs), byColumn...), filled("b", "BF16", shape(outputs, inputs/4, 2, 2), byRow...)
	givenONNX(t, 19, initializer(a), initializer(b), onnxNode("MatMul x a y"), onnxNode("Conv x b z"))
	for _, flags := range []string{"", "--layout dense"} {
		stdout, _ := run(t, 0, "convert in.onnx out.onnx --force --for none --to fp8-channel "+flags)
		matches(t, stdout, "Converted 2 tensors .* exactly")
		run(t, 0, "convert out.onnx out.safetensors --force --to f32")
		holds(t, outFile, a, filled("b", "F32", b.Shape, byRow...))
	}
}

func TestONNXExternalData(t *testing.T) {
	w, bias := filled("w", "F32", shape(64, 64)), filled("bias", "F32", shape(64))
	givenONNX(t, 13)
	write(t, "m/w.data", append([]byte("pad"), w.Data...))
	write(t, "m/sub/bias.data", append([]byte("pad"), bias.Data...))
	write(t, "m/in.onnx", onnxFile(13, initializer(bias, "sub/bias.data"), initializer(w, "./w.data")))
	write(t, "out.onnx.data", []byte(older))
	_, stderr := run(t, 2, "convert m/in.onnx out.onnx --to f16")
	matches(t, stderr, `out.onnx.data: the output exists`)
	run(t, 0, "convert m/in.onnx out.onnx --to f16 --force")
	half := filled("w", "F16", w.Shape)
	same(t, "data", read(t, "out.onnx.data"), slices.Concat(bias.Data, make([]byte, 4096-len(bias.Data)), half.Data))
	run(t, 0, "convert out.onnx out.safetensors --to f16")
	holds(t, outFile, half, filled("bias", "F16", bias.Shape))

	check(t, os.Rename("out.onnx", "moved.onnx"))
	_, stderr = run(t, 2, "convert moved.onnx out.onnx --to bf16 --force")
	matches(t, stderr, `out.onnx.data: the output is the same file as the input`)
	_, stderr = run(t, 2, "convert m/in.onnx out.onnx --to bf16 --force")
	matches(t, stderr, `out.onnx.data: it is the data of moved.onnx`)

	absolute, err := filepath.Abs("m/w.data")
	check(t, err)
	write(t, "n/short.data", w.Data)
	write(t, "n/lfs.data", []byte("version https://git-lfs.github.com/spec/v1\n"))
	refusals := map[string]string{
		"../m/w.data": "must lie in the model's folder", absolute: "must lie in the model's folder",
		"missing.data": `"missing.data": .*(no such file|cannot find)`, "short.data": "truncated", "lfs.data": "LFS", ".": "not a regular file",
	}
	if os.Symlink("../m/w.data", "n/link.data") == nil {
		refusals["link.data"] = "a link leads out"
		// The cache of Hugging Face has the model and its data as links into one folder.
		write(t, "m/blob", onnxFile(13, initializer(w, "link.data")))
		check(t, os.Symlink("../m/blob", "n/cached.onnx"))
		run(t, 0, "check n/cached.onnx")
	}
	for location, pattern := range refusals {
		write(t, "n/in.onnx", onnxFile(13, initializer(w, location)))
		_, stderr := run(t, 2, "info n/in.onnx")
		matches(t, stderr, `in.onnx: tensor "w": external data `, pattern)
	}
}

func TestONNXRefusals(t *testing.T) {
	w := initializer(filled("w", "F32", shape(2, 2)))
	givenONNX(t, 12, w)
	write(t, "cut.onnx", read(t, "in.onnx")[:20])
	write(t, "training.onnx", append(onnxFile(12, w), protoBytes(20, "")...))
	write(t, "lfs.onnx", []byte("version https://git-lfs.github.com/spec/v1\n"))
	write(t, "empty.onnx", nil)
	defer unchanged(t)()
	for line, pattern := range map[string]string{
		"in.onnx --to bf16":        `bf16 needs opset 13, but the model has opset 12.*--to f16 works`,
		"in.onnx --to fp8-channel": `fp8-channel needs opset 19`,
		"in.onnx --to nvfp4":       `ONNX cannot hold nvfp4.*; .safetensors can`,
		"in.onnx --to e2m3":        `ONNX cannot hold e2m3`,
		"cut.onnx --to f16":        `cut.onnx: truncated`,
		"training.onnx --to f16":   `training_info`,
		"lfs.onnx --to f16":        `Git LFS pointer`,
		"empty.onnx --to f16":      `the file is empty`,
	} {
		_, stderr := run(t, 2, "convert "+line+" out.onnx")
		matches(t, stderr, pattern)
	}
}

func TestONNXTensorsWithNoValues(t *testing.T) {
	kept := slices.Concat(initializer(tensor{"words", "STRING", shape(0), nil}), initializer(tensor{"nibbles", "I4", shape(3), []byte{1, 2}}))
	givenONNX(t, 21, kept, initializer(filled("w", "F32", shape(2, 2))))
	stdout, stderr := run(t, 0, "info in.onnx")
	matches(t, stdout+stderr, `nibbles +u8 +2`, `"nibbles" is i4, so its packed bytes`, `"words" is string, so it is not listed`)
	run(t, 0, "convert in.onnx out.onnx --to f16")
	if !bytes.Contains(read(t, "out.onnx"), kept) {
		t.Error("they are not copied as they were")
	}
}

func TestONNXInRuntime(t *testing.T) {
	python := testenv.Python(t, "onnx", "onnxruntime")
	script, err := filepath.Abs("testdata/run_onnx.py")
	check(t, err)
	peer := func(arguments ...string) {
		t.Helper()
		if output, err := exec.Command(python, append([]string{script}, arguments...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	t.Chdir(t.TempDir())
	peer("make")
	// The script takes the original, the least SNR of the outputs, and the most size, from the name.
	for name, line := range map[string]string{
		"inline-55-0.55":    "inline.onnx --to f16",
		"inline-38-0.55":    "inline.onnx --to bf16",
		"inline-15-0.3":     "inline.onnx --to e4m3fn",
		"inline-16-0.3":     "inline.onnx --to fp8-tensor",
		"inline-17-0.32":    "inline.onnx --to fp8-channel",
		"inline-8-1.001":    "inline.onnx --to mxfp4 --layout dense",
		"external-55-0.6":   "external.onnx --to f16",
		"external-17-0.4":   "external.onnx --to fp8-channel",
		"moved19-28-0.3":    "moved19.onnx --to fp8-tensor",
		"moved19-28-0.31":   "moved19.onnx --to fp8-channel",
		"moved21-28-0.3":    "moved21.onnx --to fp8-tensor",
		"moved21-28-0.31":   "moved21.onnx --to fp8-channel",
		"old-55-0.55":       "old.onnx --to f16",
		"half-17-0.6":       "half.onnx --to fp8-channel",
		"overridable-55-.6": "overridable.onnx --to f16 --only *.weight",
	} {
		run(t, 0, "convert "+line, name+".onnx")
	}
	run(t, 0, "convert inline-55-0.55.onnx inline-9-0.3.onnx --to e5m2")
	run(t, 0, "convert inline-55-0.55.onnx inline-17-0.33.onnx --to fp8-channel")
	run(t, 0, "convert inline-38-0.55.onnx inline-17-0.34.onnx --to fp8-channel")
	run(t, 0, "compare inline-17-0.33.onnx inline.onnx --min-snr 30")
	run(t, 0, "compare moved19-28-0.31.onnx moved19.onnx --min-snr 30")
	peer("check", "18")
}
