package main

// packing is as in package simd.
type packing int

const (
	nibbles packing = iota
	sextets
	octets
	integers
)

// eachPacking emits the rest of the kernel for each packing that the simd.Codec at c may have.
func eachPacking(c scalar, rest func(packing)) {
	choose(loadScalar(1, c.field("Codec_packing")), []choice{
		{"const_asNibbles", "nibbles"}, {"const_asSextets", "sextets"}, {"const_asOctets", "octets"}, {"const_asIntegers", "integers"},
	}, func(i int) { rest(packing(i)) })
}

// write packs the two vectors of codes of a turn.
func (p packing) write(dst scalar, codes []vec) {
	switch p {
	case nibbles:
		write(dst, SLI(B, UZP1(B, codes[0], codes[1]), UZP2(B, codes[0], codes[1]), 4))
	case sextets:
		for _, x := range codes {
			SLI(H, x, USHR(H, x, 8), 6)
			SLI(S, x, USHR(S, x, 16), 12)
		}
		// Three bytes of each four are left. The first twelve move to the top, to meet the rest.
		threeOfFour := func(i int) int { return i + i/3 }
		first := TBL(codes[0], literal(B, func(i int) int { return threeOfFour(max(i-4, 0)) }))
		second := TBL(codes[1], literal(B, threeOfFour))
		write(dst, EXT(first, second, 4))
		emit("FMOVD.P F%v, 8(%v)", EXT(second, second, 4), dst)
	default:
		write(dst, codes...)
	}
}

// splitNibbles returns the even and the odd codes of a turn.
func splitNibbles(src scalar) (even, odd vec) {
	pairs := read(src, 1)[0]
	return AND(pairs, all(B, 15)), USHR(B, pairs, 4)
}

func readNibbles(src scalar) []vec {
	even, odd := splitNibbles(src)
	return zip(B, even, odd)
}

// lookUpWords returns the entries for 16 codes in a simd.planes.
func lookUpWords(low, high, codes vec) []vec { return zip(B, TBL(low, codes), TBL(high, codes)) }

// elementReader returns the step that reads a turn's elements of the simd.Codec at c.
// It passes their values on, as float32, a shortest block at a time.
func (p packing) elementReader(c scalar) func(src scalar, use func(values []vec)) {
	switch p {
	case nibbles:
		low := c.field("Codec_nibbles")
		return func(src scalar, use func([]vec)) {
			for _, codes := range readNibbles(src) {
				use(bf16.widen(lookUpWords(table(low), table(low.plus("16")), codes)...))
			}
		}
	case sextets:
		return func(src scalar, use func([]vec)) {
			// The second load starts early, so as not to pass the end.
			first, second := loadInto(newVec(), src.field("0")), loadInto(newVec(), src.field("8"))
			emit("ADD $24, %v", src)
			use(sextetValues(c.field("Codec_sextets"), first, 0))
			use(sextetValues(c.field("Codec_sextets"), second, 4))
		}
	case octets:
		base := newScalar()
		emit("ADD $Codec_decoding, %v, %v", c, base)
		d := newDecoding(base)
		return func(src scalar, use func([]vec)) {
			for _, codes := range read(src, 2) {
				use(bf16.widen(d.words(codes)...))
			}
		}
	}
	return func(src scalar, use func([]vec)) {
		for _, codes := range read(src, 2) {
			var values []vec
			for _, words := range SXTL(B, codes) {
				for _, steps := range SXTL(H, words) {
					values = append(values, FMUL(SCVTF(steps), integerStep(c)))
				}
			}
			use(values)
		}
	}
}

// integerStep returns the value of code 1.
func integerStep(c scalar) vec { return each(S, c.field("Codec_values+4")) }

// sextetValues decodes the 16 codes from byte start of x on, by way of f16, as the simd.embedding e says.
func sextetValues(e address, x vec, start int) (values []vec) {
	toTop := literal(H, func(code int) int { return 10 - 6*code%8 })
	// SQDMULH doubles its product.
	lower := invariant("lower", func() vec { return USHR(H, each(H, e.plus("embedding_lower")), 1) })
	for _, first := range []int{start, start + 6} {
		words := TBL(x, literal(B, func(i int) int { return first + 6*(i/2)/8 + i%2 }))
		halves := AND(SQDMULH(H, USHL(H, words, toTop), lower), each(H, e.plus("embedding_mask")))
		for _, value := range f16.widen(halves) {
			values = append(values, FMUL(value, each(S, e.plus("embedding_scale"))))
		}
	}
	return values
}
