package forward

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/numeric/portable"
)

// A rope gives a token its position, by turning pairs of a query's or a key's elements through an angle for each pair.
type rope struct {
	frequencies []float32
	// long takes their place in a sequence of more than shortLength tokens, unless it is nil.
	long        []float32
	shortLength int
	gain        float32
	isAdjacent  bool // a pair is two neighbours

	keys     *ropeKeys
	slowings []float64 // by how much the scaling has divided each frequency
}

// ropeKeys are all that a config may say of one.
type ropeKeys struct {
	Type    string  `json:"rope_type"`
	OldType string  `json:"type"`
	Theta   float64 `json:"rope_theta"`
	Part    float64 `json:"partial_rotary_factor"`

	Factor         float64 `json:"factor"`
	OriginalLength float64 `json:"original_max_position_embeddings"`
	Gain           float64 `json:"attention_factor"`

	LowFactor  float64 `json:"low_freq_factor"` // Llama 3
	HighFactor float64 `json:"high_freq_factor"`

	BetaFast  float64 `json:"beta_fast"` // YaRN
	BetaSlow  float64 `json:"beta_slow"`
	Scale     float64 `json:"mscale"`
	ScaleAll  float64 `json:"mscale_all_dim"`
	Truncate  *bool   `json:"truncate"`
	Finetuned bool    `json:"finetuned"` // a note
	// DeepSeek's R1 in the shape of Qwen 3 has this key of vLLM's, which transformers ignores.
	OtherGain float64 `json:"attn_factor"`

	Short []float64 `json:"short_factor"` // LongRoPE
	Long  []float64 `json:"long_factor"`
}

// readRopes returns that of the layers that see all positions, and that of those with a window.
func readRopes(k *keys, b *family.Blueprint, s *Settings) (full, sliding *rope) {
	read := func(key string, text json.RawMessage, theta float64) *rope {
		r := ropeKeys{Theta: theta, Part: get[float64](k, "partial_rotary_factor")}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&r); err != nil && text != nil {
			k.fail(key, "is not understood: %s", strings.TrimPrefix(err.Error(), "json: "))
		}
		r.Type = cmp.Or(r.Type, r.OldType, "default")
		r.Type, r.Part = cmp.Or(b.RenamedRopeTypes[r.Type], r.Type), cmp.Or(r.Part, 1)
		r.OriginalLength = cmp.Or(get[float64](k, "original_max_position_embeddings"), r.OriginalLength, float64(s.MaxLength))
		if r.Part != 1 && !k.heeds("partial_rotary_factor") {
			k.fail(key, "has a partial_rotary_factor, which this architecture does not take")
		}
		made, fault := r.build(s)
		if fault != "" {
			k.fail(key, "%s", fault)
		}
		return made
	}
	key := "rope_parameters"
	byLayer := get[map[string]json.RawMessage](k, key)
	text := get[json.RawMessage](k, key)
	if byLayer[fullLayer] != nil || byLayer[slidingLayer] != nil {
		text = byLayer[fullLayer]
	}
	if len(get[map[string]any](k, "rope_scaling")) > 0 {
		key = "rope_scaling"
		text = get[json.RawMessage](k, key)
	}
	full = read(key, text, get[float64](k, "rope_theta"))
	if !k.heeds("rope_local_base_freq") && byLayer[slidingLayer] == nil {
		return full, full
	}
	return full, read("rope_parameters", byLayer[slidingLayer], cmp.Or(get[float64](k, "rope_local_base_freq"), get[float64](k, "rope_theta")))
}

// build returns the rope, or what is wrong with its keys.
func (r *ropeKeys) build(s *Settings) (made *rope, fault string) {
	width := int(float64(s.HeadWidth) * r.Part)
	switch stretched := float64(s.MaxLength) / r.OriginalLength; {
	case width < 2 || width > s.HeadWidth || width%2 != 0:
		return nil, "does not leave whole pairs of elements to turn"
	case r.Theta <= 1 || r.Factor < 0 || r.OriginalLength <= 1:
		return nil, "has a rope_theta, a factor or a length that is too small"
	case r.BetaFast < 0 || r.BetaSlow < 0:
		return nil, "has a negative beta"
	case r.Type == "yarn" || r.Type == "longrope":
		r.Factor = cmp.Or(r.Factor, stretched)
	case r.Factor == 0 && r.Type != "default":
		return nil, "has no factor"
	}
	// kept says how much of a pair's frequency stays as it is. The rest is slowed by the factor.
	kept, gain := func(int, float64) float64 { return 1 }, 1.0
	switch r.Type {
	case "default", "dynamic": // the second differs only past the longest sequence that is allowed
	case "linear":
		kept = func(int, float64) float64 { return 0 }
	case "llama3":
		if r.HighFactor <= r.LowFactor {
			return nil, "needs a high_freq_factor above its low_freq_factor"
		}
		kept = func(_ int, frequency float64) float64 {
			turns := float64(r.OriginalLength*frequency) / (2 * math.Pi)
			return min(max((turns-r.LowFactor)/(r.HighFactor-r.LowFactor), 0), 1)
		}
	case "yarn":
		kept, gain = r.yarn(width)
	case "longrope":
		if len(r.Short) != width/2 || len(r.Long) != width/2 {
			return nil, "needs a short_factor and a long_factor for each pair of elements"
		}
		gain = math.Sqrt(1 + portable.Log(max(r.Factor, 1))/portable.Log(r.OriginalLength))
	default:
		return nil, "has the type " + container.Quote(r.Type) + ", which narrow does not know"
	}
	made = &rope{keys: r, gain: float32(cmp.Or(r.Gain, gain)), shortLength: int(min(r.OriginalLength, maxSize))}
	for i := range width / 2 {
		frequency := portable.Exp(-float64(2*i) / float64(width) * portable.Log(r.Theta))
		share := kept(i, frequency)
		made.slowings = append(made.slowings, 1)
		if share < 1 {
			made.slowings[i] = 1 / (share + (1-share)/r.Factor)
			frequency = float64(frequency*share) + float64(frequency*(1-share))/r.Factor
		}
		if r.Type == "longrope" {
			made.long = append(made.long, float32(frequency/r.Long[i]))
			frequency /= r.Short[i]
		}
		made.frequencies = append(made.frequencies, float32(frequency))
	}
	if slices.ContainsFunc(slices.Concat(made.frequencies, made.long), func(f float32) bool { return !isSaneFrequency(f) }) {
		return nil, "has a factor that is too small"
	}
	return made, ""
}

// No model turns a pair by more than a few radians a token, and far larger angles would not give the same bits everywhere.
func isSaneFrequency(f float32) bool { return f >= 0 && f <= 16 }

// yarn keeps the pairs that turn often within the original length, slows those that hardly turn, and blends between them.
func (r *ropeKeys) yarn(width int) (kept func(int, float64) float64, gain float64) {
	pairThatTurns := func(times float64) float64 {
		return float64(width) * portable.Log(r.OriginalLength/(2*math.Pi*times)) / (2 * portable.Log(r.Theta))
	}
	low, high := pairThatTurns(cmp.Or(r.BetaFast, 32)), pairThatTurns(cmp.Or(r.BetaSlow, 1))
	if r.Truncate == nil || *r.Truncate {
		low, high = math.Floor(low), math.Ceil(high)
	}
	low, high = max(low, 0), min(high, float64(width-1))
	span := cmp.Or(high-low, 0.001)
	gainOf := func(weight float64) float64 { return float64(0.1*weight*portable.Log(max(r.Factor, 1))) + 1 }
	if gain = gainOf(1); r.Scale != 0 && r.ScaleAll != 0 {
		gain = gainOf(r.Scale) / gainOf(r.ScaleAll)
	}
	return func(pair int, _ float64) float64 { return 1 - min(max((float64(pair)-low)/span, 0), 1) }, gain
}

// turns has the cosines and then the sines of a rope, for each position of a sequence.
type turns struct {
	pairs      int
	values     []float32
	isAdjacent bool
}

// turnsFor rounds each angle to float32, as the model's training did.
func (r *rope) turnsFor(length int) *turns {
	frequencies := r.frequencies
	if r.long != nil && length > r.shortLength {
		frequencies = r.long
	}
	t := &turns{len(frequencies), make([]float32, 2*len(frequencies)*length), r.isAdjacent}
	for position := range length {
		row := t.values[2*t.pairs*position:]
		for i, frequency := range frequencies {
			sin, cos := portable.Sincos(float64(float32(position) * frequency))
			row[i], row[t.pairs+i] = float32(cos)*r.gain, float32(sin)*r.gain
		}
	}
	return t
}

// turn pairs each element of the first half with its like in the second, or else with its neighbour. Any elements after those stay as they are.
func (t *turns) turn(head []float32, position int) {
	row := t.values[2*t.pairs*position:]
	cos, sin, first, second := row[:t.pairs], row[t.pairs:][:t.pairs], head[:t.pairs], head[t.pairs:][:t.pairs]
	// The conversions keep a compiler from fusing, which only some CPUs would do.
	if t.isAdjacent {
		for i := range cos {
			x, y := head[2*i], head[2*i+1]
			head[2*i], head[2*i+1] = float32(x*cos[i])-float32(y*sin[i]), float32(y*cos[i])+float32(x*sin[i])
		}
		return
	}
	for i, x := range first {
		y := second[i]
		first[i], second[i] = float32(x*cos[i])-float32(y*sin[i]), float32(y*cos[i])+float32(x*sin[i])
	}
}
