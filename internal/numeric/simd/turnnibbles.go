package simd

import "encoding/binary"

// TurnNibbles transposes each square of 8×8 nibbles that four bytes of every row make. The rows of dst lie stride bytes apart.
// All have the length of the first, a multiple of 4.
func (t Tier) TurnNibbles(dst []byte, stride int, rows *[8][]byte) {
	length, at := len(rows[0]), 0
	for n := 0; t >= AVX2 && length-at >= 64; at += n {
		n = min((length-at)&^63, maxCall)
		var firsts [8]*byte
		for i, row := range rows {
			firsts[i] = &row[at:length][0]
		}
		t.turnNibbles(&dst[at : 7*stride+length][0], stride, &firsts, n)
	}
	for ; at < length; at += 8 {
		var x [8]uint64 // two squares, or one at the end
		isPair := length-at >= 8
		for i, row := range rows {
			if isPair {
				x[i] = binary.LittleEndian.Uint64(row[at:])
			} else {
				x[i] = uint64(binary.LittleEndian.Uint32(row[at:]))
			}
		}
		turnEight(&x, 4, 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff, 0x0000ffff0000ffff)
		for i, words := range &x {
			if isPair {
				binary.LittleEndian.PutUint64(dst[i*stride+at:], words)
			} else {
				binary.LittleEndian.PutUint32(dst[i*stride+at:], uint32(words))
			}
		}
	}
}
