package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The kernel for MX keeps bf16 in its words throughout: to divide by a power of two is to subtract from the exponent.
// What it subtracts is a block's base, the bf16 that the scale takes to a quarter of the least element.
// Counted from there, binade 0 rounds to zero, and each of the next keeps one more bit of the significand.
// From that of the least normal element on, the binade and the fraction together count as the codes do.

const (
	mxBlock   = 32
	mxVectors = 4 // in a turn
	mxRing    = 4 // groups whose bases are kept
)

// mxKernel works in groups of as many blocks as a vector has dwords, and chooses their scales
// a few groups before it encodes them: the choice is one long chain, for which the encoding would have to wait.
func mxKernel(v isa) {
	v.kernel("quantizeMX", "func(dst, codes, src *byte, n int, c *Codec, r *wordRule, stream bool) bool",
		"sets the scales and the elements of n values in bf16. It gives up at a peak that is not finite, or is below r.least but not zero.")
	c, r := Dereference(Param("c")), Dereference(Param("r"))
	eachPacking(c, func(p packing) {
		v.alignSlots(18)
		dst, codes, n := pointer("dst"), pointer("codes"), Load(Param("n"), GP64())
		t := mxTurn{isa: v, rule: r, src: pointer("src"), bases: Mem{Base: GP64()}, mask: v.register(v.words(0x7fff))}
		blocks := v.bytes / 4
		group, choose, encode := blocks*mxBlock, t.scaleChooser(), t.encoder(p)
		finish := v.finisher(p, bf16, c.Field("grid"), v.transposition(v.lanes(), 2))
		slots, chosen, encoded, end, next := v.alignedRoom(mxRing), GP64(), GP64(), GP64(), Mem{Base: GP64()}
		// slotOf takes a count of values, of which a group has eight for each byte of a vector.
		slotOf := func(count reg.Register) Mem {
			MOVQ(count, t.bases.Base)
			SHRQ(U8(3), t.bases.Base)
			ANDQ(U32((mxRing-1)*v.bytes), t.bases.Base)
			ADDQ(slots.Base, t.bases.Base)
			return t.bases
		}
		MOVQ(t.src.Base, next.Base)
		XORQ(chosen, chosen)
		MOVQ(I32(-(mxRing-1)*group), encoded)

		Label(scope + "group")
		CMPQ(chosen, n)
		JEQ(LabelRef(scope + "encode"))
		scales, bases := choose(next)
		v.storeLowBytes(v.do(VPSRLD, U8(16), scales), codes)
		prefetch(codes, 1)
		VMOVUPS(bases, slotOf(chosen))
		ADDQ(U32(blocks), codes.Base)
		ADDQ(U32(2*group), next.Base)
		ADDQ(U32(group), chosen)

		Label(scope + "encode")
		TESTQ(encoded, encoded)
		JS(LabelRef(scope + "advance"))
		slotOf(encoded)
		LEAQ(t.src.Offset(2*group), end)
		Label(scope + "turn")
		prefetchFar(t.src, mxVectors*v.bytes)
		finish(dst, encode(), abreast(mxVectors/2, func(i int) vec { return v.do(VPACKSSWB, t.values(2*i+1), v.load(t.values(2*i))) }))
		ADDQ(U32(4*t.block(mxVectors)), t.bases.Base)
		ADDQ(U32(mxVectors*v.bytes), t.src.Base)
		CMPQ(t.src.Base, end)
		JNE(LabelRef(scope + "turn"))

		Label(scope + "advance")
		ADDQ(U32(group), encoded)
		CMPQ(encoded, n)
		JL(LabelRef(scope + "group"))
		leaveWith(1)
	})
	Label("giveUp")
	leaveWith(0)
}

func leaveWith(result U8) {
	value := GP8()
	MOVB(result, value)
	Store(value, ReturnIndex(0))
	leave()
}

// An mxTurn is where the kernel finds the vectors of a turn, and a dword with the base of each block in both its words.
type mxTurn struct {
	isa
	rule       gotypes.Component
	src, bases Mem
	mask       Op // of a magnitude
}

func (t mxTurn) values(vector int) Mem { return t.src.Offset(vector * t.bytes) }
func (t mxTurn) block(vector int) int  { return vector * t.bytes / (2 * mxBlock) }
func (t mxTurn) field(name string) Op  { return t.broadcast(VPBROADCASTW, address(t.rule.Field(name))) }

// each gives an instruction one vector after another as its last source.
func (t mxTurn) each(instruction func(...Op), operand Op, x []vec) []vec {
	return abreast(len(x), func(i int) vec { return t.do(instruction, operand, x[i]) })
}

// pairwise gives it one from each list.
func (t mxTurn) pairwise(instruction func(...Op), a, b []vec) []vec {
	return abreast(len(a), func(i int) vec { return t.do(instruction, a[i], b[i]) })
}

// scaleChooser returns the step that gives each block of a group a dword, with the code of its scale or its base in both words.
func (t mxTurn) scaleChooser() func(src Mem) (scales, bases vec) {
	carry, top, highest, toBase, least := t.field("carry"), t.field("top"), t.field("highest"), t.field("toBase"), t.field("least")
	together := 2 * mxBlock / t.bytes
	reduce := blockFolder{t.isa, VPMAXUW, t.bytes / 4}.reducer()
	return func(src Mem) (scales, bases vec) {
		pairs := reduce(func(i int) vec { return t.largestOf(VPMAXUW, t.mask, src.Offset(i*together*t.bytes), together) })
		peaks := t.do(VPMAXUW, pairs, t.or(t.do(VPSLLD, U8(16), pairs), t.do(VPSRLD, U8(16), pairs)))
		tooSmall := t.do(VPMINUW, peaks, t.do(VPSUBUSW, peaks, t.register(least)))
		t.testAny(t.or(tooSmall, t.do(VPSUBUSW, t.everyLane(16, 0x7f7f), peaks)))
		JNZ(LabelRef("giveUp"))
		scales = t.do(VPMINUW, highest, t.do(VPSUBUSW, top, t.do(VPSRLW, U8(7), t.do(VPADDW, carry, peaks))))
		return scales, t.do(VPSLLW, U8(7), t.do(VPSUBUSW, toBase, scales))
	}
}

// testAny clears the zero flag if x has any bit set.
func (v isa) testAny(x vec) {
	if !v.hasMasks() {
		VPTEST(x, x)
		return
	}
	where := K()
	VPTESTMD(x, x, where)
	KORTESTW(where, where)
}

// encoder returns the step that gives the codes of a turn's magnitudes, in bytes.
func (t mxTurn) encoder(p packing) func() []vec {
	switch p {
	case nibbles:
		return t.e2m1Encoder()
	case octets:
		return t.fp8Encoder()
	}
	return t.anyEncoder(p)
}

// aboveBases returns how far each magnitude is above its base, or zero.
func (t mxTurn) aboveBases() []vec {
	magnitudes := abreast(mxVectors, func(i int) vec { return t.and(t.values(i), t.mask) })
	return abreast(mxVectors, func(i int) vec {
		return t.do(VPSUBUSW, t.do(VPBROADCASTD, t.bases.Offset(4*t.block(i))), magnitudes[i])
	})
}

func (t mxTurn) inBytes(words []vec) []vec {
	return abreast(len(words)/2, func(i int) vec { return t.do(VPACKUSWB, words[2*i+1], words[2*i]) })
}

// lowerWhereClear takes one from the signed words of x that lack the given bit.
// Rounding that takes a tie upwards then takes it to even, if that bit is the last to be kept.
func (t mxTurn) lowerWhereClear(bit Op, x []vec) []vec {
	if !t.hasMasks() {
		return t.pairwise(VPADDW, x, t.each(VPCMPEQW, t.everyLane(16, 0), t.each(two(VPAND), bit, x)))
	}
	var clear []Op
	for i := range x {
		clear = append(clear, K())
		VPTESTNMW(bit, x[i], clear[i])
	}
	for i := range x {
		VPSUBW(t.everyLane(16, 1), x[i], clear[i], x[i])
	}
	return x
}

// anyEncoder shifts each significand by its binade, which makes a code with 8 bits of fraction.
func (t mxTurn) anyEncoder(p packing) func() []vec {
	normal, oneBinade, lastPlace := t.field("normal"), t.words(1<<7), t.words(1<<8)
	powers := t.register(t.literal("powersOfTwo", 1, func(i int) int { return 1 << (i % 16) >> 1 & math.MaxUint8 }))
	return func() []vec {
		above := t.aboveBases()
		binades := t.each(VPSRLW, U8(7), above)
		significand := func(i int) vec { return t.or(oneBinade, t.and(t.everyLane(16, 1<<7-1), above[i])) }
		if p != integers { // which have no binade above that of the least normal element
			binades, above = t.each(VPMINUW, normal, binades), t.each(VPADDW, oneBinade, above)
			significand = func(i int) vec { return t.do(VPSUBW, t.do(VPSLLW, U8(7), binades[i]), above[i]) }
		}
		codes := abreast(mxVectors, func(i int) vec { return t.do(VPMULLW, t.lookup(powers, binades[i]), significand(i)) })
		return t.inBytes(t.each(VPMULHRSW, oneBinade, t.lowerWhereClear(lastPlace, codes)))
	}
}

// fp8Encoder takes every element for normal, which is half the work. FP8 has so many binades that a turn is seldom done again.
func (t mxTurn) fp8Encoder() func() []vec {
	again, lastPlace, lower := t.anyEncoder(octets), t.field("lastPlace"), t.field("lower")
	excess, leastNormal := t.field("excess"), t.register(t.field("leastNormal"))
	return func() []vec {
		codes := t.inBytes(t.each(VPMULHRSW, lower, t.lowerWhereClear(lastPlace, t.aboveBases())))
		codes = t.each(VPSUBUSB, excess, codes)
		t.testAny(t.do(VPSUBUSB, t.do(VPMINUB, codes[0], codes[1]), leastNormal))
		aside("subnormal", func() {
			for i, x := range again() {
				VMOVUPS(x, codes[i])
			}
		})
		return codes
	}
}

// e2m1Encoder looks each code up by the quarter of a binade, since each tie starts one.
// The ties that go down are those in the first half of a binade.
func (t mxTurn) e2m1Encoder() func() []vec {
	secondHalf := t.words(1 << 6)
	codeOf := func(quarter int) int {
		halves := nearestE2M1((4 + quarter%4) << (quarter / 4) / 8)
		return min(halves, halves/2+2, halves/4+4)
	}
	quarters := func() []vec { return t.each(VPSRAW, U8(5), t.lowerWhereClear(secondHalf, t.aboveBases())) }
	// The quarters from 8 to 23 have entries. Those from 4 to 7 are the least element, as is the first entry.
	// Lower ones wrap around to an index with its top bit set, which gives zero.
	table := t.register(t.literal("e2m1ByQuarters", 1, func(i int) int { return codeOf(8 + i%16) }))
	four := t.octets(4)
	return func() []vec {
		index := t.each(VPSUBUSB, four, t.each(VPSUBB, four, t.inBytes(quarters())))
		return abreast(len(index), func(i int) vec { return t.lookup(table, index[i]) })
	}
}

// abreast takes one step in each of several chains. Long chains that come one after another would clog the CPU's scheduler.
func abreast(chains int, step func(i int) vec) []vec {
	results := make([]vec, chains)
	for i := range results {
		results[i] = step(i)
	}
	return results
}
