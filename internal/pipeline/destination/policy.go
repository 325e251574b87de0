package destination

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// maxRow limits a row that has one scale, and so must be in memory at once.
const maxRow = 1 << 20

// tensorPolicy chooses the tensors for safetensors, in a file or a directory, and for the simpler containers.
type tensorPolicy struct {
	architecture *family.Architecture
}

func (tp tensorPolicy) Layout(r *plan.Recipe) (*layout.Layout, error) {
	schemes, l := plan.SchemesOf(r.Targets()), cmp.Or(r.Layout, tp.usualLayout(r))
	if err := refuseCodecs(r); err != nil {
		return nil, err
	}
	switch {
	case len(schemes) == 0:
		return r.Layout, nil
	case l.Container != "":
		return nil, &plan.RecipeError{Key: "layout", Err: fmt.Errorf("the %v layout is for a .%[1]v file; leave out --layout", l)}
	}
	for _, target := range r.Targets() {
		if !target.IsScheme() || l.Holds(target.Scheme) {
			continue
		}
		remedy := english.WordSeries(layout.Names(schemes...), "or")
		if target.Scheme == block.Q8_0 {
			remedy += ", or write a .gguf"
		}
		return nil, &plan.RecipeError{Key: r.KeyOf(target), Err: fmt.Errorf("the %v layout cannot hold %v; use --layout %s", l, target.Scheme, remedy)}
	}
	return l, nil
}

// refuseCodecs is for every layout but GGUF's own.
func refuseCodecs(r *plan.Recipe) error {
	for _, target := range r.Targets() {
		if target.Codec != nil {
			remedy := "write a .gguf file"
			if r.Layout != nil {
				remedy += ", with no --layout"
			}
			return &plan.RecipeError{Key: r.KeyOf(target), Err: fmt.Errorf("only GGUF holds %v; %s", target, remedy)}
		}
	}
	return nil
}

// usualLayout is gpt-oss's own if that holds what the recipe asks for, since transformers loads the model in no other.
func (tp tensorPolicy) usualLayout(r *plan.Recipe) *layout.Layout {
	if layout.GPTOSS.Holds(plan.SchemesOf(r.Targets())...) && tp.architecture.HasInterleavedStacks() {
		return layout.GPTOSS
	}
	return layout.CompressedTensors
}

func (tp tensorPolicy) Place(t *model.Tensor, to plan.Target, l *layout.Layout, isNamed bool) (a layout.Arrangement, why reason.Reason) {
	switch {
	case !t.IsFloat():
		return a, reason.NotFloat
	case to.IsFormat() && !t.IsQuantized() && t.Format() == to.Format:
		return a, reason.SameFormat
	case to.IsFormat() && !isNamed && !holdsAll(to.Format, t.Format()):
		return a, tp.architecture.HarmedByCast(t)
	case to.IsFormat():
		return a, ""
	case len(t.Shape) < 2 || t.Len() == 0 || t.Stored.Role == model.ActivationScale:
		return a, reason.NotMatrix
	}
	a, doubt := tp.arrange(t, l)
	if !isNamed {
		why = cmp.Or(tp.architecture.Role(t), doubt)
	}
	m := a.Matrix(t, 0)
	return a, cmp.Or(why, l.Obstacle(t, tp.architecture), misfit(to.Scheme, m), partialBlocks(to.Scheme, l, m, a), l.Misfit(to.Scheme, m))
}

// holdsAll reports whether a cast loses nothing. Every format fits in f32, but for f64.
func holdsAll(to, from narrow.Format) bool {
	return to.Width() >= max(from.Width(), 32) || to.Width() >= 2*from.Width() && to.Max() >= from.Max()
}

// arrange returns how t divides into matrices, and any reason to doubt that a loader sees it so.
// Where nothing better is known, blocks run along the last dimension.
func (tp tensorPolicy) arrange(t *model.Tensor, l *layout.Layout) (a layout.Arrangement, doubt reason.Reason) {
	switch stacking := tp.architecture.StackingOf(t); {
	case len(t.Shape) == 2 && tp.architecture.IsConv1D(t) && l.IsDense:
		return layout.ByColumns, ""
	case len(t.Shape) == 2 && tp.architecture.IsConv1D(t):
		doubt = reason.NotLinear
	case len(t.Shape) == 2:
	case stacking != family.UnknownStacking && l.SplitsExperts && tp.architecture.IsNeverApart:
		return layout.ByExperts(stacking, true), reason.NeverApart
	case stacking != family.UnknownStacking:
		return layout.ByExperts(stacking, l.SplitsExperts), ""
	case t.Layout == layout.GPTOSS.Name && !t.Scaled.Transposed: // OpenAI's own stacks have their blocks along the rows
	case family.MayBeStack(t):
		doubt = reason.UnknownOrientation
	default:
		doubt = reason.NotMatrix
	}
	return layout.ByRows, doubt
}

// misfit returns the reason why no layout can hold the rows of a matrix in a scheme, or "".
func misfit(s block.Scheme, m layout.Matrix) reason.Reason {
	switch {
	case !s.Fits(m.Cols):
		return reason.Misfit
	case s == block.FP8Channel && m.Cols > maxRow:
		return reason.TooWide
	}
	return ""
}

func partialBlocks(s block.Scheme, l *layout.Layout, m layout.Matrix, a layout.Arrangement) reason.Reason {
	height, width := layout.TileUnit(s)
	rows, takesPartial := m.Rows, l.TakesPartialBlocks
	if shape := m.Tensor.Shape; len(shape) > 2 && a == layout.ByRows {
		rows, takesPartial = shape[len(shape)-2], false // a block must not reach from one matrix into the next
	}
	if !takesPartial && (rows%height != 0 || m.Cols%width != 0) {
		return reason.PartialBlocks
	}
	return ""
}

// ownLayout is the Layout of GGUF and ONNX. Holds says which plain formats the container has, and list spells all its targets.
func ownLayout(r *plan.Recipe, own *layout.Layout, path string, holds func(plan.Target) bool, list string) (*layout.Layout, error) {
	l := cmp.Or(r.Layout, own)
	if l != own && !l.IsDense {
		return nil, &plan.RecipeError{Key: "layout", Err: fmt.Errorf("%s: the %v layout is for safetensors; leave out --layout", path, l)}
	}
	if err := refuseCodecs(r); err != nil && l != layout.GGUF {
		return nil, err
	}
	for _, target := range r.Targets() {
		if target.IsFormat() && holds(target) || target.IsScheme() && target.IsHeldBy(l) {
			continue
		}
		remedy := ".safetensors can"
		switch {
		case target.IsFormat() && store.CheckCreate(".safetensors", []model.Header{model.FloatHeader("w", target.Format, []int64{8})}, nil) != nil:
			remedy = ".npz can"
		case target.IsScheme() && layout.CompressedTensors.Holds(target.Scheme):
			remedy += ", and --layout dense gives the values after a round trip"
		case target.IsScheme():
			remedy = "--layout dense gives the values after a round trip"
		}
		return nil, &plan.RecipeError{Key: r.KeyOf(target),
			Err: fmt.Errorf("%s: %s cannot hold %s, only %s; %s", path, strings.ToUpper(own.Name), target.Name(), list, remedy)}
	}
	if r.Layout == nil && !slices.ContainsFunc(r.Targets(), plan.Target.IsScheme) {
		return nil, nil
	}
	return l, nil
}

// placeInOwnKind has the reasons that GGUF and ONNX share. Role is the reason that naming the tensor overrides.
func placeInOwnKind(t *model.Tensor, to plan.Target, role reason.Reason, isNamed bool) reason.Reason {
	switch {
	case t.Refusal != nil:
		return reason.Undecodable
	case !t.IsFloat():
		return reason.NotFloat
	case t.Stored.Role == model.ActivationScale:
		return reason.ActivationScale
	case t.DType() == to.Name():
		return reason.SameFormat
	case !isNamed && role != "":
		return role
	case t.Len() == 0:
		return reason.Empty
	case to.IsScheme() && len(t.Shape) < 2:
		return reason.NotMatrix
	}
	return ""
}
