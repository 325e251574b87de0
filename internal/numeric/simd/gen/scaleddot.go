package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// productLanes is the length of simd.Products.
const productLanes = 32

func scaledDotKernels(v isa) {
	scaledDotKernel(v)
	mxfp4Kernel(v)
}

func scaledDotKernel(v isa) {
	v.kernel("scaledDot", "func(p *Products, src *byte, x *float32, n int, c *Codec, f *cursor) float32",
		"adds to p the products of n scaled elements with x, and returns its total.")
	c := Dereference(Param("c"))
	eachPacking(c, func(p packing) {
		v.alignSlots(24)
		lanes, src, x, decode := pointer("p"), pointer("src"), pointer("x"), v.scaledDecoder(p, c)
		sums := make([]vec, 4*productLanes/v.bytes)
		for i := range sums {
			sums[i] = v.load(lanes.Offset(i * v.bytes))
		}
		countDown(v.bytes, func() {
			prefetch(src.Offset(v.extraDistanceOfRows()), 1)
			for i, weights := range decode(src) {
				VFMADD231PS(x.Offset(i*v.bytes), weights, sums[i%len(sums)])
			}
			ADDQ(U32(v.bytes*p.bits()/8), src.Base)
			ADDQ(U32(4*v.bytes), x.Base)
		})
		for i, sum := range sums {
			VMOVUPS(sum, lanes.Offset(i*v.bytes))
		}
		VMOVSS(v.total(sums, 0), address(ReturnIndex(0)))
		leave()
	})
}

// total folds the lanes of a sum as Products.total does. It overwrites them.
// The place of a lane is its index with the low four bits rotated to the left.
func (v isa) total(sums []vec, rotation int) reg.Register {
	for _, bit := range []int{4, (3 + rotation) % 4, (2 + rotation) % 4, (1 + rotation) % 4, rotation} {
		apart := 4 << bit // in bytes
		if apart >= v.bytes {
			for i := range len(sums) / 2 {
				VADDPS(sums[i+len(sums)/2], sums[i], sums[i])
			}
			sums = sums[:len(sums)/2]
			continue
		}
		for _, sum := range sums {
			VADDPS(v.swapped(sum, apart), sum, sum)
		}
	}
	return sums[0].AsX()
}

// swapped returns x with each run of the given bytes in the place of its neighbour.
func (v isa) swapped(x vec, bytes int) vec {
	switch {
	case bytes < 16:
		return v.do(VPSHUFD, map[int]U8{4: 0xb1, 8: 0x4e}[bytes], x)
	case v == avx512:
		return v.do(VSHUFF32X4, map[int]U8{16: 0xb1, 32: 0x4e}[bytes], x, x)
	}
	return v.do(VPERMQ, U8(0x4e), x)
}

// mxfp4Kernel spends nothing on scales, which only choose a table, nor on putting the weights in order.
func mxfp4Kernel(v isa) {
	v.kernel("dotMXFP4", "func(dst *float32, elements, scales *byte, rows, apart int, x *float32, n int, tables *byte)",
		"sets dst[r] and dst[apart+r] for each r below rows. A row has n blocks, and x is shuffled for this tier.")
	type row struct{ dst, elements, scales Mem }
	first := row{pointer("dst"), pointer("elements"), pointer("scales")}
	rowsApart, blocksApart := Load(Param("apart"), GP64()), Load(Param("n"), GP64())
	IMULQ(rowsApart, blocksApart)
	bytesApart := GP64()
	IMUL3Q(U8(16), blocksApart, bytesApart)
	pair := []row{first, {first.dst.Idx(rowsApart, 4), first.elements.Idx(bytesApart, 1), first.scales.Idx(blocksApart, 1)}}
	tables, left := pointer("tables"), Load(Param("rows"), GP64())
	decode, rotation := v.mxfp4Decoder()

	Label("row")
	var sums [2][]vec
	for r := range sums {
		for range 4 * productLanes / v.bytes {
			sums[r] = append(sums[r], v.zero())
		}
	}
	x := pointer("x")
	countDown(1, func() {
		factors := make([]Op, len(sums[0]))
		for i := range factors {
			factors[i] = x.Offset(i * v.bytes)
			if v == avx512 { // it has the registers to load them once for both rows
				factors[i] = v.load(factors[i])
			}
		}
		for r, row := range pair {
			prefetch(row.elements.Offset(v.extraDistanceOfRows()), 1)
			code := GP64()
			MOVBQZX(row.scales, code)
			SHLQ(U8(map[isa]int{avx2: 5, avx512: 6}[v]), code)
			decode(row.elements, tables.Idx(code, 1), func(i int, weights vec) {
				VFMADD231PS(factors[i], weights, sums[r][i])
			})
		}
		ADDQ(U8(16), first.elements.Base)
		INCQ(first.scales.Base)
		SUBQ(I8(-4*productLanes), x.Base)
	})
	for r, row := range pair {
		VMOVSS(v.total(sums[r], rotation), row.dst)
	}
	ADDQ(U8(4), first.dst.Base)
	DECQ(left)
	JNZ(LabelRef("row"))
	leave()
}

// mxfp4Decoder returns a step that gives the values of a block from its scale's table,
// and the rotation of their places, as total takes it and simd.shuffle makes it.
func (v isa) mxfp4Decoder() (decode func(block, table Mem, use func(i int, weights vec)), rotation int) {
	if v == avx512 {
		shifts := v.literal("nibblesOfPairs", 4, func(i int) int { return i / 2 * 4 })
		return func(block, table Mem, use func(int, vec)) {
			values := v.load(table)
			for i := range 2 {
				use(i, v.do(VPERMPS, values, v.do(VPSRLVD, shifts, v.do(VPBROADCASTQ, block.Offset(8*i)))))
			}
		}, 1
	}
	shifts := v.register(v.literal("nibbleOfLane", 4, func(i int) int { return i / 4 * 4 }))
	nibble, highWord := v.register(v.octets(0x0f)), v.register(v.dwords(0xffff<<16))
	return func(block, table Mem, use func(int, vec)) {
		codes := v.and(nibble, v.do(VPSRLVD, shifts, v.inEachLane(block)))
		low, high := v.lookup(v.inEachLane(table), codes), v.lookup(v.inEachLane(table.Offset(16)), codes)
		for i, unpack := range []func(...Op){VPUNPCKLBW, VPUNPCKHBW} {
			words := v.do(unpack, high, low)
			use(2*i, v.do(VPSLLD, U8(16), words))
			use(2*i+1, v.and(highWord, words))
		}
	}, 2
}

// extraDistanceOfRows is added to prefetchDistance for a matrix's elements. AVX-512 would catch up with its requests otherwise.
func (v isa) extraDistanceOfRows() int {
	if v == avx512 {
		return 2560
	}
	return 0
}
