package forward

import (
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/store"
)

func opened(t *testing.T, path string) *model.Model {
	t.Helper()
	m, err := store.Open(nil, path, store.OpenOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

// roundsAs holds the first layer of a model that quantizes its input to one row.
func roundsAs(t *testing.T, path string, from, want []float32) {
	t.Helper()
	m := opened(t, path)
	var inputs layout.Inputs
	var err error
	for i := 0; err == nil && inputs.String() == ""; i++ {
		inputs, err = layout.InputsOf(m)(m.Tensors[i])
	}
	got := make([]float32, len(from))
	new(rounder).round(got, from, rounding{InputScheme: inputs.InputScheme})
	isNear := func(a, b float32) bool { return max(a-b, b-a) <= 1e-6*max(b, -b) }
	if err != nil || !slices.EqualFunc(got, want, isNear) {
		t.Errorf("%s: got %v, %v, want %v", path, got, err, want)
	}
}

func TestInt8ByTokenIsThatOfCompressedTensors(t *testing.T) {
	const path, width = "testdata/activations/int8-token", 32
	e, reference := NewEngine(t.Context(), 1), opened(t, path+".safetensors")
	rows, want := e.read(reference.Tensor("rows")), e.read(reference.Tensor("rounded"))
	if e.Err() != nil || len(rows) == 0 {
		t.Fatal("there are no rows:", e.Err())
	}
	for at := 0; at < len(rows); at += width {
		roundsAs(t, path, rows[at:at+width], want[at:at+width])
	}
}

// The values are worked by hand, from the rule in each runtime's kernel.
func TestRulesOfSingleRuntimes(t *testing.T) {
	const fixtures = "../../../tensorfile/testdata/"
	// The scale is 1/32. From 6 on, a value is an outlier.
	roundsAs(t, fixtures+"integers/bnb-int8", []float32{-127. / 32, 0.1, 6, -70.3}, []float32{-127. / 32, 3. / 32, 6, -70.3})
	// The scale is 1200/448, whatever lies above.
	roundsAs(t, fixtures+"floats/fbgemm", []float32{5000, -1300, 600}, []float32{1200, -1200, 600})
	// The scale 500/448 is rounded up to 2. Then 250 becomes 256, and 17.5 becomes 18.
	roundsAs(t, fixtures+"floats/deepseek-v4", []float32{500, 35, -2}, []float32{512, 36, -2})
	// A short last group has its own scale, 2⁻²⁸, without which it would vanish.
	apart := slices.Concat([]float32{448}, make([]float32, 127), []float32{448 * 0x1p-28})
	roundsAs(t, fixtures+"floats/deepseek-v4", apart, apart)
}
