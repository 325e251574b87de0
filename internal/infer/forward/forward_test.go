package forward_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, path string) *model.Model {
	t.Helper()
	m := must(store.Open(nil, path, store.OpenOptions{}))
	t.Cleanup(func() { m.Close() })
	return m
}

func textOf(t *testing.T, reference string) forward.Text {
	t.Helper()
	ids := open(t, reference).Tensor("ids").Stored
	text := forward.Text{IDs: make([]int32, ids.Len()), Length: int(ids.Shape[1])}
	must(0, ids.Fill(narrow.Cast[byte](text.IDs), 0))
	return text
}

// logitsOf has a row for each token.
func logitsOf(t *testing.T, n *forward.Network, text forward.Text, threads int) []float32 {
	t.Helper()
	e, all := forward.NewEngine(t.Context(), threads), make([]float32, len(text.IDs)*n.Vocabulary)
	e.Logits(func(token, firstWord int, logits [2][]float32, _ []float32) {
		copy(all[token*n.Vocabulary+firstWord:], logits[0])
	}, forward.Output{Network: n, Stream: e.Run(n, text)})
	return must(all, e.Err())
}

func logSoftmax(logits []float32) []float64 {
	peak, sum, out := float64(slices.Max(logits)), 0.0, make([]float64, len(logits))
	for _, x := range logits {
		sum += math.Exp(float64(x) - peak)
	}
	for i, x := range logits {
		out[i] = float64(x) - peak - math.Log(sum)
	}
	return out
}

// tools/score/tiny.py wrote testdata. CI names a folder with real models too.
func TestAgreesWithTransformers(t *testing.T) {
	references := must(filepath.Glob(filepath.Join(cmp.Or(os.Getenv("NARROW_REFERENCES"), "testdata"), "*.safetensors")))
	if len(references) < 14 {
		t.Fatalf("found only %q", references)
	}
	for _, path := range references {
		folder := strings.TrimSuffix(path, ".safetensors")
		t.Run(filepath.Base(folder), func(t *testing.T) { agrees(t, must(forward.Open(open(t, folder))), path) })
	}
}

// agrees holds a network to the log-probabilities in a file.
func agrees(t *testing.T, n *forward.Network, reference string) {
	t.Helper()
	text, want := textOf(t, reference), open(t, reference).Tensor("log_probabilities")
	logits, row, worst := logitsOf(t, n, text, 0), make([]float64, n.Vocabulary), 0.0
	stride := text.Length / int(want.Shape[1])
	for i := range len(text.IDs) / stride {
		if ((i+1)*stride-1)%text.Length >= n.MaxLength {
			continue
		}
		must(0, model.Read(row, want, int64(i*n.Vocabulary)))
		for word, got := range logSoftmax(logits[((i+1)*stride-1)*n.Vocabulary:][:n.Vocabulary]) {
			worst = max(worst, math.Abs(got-row[word]))
		}
	}
	if t.Logf("off by up to %.2g", worst); !(worst < 2e-3) {
		t.Fail()
	}
}

// The digest is no oracle: it only shows that every tier and CPU that runs this test gets the same bits.
func TestBitsDependOnNeitherThreadsNorTier(t *testing.T) {
	const want = "b10acb136077919b"
	for _, threads := range []int{1, 3} {
		digest := sha256.New()
		for _, name := range []string{"llama", "qwen3", "gemma2", "phi3-long", "qwen3-moe", "gpt2"} {
			n := must(forward.Open(open(t, "testdata/"+name)))
			text := forward.NewEngine(t.Context(), threads).Write(n, forward.Writing{Sequences: 3, Length: 70, Together: threads, KeepsWeights: threads > 1})
			digest.Write(narrow.Cast[byte](logitsOf(t, n, text, threads)))
		}
		if got := fmt.Sprintf("%x", digest.Sum(nil)[:8]); got != want {
			t.Errorf("%d threads give the digest %s", threads, got)
		}
	}
}

// If each token is drawn from the model's own odds, then its surprise is on average the entropy of those.
func TestTextIsWrittenAsTheModelPredicts(t *testing.T) {
	for _, name := range []string{"mistral", "gemma3", "gpt2"} {
		n := must(forward.Open(open(t, "testdata/"+name)))
		text := forward.NewEngine(t.Context(), 0).Write(n, forward.Writing{Sequences: 20, Length: 80, Seed: 7, Together: 8, KeepsWeights: true})
		logits := logitsOf(t, n, text, 0)
		var excess, variance float64
		for i := range len(text.IDs) - 1 {
			if (i+1)%text.Length == 0 {
				continue
			}
			row, entropy, square := logSoftmax(logits[i*n.Vocabulary:][:n.Vocabulary]), 0.0, 0.0
			for _, logP := range row {
				entropy, square = entropy-math.Exp(logP)*logP, square+math.Exp(logP)*logP*logP
			}
			excess, variance = excess-row[text.IDs[i+1]]-entropy, variance+square-entropy*entropy
		}
		if z := excess / math.Sqrt(variance); !(math.Abs(z) < 3.5) || text.IDs[80] != 1 || slices.Equal(text.IDs[:80], text.IDs[80:160]) {
			t.Errorf("%s: the surprise is %.1f deviations from what is expected, in %v", name, z, text.IDs[:90])
		}
	}
}
