package forward

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
)

// The keys of GGUF that no config has in the same form. Each follows the architecture.
const (
	valueWidthKey = ".attention.value_length"
	ropeWidthKey  = ".rope.dimension_count"
	ropeTypeKey   = ".rope.scaling.type"
	ropeFactorKey = ".rope.scaling.factor"
	ropeGainKey   = ".rope.scaling.attn_factor"
)

// readGGUF sets the blueprint and the settings as llama.cpp would. So it passes over the keys that llama.cpp does not heed.
func (n *Network) readGGUF() error {
	m, c := n.Model, asConfig(n.Model.GGUF.Keys)
	n.Type = c.Text(gguf.ArchitectureKey)
	if n.blueprint = family.BlueprintOfGGUF(n.Type, c.Int(n.Type+".expert_count") > 0); n.blueprint == nil {
		return fmt.Errorf("%s: narrow cannot run the architecture %s, only %s",
			m.Path, container.Quote(n.Type), english.WordSeries(family.GGUFArchitectures(), "and"))
	}
	k := newKeys(c, n.blueprint)
	n.completeConfig(k)
	n.Settings = readSettings(k, n.blueprint)
	gain := 1.0
	if k.err = cmp.Or(k.err, c.Get(n.Type+ropeGainKey, &gain)); k.err != nil {
		return fmt.Errorf("%s: %w", m.Path, k.err)
	}
	if gain <= 0 || gain > math.MaxFloat32 {
		return fmt.Errorf("%s: %s cannot be %g", m.Path, n.Type+ropeGainKey, gain)
	}
	for _, r := range n.ropes() {
		r.gain, r.isAdjacent = r.gain*float32(gain), n.blueprint.InGGUF.PairsAreAdjacent
	}
	return nil
}

// asConfig returns the keys that are no arrays.
func asConfig(keys []gguf.Key) *config.Object {
	c := new(config.Object)
	for _, key := range keys {
		if text, ok := key.Text(); ok && !key.IsText() && json.Valid([]byte(text)) {
			_ = c.Set(key.Name, json.RawMessage(text))
		} else if ok {
			_ = c.Set(key.Name, text)
		}
	}
	return c
}

// completeConfig adds what a config has, but GGUF says in another way.
func (n *Network) completeConfig(k *keys) {
	c := k.config
	set := func(key string, value any) { k.err = cmp.Or(k.err, c.Set(k.spelling(key), value)) }
	if t := n.Model.Tensor(n.blueprint.Embedding + ".weight"); t != nil && len(t.Shape) == 2 {
		set("vocab_size", t.Shape[0])
	}
	byHead := k.size("hidden_size", 0) / k.size("num_attention_heads", 0)
	if k.size("num_hidden_layers", 0) == n.blueprint.InGGUF.LayersOf27B {
		set("query_pre_attn_scalar", byHead)
	}
	if turned, width := c.Int(n.Type+ropeWidthKey), k.size("head_dim", byHead); turned != 0 && turned != int64(width) {
		set("partial_rotary_factor", (float64(turned)+0.5)/float64(width)) // the product is rounded down
		if !k.heeds("partial_rotary_factor") {
			k.fail(n.Type+ropeWidthKey, "is %d, but this architecture turns all %d elements of a head", turned, width)
		}
	}
	var factor float64
	k.err = cmp.Or(k.err, c.Get(n.Type+".rope.scale_linear", &factor), c.Get(n.Type+ropeFactorKey, &factor))
	switch kind := c.Text(n.Type + ropeTypeKey); {
	case !slices.Contains([]string{"", "none", "linear", "yarn", "longrope"}, kind):
		k.fail(n.Type+ropeTypeKey, "is %s, which narrow does not know", container.Quote(kind))
	case factor == 0 || kind == "none":
	case kind == "yarn":
		set("rope_scaling", map[string]any{"rope_type": kind, "factor": factor})
	default:
		set("rope_scaling", map[string]any{"rope_type": "linear", "factor": factor})
	}
}

// ropes returns each that some layer has, once.
func (s *Settings) ropes() (all []*rope) {
	for _, l := range s.layers {
		if l.rope != nil && !slices.Contains(all, l.rope) {
			all = append(all, l.rope)
		}
	}
	return all
}

// bindRopeFactors slows each frequency by its factor, if the file has those.
func (b *binder) bindRopeFactors() {
	if !b.blueprint.InGGUF.TakesRopeFactors || b.err != nil {
		return
	}
	r := b.ropes()[0]
	slowed := func(name string) []float32 {
		t, frequencies := b.optional(name, len(r.frequencies)), slices.Clone(r.frequencies)
		if t == nil || b.err != nil {
			return frequencies
		}
		b.err = model.Read(frequencies, t, 0)
		for i, factor := range frequencies {
			if frequencies[i] = r.frequencies[i] / factor; !isSaneFrequency(frequencies[i]) {
				b.err = cmp.Or(b.err, t.Errorf("has the factor %g, which is too small", factor))
			}
		}
		return frequencies
	}
	if b.Model.Tensor(family.GGUFRopeFactors) != nil {
		r.frequencies = slowed(family.GGUFRopeFactors)
	} else {
		r.frequencies, r.long = slowed(family.GGUFShortRope), slowed(family.GGUFLongRope)
	}
}

// ggufExperts returns those of a layer, each a part of the three stacks.
func (b *binder) ggufExperts(prefix string) (mlps []mlp) {
	for e := 0; e < b.Experts && b.err == nil; e++ {
		expert := mlp{inner: b.ExpertInner}
		for _, name := range b.blueprint.ExpertUp {
			expert.up = append(expert.up, b.stacked(prefix+name+".weight", e, b.ExpertInner, b.Hidden))
		}
		expert.down = b.stacked(prefix+b.blueprint.ExpertDown+".weight", e, b.Hidden, b.ExpertInner)
		mlps = append(mlps, expert)
	}
	return mlps
}

// ShareVocabulary cuts the vocabularies of some networks down to the smallest, if they differ only by the rows that
// llama.cpp's converter drops. Those have no token, so a model gives them next to no probability.
func ShareVocabulary(networks ...*Network) {
	const mostPadding = 1024
	least := slices.MinFunc(networks, func(a, b *Network) int { return cmp.Compare(a.Vocabulary, b.Vocabulary) })
	for _, n := range networks {
		if least.Model.GGUF != nil && least.blueprint.InGGUF.MayLackPadding && n.Vocabulary-least.Vocabulary <= mostPadding {
			n.Vocabulary = least.Vocabulary
		}
	}
}
