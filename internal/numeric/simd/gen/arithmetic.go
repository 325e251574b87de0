package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// operations are in the order of package simd's constants.
var operations = []struct {
	name  string
	arity int
}{
	{"add", 2}, {"sub", 2}, {"mul", 2}, {"div", 2}, {"dim", 2}, {"fmin", 2}, {"fmax", 2},
	{"recip", 1}, {"sqrt", 1}, {"ceil", 1}, {"floor", 1}, {"trunc", 1}, {"round", 1}, {"roundToEven", 1},
	{"fma", 3},
}

func arithmeticKernels(v isa) {
	signKernel(v)
	var names []string
	for _, operation := range operations {
		names = append(names, operation.name)
	}
	for _, f := range []wideFormat{f16, bf16, f32, doubles.wideFormat} {
		v.kernel("calculate"+f.name, "func(dst, x, y, z *byte, n int, op uint8, stream bool)", "does op on n bytes, as Calculate does.")
		dst, sources, stream := pointer("dst"), []Mem{pointer("x"), pointer("y"), pointer("z")}, flagParam("stream")
		variants(Param("op"), 0, names, func(op int) {
			used := sources[:operations[op].arity]
			countDown(2*v.bytes, func() {
				var first, second []Mem
				for _, src := range used {
					prefetch(src, 2*v.bytes)
					first, second = append(first, src), append(second, src.Offset(v.bytes))
				}
				storeAndAdvance(dst, stream, []vec{v.calculate(names[op], f, first), v.calculate(names[op], f, second)})
				for _, operand := range used {
					ADDQ(U32(2*v.bytes), operand.Base)
				}
			})
			when(stream, "fence", SFENCE)
			leave()
		})
	}
}

func signKernel(v isa) {
	v.kernel("moveSigns", "func(s *Signs, dst, x, y *byte, n int)", "does n bytes, as MoveSigns does.")
	s := Dereference(Param("s"))
	field := func(name string) vec { return v.do(VPBROADCASTQ, address(s.Field(name))) }
	magnitudes, keep, flip := field("Magnitudes"), field("Keep"), field("Flip")
	dst, x, y := pointer("dst"), pointer("x"), pointer("y")
	countDown(2*v.bytes, func() {
		for offset := 0; offset < 2*v.bytes; offset += v.bytes {
			signs := v.xor(flip, v.and(y.Offset(offset), keep))
			VMOVUPS(v.or(signs, v.and(x.Offset(offset), magnitudes)), dst.Offset(offset))
		}
		for _, operand := range []Mem{dst, x, y} {
			ADDQ(U32(2*v.bytes), operand.Base)
		}
	})
	VZEROUPPER()
	RET()
}

// calculate returns one vector of results.
func (v isa) calculate(op string, f wideFormat, sources []Mem) vec {
	if f.bits > 16 {
		l := map[wideFormat]floatLanes{f32: singles, doubles.wideFormat: doubles}[f]
		var x []vec
		for _, src := range sources {
			x = append(x, v.load(src))
		}
		return v.withPlainNaNs(l, v.operate(op, l, x))
	}
	parts := make([]vec, 2)
	for part := range parts {
		var x []vec
		for _, src := range sources {
			x = append(x, v.singlesOf(f, src, part))
		}
		if op == "fma" {
			parts[part] = v.fusedToOdd(f, x[0], x[1], x[2])
		} else {
			parts[part] = v.operate(op, singles, x)
		}
	}
	words := v.wordsOf(f, parts, v.halfToEven)
	v.setWordsWhereNaN(f, v.withoutSign(16, words), words)
	return words
}

func (v isa) operate(op string, l floatLanes, x []vec) vec {
	switch op {
	case "dim":
		return v.whereFloats(l, x[0], lessOrEqual, x[1])(v.number(l, 0), v.do(l.sub, x[1], x[0]))
	case "fmin", "fmax":
		a := v.whereFloats(l, x[0], unordered, x[0])(x[1], x[0])
		b := v.whereFloats(l, x[1], unordered, x[1])(a, x[1])
		// The two orders differ only for zeros of both signs.
		if op == "fmin" {
			return v.or(v.do(l.min, a, b), v.do(l.min, b, a))
		}
		return v.and(v.do(l.max, a, b), v.do(l.max, b, a))
	case "ceil", "floor", "trunc", "roundToEven":
		mode, result := map[string]U8{"roundToEven": 0, "floor": 1, "ceil": 2, "trunc": 3}[op], v.vec()
		if v == avx512 {
			return v.do(l.roundAndScale, mode, x[0])
		}
		l.round(mode, x[0], result)
		return result
	case "round": // adding a whole half would take the value below it up to 1
		underHalf := v.number(l, 0.5-math.Ldexp(1, -2-l.fractionBits))
		nudge := v.or(underHalf, v.and(v.everyLane(l.bits, 1<<(l.bits-1)), x[0]))
		return v.operate("trunc", l, []vec{v.do(l.add, nudge, x[0])})
	case "recip":
		return v.do(l.div, x[0], v.load(v.number(l, 1)))
	case "sqrt":
		return v.do(l.sqrt, x[0])
	case "fma":
		l.fma(x[2], x[1], x[0])
		return x[0]
	}
	return v.do(map[string]func(...Op){"add": l.add, "sub": l.sub, "mul": l.mul, "div": l.div}[op], x[1], x[0])
}

// halfToEven rounds a float32 to bf16, and leaves rubbish in its low half.
func (v isa) halfToEven(x vec) vec {
	odd := v.and(v.everyLane(32, 1), v.do(VPSRLD, U8(16), x))
	return v.do(VPADDD, odd, v.do(VPADDD, v.everyLane(32, 0x7fff), x))
}

// fusedToOdd returns x*y + z as a float32 that is on a tie of f only if it is exact. It may overwrite x.
func (v isa) fusedToOdd(f wideFormat, x, y, z vec) vec {
	var sum, lost vec
	if f == f16 { // the product is exact, so this is a two-sum
		product := v.do(VMULPS, y, x)
		sum = v.do(VADDPS, z, product)
		fromZ := v.do(VSUBPS, product, sum)
		lost = v.do(VADDPS, v.do(VSUBPS, fromZ, z), v.do(VSUBPS, v.do(VSUBPS, fromZ, sum), product))
	} else {
		// A product of bf16 may be out of range, so it stays fused. The loss then goes unseen only beside
		// a z of over 2^8 times its size, where a product of 16 bits cannot come so near a tie and miss it.
		sum = v.load(x)
		VFMADD213PS(z, y, sum)
		VFMSUB213PS(sum, y, x)
		lost = v.do(VADDPS, z, x)
	}
	truncated := v.do(VPSUBD, v.do(VPSRLD, U8(31), v.xor(lost, sum)), sum)
	return v.whereFloats(singles, lost, orderedNotEqual, v.single(0))(v.or(v.everyLane(32, 1), truncated), sum)
}
