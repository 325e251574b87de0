// Package exactsum sums products of floating-point numbers with no error, and rounds the result once.
package exactsum

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

const (
	// digitBits is the size of the pieces that a value is cut into. One holds a float32, and three a float64.
	digitBits = 24
	// batch is how many products of two digits an int64 can add.
	batch = 1 << (62 - 2*digitBits)
	// lowestBit is the exponent of the last bit of a float64.
	lowestBit = -1074
	// places is the number of exponents that a digit may have.
	places = 1024 - lowestBit + 2*digitBits
)

// A digit is value × 2^(place + lowestBit).
type digit struct{ value, place int32 }

// A Vector is a row of values, ready for dot products. The zero Vector is empty.
type Vector struct {
	values          []float64
	digits          [3][]digit // a value is the sum of its digits
	used            int        // how many of the three any value needs
	lowest, highest int32      // the places of the digits
	finite          bool
}

// Set makes v stand for values, which it keeps and does not change.
func (v *Vector) Set(values []float64) {
	v.values, v.used, v.lowest, v.highest, v.finite = values, 0, places, 0, true
	for i, x := range values {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			v.finite = false
			continue
		}
		parts := soft.F64.Split(math.Float64bits(x))
		spare := bits.TrailingZeros64(parts.Significand)
		rest, place := parts.Significand>>spare, int32(parts.Exponent-52+spare-lowestBit)
		for d := 0; rest != 0; d, rest, place = d+1, rest>>digitBits, place+digitBits {
			if d == v.used {
				v.digits[d], v.used = append(v.digits[d][:0], make([]digit, len(values))...), d+1
			}
			value := int32(rest & (1<<digitBits - 1))
			if parts.Negative {
				value = -value
			}
			v.digits[d][i] = digit{value, place}
			v.lowest, v.highest = min(v.lowest, place), max(v.highest, place)
		}
	}
}

// A Sum is an exact total. The zero Sum is 0. It must not be copied.
type Sum struct {
	total    big.Int // times 2^exponent
	exponent int
	special  float64 // the sum of the terms that are Inf or NaN

	bins       [2 * places]int64 // products of digits, by the sum of their places
	part, word big.Int
}

// Reset makes the sum c.
func (s *Sum) Reset(c float64) {
	s.total.SetInt64(0)
	if s.special = 0; math.IsNaN(c) || math.IsInf(c, 0) {
		s.special = c
		return
	}
	fraction, exponent := math.Frexp(c)
	s.add(s.part.SetInt64(int64(fraction*(1<<53))), exponent-53)
}

// AddDot adds the dot product of two vectors of one length.
func (s *Sum) AddDot(a, b *Vector) {
	if !a.finite || !b.finite {
		for k, x := range a.values {
			if y := b.values[k]; math.IsNaN(x-x) || math.IsNaN(y-y) {
				s.special += x * y
			}
		}
		return
	}
	for _, x := range a.digits[:a.used] {
		for _, y := range b.digits[:b.used] {
			for k := 0; k < len(x); k += batch {
				end := min(k+batch, len(x))
				s.fillBins(x[k:end], y[k:end])
				s.emptyBins(int(a.lowest+b.lowest), int(a.highest+b.highest))
			}
		}
	}
}

func (s *Sum) fillBins(a, b []digit) {
	for k, x := range a {
		s.bins[x.place+b[k].place] += int64(x.value) * int64(b[k].value)
	}
}

// emptyBins moves the bins from lowest to highest into the total. Any others hold zero.
func (s *Sum) emptyBins(lowest, highest int) {
	// Going up a bit at a time leaves the sum's binary digits behind, and they are added a word at a time.
	const wordBits = 62
	var carry int64
	for start := lowest; start <= highest; start += wordBits {
		var word int64
		end := min(start+wordBits, highest+1)
		for i, bin := range s.bins[start:end] {
			carry += bin
			word, carry = word|carry&1<<i, carry>>1
		}
		clear(s.bins[start:end])
		s.add(s.word.SetInt64(word), start+2*lowestBit)
	}
	s.add(s.word.SetInt64(carry), highest+1+2*lowestBit)
}

// add adds x × 2^exponent, and may change x.
func (s *Sum) add(x *big.Int, exponent int) {
	switch {
	case x.Sign() == 0:
		return
	case s.total.Sign() == 0:
		s.exponent = exponent
	case exponent < s.exponent:
		s.total.Lsh(&s.total, uint(s.exponent-exponent))
		s.exponent = exponent
	}
	s.total.Add(&s.total, x.Lsh(x, uint(exponent-s.exponent)))
}

// Round returns the code of the sum in f. A sum of zero is +0, and a NaN is positive.
func (s *Sum) Round(f soft.Format, m soft.Mode) uint64 {
	var code uint64
	switch {
	case math.IsNaN(s.special):
		code, _ = f.Encode(math.NaN(), m)
	case s.special != 0:
		code, _ = f.Encode(s.special, m)
	default:
		dropped := uint(max(s.total.BitLen()-64, 0))
		top := s.part.Rsh(s.part.Abs(&s.total), dropped).Uint64()
		code, _ = f.Round(s.total.Sign() < 0, top, s.exponent+int(dropped), s.total.TrailingZeroBits() < dropped, m)
	}
	return code
}
