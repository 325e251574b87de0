package simd

// decoding is a table of 256 words, folded into lookups of 16 bytes that a
// shuffle can do. The decode kernels read it; their Go twin is the table itself.
//
// An ordinary word is linear in its code, so that after an offset it is the
// exclusive or of a term for each nibble. Subnormals lie among the 16 lowest
// magnitudes and Inf and NaN among the 16 highest, and those get a correction.
type decoding struct {
	planes     [2]plane // the low and the high byte
	offset     uint8
	magnitudes uint8    // mask
	topStart   uint8    // the first of the 16 highest magnitudes
	hasOddOne  bool     // code 0x80 is not -0
	oddOne     [2]uint8 // its word
}

type plane struct{ row, column, bottom, top [16]uint8 }

// fit sets d from a table with entries of the given width, and returns the kernel
// that gives those entries, if there is one.
func (d *decoding) fit(table []byte, bits int) kernel {
	var words [256]uint16
	var found kernel
	switch bits {
	case 16:
		copy(words[:], view[uint16](table, len(words)))
		found = byteToWord
	case 32:
		for code, entry := range view[uint32](table, len(words)) {
			if uint16(entry) != 0 {
				return noKernel
			}
			words[code] = uint16(entry >> 16)
		}
		found = byteToF32
	default:
		return noKernel
	}
	for _, magnitudes := range []uint8{0x7f, 0x1f} {
		for offset := range uint8(16) {
			*d = decoding{offset: offset, magnitudes: magnitudes, topStart: magnitudes - 15}
			if d.solve(&words) {
				return found
			}
		}
	}
	return noKernel
}

// solve fills in the lookups, and reports whether they give every word.
func (d *decoding) solve(words *[256]uint16) bool {
	for i := range d.planes {
		p := &d.planes[i]
		want := func(code uint8) uint8 { return uint8(words[code] >> (8 * i)) }
		at := func(row, column uint8) uint8 { return want(row<<4 | column - d.offset) }
		for column := range uint8(16) {
			p.column[column] = at(3, column) ^ at(3, 0)
		}
		for row := range uint8(16) {
			column := uint8(15)
			if row%8 == 7 { // only the start of this row is ordinary
				column = 0
			}
			p.row[row] = at(row, column) ^ p.column[column]
		}
		for code := range uint8(16) {
			p.bottom[code] = want(code) ^ d.byteAt(p, code)
			p.top[code] = want(d.topStart+code) ^ d.byteAt(p, d.topStart+code)
		}
		d.oddOne[i] = want(0x80)
		d.hasOddOne = d.hasOddOne || d.byteAt(p, 0x80) != want(0x80)
		for code := range 256 {
			if code != 0x80 && d.byteAt(p, uint8(code)) != want(uint8(code)) {
				return false
			}
		}
	}
	return true
}

// byteAt is what the kernels compute for one plane.
func (d *decoding) byteAt(p *plane, code uint8) uint8 {
	moved, magnitude := code+d.offset, code&d.magnitudes
	result := p.row[moved>>4] ^ p.column[moved&15]
	if magnitude < 16 {
		result ^= p.bottom[magnitude]
	}
	if magnitude >= d.topStart {
		result ^= p.top[magnitude-d.topStart]
	}
	return result
}
