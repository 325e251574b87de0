package forward

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/numeric/portable"
)

// addKeys says the settings in the keys that the architecture heeds.
func (x *exporter) addKeys() {
	x.keys = append(x.keys, gguf.NewKey(gguf.ArchitectureKey, x.to.InGGUF.Architecture))
	window, period := x.windowAndPeriod()
	length := x.MaxLength
	if !x.spelled.heeds("sliding_window") && window > 0 && window < length {
		length = window
		x.warn("llama.cpp has no sliding window for this architecture, so the file gives its context as the window's %d tokens, and not %d",
			window, x.MaxLength)
	}
	if window == 0 && get[int](x.spelled, "sliding_window") > 0 { // some layers must have one, so it hides nothing
		window, period = length, get[int](x.spelled, "sliding_window_pattern")
	}
	x.addCount("vocab_size", x.Vocabulary)
	x.addCount("max_position_embeddings", length)
	x.addCount("hidden_size", x.Hidden)
	x.addCount("num_hidden_layers", x.Layers)
	x.addCount("intermediate_size", x.Inner)
	x.addCount("num_attention_heads", x.Heads)
	x.addCount("num_key_value_heads", x.KeyHeads)
	x.addCount("head_dim", x.HeadWidth)
	x.addCount(valueWidthKey, x.HeadWidth)
	x.addAmount("rms_norm_eps", x.epsilon)
	x.addCount("num_local_experts", x.Experts)
	x.addCount("num_experts_per_tok", x.expertsPerToken)
	x.addCount("moe_intermediate_size", x.ExpertInner)
	x.addCount("sliding_window", window)
	x.addCount("sliding_window_pattern", period)
	x.addAmount("attn_logit_softcapping", x.scoreCap)
	x.addAmount("final_logit_softcapping", x.logitCap)
	if x.to.InGGUF.Architecture == "phi3" { // older builds demand this key, though none heeds it
		x.addCount(".attention.sliding_window", window)
	}
	if x.fullRope != nil {
		x.addRope(x.fullRope)
		x.addAmount("rope_local_base_freq", float32(x.slidingRope.keys.Theta))
	}
}

// windowAndPeriod returns the window of the first layer that has one, and after how many layers one first has none.
func (x *exporter) windowAndPeriod() (window, period int) {
	layers := x.Settings.layers
	if i := slices.IndexFunc(layers, func(l layerSettings) bool { return l.window > 0 }); i >= 0 {
		window = min(layers[i].window, maxSize)
	}
	return window, slices.IndexFunc(layers, func(l layerSettings) bool { return l.window == 0 }) + 1
}

// name returns that in GGUF of a config's key, or of an ending such as ropeTypeKey. It is "" if llama.cpp would not heed the key.
func (x *exporter) name(key string) string {
	switch {
	case key[0] == '.':
		return x.to.InGGUF.Architecture + key
	case x.spelled.heeds(key):
		return x.spelled.spelling(key)
	}
	return ""
}

func (x *exporter) addCount(key string, value int) {
	if name := x.name(key); name != "" {
		x.keys = append(x.keys, gguf.NewKey(name, uint32(value)))
	}
}

func (x *exporter) addAmount(key string, value float32) {
	if name := x.name(key); name != "" {
		x.keys = append(x.keys, gguf.NewKey(name, value))
	}
}

func (x *exporter) addRope(r *rope) {
	keys, gain := r.keys, float64(r.gain)
	x.addCount(ropeWidthKey, 2*len(r.frequencies))
	x.addAmount("rope_theta", float32(keys.Theta))
	addType := func() { x.keys = append(x.keys, gguf.NewKey(x.name(ropeTypeKey), keys.Type)) }
	isUsualYaRN := keys.Type == "yarn" && (keys.BetaFast == 0 || keys.BetaFast == 32) && (keys.BetaSlow == 0 || keys.BetaSlow == 1) &&
		(keys.Truncate == nil || *keys.Truncate)
	switch {
	case keys.Type == "default" || keys.Type == "dynamic":
	case keys.Type == "linear":
		addType()
		x.addAmount(ropeFactorKey, float32(keys.Factor))
	case isUsualYaRN:
		addType()
		x.addAmount(ropeFactorKey, float32(keys.Factor))
		x.addCount("original_max_position_embeddings", r.shortLength)
		gain /= float64(float32(float64(0.1*portable.Log(max(keys.Factor, 1))) + 1)) // which llama.cpp applies by itself
	case !x.to.InGGUF.TakesRopeFactors:
	case keys.Type == "longrope":
		addType()
		x.addCount("original_max_position_embeddings", r.shortLength)
		x.addVector(family.GGUFLongRope, keys.Long)
		x.addVector(family.GGUFShortRope, keys.Short)
	default:
		x.addVector(family.GGUFRopeFactors, r.slowings)
	}
	if gain != 1 {
		x.addAmount(ropeGainKey, float32(gain))
	}
}

// difference returns what llama.cpp, whose reading of the keys is given, would compute in another way. It is "" if there is nothing.
func (x *exporter) difference(read *Settings) string {
	switch {
	case reflect.ValueOf(x.activate).Pointer() != reflect.ValueOf(read.activate).Pointer():
		return "its activation function"
	case x.to.InGGUF.HeadsFillHidden && x.Heads*x.HeadWidth != x.Hidden:
		return "heads that are not as wide together as its hidden size"
	case x.normalizesExpertShare != read.normalizesExpertShare:
		return "experts whose weights do not add up to 1 (norm_topk_prob)"
	case x.spelled.heeds("attn_logit_softcapping") && (x.scoreCap == 0 || x.logitCap == 0):
		return "scores or logits with no cap"
	}
	for i, l := range x.Settings.layers {
		seen := func(window int) int {
			if window == 0 {
				return read.MaxLength
			}
			return min(window, read.MaxLength)
		}
		switch other := read.layers[i]; {
		case l.hasExperts != other.hasExperts:
			return fmt.Sprintf("a dense MLP in layer %d, among layers with experts", i)
		case seen(l.window) != seen(other.window):
			return "sliding windows in layers that follow no period (layer_types)"
		case l.rope != nil && !l.rope.isNear(other.rope):
			return fmt.Sprintf("its rotary scaling (%s)", l.rope.keys.Type)
		}
	}
	return ""
}

// isNear allows for the rounding of a rope's keys to float32.
func (r *rope) isNear(other *rope) bool {
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= 1e-6*float64(a) }
	return near(r.gain, other.gain) && slices.EqualFunc(r.frequencies, other.frequencies, near) &&
		(r.long == nil || slices.EqualFunc(r.long, other.long, near))
}
