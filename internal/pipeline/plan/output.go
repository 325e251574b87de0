package plan

import (
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container/onnx"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A Copy is a stored tensor that goes to the output byte for byte, under a header that may differ from its own.
type Copy struct {
	From *model.Stored
	To   model.Header
}

// Copies returns the stored tensors of a step that is Copied, with the markers of its layer.
func (p *Plan) Copies(s Step) (copies []Copy) {
	parts := s.Tensor.Parts()
	if s.Renamed {
		for i, header := range p.Recipe.Layout.Renamed(s.Tensor) {
			copies = append(copies, Copy{parts[i], header})
		}
		return copies
	}
	for _, companion := range s.Tensor.Companions {
		if companion.Role == model.Marker {
			parts = append(parts, companion)
		}
	}
	return copiesOf(parts)
}

// Markers returns the markers of some shards that belong to no layer, and are still true of the output.
func (p *Plan) Markers(shards ...*model.Shard) (copies []Copy) {
	for _, shard := range shards {
		copies = append(copies, copiesOf(p.markers[shard])...)
	}
	return copies
}

func copiesOf(parts []*model.Stored) (copies []Copy) {
	for _, part := range parts {
		copies = append(copies, Copy{part, part.AsCopied()})
	}
	return copies
}

// WeightCount returns the number of matrices that a step quantizes. They all have one shape.
func (s Step) WeightCount() int {
	if !s.IsQuantizing() {
		return 0
	}
	return s.Arrangement.Count(s.Tensor)
}

// Weight returns the i'th of those matrices.
func (p *Plan) Weight(s Step, i int) *layout.Weight {
	w := p.Recipe.Layout.NewWeight(s.Arrangement.Matrix(s.Tensor, i), s.Target.Scheme, p.ValueFormat(s.Tensor))
	w.Codec = s.Target.Codec
	w.HasInputScale = p.Recipe.HasInputScales() && p.Recipe.Layout.TakesInputScale(w.Scheme)
	return &w
}

// BlockOptions returns those that quantize a matrix of a step, but for a largest magnitude that its values decide.
func (p *Plan) BlockOptions(s Step, w *layout.Weight) block.Options {
	r := &p.Recipe
	o := block.Options{ScaleRule: s.Target.Rule, ScaleFormat: w.ScaleFormat, Rounding: r.Rounding, Seed: r.Seed,
		GlobalMultiplies: r.Layout.GlobalMultiplies && w.Scheme.HasGlobalScale(),
		PowerOfTwoScales: r.Form.PowerOfTwoBlocks && w.Scheme == block.FP8Block}
	if p.HasUnitGlobalScale(s) {
		o.AbsMax = float32(w.Scheme.ElementFormat().Max() * w.ScaleFormat.Max())
	}
	return o
}

// ValueFormat returns the format in which loaders hold the values of t when they are dense.
func (p *Plan) ValueFormat(t *model.Tensor) narrow.Format {
	if graph := p.Model.ONNX; p.Recipe.Layout == layout.ONNX && graph.ScaleType(graph.Sources[t.Stored]) == onnx.Float {
		return f32
	}
	if !t.IsQuantized() && config.DTypeName(t.Format()) != "" && !p.changesDType() {
		return t.Format()
	}
	return p.denseFormat
}

// Headers returns the tensors that a step writes.
func (p *Plan) Headers(s Step) (headers []model.Header) {
	switch {
	case s.Action == Dropped:
	case s.Action == Copied:
		for _, c := range p.Copies(s) {
			headers = append(headers, c.To)
		}
	case !s.IsQuantizing():
		headers = append(headers, model.FloatHeader(s.Tensor.Name, s.Target.Format, s.Tensor.Shape))
	default:
		for i := range s.WeightCount() {
			if w := p.Weight(s, i); w.Slot == 0 {
				headers = append(headers, p.Recipe.Layout.Parts(w)...)
			}
		}
	}
	return headers
}

// BytesOut returns the size of what a step writes.
func (p *Plan) BytesOut(s Step) (size int64) {
	if o, isJoined := p.origins[s.Tensor]; isJoined {
		return o.plan.BytesOut(o.plan.Steps[o.step])
	}
	for _, h := range p.Headers(s) {
		size += h.Size()
	}
	return size
}

// FileHeaders returns the tensors of a file that holds some steps, and the markers of some shards.
func (p *Plan) FileHeaders(steps []int, shards ...*model.Shard) []model.Header {
	headers := make([]model.Header, 0, len(steps))
	for _, i := range steps {
		headers = append(headers, p.Headers(p.Steps[i])...)
	}
	for _, marker := range p.Markers(shards...) {
		headers = append(headers, marker.To)
	}
	return headers
}

// Metadata returns that of a file which holds some steps, given that of its source, and the keys that it drops as untrue.
func (p *Plan) Metadata(source map[string]string, steps []int) (metadata map[string]string, dropped []string) {
	var quantized []layout.Layer
	for _, i := range steps {
		// The metadata declares only what no config does.
		if s := p.Steps[i]; s.IsQuantizing() && (!p.Traits.HasConfig || !p.Recipe.Layout.NeedsConfig()) {
			quantized = append(quantized, layout.Layer{Tensor: s.Tensor, Scheme: s.Target.Scheme})
		}
	}
	return layout.RewriteMetadata(source, p.keepsInputConfig, p.Recipe.Layout, p.tensorsWhere(steps, Step.IsConverted), quantized)
}

// HasConfig reports whether the output has a config.json. A directory gets one if it needs one to declare its scales.
func (p *Plan) HasConfig() bool {
	return p.Traits.HasConfig && (p.Model.Config != nil || p.redeclares() && p.Recipe.Layout.NeedsConfig())
}

// Config returns the output's config.json.
func (p *Plan) Config() (*config.Object, error) {
	c := p.Model.Config.Clone()
	if err := p.setDType(c); err != nil {
		return nil, err
	}
	if !p.keepsInputConfig {
		if err := layout.Undeclare(c, p.Model.Quantization); err != nil {
			return nil, err
		}
	} else if p.AbsorbedConfig() != "" {
		if err := c.Set(config.QuantizationKey, p.Model.Quantization.Whole); err != nil {
			return nil, err
		}
	}
	if p.redeclares() {
		return c, p.Recipe.Layout.Declare(c, p.declaration())
	}
	return c, layout.Exempt(c, p.Model, p.decoded(), p.tensorsWhere(p.All(), Step.copiesCodes))
}

// AbsorbedConfig names the file of AutoGPTQ or AutoAWQ whose settings go into the output's config.json, where they
// are kept up to date, or returns "".
func (p *Plan) AbsorbedConfig() string {
	if q := p.Model.Quantization; q != nil && p.keepsInputConfig && p.Model.Config != nil {
		return q.OwnFile
	}
	return ""
}

func (p *Plan) decoded() []*model.Tensor {
	return p.tensorsWhere(p.All(), func(s Step) bool { return s.Action != Copied && s.Tensor.IsQuantized() })
}

// HasModelOptConfig reports whether the output has a hf_quant_config.json.
func (p *Plan) HasModelOptConfig() bool {
	return p.redeclares() && p.Recipe.Layout == layout.ModelOpt || p.Traits.HasConfig && p.keepsInputConfig && p.Model.ModelOptConfig != nil
}

// ModelOptConfig returns that file, given the output's config.json.
func (p *Plan) ModelOptConfig(main *config.Object) (*config.Object, error) {
	if p.redeclares() && p.Recipe.Layout == layout.ModelOpt {
		return layout.NewModelOptConfig(main)
	}
	return layout.ExemptInModelOptConfig(p.Model.ModelOptConfig, p.decoded(), p.tensorsWhere(p.All(), Step.copiesCodes))
}

func (p *Plan) declaration() *layout.Declaration {
	d := &layout.Declaration{Input: p.Model, Rest: p.Recipe.To.Scheme, PowerOfTwoBlocks: p.Recipe.Form.PowerOfTwoBlocks}
	scaled := func(s block.Scheme) bool { return p.Recipe.HasInputScales() && p.Recipe.Layout.TakesInputScale(s) }
	for _, s := range p.Steps {
		switch {
		case s.IsQuantizing():
			d.Quantized = append(d.Quantized, layout.Layer{Tensor: s.Tensor, Scheme: s.Target.Scheme, HasInputScale: scaled(s.Target.Scheme)})
		case s.copiesCodes():
			d.PowerOfTwoBlocks = false // its scales are what they were
			layer := layout.Layer{Tensor: s.Tensor, AsDeclared: !s.Renamed}
			if s.Tensor.Scaled != nil {
				layer.Scheme = s.Tensor.Scaled.Scheme
			}
			d.Quantized = append(d.Quantized, layer)
		default:
			d.Dense = append(d.Dense, s.Tensor)
		}
	}
	return d
}

func (p *Plan) setDType(c *config.Object) error {
	name := config.DTypeName(p.mainFormat())
	// A pipeline's components must compute in one type, and by default diffusers takes its own to f32 however they are stored.
	if name == "" || p.Model.Component != "" && name != config.DTypeName(f32) {
		return nil
	}
	if !slices.ContainsFunc(config.DTypeKeys, c.Has) && !config.IsDiffusers(c) {
		if err := c.Set(config.DTypeKeys[0], name); err != nil {
			return err
		}
	}
	return config.EditParts(c, func(part *config.Object) error {
		for _, key := range slices.DeleteFunc(slices.Clone(config.DTypeKeys), func(key string) bool { return !part.Has(key) }) {
			if err := part.Set(key, name); err != nil {
				return err
			}
		}
		return nil
	})
}

// mainFormat returns the format that most of the dense tensors go to, or the zero Format. Loaders round every tensor
// to the config's dtype, so that changes only if the patterns and --min-snr let most of the model reach it.
func (p *Plan) mainFormat() (main narrow.Format) {
	if p.redeclares() && (!p.changesDType() || p.Recipe.Form.DType != narrow.Format{}) {
		return p.Recipe.Form.DType
	}
	elements := map[narrow.Format]int64{}
	var all int64
	decodesAny := slices.ContainsFunc(p.Steps, func(s Step) bool { return s.IsConverted() && s.Tensor.IsQuantized() })
	for _, s := range p.Steps {
		switch {
		case s.IsQuantizing(), s.copiesCodes() && !decodesAny: // only the dense part is meant
		case s.IsConverted():
			if elements[s.Target.Format] += s.Tensor.Len(); elements[s.Target.Format] > elements[main] {
				main = s.Target.Format
			}
			all += s.Tensor.Len()
		case s.Reason.IsAsked(), s.Reason == reason.BelowMinSNR:
			all += s.Tensor.Len()
		}
	}
	if 2*elements[main] < all {
		return narrow.Format{}
	}
	return main
}
