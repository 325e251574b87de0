package calibrate

import (
	"fmt"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow/internal/base/memory"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// A Cost is about what a job that runs the model will take.
type Cost struct {
	Tokens       int
	Memory, Disk int64 // in bytes
	products     float64
	threads      int
}

// writingRoom is the memory that writing a text may take if the calibration needs less. All the layers share it.
const writingRoom = 1 << 30

// CostOf works out that of a plan, with so many trials for its budget, and refuses one that would not fit in memory. It fits the corpus to the memory too.
func CostOf(p *plan.Plan, n *forward.Network, corpus *Corpus, trials, workers int) (Cost, error) {
	c := Cost{Tokens: corpus.Sequences * corpus.Length, threads: forward.Threads(workers)}
	held, whole, head := corpus.HeldOut*corpus.Length, float64(n.Work(0, n.Parts())), float64(n.Work(n.Parts()-1, n.Parts()))
	if trials > 0 {
		tokens := min(c.Tokens, trialTokensOf(&p.Recipe, c.Tokens))
		c.Memory = n.EngineBytes(c.threads, tokens, corpus.Length) + 3*n.StreamBytes(tokens)
		c.products += float64(tokens) * float64(trials) * (whole/2 + 3*head/2)
	}
	if p.Recipe.Calibrate {
		c.addCalibration(newCodes(p, n), n, corpus.Length)
		c.products += float64(held) * (3*whole + head)
	}
	limit := memory.Limit()
	if c.Memory > limit {
		return c, fmt.Errorf("%s: running the model on %s tokens takes about %s of memory, but there is only %s; fewer --tokens or --jobs take less",
			n.Model.Path, humanize.Comma(int64(c.Tokens)), humanize.IBytes(uint64(c.Memory)), humanize.IBytes(uint64(limit)))
	}
	if w := corpus.writing; w != nil {
		room := min(max(c.Memory, writingRoom), limit/2)
		if n.IsRemote {
			room = limit / 2 // its weights must stay
		}
		used, err := score.FitWriting(n, w, room)
		if err != nil {
			return c, err
		}
		// A step with few sequences waits for memory, as if it had more. Decoding the weights costs more still.
		idle := 24
		if !w.KeepsWeights {
			idle = 100
		}
		steps := (w.Sequences + w.Together - 1) / w.Together * w.Length
		c.Memory, c.products = max(c.Memory, used), c.products+whole*float64(steps)*float64(w.Together+idle)
	}
	return c, nil
}

func (c *Cost) addCalibration(codes *Codes, n *forward.Network, length int) {
	const roundingWork = 1500 // the trials of one weight take as long as so many products
	var widest, largest int64
	streams := int64(2)
	for p := forward.Part(1); p < codes.end(); p++ {
		tokens := float64(c.Tokens) * float64(n.BranchesPerToken(p))
		if p < n.Parts()-1 {
			c.products += 2 * float64(c.Tokens) * float64(n.Work(p, p+1))
		}
		if n.HasExperts(p) {
			streams, c.products = 4, c.products+float64(c.Tokens)*float64(n.Work(p, p+1))
		}
		up, down := n.Linears(p, 0)
		for i, group := range [][]forward.Linear{up, down} {
			if !codes.holds(group) {
				continue
			}
			inputs, outputs := float64(group[0].Inputs), 0.0
			for _, l := range group {
				outputs += float64(l.Outputs)
			}
			targets := []float64{inputs, outputs}[i]
			c.products += tokens * inputs * (inputs/2 + targets)
			c.products += float64(n.Branches(p)) * inputs * (inputs*inputs/6 + outputs*(inputs*(2.5-float64(i))+roundingWork))
			largest = max(largest, int64(inputs*(inputs+targets)))
		}
		for _, l := range down {
			widest = max(widest, int64(l.Inputs))
		}
	}
	batch, width := int64(max(batchTokens, length)), max(widest, int64(n.Hidden))
	buffers := 4 * (largest + width*(3*batch+2*stretchRows+6*stretchRows*int64(c.threads)))
	c.Memory = max(c.Memory, streams*n.StreamBytes(c.Tokens)+2*n.EngineBytes(2, int(batch), length)+buffers)
	c.Disk = codes.size + 4*n.StreamBytes(c.Tokens) + 4*widest*int64(c.Tokens)
}

// Time times a small product on this machine, and scales that up. A real job does not keep up such a pace.
func (c Cost) Time() time.Duration {
	const size, pace = 384, 0.6
	var b gemm.Packed
	a, out := gemm.ViewOf(make([]float32, size*size), size, size), gemm.ViewOf(make([]float32, size*size), size, size)
	b.Reset(size, size)
	b.SetRows(0, a)
	best := time.Hour
	for start, runs := time.Now(), 0; runs < 2 || time.Since(start) < 20*time.Millisecond; runs++ {
		before := time.Now()
		gemm.Multiply(out, a, &b, 0, 0)
		best = min(best, time.Since(before))
	}
	threads := float64(min(c.threads, runtime.GOMAXPROCS(0)))
	return time.Duration(min(c.products/(size*size*size)*float64(best)/threads/pace, 1<<62))
}

func trialTokensOf(r *plan.Recipe, all int) int {
	if r.Calibrate {
		return trialTokens
	}
	return all
}
