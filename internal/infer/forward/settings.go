package forward

import (
	"cmp"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/numeric/activation"
)

// Sizes are what two models must share to be compared layer by layer.
type Sizes struct {
	Vocabulary  int `says:"vocabulary"`
	Hidden      int `says:"hidden size"`
	Layers      int `says:"number of layers"`
	Heads       int `says:"number of heads"`
	KeyHeads    int `says:"number of key heads"`
	HeadWidth   int `says:"width of a head"`
	Inner       int `says:"width of an MLP"`
	Experts     int `says:"number of experts"`
	ExpertInner int `says:"width of an expert"`
}

// Settings are what a config says of the computation.
type Settings struct {
	Sizes
	MaxLength  int // of a sequence
	StartToken int // with which the model begins a text, or -1

	epsilon               float32
	activate              func(dst, src []float32)
	scoreCap, logitCap    float32 // 0 for none
	isTied                bool
	expertsPerToken       int
	normalizesExpertShare bool
	fullRope, slidingRope *rope // nil if positions are learned
	layers                []layerSettings
}

type layerSettings struct {
	window     int // how many positions a token sees, its own included; 0 for all
	scoreScale float32
	rope       *rope // nil if positions are learned
	hasExperts bool
}

// maxLayers keeps a lying config from costing memory.
const maxLayers = 1 << 12

func readSettings(k *keys, b *family.Blueprint) (s Settings) {
	s.Vocabulary, s.Hidden, s.Layers = k.size("vocab_size", 0), k.size("hidden_size", 0), k.size("num_hidden_layers", 0)
	s.Heads = k.size("num_attention_heads", 0)
	s.KeyHeads, s.HeadWidth = k.size("num_key_value_heads", s.Heads), k.size("head_dim", s.Hidden/s.Heads)
	s.Inner, s.MaxLength = k.size("intermediate_size", 4*s.Hidden), k.size("max_position_embeddings", 0)
	s.StartToken = startToken(k, s.Vocabulary)
	s.epsilon, s.isTied = float32(k.amount("rms_norm_eps")), get[bool](k, "tie_word_embeddings")
	s.scoreCap, s.logitCap = float32(k.amount("attn_logit_softcapping")), float32(k.amount("final_logit_softcapping"))
	s.activate = activationOf(k)
	switch {
	case s.Heads%s.KeyHeads != 0:
		k.fail("num_key_value_heads", "is %d, which does not divide the %d heads", s.KeyHeads, s.Heads)
	case s.Layers > maxLayers:
		k.fail("num_hidden_layers", "is over the limit of %d", maxLayers)
	case s.HeadWidth > maxHeadWidth || s.Heads > maxHeadWidth:
		k.fail("head_dim", "or the number of heads is over the limit of %d", maxHeadWidth)
	case !get[bool](k, "is_causal"):
		k.fail("is_causal", "is false, so the model does not predict the next token")
	}
	if b.Router != "" {
		s.readExperts(k)
	}
	// Qwen's attention for a million tokens is the usual kind within its first chunk.
	if chunks := k.config.Object(chunksKey); chunks.Int("chunk_size") > chunks.Int("local_size") {
		s.MaxLength = int(min(int64(s.MaxLength), max(chunks.Int("chunk_size")-max(chunks.Int("local_size"), 0), 1)))
	}
	if k.err == nil {
		s.readLayers(k, b)
	}
	return s
}

const chunksKey = "dual_chunk_attention_config"

// implies reports whether a key that the family does not heed has a value that agrees with the settings.
func (s *Settings) implies(k *keys, b *family.Blueprint, key string) bool {
	hasWindows := slices.ContainsFunc(s.layers, func(l layerSettings) bool { return l.window > 0 })
	switch key {
	case "use_qk_norm", "qk_norm":
		return b.QueryNorm != ""
	case "layer_types":
		var types []string
		return !hasWindows && k.config.Get(key, &types) == nil && slices.Equal(slices.Compact(types), []string{fullLayer})
	case "sliding_window":
		return k.config.Int(key) >= int64(s.MaxLength) || string(k.config.Raw("use_sliding_window")) == "false"
	case chunksKey:
		return k.config.Object(key).Int("chunk_size") >= int64(s.MaxLength)
	}
	return false
}

const maxHeadWidth = 1 << 14

// startToken falls back on the token that ends a text, since training puts that before the next.
func startToken(k *keys, vocabulary int) int {
	for _, key := range []string{"bos_token_id", "eos_token_id"} {
		value := get[any](k, key)
		if list, isList := value.([]any); isList && len(list) > 0 {
			value = list[0]
		}
		if id, ok := value.(float64); ok && id >= 0 && id < float64(vocabulary) {
			return int(id)
		}
	}
	return -1
}

func activationOf(k *keys) func(dst, src []float32) {
	switch name := get[string](k, "hidden_act"); name {
	case "silu", "swish":
		return activation.SiLU
	case "gelu_new", "gelu_pytorch_tanh", "gelu_fast":
		return activation.GELU
	default:
		k.fail("hidden_act", "is %s, which narrow does not know", container.Quote(name))
		return nil
	}
}

func (s *Settings) readExperts(k *keys) {
	// transformers takes either name, and saves one or the other.
	key := "num_experts"
	if k.config.Has("num_local_experts") || get[int](k, key) == 0 {
		key = "num_local_experts"
	}
	s.Experts, s.expertsPerToken = k.size(key, 0), k.size("num_experts_per_tok", 0)
	s.ExpertInner = k.size("moe_intermediate_size", s.Inner)
	s.normalizesExpertShare = !k.heeds("norm_topk_prob") || get[bool](k, "norm_topk_prob")
	if s.expertsPerToken > s.Experts {
		k.fail("num_experts_per_tok", "is %d, but there are %d experts", s.expertsPerToken, s.Experts)
	}
}

func (s *Settings) readLayers(k *keys, b *family.Blueprint) {
	if b.Positions == "" {
		s.fullRope, s.slidingRope = readRopes(k, b, s)
	}
	scale := 1 / math.Sqrt(cmp.Or(k.amount("query_pre_attn_scalar"), float64(s.HeadWidth)))
	if k.heeds("scale_attn_weights") && !get[bool](k, "scale_attn_weights") {
		scale = 1
	}
	dense, step := get[[]int](k, "mlp_only_layers"), k.size("decoder_sparse_step", 1)
	byDepth := get[bool](k, "scale_attn_by_inverse_layer_idx")
	for i, window := range windows(k, s.Layers) {
		l := layerSettings{window: window, scoreScale: float32(scale), rope: s.fullRope}
		if window > 0 {
			l.rope = s.slidingRope
		}
		if byDepth {
			l.scoreScale = float32(scale / float64(i+1))
		}
		l.hasExperts = s.Experts > 0 && (i+1)%step == 0 && !slices.Contains(dense, i)
		s.layers = append(s.layers, l)
	}
}

// windows returns that of each layer. Families say in three ways which layers have one.
func windows(k *keys, layers int) []int {
	window := max(get[int](k, "sliding_window"), 0)
	if k.heeds("use_sliding_window") && !get[bool](k, "use_sliding_window") {
		window = 0
	}
	types, period, first := get[[]string](k, "layer_types"), get[int](k, "sliding_window_pattern"), get[int](k, "max_window_layers")
	if types != nil && len(types) != layers {
		k.fail("layer_types", "has %d entries for %d layers", len(types), layers)
		return nil
	}
	all := make([]int, layers)
	for i := range all {
		isSliding := i >= first && (period <= 0 || (i+1)%period != 0)
		if types != nil {
			if isSliding = types[i] == slidingLayer; !isSliding && types[i] != fullLayer {
				k.fail("layer_types", "has %s, which narrow does not know", container.Quote(types[i]))
			}
		}
		if isSliding {
			all[i] = window
		}
	}
	return all
}

// The kinds of layer, as configs name them.
const (
	fullLayer    = "full_attention"
	slidingLayer = "sliding_attention"
)
