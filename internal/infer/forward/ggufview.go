package forward

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// An exporter gathers the keys and the tensors that a directory has in GGUF. It keeps the first error.
type exporter struct {
	*Network
	to      *family.Blueprint
	spelled *keys // which keys the architecture heeds, and under what names

	keys     []gguf.Key
	tensors  []*model.Stored
	origins  map[string][]string
	warnings []string
	stacker  model.Stacker
	err      error
}

// AsGGUF returns a model directory as the GGUF file that would compute the same in llama.cpp, but for the tokenizer's keys.
// Its tensors are read from the directory when they are needed, and closing either model closes both.
//
// A matrix stays in f16 or bf16 if it is stored so. Any other tensor is f32, which every operator takes.
func AsGGUF(m *model.Model) (*model.Model, error) {
	b, err := open(m, false)
	if err != nil {
		return nil, err
	}
	x := &exporter{Network: b.Network, to: b.blueprint.AsGGUF(), origins: map[string][]string{}}
	x.spelled = newKeys(new(config.Object), x.to)
	x.addKeys()
	// Reading the keys back shows what they could not say.
	probe := &binder{Network: &Network{Model: x.view()}, used: map[*model.Tensor]bool{}}
	if probe.err = probe.readGGUF(); probe.err == nil {
		probe.bindRopeFactors()
	}
	if probe.err != nil {
		return nil, probe.err
	}
	if what := x.difference(&probe.Settings); what != "" {
		x.refuse(what)
		return nil, x.err
	}
	x.addTensors(&probe.Settings)
	x.warnOfUnused(b.used)
	return x.view(), x.err
}

func (x *exporter) refuse(what string) {
	x.err = cmp.Or(x.err, fmt.Errorf("%s: it cannot become a GGUF, since llama.cpp runs no %s model with %s", x.Model.Path, x.to.InGGUF.Architecture, what))
}

func (x *exporter) warn(format string, args ...any) {
	x.warnings = append(x.warnings, x.Model.Path+": "+fmt.Sprintf(format, args...))
}

func (x *exporter) view() *model.Model {
	m := x.Model
	shard := &model.Shard{Name: m.Shards[0].Name, Path: m.Shards[0].Path, Tensors: x.tensors, Metadata: map[string]string{}}
	view := &model.Model{
		FS: m.FS, Path: m.Path, Files: m.Files, Container: model.GGUF, Shards: []*model.Shard{shard},
		GGUF:     &model.GGUFModel{Keys: x.keys, Types: map[*model.Stored]gguf.Type{}, Directory: m, Origins: x.origins},
		Warnings: slices.Concat(m.Warnings, x.warnings), SourceWarnings: m.SourceWarnings, ExternalPaths: slices.Clone(m.ExternalPaths),
	}
	for _, own := range m.Shards {
		shard.Size, view.ExternalPaths = shard.Size+own.Size, append(view.ExternalPaths, own.Path)
	}
	for _, key := range x.keys {
		shard.Metadata[key.Name], _ = key.Text()
	}
	for _, s := range x.tensors {
		view.GGUF.Types[s], _ = gguf.TypeNamed(s.DType)
	}
	layout.Describe(view, layout.Neighbours{})
	return view
}

// addTensors is given llama.cpp's reading of the keys.
func (x *exporter) addTensors(read *Settings) {
	x.add(x.to.Embedding+".weight", matrixFormat(x.embedding), x.embedding.Shape, x.embedding.Decode, x.embedding)
	if x.positions != nil {
		x.add(x.to.Positions+".weight", f32, x.positions.Shape, x.positions.Decode, x.positions)
	}
	for i := range x.layers {
		x.addLayer(x.to.Layers+"."+strconv.Itoa(i)+".", &x.layers[i], read.layers[i].scoreScale)
	}
	x.addNorm("", x.to.FinalNorm, x.finalNorm, 1)
	switch {
	case x.head.bias == nil && x.headIsEmbedding():
	case x.to.InGGUF.IsAlwaysTied:
		x.refuse("an output head of its own")
	default:
		x.addLinear("", family.GGUFHead, x.head, rowChange{})
	}
}

// headIsEmbedding also finds the copy that some checkpoints keep of a tied weight. Transformers 5 does not tie one that differs.
func (x *exporter) headIsEmbedding() bool {
	const samples = 16
	if x.head.weight == x.embedding || !x.isTied {
		return x.head.weight == x.embedding
	}
	a, b := make([]float32, x.Hidden), make([]float32, x.Hidden)
	for i := range int64(samples) {
		start := int64(x.Vocabulary) * i / samples * int64(x.Hidden)
		if x.err = cmp.Or(x.err, model.Read(a, x.embedding, start), model.Read(b, x.head.weight, start)); !slices.Equal(a, b) {
			return false
		}
	}
	return true
}

// A rowChange is what happens to the outputs of a linear layer.
type rowChange struct {
	pairsRows bool    // each head has its rotary pairs made adjacent
	factor    float32 // for the queries; 0 and 1 leave them
}

// addLayer makes up for a scale of the scores that is not the one that llama.cpp assumes, by scaling the queries.
func (x *exporter) addLayer(prefix string, l *layer, assumedScale float32) {
	to, factor := x.to, l.scoreScale/assumedScale
	x.addNorm(prefix, to.AttentionNorm, l.attentionNorm, 1)
	for i, projection := range l.qkv {
		change := rowChange{pairsRows: to.InGGUF.PairsAreAdjacent && i < 2}
		if i == 0 && l.queryNorm == nil {
			change.factor = factor
		}
		x.addLinear(prefix, to.QKV[i], projection, change)
	}
	x.addNorm(prefix, to.QueryNorm, l.queryNorm, factor)
	x.addNorm(prefix, to.KeyNorm, l.keyNorm, 1)
	x.addLinear(prefix, to.Output, l.output, rowChange{})
	x.addNorm(prefix, to.AfterAttention, l.afterAttention, 1)
	x.addNorm(prefix, to.MLPNorm, l.mlpNorm, 1)
	if l.router != nil {
		x.addLinear(prefix, to.Router, l.router, rowChange{})
		x.addExperts(prefix, l.mlps)
	} else {
		for i, up := range l.mlps[0].up {
			x.addLinear(prefix, to.Up[i], up, rowChange{})
		}
		x.addLinear(prefix, to.Down, l.mlps[0].down, rowChange{})
	}
	x.addNorm(prefix, to.AfterMLP, l.afterMLP, 1)
}

func (x *exporter) addNorm(prefix, module string, n *norm, factor float32) {
	if n == nil {
		return
	}
	weight := model.Filler(n.weight.Decode)
	if x.blueprint.NormAddsOne {
		weight = weight.Changed(math.MaxInt64, func(value float32) float32 { return value + 1 })
	}
	x.add(prefix+module+".weight", f32, n.weight.Shape, scaled(weight, n.weight.Len(), factor), n.weight)
	if n.bias != nil {
		x.add(prefix+module+".bias", f32, n.bias.Shape, n.bias.Decode, n.bias)
	}
}

func scaled(values model.Filler, count int64, factor float32) model.Filler {
	if factor == 0 || factor == 1 {
		return values
	}
	return values.Changed(count, func(value float32) float32 { return value * factor })
}

func (x *exporter) addLinear(prefix, module string, l *linear, change rowChange) {
	changed := func(values model.Filler, cols int64) model.Filler {
		if change.pairsRows {
			values = values.Riffled(int64(x.HeadWidth), cols)
		}
		return scaled(values, int64(x.Heads*x.HeadWidth)*cols, change.factor)
	}
	format, weight, shape := matrixFormat(l.weight), model.Filler(l.weight.Decode), []int64{int64(l.outputs), int64(l.inputs)}
	if l.isTransposed {
		stored := model.NewPlain(model.Derive(model.FloatHeader(l.weight.Name, format, l.weight.Shape), weight))
		weight = x.stacker.Stack(l.weight.Name, []*model.Tensor{stored}, model.StackOrder{PerExpert: 1, IsTransposed: true}).Decode
	}
	if module == x.to.Router || change.factor != 0 && change.factor != 1 {
		format = f32
	}
	x.add(prefix+module+".weight", format, shape, changed(weight, shape[1]), l.weight)
	if l.bias == nil {
		return
	}
	if !slices.Contains(x.to.QKV, module) && !slices.Contains(x.to.InGGUF.Biased, module) {
		x.refuse("a bias such as " + container.Quote(l.bias.Name))
	}
	x.add(prefix+module+".bias", f32, l.bias.Shape, changed(l.bias.Decode, 1), l.bias)
}

// addExperts makes three stacks, whether the experts are apart or have their gates and up projections in one.
func (x *exporter) addExperts(prefix string, experts []mlp) {
	inner, hidden := int64(x.ExpertInner), int64(x.Hidden)
	stack := func(module string, rows, cols int64, of func(mlp) (l *linear, skipped int64)) {
		var parts []model.Filler
		var origins []*model.Tensor
		for _, expert := range experts {
			l, skipped := of(expert)
			if l.bias != nil {
				x.refuse("a bias such as " + container.Quote(l.bias.Name))
			}
			parts, origins = append(parts, model.Filler(l.weight.Decode).From(l.first+skipped)), append(origins, l.weight)
		}
		shape := []int64{int64(len(experts)), rows, cols}
		x.add(prefix+module+".weight", matrixFormat(origins...), shape, model.Concatenate(rows*cols, parts), slices.Compact(origins)...)
	}
	stack(x.to.ExpertUp[0], inner, hidden, func(m mlp) (*linear, int64) { return m.up[0], 0 })
	stack(x.to.ExpertUp[1], inner, hidden, func(m mlp) (*linear, int64) {
		if len(m.up) == 1 {
			return m.up[0], inner * hidden
		}
		return m.up[1], 0
	})
	stack(x.to.ExpertDown, hidden, inner, func(m mlp) (*linear, int64) { return m.down, 0 })
}

var f32 = narrow.FormatOf[float32]()

// matrixFormat returns the narrowest that ggml multiplies by, and that holds the values of some tensors.
func matrixFormat(tensors ...*model.Tensor) narrow.Format {
	for _, f := range []narrow.Format{narrow.FormatOf[narrow.F16](), narrow.FormatOf[narrow.BF16]()} {
		if !slices.ContainsFunc(tensors, func(t *model.Tensor) bool { return t.Format() != f }) {
			return f
		}
	}
	return f32
}

func (x *exporter) add(name string, f narrow.Format, shape []int64, values model.Filler, origins ...*model.Tensor) {
	x.tensors = append(x.tensors, model.Derive(model.FloatHeader(name, f, shape), values))
	for _, t := range origins {
		x.origins[name] = append(x.origins[name], t.Name)
	}
}

func (x *exporter) addVector(name string, values []float64) {
	rounded := make([]float32, len(values))
	narrow.Convert(rounded, values, narrow.Mode{})
	h := model.FloatHeader(name, f32, []int64{int64(len(values))})
	x.tensors = append(x.tensors, &model.Stored{Header: h, Bytes: h.Size(), Data: bytes.NewReader(narrow.Cast[byte](rounded))})
}

// warnOfUnused tells of the weights that the language model has no place for, such as those of a vision tower.
func (x *exporter) warnOfUnused(used map[*model.Tensor]bool) {
	unused := slices.DeleteFunc(slices.Clone(x.Model.Tensors), func(t *model.Tensor) bool {
		return used[t] || isBuffer(t.Name) || t.Stored.Role == model.ActivationScale
	})
	if len(unused) > 0 {
		x.warn("the GGUF has the language model alone, and leaves out %s, such as %s", spell.Count(int64(len(unused)), "tensor"), container.Quote(unused[0].Name))
	}
}

func isBuffer(name string) bool {
	return strings.HasSuffix(name, "inv_freq") || strings.HasSuffix(name, ".attn.bias") || strings.HasSuffix(name, ".attn.masked_bias")
}
