package audit

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/checkpoint"
)

// checkScales reads the scales, and returns the tensors that hold floating-point values.
func (a *auditor) checkScales(ctx context.Context) ([]subject, error) {
	var subjects []subject
	var scales []*layout.Tensor
	for _, t := range a.model.Tensors {
		if t.Scaled != nil {
			scales = append(scales, t.Scales())
		}
		if t.Scaled != nil || t.Stored.IsFloat() {
			subjects = append(subjects, subject{Tensor: t, broken: t.Refusal != nil})
		} else if parts := t.Components(); parts != nil {
			subjects = append(subjects, subject{Tensor: parts, isComplex: true})
		}
	}
	tallies := make([]tally, len(scales))
	err := checkpoint.Scan(ctx, a.Runner, "checking scales", scales,
		func(c parallel.Chunk, scratch *parallel.Scratch) (tally, error) {
			return search(scales[c.Tensor], c, scratch, notNegative)
		},
		func(c parallel.Chunk, found tally) { tallies[c.Tensor].add(found) })
	for i := 0; i < len(subjects) && err == nil; i++ {
		if s := &subjects[i]; s.Scaled != nil {
			a.noteScales(s.Name, scales[0], tallies[0], "negative")
			err = a.settle(s, tallies[0])
			scales, tallies = scales[1:], tallies[1:]
		}
	}
	return subjects, err
}

func (a *auditor) noteScales(name string, scales *layout.Tensor, found tally, outside string) {
	a.noteHits(layout.BadScale, name, scales, found.nan, "scale", "NaN")
	a.noteHits(layout.BadScale, name, scales, found.inf, "scale", "Inf")
	a.noteHits(layout.BadScale, name, scales, found.outside, "scale", outside)
}

// settle checks the global scales of s, and decides whether s can be decoded.
func (a *auditor) settle(s *subject, scales tally) error {
	s.broken, s.zeroScales = scales.nan.count+scales.inf.count > 0, scales.zero.count > 0
	largest := float32(scales.peak)
	if stored := s.Scaled.Global; stored != nil {
		// There is one or, in GGUF, one for each expert.
		globals := make([]float32, stored.Len())
		if err := layout.Read(globals, &layout.Tensor{Name: stored.Name, Shape: stored.Shape, Stored: stored}, 0); err != nil {
			return err
		}
		if i := slices.IndexFunc(globals, func(g float32) bool { return !(g > 0 && g <= math.MaxFloat32) }); i >= 0 {
			s.broken = true
			place := quote(stored.Name)
			if len(globals) > 1 {
				place += fmt.Sprintf(", at index %d,", i)
			}
			a.note(layout.BadScale, s.Name, "its global scale %s is %g", place, globals[i])
			return nil
		}
		if s.global = slices.Max(globals); s.Scaled.Divides {
			largest /= s.global
		} else {
			largest *= s.global
		}
	}
	if largest > math.MaxFloat32 {
		s.broken = true
		a.note(layout.BadScale, s.Name, "its largest scale, %g, overflows f32 when it is applied", scales.peak)
	}
	return nil
}

// checkIdleScales finds the scales of weights that are absent, or that are not quantized.
func (a *auditor) checkIdleScales() {
	for t, name := range a.model.IdleScales {
		switch weight := a.model.Tensor(name); {
		case weight == nil && a.model.IsDirectory && len(a.model.Faults) == 0:
			a.note(layout.BadScale, t.Name, "scales nothing: there is no %s", quote(name))
		case weight != nil && weight.Stored.Role == layout.Plain:
			a.note(layout.BadScale, name, "is %s, so the scale %s beside it is not applied", weight.DType(), quote(t.Name))
		}
	}
}

// checkGroups compares the members of each group that loaders join into one matrix, or stack as experts.
func (a *auditor) checkGroups(subjects []subject) {
	if !a.model.IsScaled() {
		return
	}
	firsts, globals := map[string]*subject{}, map[string]*subject{}
	first := func(among map[string]*subject, group string, s *subject) *subject {
		if among[group] == nil {
			among[group] = s
		}
		return among[group]
	}
	for i := range subjects {
		s := &subjects[i]
		if s.Refusal != nil || !strings.HasSuffix(s.Name, ".weight") {
			continue
		}
		if group := layout.FusedGroup(s.Name); group != "" {
			if a.differ(s, first(firsts, group, s), "fuse") {
				continue
			}
			if s.global != 0 {
				if other := first(globals, group, s); other.global != s.global {
					a.note(FusedScale, s.Name, "has the global scale %g, but %s has %g; loaders fuse them and keep only one",
						s.global, quote(other.Name), other.global)
				}
			}
		}
		if strings.Contains(s.Name, ".experts.") {
			a.differ(s, first(firsts, layout.ExpertStack(s.Name), s), "stack")
		}
	}
}

// differ makes a finding if two tensors that loaders join are not quantized alike. ComfyUI joins none.
func (a *auditor) differ(s, other *subject, verb string) bool {
	isJoined := func(s *subject) bool { return s.Scaled != nil && s.Scaled.Layout != layout.Comfy }
	if s.DType() == other.DType() || !isJoined(s) && !isJoined(other) {
		return false
	}
	a.note(FusedScale, s.Name, "is %s, but %s is %s; loaders %s them and need one scheme", s.DType(), quote(other.Name), other.DType(), verb)
	return true
}
