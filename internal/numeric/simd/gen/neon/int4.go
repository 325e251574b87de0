package main

// int4Block is as in package simd.
const int4Block = 128

func int4Kernels() {
	kernel("quantizeInt4", "(dst *byte, x, scales *float32, n int)", "does as Tier.QuantizeInt4 for n blocks, to nearest.", func() {
		dst, x, scales := argument("dst"), argument("x"), argument("scales")
		repeat(argument("n"), 1, func() {
			scale := replicateNext(scales)
			codes := func() vec {
				words := byPairs(apply(FDIV, read(x, 4), scale), func(a, b vec) vec { return SQXTN(H, FCVTNS(a), FCVTNS(b)) })
				return SMIN(B, SMAX(B, SQXTN(B, words[0], words[1]), all(B, 256-8)), all(B, 7))
			}
			for range int4Block / turn {
				nibbles.write(dst, []vec{codes(), codes()})
			}
		})
		leave()
	})

	kernel("int4Errors", "(errors, x, scales *float32, n int)", "does as Tier.Int4Errors for n blocks.", func() {
		errors, x, scales := argument("errors"), argument("x"), argument("scales")
		repeat(argument("n"), 1, func() {
			reciprocal := FDIV(constant(1), replicateNext(scales))
			var sums [4]vec
			for range int4Block / 16 {
				for i, steps := range apply(FMUL, read(x, len(sums)), reciprocal) {
					miss := FSUB(steps, FRINTN(FMIN(FMAX(steps, constant(-8)), constant(7))))
					if square := FMUL(miss, miss); sums[i] == nil {
						sums[i] = square
					} else {
						sums[i] = FADD(sums[i], square)
					}
				}
			}
			emit("FMOVS.P F%v, 4(%v)", total(sums[:]), errors)
		})
		leave()
	})
}
