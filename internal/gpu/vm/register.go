package vm

import (
	"math/bits"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A register has a word for each lane, and another in high if it is wide.
type register struct {
	low, high []uint32

	// same says that all the lanes that matter have one value. It is in the first block of them.
	same bool

	form form // inLanes if it is the same
	ramp ramp
}

// alignedWords returns words that start a cache line.
func alignedWords(n int) []uint32 {
	words := make([]uint32, n+15)
	skip := int(-uintptr(unsafe.Pointer(&words[0])) % 64 / 4)
	return words[skip : skip+n : skip+n]
}

func newRegister(lanes int, wide bool) register {
	r := register{low: alignedWords(lanes)}
	if wide {
		r.high = alignedWords(lanes)
	} else if lanes > simd.LaneBlock {
		r.ramp.starts = alignedWords(roundUp(lanes/simd.LaneBlock, simd.LaneBlock))
	}
	return r
}

func (r *register) at(lane int) uint64 {
	if r.same {
		lane = 0
	}
	if r.high == nil {
		return uint64(r.low[lane])
	}
	return uint64(r.low[lane]) | uint64(r.high[lane])<<32
}

func (r *register) set(lane int, x uint64) {
	if r.low[lane] = uint32(x); r.high != nil {
		r.high[lane] = uint32(x >> 32)
	}
}

func (r *register) setSame(x uint64) {
	r.same, r.form = true, inLanes
	if fillBlock(r.low, uint32(x)); r.high != nil {
		fillBlock(r.high, uint32(x>>32))
	}
}

func fillBlock(words []uint32, x uint32) {
	four := [4]uint32{x, x, x, x}
	*(*[4][4]uint32)(unsafe.Pointer((*[simd.LaneBlock]uint32)(words))) = [4][4]uint32{four, four, four, four}
}

// plane returns the low words of r, or the high ones.
func (r *register) plane(i int) []uint32 {
	if i == 0 {
		return r.low
	}
	return r.high
}

func (r *register) planes() int {
	if r.high == nil {
		return 1
	}
	return 2
}

// A mask has a bit for each lane.
type mask []uint64

func (k mask) has(lane int) bool { return k[lane>>6]>>(lane&63)&1 != 0 }

// A selection is some lanes, of which there is at least one.
type selection struct {
	mask
	from, to     int // they lie between these multiples of 64
	first, count int
	list         []uint16 // nil until it is needed
}

// measure brings s up to date with its mask, and reports whether that has any lanes.
func (s *selection) measure() bool {
	s.count, s.list = 0, nil
	for w, word := range s.mask {
		if word == 0 {
			continue
		}
		if s.count == 0 {
			s.from, s.first = 64*w, 64*w+bits.TrailingZeros64(word)
		}
		s.to, s.count = 64*w+64, s.count+bits.OnesCount64(word)
	}
	return s.count > 0
}

// unbroken reports whether the lanes are consecutive.
func (s *selection) unbroken() bool {
	return s.to-bits.LeadingZeros64(s.mask[s.to/64-1])-s.first == s.count
}

// of returns what a kernel takes for one plane of r: a block that it repeats, or the stretch that has the lanes.
func (s *selection) of(r *register, plane int) []uint32 {
	if r.same {
		return r.plane(plane)[:simd.LaneBlock]
	}
	return r.plane(plane)[s.from:s.to]
}

func (s *selection) words() []uint64 { return s.mask[s.from/64 : s.to/64] }
