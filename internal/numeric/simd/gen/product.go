package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tileRows is as in package simd.
const tileRows = 6

func productKernels(v isa) {
	v.tileKernel()
	v.transposeKernel()
	v.copyRowsKernel()
}

func (v isa) floats() int { return v.bytes / 4 }

// tileVectors is the number of vectors in a row of a whole tile.
func (v isa) tileVectors() int {
	if v == avx512 {
		return 4
	}
	return 2
}

// A tileShape is what the code for a tile is specialized to.
type tileShape struct {
	rows, vectors int
	partial       bool // the last vector of each row may not be whole
}

// tileKernel has a loop for each shape, since the sums must be in registers.
func (v isa) tileKernel() {
	v.kernel("multiplyTile", "func(p *Tile)", "computes a tile. Without masks, it reads and writes whole vectors of C.")
	tile := Dereference(Param("p"))
	rows, cols := Load(tile.Field("Rows"), GP64()), Load(tile.Field("Cols"), GP64())
	for height := tileRows; height > 0; height-- {
		lower := fmt.Sprint("below", height)
		if height > 1 {
			CMPQ(rows, U8(height))
			JL(LabelRef(lower))
		}
		shapes := []tileShape{{height, v.tileVectors(), false}}
		for vectors := v.tileVectors(); vectors > 0; vectors-- {
			shapes = append(shapes, tileShape{height, vectors, true})
		}
		for _, shape := range shapes {
			least := shape.vectors * v.floats()
			if shape.partial {
				least -= v.floats() - 1
			}
			scope = fmt.Sprintf("rows%dcols%d_", height, least)
			if least > 1 {
				CMPQ(cols, U8(least))
				JL(LabelRef(scope + "narrower"))
			}
			v.multiplyTile(tile, shape, cols)
			if least > 1 {
				Label(scope + "narrower")
			}
		}
		if height > 1 {
			Label(lower)
		}
	}
	scope = ""
}

func (v isa) multiplyTile(tile gotypes.Component, shape tileShape, cols reg.Register) {
	// The unused columns of B may hold subnormals, which are slow on some CPUs, so they are read as zeros.
	var last laneMask
	if shape.partial {
		last = v.firstLanes(cols, (shape.vectors-1)*v.floats())
	}
	isMasked := func(j int) bool { return shape.partial && j == shape.vectors-1 }

	sums := make([]vec, shape.rows*shape.vectors)
	for i := range sums {
		sums[i] = v.zero()
	}
	eachSum := func(visit func(sum vec, at Mem, masked bool)) {
		c, stride := Mem{Base: Load(tile.Field("C").Base(), GP64())}, Load(tile.Field("CStride"), GP64())
		for i, sum := range sums {
			j := i % shape.vectors
			if i > 0 && j == 0 {
				LEAQ(c.Idx(stride, 4), c.Base)
			}
			visit(sum, c.Offset(j*v.bytes), isMasked(j) && v.hasMasks())
		}
	}
	CMPB(address(tile.Field("Resume")), U8(0))
	JE(LabelRef(scope + "start"))
	eachSum(func(sum vec, at Mem, masked bool) {
		if masked {
			VMOVUPS_Z(at, last.register, sum)
		} else {
			VMOVUPS(at, sum)
		}
	})
	Label(scope + "start")

	v.addProducts(tile, shape, sums, func(at Mem, j int) vec {
		if isMasked(j) {
			return last.load(at)
		}
		return v.load(at)
	})
	eachSum(func(sum vec, at Mem, masked bool) {
		if masked {
			last.store(sum, at)
		} else {
			VMOVUPS(sum, at)
		}
	})
	leave()
}

// addProducts emits the loop over k, which counts up to zero from the ends of the rows of A.
func (v isa) addProducts(tile gotypes.Component, shape tileShape, sums []vec, loadWeights func(at Mem, j int) vec) {
	k, stride := Load(tile.Field("Depth"), GP64()), Load(tile.Field("AStride"), GP64())
	a := make([]Mem, shape.rows)
	previous := Mem{Base: Load(tile.Field("A").Base(), GP64())}.Idx(k, 4)
	for i := range a {
		end := Mem{Base: GP64()}
		LEAQ(previous, end.Base)
		a[i], previous = end.Idx(k, 4), end.Idx(stride, 4)
	}
	NEGQ(k)
	b, rowBytes := Mem{Base: Load(tile.Field("B").Base(), GP64())}, v.tileVectors()*v.bytes
	ahead, aheadStep := Mem{Base: Load(tile.Field("Ahead"), GP64())}, Load(tile.Field("AheadStep"), GP64())

	loop := func(label string, steps int, again func(Op)) {
		Label(scope + label)
		for step := range steps {
			weights := make([]vec, shape.vectors)
			for j := range weights {
				weights[j] = loadWeights(b.Offset(step*rowBytes+j*v.bytes), j)
			}
			for i, row := range a {
				x := v.do(VBROADCASTSS, row.Offset(4*step))
				for j, weight := range weights {
					VFMADD231PS(weight, x, sums[i*shape.vectors+j])
				}
			}
		}
		if steps*rowBytes == 256 {
			PREFETCHT1(ahead)
			ADDQ(aheadStep, ahead.Base)
		}
		ADDQ(U32(steps*rowBytes), b.Base)
		ADDQ(U8(steps), k)
		again(LabelRef(scope + label))
	}
	if steps := 256 / rowBytes; steps > 1 && !shape.partial {
		// While it is unrolled, k is ahead by all but one of the steps, so that its sign tells whether they remain.
		shift := func(by int) {
			ADDQ(I8(by), k)
			for i := range a {
				a[i] = a[i].Offset(-4 * by)
			}
		}
		shift(steps - 1)
		JGE(LabelRef(scope + "rest"))
		loop("unrolled", steps, JL)
		Label(scope + "rest")
		shift(1 - steps)
		JE(LabelRef(scope + "done"))
		defer Label(scope + "done")
	}
	loop("loop", 1, JL)
}

func (v isa) copyRowsKernel() {
	v.kernel("copyRows", "func(dst, src *float32, srcStride, n int)", "brings together n rows, each as wide as a whole tile.")
	dst, src, stride := pointer("dst"), pointer("src"), Load(Param("srcStride"), GP64())
	countDown(1, func() {
		for j := range v.tileVectors() {
			VMOVUPS(v.load(src.Offset(j*v.bytes)), dst.Offset(j*v.bytes))
		}
		LEAQ(src.Idx(stride, 4), src.Base)
		ADDQ(U32(v.tileVectors()*v.bytes), dst.Base)
	})
	leave()
}

func (v isa) transposeKernel() {
	v.kernel("transpose", "func(dst *float32, dstStride int, src *float32, srcStride, n int)",
		"transposes n columns of as many rows as a vector has elements. n is a positive multiple of that.")
	dst, src := pointer("dst"), pointer("src")
	dstStride, srcStride := Load(Param("dstStride"), GP64()), Load(Param("srcStride"), GP64())
	countDown(v.floats(), func() {
		row, square := Mem{Base: GP64()}, make([]vec, v.floats())
		MOVQ(src.Base, row.Base)
		for i := range square {
			square[i] = v.load(row)
			LEAQ(row.Idx(srcStride, 4), row.Base)
		}
		for _, column := range v.transposed(square) {
			VMOVUPS(column, dst)
			LEAQ(dst.Idx(dstStride, 4), dst.Base)
		}
		ADDQ(U8(v.bytes), src.Base)
	})
	leave()
}

// transposed turns each 4×4 block within its 128-bit lanes, and then moves the blocks.
func (v isa) transposed(rows []vec) []vec {
	x := append([]vec(nil), rows...)
	for i := 0; i < len(x); i += 4 {
		low01, high01 := v.do(VUNPCKLPS, x[i+1], x[i]), v.do(VUNPCKHPS, x[i+1], x[i])
		low23, high23 := v.do(VUNPCKLPS, x[i+3], x[i+2]), v.do(VUNPCKHPS, x[i+3], x[i+2])
		x[i], x[i+1] = v.do(VUNPCKLPD, low23, low01), v.do(VUNPCKHPD, low23, low01)
		x[i+2], x[i+3] = v.do(VUNPCKLPD, high23, high01), v.do(VUNPCKHPD, high23, high01)
	}
	for apart := 4; apart < len(x); apart *= 2 {
		for i := range x {
			if i&apart == 0 {
				x[i], x[i+apart] = v.evenAndOddLanes(x[i], x[i+apart])
			}
		}
	}
	return x
}

// evenAndOddLanes deals out the 128-bit lanes of a and then b.
func (v isa) evenAndOddLanes(a, b vec) (even, odd vec) {
	if v == avx512 {
		return v.do(VSHUFF32X4, U8(0x88), b, a), v.do(VSHUFF32X4, U8(0xdd), b, a)
	}
	even, odd = v.vec(), v.vec()
	VPERM2F128(U8(0x20), b, a, even)
	VPERM2F128(U8(0x31), b, a, odd)
	return even, odd
}
