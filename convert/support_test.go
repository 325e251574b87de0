package convert_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/tensorfile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), 0o666))
}

// A weight is a tensor of bf16 values with a normal distribution.
type weight struct {
	name      string
	shape     []int64
	deviation float64
}

func usual(name string, shape ...int64) weight { return weight{name, shape, 0.1} }

func writeWeights(t *testing.T, path string, weights ...weight) {
	t.Helper()
	var tensors []tensorfile.Tensor
	for _, w := range weights {
		tensors = append(tensors, tensorfile.Tensor{Name: w.name, Format: narrow.FormatOf[narrow.BF16](), Shape: w.shape})
	}
	file, err := tensorfile.Create(path, tensors, tensorfile.CreateOptions{NoSync: true})
	check(t, err)
	defer file.Close()
	random := rand.New(rand.NewPCG(1, 2))
	for i, w := range weights {
		values := make([]narrow.BF16, tensors[i].Len())
		for j := range values {
			values[j] = narrow.From[narrow.BF16](w.deviation * random.NormFloat64())
		}
		data, err := file.Data(w.name)
		check(t, err)
		_, err = data.WriteAt(narrow.Cast[byte](values), 0)
		check(t, err)
	}
	check(t, file.Commit())
}

// writeModel deals the weights out to two shards, so that every fused group is in both.
func writeModel(t *testing.T, dir, config string, weights ...weight) {
	t.Helper()
	check(t, os.MkdirAll(dir, 0o777))
	write(t, filepath.Join(dir, "config.json"), `{"torch_dtype": "bfloat16", `+config+`}`)
	var shards [2][]weight
	index := ""
	name := func(i int) string { return fmt.Sprintf("model-%05d-of-00002.safetensors", i%2+1) }
	for i, w := range weights {
		shards[i%2], index = append(shards[i%2], w), index+fmt.Sprintf(", %q: %q", w.name, name(i))
	}
	for i, shard := range shards {
		writeWeights(t, filepath.Join(dir, name(i)), shard...)
	}
	write(t, filepath.Join(dir, "model.safetensors.index.json"), `{"weight_map": {`+index[1:]+`}}`)
}

// llama returns the weights of a model of one layer.
func llama() []weight {
	weights := []weight{usual("model.embed_tokens.weight", 8, 128), usual("model.norm.weight", 128), usual("lm_head.weight", 8, 128)}
	for _, part := range []string{"self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"} {
		weights = append(weights, usual("model.layers.0."+part+"_proj.weight", 128, 128))
	}
	return weights
}

// givenLlama moves the test to an empty folder, and writes a model to "in".
func givenLlama(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	writeModel(t, "in", `"model_type": "llama"`, llama()...)
}

func run(t *testing.T, in, out string, r convert.Recipe, o convert.Options) (*convert.Result, error) {
	t.Helper()
	o.NoSync = true
	plan, err := convert.NewPlan(in, out, r, o)
	if err != nil {
		return nil, err
	}
	return plan.Run(t.Context())
}

// filesOf returns the contents of a directory, but for its stamp, which depends on the times of the input's files.
func filesOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		if entry.Name() != ".narrow-stamp" {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			check(t, err)
			files[entry.Name()] = string(data)
		}
	}
	return files
}
