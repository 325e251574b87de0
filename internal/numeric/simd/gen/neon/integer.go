package main

import (
	"strconv"

	"github.com/narrowfloat/narrow/internal/numeric/simd/gen/ggml"
)

func integerKernels() {
	ggmlKernel()
	groupKernel()
}

// numbered returns a choice for each label, with the values from 0 on.
func numbered(labels ...string) (choices []choice) {
	for i, label := range labels {
		choices = append(choices, choice{strconv.Itoa(i), label})
	}
	return choices
}

func (r scalar) at(offset int) address { return r.field(strconv.Itoa(offset)) }

// replicateAt is replicate for an element at an offset from p.
func replicateAt(l lanes, p scalar, offset int) vec {
	emit("ADD $%d, %v, %v", offset, p, scratch)
	return replicate(l, scratch)
}

func ggmlKernel() {
	kernel("decodeGGML", "(dst *float32, src *byte, n int, kernel uint8) bool", "decodes whole blocks of one of ggmlTypes, and reports whether their scales are finite.", func() {
		dst, src, n := argument("dst"), argument("src"), argument("n")
		choose(argument("kernel"), numbered(ggml.Names()...), func(i int) {
			t, spare, carries := &ggml.Types[i], newScalar(), newScalar()
			emit("MOVD ZR, %v", carries)
			repeat(n, t.Len, func() {
				for _, offset := range t.Halves() {
					emit("MOVHU %v, %v", src.at(offset), spare)
					emit("AND $%#x, %v", ggml.Exponent, spare)
					emit("ADD $%#x, %v", ggml.Carry-ggml.Exponent, spare)
					emit("ORR %v, %v", spare, carries)
				}
				decodeBlock(t, dst, src, spare)
				emit("ADD $%d, %v", t.Size, src)
			})
			emit("TST $%#x, %v", ggml.Carry, carries)
			emit("CSET EQ, %v", spare)
			emit("MOVB %v, %s", spare, inFrame("ret"))
			leave()
		})
	})
}

func decodeBlock(t *ggml.Type, dst, src, spare scalar) {
	var d, m, scale, addend vec
	if d = FCVTL(replicateAt(H, src, t.D))[0]; t.M != 0 {
		m = FCVTL(replicateAt(H, src, t.M))[0]
	}
	for run := range t.Len / ggml.RunLen {
		if group := run * ggml.RunLen / t.GroupLen; run*ggml.RunLen%t.GroupLen == 0 {
			if scale, addend = d, m; t.Scale != nil {
				scale = FMUL(d, numberAt(src, spare, t.Scale(group)))
			}
			if t.Minimum != nil {
				addend = FNEG(FMUL(m, numberAt(src, spare, t.Minimum(group))))
			}
		}
		values := apply(FMUL, floatsOfBytes(codesOfRun(t, src, run)), scale)
		if addend != nil {
			values = apply(FADD, values, addend)
		}
		write(dst, values...)
	}
}

// floatsOfBytes converts 16 signed bytes.
func floatsOfBytes(x vec) (floats []vec) {
	for _, words := range SXTL(B, x) {
		for _, integers := range SXTL(H, words) {
			floats = append(floats, SCVTF(integers))
		}
	}
	return floats
}

// numberAt returns a number of the block at src, as a float in every lane.
func numberAt(src, spare scalar, n ggml.Number) vec {
	place := 0
	for i, piece := range n.Pieces {
		into := []scalar{scratch, spare}[i]
		if piece.Width == 8 {
			emit("MOVB %v, %v", src.at(piece.Offset), into)
		} else {
			emit("MOVBU %v, %v", src.at(piece.Offset), into)
			emit("UBFX $%d, %v, $%d, %v", piece.Shift, into, piece.Width, into)
		}
		if i > 0 {
			emit("ORR %v<<%d, %v, %v", spare, place, scratch, scratch)
		}
		place += piece.Width
	}
	if n.Less != 0 {
		emit("SUB $%d, %v", n.Less, scratch)
	}
	return SCVTF(duplicate(S, scratch))
}

// codesOfRun returns 16 signed bytes.
func codesOfRun(t *ggml.Type, src scalar, run int) (codes vec) {
	n, place := t.Code(run), 0
	for _, piece := range n.Pieces {
		bits := loadInto(newVec(), src.at(piece.Offset))
		if piece.Shift > place {
			bits = USHR(B, bits, piece.Shift-place)
		} else if piece.Shift < place {
			bits = SHL(B, bits, place-piece.Shift)
		}
		if bits = AND(bits, all(B, (1<<piece.Width-1)<<place)); codes != nil {
			bits = ORR(bits, codes)
		}
		codes, place = bits, place+piece.Width
	}
	if t.Fifths != 0 {
		bytes := TBL(replicateAt(H, src, t.Fifths+2*run), literal(B, func(i int) int { return i / 8 }))
		codes = ORR(codes, AND(CMTST(B, bytes, literal(B, func(i int) int { return 1 << (i % 8) })), all(B, 16)))
	}
	if n.Less != 0 {
		codes = SUB(B, codes, all(B, uint32(n.Less)))
	}
	if t.IsNonLinear {
		codes = TBL(literal(B, func(i int) int { return ggml.NonLinear[i] }), codes)
	}
	return codes
}

func groupKernel() {
	kernel("decodeGroups", "(dst *float32, src *byte, n, groupLen int, zeros, scales, levels *float32, packing uint8)",
		"gives (code - zero) * scale for whole groups.", func() {
			dst, src, n, groupLen := argument("dst"), argument("src"), argument("n"), argument("groupLen")
			zeros, scales, levels, left := argument("zeros"), argument("scales"), argument("levels"), newScalar()
			emit("UDIV %v, %v", groupLen, n)
			choose(argument("packing"), numbered("lowNibbleFirst", "highNibbleFirst", "unsignedBytes", "signedBytes"), func(packing int) {
				codes := func() []vec { return floatsOfBytes(read(src, 1)[0]) }
				switch packing {
				case 0, 1:
					codes = nibbleReader(src, levels, packing == 1)
				case 2:
					codes = func() []vec { return floatsOfUnsigned(read(src, 1)[0]) }
				}
				repeat(n, 1, func() {
					zeroPoint, scale := FNEG(replicate(S, zeros)), replicate(S, scales)
					emit("ADD $4, %v", zeros)
					emit("ADD $4, %v", scales)
					emit("MOVD %v, %v", groupLen, left)
					repeat(left, shortestBlock, func() { write(dst, apply(FMUL, apply(FADD, codes(), zeroPoint), scale)...) })
				})
				leave()
			})
		})
}

func floatsOfUnsigned(x vec) (floats []vec) {
	for _, words := range zip(B, x, zero()) {
		for _, integers := range zip(H, words, zero()) {
			floats = append(floats, SCVTF(integers))
		}
	}
	return floats
}

// nibbleReader returns a step that reads 16 nibbles, and looks up each of the four bytes of their levels.
func nibbleReader(src, levels scalar, isHighFirst bool) func() []vec {
	x := read(levels, 4)
	lowWords, highWords := byPairs(x, in(H, UZP1)), byPairs(x, in(H, UZP2))
	var planes []vec
	for _, words := range [][]vec{lowWords, highWords} {
		planes = append(planes, UZP1(B, words[0], words[1]), UZP2(B, words[0], words[1]))
	}
	return func() []vec {
		pairs := newVec()
		emit("FMOVD.P 8(%v), F%v", src, pairs)
		first, second := AND(pairs, all(B, 15)), USHR(B, pairs, 4)
		if isHighFirst {
			first, second = second, first
		}
		bytes := apply(TBL, planes, ZIP1(B, first, second))
		low, high := zip(B, bytes[0], bytes[1]), zip(B, bytes[2], bytes[3])
		return append(zip(H, low[0], high[0]), zip(H, low[1], high[1])...)
	}
}
