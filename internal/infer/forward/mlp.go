package forward

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// gate applies an MLP's activation to what its first layers give.
func (e *Engine) gate(n *Network, wide gemm.View, width int) gemm.View {
	inner := wide.Columns(0, width)
	e.eachRow(wide.Rows, func(i int) {
		row := inner.Row(i)
		if n.activate(row, row); !n.blueprint.IsUngated {
			vec.Mul(row, row, wide.Row(i)[width:])
		}
	})
	return inner
}

// A Share is the weight that a token gives to one of its experts.
type Share struct {
	Token, Expert int
	Weight        float32
}

// mixExperts takes one expert at a time, with all the tokens that chose it. So a token's sum is in the order of the experts.
func (e *Engine) mixExperts(n *Network, p Part, s *Stream) {
	byExpert, sum := e.Route(n, p, s), e.buffer(expertSum, s.Rows, n.Hidden)
	clear(sum.Data)
	for expert, shares := range byExpert {
		if len(shares) == 0 || e.err != nil {
			continue
		}
		b := e.Branch(n, p, expert, s)
		for from, to := range e.batches(len(shares), 1) {
			b.AddShares(sum, b.Narrow(b.Widen(b.InputOf(shares[from:to]), 0)), shares[from:to])
		}
	}
	e.addTo(s.View, sum, e.loadNorm(n, n.layerOf(p).afterMLP))
}

// Route returns the tokens that choose each expert of a part.
func (e *Engine) Route(n *Network, p Part, s *Stream) (byExpert [][]Share) {
	l, byExpert := n.layerOf(p), make([][]Share, n.Experts)
	for _, chosen := range e.route(n, l, s, e.loadNorm(n, l.mlpNorm)) {
		byExpert[chosen.Expert] = append(byExpert[chosen.Expert], chosen)
	}
	return byExpert
}

// route returns the experts of each token in turn. Of two with one score, the first is chosen.
func (e *Engine) route(n *Network, l *layer, s *Stream, before *scaler) []Share {
	router, shares := e.load(0, l.router), make([]Share, s.Rows*n.expertsPerToken)
	for from, to := range e.batches(s.Rows, 1) {
		logits := e.project(widened, e.normalize(e.buffer(normed, to-from, n.Hidden), s.Band(from, to), before), router...)
		e.eachRow(logits.Rows, func(i int) {
			odds, chosen := logits.Row(i), shares[(from+i)*n.expertsPerToken:][:n.expertsPerToken]
			total, ofChosen := activation.Exp(odds, odds, activation.Max(odds), 1), float32(0)
			for j := range chosen {
				best := max(slices.Index(odds, activation.Max(odds)), 0) // a NaN is found nowhere
				chosen[j], ofChosen = Share{from + i, best, odds[best]}, ofChosen+odds[best]
				odds[best] = -1
			}
			if n.normalizesExpertShare {
				total = ofChosen
			}
			for j := range chosen {
				chosen[j].Weight /= total
			}
		})
	}
	return shares
}
