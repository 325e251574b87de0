package runtimes

import (
	"cmp"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A Request is a conversion that is yet to be planned.
type Request struct {
	Input   *Subject
	Schemes []block.Scheme // of the recipe; it may have none
	// Layout is the one that the user has asked for, or nil.
	Layout       *layout.Layout
	ToDirectory  bool
	IsCalibrated bool
	// IsChosen is set if --for names the runtime. If not, it should need only what costs the other runtimes little.
	IsChosen bool
}

// A Form is what a runtime needs of an output, where the recipe leaves that open. The zero Form needs nothing.
type Form struct {
	// Layout is used if the user names none, and it holds the schemes.
	Layout *layout.Layout
	// KeepsDense gives reasons not to quantize a tensor, which the user overrides by naming it.
	KeepsDense []func(*model.Tensor) reason.Reason
	// KeepsOutOfFP4 is one more of those, for schemes of 4 bits alone. It may be nil.
	KeepsOutOfFP4 func(*model.Tensor) reason.Reason
	// UnitExpertScale gives NVFP4 experts a global scale of 1, for a runtime that ignores theirs.
	UnitExpertScale bool
	// PowerOfTwoBlocks makes the scales of fp8-block powers of two, for a runtime that would round the weights again to such.
	PowerOfTwoBlocks bool
	// InputScales gives layers stored scales for their inputs, for a runtime that is faster with them.
	InputScales bool
	// DType, unless it is zero, is the config's dtype. Dense tensors keep their bytes, and loaders convert them.
	DType narrow.Format
}

// IsPlain reports whether the form needs nothing.
func (f Form) IsPlain() bool {
	return f.Layout == nil && len(f.KeepsDense) == 0 && f.KeepsOutOfFP4 == nil && !f.UnitExpertScale && !f.PowerOfTwoBlocks &&
		!f.InputScales && f.DType == narrow.Format{}
}

// WhyDense returns the first reason not to quantize t to a scheme, or "".
func (f Form) WhyDense(t *model.Tensor, to block.Scheme) (why reason.Reason) {
	if f.KeepsOutOfFP4 != nil && isPacked(to) {
		why = f.KeepsOutOfFP4(t)
	}
	for _, keeps := range f.KeepsDense {
		why = cmp.Or(why, keeps(t))
	}
	return why
}

func (f Form) with(other Form) Form {
	if f.KeepsOutOfFP4 == nil {
		f.KeepsOutOfFP4 = other.KeepsOutOfFP4
	}
	return Form{
		Layout: cmp.Or(f.Layout, other.Layout), KeepsDense: slices.Concat(f.KeepsDense, other.KeepsDense), KeepsOutOfFP4: f.KeepsOutOfFP4,
		UnitExpertScale: f.UnitExpertScale || other.UnitExpertScale, DType: cmp.Or(f.DType, other.DType),
		PowerOfTwoBlocks: f.PowerOfTwoBlocks || other.PowerOfTwoBlocks, InputScales: f.InputScales || other.InputScales,
	}
}

// FormsFor returns the forms that are worth trying, the plain one first: what each runtime needs, and what all do
// together. They are the chosen runtimes or, with no choice, all.
func FormsFor(r Request) []Form {
	choice, candidates := r.Input.Choice, all
	if r.IsChosen = choice.IsNone || len(choice.Runtimes) > 0; r.IsChosen {
		candidates = choice.Runtimes
	}
	forms, together := []Form{{}}, Form{}
	for _, runtime := range candidates {
		if runtime.needs == nil || !runtime.mayRun(r.Input) {
			continue
		}
		if form := runtime.needs(&r); !form.IsPlain() {
			forms, together = append(forms, form), together.with(form)
		}
	}
	if len(forms) > 2 {
		forms = append(forms, together)
	}
	return forms
}
