package layout

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
)

// refuseBesideStrayScales finds the FP8 matrices that no layout has claimed, but whose layer has something called a
// scale, as those of Mistral, quanto and torchao do. Their codes alone would be silently wrong.
func (r *recognizer) refuseBesideStrayScales() {
	split := func(s *Stored) (layer, leaf string) {
		cut := strings.LastIndexByte(s.Name, '.') + 1
		return s.Name[:cut], strings.ToLower(s.Name[cut:])
	}
	scales := map[string]*Stored{}
	for _, s := range slices.AppendSeq(slices.Clone(r.elsewhere), r.AllStored) {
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
			unknown := r.unknown(&candidate{Stored: s}, fmt.Sprintf("a scale of unknown convention (%s)", quote(scale.Name)))
			r.refuse(cmp.Or(r.needsNeighbours(s, []*Stored{scale}), unknown), s)
		}
	}
}

// weightScales are the last components of the names that layouts give to the scale of a layer's weight.
var weightScales = []string{"weight_scale", "weight_scale_inv", "scale_weight"}

// refuseWidenedCodes finds the FP8 weights that were cast to a wider type without their scales. Headers do not tell
// them from weights that were decoded and left their scales behind, or that are yet to be quantized.
func (r *recognizer) refuseWidenedCodes() {
	// A damaged directory is not closed, so it must open no file.
	if slices.ContainsFunc(r.Faults, func(f *Fault) bool { return f.Fatal }) {
		return
	}
	for s := range r.AllStored {
		layer, isWeight := strings.CutSuffix(s.Name, "weight")
		if !isWeight || s.Role != Plain || !s.IsFloat() || s.Format.Width() < 16 {
			continue
		}
		i := slices.IndexFunc(weightScales, func(leaf string) bool { return r.stored[layer+leaf] != nil })
		if i >= 0 && startsWithCodes(s) {
			r.refuse(r.fault(BadScale, s.Name, "is %s, but seems to hold FP8 codes that %s has yet to scale; "+
				"store it as FP8 again, or remove the scale if these are the values", s.DType, quote(layer+weightScales[i])), s)
		}
	}
}

// startsWithCodes reports whether the first values of s all fit one FP8 format exactly, and reach a size that is
// usual for codes, which are scaled to fill their range, and not for weights.
func startsWithCodes(s *Stored) bool {
	const sample, large = 4096, 16
	values := make([]float64, min(s.Len(), sample))
	// A read that fails will fail again, with its error, when the values are asked for.
	if Read(values, &Tensor{Name: s.Name, Shape: s.Shape, Stored: s}, 0) != nil ||
		!slices.ContainsFunc(values, func(x float64) bool { return math.Abs(x) >= large }) {
		return false
	}
	return slices.ContainsFunc([]narrow.Format{e4m3fn, narrow.FormatOf[narrow.E5M2]()}, func(f narrow.Format) bool {
		return !slices.ContainsFunc(values, func(x float64) bool {
			code, _ := f.Encode(x, narrow.Mode{})
			return f.Decode(code) != x
		})
	})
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
		isScale := slices.Contains(weightScales, t.Name[cut:])
		if t.Stored.Role == Plain && isScale && !yield(t, t.Name[:cut]+"weight") {
			return
		}
	}
}
