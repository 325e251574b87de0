package main

// The estimate of NVFP4's errors does four blocks at a time, each in its own lane.
//
// NEON has the high half of a product only for signed halfwords, so a magnitude over its scale has 12 bits of fraction,
// one fewer than on x86. It is the product of the magnitude's share of the peak and of the peak over the scale. All
// three are rounded to nearest, so it is off by at most 1.5 in its last place. So is its distance from the nearest
// element, and the root of the sum of 16 squares by at most 6. A key loses up to 0.5 more, and the roundings in float32,
// here and in the search, under 0.2. That leaves this bound on a root, in units of its scale.
const estimateBound = 6.7

const (
	fractionBits   = 12
	wholeShare     = 1<<15 - 1
	smallestNormal = 0x1p-6 // of e4m3fn
)

func estimateKernel() {
	kernel("estimate", "(winners, codes *byte, peaks *uint32, x *float32, n int, s *Search)",
		"sets the code that Search.best gives each of n blocks of NVFP4, or 0 where it cannot be sure.", func() {
			winners, codes, peaks, x, s := argument("winners"), argument("codes"), argument("peaks"), argument("x"), argument("s")
			trials, lowestOffset, highestOffset := newOffsets(s), newScalar(), newScalar()
			trials.span(lowestOffset, highestOffset)
			highest, lastByte, elements := each(S, s.field("Search_Highest")), all(S, 0xff), literalPair(elementAtQuarter)
			// SQRDMULH divides by one more than a whole share.
			perUnit := FDIV(constant((1<<fractionBits)*(wholeShare+1.0)/wholeShare), each(S, s.field("Search_Unit")))
			// scaleOf is right for the normal codes of e4m3fn.
			rebias := all(S, (127-7)<<23)
			scaleOf := func(code vec) vec { return ADD(S, SHL(S, code, 20), rebias) }

			repeat(argument("n"), 4, func() {
				peak, guess := read(peaks, 1)[0], newVec()
				shares := readShares(x, FDIV(constant(wholeShare), peak))
				peak = FMUL(peak, perUnit)
				emit("FMOVS.P 4(%v), F%v", codes, guess)
				guess = ZIP1(H, ZIP1(B, guess, zero()), zero())

				// A key is an error with its code in the last byte.
				best, second := allOnes(), allOnes()
				trials.each(func() {
					code := ADD(S, guess, replicateNext(trials.next))
					scale := scaleOf(code)
					ratio := FCVTNS(FDIV(peak, scale))
					sum := sumMisses(shares, UZP1(H, ratio, ratio), elements)
					key := BIT(FMUL(FMUL(scale, scale), SCVTF(sum)), code, lastByte)
					// A code past the highest stands for the highest, which is tried anyway.
					key = ORR(key, CMHI(S, code, highest))
					second.set(UMIN(S, second, UMAX(S, key, best)))
					best.set(UMIN(S, best, key))
				})

				winner := AND(best, lastByte)
				smallest, largest := scaleOf(ADD(S, guess, duplicate(S, lowestOffset))), scaleOf(ADD(S, guess, duplicate(S, highestOffset)))
				isAhead := FCMGT(FSUB(FSQRT(second), FSQRT(best)), FMUL(constant(estimateBound), FADD(largest, scaleOf(winner))))
				// Every scale must be normal, and every ratio must fit in a halfword.
				isInRange := BIC(FCMGT(constant(wholeShare), FDIV(peak, smallest)), FCMGT(constant(smallestNormal), smallest))
				winner = AND(winner, AND(isAhead, isInRange))
				winner = UZP1(H, winner, winner)
				emit("FMOVS.P F%v, 4(%v)", UZP1(B, winner, winner), winners)
			})
			leave()
		})
}

func allOnes() vec { return CMEQ(B, zero(), zero()) }

// readShares multiplies the magnitudes of four blocks by a factor for each.
// In the vectors of halfwords that it returns, lanes i and 4+i are of block i.
func readShares(x scalar, factors vec) []vec {
	var front, back []vec
	for block := range 4 {
		products := apply(FMUL, read(x, 4), DUP(S, factors, block))
		words := byPairs(products, func(a, b vec) vec { return ABS(UZP1(H, FCVTNS(a), FCVTNS(b))) })
		front, back = append(front, words[0]), append(back, words[1])
	}
	deal := func(x []vec) []vec { return append(zip(H, x[0], x[2]), zip(H, x[1], x[3])...) }
	return append(deal(deal(front)), deal(deal(back))...)
}

// elementAtQuarter returns the high byte, in the fixed point, of the element of e2m1 that is nearest
// to any magnitude of so many whole quarters.
func elementAtQuarter(quarters int) int {
	step := 2 // in quarters
	for 4*step <= quarters {
		step *= 2
	}
	return min((quarters+step/2)/step*step, 4*6) << (fractionBits - 2 - 8)
}

// sumMisses returns, for each block, the sum of the squared distances from e2m1 of its shares times its ratio.
func sumMisses(shares []vec, ratios vec, elements [2]vec) vec {
	var sums [2]vec // two, so that neither waits long
	for at := 0; at < len(shares); at += 2 {
		products := apply(in(H, SQRDMULH), shares[at:at+2], ratios)
		quarters := USHR(B, UZP2(B, products[0], products[1]), fractionBits-2-8)
		for i, nearest := range zip(B, zero(), TBL2(elements, quarters)) {
			miss := SUB(H, products[i], nearest)
			sums[i] = SMLAL(sums[i], miss, miss)
		}
	}
	return ADD(S, sums[0], sums[1])
}
