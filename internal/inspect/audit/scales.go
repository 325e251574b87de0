package audit

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// checkScales reads the scales, and returns the tensors that hold floating-point values.
func (a *auditor) checkScales(ctx context.Context) ([]subject, error) {
	var subjects []subject
	var scales []*model.Tensor
	for _, t := range a.model.Tensors {
		if t.Scaled != nil {
			scales = append(scales, t.Scales())
		}
		if t.IsQuantized() || t.Stored.IsFloat() {
			subjects = append(subjects, subject{Tensor: t, broken: t.Refusal != nil})
		} else if parts := t.Components(); parts != nil {
			subjects = append(subjects, subject{Tensor: parts, isComplex: true})
		}
	}
	tallies := make([]tally, len(scales))
	err := model.Scan(ctx, a.Runner, "checking scales", scales,
		func(c parallel.Chunk, scratch *parallel.Scratch) (tally, error) {
			return search(scales[c.Tensor], c, scratch, notNegative)
		},
		func(c parallel.Chunk, found tally) { tallies[c.Tensor].add(found) })
	for i := 0; i < len(subjects) && err == nil; i++ {
		if s := &subjects[i]; s.Scaled != nil {
			a.noteScales(s.Name, scales[0], tallies[0], "negative")
			err = a.checkGlobal(s, tallies[0])
			scales, tallies = scales[1:], tallies[1:]
		}
	}
	return subjects, err
}

func (a *auditor) noteScales(name string, scales *model.Tensor, found tally, outside string) {
	a.noteHits(model.BadScale, name, scales, found.nan, "scale", "NaN")
	a.noteHits(model.BadScale, name, scales, found.inf, "scale", "Inf")
	a.noteHits(model.BadScale, name, scales, found.outside, "scale", outside)
}

// checkGlobal checks the global scales of s, and decides whether s can be decoded.
func (a *auditor) checkGlobal(s *subject, scales tally) error {
	s.broken, s.zeroScales = scales.nan.count+scales.inf.count > 0, scales.zero.count > 0
	largest := float32(scales.peak)
	if stored := s.Scaled.Global; stored != nil {
		// There is one or, in GGUF, one for each expert.
		globals := make([]float32, stored.Len())
		if err := model.Read(globals, model.NewPlain(stored), 0); err != nil {
			return err
		}
		if i := slices.IndexFunc(globals, func(g float32) bool { return !(g > 0 && g <= math.MaxFloat32) }); i >= 0 {
			s.broken = true
			place := quote(stored.Name)
			if len(globals) > 1 {
				place += fmt.Sprintf(", at index %d,", i)
			}
			a.note(model.BadScale, s.Name, "its global scale %s is %g", place, globals[i])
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
		a.note(model.BadScale, s.Name, "its largest scale, %g, overflows f32 when it is applied", scales.peak)
	}
	return nil
}

// checkGroups compares the members of each group that loaders join into one matrix, or stack as experts.
func (a *auditor) checkGroups(subjects []subject) {
	if !a.model.IsQuantized() {
		return
	}
	architecture := family.Of(a.model)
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
		if group, _ := architecture.FusedGroup(s.Name); group != "" {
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
			a.differ(s, first(firsts, family.ExpertStack(s.Name), s), "stack")
		}
	}
}

// differ makes a finding if two tensors that loaders join are not quantized alike.
func (a *auditor) differ(s, other *subject, verb string) bool {
	if s.DType() == other.DType() || !layout.IsFused(s.Tensor) && !layout.IsFused(other.Tensor) {
		return false
	}
	a.note(FusedScale, s.Name, "is %s, but %s is %s; loaders %s them and need one scheme", s.DType(), quote(other.Name), other.DType(), verb)
	return true
}
