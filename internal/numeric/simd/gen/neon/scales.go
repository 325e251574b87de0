package main

// The kernels that lead from values to the scales of their blocks.

func peakKernel(name string, l lanes) {
	kernel(name, "(src *byte, n int, mask uint32) uint32", "returns the largest masked integer in n bytes.", func() {
		src, mask, peak := argument("src"), duplicate(S, argument("mask")), cleared()
		repeat(argument("n"), 128, func() {
			peak.set(UMAX(l, peak, reduce(apply(AND, read(src, 8), mask), in(l, UMAX))))
		})
		if l == H {
			peak = reduce(zip(H, peak, zero()), in(S, UMAX))
		}
		emit("FMOVS F%v, %s", UMAXV(peak), inFrame("ret"))
		leave()
	})
}

// blockPeakKernel compares magnitudes as integers. A turn does as many blocks as a vector has lanes.
func blockPeakKernel(f wideFormat) {
	kernel("blockPeaks"+f.name, "(peaks *uint32, src *byte, n int, shift uint8)",
		"finds the largest magnitude in each of n blocks of 16 or 32 values.", func() {
			dst, src, n := argument("peaks"), argument("src"), argument("n")
			choose(argument("shift"), []choice{{"4", "blocksOf16"}, {"5", "blocksOf32"}}, func(i int) {
				repeat(n, f.perVector(), func() {
					blocks := make([]vec, f.perVector())
					for b := range blocks {
						magnitudes := apply(BIC, read(src, shortestBlock<<i/f.perVector()), all(f.lanes, f.signBit()))
						blocks[b] = reduce(magnitudes, in(f.lanes, UMAX))
					}
					peaks := reduce(blocks, in(f.lanes, UMAXP))
					BIT(peaks, all(f.lanes, f.quietNaN), CMHI(f.lanes, peaks, all(f.lanes, f.inf)))
					write(dst, f.widen(peaks)...)
				})
				leave()
			})
		})
}

func exponentKernel() {
	kernel("exponents", "(codes *byte, peaks *uint32, n int, r *ExponentRule)", "applies r to each peak.", func() {
		dst, src, r := argument("codes"), argument("peaks"), argument("r")
		field := func(name string) vec { return each(S, r.field("ExponentRule_"+name)) }
		repeat(argument("n"), 16, func() {
			codes := read(src, 4)
			for i, peak := range codes {
				exponent := USHR(S, ADD(S, peak, field("Carry")), 23)
				codes[i] = SMIN(S, SMAX(S, SUB(S, exponent, field("Top")), zero()), field("Highest"))
			}
			write(dst, reduce(codes, in(B, UZP1)))
		})
		leave()
	})
}

func ratioKernel() {
	kernel("ratios", "(scales, peaks *float32, n int, r *Ratio)", "applies r to each peak.", func() {
		dst, src, r := argument("scales"), argument("peaks"), argument("r")
		field := func(name string) vec { return each(S, r.field("Ratio_"+name)) }
		repeat(argument("n"), 16, func() {
			scales := read(src, 4)
			for i, peak := range scales {
				ratio := FDIV(FMUL(FDIV(peak, field("Over")), field("Times")), field("ThenOver"))
				scales[i] = FMIN(FMAX(ratio, field("Least")), field("Most"))
			}
			write(dst, scales...)
		})
		leave()
	})
}
