package forward

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/portable"
)

// slabWords is how much of the vocabulary is done at once. Sums depend on it, so it is the same for any number of threads.
const slabWords = 2048

// An Output is a stream that has been through all the parts of a network.
type Output struct {
	*Network
	*Stream
}

// Logits applies the heads of one or two outputs of one text, to a slab of the vocabulary at a time, and stores nothing.
// Visit gets each token's logits for the words from firstWord on, and may change them. Calls for different tokens
// may overlap, and those for one token come in order.
func (e *Engine) Logits(visit func(token, firstWord int, logits [2][]float32, room []float32), outputs ...Output) {
	for first := 0; first < outputs[0].Vocabulary && e.err == nil; first += slabWords {
		var heads [2]*matrix
		for i, o := range outputs {
			heads[i] = e.loadRows(i, o.head, first, min(first+slabWords, o.Vocabulary))
		}
		for from, to := range e.batches(outputs[0].Rows, 1) {
			var slabs [2]gemm.View
			for i, o := range outputs {
				slabs[i] = e.project([2]int{widened, mixed}[i], o.Band(from, to), heads[i])
			}
			e.each(to-from, 16, func(top, bottom int, w *worker) error {
				for row := top; row < bottom; row++ {
					var logits [2][]float32
					for i, o := range outputs {
						if logits[i] = slabs[i].Row(row); o.logitCap != 0 {
							activation.Tanh(logits[i], logits[i], 1/o.logitCap, o.logitCap)
						}
					}
					visit(from+row, first, logits, resize(&w.floats, len(logits[0])))
				}
				return nil
			})
		}
	}
}

// A Softmax is built from one token's logits, a slab at a time. The zero value has seen none.
type Softmax struct {
	Peak float32 // the largest logit
	Best int32   // the first word that has it
	Sum  float64 // of exp(logit − Peak)
}

// Add takes in a slab, and sets odds to exp(logit − Peak) under the new Peak. It returns the sum of those,
// and the factor that brings earlier odds to the new Peak.
func (s *Softmax) Add(odds, logits []float32, firstWord int) (sum, factor float64) {
	factor = 1
	if peak := activation.Max(logits); firstWord == 0 || peak > s.Peak {
		if firstWord > 0 {
			factor = portable.Exp(float64(s.Peak) - float64(peak))
		}
		s.Peak, s.Best = peak, int32(firstWord+slices.Index(logits, peak))
	}
	sum = float64(activation.Exp(odds, logits, s.Peak, 1))
	s.Sum = float64(s.Sum*factor) + sum
	return sum, factor
}

// LogTotal returns what is subtracted from a logit to give a log-probability. It is NaN if a logit was not finite.
func (s *Softmax) LogTotal() float64 {
	if !(s.Sum >= 1 && s.Sum <= math.MaxFloat32) {
		return math.NaN()
	}
	return float64(s.Peak) + portable.Log(s.Sum)
}
