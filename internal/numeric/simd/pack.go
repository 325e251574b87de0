package simd

import (
	"encoding/binary"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Eight codes of 4 or 6 bits are packed in three rounds, each of which closes the
// gaps between pairs of fields. These masks select the lower field of each pair.
const (
	lowBytes  = 0x00ff00ff00ff00ff
	lowWords  = 0x0000ffff0000ffff
	lowDwords = 0x00000000ffffffff
)

// packCodes packs codes that have no bits above f's width.
func packCodes(f soft.Format, dst, codes []byte) {
	width := f.Width()
	gap := uint(8-width) & 7
	// Each store writes eight bytes, so stop while later codes will cover the excess.
	for ; len(codes) >= 16; dst, codes = dst[width:], codes[8:] {
		x := binary.LittleEndian.Uint64(codes)
		x = x&lowBytes | x&^lowBytes>>gap
		x = x&lowWords | x&^lowWords>>(2*gap)
		x = x&lowDwords | x&^lowDwords>>(4*gap)
		binary.LittleEndian.PutUint64(dst, x)
	}
	for i, code := range codes {
		f.Store(dst, i, uint64(code))
	}
}

func unpackCodes(f soft.Format, codes, src []byte) {
	width := f.Width()
	gap := uint(8-width) & 7
	four, two, one := uint64(1)<<(4*width)-1, uint64(1<<32+1)*(1<<(2*width)-1), uint64(0x0001000100010001)*(1<<width-1)
	for ; len(codes) >= 16; codes, src = codes[8:], src[width:] {
		x := binary.LittleEndian.Uint64(src)
		x = x&four | x<<(4*gap)&(four<<32)
		x = x&two | x<<(2*gap)&(two<<16)
		x = x&one | x<<gap&(one<<8)
		binary.LittleEndian.PutUint64(codes, x)
	}
	for i := range codes {
		codes[i] = byte(f.Load(src, i))
	}
}
