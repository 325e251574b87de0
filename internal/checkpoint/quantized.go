package checkpoint

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow/tensorfile"
)

// quantizationKey is the metadata in which ComfyUI lists a file's quantized layers.
const quantizationKey = "_quantization_metadata"

// scaleNames says how the writers of quantized checkpoints name a scale: one of the endings takes the place of
// the ending of the elements' name.
var scaleNames = []struct {
	elements string
	scales   []string
}{
	{"", []string{"_scale", "_scale_inv", "_scale_2", "_scales", "_global_scale", ".scale", ".scales", ".absmax"}},
	{"_packed", []string{"_scale", "_global_scale"}},
	{"blocks", []string{"scales"}},
	{"qweight", []string{"scales"}},
	{"weight", []string{"scale", "scales", "scale_weight", "SCB", "scale_input", "input_scale", "input_global_scale"}},
	{"weight_packed", []string{"input_global_scale"}},
}

// mayBeCodes reports whether a tensor's type is one in which quantized elements are stored.
func mayBeCodes(t tensorfile.Tensor) bool {
	if IsFloat(t) {
		return t.Format.Width() <= 8
	}
	switch t.DType {
	case "i8", "u8", "i32", "u32":
		return true
	}
	return false
}

// scalesOf returns the indices of the tensors that scale t.
func scalesOf(t tensorfile.Tensor, index map[string]int) []int {
	if !mayBeCodes(t) {
		return nil
	}
	var found []int
	for _, rule := range scaleNames {
		stem, ok := strings.CutSuffix(t.Name, rule.elements)
		if !ok {
			continue
		}
		for _, ending := range rule.scales {
			if i, ok := index[stem+ending]; ok {
				found = append(found, i)
			}
		}
	}
	return found
}

// refuseQuantized fails if the patterns select a scaled tensor or one of its scales. Converted alone, either
// would give a file that loads and holds wrong values.
func refuseQuantized(path string, steps []Step) error {
	index := make(map[string]int, len(steps))
	for i, s := range steps {
		index[s.From.Name] = i
	}
	for _, s := range steps {
		for _, i := range scalesOf(s.From, index) {
			if scale := steps[i]; !s.leftOut() || !scale.leftOut() {
				return fmt.Errorf("%s: tensor %q (%s) is scaled by %q: this is a quantized checkpoint, "+
					"which this version cannot decode; --skip on both copies them as they are",
					path, s.From.Name, s.From.DType, scale.From.Name)
			}
		}
	}
	return nil
}

// quantizationHolds reports whether what a file's metadata says about its quantization is true of the output:
// nothing has changed, or tensors of codes come through as they were.
func quantizationHolds(steps []Step) bool {
	changed := false
	for _, s := range steps {
		if !s.Converted() && mayBeCodes(s.From) && (s.leftOut() || IsFloat(s.From)) {
			return true
		}
		changed = changed || s.Converted()
	}
	return !changed
}
