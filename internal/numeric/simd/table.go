package simd

import "github.com/narrowfloat/narrow/internal/numeric/soft"

// buildTable returns the stored result for every value of an 8-bit or 16-bit source.
func buildTable(to, from soft.Format, m soft.Mode) []byte {
	entries, size := 1<<max(from.StorageWidth(), 8), max(to.StorageWidth(), 8)/8
	table := make([]byte, entries*size)
	for i := range entries {
		code, _ := to.Convert(uint64(i), from, m)
		to.Store(table[i*size:], 0, code)
	}
	return table
}

func lookUp[D unsigned, S uint8 | uint16](dst []D, src []S, table []D) {
	dst, table = dst[:len(src)], table[:int(^S(0))+1]
	i := 0
	for ; i+4 <= len(src); i += 4 {
		d, s := dst[i:i+4:i+4], src[i:i+4:i+4]
		d[0], d[1], d[2], d[3] = table[s[0]], table[s[1]], table[s[2]], table[s[3]]
	}
	for ; i < len(src); i++ {
		dst[i] = table[src[i]]
	}
}

// lookUpOdd rounds each float32 to odd as bf16, and looks that up.
func lookUpOdd(dst []byte, src []uint32, table []byte) {
	dst, table = dst[:len(src)], table[:1<<16]
	for i, x := range src {
		dst[i] = table[(x|(x&0xffff+0xffff))>>16]
	}
}
