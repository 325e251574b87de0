package main

func convertKernels() {
	for _, from := range wideFormats {
		for _, to := range wideFormats {
			if from != to || to == f32 {
				wideKernel(from, to)
			}
		}
	}
	for _, from := range wideFormats {
		encodeKernel(from)
	}
	decodeKernel("Words", func(words []vec) []vec { return words })
	decodeKernel("F32", func(words []vec) []vec { return bf16.widen(words...) })
	nibbleKernels()
}

func wideKernel(from, to wideFormat) {
	kernel("convert"+from.name+"To"+to.name, "(dst, src *byte, n int, limit float32, saturate bool)",
		"rounds to nearest even, after clamping to ±limit if saturate is set.", func() {
			dst, src, n, saturate := argument("dst"), argument("src"), argument("n"), argument("saturate")
			highest := duplicate(S, argument("limit"))
			lowest := FNEG(highest)
			repeat(n, turn, func() {
				floats := from.read(src, turn)
				dropPayloads(floats)
				when(saturate, "round", func() {
					for _, x := range floats {
						x.set(FMAX(FMIN(x, highest), lowest))
					}
				})
				write(dst, to.round(floats)...)
			})
			leave()
		})
}

// dropPayloads makes each NaN the quiet one of its sign. To look for any is cheaper than to treat every vector.
func dropPayloads(floats []vec) {
	largest := FMAXV(reduce(floats, FMAX))
	emit("FCMPS F%v, F%v", largest, largest)
	unless("BVC", "numbers", func() {
		for _, x := range floats {
			// FMAX makes a NaN quiet. Those with payloads are then the largest integers, signed or unsigned.
			x.set(UMIN(S, SMIN(S, FMAX(x, x), all(S, f32.quietNaN)), all(S, f32.signBit()|f32.quietNaN)))
		}
	})
}

func encodeKernel(from wideFormat) {
	kernel("encode"+from.name, "(dst, src *byte, n int, r *byteRounding)",
		"rounds to nearest even, into the format of at most 8 bits that r describes.", func() {
			dst, src, n, r := argument("dst"), argument("src"), argument("n"), byteRounding{argument("r")}
			either(loadScalar(1, r.field("byteRounding_unusualSign")), "usualSign", "unusualSign", func(unusualSign bool) {
				repeat(n, 16, func() {
					var x fields
					if from == bf16 {
						x = fieldsOfBF16(read(src, 2))
					} else {
						x = fieldsOfF32(from.read(src, 16))
					}
					codes := BIT(r.magnitudes(x), r.each("nan"), x.isNaN())
					if unusualSign {
						signless := CMEQ(B, codes, r.each("signless"))
						write(dst, BIC(r.withSigns(codes, x), signless))
					} else {
						write(dst, BIT(codes, x.signs, all(B, 0x80)))
					}
				})
				leave()
			})
		})
}

func decodeKernel(name string, finish func(words []vec) []vec) {
	kernel("decodeTo"+name, "(dst, src *byte, n int, d *decoding)", "gives each byte its entry in the table that d describes.", func() {
		dst, src, n, d := argument("dst"), argument("src"), argument("n"), newDecoding(argument("d"))
		repeat(n, 16, func() { write(dst, finish(d.words(read(src, 1)[0]))...) })
		leave()
	})
}

func nibbleKernels() {
	const signature = "(dst, src *byte, n int)"
	kernel("packNibbles", signature, "puts two 4-bit codes in each byte, the first in the low half.", func() {
		dst, src := argument("dst"), argument("src")
		repeat(argument("n"), turn, func() { nibbles.write(dst, read(src, 2)) })
		leave()
	})
	kernel("unpackNibbles", signature, "gives each 4-bit code a byte of its own.", func() {
		dst, src := argument("dst"), argument("src")
		repeat(argument("n"), turn, func() { write(dst, readNibbles(src)...) })
		leave()
	})
}
