package layout

import (
	"errors"
	"maps"
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A Declaration is what a config must say of a directory whose weights are in one layout.
type Declaration struct {
	Input     *model.Model
	Quantized []Layer
	Dense     []*model.Tensor
	// Rest is the scheme of the layers that no rule singles out, or zero.
	Rest block.Scheme
	// PowerOfTwoBlocks is set if every scale of fp8-block is a power of two.
	PowerOfTwoBlocks bool

	config *config.Object // of the output, for a layout that has keys outside its quantization_config
}

// A Layer is a tensor of the input that is quantized in the output.
type Layer struct {
	*model.Tensor
	Scheme block.Scheme
	// HasInputScale is set if it is quantized anew, with a stored scale for its inputs.
	HasInputScale bool
	// AsDeclared is set if it is copied with its activation scales, and keeps what the input's config says of it.
	AsDeclared bool
}

// Declare gives a config the quantization_config for d, if the layout has one.
func (l *Layout) Declare(c *config.Object, d *Declaration) error {
	if l.declare == nil || len(d.Quantized) == 0 {
		return nil
	}
	d.config = c
	declared, err := l.declare(d)
	if err != nil {
		return err
	}
	return c.Set(config.QuantizationKey, declared)
}

// denseLayers lists the layers that a loader must not take for quantized. A tied head is one, though it has no tensor.
func (d *Declaration) denseLayers(spell spelling) []string {
	var tensors []*model.Tensor
	for _, layer := range d.Quantized {
		tensors = append(tensors, layer.Tensor)
	}
	loading := family.LoadingOf(d.Input.Config)
	quantized := append(modulesOf(tensors), newNames(loading, tensors...)...)
	dense := modulesOf(slices.DeleteFunc(slices.Clone(d.Dense), func(t *model.Tensor) bool {
		return !family.IsStack(t) && (len(t.Shape) != 2 || !family.IsWeight(t.Name))
	}))
	taken := map[string]bool{}
	for _, name := range quantized {
		taken[family.BareName(name)] = true
	}
	for _, head := range family.TiedHeads(d.Input) {
		if !taken[family.BareName(head)] {
			dense = append(dense, head)
		}
	}
	renamed := newNames(loading, d.Dense...)
	lends := slices.ContainsFunc(tensors, func(t *model.Tensor) bool { return loading.Shared.Has(t.Name) })
	for _, tied := range loading.Tied {
		if !lends && !taken[tied] {
			renamed = append(renamed, tied)
		}
	}
	return spellings(dense, renamed, quantized, spell)
}

// newNames returns the names that transformers gives to linear layers in place of their own.
func newNames(l *family.Loading, tensors ...*model.Tensor) (names []string) {
	for _, t := range tensors {
		if len(t.Shape) != 2 || family.Experts(t.Name) != "" || l.Nonlinear.Has(t.Name) {
			continue
		}
		if module := family.Module(t.Name); family.IsWeight(t.Name) || l.Reshapes(module) {
			names = append(names, slices.DeleteFunc(l.Names(module), func(name string) bool { return name == family.BareName(module) })...)
		}
	}
	return names
}

// modulesOf returns the layers of some tensors, sorted.
func modulesOf(tensors []*model.Tensor) (names []string) {
	for _, t := range tensors {
		if family.IsStack(t) {
			names = append(names, family.Experts(t.Name))
		} else {
			names = append(names, family.Module(t.Name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Undeclare removes the input's quantization from a config.
func Undeclare(c *config.Object, input *config.Quantization) error {
	if input != nil {
		c.Delete(expertTypeKey)
	}
	if isDeclaration(c.Object(config.BareKey)) {
		c.Delete(config.BareKey)
	}
	return config.EditParts(c, func(part *config.Object) error {
		part.Delete(config.QuantizationKey)
		part.Delete(config.CompressionKey)
		return nil
	})
}

// isDeclaration tells a quantization under the bare key from the settings that some models have under that name.
func isDeclaration(bare *config.Object) bool {
	return slices.ContainsFunc([]string{"quant_method", "qformat_weight", "bits"}, bare.Has)
}

// Exempt adds the tensors that have been decoded to the layers that the input's quantization leaves dense.
func Exempt(c *config.Object, input *model.Model, decoded, stillQuantized []*model.Tensor) error {
	exemptIn := func(part *config.Object, key string) error {
		declared := part.Object(key)
		if declared == nil || len(decoded) == 0 || key == config.BareKey && !isDeclaration(declared) {
			return nil
		}
		if l := Declared(input.Quantization); l != nil && l.exempt != nil {
			return errors.Join(l.exempt(declared, modulesOf(decoded)), part.Set(key, declared))
		}
		list, spell := "modules_to_not_convert", spelling(plainSpelling)
		if l := Declared(input.Quantization); l != nil && l.exemptions != nil {
			list, spell = l.exemptions(declared)
		}
		renamed := newNames(family.LoadingOf(input.Config), decoded...)
		if !declared.Has(list) { // loaders then spare the head unasked, which they stop doing once there is a list
			renamed = append(renamed, headsOf(input)...)
		}
		return errors.Join(exemptUnder(declared, list, spell, decoded, renamed, stillQuantized), part.Set(key, declared))
	}
	return config.EditParts(c, func(part *config.Object) error {
		return errors.Join(exemptIn(part, config.QuantizationKey), exemptIn(part, config.CompressionKey), exemptIn(part, config.BareKey))
	})
}

// headsOf returns the names that the output heads of a model have or, if they are tied, may have.
func headsOf(m *model.Model) []string {
	architecture := family.Of(m)
	return append(family.TiedHeads(m), modulesOf(slices.DeleteFunc(slices.Clone(m.Tensors), func(t *model.Tensor) bool {
		return len(t.Shape) != 2 || architecture.Role(t) != reason.Head
	}))...)
}

func exemptUnder(declared *config.Object, list string, spell spelling, decoded []*model.Tensor, renamed []string, stillQuantized []*model.Tensor) error {
	var names []string
	if err := declared.Get(list, &names); err != nil {
		return err
	}
	return declared.Set(list, append(names, spellings(modulesOf(decoded), renamed, modulesOf(stillQuantized), spell)...))
}

// RewriteMetadata returns the metadata of a file in which some tensors are converted, of which some are quantized in the
// given layout. Unless the output keeps the input's quantization, the keys that declared it are dropped, and returned.
func RewriteMetadata(input map[string]string, keepsQuantization bool, out *Layout, converted []*model.Tensor, quantized []Layer) (metadata map[string]string, dropped []string) {
	metadata = map[string]string{}
	maps.Copy(metadata, input)
	for _, l := range layouts {
		if _, present := metadata[l.metadataKey]; l.metadataKey != "" && present && !keepsQuantization {
			if delete(metadata, l.metadataKey); l != out {
				dropped = append(dropped, l.metadataKey)
			}
		}
		if l.redeclare == nil || l != out && metadata[l.metadataKey] == "" {
			continue
		}
		var added []Layer
		if l == out {
			added = quantized
		}
		if text := l.redeclare(metadata[l.metadataKey], added, modulesOf(converted)); text != "" {
			metadata[l.metadataKey] = text
		}
	}
	return metadata, dropped
}
