package forward

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// loadMLP returns a function that applies it to some rows, which are in the buffer normed.
func (e *Engine) loadMLP(n *Network, m mlp) func(in gemm.View) gemm.View {
	up, down := e.load(0, m.up...), e.load(len(m.up), m.down)
	return func(in gemm.View) gemm.View {
		wide := e.project(widened, in, up...)
		inner := wide.Columns(0, m.inner)
		e.eachRow(in.Rows, func(i int) {
			row := inner.Row(i)
			if n.activate(row, row); !n.blueprint.IsUngated {
				vec.Mul(row, row, wide.Row(i)[m.inner:])
			}
		})
		return e.project(narrowed, inner, down...)
	}
}

func (e *Engine) feed(n *Network, l *layer, s *Stream) {
	before, after, apply := e.loadNorm(n, l.mlpNorm), e.loadNorm(n, l.afterMLP), e.loadMLP(n, l.mlps[0])
	for from, to := range e.batches(s.Rows, 1) {
		rows := s.Band(from, to)
		e.addTo(rows, apply(e.normalize(e.buffer(normed, rows.Rows, n.Hidden), rows, before)), after)
	}
}

// A share is the weight that a token gives to one of its experts.
type share struct {
	token, expert int
	weight        float32
}

// mixExperts takes one expert at a time, with all the tokens that chose it. So a token's sum is in the order of the experts.
func (e *Engine) mixExperts(n *Network, l *layer, s *Stream) {
	before, byExpert := e.loadNorm(n, l.mlpNorm), make([][]share, n.Experts)
	for _, chosen := range e.route(n, l, s, before) {
		byExpert[chosen.expert] = append(byExpert[chosen.expert], chosen)
	}
	sum := e.buffer(expertSum, s.Rows, n.Hidden)
	clear(sum.Data)
	for expert, shares := range byExpert {
		if len(shares) == 0 || e.err != nil {
			continue
		}
		apply := e.loadMLP(n, l.mlps[expert])
		for from, to := range e.batches(len(shares), 1) {
			shares, in := shares[from:to], e.buffer(normed, to-from, n.Hidden)
			e.eachRow(in.Rows, func(i int) { before.apply(in.Row(i), s.Row(shares[i].token)) })
			out := apply(in)
			e.eachRow(in.Rows, func(i int) {
				activation.Scale(out.Row(i), out.Row(i), shares[i].weight)
				vec.Add(sum.Row(shares[i].token), sum.Row(shares[i].token), out.Row(i))
			})
		}
	}
	e.addTo(s.View, sum, e.loadNorm(n, l.afterMLP))
}

// route returns the experts of each token in turn. Of two with one score, the first is chosen.
func (e *Engine) route(n *Network, l *layer, s *Stream, before *scaler) []share {
	router, shares := e.load(0, l.router), make([]share, s.Rows*n.expertsPerToken)
	for from, to := range e.batches(s.Rows, 1) {
		logits := e.project(widened, e.normalize(e.buffer(normed, to-from, n.Hidden), s.Band(from, to), before), router...)
		e.eachRow(logits.Rows, func(i int) {
			odds, chosen := logits.Row(i), shares[(from+i)*n.expertsPerToken:][:n.expertsPerToken]
			total, ofChosen := activation.Exp(odds, odds, activation.Max(odds), 1), float32(0)
			for j := range chosen {
				best := max(slices.Index(odds, activation.Max(odds)), 0) // a NaN is found nowhere
				chosen[j], ofChosen = share{from + i, best, odds[best]}, ofChosen+odds[best]
				odds[best] = -1
			}
			if n.normalizesExpertShare {
				total = ofChosen
			}
			for j := range chosen {
				chosen[j].weight /= total
			}
		})
	}
	return shares
}
