package layout

import (
	"cmp"
	"slices"
	"strings"
)

// A recognizer sorts stored tensors into scaled ones, refused ones and the rest.
type recognizer struct {
	*Model
	// These two are the Model's own, but with what its neighbours add if it is a file that is opened alone.
	Quantization *Quantization
	stored       map[string]*Stored
	elsewhere    []*Stored // the part of stored that is in other shards

	found  map[*Stored]*Tensor
	blocks []Block
	comfy  map[string]bool
}

// isScaleOfAnother keeps scales, which may have the types of codes, from being taken for elements.
func (r *recognizer) isScaleOfAnother(s *Stored) bool {
	return mayBeCodes(s) && slices.ContainsFunc([]string{"_scale", "_scale_inv"}, func(suffix string) bool {
		stem, ok := strings.CutSuffix(s.Name, suffix)
		return ok && (mayBeCodes(r.stored[stem]) || mayBeCodes(r.stored[stem+"_packed"]) || strings.HasSuffix(stem, ".weight"))
	})
}

// mayBeCodes reports whether there is such a tensor, and its type is one that quantized elements are stored in.
func mayBeCodes(s *Stored) bool {
	if s == nil {
		return false
	}
	if s.IsFloat() {
		return s.Format.Width() <= 8
	}
	return slices.Contains([]string{"i8", "u8", "i16", "u16", "i32", "u32"}, s.DType)
}

func isFP8(s *Stored) bool { return s.IsFloat() && s.Format.Width() == 8 && s.Format != e8m0 }

// A candidate is a stored tensor that may be the elements of a scaled one, with the tensors that are named after it.
type candidate struct {
	*Stored
	name     string // that the scaled tensor would have
	isWeight bool
	layer    string // the name without "weight", if it ends so
	parts    []*Stored
}

// How layouts, read or not, name the parts of a quantized tensor: after the tensor, or after its layer.
var (
	tensorSuffixes = []string{
		"_scale", "_scale_inv", "_scale_2", "_global_scale", "_scales", ".scales", ".scale", "_weight_scale", "_weight_scale_2",
		"_zero_point", "_g_idx", "_shape", ".absmax", ".quant_map", ".nested_absmax", ".nested_quant_map",
		".quant_state.bitsandbytes__nf4", ".quant_state.bitsandbytes__fp4",
	}
	layerSuffixes = []string{"scale_weight", "scale", "scales", "biases", "qzeros", "g_idx", "SCB", "weight_format", "pre_quant_scale"}
)

func (r *recognizer) candidate(s *Stored) *candidate {
	c := &candidate{Stored: s, name: s.Name}
	for _, suffix := range []string{"_packed", "_blocks", ".blocks"} {
		if stem, ok := strings.CutSuffix(s.Name, suffix); ok && !s.IsFloat() {
			c.name = stem
		}
	}
	add := func(stem string, suffixes []string) {
		for _, suffix := range suffixes {
			if part := r.stored[stem+suffix]; part != nil && part.Role == Plain {
				c.parts = append(c.parts, part)
			}
		}
	}
	add(c.name, tensorSuffixes)
	if cut := strings.LastIndexByte(c.name, '.') + 1; c.name[cut:] == "weight" || c.name[cut:] == "qweight" {
		c.layer, c.isWeight = c.name[:cut], true
		add(c.layer, layerSuffixes)
	}
	return c
}

// take moves the part of the given name out of c, and reports whether there was one.
func (c *candidate) take(into **Stored, name string) bool {
	i := slices.IndexFunc(c.parts, func(s *Stored) bool { return s.Name == name })
	if i >= 0 {
		*into, c.parts = c.parts[i], slices.Concat(c.parts[:i], c.parts[i+1:])
	}
	return i >= 0
}

// has reports whether the name of some part ends so.
func (c *candidate) has(ending string) bool {
	return slices.ContainsFunc(c.parts, func(s *Stored) bool { return strings.HasSuffix(s.Name, ending) })
}

func (r *recognizer) recognize(s *Stored) {
	// bitsandbytes may store its codes under any type.
	if !mayBeCodes(s) && (!strings.HasSuffix(s.Name, "weight") || r.stored[s.Name+".absmax"] == nil) {
		return
	}
	c := r.candidate(s)
	if len(c.parts) == 0 && !r.mustBeScaled(c) {
		return
	}
	named := c.parts
	t, refusal := r.match(c)
	needed := named
	if refusal == nil {
		needed = t.Parts()
	}
	if refusal = cmp.Or(r.needsNeighbours(s, needed), refusal); refusal != nil {
		r.refuse(refusal, s)
		r.refuse(refusal, named...)
		return
	}
	for _, part := range c.parts {
		part.Role = Marker // what match has let pass, such as a zero point that is declared to be zero
	}
	for _, part := range t.Parts() {
		part.Role = Scale
	}
	t.Scaled.Companions = slices.DeleteFunc(c.parts, r.isElsewhere)
	s.Role, r.found[s] = Elements, t
}

// mustBeScaled reports whether a tensor with no scale beside it is quantized all the same.
func (r *recognizer) mustBeScaled(c *candidate) bool {
	declared := r.Quantization != nil && len(c.Shape) >= 2
	switch {
	case c.isWeight && (c.name != c.Name || r.isComfyLayer(c) || r.hasActivationScale(c)):
		return true
	case c.name != c.Name:
		return declared || strings.HasSuffix(c.name, "_proj")
	}
	return declared && (isFP8(c.Stored) || c.isWeight || r.Quantization.Unsupported() != "")
}

func (r *recognizer) refuse(refusal *Fault, parts ...*Stored) {
	for _, s := range parts {
		s.Role, r.found[s] = Undecodable, &Tensor{Name: s.Name, Shape: s.Shape, Stored: s, Refusal: refusal}
	}
}

// refuseUnscaled finds FP8 weights that lack the scale that others have, as happens in one shard of several.
func (r *recognizer) refuseUnscaled() {
	suffix := ""
	for s := range r.AllStored {
		if s.Role == Elements && isFP8(s) {
			suffix = "_scale"
			if r.found[s].Scaled.Layout == DeepSeek {
				suffix = "_scale_inv"
			}
		}
	}
	for s := range r.AllStored {
		if suffix != "" && s.Role == Plain && isFP8(s) && len(s.Shape) == 2 && strings.HasSuffix(s.Name, ".weight") {
			r.refuse(r.missing(s.Name, s.Name+suffix), s)
		}
	}
}

// The last component of the names of tensors that serve a quantized layer, and hold no weight.
var (
	inputScales = []string{"input_scale", "input_global_scale", "scale_input", "activation_scale"}
	otherScales = []string{
		"input_scale_ub", "input_zero_point", "output_scale", "output_zero_point",
		"k_scale", "v_scale", "q_scale", "kv_scale", "prob_scale", "k_zero_point", "v_zero_point",
	}
	markers = []string{"scaled_fp8", "comfy_quant"}
)

func (r *recognizer) hasActivationScale(c *candidate) bool {
	return slices.ContainsFunc(inputScales, func(leaf string) bool { return r.stored[c.layer+leaf] != nil })
}

// HasInputScale reports whether the layer of a scaled tensor has a scale for its input.
func (s *Scaled) HasInputScale() bool {
	return slices.ContainsFunc(s.Companions, func(c *Stored) bool {
		return slices.Contains(inputScales, c.Name[strings.LastIndexByte(c.Name, '.')+1:])
	})
}

// findCompanions gives activation scales and markers their roles, and their layers.
func (r *recognizer) findCompanions() {
	for s := range r.AllStored {
		cut := strings.LastIndexByte(s.Name, '.') + 1
		layer, leaf := s.Name[:cut], s.Name[cut:]
		owner := r.found[r.stored[layer+"weight"]]
		if owner == nil {
			owner = r.found[r.stored[layer+"weight_packed"]]
		}
		switch {
		case s.Role != Plain:
			continue
		case slices.Contains(markers, leaf) && (owner == nil || owner.Scaled != nil):
			s.Role = Marker
		case slices.Contains(inputScales, leaf), slices.Contains(otherScales, leaf) && (owner != nil || r.Model.Quantization != nil):
			s.Role = ActivationScale
		default:
			continue
		}
		if owner != nil && owner.Scaled != nil {
			owner.Scaled.Companions = append(owner.Scaled.Companions, s)
		}
	}
}
