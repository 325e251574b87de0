package simd

import "github.com/narrowfloat/narrow/internal/numeric/soft"

var Choose = choose

// Tests take the streaming path from this size up, whatever the CPU.
func init() { streamBytes = 8 << 10 }

// AllAssembly reports whether every step of a conversion has a kernel.
func AllAssembly(dst, src Operand, m soft.Mode) bool {
	for _, s := range PlanFor(dst.Format, src.Format, dst.Packed, src.Packed, &m).steps {
		if s.kernel == noKernel {
			return false
		}
	}
	return true
}

// Estimate returns the code that the estimates prove for each block of NVFP4, or 0.
func (t Tier) Estimate(s *Search, guesses []byte, peaks []uint32, x []float32) []byte {
	winners := make([]byte, len(guesses))
	t.estimate(s, &winners[0], &guesses[0], &peaks[0], &x[0], len(guesses), stepsInUnit/s.Unit)
	return winners
}

// Largest returns the value of the largest element.
func (c *Codec) Largest() float32 { return c.grid.largest }
