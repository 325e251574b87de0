//go:build !(amd64 || arm64) || purego

package simd

import "math"

// Available lists the tiers that this CPU and build can run, the best last.
func Available() []Tier { return []Tier{Scalar} }

func streamingThreshold() int { return math.MaxInt }
