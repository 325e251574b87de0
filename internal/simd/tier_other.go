//go:build !amd64 || purego

package simd

// Available lists the tiers that this CPU and build can run, the best last.
func Available() []Tier { return []Tier{Scalar} }
