package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
)

// These follow the constants of package simd.
var (
	siftedKinds = []string{"f32", "bf16", "f16"}
	siftReaches = []string{"equal", "near", "far"}
	siftBounds  = []string{"met", "absolute", "relative"}
)

func siftKernels(v isa) {
	v.kernel("sift", "func(s *Sieve, got, want *byte, n int)", "sets the lanes of s. n is a positive multiple of 16.")
	v.alignSlots(10)
	s := Dereference(Param("s"))
	dword := func(name string) Op { return v.broadcast(VPBROADCASTD, address(s.Field(name))) }
	double := func(name string) Op { return v.broadcast(VBROADCASTSD, address(s.Field(name))) }
	k := sifter{
		isa: v, s: s, one: v.dwords(1), magnitude: v.dwords(1<<31 - 1), sign: v.dwords(1 << 31),
		worstAbs: dword("worstAbs"), worstCodes: dword("worstCodes"), worstRel: dword("worstRel"),
		boundAbs: dword("boundAbs"), boundCodes: dword("boundCodes"), abs: double("abs"), rel: double("rel"),
	}
	variants(s.Field("Got"), 0, siftedKinds, func(got int) {
		variants(s.Field("Want"), 0, siftedKinds, func(want int) {
			k.got, k.want = siftedKinds[got], siftedKinds[want]
			variants(s.Field("reach"), 0, siftReaches, func(reach int) {
				if siftReaches[reach] == "equal" {
					k.emit(sifter.equalPass)
					return
				}
				variants(s.Field("bounds"), 0, siftBounds, func(bounds int) {
					k.emit(func(k sifter) { k.pass(siftReaches[reach] == "near", siftBounds[bounds]) })
				})
			})
		})
	})
}

// A sifter has the constants of the kernel. Those that are fields of simd.Sieve are explained there.
type sifter struct {
	isa
	s                              gotypes.Component
	one, magnitude, sign           Op
	worstAbs, worstCodes, worstRel Op
	boundAbs, boundCodes, abs, rel Op

	got, want string // the formats of the variant that is being emitted
	first     int    // the first lane of its pass
}

// emit makes a pass for each vector of the 16 lanes, since AVX2 lacks the registers for all the sums at once.
func (k sifter) emit(pass func(sifter)) {
	variant := scope
	for k.first = 0; k.first < sumLanes; k.first += k.floats() {
		scope = fmt.Sprint(variant, "from", k.first)
		pass(k)
	}
	leave()
}

// equalPass finds every difference notable, and so needs only the signal.
func (k sifter) equalPass() {
	got, want, signal, differences := pointer("got"), pointer("want"), k.sums(), k.zero()
	countDown(sumLanes, func() {
		g, w := k.next(got, k.got), k.next(want, k.want)
		k.gather(differences, g, w, inOne)
		addSquares(signal, k.widened(w))
	})
	k.finish(signal, k.sums(), k.zero(), k.zero(), differences)
}

func (k sifter) pass(isNear bool, bounds string) {
	got, want, signal, noise := pointer("got"), pointer("want"), k.sums(), k.sums()
	worst, inexact, records, mismatches, unlike := k.zero(), k.zero(), k.zero(), k.zero(), k.load(k.sign)
	countDown(sumLanes, func() {
		g, w := k.next(got, k.got), k.next(want, k.want)
		distance := k.and(k.magnitude, k.do(VSUBPS, g, w))
		size := k.and(k.magnitude, w)
		VPMAXUD(distance, worst, worst)
		room := k.load(k.worstRel)
		VFMSUB213PS(distance, size, room) // negative at a new worst relative error

		var codes vec
		if isNear {
			// Within half of w, g has its sign and the distance is exact. That leaves the two zeros, whose codes stay negative.
			codes = k.do(VPABSD, k.do(VPSUBD, g, w))
			k.gather(records, room, codes, inEither)
		} else {
			a := k.and(k.magnitude, g)
			VPMINUD(k.xor3(k.sign, w, g), unlike, unlike) // zero where g is -w, as the two zeros are
			low, high := k.do(VPMINUD, a, size), k.do(VPMAXUD, a, size)
			// This gives the smaller magnitude back only if the distance was not rounded, and does not span two signs.
			k.gather(inexact, k.do(VSUBPS, distance, high), low, inOne)
			codes = k.do(VPSUBD, low, high)
			VORPS(room, records, records)
		}
		k.gather(records, k.do(VPSUBD, distance, k.register(k.worstAbs)), k.do(VPSUBD, codes, k.register(k.worstCodes)), inBoth)

		var outside Op
		if bounds != "met" {
			outside = k.above(distance, k.boundAbs, k.above(codes, k.boundCodes, nil))
		}
		sizes, distances := k.widened(size), k.widened(distance)
		addSquares(signal, sizes)
		addSquares(noise, distances)
		if bounds == "relative" {
			outside = k.aboveRelativeBound(distances, sizes, outside)
		}
		if bounds != "met" {
			k.tally(mismatches, outside)
		}
	})
	isOpposite := k.andNot(k.do(VPSUBD, k.one, unlike), unlike) // negative where that is zero
	k.finish(signal, noise, worst, mismatches, k.or(inexact, k.and(k.sign, k.or(records, isOpposite))))
}

// wide is the lanes of a vector in float64.
type wide [2]vec

func (k sifter) sums() wide { return wide{k.zero(), k.zero()} }

func (k sifter) widened(x vec) wide {
	low, high := k.halves(x)
	return wide{k.do(VCVTPS2PD, low), k.do(VCVTPS2PD, high)}
}

func addSquares(sums, x wide) {
	for i := range sums {
		VFMADD231PD(x[i], x[i], sums[i])
	}
}

func (k sifter) finish(signal, noise wide, worst, mismatches, notable vec) {
	lanes := func(name string, size int) Mem { return address(k.s.Field(name)).Offset(k.first * size) }
	for i := range signal {
		VMOVUPS(signal[i], lanes("signal", 8).Offset(i*k.bytes))
		VMOVUPS(noise[i], lanes("noise", 8).Offset(i*k.bytes))
	}
	VMOVUPS(worst, lanes("worst", 4))
	VMOVUPS(mismatches, lanes("mismatches", 4))
	VMOVUPS(notable, lanes("notable", 4))
}

// next loads a vector from the first lane of the pass on as float32s, and steps over all 16 lanes.
func (k sifter) next(from Mem, kind string) (x vec) {
	size := 2
	switch kind {
	case "f32":
		size, x = 4, k.load(from.Offset(4*k.first))
	case "bf16":
		x = k.do(VPSLLD, U8(16), k.do(VPMOVZXWD, from.Offset(2*k.first)))
	default:
		x = k.do(VCVTPH2PS, from.Offset(2*k.first))
	}
	ADDQ(U8(size*sumLanes), from.Base)
	return x
}

// These choose among the bits of two vectors. Each is the table of VPTERNLOGD that also keeps those of a third.
const (
	inBoth   = U8(0xf8)
	inOne    = U8(0xf6)
	inEither = U8(0xfe)
)

// gather sets some bits of x and y in total.
func (k sifter) gather(total, x, y vec, which U8) {
	if k.hasMasks() {
		VPTERNLOGD(which, x, y, total)
		return
	}
	combine := map[U8]func(a, b Op) vec{inBoth: k.and, inOne: k.xor, inEither: k.or}[which]
	VPOR(combine(x, y), total, total)
}

// aboveRelativeBound is above for the bound of tolerance.skim, in its arithmetic: float64, with nothing fused.
func (k sifter) aboveRelativeBound(distances, sizes wide, among Op) Op {
	const greater = U8(0x1e)
	var halves [2]Op
	for i, bound := range sizes {
		VMULPD(k.rel, bound, bound)
		VADDPD(k.abs, bound, bound)
		if halves[i] = bound; k.hasMasks() {
			halves[i] = K()
		}
		VCMPPD(greater, bound, distances[i], halves[i])
	}
	if !k.hasMasks() {
		return k.and(among, k.do(VPERMPD, U8(0xd8), k.do(VSHUFPS, U8(0x88), halves[1], halves[0])))
	}
	picked := K()
	KUNPCKBW(halves[0], halves[1], picked)
	KANDW(among, picked, picked)
	return picked
}

// above picks the lanes where the integer x is above a limit, among those that are picked already, unless that is nil.
func (k sifter) above(x vec, limit, among Op) Op {
	if k.hasMasks() {
		picked := K()
		if among == nil {
			VPCMPGTD(limit, x, picked)
		} else {
			VPCMPGTD(limit, x, among, picked)
		}
		return picked
	}
	picked := k.do(VPCMPGTD, limit, x)
	if among == nil {
		return picked
	}
	return k.and(among, picked)
}

// tally adds one to a count in each lane that is picked.
func (k sifter) tally(count vec, picked Op) {
	if k.hasMasks() {
		VPADDD(k.one, count, picked, count)
	} else {
		VPSUBD(picked, count, count)
	}
}
