package sweep

import (
	"cmp"
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline"
	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// anyMatrix is the scheme that takes a matrix of any shape.
var anyMatrix = plan.Target{Scheme: block.FP8Tensor}

// recipeOf returns that of one target's trial, in the layout and the form that a conversion would have.
func (o *Options) recipeOf(m *model.Model, t plan.Target) plan.Recipe {
	l, r := o.layoutOf(m, t), plan.Recipe{To: t, Only: o.Only, Skip: o.Skip, Layout: o.Layout}
	if t.IsScheme() && !l.IsDense && m.Config != nil {
		r = pipeline.Choose(m, r)
		l = cmp.Or(r.Layout, l)
	}
	r.Layout = l
	return r
}

// newPlan plans the trial of such a recipe.
func newPlan(m *model.Model, r plan.Recipe) (*plan.Plan, error) {
	t, l := r.To, r.Layout
	r.Layout = nil // the policy has it, for a format too
	asScheme := plan.Recipe{To: t, Layout: l}
	if t.IsFormat() {
		asScheme.To, r.Overflow, r.MinSNR = anyMatrix, stats.Saturate, new(math.Inf(-1))
	}
	d, err := destination.For(m, &asScheme, destination.Options{})
	if err != nil {
		return nil, err
	}
	return plan.Make(m, r, trialPolicy{d, l})
}

func (o *Options) layoutOf(m *model.Model, t plan.Target) *layout.Layout {
	own := layout.OfContainer(m.Container)
	switch l := cmp.Or(own, layout.CompressedTensors); {
	case o.Layout != nil:
		return o.Layout
	case t.IsScheme() && t.IsHeldBy(l), t.IsFormat() && own == nil:
		return l
	}
	return layout.Dense
}

// trialPolicy is that of a conversion, except that a format takes only the matrices that a scheme would.
// Otherwise their figures could not be compared.
type trialPolicy struct {
	plan.Policy
	layout *layout.Layout
}

func (p trialPolicy) Layout(*plan.Recipe) (*layout.Layout, error) { return p.layout, nil }

func (p trialPolicy) Traits() plan.Traits {
	traits := p.Policy.Traits()
	traits.OnlyDecodes, traits.KeepsOutOfRange = false, false
	return traits
}

func (p trialPolicy) Place(t *model.Tensor, to plan.Target, l *layout.Layout, isNamed bool) (layout.Arrangement, reason.Reason) {
	if to.IsFormat() {
		to = anyMatrix
	}
	return p.Policy.Place(t, to, l, isNamed)
}

// bytesOut is the size of a step's output. For a scheme it counts elements and scales, even in the dense layout.
func bytesOut(p *plan.Plan, s plan.Step) int64 {
	if !s.IsQuantizing() || !p.Recipe.Layout.IsDense {
		return p.BytesOut(s)
	}
	w := p.Weight(s, 0)
	elements, scales := w.Size(w.Rows, w.Cols)
	if w.Scheme.HasGlobalScale() {
		scales += narrow.FormatOf[float32]().Size(1)
	}
	return (elements + scales) * int64(s.WeightCount())
}
