package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func nibbleKernels(v isa) {
	const signature = "func(dst, src *byte, n int, stream bool)"

	v.kernel("packNibbles", signature, "puts two 4-bit codes in each byte, the first in the low half.")
	weights := v.words(16<<8 | 1)
	v.eachBlock(8, func(src Mem) []vec {
		return []vec{v.lowBytes(v.do(VPMADDUBSW, weights, v.load(src)))}
	})

	v.kernel("unpackNibbles", signature, "gives each 4-bit code a byte of its own.")
	nibbles := v.octets(0x0f)
	v.eachBlock(4, func(src Mem) []vec {
		pairs := v.do(VPMOVZXBW, src)
		return []vec{v.and(nibbles, v.or(v.do(VPSLLW, U8(4), pairs), pairs))}
	})
}

// lowBytes returns half a vector, with a byte for each word of x. The words must be below 256.
func (v isa) lowBytes(x vec) vec {
	packed := v.half()
	if v == avx512 {
		VPMOVWB(x, packed)
	} else {
		VEXTRACTI128(U8(1), x, packed)
		VPACKUSWB(packed, x.AsX(), packed)
	}
	return packed
}
