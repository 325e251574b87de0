package layout

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
)

// A naming is how a layout names the parts of a quantized weight such as "l.weight".
type naming struct {
	elements    []string // endings of the codes' own name, as in "l.weight_packed"
	afterTensor []string // endings of the other parts, as in "l.weight_scale"
	afterLayer  []string // their last words where those replace "weight", as in "l.scale_weight"
}

// allNames joins the namings of every layout, read or not.
func allNames() (all naming) {
	add := func(n naming) {
		all.elements = append(all.elements, n.elements...)
		all.afterTensor = append(all.afterTensor, n.afterTensor...)
		all.afterLayer = append(all.afterLayer, n.afterLayer...)
	}
	for _, l := range layouts {
		add(l.names)
	}
	add(foreignNames)
	return all
}

// presentIn drops the endings that no name has, so that a model pays only for the layouts that it might be in.
func (n naming) presentIn(stored map[string]*model.Stored) naming {
	leaves := map[string]bool{}
	for name := range stored {
		_, leaf := splitName(name)
		leaves[leaf] = true
	}
	present := func(endings []string) (kept []string) {
		for _, ending := range endings {
			_, last := splitName(ending)
			for leaf := range leaves {
				if strings.HasSuffix(leaf, last) && !slices.Contains(kept, ending) {
					kept = append(kept, ending)
				}
			}
		}
		return kept
	}
	return naming{present(n.elements), present(n.afterTensor), present(n.afterLayer)}
}

// A candidate is a stored tensor that may be the elements of a quantized one, with the tensors that are named after it.
type candidate struct {
	*model.Stored
	name     string // that the quantized tensor would have
	isWeight bool
	layer    string // the name without "weight", if it ends so
	parts    []*model.Stored
}

func (r *recognizer) candidate(s *model.Stored) *candidate {
	c := &candidate{Stored: s, name: s.Name}
	for _, suffix := range r.names.elements {
		if stem, ok := strings.CutSuffix(s.Name, suffix); ok && !s.IsFloat() {
			c.name = stem
		}
	}
	add := func(stem string, suffixes []string) {
		for _, suffix := range suffixes {
			// An ending after the tensor may also be one after its layer.
			if part := r.stored[stem+suffix]; part != nil && part.Role == model.Plain && !slices.Contains(c.parts, part) {
				c.parts = append(c.parts, part)
			}
		}
	}
	add(c.name, r.names.afterTensor)
	if layer, leaf := splitName(c.name); leaf == "weight" || leaf == "qweight" {
		c.layer, c.isWeight = layer, true
		add(layer, r.names.afterLayer)
	}
	return c
}

// splitName cuts a name after its last dot.
func splitName(name string) (layer, leaf string) {
	cut := strings.LastIndexByte(name, '.') + 1
	return name[:cut], name[cut:]
}

// ending returns what the stored name has after that of the quantized tensor, such as "_packed".
func (c *candidate) ending() string { return c.Name[len(c.name):] }

// isPacked reports whether c may be FP4 or FP6, as bytes or under their own types, in rows like those of the weight.
func (c *candidate) isPacked() bool {
	return c.IsFloat() && c.Format.Width() < 8 || c.DType == "u8" && (c.ending() == "" || c.ending() == "_packed")
}

// isBare reports whether c is bytes whose name does not say what they are.
func (c *candidate) isBare() bool { return !c.IsFloat() && c.ending() == "" }

// part returns the part of the given name, or nil.
func (c *candidate) part(name string) *model.Stored {
	if i := slices.IndexFunc(c.parts, func(s *model.Stored) bool { return s.Name == name }); i >= 0 {
		return c.parts[i]
	}
	return nil
}

// has reports whether the name of some part ends so.
func (c *candidate) has(ending string) bool {
	return slices.ContainsFunc(c.parts, func(s *model.Stored) bool { return strings.HasSuffix(s.Name, ending) })
}

// MayBeCodes reports whether there is such a tensor, and its type is one that quantized elements are stored in.
func MayBeCodes(s *model.Stored) bool {
	if s == nil {
		return false
	}
	if s.IsFloat() {
		return s.Format.Width() <= 8
	}
	return slices.Contains([]string{"i8", "u8", "i16", "u16", "i32", "u32"}, s.DType)
}

func isFP8(s *model.Stored) bool { return s.IsFloat() && s.Format.Width() == 8 && s.Format != e8m0 }
