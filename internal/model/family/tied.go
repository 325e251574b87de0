package family

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// TiedHeads returns the names that the model's output head may have, if that shares the embedding's weight and so has
// no tensor. A loader takes such a layer for quantized unless the config exempts it.
func TiedHeads(m *model.Model) []string {
	heads := []string{"lm_head"}
	for _, c := range []*config.Object{m.Config, m.Config.Object("decoder")} {
		if f := named(c.Text("model_type")); f != nil && f.TiedHead != "" {
			heads = append(heads, f.TiedHead)
		}
	}
	for _, bias := range LoneBiases(m) {
		heads = append(heads, HeadsOfBias(bias.Name)...)
	}
	return heads
}

// LoneBiases returns the vectors named bias whose layer has no weight and no number, as in the head of an encoder.
func LoneBiases(m *model.Model) (biases []*model.Tensor) {
	for _, t := range m.Tensors {
		layer, isBias := strings.CutSuffix(t.Name, ".bias")
		if isBias && len(t.Shape) == 1 && !strings.ContainsAny(layer, "0123456789") && m.Tensor(layer+".weight") == nil {
			biases = append(biases, t)
		}
	}
	return biases
}

// HeadsOfBias returns the layers that a lone bias may belong to: its own, or the one that BERT's head hands it to.
func HeadsOfBias(bias string) []string {
	layer := strings.TrimSuffix(bias, ".bias")
	return []string{layer, layer + ".decoder"}
}
