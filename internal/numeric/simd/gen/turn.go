package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// turnedColumns is how many columns the kernels that transpose bytes and words take at a time.
const turnedColumns = 8

func turnKernels(v isa) {
	v.turnKernel("turnWords", 2, func(nextRow func() Mem) vec { return v.inEachLane(nextRow()) })
	// Two rows of bytes, taking turns, move as one row of words.
	v.turnKernel("turnBytes", 1, func(nextRow func() Mem) vec {
		upper := v.do(VPBROADCASTQ, nextRow())
		return v.do(VPUNPCKLBW, v.do(VPBROADCASTQ, nextRow()), upper)
	})
	v.turnNibblesKernel()
	v.evenWordsKernel()
	v.multiplyEachKernel()
	v.scaleNibblesKernel()
}

// turnKernel gives each 128-bit lane a square of 8×8 words, from the rows below those of the lane before.
// No word then has to leave its lane, and each vector ends up with a piece of one column.
func (v isa) turnKernel(name string, size int, eightWords func(nextRow func() Mem) vec) {
	v.kernel(name, "func(dst *byte, dstStride int, src *byte, srcStride, n, cols int)",
		"transposes n rows, which fill whole vectors once they are turned, and a multiple of 8 columns. Strides are in bytes.")
	dst, src, cols := pointer("dst"), pointer("src"), Load(Param("cols"), GP64())
	dstStride, srcStride := Load(Param("dstStride"), GP64()), Load(Param("srcStride"), GP64())
	from, to := Mem{Base: GP64()}, Mem{Base: GP64()}
	Label("columns")
	MOVQ(src.Base, from.Base)
	SUBQ(srcStride, from.Base)
	MOVQ(dst.Base, to.Base)
	countDown(v.bytes/size, func() {
		x := make([]vec, turnedColumns)
		for lane := range v.lanes() {
			for i := range x {
				x[i] = v.withLane(x[i], lane, eightWords(func() Mem {
					ADDQ(srcStride, from.Base)
					return from
				}))
			}
		}
		at := Mem{Base: GP64()}
		MOVQ(to.Base, at.Base)
		for _, column := range v.turnedWords(x) {
			VMOVUPS(column, at)
			PREFETCHT0(at.Idx(dstStride, turnedColumns)) // the CPU does not foresee the step to the next columns
			ADDQ(dstStride, at.Base)
		}
		ADDQ(U8(v.bytes), to.Base)
	})
	ADDQ(U8(turnedColumns*size), src.Base)
	LEAQ(dst.Idx(dstStride, turnedColumns), dst.Base)
	SUBQ(U8(turnedColumns), cols)
	JG(LabelRef("columns"))
	leave()
}

// withLane sets a lane of x from a vector that has the same in all its lanes. For the first lane, x is nil.
func (v isa) withLane(x vec, lane int, from vec) vec {
	switch {
	case lane == 0:
		return from
	case v == avx512:
		VINSERTI32X4(U8(lane), from.AsX(), x, x)
	default:
		VPBLENDD(U8(0xf0), from, x, x)
	}
	return x
}

// turnedWords transposes the 8×8 words in each lane. Three perfect shuffles do that.
func (v isa) turnedWords(x []vec) []vec {
	for range 3 {
		var next []vec
		for i, upper := range x[:len(x)/2] {
			lower := x[i+len(x)/2]
			next = append(next, v.do(VPUNPCKLWD, lower, upper), v.do(VPUNPCKHWD, lower, upper))
		}
		x = next
	}
	return x
}

// turnNibblesKernel has the steps of simd.turnEight.
func (v isa) turnNibblesKernel() {
	v.kernel("turnNibbles", "func(dst *byte, stride int, rows *[8]*byte, n int)", "transposes the squares in n bytes of each row, which fill whole vectors.")
	v.alignSlots(3)
	dst, stride, rows, done := pointer("dst"), Load(Param("stride"), GP64()), pointer("rows"), GP64()
	masks := []Op{v.dwords(0x0f0f0f0f), v.dwords(0x00ff00ff), v.dwords(0x0000ffff)}
	XORQ(done, done)
	countDown(v.bytes, func() {
		x, at := make([]vec, 8), Mem{Base: GP64()}
		for i := range x {
			MOVQ(rows.Offset(8*i), at.Base)
			x[i] = v.load(at.Idx(done, 1))
		}
		for round, mask := range masks {
			apart, shift := 1<<round, U8(4<<round)
			for i := range x {
				if i&apart == 0 {
					difference := v.and(mask, v.xor(x[i+apart], v.do(VPSRLD, shift, x[i])))
					x[i], x[i+apart] = v.xor(x[i], v.do(VPSLLD, shift, difference)), v.xor(x[i+apart], difference)
				}
			}
		}
		LEAQ(dst.Idx(done, 1), at.Base)
		for _, row := range x {
			VMOVUPS(row, at)
			ADDQ(stride, at.Base)
		}
		ADDQ(U8(v.bytes), done)
	})
	leave()
}

func (v isa) evenWordsKernel() {
	v.kernel("evenWords", "func(dst, src *byte, n int)", "keeps the first word of each pair, for n bytes of dst that fill whole vectors.")
	dst, src, low, order := pointer("dst"), pointer("src"), v.dwords(0xffff), v.transposition(v.lanes(), 2)
	countDown(v.bytes, func() {
		first, second := v.and(low, v.load(src)), v.and(low, v.load(src.Offset(v.bytes)))
		VMOVUPS(v.permute(v.do(VPACKUSDW, second, first), order), dst)
		ADDQ(U32(2*v.bytes), src.Base)
		ADDQ(U32(v.bytes), dst.Base)
	})
	leave()
}

func (v isa) multiplyEachKernel() {
	v.kernel("multiplyEach", "func(dst, factors *float32, n int)", "multiplies in place n values that fill whole vectors.")
	dst, factors := pointer("dst"), pointer("factors")
	countDown(v.floats(), func() { v.storeProduct(dst, v.load(dst), factors) })
	leave()
}

func (v isa) scaleNibblesKernel() {
	v.kernel("scaleNibbles", "func(dst *float32, codes *byte, factors *float32, n int, values *[16]float32, shift uint32)",
		"decodes and scales one nibble from each of n bytes, which fill whole vectors of dst.")
	dst, codes, factors, values, low := pointer("dst"), pointer("codes"), pointer("factors"), pointer("values"), XMM()
	VMOVD(Load(Param("shift"), GP32()), low)
	shift := v.do(VPBROADCASTD, low)
	countDown(v.floats(), func() {
		code := v.do(VPSRLVD, shift, v.do(VPMOVZXBD, codes))
		value := v.do(VPERMPS, values, code)
		if v == avx2 { // a vector has only half of the values
			VBLENDVPS(v.do(VPSLLD, U8(28), code), v.do(VPERMPS, values.Offset(v.bytes), code), value, value)
		}
		v.storeProduct(dst, value, factors)
		ADDQ(U8(v.floats()), codes.Base)
	})
	leave()
}

// storeProduct writes x times the next factors, and steps past them.
func (v isa) storeProduct(dst Mem, x vec, factors Mem) {
	VMOVUPS(v.do(VMULPS, factors, x), dst)
	ADDQ(U8(v.bytes), dst.Base)
	ADDQ(U8(v.bytes), factors.Base)
}
