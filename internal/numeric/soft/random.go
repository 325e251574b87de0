package soft

// Key holds the part of stochastic rounding's state that 2^32 elements share.
type Key uint64

// Key returns the key for m.Seed and the high half of m.Index.
func (m Mode) Key() Key { return Key(mix(mix(m.Seed) + m.Index>>32)) }

// WithSameKey returns how many of n elements, from m.Index on, have the key of the first.
func (m Mode) WithSameKey(n int) int { return int(min(uint64(n), 1<<32-m.Index&(1<<32-1))) }

// Draw returns the random number for the low half of an index.
// It keeps to 32-bit arithmetic, so that vector lanes can do the same.
func (k Key) Draw(index uint32) uint32 {
	x := index + uint32(k)
	x = (x ^ x>>16) * 0x7feb352d
	x = (x ^ x>>15 ^ uint32(k>>32)) * 0x846ca68b
	return x ^ x>>16
}

// mix is one step of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
