package forward_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/infer/forward"
)

func TestViewsAsGGUFAgreeWithTransformers(t *testing.T) {
	refusals := map[string]string{"qwen3-moe": "norm_topk_prob"}
	// Their files end the context at the window, past which llama.cpp would see too much.
	contexts := map[string]int{"mistral": 9, "qwen2": 9, "phi3": 70}
	for _, path := range must(filepath.Glob("testdata/*.safetensors")) {
		folder := strings.TrimSuffix(path, ".safetensors")
		name := filepath.Base(folder)
		t.Run(name, func(t *testing.T) {
			view, err := forward.AsGGUF(open(t, folder))
			if want := refusals[name]; err != nil || want != "" {
				if err == nil || want == "" || !strings.Contains(err.Error(), want) {
					t.Fatalf("the error is %v, want %q", err, want)
				}
				return
			}
			n := must(forward.Open(view))
			if want := contexts[name]; want != 0 && (n.MaxLength != want || len(view.Warnings) != 1) {
				t.Errorf("the context is %d, want %d; the warnings are %q", n.MaxLength, want, view.Warnings)
			}
			agrees(t, n, path)
		})
	}
}
