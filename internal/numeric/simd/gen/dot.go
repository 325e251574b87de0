package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// These are as in package simd.
const (
	dotLanes = 32
	dotRows  = 4
)

// dotPrefetch is how many bytes ahead each row asks for its weights.
const dotPrefetch = 1024

func dotKernels(v isa) {
	for _, from := range []wideFormat{f32, f16, bf16} {
		v.kernel("dot"+from.name, "func(d *dots, w *byte, stride, rows int, x *float32, n int)",
			"adds n products to each of the first rows of d, as addProducts would, and sets their totals.")
		sums := Mem{Base: Load(Param("d"), GP64())}
		totals := Mem{Base: GP64()}
		LEAQ(sums.Offset(4*dotLanes*dotRows), totals.Base)
		w, stride, rows := pointer("w"), Load(Param("stride"), GP64()), Load(Param("rows"), GP64())

		// As many rows at once as have their sums in eight registers, and then one by one.
		for _, count := range []int{8 * v.bytes / (4 * dotLanes), 1} {
			again, done := fmt.Sprint("rows", count), fmt.Sprint("after", count)
			Label(again)
			CMPQ(rows, U8(count))
			JL(LabelRef(done))
			starts := make([]Mem, count)
			for i := range starts {
				starts[i] = Mem{Base: GP64()}
				MOVQ(w.Base, starts[i].Base)
				ADDQ(stride, w.Base)
			}
			v.dotRows(from, sums, totals, starts)
			ADDQ(U32(4*dotLanes*count), sums.Base)
			ADDQ(U32(4*count), totals.Base)
			SUBQ(U32(count), rows)
			JMP(LabelRef(again))
			Label(done)
		}
		VZEROUPPER()
		RET()
	}
}

// dotRows rounds each product before it adds it, because plain Go has no quick way to fuse float32.
func (v isa) dotRows(from wideFormat, sums, totals Mem, rows []Mem) {
	vectors, rowBytes := 4*dotLanes/v.bytes, dotLanes*from.bits/8
	var held []vec
	for i := range len(rows) * vectors {
		held = append(held, v.load(sums.Offset(i*v.bytes)))
	}
	x := pointer("x")
	repeat(fmt.Sprint("columns", len(rows)), dotLanes, func() {
		for i := range vectors {
			factor := v.load(x.Offset(i * v.bytes))
			for r, row := range rows {
				sum := held[r*vectors+i]
				VADDPS(v.do(VMULPS, factor, v.loadFloats(from, row, i)), sum, sum)
			}
		}
		for _, row := range rows {
			for line := 0; line < rowBytes; line += 64 {
				PREFETCHT0(row.Offset(dotPrefetch + line))
			}
			ADDQ(U32(rowBytes), row.Base)
		}
		ADDQ(U32(4*dotLanes), x.Base)
	})
	for i, sum := range held {
		VMOVUPS(sum, sums.Offset(i*v.bytes))
	}
	for r := range rows {
		VMOVSS(v.foldInHalves(held[r*vectors:][:vectors]), totals.Offset(4*r))
	}
}

// foldInHalves adds the upper half of some lanes to the lower until one lane is left. It overwrites them.
func (v isa) foldInHalves(lanes []vec) Op { return v.foldWith(VADDPS, lanes) }

// foldWith is foldInHalves for any instruction.
func (v isa) foldWith(combine func(...Op), lanes []vec) Op {
	for half := len(lanes) / 2; half > 0; half /= 2 {
		for i := range half {
			combine(lanes[half+i], lanes[i], lanes[i])
		}
	}
	sum, upper := lanes[0], YMM()
	if v == avx512 {
		VEXTRACTF64X4(U8(1), sum, upper)
		combine(upper, sum.AsY(), sum.AsY())
	}
	VEXTRACTF128(U8(1), sum.AsY(), upper.AsX())
	combine(upper.AsX(), sum.AsX(), sum.AsX())
	for _, swap := range []U8{0x4e, 0xb1} {
		VPSHUFD(swap, sum.AsX(), upper.AsX())
		combine(upper.AsX(), sum.AsX(), sum.AsX())
	}
	return sum.AsX()
}

// repeat is countDown for a kernel that has several loops, and so needs a label for each.
func repeat(label string, step int, body func()) {
	n := Load(Param("n"), GP64())
	Label(label)
	body()
	SUBQ(U32(step), n)
	JG(LabelRef(label))
}
