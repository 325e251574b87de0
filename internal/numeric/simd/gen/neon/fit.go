package main

import (
	"math"
	"strconv"
)

// The kernels of simd.Fit, whose twins explain the arithmetic. A turn does four groups. Their values lie as the twins
// have them, and what a group has one of lies in that group's lane.

// These are as in package simd.
const (
	fitGroups = 16
	fitReach  = 32000
	tiny      = 1e-30
	steepest  = 1<<15 - 1
)

func fitKernels() {
	variants := func(name, signature, doc string, body func(ladder)) {
		kernel(name, signature, doc, func() { eachLadder(body) })
	}
	variants("loadFit", "(f *Fit, l *Ladder, src *float32)", "is Fit.load for every group.", loadFit)
	variants("bestScalings", "(dst *Scalings, f *Fit, l *Ladder, trials *Trial, n int)", "is Fit.best for every group.", bestScalings)
	variants("chooseScalings", "(dst *[16]int32, f *Fit, l *Ladder, candidates *Scalings, n int)", "is Fit.choose for every group.", chooseScalings)
	variants("roundGroups", "(dst *uint8, src *float32, l *Ladder, s *Scalings)", "is Tier.RoundGroups.", roundGroups)
}

// larger and smaller are as in package simd.
func larger(a, b vec) vec  { return BSL(FCMGT(a, b), a, b) }
func smaller(a, b vec) vec { return BSL(FCMGT(b, a), a, b) }

// byFourGroups repeats a body, and moves on some pointers to what each group has a single word of.
func byFourGroups(pointers []scalar, body func()) {
	left := newScalar()
	emit("MOVD $%d, %v", fitGroups, left)
	repeat(left, 4, func() {
		body()
		for _, p := range pointers {
			advance(p, 16)
		}
	})
}

// A fit has two pointers into the argument f: for the arrays with a halfword for each value, and for the rest.
type fit struct {
	ladder
	byValue, byGroup scalar
}

// groupBytes is the room that the halfwords of a group have.
const groupBytes = 64

func newFit(l ladder) fit { return fit{l, argument("f"), argument("f")} }

func (f fit) eachTurn(body func(), pointers ...scalar) {
	byFourGroups(append(pointers, f.byGroup), func() {
		body()
		advance(f.byValue, 4*groupBytes)
	})
}

func (f fit) ofGroups(name string) address { return f.byGroup.field("Fit_" + name) }

func (f fit) ofValues(name string, group, vector int) address {
	return f.byValue.field("Fit_" + name).plus(strconv.Itoa(group*groupBytes + 16*vector))
}

// addPairs is SADALP, for which a nil sum stands for zeros.
func addPairs(sum, x vec) vec {
	if sum == nil {
		return SADDLP(x)
	}
	return SADALP(sum, x)
}

// totals returns the sum of the integers in each of four vectors, as floats.
func totals(sums [4]vec) vec { return SCVTF(reduce(sums[:], in(S, ADDP))) }

func loadFit(l ladder) {
	f, ahead, src := newFit(l), argument("src"), argument("src")
	f.eachTurn(func() {
		center, spread := f.extent(ahead)
		store(f.ofGroups("center"), center)
		store(f.ofGroups("spread"), spread)

		factors := FDIV(constant(1), spread)
		var weightSums, weightedSums [4]vec
		for g := range 4 {
			x := read(src, l.floatVectors())
			if l.kind == offsetLadder {
				x = apply(FSUB, x, DUP(S, center, g))
			}
			truncate := func(a, b vec) vec { return UZP1(H, FCVTZS(a), FCVTZS(b)) }
			for i, values := range byPairs(apply(FMUL, x, DUP(S, factors, g)), truncate) {
				weights := ADD(H, l.each(H, "leastWeight"), highProduct(highProduct(values, values), l.each(H, "weightSlope")))
				weighted := SQRDMULH(H, values, SHL(H, weights, 7))
				store(f.ofValues("values", g, i), values)
				store(f.ofValues("weights", g, i), weights)
				store(f.ofValues("weighted", g, i), weighted)
				weightSums[g], weightedSums[g] = addPairs(weightSums[g], weights), addPairs(weightedSums[g], weighted)
			}
		}
		store(f.ofGroups("weightSum"), totals(weightSums))
		store(f.ofGroups("weightedSum"), totals(weightedSums))
	})
}

// highProduct returns a×b>>16, which must not be negative. SQDMULH doubles its product.
func highProduct(a, b vec) vec { return USHR(H, SQDMULH(H, a, b), 1) }

// extent reads four groups, and returns their centers and spreads.
func (l ladder) extent(src scalar) (center, spread vec) {
	var firsts, lows, highs []vec
	for range 4 {
		x := read(src, l.floatVectors())
		firsts, lows, highs = append(firsts, x[0]), append(lows, reduce(x, FMIN)), append(highs, reduce(x, FMAX))
	}
	first, low, high := reduce(firsts, in(S, UZP1)), reduce(lows, FMINP), reduce(highs, FMAXP)
	// In a group of zeros, the twin keeps the sign of the first.
	isFlat := FCMEQ(low, high)
	BIT(low, first, isFlat)
	BIT(high, first, isFlat)

	if center = zero(); l.kind == offsetLadder {
		low = smaller(low, l.each(S, "lowestCap"))
		center = FMUL(FADD(low, high), constant(0.5))
	}
	spread = larger(FMUL(larger(FSUB(high, center), FSUB(center, low)), constant(1.0/fitReach)), constant(tiny))
	if l.kind != offsetLadder {
		spread = ORR(spread, BIC(signs(), FADD(low, high)))
	}
	return center, spread
}

// sums is Fit.sums, but has levels only for a ladder with an offset. The slope and twice the shift of a group come from line.
func (f fit) sums(levelsAt func([]vec) []vec, line func(group int) (slope, twiceShift vec)) (products, squares, levels vec) {
	var p, s, q [4]vec
	for g := range 4 {
		slope, twiceShift := line(g)
		for at := 0; at < f.floatVectors()/2; at += 2 {
			// SHADD halves its sum, which undoes the doubling in SQDMULH.
			position := func(i int) vec { return SHADD(H, SQDMULH(H, load(f.ofValues("values", g, i)), slope), twiceShift) }
			for i, level := range levelsAt([]vec{position(at), position(at + 1)}) {
				heavy := MUL(H, level, load(f.ofValues("weights", g, at+i)))
				p[g], s[g] = SMLAL(p[g], level, load(f.ofValues("weighted", g, at+i))), SMLAL(s[g], level, heavy)
				if f.kind == offsetLadder {
					q[g] = addPairs(q[g], heavy)
				}
			}
		}
		// Pairs of groups are joined early, to spare registers.
		if g%2 == 1 {
			for _, sums := range []*[4]vec{&p, &s, &q} {
				if sums[g] != nil {
					sums[g] = ADDP(S, sums[g-1], sums[g])
				}
			}
		}
	}
	finish := func(sums [4]vec) vec { return SCVTF(ADDP(S, sums[1], sums[3])) }
	if f.kind == offsetLadder {
		levels = finish(q)
	}
	return finish(p), finish(s), levels
}

func bestScalings(l ladder) {
	f, dst, levelsAt := newFit(l), argument("dst"), l.leveller()
	f.eachTurn(func() {
		trials, bestGain, scale, bestLevels := argument("trials"), cleared(), cleared(), cleared()
		weights, values := load(f.ofGroups("weightSum")), load(f.ofGroups("weightedSum"))
		repeat(argument("n"), 1, func() {
			trial := replicateNext(trials)
			slope, twiceShift := DUP(H, trial, 0), SHL(H, DUP(H, trial, 1), 1)
			products, squares, levels := f.sums(levelsAt, func(int) (vec, vec) { return slope, twiceShift })
			if l.kind == offsetLadder {
				products = FSUB(FMUL(weights, products), FMUL(values, levels))
				squares = FSUB(FMUL(weights, squares), FMUL(levels, levels))
			}
			s := FDIV(products, larger(squares, constant(1)))
			isBetter := keepLarger(bestGain, FMUL(s, products))
			if BIT(scale, s, isBetter); l.kind == offsetLadder {
				BIT(bestLevels, levels, isBetter)
			}
		})
		unit, offset := FMUL(load(f.ofGroups("spread")), constant(256)), zero()
		if l.kind == offsetLadder {
			offset = FADD(FMUL(FDIV(FSUB(values, FMUL(scale, bestLevels)), weights), unit), load(f.ofGroups("center")))
		}
		store(dst.field("Scalings_Scale"), FMUL(scale, unit))
		store(dst.field("Scalings_Offset"), offset)
	}, dst)
}

// keepLarger replaces best by gain where that is larger, and returns the mask of those lanes.
func keepLarger(best, gain vec) vec {
	isLarger := FCMGT(gain, best)
	BIT(best, gain, isLarger)
	return isLarger
}

func chooseScalings(l ladder) {
	f, dst, first, candidate, levelsAt := newFit(l), argument("dst"), argument("candidates"), newScalar(), l.leveller()
	truncateWithin := func(x vec, limit float64) vec { return FCVTZS(smaller(larger(x, constant(-limit)), constant(limit))) }
	f.eachTurn(func() {
		perUnit, worst := FDIV(constant(1.0/256), load(f.ofGroups("spread"))), constant(-math.MaxFloat32)
		bestGain, choice, index := ORR(worst, worst), cleared(), cleared()
		emit("MOVD %v, %v", first, candidate)
		repeat(argument("n"), 1, func() {
			scale := func() vec { return load(candidate.field("Scalings_Scale")) }
			offset := func() vec { return FSUB(load(candidate.field("Scalings_Offset")), load(f.ofGroups("center"))) }
			var slopes, shifts vec
			withoutInvariants(func() {
				inverse := l.inverse(scale())
				slopes = truncateWithin(FMUL(FMUL(load(f.ofGroups("spread")), constant(1<<16)), inverse), steepest)
				shifts = SHL(S, truncateWithin(FSUB(l.each(S, "bias"), FMUL(offset(), inverse)), steepest/2), 1)
			})
			products, squares, levels := f.sums(levelsAt, func(g int) (vec, vec) { return DUP(H, slopes, 2*g), DUP(H, shifts, 2*g) })

			// gainOf is what a term takes off the error, given its sum with the values and its sum with itself.
			gainOf := func(term, cross, own vec) vec { return FMUL(term, FSUB(FADD(cross, cross), FMUL(term, own))) }
			s := FMUL(scale(), perUnit)
			gain := gainOf(s, products, squares)
			if l.kind == offsetLadder {
				rest := FSUB(load(f.ofGroups("weightedSum")), FMUL(s, levels))
				gain = FADD(gain, gainOf(FMUL(offset(), perUnit), rest, load(f.ofGroups("weightSum"))))
			}
			BIT(choice, index, keepLarger(bestGain, gain))
			index.set(ADD(S, index, all(S, 1)))
			emit("ADD $Scalings__size, %v", candidate)
		})
		store(dst.at(0), choice)
	}, dst, first)
}

func roundGroups(l ladder) {
	dst, src, s, codesAt := argument("dst"), argument("src"), argument("s"), l.coder()
	bias := FSUB(l.each(S, "bias"), constant(ladderFoot))
	// FCVTZS takes NaN to zero, as the twin's clamp does.
	heights := func(a, b vec) vec {
		return SMIN(H, SMAX(H, SQXTN(H, FCVTZS(a), FCVTZS(b)), zero()), all(H, 1<<ladderBits-1))
	}
	byFourGroups([]scalar{s}, func() {
		offsets, inverses := load(s.field("Scalings_Offset")), l.inverse(load(s.field("Scalings_Scale")))
		for g := range 4 {
			offset, inverse := DUP(S, offsets, g), DUP(S, inverses, g)
			for range l.floatVectors() / 4 {
				places := apply(FADD, apply(FMUL, apply(FSUB, read(src, 4), offset), inverse), bias)
				write(dst, codesAt(byPairs(places, heights)))
			}
		}
	})
}
