package forward

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// A Text is sequences of one length, one after the other.
type Text struct {
	IDs    []int32
	Length int
}

// Sequences returns how many there are.
func (t Text) Sequences() int { return len(t.IDs) / t.Length }

// A Stream has a row for each token of a text: what the parts of a network have made of it so far.
type Stream struct {
	gemm.View
	Text
	// past is set while a text is being written. Each sequence then has only its newest token here.
	past *past
}

// NewStream returns one that no part has been applied to.
func NewStream(text Text, hidden int) *Stream {
	return &Stream{View: gemm.ViewOf(make([]float32, len(text.IDs)*hidden), len(text.IDs), hidden), Text: text}
}

// A Part is a step of a network: the embedding, then the attention and the MLP of each layer, and then the final norm.
type Part int

// Parts returns how many a network has.
func (n *Network) Parts() Part { return Part(2*n.Layers + 2) }

// Describe returns the kind of a part, and its layer or -1.
func (n *Network) Describe(p Part) (kind string, layer int) {
	switch p {
	case 0:
		return "embedding", -1
	case n.Parts() - 1:
		return "head", -1
	}
	return [2]string{"mlp", "attention"}[p%2], int(p-1) / 2
}

// An Engine runs networks, one call at a time, and reuses its memory. After an error, or once ctx ends, it does nothing.
type Engine struct {
	ctx      context.Context //nolint:containedctx // it lives for one job, and every step would otherwise pass it on
	err      error
	progress parallel.Progress

	workers []worker
	scratch []parallel.Scratch
	buffers [bufferCount][]float32
	slots   []*matrix // for the weights that are in use
	// These have the weights that stay decoded while a text is written, or are nil if each is read again.
	kept       map[matrixKey]*matrix
	keptValues map[*model.Stored][]float32

	turns map[turnsKey]*turns
}

// The buffers that hold a batch of tokens between two steps.
const (
	normed = iota
	widened
	mixed
	narrowed
	rounded
	expertSum
	bufferCount
)

// A worker is the memory of one thread.
type worker struct {
	thread       int
	floats       []float32
	keys, values gemm.Packed
	rounder
}

// NewEngine returns one with so many threads, or one for each core if that is 0.
func NewEngine(ctx context.Context, threads int) *Engine {
	threads = Threads(threads)
	return &Engine{ctx: ctx, workers: make([]worker, threads), scratch: make([]parallel.Scratch, threads), turns: map[turnsKey]*turns{}}
}

// Threads returns how many an engine uses when it is asked for so many.
func Threads(asked int) int {
	if asked <= 0 {
		return runtime.GOMAXPROCS(0)
	}
	return min(asked, 4*runtime.NumCPU())
}

// Err returns the first error.
func (e *Engine) Err() error { return e.err }

// Fail stops the engine, unless err is nil or it has stopped already.
func (e *Engine) Fail(err error) { e.err = cmp.Or(e.err, err) }

// Report has the work from here on shown by a bar, in the units of [Network.Work]. Nil shows nothing.
func (e *Engine) Report(to parallel.Progress) { e.progress = to }

// each calls work for the pieces of 0 to n, on all the threads. A piece has at most step items.
// No result may depend on how the items are divided.
func (e *Engine) each(n, step int, work func(from, to int, w *worker) error) {
	if e.err != nil || n == 0 {
		return
	}
	e.err = parallel.WalkWith(e.ctx, e.scratch[:min(len(e.scratch), (n+step-1)/step)], []parallel.Extent{{Len: int64(n), Step: int64(step)}},
		func(c parallel.Chunk, s *parallel.Scratch) (struct{}, error) {
			i := 0
			for &e.scratch[i] != s {
				i++
			}
			e.workers[i].thread = i
			return struct{}{}, work(int(c.Start), int(c.Start)+c.Len, &e.workers[i])
		}, func(parallel.Chunk, struct{}) {})
}

// Threads returns how many the engine has.
func (e *Engine) Threads() int { return len(e.workers) }

// Each lends the threads to other work. Its first error becomes the engine's.
func (e *Engine) Each(tasks int, work func(task, thread int) error) {
	e.each(tasks, 1, func(task, _ int, w *worker) error { return work(task, w.thread) })
}

// eachRow is each for light work on single rows.
func (e *Engine) eachRow(rows int, work func(i int)) {
	const step = 64
	e.each(rows, step, func(from, to int, _ *worker) error {
		for i := from; i < to; i++ {
			work(i)
		}
		return nil
	})
}

func (e *Engine) buffer(which, rows, cols int) gemm.View {
	return gemm.Resize(&e.buffers[which], rows, cols)
}

func resize(buffer *[]float32, n int) []float32 {
	if cap(*buffer) < n {
		*buffer = make([]float32, n)
	}
	return (*buffer)[:n]
}

// batchRows is how many tokens take a step together: enough to use each weight often, and few enough to stay in a cache.
func batchRows(threads int) int { return min(512*threads, 8192) }

// batches yields the ranges of rows that take a step together. Each is a multiple of unit.
func (e *Engine) batches(rows, unit int) func(yield func(from, to int) bool) {
	return func(yield func(from, to int) bool) {
		step := max(batchRows(len(e.workers))/unit, 1) * unit
		for from := 0; from < rows && e.err == nil && yield(from, min(from+step, rows)); {
			from += step
		}
	}
}

// Run takes a text through all the parts of a network.
func (e *Engine) Run(n *Network, text Text) *Stream {
	s := NewStream(text, n.Hidden)
	e.Apply(n, s, 0, n.Parts())
	return s
}

// Apply takes a stream through the parts from one up to another.
func (e *Engine) Apply(n *Network, s *Stream, from, to Part) {
	for p := from; p < to && e.err == nil; p++ {
		switch {
		case p == 0:
			e.embed(n, s)
		case p == n.Parts()-1:
			e.normalize(s.View, s.View, e.loadNorm(n, n.finalNorm))
		case n.HasExperts(p):
			e.mixExperts(n, p, s)
		default:
			e.Branch(n, p, 0, s).run()
		}
		s.CollectGarbage()
		e.CheckFinite(n, p, s)
	}
}

// CheckFinite fails if a part has left NaN or Inf in a stream.
func (e *Engine) CheckFinite(n *Network, p Part, s *Stream) {
	if e.err != nil || vec.AbsMax(s.Data) <= math.MaxFloat32 {
		return
	}
	kind, i := n.Describe(p)
	if i >= 0 {
		kind = fmt.Sprintf("%s of layer %d", kind, i)
	}
	e.err = fmt.Errorf("%s: the %s gives NaN or Inf; `narrow check` says whether a weight holds one", n.Model.Path, kind)
}

// CollectGarbage is for the end of a part. Beside a large stream, the collector would let each part's little pile up for many layers.
func (s *Stream) CollectGarbage() {
	const large = 1 << 18
	if s.past == nil && len(s.Data) >= large {
		runtime.GC()
	}
}

// start returns the position of each sequence's first row.
func (s *Stream) start() int {
	if s.past == nil {
		return 0
	}
	return s.past.written
}

// Clone returns a stream with the same values.
func (s *Stream) Clone() *Stream {
	clone := *s
	clone.Data = slices.Clone(s.Data)
	return &clone
}

// addTo adds the output of a part to the stream's rows, after a norm unless that is nil.
func (e *Engine) addTo(stream, output gemm.View, after *scaler) {
	e.eachRow(stream.Rows, func(i int) {
		after.apply(output.Row(i), output.Row(i))
		vec.Add(stream.Row(i), stream.Row(i), output.Row(i))
	})
}
