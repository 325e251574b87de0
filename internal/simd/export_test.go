package simd

import "github.com/narrowfloat/narrow/internal/soft"

const StreamBytes = streamBytes

var Choose = choose

// AllAssembly reports whether every step of a conversion has a kernel.
func AllAssembly(dst, src Operand, m soft.Mode) bool {
	for _, s := range planFor(dst, src, m) {
		if s.kernel == noKernel {
			return false
		}
	}
	return true
}
