package soft

import "math"

// FusedToOdd returns x*y + z rounded to odd, for arguments that float32 can hold.
// Rounding that to float32 or anything narrower equals rounding the exact result once.
func FusedToOdd(x, y, z float64) float64 {
	product := x * y // exact, so it does no harm if the compiler fuses it
	sum := product + z
	fromZ := sum - product
	lost := (product - (sum - fromZ)) + (z - fromZ)
	if lost == 0 || math.IsNaN(lost) {
		return sum
	}
	truncated := math.Float64bits(sum) - bit((lost < 0) != (sum < 0))
	return math.Float64frombits(truncated | 1)
}
