// Package task has the steps of `narrow check` and `narrow score` that the command and the Python package share.
package task

import (
	"context"
	"errors"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

// AcceptDamage takes the results of opening a model for an audit, and gives the model with its warnings.
// It accepts a damaged directory, since its damage is what there is to report.
func AcceptDamage(m *model.Model, err error) (*model.Model, []warning.Warning, error) {
	if damage, ok := errors.AsType[*model.Damage](err); ok && isFolder(damage.Model) {
		m, err = damage.Model, nil
	}
	if err != nil {
		return nil, nil, err
	}
	warnings := m.SourceWarnings
	if !isFolder(m) { // those of a directory would only repeat the findings
		warnings = m.Warnings
	}
	return m, warning.Each(warning.Input, warnings...), nil
}

func isFolder(m *model.Model) bool { return m.IsDirectory() || m.Container == model.Pipeline }

// Score runs a model beside its original and, if byLayer is set, then each of its parts alone.
func Score(ctx context.Context, m, original *model.Model, o score.Options, byLayer bool) (result report.Score, err error) {
	network, err := forward.Open(m)
	if err != nil {
		return result, err
	}
	reference, err := score.NewReference(ctx, original, o, network)
	if err != nil {
		return result, err
	}
	if result.Result, err = reference.Score(network, "the model"); err == nil && byLayer {
		result.Parts, result.PartTokens, err = reference.ByPart(ctx, network)
	}
	return result, err
}
