package score

import (
	"fmt"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/numeric/portable"
	"github.com/narrowfloat/narrow/vec"
)

// A position is what the model and its original predict after one token. Arrays have them in that order.
type position struct {
	softmax [2]forward.Softmax
	next    [2]float32 // the logit of the token that does follow
	// gap is the sum over the words of the original's odds, times how much its logit is above the model's.
	gap float64
}

// add takes in a slab of logits, and overwrites the original's. Odds is room for as many.
func (p *position) add(logits [2][]float32, odds []float32, firstWord, nextWord int) {
	if next := nextWord - firstWord; next >= 0 && next < len(odds) {
		p.next = [2]float32{logits[0][next], logits[1][next]}
	}
	p.softmax[0].Add(odds, logits[0], firstWord)
	_, factor := p.softmax[1].Add(odds, logits[1], firstWord)
	vec.Sub(logits[1], logits[1], logits[0])
	p.gap = float64(p.gap*factor) + float64(vec.Dot(odds, logits[1]))
}

// kl returns KL(original ‖ model). With p = odds ÷ Sum and log p = logit − LogTotal, that needs only one pass.
func (p *position) kl() float64 {
	return max(p.gap/p.softmax[1].Sum-(p.softmax[1].LogTotal()-p.softmax[0].LogTotal()), 0)
}

func (r *Reference) compare(scored, original forward.Output) ([]position, error) {
	positions, ids := make([]position, len(original.IDs)), original.IDs
	r.engine.Logits(func(token, firstWord int, logits [2][]float32, odds []float32) {
		positions[token].add(logits, odds, firstWord, int(ids[(token+1)%len(ids)]))
	}, scored, original)
	if err := r.engine.Err(); err != nil {
		return nil, err
	}
	for _, p := range positions {
		if kl := p.kl(); math.IsNaN(kl) || math.IsInf(kl, 0) {
			culprit := scored
			if math.IsNaN(p.softmax[1].LogTotal()) {
				culprit = original
			}
			return nil, fmt.Errorf("%s: the head gives NaN or Inf; `narrow check` says whether a weight holds one", culprit.Model.Path)
		}
	}
	return positions, nil
}

// A Result says how far a model's predictions are from its original's.
type Result struct {
	// KL is the mean of KL(original ‖ model) over every position, in nats. KLP99 is that of the worst position in 100.
	KL, KLStdErr, KLP99 float64
	// Top1 is the fraction of positions at which both find the same token most likely.
	Top1                           float64
	Perplexity, OriginalPerplexity float64

	Tokens, Sequences int
	Source            Source
	// Activations lists the ways in which the model's were quantized.
	Activations []string
}

func summarize(positions []position, length int) *Result {
	r := &Result{Tokens: len(positions), Sequences: len(positions) / length}
	kls := make([]float64, len(positions))
	var surprise [2]float64
	for i, p := range positions {
		if kls[i] = p.kl(); p.softmax[0].Best == p.softmax[1].Best {
			r.Top1++
		}
		for side := 0; side < 2 && i%length < length-1; side++ {
			surprise[side] += p.softmax[side].LogTotal() - float64(p.next[side])
		}
	}
	predicted := float64(r.Tokens - r.Sequences)
	r.Perplexity, r.OriginalPerplexity = portable.Exp(surprise[0]/predicted), portable.Exp(surprise[1]/predicted)
	r.KL, r.KLStdErr, r.Top1 = mean(kls), standardError(kls, r.Sequences), r.Top1/float64(r.Tokens)
	slices.Sort(kls)
	r.KLP99 = kls[(99*int64(len(kls))-1)/100]
	return r
}

func mean(values []float64) (sum float64) {
	for _, x := range values {
		sum += x
	}
	return sum / float64(len(values))
}

// standardError goes by the means of whole sequences, since neighbouring positions are alike.
// Where the sequences are too few to show a spread, it goes by stretches of them.
func standardError(values []float64, sequences int) float64 {
	const fewest = 16
	count, overall := int64(min(max(sequences, fewest), len(values))), mean(values)
	var squares float64
	for i := range count {
		deviation := mean(values[i*int64(len(values))/count:(i+1)*int64(len(values))/count]) - overall
		squares += float64(deviation * deviation)
	}
	return math.Sqrt(squares / float64(count*(count-1)))
}
