package simd

import "github.com/narrowfloat/narrow/internal/soft"

// Operand is one side of a conversion.
type Operand struct {
	Format soft.Format
	Bytes  []byte
	Packed bool // 4-bit and 6-bit codes share bytes, rather than taking one each
}

// Convert converts n elements of src into dst.
func (t Tier) Convert(dst, src Operand, n int, m soft.Mode) {
	for i := range n {
		var code uint64
		if !src.Packed && src.Format.Width() < 8 {
			code = uint64(src.Bytes[i])
		} else {
			code = src.Format.Load(src.Bytes, i)
		}
		code, _ = dst.Format.Convert(code, src.Format, m)
		if !dst.Packed && dst.Format.Width() < 8 {
			dst.Bytes[i] = byte(code)
		} else {
			dst.Format.Store(dst.Bytes, i, code)
		}
		m.Index++
	}
}
