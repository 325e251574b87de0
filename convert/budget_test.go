package convert_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/convert"
)

// givenRunnable moves the test to an empty folder, and writes to "in" a Llama that runs, with one tensor of the given deviation.
func givenRunnable(t *testing.T, name string, deviation float64) {
	t.Helper()
	tokenizer, err := os.ReadFile(filepath.Join(tinyLlama, "tokenizer.json"))
	check(t, err)
	t.Chdir(t.TempDir())
	weights := append(llama(), usual("model.layers.0.input_layernorm.weight", 128), usual("model.layers.0.post_attention_layernorm.weight", 128))
	for i, w := range weights {
		if w.shape[0] == 8 {
			w.shape[0] = 40 // the tokenizer's
		}
		if strings.Contains(w.name, name) {
			weights[i].deviation = deviation
		}
	}
	writeModel(t, "in", `"model_type": "llama", "vocab_size": 40, "hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 1,
		"num_attention_heads": 2, "max_position_embeddings": 64, "bos_token_id": 1`, weights...)
	write(t, "in/tokenizer.json", string(tokenizer))
}

func TestASizeAllowsForTensorsThatAreKept(t *testing.T) {
	givenRunnable(t, "down_proj", 1e-9)
	least := int64(1)
	// The headers give the first figure, and the values the second.
	for range 2 {
		_, err := run(t, "in", "out.gguf", convert.Recipe{Size: least, Tokens: 64}, convert.Options{})
		_, figure, _ := strings.Cut(fmt.Sprint(err), "the least is ")
		if _, scanned := fmt.Sscan(figure, &least); scanned != nil {
			t.Fatalf("a size of %d gives %v", least, err)
		}
	}
	for _, size := range []int64{least, least + 10000} {
		_, err := run(t, "in", "out.gguf", convert.Recipe{Size: size, Tokens: 64}, convert.Options{Force: true})
		check(t, err)
		info, err := os.Stat("out.gguf")
		if check(t, err); info.Size() > size || info.Size() < size-4096 {
			t.Errorf("a size of %d gives %d bytes", size, info.Size())
		}
	}
}

// This embedding is far larger than all that the layers add to it, so its error is the first worth paying for.
func TestABudgetWidensTheEmbeddingOfAGGUF(t *testing.T) {
	givenRunnable(t, "embed_tokens", 10)
	result, err := run(t, "in", "out.gguf", convert.Recipe{Bits: 5.1, Tokens: 64}, convert.Options{})
	check(t, err)
	if embedding := result.Tensors[0]; embedding.Name != "token_embd.weight" || embedding.To != "q8_0" {
		t.Errorf("%s becomes %s", embedding.Name, embedding.To)
	}
}

func TestASizeIsRefusedIfTheInputOutgrowsIt(t *testing.T) {
	givenRunnable(t, "down_proj", 0.1)
	write(t, "in/log.txt", "")
	plan, err := convert.NewPlan("in", "out", convert.Recipe{Size: 120_000, Tokens: 64}, convert.Options{})
	check(t, err)
	write(t, "in/log.txt", strings.Repeat(".", 100_000))
	if _, err := plan.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot be met") {
		t.Errorf("it gives %v", err)
	}
}
