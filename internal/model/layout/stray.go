package layout

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
)

// refuseUnscaled finds FP8 weights that lack the scale that others have, as happens in one shard of several.
func (r *recognizer) refuseUnscaled() {
	suffixes := map[string]string{} // by the model that a tensor is in, where a file has several
	for s := range r.AllStored {
		if s.Role != model.Elements || !isFP8(s) {
			continue
		}
		switch t := r.found[s]; {
		case t.Scaled == nil: // bitsandbytes may store its codes under any type
		case t.Layout == comfyName && !HasOldComfyScale(t): // the file says which layers have scales
		case strings.HasSuffix(t.Scaled.Scales.Name, "_scale_inv"):
			suffixes[comfyPartOf(s.Name)] = "_scale_inv"
		default:
			suffixes[comfyPartOf(s.Name)] = "_scale"
		}
	}
	for s := range r.AllStored {
		if s.Role != model.Plain || !isFP8(s) || len(s.Shape) != 2 || !strings.HasSuffix(s.Name, ".weight") {
			continue
		}
		if suffix := suffixes[comfyPartOf(s.Name)]; suffix != "" {
			r.refuse(r.missing(s.Name, s.Name+suffix), s)
		}
	}
}

// refuseBesideStrayScales finds the FP8 matrices that no layout has claimed, but whose layer has something called a
// scale, as those of Mistral, quanto and torchao do. Their codes alone would be silently wrong.
func (r *recognizer) refuseBesideStrayScales() {
	split := func(s *model.Stored) (layer, leaf string) {
		layer, leaf = splitName(s.Name)
		return layer, strings.ToLower(leaf)
	}
	scales := map[string]*model.Stored{}
	for _, s := range slices.AppendSeq(r.elsewhere(), r.AllStored) {
		// Where everything was cast to FP8, a scale is a parameter like any other.
		if layer, leaf := split(s); s.Role == model.Plain && !isFP8(s) && layer != "" && strings.Contains(leaf, "scale") &&
			(scales[layer] == nil || strings.Contains(leaf, "weight")) {
			scales[layer] = s
		}
	}
	for s := range r.AllStored {
		if s.Role != model.Plain || !isFP8(s) || len(s.Shape) < 2 {
			continue
		}
		scale := scales[s.Name+"."]
		if layer, leaf := split(s); strings.Contains(leaf, "weight") || strings.HasSuffix(leaf, "data") {
			scale = cmp.Or(scale, scales[layer])
		}
		if scale != nil {
			unknown := r.unknown(&candidate{Stored: s}, fmt.Sprintf("a scale of unknown convention (%s)", quote(scale.Name)))
			r.refuse(cmp.Or(r.needsNeighbours(s, []*model.Stored{scale}), unknown), s)
		}
	}
}

// weightScales are the last components of the names that layouts give to the scale of a layer's weight.
var weightScales = []string{"weight_scale", "weight_scale_inv", "scale_weight"}

// refuseWidenedCodes finds the FP8 weights that were cast to a wider type without their scales. Headers do not tell
// them from weights that were decoded and left their scales behind, or that are yet to be quantized.
func (r *recognizer) refuseWidenedCodes() {
	// A damaged directory is not closed, so it must open no file.
	if slices.ContainsFunc(r.Faults, func(f *model.Fault) bool { return f.Fatal }) {
		return
	}
	for s := range r.AllStored {
		layer, isWeight := strings.CutSuffix(s.Name, "weight")
		if !isWeight || s.Role != model.Plain || !s.IsFloat() || s.Format.Width() < 16 {
			continue
		}
		i := slices.IndexFunc(weightScales, func(leaf string) bool { return r.stored[layer+leaf] != nil })
		if i >= 0 && startsWithCodes(s) {
			r.refuse(r.Fault(model.BadScale, s.Name, "is %s, but seems to hold FP8 codes that %s has yet to scale; "+
				"store it as FP8 again, or remove the scale if these are the values", s.DType, quote(layer+weightScales[i])), s)
		}
	}
}

// startsWithCodes reports whether the first values of s all fit one FP8 format exactly, and reach a size that is
// usual for codes, which are scaled to fill their range, and not for weights.
func startsWithCodes(s *model.Stored) bool {
	const sample, large = 4096, 16
	values := make([]float64, min(s.Len(), sample))
	// A read that fails will fail again, with its error, when the values are asked for.
	if model.Read(values, model.NewPlain(s), 0) != nil ||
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

// An IdleScale is a tensor that is named as the scale of a weight, and scales none.
// A cast of FP8 leaves such tensors behind if it forgets them.
type IdleScale struct {
	*model.Tensor
	Weight string
}

// IdleScales returns those of a model, unless its config says that its weights are yet to be quantized.
func IdleScales(m *model.Model) (idle []IdleScale) {
	if q := m.Quantization; Unsupported(q) != "" || q != nil && !isCompressed(q) && !m.IsQuantized() {
		return nil
	}
	isMLX := Declared(m.Quantization) == Named(mlxName)
	for _, t := range m.Tensors {
		switch layer, leaf := splitName(t.Name); {
		case t.Stored.Role != model.Plain:
		// Models have parameters of their own called "scales" and "scale", so those two names are not enough.
		case slices.Contains(weightScales, leaf), leaf == "qscale_weight", leaf == "qzeros", leaf == "SCB",
			leaf == "scales" && isMLX, leaf == "scale" && t.Stored.Format == e8m0:
			idle = append(idle, IdleScale{t, layer + "weight"})
		case leaf == "absmax" && strings.HasSuffix(layer, "weight."):
			idle = append(idle, IdleScale{t, strings.TrimSuffix(layer, ".")})
		}
	}
	return idle
}
