package layout

import "strings"

// headsByModelType names the tied heads that are not lm_head, and may have no bias to be known by.
var headsByModelType = map[string]string{
	"gpt_neox": "embed_out", "gpt_neox_japanese": "embed_out",
	"whisper": "proj_out", "moonshine": "proj_out",
	"biogpt": "output_projection", "trocr": "output_projection", "fsmt": "output_projection",
	"modernbert": "decoder", "modernbert-decoder": "decoder",
	"t5gemma": "lm_head.out_proj",
}

// TiedHeads returns the names that the model's output head may have, if that shares the embedding's weight and so has
// no tensor. A loader takes such a layer for quantized unless the config exempts it.
func (m *Model) TiedHeads() []string {
	heads := []string{"lm_head"}
	for _, c := range []*Object{m.Config, m.Config.Object("decoder")} {
		if head, known := headsByModelType[c.Text("model_type")]; known {
			heads = append(heads, head)
		}
	}
	for _, bias := range m.LoneBiases() {
		heads = append(heads, HeadsOfBias(bias.Name)...)
	}
	return heads
}

// LoneBiases returns the vectors named bias whose layer has no weight and no number, as in the head of an encoder.
func (m *Model) LoneBiases() (biases []*Tensor) {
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
