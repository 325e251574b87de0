package simd

import (
	"encoding/binary"
	"math"
)

// The limits of [Tier.Strided].
const (
	MaxStride   = 16
	StrideSlack = 128 // bytes that must be readable from the place of the last lane of each block on
)

// Ramp sets lane i of each block of dst to the block's start plus i times step.
func (t Tier) Ramp(dst, starts []uint32, step uint32) {
	starts = starts[:len(dst)/LaneBlock]
	if t >= AVX2 {
		t.laneRamp(&dst[0], &starts[0], len(dst), step)
		return
	}
	for block, x := range starts {
		lanes := (*laneBlock)(dst[block*LaneBlock:])
		for i := range lanes {
			lanes[i], x = x, x+step
		}
	}
}

// Strided reads records of one to four little-endian numbers, each of size bytes, from the offsets that [Tier.Ramp] would give
// the lanes. Number i goes to dsts[i]. size is 1, 2 or 4, and stride is a multiple of it; unless there is only one number,
// a record is no longer than the stride. The caller sees to the limits.
func (t Tier) Strided(dsts [][]uint32, memory []byte, starts []uint32, stride uint32, size int) {
	n := len(dsts[0])
	starts = starts[:n/LaneBlock]
	keep := uint32(math.MaxUint32) >> (32 - 8*size)
	if t >= AVX2 {
		var firsts [4]*uint32
		for i, dst := range dsts {
			firsts[i] = &dst[:n][0]
		}
		t.laneStrided(&firsts, &memory[0], &starts[0], n, stride, uint32(size), keep)
		return
	}
	for block, start := range starts {
		for i, dst := range dsts {
			lanes, at := (*laneBlock)(dst[block*LaneBlock:]), start+uint32(i*size)
			for lane := range lanes {
				lanes[lane], at = keep&binary.LittleEndian.Uint32(memory[at:]), at+stride
			}
		}
	}
}
