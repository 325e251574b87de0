package layout

import (
	"cmp"
	"fmt"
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
