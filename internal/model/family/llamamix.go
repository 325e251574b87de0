package family

import (
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
)

// A Mix is one of llama-quantize's choices of a type for each tensor, as of build 9222.
type Mix struct {
	Type     string // that most tensors get, such as "q4_k"
	IsMedium bool   // as Q4_K_M is, where Q4_K_S is not
	// IsCalibrated is set for the choice that llama-quantize makes when it has an importance matrix, where that is smaller.
	IsCalibrated bool
}

// A Mixer applies mixes to one model.
type Mixer struct {
	GGUF
	layers, experts int64
	// Values are small where several heads share them, and so cheap to widen.
	headsPerValue int64
	is70B         bool
	// values has the place, by layer, of each tensor that makes the values of attention.
	values map[*model.Tensor]int64
}

// NewMixer reads what the mixes depend on from a GGUF file.
func NewMixer(m *model.Model) *Mixer {
	x := &Mixer{GGUF: OfGGUF(m), values: map[*model.Tensor]int64{}}
	number := func(name string) int64 {
		const mostLayers = 512
		for _, key := range m.GGUF.Keys {
			if key.Name != x.Architecture+"."+name {
				continue
			}
			if byLayer, _ := key.Ints(mostLayers); len(byLayer) > 0 {
				return byLayer[0]
			}
			n, _ := key.Int()
			return n
		}
		return 0
	}
	x.layers, x.experts = number("block_count"), number("expert_count")
	if shared := number("attention.head_count_kv"); shared > 0 {
		x.headsPerValue = number("attention.head_count") / shared
	}
	switch x.Architecture {
	case "llama":
		x.is70B = x.layers == 80 && x.headsPerValue > 1
	case "qwen2", "deci", "olmo":
		x.is70B = x.layers == 80
	case "jais2":
		x.is70B = x.layers == 68
	}
	values := slices.DeleteFunc(slices.Clone(m.Tensors), func(t *model.Tensor) bool {
		return !hasAny(t.Name, "attn_v.weight", "attn_qkv.weight", "attn_kv_b.weight")
	})
	slices.SortStableFunc(values, func(a, b *model.Tensor) int { return int(ggmlLayer(a.Name) - ggmlLayer(b.Name)) })
	for i, t := range values {
		x.values[t] = int64(i)
	}
	return x
}

func hasAny(name string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
}

// ggmlLayer returns the N of a name that starts with "blk.N.", or -1.
func ggmlLayer(name string) int64 {
	rest, isInLayer := strings.CutPrefix(name, "blk.")
	digits, _, _ := strings.Cut(rest, ".")
	if n, err := strconv.ParseUint(digits, 10, 30); isInLayer && err == nil {
		return int64(n)
	}
	return -1
}

// TypeOf returns the type that a mix gives a tensor, whether or not its rows fit that.
func (x *Mixer) TypeOf(t *model.Tensor, mix Mix) string {
	place, makesValues := x.values[t]
	switch isEmbedding := t.Name == "token_embd.weight" || t.Name == "per_layer_token_embd.weight"; {
	case t.Name == "output.weight", isEmbedding && !x.hasOwnHead:
		if x.Architecture == "falcon" {
			return "q8_0"
		}
		return "q6_k"
	case x.experts == 8 && (makesValues || hasAny(t.Name, "attn_k.weight")):
		return "q8_0"
	case makesValues:
		return x.typeOfValues(place, mix)
	case hasAny(t.Name, "attn_output.weight") && x.experts == 8 && x.Architecture != "falcon" && (mix.Type == "q4_k" || mix.isNonLinear()):
		return "q5_k"
	case hasAny(t.Name, "ffn_down") && ggmlLayer(t.Name) >= 0:
		return x.typeOfDown(ggmlLayer(t.Name), mix)
	}
	return mix.Type
}

func (mix Mix) isNonLinear() bool { return strings.HasPrefix(mix.Type, "iq4") }

// needsMoreBits picks the first and the last eighth of the layers, and every third one between them.
func needsMoreBits(layer, layers int64) bool {
	return layer < layers/8 || layer >= 7*layers/8 || (layer-layers/8)%3 == 2
}

func (x *Mixer) typeOfValues(place int64, mix Mix) string {
	switch {
	case mix.IsMedium && needsMoreBits(place, int64(len(x.values))):
		return "q6_k"
	case mix.isNonLinear() && x.headsPerValue >= 4, mix.Type == "q4_k" && (x.is70B || !mix.IsMedium && place < 4):
		return "q5_k"
	}
	return mix.Type
}

func (x *Mixer) typeOfDown(layer int64, mix Mix) string {
	isFalcon, isEarly := x.Architecture == "falcon", layer < x.layers/8
	switch {
	case mix.IsMedium && !needsMoreBits(layer, x.layers):
	case mix.IsMedium && mix.Type == "q4_k" && isFalcon && layer >= x.layers/16:
		return "q5_k"
	case mix.IsMedium:
		return "q6_k"
	case isEarly && (mix.isNonLinear() && !mix.IsCalibrated || mix.Type == "q4_k" && !isFalcon):
		return "q5_k"
	}
	return mix.Type
}

// GGMLFallbacks has, for each type with blocks of 256, the one with blocks of 32 that llama-quantize takes for rows that do not fit.
var GGMLFallbacks = map[string]string{"iq4_xs": "iq4_nl", "q4_k": "q5_0", "q5_k": "q5_1", "q6_k": "q8_0"}
