package score

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/model/store"
)

func network(t *testing.T, name string) *forward.Network {
	t.Helper()
	m, err := store.Open(nil, "../forward/testdata/"+name, store.OpenOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	n, err := forward.Open(m)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// The digest is no oracle: it only shows that every tier and CPU that runs this test gets the same bits.
func TestFiguresDependOnNeitherThreadsNorTier(t *testing.T) {
	const want = "dd7ee2d02534a794"
	for _, threads := range []int{1, 3} {
		options := Options{Runner: parallel.Runner{Workers: threads}, Source: Source{Tokens: 100}}
		r, err := NewReference(t.Context(), network(t, "activations/fp8-token").Model, options)
		if err != nil {
			t.Fatal(err)
		}
		digest := sha256.New()
		for _, name := range []string{"fp8-cache", "int8-token", "mxfp8", "mxfp4", "nvfp4"} {
			result, err := r.Score(network(t, "activations/"+name), name)
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprintln(digest, result.KL, result.KLStdErr, result.KLP99, result.Top1, result.Perplexity, result.OriginalPerplexity)
		}
		if got := fmt.Sprintf("%x", digest.Sum(nil)[:8]); got != want {
			t.Errorf("%d threads give the digest %s", threads, got)
		}
	}
}

func TestAnInterruptEndsTheWork(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	n, options := network(t, "qwen3-moe"), Options{Source: Source{Tokens: FewestTokens}}
	r, err := NewReference(ctx, n.Model, options)
	if cancel(); err != nil {
		t.Fatal(err)
	}
	_, inScoring := r.Score(n, "")
	_, _, byPart := r.ByPart(ctx, n)
	_, inWriting := NewReference(ctx, n.Model, options)
	for i, err := range []error{inScoring, byPart, inWriting} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("call %d gives %v", i, err)
		}
	}
}

func TestRemoteWeightsAreNotFetchedForEveryToken(t *testing.T) {
	n, writing := network(t, "llama"), &forward.Writing{Sequences: 1, Length: FewestTokens}
	var limit int64 // the least that is enough for a model on a disk
	for fitMemory(n, 1, forward.Text{}, writing, limit) != nil {
		limit += 1 << 10
	}
	n.IsRemote = true
	if err := fitMemory(n, 1, forward.Text{}, writing, limit); err == nil || !strings.Contains(err.Error(), "give --text") {
		t.Errorf("with no room for the weights: %v", err)
	}
	if err := fitMemory(n, 1, forward.Text{}, writing, 1<<30); err != nil || !writing.KeepsWeights {
		t.Errorf("with room for them: %v, %+v", err, writing)
	}
}
