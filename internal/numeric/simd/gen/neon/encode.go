package main

// fields holds 16 values in bf16, a byte of each vector for each.
type fields struct {
	signs        vec // in the top bit
	exponents    vec
	significands vec // with the hidden bit, which is set even in a subnormal
}

func fieldsOfBF16(words []vec) fields {
	low, high := UZP1(B, words[0], words[1]), UZP2(B, words[0], words[1])
	return fields{high, SLI(B, USHR(B, low, 7), high, 1), ORR(low, all(B, 0x80))}
}

// fieldsOfF32 rounds to odd, which keeps all that a second rounding to five fraction bits or fewer needs.
func fieldsOfF32(floats []vec) fields {
	x := fieldsOfBF16(byPairs(floats, in(H, UZP2)))
	dropped := byPairs(floats, in(H, UZP1))
	x.significands = ORR(x.significands, UMIN(B, UMAXP(B, dropped[0], dropped[1]), all(B, 1)))
	return x
}

func (x fields) isNaN() vec {
	return AND(CMEQ(B, x.exponents, all(B, 0xff)), CMHI(B, x.significands, all(B, 0x80)))
}

// byteRounding points to a simd.byteRounding.
type byteRounding struct{ scalar }

func (r byteRounding) each(name string) vec { return each(B, r.field("byteRounding_"+name)) }

// magnitudes returns the nearest codes, without their signs.
func (r byteRounding) magnitudes(x fields) vec {
	// Up to the smallest normal, each binade keeps one more bit of the significand.
	// From there on, each adds to the exponent of the code.
	binade := UQSUB(B, x.exponents, r.each("vanishing"))
	kept := UMIN(B, binade, r.each("normal"))
	exponent := UQSHL(B, SUB(B, binade, kept), r.each("fractionBits"))
	count := SUB(B, kept, all(B, 9))

	// URSHL takes a tie upwards, so it gets one less wherever the code below is even.
	isEven := BIC(all(B, 1), EOR(exponent, USHL(B, x.significands, count)))
	rounded := URSHL(B, SUB(B, x.significands, isEven), count)
	return UMIN(B, UQADD(B, exponent, rounded), r.each("overflow"))
}

// withSigns gives each code the sign of its value, in a format of any width.
func (r byteRounding) withSigns(codes vec, x fields) vec {
	return ORR(codes, AND(CMTST(B, x.signs, all(B, 0x80)), r.each("signBit")))
}
