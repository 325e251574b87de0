package checkpoint

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// An architecture is what a model_type says about its weights, beyond their names.
type architecture struct {
	stacking stacking
	// conv1D is set if layers are GPT-2's Conv1D, whose weight is [inputs, outputs].
	conv1D bool

	hidden, vocabulary int64 // 0 if the config does not say
}

// A stacking is how the tensors gate_up_proj and down_proj hold the experts of a layer.
type stacking uint8

const (
	unknownStacking stacking = iota
	outputsFirst             // [experts, outputs, inputs], with the gate's outputs before the others
	inputsFirst              // [experts, inputs, outputs], likewise
	interleaved              // [experts, inputs, outputs], with the gate's outputs at even places
)

var architectures = map[string]architecture{
	"llama4": {stacking: inputsFirst}, "qwen3_vl_moe": {stacking: inputsFirst},
	"gpt_oss": {stacking: interleaved},

	"deepseek_v2": {stacking: outputsFirst}, "deepseek_v3": {stacking: outputsFirst},
	"glm4_moe": {stacking: outputsFirst}, "olmoe": {stacking: outputsFirst},
	"qwen2_moe": {stacking: outputsFirst}, "qwen3_moe": {stacking: outputsFirst},
	"qwen3_next": {stacking: outputsFirst}, "qwen3_5_moe": {stacking: outputsFirst},

	"gpt2": {conv1D: true}, "openai-gpt": {conv1D: true}, "imagegpt": {conv1D: true},
	"decision_transformer": {conv1D: true}, "clvp": {conv1D: true},
}

// architectureOf goes by the language model, where a config has several.
func architectureOf(config *layout.Object) architecture {
	var a architecture
	for _, c := range []*layout.Object{config, config.Object("llm_config"), config.Object("text_config")} {
		if known, ok := architectures[strings.TrimSuffix(c.Text("model_type"), "_text")]; ok {
			a = known
		}
		// A size that is no number is as good as none.
		_ = c.Get("hidden_size", &a.hidden)
		_ = c.Get("vocab_size", &a.vocabulary)
	}
	return a
}

const (
	gateUpStack = "gate_up_proj"
	downStack   = "down_proj"
)

// isStack reports whether t has the name and rank of the experts of one layer.
func isStack(t *layout.Tensor) bool {
	return len(t.Shape) == 3 && (strings.HasSuffix(t.Name, "experts."+gateUpStack) || strings.HasSuffix(t.Name, "experts."+downStack))
}

// stackingOf returns how a stack is laid out. Releases of transformers differ for some models, so the shape
// must bear the model_type out.
func (a architecture) stackingOf(t *layout.Tensor) stacking {
	if t.Scaled != nil && t.Scaled.Transposed {
		return interleaved
	}
	outputs, inputs := t.Shape[2], t.Shape[1]
	if a.stacking == outputsFirst {
		outputs, inputs = inputs, outputs
	}
	hidden, halves := outputs, int64(1)
	if strings.HasSuffix(t.Name, gateUpStack) {
		hidden, halves = inputs, 2
	}
	if a.hidden != 0 && a.hidden != hidden || outputs%halves != 0 {
		return unknownStacking
	}
	return a.stacking
}

func (a architecture) isConv1D(t *layout.Tensor) bool {
	return a.conv1D && slices.Contains([]string{"c_attn", "q_attn", "c_proj", "c_fc"}, leafOf(t.Name))
}

// leafOf returns the last word in the name of a tensor's layer, passing over numbers.
func leafOf(tensor string) string {
	name := strings.ToLower(strings.TrimRight(layout.Module(tensor), "0123456789."))
	return name[strings.LastIndexAny(name, "./")+1:]
}

var (
	embeddingLeaf = lazy.Regexp(`embed|(^|_)(emb|embd|embs|wte|wpe|tokens?|codebook)($|_)|^shared$|attention_bias`)
	headLeaf      = lazy.Regexp(`(^|_)heads?$|^(output|output_layer|output_projection|proj_out|classifier|score)$`)
	routerName    = lazy.Regexp(`(^|\.)(gate|gate\.wg|router|router\.\w+|\w+_router|shared_expert_gate)$`)
	normLeaf      = lazy.Regexp(`norm|^ln(_|$)`)
)

// The modules that have several layers. A loader that is told to leave one dense may leave all of it.
var (
	headWords      = []string{"lm_head", "predictions", "entity_predictions"}
	embeddingWords = []string{"embed_positions"}
)

func hasWord(tensor string, words []string) bool {
	return slices.ContainsFunc(strings.Split(tensor, "."), func(word string) bool { return slices.Contains(words, word) })
}

// roleOf returns the reason to keep a matrix dense that follows from its place in the model, or "".
func (a architecture) roleOf(t *layout.Tensor) Reason {
	leaf, outer := leafOf(t.Name), !inNumberedLayer(t.Name)
	switch {
	case !outer && strings.HasSuffix(leaf, "_proj") && !strings.Contains(t.Name, "router"):
		return "" // nearly every tensor of a large model, which is spared the patterns
	case leaf == "lm_head", leaf == "embed_out", outer && (headLeaf().MatchString(leaf) || hasWord(t.Name, headWords)):
		return Head
	case embeddingLeaf().MatchString(leaf), outer && (t.Shape[0] == a.vocabulary || hasWord(t.Name, embeddingWords)):
		return Embedding
	case routerName().MatchString(layout.Module(t.Name)):
		return Router
	case normLeaf().MatchString(leaf):
		return Norm
	case strings.HasSuffix(leaf, "bias"):
		return Bias
	}
	return ""
}

// inNumberedLayer reports whether a word of the name, other than the last, is a number or ends in one, as layer_3 does.
func inNumberedLayer(tensor string) bool {
	for word := range strings.FieldsFuncSeq(tensor[:strings.LastIndexAny(tensor, "./")+1], func(r rune) bool { return r == '.' || r == '/' }) {
		if stem := strings.TrimRight(word, "0123456789"); stem != word && (stem == "" || strings.HasSuffix(stem, "_")) {
			return true
		}
	}
	return false
}

var towers = []string{
	"visual", "vision", "vpm", "audio_tower", "audio_model", "audio_encoder", "image_tower", "image_model", "image_encoder",
	"multi_modal_projector", "mm_projector", "embed_vision", "embed_audio", "connector", "resampler",
}

// inTower reports whether a tensor belongs to the image or sound encoder of a multimodal model, or to its projector.
func inTower(tensor string) bool {
	for word := range strings.SplitSeq(tensor, ".") {
		if slices.Contains(towers, word) || strings.HasPrefix(word, "vision_") {
			return true
		}
	}
	return strings.HasPrefix(tensor, "mlp1.") // InternVL's projector
}

// unitOf returns a key that is the same for the tensors that a loader needs all quantized or all dense:
// a fused group, or the experts of a layer. It is "" for a tensor that stands alone.
func unitOf(tensor string) string {
	if layer, _, found := strings.Cut("."+tensor, ".experts."); found {
		return (layer + ".experts")[1:]
	}
	return layout.FusedGroup(tensor)
}
