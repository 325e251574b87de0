package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/narrowfloat/narrow/internal/numeric/simd/gen/ggml"
)

func ggmlKernels(v isa) {
	v.kernel("decodeGGML", "func(dst *float32, src *byte, n int, kernel uint8, stream bool) bool",
		"decodes whole blocks of one of ggmlTypes, and reports whether their scales are finite.")
	variants(Param("kernel"), 0, ggml.Names(), func(i int) {
		t := &ggml.Types[i]
		dst, src, stream, codes := pointer("dst"), pointer("src"), flagParam("stream"), runReader(t)
		carries := GP32()
		XORL(carries, carries)
		countDown(t.Len, func() {
			prefetch(src, t.Size)
			for _, offset := range t.Halves() {
				exponent := GP32()
				MOVWLZX(src.Offset(offset), exponent)
				ANDL(U32(ggml.Exponent), exponent)
				ADDL(U32(ggml.Carry-ggml.Exponent), exponent)
				ORL(exponent, carries)
			}
			v.decodeBlock(t, dst, src, stream, codes)
			ADDQ(U32(t.Size), src.Base)
		})
		areFinite := GP8()
		TESTL(U32(ggml.Carry), carries)
		SETEQ(areFinite)
		Store(areFinite, ReturnIndex(0))
		leave()
	})
}

func (v isa) decodeBlock(t *ggml.Type, dst, src Mem, stream reg.Register, codes func(src Mem, run int) vec) {
	half := func(offset int) vec {
		words := v.half()
		VPBROADCASTW(src.Offset(offset), words)
		return v.do(VCVTPH2PS, words)
	}
	var d, m, scale, minimum vec
	if d = half(t.D); t.M != 0 {
		m = half(t.M)
	}
	outer := scope
	var output []vec
	for run := range t.Len / ggml.RunLen {
		if group := run * ggml.RunLen / t.GroupLen; run*ggml.RunLen%t.GroupLen == 0 {
			if scale = d; t.Scale != nil {
				scale = v.do(VMULPS, d, v.numberAt(src, t.Scale(group)))
			}
			if t.Minimum != nil {
				minimum = v.do(VMULPS, m, v.numberAt(src, t.Minimum(group)))
			}
		}
		for _, x := range v.floatsOfBytes(codes(src, run)) {
			// Each product is exact, so these round only as the twins do.
			switch {
			case t.Minimum != nil:
				VFMSUB213PS(minimum, scale, x)
			case t.M != 0:
				VFMADD213PS(m, scale, x)
			default:
				VMULPS(scale, x, x)
			}
			output = append(output, x)
		}
		if run%2 == 1 {
			scope = fmt.Sprint(outer, "run", run, "_")
			storeAndAdvance(dst, stream, output)
			scope, output = outer, nil
		}
	}
}

// floatsOfBytes converts 16 signed bytes.
func (v isa) floatsOfBytes(x vec) []vec {
	floats := []vec{v.do(VCVTDQ2PS, v.do(VPMOVSXBD, x))}
	if v == avx2 {
		VPUNPCKHQDQ(x, x, x)
		floats = append(floats, v.do(VCVTDQ2PS, v.do(VPMOVSXBD, x)))
	}
	return floats
}

// numberAt returns a number of the block at src, as a float in every lane.
func (v isa) numberAt(src Mem, n ggml.Number) vec {
	var sum reg.GPVirtual
	place := 0
	for _, piece := range n.Pieces {
		bits := GP32()
		if piece.Width == 8 {
			MOVBLSX(src.Offset(piece.Offset), bits)
		} else {
			MOVBLZX(src.Offset(piece.Offset), bits)
			ANDL(U32((1<<piece.Width-1)<<piece.Shift), bits)
		}
		if piece.Shift > place {
			SHRL(U8(piece.Shift-place), bits)
		} else if piece.Shift < place {
			SHLL(U8(place-piece.Shift), bits)
		}
		if sum != nil {
			ORL(sum, bits)
		}
		sum, place = bits, place+piece.Width
	}
	if n.Less != 0 {
		SUBL(U8(n.Less), sum)
	}
	if v == avx512 {
		return v.do(VCVTDQ2PS, v.do(VPBROADCASTD, sum))
	}
	low := XMM()
	VMOVD(sum, low)
	return v.do(VCVTDQ2PS, v.do(VPBROADCASTD, low))
}

// runReader returns a step that gives the codes of a run, as 16 signed bytes.
func runReader(t *ggml.Type) func(src Mem, run int) vec {
	each := func(x int) Mem { return avx2.everyLane(8, uint64(x)) }
	var levels, byteOfLane Op
	if t.IsNonLinear {
		levels = avx2.literal("nonLinear", 1, func(i int) int { return ggml.NonLinear[i%16] & 0xff })
	}
	if t.Fifths != 0 {
		byteOfLane = avx2.literal("byteOfLane", 1, func(i int) int { return i / 8 })
	}
	return func(src Mem, run int) vec {
		var codes vec
		n, place := t.Code(run), 0
		for _, piece := range n.Pieces {
			bits := XMM()
			VMOVDQU(src.Offset(piece.Offset), bits)
			if piece.Shift > place {
				VPSRLW(U8(piece.Shift-place), bits, bits)
			} else if piece.Shift < place {
				VPSLLW(U8(place-piece.Shift), bits, bits)
			}
			VPAND(each((1<<piece.Width-1)<<place), bits, bits)
			if codes != nil {
				VPOR(codes, bits, bits)
			}
			codes, place = bits, place+piece.Width
		}
		if t.Fifths != 0 {
			bits, bitOfLane := XMM(), avx2.everyLane(64, 0x8040201008040201)
			VPBROADCASTW(src.Offset(t.Fifths+2*run), bits)
			VPSHUFB(byteOfLane, bits, bits)
			VPAND(bitOfLane, bits, bits)
			VPCMPEQB(bitOfLane, bits, bits)
			VPAND(each(16), bits, bits)
			VPOR(bits, codes, codes)
		}
		if n.Less != 0 {
			VPSUBB(each(n.Less), codes, codes)
		}
		if t.IsNonLinear {
			table := XMM()
			VMOVDQU(levels, table)
			VPSHUFB(codes, table, codes)
		}
		return codes
	}
}
