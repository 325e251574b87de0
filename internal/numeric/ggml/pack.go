package ggml

import "encoding/binary"

var le = binary.LittleEndian

// A plane holds some bits of every code of a long block. Its bytes are filled a stretch at a time: first their lowest
// bits, from as many codes as the stretch has bytes, then the next bits, and so on.
type plane struct {
	start, stretch int // in bytes
	from, width    int // the bits of a code that it takes
}

// A place is where a plane has eight neighbouring codes: in as many neighbouring bytes, at one shift.
type place struct{ offset, shift uint8 }

func (p plane) places(blockLen int) (places []place) {
	perStretch := p.stretch * 8 / p.width
	for i := 0; i < blockLen; i += 8 {
		places = append(places, place{uint8(p.start + i/perStretch*p.stretch + i%p.stretch), uint8(i % perStretch / p.stretch * p.width)})
	}
	return places
}

const inEachByte = 0x0101010101010101

// putCodes stores those of some groups of a long block, from the given value on.
func (c *Codec) putCodes(block []byte, first int, codes []uint8) {
	for n, places := range c.tables.places {
		p := &c.planes[n]
		mask, from := uint64(1<<p.width-1)*inEachByte, p.from&7
		for i, at := range places[first/8:][:len(codes)/8] {
			word, shift := block[at.offset:][:8], at.shift&7
			le.PutUint64(word, le.Uint64(word)&^(mask<<shift)|le.Uint64(codes[8*i:])>>from&mask<<shift)
		}
	}
}

// putShortBlock stores the codes of a block that is one group. Its last 16 bytes have the first 16 codes in their low
// nibbles, and the others in their high ones. Any fifth bits come just before those.
func (c *Codec) putShortBlock(block []byte, codes *[32]uint8) {
	const nibbles = 15 * inEachByte
	first, second, third, fourth := le.Uint64(codes[:]), le.Uint64(codes[8:]), le.Uint64(codes[16:]), le.Uint64(codes[24:])
	out := (*[16]byte)(block[c.size-16:])
	le.PutUint64(out[:], first&nibbles|third&nibbles<<4)
	le.PutUint64(out[8:], second&nibbles|fourth&nibbles<<4)
	if c.bits == 5 {
		fifths := (*[4]byte)(block[c.size-20:])
		fifths[0], fifths[1], fifths[2], fifths[3] = fifthBits(first), fifthBits(second), fifthBits(third), fifthBits(fourth)
	}
}

// fifthBits gathers those of eight codes. The product has the lowest bit of each byte in its top byte.
func fifthBits(codes uint64) byte { return byte(codes >> 4 & inEachByte * 0x0102040810204080 >> 56) }

// A factorPacking stores the integers by which each group multiplies its block's f16 scale, and the f16 minimum
// of a type with offsets. The offset is minus the product.
type factorPacking struct {
	least, most int32
	put         func(block []byte, group int, scale, minimum uint8)
	get         func(block []byte, group int) (scale, minimum uint8)
}

// longest returns the factor of greatest magnitude.
func (f *factorPacking) longest() float32 {
	if f.least < 0 {
		return float32(f.least)
	}
	return float32(f.most)
}

func putBits(b *byte, shift, width int, value uint8) {
	mask := uint8(1)<<width - 1
	*b = *b&^(mask<<shift) | value&mask<<shift
}

// signedBytes is that of Q6_K.
var signedBytes = factorPacking{
	least: -128, most: 127,
	put: func(block []byte, group int, scale, _ uint8) { block[192+group] = scale },
	get: func(block []byte, group int) (scale, minimum uint8) { return block[192+group], 0 },
}

// signedSixBits is that of IQ4_XS, which adds 32 to each factor.
var signedSixBits = factorPacking{
	least: -32, most: 31,
	put: func(block []byte, group int, scale, _ uint8) {
		putBits(&block[4+group/2], group&1*4, 4, scale+32)
		putBits(&block[2+group/4], group&3*2, 2, (scale+32)>>4)
	},
	get: func(block []byte, group int) (scale, minimum uint8) {
		return (block[4+group/2]>>(group&1*4)&15 | block[2+group/4]>>(group&3*2)&3<<4) - 32, 0
	},
}

// pairsOfSixBits is that of Q4_K and Q5_K. Four groups have two bytes each, whose spare bits complete the nibbles of the other four.
var pairsOfSixBits = factorPacking{
	least: 0, most: 63,
	put: func(block []byte, group int, scale, minimum uint8) {
		b := block[4+group&3:][:9]
		if group < 4 {
			b[0], b[4] = b[0]&^63|scale, b[4]&^63|minimum
		} else {
			b[0], b[4], b[8] = b[0]&63|scale>>4<<6, b[4]&63|minimum>>4<<6, scale&15|minimum<<4
		}
	},
	get: func(block []byte, group int) (scale, minimum uint8) {
		b := block[4+group&3:][:9]
		if group < 4 {
			return b[0] & 63, b[4] & 63
		}
		return b[8]&15 | b[0]>>6<<4, b[8]>>4 | b[4]>>6<<4
	},
}
