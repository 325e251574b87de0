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
