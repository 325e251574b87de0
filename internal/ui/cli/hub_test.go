package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/model/hub/hubtest"
)

func TestEveryCommandReadsTheHub(t *testing.T) {
	givenShaders(t)
	w := filled("w", "F32", shape(32, 32), 1, 2.5, -3)
	files := hubtest.Files{"model.safetensors": safetensors(w), "config.json": []byte("{}"), "x.npy": read(t, "x.npy"),
		"x.bin": littleEndian(t, []float32{0, 2.1, 1000}), "sub/model.safetensors": safetensors(w), "gguf/a.gguf": []byte("GGUF")}
	for name, data := range files {
		write(t, "IN/"+name, data)
	}
	s := hubtest.Start(t, files)
	for _, line := range []string{
		"info IN --stats", "info IN/sub --json", "info IN/x.bin --from f32", "check IN", "sweep IN/model.safetensors",
		"compare IN IN/sub/model.safetensors", "compare IN/x.npy IN/x.bin --from f32",
	} {
		want, _ := run(t, 0, line)
		asked := s.Requests("/revision/")
		got, _ := run(t, 0, strings.ReplaceAll(line, "IN", hubtest.Address))
		if asked = s.Requests("/revision/") - asked; strings.ReplaceAll(got, hubtest.Address, "IN") != want || asked != 1 {
			t.Errorf("%s asks %d times for the commit, and prints\n%s\nwant\n%s", line, asked, got, want)
		}
	}
	for _, input := range []string{"x.bin", "x.npy#data"} {
		run(t, 0, "shader run example.spv --groups 1 --push f32:0.3 --force --out 1=y.safetensors:e4m3:3 --in 0=hf://org/name/"+input)
		holds(t, "y.safetensors", coded("binding1", "F8_E4M3", shape(3), 0x2a, 0x42, 0x7e)) // 0.3125, 2.5 and 448
	}
	for line, pattern := range map[string]string{
		"info hf://org/other":                   `hf://org/other: there is no such model`,
		"info hf://org/name@v2":                 `hf://org/name@v2: .* no such branch`,
		"check hf://org/name/y.npy":             `hf://org/name/y.npy: file does not exist`,
		"info hf://org/name/gguf":               `give one file, such as hf://org/name/gguf/a.gguf`,
		"convert IN hf://org/name --to float16": `the Hub is only read`,
	} {
		_, stderr := run(t, 2, line)
		matches(t, stderr, pattern)
	}

	// The Hub lists the files of a gated model to anyone. That they cannot be read is no finding about them.
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "/resolve/") && hubtest.Refuse(w, http.StatusUnauthorized, "GatedRepo")
	})
	_, stderr := run(t, 2, "check "+hubtest.Address)
	matches(t, stderr, `^narrow: hf://org/name/config.json: the model is gated; [^\n]*\n$`)
}

func TestTheCacheStandsInForTheHub(t *testing.T) {
	s := hubtest.Start(t, hubtest.Files{"model.safetensors": safetensors(filled("w", "F32", shape(32, 32))), "x.npy": nil})
	s.Download(t, true, "model.safetensors")
	s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool { return hubtest.Refuse(w, http.StatusBadGateway, "") })
	for _, command := range []string{"info", "check"} {
		_, stderr := run(t, 0, command, hubtest.Address)
		matches(t, stderr, `502 Bad Gateway; the cache's copy is read, which is of commit c0ffee0`, `lacks 1 of .*"x.npy"`)
	}
	_, stderr := run(t, 2, "info hf://org/name/x.npy")
	matches(t, stderr, `does not exist \(in the cache's copy`)
}

func TestTheCacheIsNeverWrittenOver(t *testing.T) {
	t.Chdir(t.TempDir())
	s := hubtest.Start(t, hubtest.Files{"model.safetensors": safetensors(filled("w", "F32", shape(32, 32))), "config.json": []byte("{}")})
	snapshot := s.Download(t, true, "model.safetensors", "config.json")
	t.Chdir(s.Cache)
	defer unchanged(t)()
	run(t, 2, "convert hf://org/name --to f16 --force", snapshot)
	run(t, 2, "convert hf://org/name/model.safetensors --to f16 --force", filepath.Join(snapshot, "model.safetensors"))
}

func TestONNXExternalDataOfTheHub(t *testing.T) {
	t.Chdir(t.TempDir())
	w := filled("w", "F32", shape(64, 64), 1, 2)
	s := hubtest.Start(t, hubtest.Files{"onnx/m.onnx": onnxFile(13, initializer(w, "m.data")), "onnx/m.data": append([]byte("pad"), w.Data...)})
	loads := func(path string) {
		t.Helper()
		run(t, 0, "convert --force --to f32", path, outFile)
		holds(t, outFile, w)
	}
	loads("hf://org/name/onnx/m.onnx")
	// The graph is a blob of the model, and the data is in the shared store.
	graph := filepath.Join(s.Download(t, false, "onnx/m.onnx", "onnx/m.data"), "onnx", "m.onnx")
	loads(graph)
	t.Setenv("HF_HUB_OFFLINE", "1")
	loads("hf://org/name/onnx/m.onnx")

	check(t, os.Remove(filepath.Join(s.Cache, "blobs", ".huggingface-shared-blobs")))
	_, stderr := run(t, 2, "info", graph)
	matches(t, stderr, "a link leads out")
}

func TestAPastedLinkGetsTheSpellingOfAnAddress(t *testing.T) {
	_, stderr := run(t, 2, "info https://huggingface.co/org/name")
	matches(t, stderr, "is given as hf://ORG/NAME")
}
