package tolerance

import (
	"encoding/binary"
	"slices"
)

// Packed is a Tally in about a sixth of the memory, for a caller that keeps one for each tensor of a model.
// It holds the counts, and the index and codes of each difference, as varints.
type Packed []byte

// landmarks returns the differences that are not in First. Each is the zero Difference until one is found.
func (t *Tally) landmarks() [4]*Difference {
	return [...]*Difference{&t.WorstSteps, &t.WorstAbs, &t.WorstRel, &t.firstLone}
}

// Pack returns t in the form that [Judge.Unpack] takes.
func (t *Tally) Pack() Packed {
	p := make(Packed, 0, 256)
	for _, count := range t.counts() {
		p = binary.AppendUvarint(p, uint64(*count))
	}
	for _, d := range t.landmarks() {
		isFound := *d != Difference{}
		p = append(p, byte(bit(isFound)))
		if isFound {
			p = p.withDifference(*d)
		}
	}
	for _, d := range t.First {
		p = p.withDifference(d)
	}
	return slices.Clone(p) // without the spare room
}

func (p Packed) withDifference(d Difference) Packed {
	for _, n := range [...]uint64{uint64(d.Index), d.Got, d.Want} {
		p = binary.AppendUvarint(p, n)
	}
	return p
}

// next removes the first number from p, and returns it.
func (p *Packed) next() uint64 {
	n, size := binary.Uvarint(*p)
	*p = (*p)[size:]
	return n
}

// Unpack returns the Tally that was packed, which must have been one of j's.
func (j *Judge) Unpack(p Packed) (t Tally) {
	for _, count := range t.counts() {
		*count = int64(p.next())
	}
	for _, d := range t.landmarks() {
		if p.next() != 0 {
			*d = j.nextDifference(&p)
		}
	}
	t.First = slices.Grow(t.First, int(min(t.Mismatches, int64(j.keep))))
	for len(p) > 0 {
		t.First = append(t.First, j.nextDifference(&p))
	}
	return t
}

// nextDifference removes the first difference from p, and measures it again from its codes.
func (j *Judge) nextDifference(p *Packed) Difference {
	d := Difference{Index: int64(p.next()), Got: p.next(), Want: p.next()}
	g, w := j.got.Decode(d.Got), j.want.Decode(d.Want)
	if isFinite(g) && isFinite(w) {
		j.measure(&d, g, w)
	} else {
		j.examineNonFinite(new(Tally), &d, g, w)
	}
	return d
}
