package main

import "slices"

func dotKernels() {
	for _, f := range wideFormats {
		dotKernel(f)
	}
	scaledDotKernel()
	mxfp4Kernel()
}

// sumVectors is the number of vectors that hold the 32 partial sums of a row.
const sumVectors = turn / 4

// total adds the upper half of some partial sums to the lower until one is left, in the first lane.
func total(sums []vec) vec {
	for sums = slices.Clone(sums); len(sums) > 1; sums = sums[:len(sums)/2] {
		for i, upper := range sums[len(sums)/2:] {
			sums[i] = FADD(sums[i], upper)
		}
	}
	two := FADD(sums[0], EXT(sums[0], sums[0], 8))
	return FADDP(two, two)
}

// dotKernel does two rows at most, since their sums fill half of the registers.
func dotKernel(f wideFormat) {
	kernel("dot"+f.name, "(lanes, totals *float32, w *byte, stride int, x *float32, n int, twoRows bool)",
		"adds n products to the lanes of one row or two, as addProducts would, and sets their totals.", func() {
			first, totals, x, n := argument("w"), argument("totals"), argument("x"), argument("n")
			either(argument("twoRows"), "oneRow", "twoRows", func(twoRows bool) {
				rows := []scalar{first}
				if twoRows {
					rows = append(rows, argument("stride"))
					emit("ADD %v, %v", first, rows[1])
				}
				sums := read(argument("lanes"), len(rows)*sumVectors)
				repeat(n, turn, func() {
					for at := 0; at < sumVectors; at += 4 {
						factors := read(x, 4)
						for r, w := range rows {
							for i, weight := range f.read(w, 16) {
								sum := sums[r*sumVectors+at+i]
								sum.set(FADD(sum, FMUL(weight, factors[i])))
							}
						}
					}
				})
				write(argument("lanes"), sums...)
				for row := range slices.Chunk(sums, sumVectors) {
					emit("FMOVS.P F%v, 4(%v)", total(row), totals)
				}
				leave()
			})
		})
}

func scaledDotKernel() {
	kernel("scaledDot", "(p *Products, src *byte, x *float32, n int, c *Codec, f *cursor) float32",
		"adds to p the products of n scaled elements with x, and returns its total.", func() {
			src, x, n, c, factors := argument("src"), argument("x"), argument("n"), argument("c"), newCursor()
			eachPacking(c, func(p packing) {
				readElements, sums := p.elementReader(c), read(argument("p"), sumVectors)
				repeat(n, turn, func() {
					rest := sums
					readElements(src, func(values []vec) {
						for pair := range slices.Chunk(apply(FMUL, values, factors.next()), 2) {
							addFused(rest, pair, read(x, 2))
							rest = rest[2:]
						}
					})
				})
				write(argument("p"), sums...)
				emit("FMOVS F%v, %s", total(sums), inFrame("ret"))
				leave()
			})
		})
}

func addFused(sums, weights, x []vec) {
	for i, weight := range weights {
		FMLA(sums[i], weight, x[i])
	}
}

// mxfp4Kernel looks up each weight, with its scale, and leaves the even columns apart from the odd.
func mxfp4Kernel() {
	kernel("dotMXFP4", "(dst *float32, elements, scales *byte, rows, apart int, x *float32, n int, tables *byte)",
		"sets the totals of some rows of n blocks, and of as many from row apart on.\n"+
			"// Each 16 values of x must have the even ones first. There is a planes in tables for each scale.", func() {
			first := mxfp4Row{argument("dst"), argument("elements"), argument("scales")}
			second, apart, tables := mxfp4Row{newScalar(), newScalar(), argument("n")}, argument("apart"), argument("tables")
			emit("ADD %v<<2, %v, %v", apart, first.dst, second.dst)
			emit("MUL %v, %v", apart, second.scales)
			emit("ADD %v<<4, %v, %v", second.scales, first.elements, second.elements)
			emit("ADD %v, %v", first.scales, second.scales)
			rows := []mxfp4Row{first, second}

			repeat(argument("rows"), 1, func() {
				x, sums := argument("x"), [][]vec{clearedSums(), clearedSums()}
				repeat(argument("n"), 1, func() {
					words := [][]vec{first.readBlock(tables), second.readBlock(tables)}
					for i := range sumVectors / 2 {
						factors := read(x, 2)
						for r := range rows {
							addFused(sums[r][2*i:], bf16.widen(words[r][i]), factors)
						}
					}
				})
				for r, row := range rows {
					var inOrder []vec
					for _, even := range []int{0, 1, 4, 5} {
						inOrder = append(inOrder, zip(S, sums[r][even], sums[r][even+2])...)
					}
					emit("FMOVS.P F%v, 4(%v)", total(inOrder), row.dst)
				}
			})
			leave()
		})
}

type mxfp4Row struct{ dst, elements, scales scalar }

// readBlock returns the next 32 weights in bf16, with the even ones of each 16 first.
func (r mxfp4Row) readBlock(tables scalar) []vec {
	emit("MOVBU.P 1(%v), %v", r.scales, scratch)
	emit("ADD %v<<5, %v, %v", scratch, tables, scratch)
	low, high := loadInto(newVec(), scratch.field("0")), loadInto(newVec(), scratch.field("16"))
	evenCodes, oddCodes := splitNibbles(r.elements)
	even, odd := lookUpWords(low, high, evenCodes), lookUpWords(low, high, oddCodes)
	return []vec{even[0], odd[0], even[1], odd[1]}
}

func clearedSums() []vec {
	sums := make([]vec, sumVectors)
	for i := range sums {
		sums[i] = cleared()
	}
	return sums
}
