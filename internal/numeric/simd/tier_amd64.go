//go:build !purego

package simd

import (
	"math"

	"golang.org/x/sys/cpu"
)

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

func streamingThreshold() int {
	// On Skylake and Cascade Lake servers, one core stores faster through the cache than around it.
	if cpu.X86.HasAVX512F && !cpu.X86.HasAVX512VBMI {
		return math.MaxInt
	}
	return 16 << 20
}
