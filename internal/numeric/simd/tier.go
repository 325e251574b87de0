// Package simd holds the fast kernels. Each exists in plain Go and in assembly
// for some tiers, and all its forms give the same bits.
package simd

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// Tier is a level of the instruction set. Kernels are its methods.
type Tier uint8

// Each tier may use the kernels of those before it on the same architecture.
// Kernels that all tiers have lie behind t != Scalar. Those that only x86 has lie
// behind t >= AVX2, so that NEON takes their Go twins.
const (
	Scalar Tier = iota
	NEON
	AVX2
	AVX512
)

var tierNames = []string{"scalar", "neon", "avx2", "avx512"}

func (t Tier) String() string { return tierNames[t] }

var chosen, choiceError = choose(os.Getenv("NARROW_SIMD"), Available())

// Active is the best tier that the CPU has and NARROW_SIMD allows.
var Active = chosen

// EnvError returns an error if NARROW_SIMD names no tier, and so is ignored.
func EnvError() error { return choiceError }

func choose(limit string, available []Tier) (Tier, error) {
	best := available[len(available)-1]
	if limit == "" {
		return best, nil
	}
	index := slices.Index(tierNames, strings.ToLower(limit))
	if index < 0 {
		return best, fmt.Errorf("NARROW_SIMD is %.40q; want one of %s", limit, strings.Join(tierNames, ", "))
	}
	for _, t := range available {
		if t <= Tier(index) {
			best = t
		}
	}
	return best, nil
}
