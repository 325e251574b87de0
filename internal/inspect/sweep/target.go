package sweep

import (
	"errors"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/infer/ggufview"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// usual returns the targets that hardware and loaders commonly take.
func usual() (targets []plan.Target) {
	for _, f := range []narrow.Format{narrow.FormatOf[narrow.BF16](), narrow.FormatOf[narrow.F16](), narrow.FormatOf[narrow.E4M3FN]()} {
		targets = append(targets, plan.Target{Format: f})
	}
	for _, s := range []block.Scheme{block.FP8Tensor, block.FP8Channel, block.FP8Block, block.MXFP8, block.NVFP4, block.MXFP4} {
		targets = append(targets, plan.Target{Scheme: s})
	}
	return targets
}

// ParseTarget is [plan.ParseTarget] for the targets that can be tried on weights.
func ParseTarget(text string) (plan.Target, error) {
	t, err := plan.ParseTarget(text)
	switch {
	case err != nil:
	case t == plan.Target{}:
		err = errors.New("keep changes nothing, so there is nothing to try")
	case t.IsFormat() && !t.Format.Signed():
		err = fmt.Errorf("%v has no sign, so it cannot hold weights", t.Format)
	}
	return t, err
}

// Subject returns the model to sweep: m, or the GGUF that a directory would become if only GGUF holds some target.
func (o *Options) Subject(m *model.Model) (*model.Model, error) {
	if m.IsDirectory() && slices.ContainsFunc(o.Targets, plan.Target.NeedsGGUF) {
		return ggufview.Of(m)
	}
	return m, nil
}
