// Package forward runs a language model on a CPU, in float32, with the same bits on every tier and any number of threads.
//
// A [Network] is a model's config and tensors, bound to the [family.Blueprint] of its architecture. An [Engine] takes a
// [Stream] of all the tokens through one part of it at a time, so only that part's weights are ever in memory.
package forward

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// A Network is a model that can be run. It holds no weights.
type Network struct {
	Settings
	Model *model.Model
	// Type is its model_type, or its architecture in GGUF.
	Type string
	// Rounds says how it quantizes activations, such as "fp8-channel", for each way that it does.
	Rounds []string
	// IsRemote is set if reading some of its weights takes a network.
	IsRemote bool

	blueprint            *family.Blueprint
	embedding, positions *model.Tensor
	layers               []layer
	finalNorm            *norm
	head                 *linear
}

type layer struct {
	layerSettings
	attentionNorm, queryNorm, keyNorm, afterAttention *norm
	qkv                                               []*linear
	output                                            *linear
	keyScale, valueScale                              *model.Stored // of a cache in FP8, where nil stands for 1
	hasFP8Cache                                       bool

	mlpNorm, afterMLP *norm
	router            *linear // nil unless the MLPs are experts
	mlps              []mlp
}

type mlp struct {
	up    []*linear
	down  *linear
	inner int
}

// A linear is a matrix with a row for each output, which may be one of a stack.
type linear struct {
	weight, bias    *model.Tensor
	first           int64 // its place in the weight
	outputs, inputs int
	isTransposed    bool
	rounding        layout.Inputs
	substitute      Rows // takes the place of the weight, unless it is nil
}

type norm struct{ weight, bias *model.Tensor }

// Open checks that narrow can run a directory or a GGUF file, from its config or its keys, and its headers.
func Open(m *model.Model) (*Network, error) {
	b, err := open(m, true)
	if err != nil {
		return nil, err
	}
	return b.Network, nil
}

// open heeds what a config says of quantized activations only if they are to be rounded.
func open(m *model.Model, roundsActivations bool) (*binder, error) {
	n := &Network{Model: m}
	read := n.readConfig
	if m.GGUF != nil {
		read = n.readGGUF
	} else if !m.IsDirectory() || m.Config == nil {
		return nil, fmt.Errorf("%s: running a model takes its directory, with a config.json, or a GGUF file", m.Path)
	}
	if err := cmp.Or(layout.Refusal(m), read()); err != nil {
		return nil, err
	}
	files := m
	if m.IsView() {
		files = m.GGUF.Directory
	}
	n.IsRemote = disk.IsRemote(m.FS) && slices.ContainsFunc(files.Shards, func(s *model.Shard) bool { return disk.PathOf(m.FS, s.Path) == "" })
	b := &binder{Network: n, architecture: family.Of(m), used: map[*model.Tensor]bool{}}
	if roundsActivations {
		b.inputsOf = layout.InputsOf(m)
	}
	b.bind()
	return b, b.err
}

// readConfig sets the blueprint and the settings of a directory.
func (n *Network) readConfig() error {
	m := n.Model
	n.Type = m.Config.Text("model_type")
	if n.blueprint = family.BlueprintOf(n.Type); n.blueprint == nil {
		return fmt.Errorf("%s: narrow cannot run the architecture %s, only %s",
			m.Path, container.Quote(n.Type), english.WordSeries(family.WithBlueprints(), "and"))
	}
	k := newKeys(cmp.Or(m.Config.Object("text_config"), m.Config), n.blueprint)
	n.Settings = readSettings(k, n.blueprint)
	if k.refuseUnknown(func(key string) bool { return n.implies(k, n.blueprint, key) }); k.err != nil {
		return fmt.Errorf("%s: %s: %w", m.Path, m.ConfigName(), k.err)
	}
	return nil
}

// IsLike reports whether two networks have one architecture. transformers saves some under another name than it read,
// and GGUF has one name for several.
func (n *Network) IsLike(other *Network) bool {
	if n.Model.GGUF != nil || other.Model.GGUF != nil {
		return n.blueprint.InGGUF.Architecture == other.blueprint.InGGUF.Architecture
	}
	return reflect.DeepEqual(n.blueprint, other.blueprint)
}

// A binder finds the tensors of a network. It keeps the first error.
type binder struct {
	*Network
	architecture *family.Architecture
	inputsOf     func(*model.Tensor) (layout.Inputs, error) // nil if activations are of no interest
	used         map[*model.Tensor]bool
	err          error
}

func (b *binder) bind() {
	names, root := &b.blueprint.Names, b.blueprint.Roots[0]
	if i := slices.IndexFunc(names.Roots, func(root string) bool { return b.Model.Tensor(root+names.FinalNorm+".weight") != nil }); i >= 0 {
		root = names.Roots[i]
	}
	embedding, head := root+names.Embedding, "lm_head"
	if b.Model.GGUF != nil {
		head = family.GGUFHead
		b.bindRopeFactors()
	} else if beside := strings.TrimSuffix(root, "model.") + head; b.Model.Tensor(beside+".weight") != nil {
		head = beside
	}
	// Of two tied weights, safetensors' save_model keeps the head.
	if b.isTied && b.Model.Tensor(embedding+".weight") == nil && b.Model.Tensor(head+".weight") != nil {
		embedding = head
	}
	b.embedding = b.tensor(embedding+".weight", b.Vocabulary, b.Hidden)
	if names.Positions != "" {
		b.positions = b.tensor(root+names.Positions+".weight", b.MaxLength, b.Hidden)
	}
	for i, settings := range b.Settings.layers {
		if b.err == nil {
			b.layers = append(b.layers, b.layer(root+names.Layers+"."+strconv.Itoa(i)+".", settings))
		}
	}
	b.finalNorm = b.norm(root, names.FinalNorm, b.Hidden)

	if b.isTied && b.Model.Tensor(head+".weight") == nil {
		b.head = &linear{weight: b.embedding, outputs: b.Vocabulary, inputs: b.Hidden}
	} else {
		b.head = b.linear(head, b.Vocabulary, b.Hidden)
	}
	b.refuseUnused(root + names.Layers + ".")
}

func (b *binder) layer(prefix string, settings layerSettings) layer {
	names, queries, keys := &b.blueprint.Names, b.Heads*b.HeadWidth, b.KeyHeads*b.HeadWidth
	qkv := names.QKV
	if b.Model.GGUF != nil {
		if qkv = family.GGUFApartQKV; b.Model.Tensor(prefix+family.GGUFJoinedQKV[0]+".weight") != nil {
			qkv = family.GGUFJoinedQKV
		}
	}
	l := layer{
		layerSettings: settings,
		attentionNorm: b.norm(prefix, names.AttentionNorm, b.Hidden), afterAttention: b.norm(prefix, names.AfterAttention, b.Hidden),
		queryNorm: b.norm(prefix, names.QueryNorm, b.HeadWidth), keyNorm: b.norm(prefix, names.KeyNorm, b.HeadWidth),
		qkv: b.joined(prefix, qkv, queries, keys, keys), output: b.linear(prefix+names.Output, b.Hidden, queries),
		mlpNorm: b.norm(prefix, names.MLPNorm, b.Hidden), afterMLP: b.norm(prefix, names.AfterMLP, b.Hidden),
	}
	if b.inputsOf != nil {
		b.findCacheScales(&l, prefix)
	}
	if !settings.hasExperts {
		l.mlps = []mlp{b.mlp(prefix, names.Up, names.Down, b.Inner)}
		return l
	}
	router, experts := prefix+names.Router, prefix+names.Experts+"."
	if b.Model.Tensor(router+".weight") == nil && b.Model.Tensor(prefix+"mlp.gate.weight") != nil { // as transformers 5 names them
		router, experts = prefix+"mlp.gate", prefix+"mlp.experts."
	}
	l.router = b.linear(router, b.Experts, b.Hidden)
	if b.Model.GGUF != nil {
		l.mlps = b.ggufExperts(prefix)
		return l
	}
	for e := 0; e < b.Experts && b.err == nil; e++ {
		if b.Model.Tensor(experts+family.GateUpStack) == nil {
			l.mlps = append(l.mlps, b.mlp(experts+strconv.Itoa(e)+".", names.ExpertUp, names.ExpertDown, b.ExpertInner))
			continue
		}
		up, down := b.stacked(experts+family.GateUpStack, e, 2*b.ExpertInner, b.Hidden), b.stacked(experts+family.DownStack, e, b.Hidden, b.ExpertInner)
		l.mlps = append(l.mlps, mlp{[]*linear{up}, down, b.ExpertInner})
	}
	return l
}

func (b *binder) mlp(prefix string, up []string, down string, inner int) mlp {
	widths := []int{inner, inner}
	if b.blueprint.IsUngated {
		widths = widths[:1]
	}
	return mlp{b.joined(prefix, up, widths...), b.linear(prefix+down, b.Hidden, inner), inner}
}

// joined returns the layers that make outputs of the given widths: one layer for each, or one for all.
func (b *binder) joined(prefix string, modules []string, widths ...int) (all []*linear) {
	if len(modules) == 1 {
		total := 0
		for _, width := range widths {
			total += width
		}
		widths = []int{total}
	}
	for i, module := range modules {
		all = append(all, b.linear(prefix+module, widths[i], b.Hidden))
	}
	return all
}

func (b *binder) linear(module string, outputs, inputs int) *linear {
	l := &linear{outputs: outputs, inputs: inputs, bias: b.optional(module+".bias", outputs)}
	if t := b.Model.Tensor(module + ".weight"); t != nil && b.architecture.IsConv1D(t) {
		l.isTransposed, outputs, inputs = true, inputs, outputs
	}
	l.weight = b.tensor(module+".weight", outputs, inputs)
	return b.withRounding(l)
}

func (b *binder) stacked(name string, expert, outputs, inputs int) *linear {
	return b.withRounding(&linear{
		weight: b.tensor(name, b.Experts, outputs, inputs), first: int64(expert) * int64(outputs) * int64(inputs), outputs: outputs, inputs: inputs,
	})
}

func (b *binder) withRounding(l *linear) *linear {
	if b.err != nil || b.inputsOf == nil {
		return l
	}
	l.rounding, b.err = b.inputsOf(l.weight)
	if group := l.rounding.Group(); group > 0 && l.inputs%group != 0 {
		b.err = cmp.Or(b.err, l.weight.Errorf("has %d inputs, which its config quantizes in groups of %d", l.inputs, group))
	}
	b.noteRounding(l.rounding.String())
	return l
}

func (b *binder) noteRounding(how string) {
	if how != "" && !slices.Contains(b.Rounds, how) {
		b.Rounds = append(b.Rounds, how)
	}
}

func (b *binder) findCacheScales(l *layer, prefix string) {
	var err error
	l.hasFP8Cache, err = layout.HasFP8Cache(b.Model)
	if b.err = cmp.Or(b.err, err); !l.hasFP8Cache {
		return
	}
	b.noteRounding("an FP8 cache")
	find := func(names ...string) *model.Stored {
		for _, name := range names {
			t := b.Model.Tensor(prefix + "self_attn." + name)
			if t != nil && (!t.IsFloat() || t.Len() != 1 && t.Len() != int64(b.KeyHeads)) {
				b.err = cmp.Or(b.err, t.Errorf("should be one scale, or one for each head"))
			} else if t != nil {
				return t.Stored
			}
		}
		return nil
	}
	l.keyScale = find("k_scale", "k_proj.k_scale", "k_proj.output_scale", "kv_scale")
	l.valueScale = find("v_scale", "v_proj.v_scale", "v_proj.output_scale", "kv_scale")
}

// norm returns nil for one that the family lacks.
func (b *binder) norm(prefix, module string, width int) *norm {
	if module == "" {
		return nil
	}
	n := &norm{weight: b.tensor(prefix+module+".weight", width)}
	if b.blueprint.HasLayerNorm {
		n.bias = b.tensor(prefix+module+".bias", width)
	}
	return n
}

func (b *binder) optional(name string, shape ...int) *model.Tensor {
	if b.Model.Tensor(name) == nil {
		return nil
	}
	return b.tensor(name, shape...)
}

func (b *binder) tensor(name string, shape ...int) *model.Tensor {
	t := b.Model.Tensor(name)
	switch {
	case b.err != nil:
	case t == nil:
		b.err = fmt.Errorf("%s: has no tensor %s, which this %s model needs", b.Model.Path, container.Quote(name), b.Type)
	case !slices.EqualFunc(t.Shape, shape, func(is int64, want int) bool { return is == int64(want) }):
		b.err = t.Errorf("is %v, but the config calls for %v", t.Shape, shape)
	case !t.IsFloat():
		b.err = t.Errorf("is %s, which is no floating-point format", t.DType())
	}
	b.used[t] = true
	return t
}

// refuseUnused finds a tensor in a layer that the blueprint has no place for. Later layers are for speculative decoding.
func (b *binder) refuseUnused(prefix string) {
	for _, t := range b.Model.Tensors {
		rest, inLayer := strings.CutPrefix(t.Name, prefix)
		number, _, _ := strings.Cut(rest, ".")
		i, err := strconv.Atoi(number)
		matters := inLayer && err == nil && i < b.Layers || b.Model.GGUF != nil // llama.cpp loads every tensor
		if matters && !b.used[t] && !isBuffer(t.Name) && t.Stored.Role != model.ActivationScale {
			b.err = cmp.Or(b.err, t.Errorf("has no place in a %s model, as narrow knows it", b.Type))
		}
	}
}
