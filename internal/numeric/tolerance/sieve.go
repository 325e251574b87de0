package tolerance

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A Lead is what earlier elements have shown. Later ones that are no worse need only be counted,
// since [Judge.Merge] would drop all else about them. The zero Lead is that of no elements.
type Lead struct {
	steps, abs, rel float64
	hasFirst        bool // all the mismatches that are kept
}

// LeadOf returns the Lead that a tally gives the elements after its own.
func (j *Judge) LeadOf(t *Tally) Lead {
	return Lead{t.WorstSteps.Steps, t.WorstAbs.Abs, t.WorstRel.Rel, len(t.First) == j.keep}
}

func (l Lead) joined(other Lead) Lead {
	return Lead{max(l.steps, other.steps), max(l.abs, other.abs), max(l.rel, other.rel), l.hasFirst || other.hasFirst}
}

// A Sieve is a quick way through the stretches in which there is nothing to do but count. It serves one goroutine.
type Sieve struct {
	judge   *Judge
	lead    Lead
	isStale bool // the kernel has not been told of the lead
	kernel  simd.Sieve
}

// NewSieve returns a Sieve for elements that follow those of a Lead.
func (j *Judge) NewSieve(earlier Lead) Sieve {
	s := Sieve{judge: j, lead: earlier, isStale: true}
	if j.sieve != nil {
		s.kernel = j.sieve.kernel
	}
	return s
}

// sieveTerms are the same for all the Sieves of a Judge.
type sieveTerms struct {
	kernel              simd.Sieve
	widenGot, widenWant *simd.Plan // nil if the kernel takes the elements as they are stored
}

func (j *Judge) prepareSieve() {
	fits := func(t element.Type) bool { return t.IsFloat() && t.Width() <= 32 }
	terms := new(sieveTerms)
	if j.tier >= simd.AVX2 && fits(j.got) && fits(j.want) && terms.kernel.SetBounds(&j.screen) {
		terms.kernel.Got, terms.widenGot = siftedAs(j.got)
		terms.kernel.Want, terms.widenWant = siftedAs(j.want)
		j.sieve = terms
	}
}

// siftedAs returns the format in which the kernel takes a type and, unless that is the type's own, the way there.
func siftedAs(t element.Type) (format uint8, widen *simd.Plan) {
	switch t.Format() {
	case narrow.FormatOf[narrow.BF16]():
		return simd.SiftBF16, nil
	case narrow.FormatOf[narrow.F16]():
		return simd.SiftF16, nil
	case narrow.FormatOf[float32]():
		return simd.SiftF32, nil
	}
	return simd.SiftF32, simd.PlanFor(soft.F32, soft.Format(t.Format()), false, true, &soft.Mode{})
}

// Sift adds the mismatches among n stored pairs to a tally, and returns their sums, with no count of lost values.
// If it fails it changes nothing, and the pairs are for [Compare]. It needs room for 2n values.
func (s *Sieve) Sift(t *Tally, got, want []byte, n int, room []float32) (d simd.Difference, ok bool) {
	j := s.judge
	if j.sieve == nil {
		return d, false
	}
	if s.isStale {
		s.lead = s.lead.joined(j.LeadOf(t))
		screen := j.screen
		screen.WorstSteps, screen.WorstAbs, screen.WorstRel = s.lead.steps, s.lead.abs, s.lead.rel
		s.kernel.SetWorst(&screen)
	}
	got, want = j.widened(room[:n], got, j.sieve.widenGot), j.widened(room[n:2*n], want, j.sieve.widenWant)
	d, mismatches, ok := j.tier.Sift(&s.kernel, got, want, n)
	if s.isStale = !ok || mismatches > 0 && !s.lead.hasFirst; s.isStale {
		return d, false
	}
	t.Mismatches += mismatches
	return d, true
}

// widened returns some elements as the kernel takes them.
func (j *Judge) widened(room []float32, data []byte, widen *simd.Plan) []byte {
	if widen == nil {
		return data
	}
	values := narrow.Cast[byte](room)
	j.tier.Run(widen, values, data, len(room), &soft.Mode{})
	return values
}
