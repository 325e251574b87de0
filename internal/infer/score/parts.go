package score

import (
	"cmp"
	"context"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/infer/forward"
)

// A PartLoss is the KL of the original with just one part taken from the model.
type PartLoss struct {
	Kind  string // "embedding", "attention", "mlp" or "head"
	Layer int    // -1 for the first and the last of those
	KL    float64
}

// Each part costs half a run of the model, so they are tried on the starts of a few sequences.
const (
	probeTokens = 1024
	probeLength = 128
)

// Sample returns about so many tokens of a text, from the starts of its sequences.
func Sample(text forward.Text, tokens int) forward.Text {
	probe := forward.Text{Length: min(text.Length, max(probeLength, tokens/text.Sequences()))}
	for i := range min(text.Sequences(), max(tokens/probe.Length, 1)) {
		probe.IDs = append(probe.IDs, text.IDs[i*text.Length:][:probe.Length]...)
	}
	return probe
}

// ByPart returns the loss of each part of a model, and how many tokens that was measured on.
func (r *Reference) ByPart(ctx context.Context, n *forward.Network) (losses []PartLoss, tokens int, err error) {
	var trials []Trial
	for p := range n.Parts() {
		trials = append(trials, Trial{p, n})
	}
	probe := Sample(r.original.Text, probeTokens)
	kls, err := Try(ctx, r.Runner, r.original.Network, probe, trials)
	for p, kl := range kls {
		kind, layer := n.Describe(forward.Part(p))
		losses = append(losses, PartLoss{kind, layer, kl})
	}
	return losses, len(probe.IDs), cmp.Or(n.Model.Unchanged(), err)
}

// A Trial is the original with one part taken from another network.
type Trial struct {
	Part    forward.Part
	Network *forward.Network
}

// Try returns the KL of each of some trials, which are in the order of their parts.
func Try(ctx context.Context, runner parallel.Runner, original *forward.Network, text forward.Text, trials []Trial) (kls []float64, err error) {
	r := &Reference{Options: Options{Runner: runner}, engine: forward.NewEngine(ctx, runner.Workers)}
	e, end := r.engine, original.Parts()
	work := 2 * original.Work(0, end-1)
	for _, t := range trials {
		work += original.Work(t.Part, end) + original.Work(end-1, end)
	}
	defer r.show("trying each layer", int64(len(text.IDs))*work)()

	want, clean := forward.Output{Network: original, Stream: e.Run(original, text)}, forward.NewStream(text, original.Hidden)
	for p := range end {
		before := clean.Clone()
		e.Apply(original, clean, p, p+1)
		for ; len(trials) > 0 && trials[0].Part == p; trials = trials[1:] {
			trial := forward.Output{Network: original, Stream: before.Clone()}
			if e.Apply(trials[0].Network, trial.Stream, p, p+1); p == end-1 {
				trial.Network = trials[0].Network
			} else if slices.Equal(trial.Data, clean.Data) {
				kls = append(kls, 0)
				continue
			}
			e.Apply(original, trial.Stream, p+1, end)
			positions, err := r.compare(trial, want)
			if err != nil {
				return nil, err
			}
			kls = append(kls, summarize(positions, text.Length).KL)
		}
	}
	return kls, cmp.Or(original.Model.Unchanged(), e.Err())
}
