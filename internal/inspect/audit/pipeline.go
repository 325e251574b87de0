package audit

import (
	"context"

	"github.com/narrowfloat/narrow/internal/model"
)

// checkComponents audits each model of a pipeline alone, and joins what it finds under the tensors' full names.
func (a *auditor) checkComponents(ctx context.Context) error {
	for _, fault := range a.model.Faults {
		a.note(fault.Kind, "", "%s", fault.Message)
	}
	isSound := a.isSound()
	for _, c := range a.model.Components {
		own, err := Model(ctx, c, a.Options)
		if err != nil {
			return err
		}
		for _, f := range own.Findings {
			if f.Tensor == "" {
				f.Message = c.Component + ": " + f.Message
			} else {
				f.Tensor = c.FullName(f.Tensor)
			}
			a.Findings = append(a.Findings, f)
		}
		for _, fault := range own.Undecoded {
			a.Undecoded = append(a.Undecoded, &model.Fault{Kind: fault.Kind, Path: a.model.Path, Tensor: c.FullName(fault.Tensor), Message: fault.Message})
		}
		a.Verdicts, isSound = a.Verdicts.WithComponent(c, own.Verdicts), isSound && len(own.Verdicts) > 0
	}
	if !isSound {
		a.Verdicts = nil
	}
	return nil
}
