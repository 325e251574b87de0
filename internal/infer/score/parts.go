package score

import (
	"cmp"
	"slices"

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

func probeOf(text forward.Text) forward.Text {
	probe := forward.Text{Length: min(text.Length, max(probeLength, probeTokens/text.Sequences()))}
	for i := range min(text.Sequences(), probeTokens/probe.Length) {
		probe.IDs = append(probe.IDs, text.IDs[i*text.Length:][:probe.Length]...)
	}
	return probe
}

// ByPart returns the loss of each part of a model, and how many tokens that was measured on.
func (r *Reference) ByPart(n *forward.Network) (losses []PartLoss, tokens int, err error) {
	e, original, probe, end := r.engine, r.original.Network, probeOf(r.original.Text), n.Parts()
	work := 2 * original.Work(0, end-1)
	for p := range end {
		work += original.Work(p, end) + original.Work(end-1, end)
	}
	defer r.show("trying each layer", int64(len(probe.IDs))*work)()

	want, clean := forward.Output{Network: original, Stream: e.Run(original, probe)}, forward.NewStream(probe, n.Hidden)
	for p := range end {
		trial, loss := forward.Output{Network: original, Stream: clean.Clone()}, PartLoss{}
		loss.Kind, loss.Layer = n.Describe(p)
		e.Apply(n, trial.Stream, p, p+1)
		e.Apply(original, clean, p, p+1)
		if p == end-1 {
			trial.Network = n
		}
		if p == end-1 || !slices.Equal(trial.Data, clean.Data) {
			e.Apply(original, trial.Stream, p+1, end)
			positions, err := r.compare(trial, want)
			if err != nil {
				return nil, 0, err
			}
			loss.KL = summarize(positions, probe.Length).KL
		}
		losses = append(losses, loss)
	}
	return losses, len(probe.IDs), cmp.Or(n.Model.Unchanged(), original.Model.Unchanged(), e.Err())
}
