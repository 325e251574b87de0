package forward

import (
	"math/rand/v2"
	"runtime"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
)

// past has the keys and values of the tokens that have been written, for every layer, sequence and head.
type past struct {
	length, written  int
	sequences, heads int
	keys, values     []gemm.Packed
}

func newPast(n *Network, sequences, length int) *past {
	count := n.Layers * sequences * n.KeyHeads
	p := &past{length: length, sequences: sequences, heads: n.KeyHeads, keys: make([]gemm.Packed, count), values: make([]gemm.Packed, count)}
	for i := range count {
		p.keys[i].Reset(length, n.HeadWidth)
		p.values[i].Reset(n.HeadWidth, length)
	}
	return p
}

func (p *past) of(layer, sequence, head int) (keys, values *gemm.Packed) {
	i := (layer*p.sequences+sequence)*p.heads + head
	return &p.keys[i], &p.values[i]
}

// A Writing says what text a network is to write, and with how much memory.
type Writing struct {
	Sequences, Length int
	Seed              uint64

	// These two change only the time that it takes. Each new token needs all the weights, so it pays to write many
	// sequences together, and to keep the weights decoded.
	Together     int
	KeepsWeights bool
}

// Write samples a text from a network, at a temperature of 1. Each sequence begins with the StartToken.
func (e *Engine) Write(n *Network, w Writing) Text {
	text := Text{make([]int32, w.Sequences*w.Length), w.Length}
	if w.KeepsWeights {
		e.kept, e.keptValues = map[matrixKey]*matrix{}, map[*model.Stored][]float32{}
		defer func() { e.kept, e.keptValues = nil, nil }()
		if n.IsRemote { // each new token's row would be a request
			e.read(n.embedding)
			e.read(n.positions)
		}
	}
	p := newPast(n, min(w.Together, w.Sequences), w.Length)
	// Left alone, the collector would let each token's garbage pile up until it was as large as all that is kept.
	const collectEvery = 16
	isLarge := int64(p.sequences)*n.PastBytes(w.Length)+n.WeightBytes() > 64<<20
	for first := 0; first < w.Sequences && e.err == nil; first += w.Together {
		count := min(w.Together, w.Sequences-first)
		s, dice := NewStream(Text{make([]int32, count), 1}, n.Hidden), make([]*rand.PCG, count)
		s.past = p
		for i := range count {
			s.IDs[i], dice[i] = int32(n.StartToken), rand.NewPCG(w.Seed, uint64(first+i))
		}
		for p.written = 0; p.written < w.Length && e.err == nil; p.written++ {
			for i, id := range s.IDs {
				text.IDs[(first+i)*w.Length+p.written] = id
			}
			if p.written < w.Length-1 {
				e.Apply(n, s, 0, n.Parts())
				e.sample(n, s, dice)
			}
			if isLarge && p.written%collectEvery == 0 {
				runtime.GC()
			}
		}
	}
	return text
}

// sample replaces each token by the next. A slab takes over the choice with its share of the odds so far,
// which leaves each word its own probability in the end.
func (e *Engine) sample(n *Network, s *Stream, dice []*rand.PCG) {
	softmaxes := make([]Softmax, s.Rows)
	e.Logits(func(token, firstWord int, logits [2][]float32, odds []float32) {
		sum, _ := softmaxes[token].Add(odds, logits[0], firstWord)
		left := float64(float64(dice[token].Uint64()>>11) * 0x1p-53 * softmaxes[token].Sum)
		for i := 0; i < len(odds) && left >= 0 && left < sum; i++ {
			if left -= float64(odds[i]); odds[i] > 0 {
				s.IDs[token] = int32(firstWord + i)
			}
		}
	}, Output{n, s})
}
