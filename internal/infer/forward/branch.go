package forward

import (
	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// A Branch is an attention, an MLP or one expert, at work on a stream. Each leaves the stream through a norm,
// widens it with some linear layers, and comes back through one more. The head is a branch that has only its input.
//
// What a step returns lasts until the engine next takes that step. An engine has one branch at a time,
// and reads a step's weights when that is first taken.
type Branch struct {
	engine  *Engine
	network *Network
	stream  *Stream
	part    Part

	before, after  *scaler
	attention      *attention // nil for an MLP
	up             []*linear
	down           *linear
	widens, narrow []*matrix
}

func (n *Network) layerOf(p Part) *layer { return &n.layers[(p-1)/2] }

// HasExperts reports whether a part has a branch for each expert.
func (n *Network) HasExperts(p Part) bool {
	return p > 0 && p < n.Parts()-1 && p%2 == 0 && n.layerOf(p).router != nil
}

// Branches returns how many a part has.
func (n *Network) Branches(p Part) int {
	if n.HasExperts(p) {
		return n.Experts
	}
	return min(int(p), 1)
}

// BranchesPerToken returns how many of those each token takes.
func (n *Network) BranchesPerToken(p Part) int {
	if n.HasExperts(p) {
		return n.expertsPerToken
	}
	return n.Branches(p)
}

func (n *Network) linearsOf(p Part, expert int) (up []*linear, down *linear) {
	switch {
	case p == n.Parts()-1:
		return []*linear{n.head}, nil
	case p%2 == 1:
		return n.layerOf(p).qkv, n.layerOf(p).output
	}
	m := n.layerOf(p).mlps[expert]
	return m.up, m.down
}

// Branch starts one of a part's.
func (e *Engine) Branch(n *Network, p Part, expert int, s *Stream) *Branch {
	b := &Branch{engine: e, network: n, stream: s, part: p}
	b.up, b.down = n.linearsOf(p, expert)
	switch {
	case b.down == nil:
		b.before = e.loadNorm(n, n.finalNorm)
	case p%2 == 1:
		l := n.layerOf(p)
		b.before, b.after, b.attention = e.loadNorm(n, l.attentionNorm), e.loadNorm(n, l.afterAttention), e.newAttention(n, l, s)
	default:
		b.before, b.after = e.loadNorm(n, n.layerOf(p).mlpNorm), e.loadNorm(n, n.layerOf(p).afterMLP)
	}
	return b
}

func (b *Branch) run() {
	unit := 1
	if b.attention != nil {
		unit = b.stream.Length
	}
	for from, to := range b.engine.batches(b.stream.Rows, unit) {
		b.Add(from, b.Narrow(b.Widen(b.Input(from, to), from)))
	}
}

// Input returns that of the tokens from one up to another.
func (b *Branch) Input(from, to int) gemm.View {
	return b.engine.normalize(b.engine.buffer(normed, to-from, b.stream.Cols), b.stream.Band(from, to), b.before)
}

// InputOf is Input for the tokens that have chosen an expert.
func (b *Branch) InputOf(shares []Share) gemm.View {
	in := b.engine.buffer(normed, len(shares), b.stream.Cols)
	b.engine.eachRow(in.Rows, func(i int) { b.before.apply(in.Row(i), b.stream.Row(shares[i].Token)) })
	return in
}

// Widen takes an input to that of the last layer. An attention needs whole sequences, and their first token's number.
func (b *Branch) Widen(in gemm.View, from int) gemm.View {
	e := b.engine
	if b.widens == nil {
		b.widens = e.load(0, b.up...)
	}
	wide := e.project(widened, in, b.widens...)
	if b.attention != nil {
		return e.mix(b.attention, int(b.part-1)/2, b.stream, from, wide)
	}
	return e.gate(b.network, wide, b.down.inputs)
}

// Narrow applies the last layer.
func (b *Branch) Narrow(inner gemm.View) gemm.View {
	if b.narrow == nil {
		b.narrow = b.engine.load(len(b.up), b.down)
	}
	return b.engine.project(narrowed, inner, b.narrow...)
}

// Bias returns that of the last layer, or nil, once Narrow has been called.
func (b *Branch) Bias() []float32 { return b.narrow[0].bias }

// EndsInNorm reports whether the last layer's output passes through a norm on its way to the stream.
func (b *Branch) EndsInNorm() bool { return b.after != nil }

// Add adds an output to the stream, from the given token on. It may change the output.
func (b *Branch) Add(from int, out gemm.View) {
	b.engine.addTo(b.stream.Band(from, from+out.Rows), out, b.after)
}

// AddShares adds an expert's output to the rows of its tokens in a sum. It changes the output.
func (b *Branch) AddShares(sum, out gemm.View, shares []Share) {
	b.engine.eachRow(out.Rows, func(i int) {
		activation.Scale(out.Row(i), out.Row(i), shares[i].Weight)
		vec.Add(sum.Row(shares[i].Token), sum.Row(shares[i].Token), out.Row(i))
	})
}
