package sweep

import (
	"context"

	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/pipeline"
)

// score runs the model that each trial would write, beside the input.
func (o *Options) score(ctx context.Context, m *model.Model, trials []trial) error {
	if _, err := forward.Open(m); err != nil {
		return err
	}
	networks := make([]*forward.Network, len(trials))
	for i, t := range trials {
		output, err := pipeline.Simulate(ctx, t.plan, o.Workers)
		if err == nil {
			networks[i], err = forward.Open(output)
		}
		if err != nil {
			return err
		}
	}
	reference, err := score.NewReference(ctx, m, score.Options{Runner: o.Runner, Source: *o.Score}, networks...)
	for i := 0; i < len(trials) && err == nil; i++ {
		if trials[i].Score, err = reference.Score(networks[i], trials[i].Target.String()); err == nil {
			err = networks[i].Model.Close()
		}
	}
	return err
}
