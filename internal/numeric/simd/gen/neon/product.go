package main

import (
	"fmt"
	"slices"
)

// These are as in package simd.
const (
	tileRows    = 6
	tileVectors = 4
)

func productKernels() {
	tileKernel()
	transposeKernel()
}

// tileKernel has a loop for each height, since the sums must be in registers.
// It multiplies the unused columns of B too: on Arm, no value is slower than another.
func tileKernel() {
	kernel("multiplyTile", "(p *Tile)", "computes a tile. It reads and writes whole rows of C, whatever Cols is.", func() {
		tile := argument("p")
		field := func(name string) scalar { return loadScalar(8, tile.field("Tile_"+name)) }
		var heights []choice
		for rows := tileRows; rows > 0; rows-- {
			heights = append(heights, choice{fmt.Sprint(rows), fmt.Sprint("rows", rows)})
		}
		c, cStride, aStride, b, depth := field("C"), field("CStride"), field("AStride"), field("B"), field("Depth")
		choose(field("Rows"), heights, func(i int) {
			a, sums := []scalar{field("A")}, make([]vec, (tileRows-i)*tileVectors)
			for len(a) < tileRows-i {
				a = append(a, newScalar())
				emit("ADD %v<<2, %v, %v", aStride, a[len(a)-2], a[len(a)-1])
			}
			for j := range sums {
				sums[j] = cleared()
			}
			eachPair := func(instruction string) {
				emit("MOVD %v, %v", c, scratch)
				for row := range slices.Chunk(sums, tileVectors) {
					for j := 0; j < tileVectors; j += 2 {
						emit(instruction, row[j], row[j+1], 16*j, scratch)
					}
					emit("ADD %v<<2, %v", cStride, scratch)
				}
			}
			emit("MOVBU %v, %v", tile.field("Tile_Resume"), scratch)
			when(scratch, "start", func() { eachPair("FLDPQ %[3]d(%[4]v), (F%[1]v, F%[2]v)") })
			repeat(depth, 1, func() {
				weights := read(b, tileVectors)
				for r, row := range a {
					x := newVec()
					emit("VLD1R.P 4(%v), [V%v.S4]", row, x)
					for j, weight := range weights {
						FMLA(sums[r*tileVectors+j], weight, x)
					}
				}
			})
			eachPair("FSTPQ (F%v, F%v), %d(%v)")
			leave()
		})
	})
}

func transposeKernel() {
	kernel("transpose", "(dst *float32, dstStride int, src *float32, srcStride, n int)",
		"transposes n columns of four rows. n is a positive multiple of four.", func() {
			dst, dstStride, srcStride := argument("dst"), argument("dstStride"), argument("srcStride")
			rows := []scalar{argument("src"), newScalar(), newScalar(), newScalar()}
			for i, row := range rows[1:] {
				emit("ADD %v<<2, %v, %v", srcStride, rows[i], row)
			}
			repeat(argument("n"), 4, func() {
				even := zip(S, read(rows[0], 1)[0], read(rows[2], 1)[0])
				odd := zip(S, read(rows[1], 1)[0], read(rows[3], 1)[0])
				for _, column := range slices.Concat(zip(S, even[0], odd[0]), zip(S, even[1], odd[1])) {
					emit("FMOVQ F%v, (%v)", column, dst)
					emit("ADD %v<<2, %v", dstStride, dst)
				}
			})
			leave()
		})
}
