package family

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// Role returns the reason to keep a tensor of two or more dimensions dense that follows from its place in the model, or "".
func (a *Architecture) Role(t *model.Tensor) reason.Reason {
	isInTower := inTower(t.Name) || a.OwnTower != "" && strings.HasPrefix(t.Name, a.OwnTower)
	if a.hasLanguageModel && isInTower && (len(t.Shape) != 2 || a.roleOfMatrix(t) != reason.Embedding) {
		return reason.Tower
	}
	if len(t.Shape) > 2 {
		return ""
	}
	role := a.roleOfMatrix(t)
	if role == "" && a.isTorch && a.IsBuiltDense(t.Name) {
		return reason.BuiltDense
	}
	if role == "" && a.isTorch && !IsWeight(t.Name) {
		return reason.NotLinear
	}
	return role
}

// MayBeLinear reports whether t can be the weight of a linear layer, which is all that loaders take quantized.
func (a *Architecture) MayBeLinear(t *model.Tensor) bool {
	if len(t.Shape) != 2 || !IsWeight(t.Name) || a.IsConv1D(t) {
		return false
	}
	role := a.roleOfMatrix(t)
	return role != reason.Embedding && role != reason.Norm
}

// IsEmbedding reports whether a matrix is named as the weight of an embedding.
func (a *Architecture) IsEmbedding(t *model.Tensor) bool {
	return a.roleOfMatrix(t) == reason.Embedding
}

// A checkpoint does not record the classes of its modules. These names belong to linear layers alone.
var linearLeaf = lazy.Regexp(`^(lm_head|\w+_proj(_with_mqa)?|proj|qkv|fc\d|w[123]|wo|to_[qkv]|linear_\d|dense|query|key|value|query_key_value)$`)

// IsLinear reports whether t is surely the weight of a linear layer.
func IsLinear(t *model.Tensor) bool {
	module := Module(t.Name)
	leaf := module[strings.LastIndexByte(module, '.')+1:]
	// GPT-2's c_proj is a Conv1D.
	return IsWeight(t.Name) && len(t.Shape) == 2 && leaf != "c_proj" && linearLeaf().MatchString(leaf)
}

var decoderProjection = lazy.Regexp(`^model\.layers\.\d+\.(self_attn|mlp)\.(.*\.)?(q|k|v|o|gate|up|down)_proj$`)

// IsDecoderProjection reports whether every loader quantizes a layer unless it is told not to.
// Some spare towers and the like unasked.
func IsDecoderProjection(module string) bool { return decoderProjection().MatchString(module) }

// leafOf returns the last word in the name of a tensor's layer, passing over numbers.
func leafOf(tensor string) string {
	name := strings.ToLower(strings.TrimRight(Module(tensor), "0123456789."))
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

func (a *Architecture) roleOfMatrix(t *model.Tensor) reason.Reason {
	leaf, outer := leafOf(t.Name), !inNumberedLayer(t.Name)
	switch {
	case !outer && strings.HasSuffix(leaf, "_proj") && !strings.Contains(t.Name, "router"):
		return "" // nearly every tensor of a large model, which is spared the patterns
	case leaf == "lm_head", leaf == "embed_out", outer && (headLeaf().MatchString(leaf) || hasWord(t.Name, headWords)):
		return reason.Head
	case embeddingLeaf().MatchString(leaf), outer && (t.Shape[0] == a.vocabulary || hasWord(t.Name, embeddingWords)):
		return reason.Embedding
	case routerName().MatchString(Module(t.Name)):
		return reason.Router
	case normLeaf().MatchString(leaf):
		return reason.Norm
	case strings.HasSuffix(leaf, "bias"):
		return reason.Bias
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
	// The other modules that vLLM marks as towers, and those that make speech.
	"image_embed", "audio_embed", "embed_tokens_extend", "sam_model", "qwen2_model", "projector", "aligner", "abstractor",
	"apm", "continuous_audio_tower", "sound_encoder", "whisper_encoder", "audio_projector", "audio_projection_layer",
	"audio_adapter", "audio_language_adapter", "deepstack_audio_merger_list", "vq_adaptor", "code2wav", "token2wav",
	"vit_model", "vit_merger", "vit_large_projector", "visual_tokenizer", "visual_projection", "merger", "patch_merger",
	"mlp_AR", "resampler_model", "layerwise_projectors", "spatial_projectors", "qformer", "language_projection",
}

// inTower reports whether a tensor belongs to the image or sound encoder of a multimodal model, or to its projector.
func inTower(tensor string) bool { return Tower(tensor) != "" }

// Tower returns the first word of a name that stands for a tower or a projector, or "".
func Tower(tensor string) string {
	for word := range strings.SplitSeq(tensor, ".") {
		if slices.Contains(towers, word) || strings.HasPrefix(word, "vision_") {
			return word
		}
	}
	if strings.HasPrefix(tensor, "mlp1.") { // InternVL's projector
		return "mlp1"
	}
	return ""
}
