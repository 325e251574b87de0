package main

func searchKernels() {
	searchKernel()
	estimateKernel()
}

// offsets walks through the Offsets of a simd.Search.
type offsets struct{ search, next, left scalar }

func newOffsets(search scalar) offsets { return offsets{search, newScalar(), newScalar()} }

// each repeats a trial, which must move o.next past its offset.
func (o offsets) each(trial func()) {
	emit("LDP %v, (%v, %v)", o.search.field("Search_Offsets"), o.next, o.left)
	repeat(o.left, 1, trial)
}

// span sets two registers to the least and the greatest of the offsets and zero.
func (o offsets) span(least, greatest scalar) {
	emit("MOVD ZR, %v", least)
	emit("MOVD ZR, %v", greatest)
	o.each(func() {
		emit("MOVWU.P 4(%v), %v", o.next, scratch)
		replaceIf("GT", least, scratch)
		replaceIf("LT", greatest, scratch)
	})
}

// replaceIf sets x to y if the two, as signed single words, meet a condition.
func replaceIf(condition string, x, y scalar) {
	emit("CMPW %v, %v", y, x)
	emit("CSELW %s, %v, %v, %v", condition, y, x, x)
}

// searchKernel does one block at a time, and keeps it in registers through all trials.
func searchKernel() {
	kernel("search", "(codes *byte, peaks *uint32, x *float32, n int, s *Search)", "does as Search.best for n blocks.", func() {
		codes, peaks, x, n, s := argument("codes"), argument("peaks"), argument("x"), argument("n"), argument("s")
		scales, trials := loadScalar(8, s.field("Search_Scales")), newOffsets(s)
		lowest, highest := loadScalar(4, s.field("Search_Lowest")), loadScalar(4, s.field("Search_Highest"))
		g := newGrid(loadScalar(8, s.field("Search_Codec")))
		guess, code, best := newScalar(), newScalar(), newScalar()

		choose(loadScalar(8, s.field("Search_Shift")), []choice{{"4", "blocksOf16"}, {"5", "blocksOf32"}}, func(i int) {
			repeat(n, 1, func() {
				magnitudes := apply(AND, read(x, 4<<i), magnitudeMask())
				exponent := UMIN(S, AND(replicateNext(peaks), g.exponentMask), all(S, 253<<23))
				unit, least := SUB(S, all(S, 254<<23), exponent), ORR(g.exponentMask, g.exponentMask)
				emit("MOVBU (%v), %v", codes, guess)
				emit("MOVD %v, %v", guess, best)
				trials.each(func() {
					emit("MOVWU.P 4(%v), %v", trials.next, code)
					emit("ADDW %v, %v", guess, code)
					replaceIf("LT", code, lowest)
					replaceIf("GT", code, highest)
					emit("ADD %v<<2, %v, %v", code, scales, scratch)
					sum := g.squaredError(magnitudes, replicate(S, scratch), unit)
					emit("FCMPS F%v, F%v", least, sum)
					emit("FCSELS MI, F%v, F%v, F%v", sum, least, least)
					emit("CSEL MI, %v, %v, %v", code, best, best)
				})
				emit("MOVB.P %v, 1(%v)", best, codes)
			})
			leave()
		})
	})
}

// grid holds the fields of a simd.grid. Its mask is also the bits of Inf.
type grid struct{ normal, largest, lift, exponentMask vec }

func newGrid(codec scalar) grid {
	field := func(name string) vec { return each(S, codec.field("Codec_grid").plus("grid_"+name)) }
	return grid{field("normal"), field("largest"), field("lift"), all(S, f32.inf)}
}

// squaredError returns, in the first lane, that of a block. FADDP sums in the order of Search.best.
func (g grid) squaredError(magnitudes []vec, scale, unit vec) vec {
	squares := apply(FDIV, magnitudes, scale)
	for i, quotient := range squares {
		element := UMIN(S, quotient, g.largest)
		binade := UMAX(S, AND(element, g.exponentMask), g.normal)
		FMLS(FMLA(element, binade, g.lift), binade, g.lift) // the product is exact
		miss := FMUL(FSUB(magnitudes[i], FMUL(element, scale)), unit)
		squares[i] = FMUL(miss, miss)
	}
	four := reduce(squares, FADDP)
	two := FADDP(four, four)
	return FADDP(two, two)
}
