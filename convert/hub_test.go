package convert_test

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/model/hub/hubtest"
)

var toNVFP4 = convert.Recipe{To: "nvfp4"}

func hubFilesOf(t *testing.T, dir string) hubtest.Files {
	t.Helper()
	files := hubtest.Files{"tokenizer.json": []byte("{}")}
	for name, text := range filesOf(t, dir) {
		files[name] = []byte(text)
	}
	return files
}

// givenHub serves a Llama, and returns what it converts to from the disk.
func givenHub(t *testing.T) (s *hubtest.Server, want map[string]string) {
	t.Helper()
	givenLlama(t)
	write(t, "in/tokenizer.json", "{}")
	_, err := run(t, "in", "local", toNVFP4, convert.Options{})
	check(t, err)
	files := hubFilesOf(t, "in")
	for _, name := range []string{"pytorch_model.bin", "tf_model.h5", "flax_model.msgpack", "onnx/model.onnx"} {
		files[name] = []byte("needless")
	}
	s = hubtest.Start(t, files)
	t.Cleanup(func() {
		if s.Requests("_model.")+s.Requests("onnx") > 0 {
			t.Error("other copies of the weights were fetched")
		}
	})
	return s, filesOf(t, "local")
}

// pushOtherWeights keeps every name and size.
func pushOtherWeights(t *testing.T, s *hubtest.Server) {
	weights := llama()
	for i := range weights {
		weights[i].deviation = 3
	}
	writeModel(t, "other", `"model_type": "llama"`, weights...)
	s.Push(hubFilesOf(t, "other"))
}

func TestHubGivesTheBytesOfADownload(t *testing.T) {
	s, want := givenHub(t)
	plan, err := convert.NewPlan(hubtest.Address, "out", toNVFP4, convert.Options{NoSync: true})
	check(t, err)
	pushOtherWeights(t, s)
	_, err = plan.Measure(t.Context())
	check(t, err)
	_, err = plan.Run(t.Context())
	check(t, err)
	if !cmp.Equal(want, filesOf(t, "out")) {
		t.Error("the output differs from that of a download")
	}
	if _, err := os.Stat(s.Cache); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("something was stored in the cache: %v", err)
	}
}

func TestHubPartsShareWorkOnlyOnTheSameFiles(t *testing.T) {
	s, want := givenHub(t)
	runPart := func(out string, part int) {
		_, err := run(t, hubtest.Address, out, toNVFP4, convert.Options{Part: part, Parts: 2})
		check(t, err)
	}
	runPart("out", 0)
	runPart("mixed", 0)
	// Another machine has some of the files in its cache, with times of their own.
	s.Download(t, false, "config.json", "model-00001-of-00002.safetensors")
	runPart("out", 1)
	if !cmp.Equal(want, filesOf(t, "out")) {
		t.Error("the output differs from that of a download")
	}
	pushOtherWeights(t, s)
	runPart("mixed", 1)
	if _, err := os.Stat("mixed"); err == nil {
		t.Error("shards of two commits were joined")
	}
}

func TestHubResumesAfterAFailure(t *testing.T) {
	s, want := givenHub(t)
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "tokenizer.json") && hubtest.Refuse(w, http.StatusForbidden, "GatedRepo")
	})
	_, err := run(t, hubtest.Address, "out", toNVFP4, convert.Options{})
	if !errors.Is(err, fs.ErrPermission) || !strings.HasPrefix(err.Error(), "hf://org/name/tokenizer.json: the model is gated") {
		t.Errorf("the error is %v", err)
	}
	s.Intercept(nil)
	result, err := run(t, hubtest.Address, "out", toNVFP4, convert.Options{Resume: true})
	check(t, err)
	if result.Directory.Resumed != 2 || !cmp.Equal(want, filesOf(t, "out")) {
		t.Errorf("%d shards were resumed, or the output differs from that of a download", result.Directory.Resumed)
	}
}

func TestHubStopsWithTheContext(t *testing.T) {
	s, _ := givenHub(t)
	for _, stage := range []string{"/tree/", "config.json", "00002.safetensors", "tokenizer.json"} {
		ctx, cancel := context.WithCancel(t.Context())
		s.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.URL.Path, stage) {
				cancel()
				<-r.Context().Done()
			}
			return false
		})
		plan, err := convert.NewPlanContext(ctx, hubtest.Address, "out", toNVFP4, convert.Options{NoSync: true})
		if err == nil {
			_, err = plan.Run(ctx)
		}
		if !errors.Is(err, context.Canceled) {
			t.Errorf("at %s, the error is %v", stage, err)
		}
	}
}
