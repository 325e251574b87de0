//go:build !purego

package simd

import "math"

// Available lists the tiers that this CPU and build can run, the best last.
// The NEON kernels keep to ARMv8.0, which Go itself needs.
func Available() []Tier { return []Tier{Scalar, NEON} }

// The NEON kernels have no stores that go around the cache.
func streamingThreshold() int { return math.MaxInt }
