// Package calibrate chooses the codes of a plan's weights by what they do to the model's activations.
//
// It takes a text through the model twice over, a layer at a time: once with the original weights, and once with those
// quantized so far. Each group of linear layers is then rounded by package gptq, toward weights that bring the second
// stream back to the first. The codes go to a file in a [Folder], from which a run writes them in any layout.
package calibrate

import (
	"cmp"
	"context"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/gptq"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/vec"
)

// A Job is what to calibrate, and on what.
type Job struct {
	parallel.Runner
	Plan *plan.Plan
	// Original is the plan's model, and Plain is what the plan makes of that without calibration.
	Original, Plain *forward.Network
	Text            forward.Text
	Folder          *Folder
}

// A side is the original model or the quantized one, part of the way through the text.
type side struct {
	engine *forward.Engine
	stream *forward.Stream
}

type calibration struct {
	Job
	original, quantized side
	codes               *Codes

	moments gptq.Moments
	widest  int // of the moments so far
	workers []worker
	wanted  []float32 // a batch of the outputs that a last layer should give
	tape    *tape
}

// Run calibrates every part that the folder does not hold already. The codes last until the folder is closed.
func (j Job) Run(ctx context.Context) (*Codes, error) {
	c, n := &calibration{Job: j, codes: newCodes(j.Plan, j.Original)}, j.Original
	for _, s := range []*side{&c.original, &c.quantized} {
		*s = side{forward.NewEngine(ctx, j.Workers), forward.NewStream(j.Text, n.Hidden)}
	}
	c.workers = make([]worker, c.quantized.engine.Threads())
	next, err := c.restore()
	if err != nil {
		return nil, err
	}
	if c.tape, err = j.Folder.newTape(); err != nil {
		return nil, err
	}
	defer c.tape.close()

	end := c.codes.end()
	bar := j.BeginSteps("calibrating", int64(len(j.Text.IDs))*n.Work(next, min(end, n.Parts()-1)))
	defer bar.Finish()
	c.quantized.engine.Report(bar)
	for p := next; p < end && c.err() == nil; p++ {
		c.part(p)
		// A layer ends with an even part.
		if err := c.err(); err == nil && p > 0 && (p%2 == 0 || p == end-1) {
			if err := c.save(p + 1); err != nil {
				return nil, err
			}
		}
		c.quantized.stream.CollectGarbage()
	}
	return c.codes, cmp.Or(n.Model.Unchanged(), c.err())
}

func (c *calibration) err() error { return cmp.Or(c.original.engine.Err(), c.quantized.engine.Err()) }

func (c *calibration) part(p forward.Part) {
	n := c.Original
	switch {
	case p == 0:
		c.embed()
	case n.HasExperts(p):
		c.experts(p)
	default:
		c.branch(c.open(p, 0, n.With(p, c.codes.rowsOf), nil), nil)
	}
	c.original.engine.CheckFinite(n, p, c.original.stream)
	c.quantized.engine.CheckFinite(n, p, c.quantized.stream)
}

// embed lets the layers make up for the error of the embedding, unless that has yet to be rounded as the head.
func (c *calibration) embed() {
	n, start := c.Original, c.Plain
	if head, _ := n.Linears(n.Parts()-1, 0); n.HasTiedHead() && c.codes.holds(head) {
		start = n
	}
	c.original.engine.Apply(n, c.original.stream, 0, 1)
	c.quantized.engine.Apply(start, c.quantized.stream, 0, 1)
}

// experts calibrates each on the tokens that the quantized model sends it, which the original may send elsewhere.
func (c *calibration) experts(p forward.Part) {
	n, stream := c.Original, c.quantized.stream
	quantized, sum := n.With(p, c.codes.rowsOf), stream.Clone()
	for expert, shares := range c.quantized.engine.Route(n, p, stream) {
		if c.err() == nil {
			c.branch(c.open(p, expert, quantized, shares), sum)
		}
	}
	c.codes.lendPeaks(n, p)
	c.quantized.stream = sum
	c.original.engine.Apply(n, c.original.stream, p, p+1)
}

// A pair is one branch on both sides.
type pair struct {
	original, quantized *forward.Branch
	up, down            []forward.Linear
	isExpert            bool
	shares              []forward.Share // of an expert
	tokens, batch       int
}

// batchTokens is about how many are summed at a time. The sums depend on it, so it is the same on any number of threads.
const batchTokens = 1024

func (c *calibration) open(p forward.Part, expert int, quantized *forward.Network, shares []forward.Share) *pair {
	b := &pair{
		original:  c.original.engine.Branch(c.Original, p, expert, c.original.stream),
		quantized: c.quantized.engine.Branch(quantized, p, expert, c.quantized.stream),
		isExpert:  c.Original.HasExperts(p), shares: shares,
		tokens: len(c.Text.IDs), batch: max(batchTokens/c.Text.Length, 1) * c.Text.Length,
	}
	if b.up, b.down = c.Original.Linears(p, expert); b.isExpert {
		b.tokens = len(shares)
	}
	return b
}

// eachBatch gives the ranges of a pair's tokens, until something fails.
func (c *calibration) eachBatch(b *pair, work func(from, to int)) {
	for from := 0; from < b.tokens && c.err() == nil; from += b.batch {
		work(from, min(from+b.batch, b.tokens))
	}
}

func (b *pair) inputs(from, to int) (original, quantized gemm.View) {
	if b.isExpert {
		return b.original.InputOf(b.shares[from:to]), b.quantized.InputOf(b.shares[from:to])
	}
	return b.original.Input(from, to), b.quantized.Input(from, to)
}

// branch solves the layers of a pair, and takes the streams through them. An expert's output goes to the sum.
func (c *calibration) branch(b *pair, sum *forward.Stream) {
	c.solveUp(b)
	if b.down == nil {
		return
	}
	c.solveDown(b)
	c.eachBatch(b, func(from, to int) {
		inner, err := c.tape.read(from, to, b.down[0].Inputs)
		c.quantized.engine.Fail(err)
		if out := b.quantized.Narrow(inner); b.isExpert {
			b.quantized.AddShares(sum.View, out, b.shares[from:to])
		} else {
			b.quantized.Add(from, out)
		}
	})
}

// solveUp is for the layers that read the stream. They should give what they do in the original: their weights times its inputs.
func (c *calibration) solveUp(b *pair) {
	if !c.codes.holds(b.up) {
		return
	}
	g, width := group{linears: b.up, aim: atInputs}, b.up[0].Inputs
	if b.down == nil && c.Original.HasTiedHead() {
		g.aim = atWeights // they are the embedding too
	}
	c.moments.Reset(width, width)
	c.eachBatch(b, func(from, to int) {
		original, quantized := b.inputs(from, to)
		g.noteInputs(quantized)
		c.moments.Add(c.quantized.engine, quantized, original)
	})
	c.solve(g)
}

// solveDown is for the layer that writes to the stream. It also takes the original through the branch,
// and leaves the layer's quantized inputs on the tape.
func (c *calibration) solveDown(b *pair) {
	g, isSolved := group{linears: b.down, aim: atOutputs}, c.codes.holds(b.down)
	if isSolved {
		c.moments.Reset(b.down[0].Inputs, b.down[0].Outputs)
	}
	c.eachBatch(b, func(from, to int) {
		original, quantized := b.inputs(from, to)
		out, inner := b.original.Narrow(b.original.Widen(original, from)), b.quantized.Widen(quantized, from)
		c.quantized.engine.Fail(c.tape.write(from, inner))
		if isSolved && c.err() == nil {
			g.noteInputs(inner)
			c.moments.Add(c.quantized.engine, inner, c.wantedOutputs(b, from, out))
		}
		if !b.isExpert {
			b.original.Add(from, out)
		}
	})
	if isSolved {
		c.solve(g)
	}
}

// wantedOutputs returns what the weights of a branch's last layer should give, from what the original's layer gives.
// Where that is added straight to the stream, it should also cancel the error which the stream has gathered.
func (c *calibration) wantedOutputs(b *pair, from int, out gemm.View) gemm.View {
	wanted, bias := gemm.Resize(&c.wanted, out.Rows, out.Cols), b.original.Bias()
	for i := range out.Rows {
		row := wanted.Row(i)
		if clear(row); !b.isExpert && !b.original.EndsInNorm() {
			vec.Sub(row, c.original.stream.Row(from+i), c.quantized.stream.Row(from+i))
		}
		if vec.Add(row, row, out.Row(i)); bias != nil {
			vec.Sub(row, row, bias)
		}
	}
	return wanted
}
