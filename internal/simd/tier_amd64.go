//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// Available lists the tiers that this CPU and build can run, the best last.
func Available() []Tier {
	x86 := &cpu.X86
	// The cpu package does not report F16C, which came before both of these.
	if !x86.HasAVX2 || !x86.HasFMA {
		return []Tier{Scalar}
	}
	if !x86.HasAVX512F || !x86.HasAVX512BW || !x86.HasAVX512DQ || !x86.HasAVX512VL {
		return []Tier{Scalar, AVX2}
	}
	return []Tier{Scalar, AVX2, AVX512}
}
