package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// dice tells a truncating kernel what to add to the fraction that it drops: nothing, or soft.Key.Draw.
type dice struct {
	random        bool
	counter, salt uint32 // the first element's index plus the low half of the key, and the high half
}

// fixedPoint describes how the kernels read a float32 magnitude as a code of at most 8 bits, with 16 bits of fraction.
type fixedPoint struct {
	normal  uint32 // the smallest normal
	lift    uint32 // added to the bits of a smaller magnitude, makes it a count of 2^-16 steps
	rebias  uint32 // taken from the bits of a larger one, leaves its code and fraction
	shift   uint32 // drops the fraction's bits after the 16th
	certain uint32 // a result is doubtful if either of its words is above the same word here
}

// fit sets p for a format that an encoding fits, and reports whether the kernels can do it.
func (p *fixedPoint) fit(f soft.Format, m soft.Mode) bool {
	l := f.Layout()
	lift := l.Bias - 1 + l.FractionBits + 16
	*p = fixedPoint{
		normal: math.Float32bits(float32(f.MinNormal())), lift: uint32(lift << 23), rebias: uint32((127 - l.Bias) << 23),
		shift: uint32(23 - l.FractionBits - 16),
	}
	// Inf and NaN are left to the twin. So is a random sum that ends in 16 ones, which the bits below might carry over.
	p.certain = (f32Inf-p.rebias)>>p.shift - 1
	if m.Rounding == soft.Stochastic {
		p.certain--
	}
	// Lifted, a float32 subnormal must stay below 1.
	return lift >= 0 && lift < 127
}

// findTruncation returns the kernel that rounds from float32 toward zero or stochastically, and sets the parameters for it.
func (s *step) findTruncation(m soft.Mode) kernel {
	switch {
	case s.to == soft.BF16:
		return truncateToBF16
	case s.dstBits == 8 && s.encoding.fit(s.to, m) && s.fixedPoint.fit(s.to, m):
		return truncateToByte
	}
	return noKernel
}

func (k kernel) truncates() bool { return k == truncateToBF16 || k == truncateToByte }

// truncate does some whole blocks of the n elements, at least one, and returns how many elements that was.
func (t Tier) truncate(s *step, dst, src []byte, n int, m soft.Mode, stream bool) int {
	var d dice
	if m.Rounding == soft.Stochastic {
		key := m.Key()
		d = dice{random: true, counter: uint32(m.Index) + uint32(key), salt: uint32(key >> 32)}
		n = m.WithSameKey(n)
	}
	done := 0
	if whole := n &^ (block - 1); whole > 0 {
		if done = t.callTruncation(s, &dst[:whole*s.dstBits/8][0], &src[:4*whole][0], whole, &d, stream); done == whole {
			return done
		}
	}
	rest := block - done%block
	m.Index += uint64(done)
	s.inGo(dst[done*s.dstBits/8:], src[4*done:], rest, m)
	return done + rest
}
