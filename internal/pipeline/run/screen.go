package run

import (
	"context"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/reason"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// Screen returns the plan that keeps the tensors whose values are too small for their target or, if the destination
// asks for that, too large. The place of every tensor is fixed before any is written, so this must come first.
func (r *Run) Screen(ctx context.Context, p *plan.Plan) (*plan.Plan, error) {
	small, err := r.findTooSmall(ctx, p)
	if p = p.Keep(small); err != nil || !p.Traits.KeepsOutOfRange {
		return p, err
	}
	large := map[int]reason.Reason{}
	if err := r.findInfinite(ctx, p, large); err != nil {
		return p, err
	}
	err = r.findOverflowing(ctx, p, large)
	return p.Keep(large), err
}

// findInfinite finds the tensors that no scale can bring into range, such as the masks of attention.
func (r *Run) findInfinite(ctx context.Context, p *plan.Plan, into map[int]reason.Reason) error {
	steps := p.Where(plan.Step.IsQuantizing)
	tensors := make([]*model.Tensor, len(steps))
	for n, i := range steps {
		tensors[n] = p.Steps[i].Tensor
	}
	summaries, err := model.Summarize(ctx, r.Runner, tensors)
	for _, i := range steps {
		if summaries[p.Steps[i].Tensor.Name].Inf > 0 {
			into[i] = reason.WouldOverflow
		}
	}
	return err
}

// findOverflowing finds the tensors that a format has not the range for, unless the recipe says what to do with them.
func (r *Run) findOverflowing(ctx context.Context, p *plan.Plan, into map[int]reason.Reason) error {
	if p.Recipe.Overflow != stats.Auto {
		return nil
	}
	steps := p.Where(func(s plan.Step) bool { return s.IsConverted() && s.Target.IsFormat() })
	trial := r.newPass(p, nil)
	trial.converter.Overflow = stats.Nonfinite // which refuses no number, and gives the same figures wherever nothing overflows
	if err := r.measure(ctx, trial, steps); err != nil {
		return err
	}
	for _, i := range steps {
		if r.Figures[i].Loss.Overflow > 0 {
			into[i] = reason.WouldOverflow
		}
	}
	return nil
}

// KeepBelowMinSNR returns the plan that keeps each tensor that has been measured and falls short of the recipe's MinSNR.
func (r *Run) KeepBelowMinSNR(p *plan.Plan) *plan.Plan {
	if !p.Recipe.HasBound() {
		return p
	}
	below := map[int]reason.Reason{}
	for i, f := range r.Figures {
		if isGood := f.Loss.SNR() >= *p.Recipe.MinSNR; p.Steps[i].IsConverted() && !isGood {
			below[i] = reason.BelowMinSNR
		}
	}
	return p.Keep(below)
}
