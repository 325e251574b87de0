package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// refuseBesideStrayScales finds the FP8 matrices that no layout has claimed, but whose layer has something called a
// scale, as those of Mistral, quanto and torchao do. Their codes alone would be silently wrong.
func (r *recognizer) refuseBesideStrayScales() {
	split := func(s *Stored) (layer, leaf string) {
		cut := strings.LastIndexByte(s.Name, '.') + 1
		return s.Name[:cut], strings.ToLower(s.Name[cut:])
	}
	scales := map[string]*Stored{}
	for s := range r.AllStored {
		// Where everything was cast to FP8, a scale is a parameter like any other.
		if layer, leaf := split(s); s.Role == Plain && !isFP8(s) && layer != "" && strings.Contains(leaf, "scale") &&
			(scales[layer] == nil || strings.Contains(leaf, "weight")) {
			scales[layer] = s
		}
	}
	for s := range r.AllStored {
		if s.Role != Plain || !isFP8(s) || len(s.Shape) < 2 {
			continue
		}
		scale := scales[s.Name+"."]
		if layer, leaf := split(s); strings.Contains(leaf, "weight") || strings.HasSuffix(leaf, "data") {
			scale = cmp.Or(scale, scales[layer])
		}
		if scale != nil {
			r.refuse(r.unknown(&candidate{Stored: s}, fmt.Sprintf("a scale of unknown convention (%s)", quote(scale.Name))), s)
		}
	}
}

// IsCompressed tells a checkpoint of codes from one that holds dense weights, and the scales that they will get.
func (q *Quantization) IsCompressed() bool {
	return q.Format != "dense" && (q.Status == "" || q.Status == "compressed")
}

// IdleScales yields each tensor that is named as the scale of a weight and scales none, with the name of that weight.
// A cast of FP8 leaves such tensors behind if it forgets them.
func (m *Model) IdleScales(yield func(scale *Tensor, weight string) bool) {
	if q := m.Quantization; q.Unsupported() != "" || q.Layout() == CompressedTensors && !q.IsCompressed() {
		return
	}
	for _, t := range m.Tensors {
		cut := strings.LastIndexByte(t.Name, '.') + 1
		isScale := slices.Contains([]string{"weight_scale", "weight_scale_inv", "scale_weight"}, t.Name[cut:])
		if t.Stored.Role == Plain && isScale && !yield(t, t.Name[:cut]+"weight") {
			return
		}
	}
}
