package layout

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
)

// A recognizer sorts stored tensors into quantized ones, refused ones and the rest, by their names.
type recognizer struct {
	*model.Model
	neighbours Neighbours
	// These two are the model's own, with what its neighbours add if it is a file that is opened alone.
	quantization *config.Quantization
	stored       map[string]*model.Stored

	declared    string // the name of the layout that the config declares, or ""
	unsupported string
	blocks      []model.Block
	sizes       []int64 // see groupSizes
	names       naming
	listed      map[string]json.RawMessage // the layers in ComfyUI's metadata

	// These two are made when first needed.
	family *family.Architecture
	groups []*group

	found map[*model.Stored]*model.Tensor // by their elements
}

func newRecognizer(m *model.Model, byName map[string]*model.Stored, n Neighbours) *recognizer {
	q := cmp.Or(n.Quantization, m.Quantization)
	r := &recognizer{
		Model: m, neighbours: n, quantization: q, stored: byName, unsupported: Unsupported(q), blocks: blocksOf(q),
		listed: comfyLayers(slices.Concat(m.Shards, n.Shards)), found: map[*model.Stored]*model.Tensor{},
	}
	if l := Declared(q); l != nil {
		r.declared = l.Name
	}
	if len(n.Shards) > 0 {
		r.stored = maps.Clone(byName)
	}
	for _, shard := range n.Shards {
		for _, s := range shard.Tensors {
			if s.Shard = shard; r.stored[s.Name] == nil {
				r.stored[s.Name] = s
			}
		}
	}
	r.names = allNames().presentIn(r.stored)
	return r
}

func (r *recognizer) recognizeAll() map[*model.Stored]*model.Tensor {
	for s := range r.AllStored {
		if s.Opaque != "" {
			r.refuse(r.Fault(model.UnknownLayout, s.Name, "%s", s.Opaque), s)
		} else if s.Role == model.Plain && !r.isScaleOfAnother(s) {
			r.recognize(s)
		}
	}
	r.refuseUnscaled()
	r.refuseScaledActivations()
	r.refuseBesideStrayScales()
	r.refuseWidenedCodes()
	r.refuseWhereNeighboursAreUnread()
	if len(r.found) > 0 || r.Quantization != nil {
		r.findCompanions()
	}
	return r.found
}

// isScaleOfAnother keeps scales, which may have the types of codes, from being taken for elements.
func (r *recognizer) isScaleOfAnother(s *model.Stored) bool {
	return MayBeCodes(s) && slices.ContainsFunc([]string{"_scale", "_scale_inv", "_weight_scale"}, func(suffix string) bool {
		stem, ok := strings.CutSuffix(s.Name, suffix)
		return ok && (MayBeCodes(r.stored[stem]) || MayBeCodes(r.stored[stem+"_packed"]) || strings.HasSuffix(stem, ".weight"))
	})
}

func (r *recognizer) recognize(s *model.Stored) {
	// bitsandbytes may store its codes under any type.
	if !MayBeCodes(s) && (!strings.HasSuffix(s.Name, "weight") || r.stored[s.Name+".absmax"] == nil) {
		return
	}
	c := r.candidate(s)
	if len(c.parts) == 0 && !r.mustBeScaled(c) {
		return
	}
	t, refusal := r.match(c)
	needed := c.parts
	if refusal == nil {
		needed = t.Parts()
	}
	if refusal = cmp.Or(r.needsNeighbours(s, needed), refusal); refusal != nil {
		r.refuse(refusal, s)
		r.refuse(refusal, c.parts...)
		return
	}
	for _, marker := range t.Companions {
		marker.Role = model.Marker
	}
	for _, part := range t.Parts() {
		part.Role = model.Scale
	}
	t.Companions = slices.DeleteFunc(t.Companions, r.isElsewhere)
	s.Role, r.found[s] = model.Elements, t
}

// match returns the quantized tensor that c is, or why it is none.
func (r *recognizer) match(c *candidate) (t *model.Tensor, refusal *model.Fault) {
	if what := r.foreign(c); what != "" {
		return nil, r.unknown(c, what)
	}
	if c.ending() != "" && r.stored[c.name] != nil {
		return nil, r.Fault(model.UnknownLayout, c.Name, "would be decoded as %s, but a tensor has that name", quote(c.name))
	}
	// Other layouts use the names of compressed-tensors too, so it comes last, and takes what they do not claim.
	for i := range layouts {
		l := layouts[(i+1)%len(layouts)]
		if l.recognize == nil {
			continue
		}
		if t, refusal = l.recognize(r, c); refusal != nil {
			return nil, refusal
		} else if t != nil {
			t.Companions, refusal = r.leftovers(c, t)
			return t, refusal
		}
	}
	return nil, r.unknown(c, "a layout of "+c.DType+" codes")
}

// mustBeScaled reports whether a tensor with no scale beside it is quantized all the same.
func (r *recognizer) mustBeScaled(c *candidate) bool {
	isDeclared := r.quantization != nil && len(c.Shape) >= 2
	switch {
	case c.isWeight && (c.ending() != "" || r.isComfyLayer(c) || r.hasActivationScale(c)):
		return true
	case c.ending() != "":
		return isDeclared || strings.HasSuffix(c.name, "_proj")
	}
	return isDeclared && (isFP8(c.Stored) || c.isWeight || r.unsupported != "")
}

func (r *recognizer) refuse(refusal *model.Fault, parts ...*model.Stored) {
	for _, s := range parts {
		r.found[s] = model.NewRefused(s, refusal)
	}
}

// The last words in the names of tensors that serve a quantized layer, and hold no weight.
var (
	inputScales = []string{"input_scale", "input_global_scale", "scale_input", "activation_scale", "qscale_act"}
	otherScales = []string{
		"input_scale_ub", "input_zero_point", "output_scale", "output_zero_point",
		"k_scale", "v_scale", "q_scale", "kv_scale", "prob_scale", "k_zero_point", "v_zero_point",
	}
	markers = []string{"scaled_fp8", "comfy_quant"}
)

func (r *recognizer) hasActivationScale(c *candidate) bool {
	return slices.ContainsFunc(inputScales, func(leaf string) bool { return r.stored[c.layer+leaf] != nil })
}

// HasInputScale reports whether the layer of a quantized tensor has a scale for its input.
func HasInputScale(t *model.Tensor) bool { return slices.ContainsFunc(t.Companions, isInputScale) }

func isInputScale(s *model.Stored) bool {
	_, leaf := splitName(s.Name)
	return slices.Contains(inputScales, leaf) || stackScaledBy(s.Name) != ""
}

// stackScaledBy returns the stack whose input a tensor of that name would scale, or "". An underscore joins the names.
func stackScaledBy(name string) string {
	for _, leaf := range inputScales {
		if stack, ok := strings.CutSuffix(name, "_"+leaf); ok {
			return stack
		}
	}
	return ""
}

// findCompanions gives activation scales and markers their roles, and their layers.
func (r *recognizer) findCompanions() {
	for s := range r.AllStored {
		layer, leaf := splitName(s.Name)
		owner := cmp.Or(r.found[r.stored[layer+"weight"]], r.found[r.stored[layer+"weight_packed"]])
		stack := r.found[r.stored[stackScaledBy(s.Name)]]
		switch {
		case s.Role != model.Plain:
			continue
		case stack != nil && stack.IsQuantized():
			s.Role, owner = model.ActivationScale, stack
		// An affine KV cache has offsets too. Elsewhere these are the names of ordinary biases.
		case r.declared == modelOptName && (strings.HasSuffix(s.Name, "k_proj.k_bias") || strings.HasSuffix(s.Name, "v_proj.v_bias")):
			s.Role = model.ActivationScale
		case slices.Contains(markers, leaf) && (owner == nil || owner.IsQuantized()):
			s.Role = model.Marker
		case slices.Contains(inputScales, leaf), slices.Contains(otherScales, leaf) && (owner != nil || r.Quantization != nil):
			s.Role = model.ActivationScale
		default:
			continue
		}
		if owner != nil && owner.IsQuantized() {
			owner.Companions = append(owner.Companions, s)
		}
	}
}
