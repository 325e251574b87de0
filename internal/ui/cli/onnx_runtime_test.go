package cli

import (
	"encoding/json"
	"slices"
	"testing"
)

// statusIn returns a runtime's verdict from a JSON report, or "" if it gives none.
func statusIn(t *testing.T, runtime, stdout string) string {
	t.Helper()
	var report struct {
		Runtimes map[string]struct{ Status string }
	}
	check(t, json.Unmarshal([]byte(stdout), &report))
	return report.Runtimes[runtime].Status
}

// agreedStatus writes what a line asks for, wherever that loads, and returns the verdict that convert and check both give.
func agreedStatus(t *testing.T, runtime, line, output string) string {
	t.Helper()
	stdout, _ := run(t, 0, "convert --for none --force --json "+line, output)
	planned := statusIn(t, runtime, stdout)
	stdout, _ = run(t, 0, "check --json", output)
	same(t, line+", by check", statusIn(t, runtime, stdout), planned)
	return planned
}

func TestONNXKeepsWhatIsNoWeight(t *testing.T) {
	matrix := func(name string) []byte { return initializer(filled(name, "F32", shape(2, 2))) }
	givenONNX(t, 23, matrix("w"), matrix("frequencies"), matrix("positions"), matrix("cosines"),
		onnxNode("MatMul x w a"), onnxNode("Add a positions b"), onnxNode("RotaryEmbedding b cosines cosines y"),
		onnxNode("MatMul frequencies p angle"), onnxNode("Cos angle z"))
	want := map[string]string{
		"w": "converted", "frequencies": "copied: part of an angle", "positions": "copied: not the weight of a layer",
		"cosines": "copied: a table of cosines or sines",
	}
	for _, flags := range []string{"--to f16", "--to fp8-channel", "--to bf16 --only *", "--set *=e4m3fn"} {
		stdout, _ := run(t, 0, "convert in.onnx out.onnx --force --json "+flags)
		same(t, flags, fates(t, stdout), want)
	}
	stdout, _ := run(t, 0, "convert in.onnx out.onnx --force --json --to f16 --only freq*")
	same(t, "singled out", fates(t, stdout)["frequencies"], "converted")
	stdout, _ = run(t, 0, "check out.onnx")
	matches(t, stdout, `"frequencies" is part of an angle`)
	stdout, _ = run(t, 0, "convert out.onnx back.onnx --json --to f32")
	same(t, "widened again", fates(t, stdout)["frequencies"], "converted")
}

// The statuses are those of onnxruntime 1.32, which tools/runtimes/onnx_models.py runs.
func TestONNXRuntimeVerdicts(t *testing.T) {
	layer := func(dtype string) []byte {
		return append(initializer(filled("w", dtype, shape(2, 2), 1, 2)), onnxNode("MatMul x w y")...)
	}
	toFloat := onnxAttribute("to", protoNumber(3, 1))
	domain := func(name string) []byte { return protoBytes(7, name) }
	for _, c := range []struct {
		opset        int64
		graph        []byte
		target, want string
	}{
		{24, layer("F32"), "e4m3fn", "loads"},
		{24, layer("F32"), "e8m0", "loads"},
		{24, layer("F32"), "e2m1", "fails"},
		{24, layer("F32"), "fp8-channel --layout dense", "loads"},
		{24, layer("F16"), "fp8-channel", "loads"},
		{24, layer("BF16"), "fp8-channel", "fails"},
		{24, layer("BF16"), "e4m3fn", "unknown"},
		{24, slices.Concat(initializer(filled("h", "BF16", shape(2, 2))), onnxNode("Cast h w", toFloat), onnxNode("MatMul x w y")), "fp8-channel", "loads"},
		{99, layer("F32"), "f16", "unknown"},
		{24, append(layer("F32"), onnxNode("Gelu y z", domain("com.microsoft"))...), "f16", "loads"},
		{24, append(layer("F32"), onnxNode("Gelu y z", domain("com.example"))...), "f16", "unknown"},
	} {
		givenONNX(t, c.opset, c.graph)
		same(t, c.target, agreedStatus(t, "onnxruntime", "in.onnx --to "+c.target, "out.onnx"), c.want)
	}

	givenONNX(t, 24, layer("F32"))
	defer unchanged(t)()
	_, stderr := run(t, 2, "convert in.onnx out.onnx --to e2m1")
	matches(t, stderr, `onnxruntime fails to run it: .*e2m1.*"w"; --to fp8-channel or fp8-tensor would work; --for none`)
}
