package calibrate

import (
	"context"
	"slices"

	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// Harms returns, for each unit of the plan's steps, the KL of the original with only that unit rounded plainly.
// It is 0 for a unit that has no linear layer and is not the [Job.Embedding]. Only that needs the Plain network.
func (j Job) Harms(ctx context.Context, units [][]int) ([]float64, error) {
	return remember(j.Folder, trialsFile, func() ([]float64, error) { return j.tryUnits(ctx, units) })
}

func (j Job) tryUnits(ctx context.Context, units [][]int) ([]float64, error) {
	n, codes, unitOf := j.Original, newCodes(j.Plan, j.Original), map[int]int{}
	for unit, steps := range units {
		for _, step := range steps {
			unitOf[step] = unit + 1
		}
	}
	e := forward.NewEngine(ctx, j.Workers)
	workers := make([]worker, e.Threads())
	var trials []score.Trial
	var tried []int
	if unit := unitOf[j.Embedding()]; unit > 0 {
		tried, trials = []int{unit - 1}, []score.Trial{{Network: j.Plain}}
	}
	for p := range n.Parts() {
		var here []int
		for expert := range n.Branches(p) {
			up, down := n.Linears(p, expert)
			for _, stretches := range [][]stretch{codes.stretchesOf(up...), codes.stretchesOf(down...)} {
				peak := peakOf(e, workers, stretches)
				for _, s := range stretches {
					s.matrix.start(peak, false)
					if unit := unitOf[s.matrix.step]; unit > 0 && !slices.Contains(here, unit) {
						here = append(here, unit)
					}
				}
			}
		}
		for _, unit := range here {
			tried = append(tried, unit-1)
			trials = append(trials, score.Trial{Part: p, Network: n.With(p, func(l forward.Linear) forward.Rows {
				if own := codes.byLinear[l]; own == nil || unitOf[own[0].matrix.step] != unit {
					return nil
				}
				return codes.rowsFrom(l, roundPlainly)
			})})
		}
	}
	if err := e.Err(); err != nil {
		return nil, err
	}
	kls, err := score.Try(ctx, j.Runner, n, score.Sample(j.Text, trialTokensOf(&j.Plan.Recipe, len(j.Text.IDs))), trials)
	harms := make([]float64, len(units))
	for i, kl := range kls {
		harms[tried[i]] += kl
	}
	return harms, err
}

func roundPlainly(s stretch, b *band) error {
	values, err := new(worker).read(s)
	if err == nil {
		if err = s.matrix.coder.encode(b, values); err != nil {
			return explain(err, s)
		}
	}
	return err
}

// Linear reports which steps of a plan quantize linear layers of the network. Only those are calibrated.
func (j Job) Linear() map[int]bool {
	steps := map[int]bool{}
	for _, m := range newCodes(j.Plan, j.Original).matrices {
		steps[m.step] = true
	}
	return steps
}

// Embedding returns the step that quantizes that of a GGUF file, or −1 if there is none or it is the head too.
func (j Job) Embedding() int {
	if !j.Plan.Traits.IsLikeInput || j.Original.HasTiedHead() {
		return -1
	}
	return slices.IndexFunc(j.Plan.Steps, func(s plan.Step) bool { return s.IsQuantizing() && s.Tensor == j.Original.Embedding() })
}
