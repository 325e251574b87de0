package simd

import "github.com/narrowfloat/narrow/internal/soft"

// Dequantize multiplies n packed elements by their factors in float32, and rounds each product into dst.
// Stream says that dst is part of an output too large for the cache.
func (t Tier) Dequantize(c *Codec, dst Operand, src []byte, n int, f Factors, stream bool) {
	t.dequantizeInGo(c, dst, src, n, f)
}

// Streams reports whether an output of this many bytes should be written around the cache.
func Streams(size int) bool { return size >= streamBytes }

func (t Tier) dequantizeInGo(c *Codec, dst Operand, src []byte, n int, f Factors) {
	var buffer [relayLength]float32
	var unpacked [relayLength]byte
	for i := 0; i < n; i += relayLength {
		x, codes := buffer[:min(n-i, relayLength)], src[c.size(i):]
		if c.format.StorageWidth() < 8 {
			unpackCodes(c.format, unpacked[:len(x)], codes)
			codes = unpacked[:]
		}
		for j := 0; j < len(x); {
			factor, count := f.of(i+j, len(x)-j)
			c.multiply(x[j:j+count], codes[j:], factor)
			j += count
		}
		t.Convert(dst.From(i), Floats(x), len(x), soft.Mode{})
	}
}

func (c *Codec) multiply(dst []float32, codes []byte, factor float32) {
	codes = codes[:len(dst)]
	for i, code := range codes {
		dst[i] = scaledProduct(c.values[code], factor)
	}
}

// LookUpFloats sets dst[i] to table[codes[i]].
func LookUpFloats(dst []float32, codes []byte, table *[256]float32) {
	lookUp(view[uint32](Floats(dst).Bytes, len(dst)), codes, view[uint32](Floats(table[:]).Bytes, len(table)))
}
