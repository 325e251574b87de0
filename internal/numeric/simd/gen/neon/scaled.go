package main

func scaledKernels() {
	peakKernel("peakWords", H)
	peakKernel("peakDwords", S)
	for _, f := range wideFormats {
		blockPeakKernel(f)
	}
	exponentKernel()
	ratioKernel()
	for _, f := range wideFormats {
		quantizeKernel(f)
	}
	for _, f := range wideFormats {
		dequantizeKernel(f)
	}
}

// shortestBlock is the fewest elements that share a factor.
const shortestBlock = 16

// cursor holds the argument f, a simd.cursor, and how far it has come.
type cursor struct{ values, codes, step, place scalar }

func newCursor() cursor {
	f := argument("f")
	c := cursor{
		loadScalar(8, f.field("cursor_values")), loadScalar(8, f.field("cursor_codes")), loadScalar(8, f.field("cursor_step")), f,
	}
	emit("MOVD ZR, %v", c.place)
	return c
}

// next moves over the shortest block, and returns its factor. It leaves the address of that in scratch.
func (c cursor) next() vec {
	emit("LSR $32, %v, %v", c.place, scratch)
	emit("ADD %v, %v", c.step, c.place)
	emit("MOVBU (%v)(%v), %v", c.codes, scratch, scratch)
	emit("ADD %v<<2, %v, %v", scratch, c.values, scratch)
	return replicate(S, scratch)
}

// apply returns the result of an instruction on each vector of x with one of y.
func apply(instruction func(x, y vec) vec, x []vec, y vec) (results []vec) {
	for _, vector := range x {
		results = append(results, instruction(vector, y))
	}
	return results
}

func quantizeKernel(from wideFormat) {
	kernel("quantize"+from.name, "(dst, src *byte, n int, c *Codec, r *byteRounding, f *cursor, divide, tiesAway bool)",
		"scales each value, and rounds it to the nearest element. Unless those are integers, r describes them.", func() {
			dst, src, n, c, r := argument("dst"), argument("src"), argument("n"), argument("c"), byteRounding{argument("r")}
			factors, divide := newCursor(), argument("divide")
			loop := func(p packing, encode func(floats []vec) vec) {
				either(divide, "multiply", "divide", func(divide bool) {
					scale := map[bool]func(x, factor vec) vec{false: FMUL, true: FDIV}[divide]
					block := func() vec { return encode(apply(scale, from.read(src, shortestBlock), factors.next())) }
					repeat(n, turn, func() { p.write(dst, []vec{block(), block()}) })
					leave()
				})
			}
			eachPacking(c, func(p packing) {
				if p != integers {
					loop(p, r.elements)
					return
				}
				stepsInOne := FDIV(all(S, 0x3f800000), integerStep(c))
				either(argument("tiesAway"), "tiesToEven", "tiesAway", func(tiesAway bool) {
					round := map[bool]func(vec) vec{false: FCVTNS, true: FCVTAS}[tiesAway]
					loop(p, func(floats []vec) vec { return integerElements(apply(FMUL, floats, stepsInOne), round) })
				})
			})
		})
}

// elements returns the codes of 16 numbers.
func (r byteRounding) elements(floats []vec) vec {
	x := fieldsOfF32(floats)
	return r.withSigns(r.magnitudes(x), x)
}

// integerElements rounds 16 numbers to bytes within ±127.
func integerElements(floats []vec, round func(vec) vec) vec {
	words := byPairs(floats, func(a, b vec) vec { return SQXTN(H, round(a), round(b)) })
	return SMAX(B, SQXTN(B, words[0], words[1]), all(B, 256-127))
}

func dequantizeKernel(to wideFormat) {
	kernel("dequantizeTo"+to.name, "(dst, src *byte, n int, c *Codec, f *cursor)",
		"multiplies each element by its factor, and rounds the product to nearest even.", func() {
			dst, src, n, c, factors := argument("dst"), argument("src"), argument("n"), argument("c"), newCursor()
			eachPacking(c, func(p packing) {
				readElements := p.elementReader(c)
				repeat(n, turn, func() {
					readElements(src, func(values []vec) { write(dst, to.round(factors.multiply(values))...) })
				})
				leave()
			})
		})
}

// multiply gives a shortest block its factor, as simd.scaledProduct does. FMUL differs only in that 0×Inf is positive.
func (c cursor) multiply(values []vec) []vec {
	factor := c.next()
	products := apply(FMUL, values, factor)

	// That needs a factor whose exponent is all zeros or all ones. Add one, and its upper seven bits are clear.
	emit("MOVWU (%v), %v", scratch, scratch)
	emit("ADDW $%#x, %v", 1<<23, scratch)
	emit("TSTW $%#x, %v", 0x7f<<24, scratch)
	unless("BNE", "multiplied", func() {
		isNumber := func(x vec) vec { return FCMEQ(x, x) }
		for i, p := range products {
			isInvalid := BIC(AND(isNumber(values[i]), isNumber(factor)), isNumber(p))
			p.set(ORR(p, SHL(S, isInvalid, 31)))
		}
	})
	return products
}
