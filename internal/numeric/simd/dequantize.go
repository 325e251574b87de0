package simd

import "github.com/narrowfloat/narrow/internal/numeric/soft"

// Dequantize multiplies n packed elements by their factors in float32, and rounds each product into dst.
// Stream says that dst is part of an output too large for the cache, and that the caller will call Fence.
func (t Tier) Dequantize(c *Codec, dst Operand, src []byte, n int, f *Factors, stream bool) {
	done, to := 0, widenessOf(dst.Format)
	if t != Scalar && to != notWide && c.packing != noAssemblyPacking {
		stream = stream && startsLine(dst.Bytes)
		for whole, size := n&^(block-1), to.size(); done < whole; {
			at, end := f.seek(done, whole)
			t.dequantize(to, &dst.Bytes[done*size : end*size][0], &src[c.size(done):c.size(end)][0], end-done, c, &at, stream)
			done = end
		}
	}
	if done < n {
		t.dequantizeInGo(c, dst, src, done, n, f)
	}
}

// Fence makes what Quantize or Dequantize has streamed as visible to other goroutines as any other store.
// It costs too much to do for each row.
func (t Tier) Fence() {
	if t >= AVX2 {
		t.fence()
	}
}

// Streams reports whether an output of this many bytes should be written around the cache.
func Streams(size int) bool { return size >= streamBytes }

func (t Tier) dequantizeInGo(c *Codec, dst Operand, src []byte, start, n int, f *Factors) {
	var buffer [relayLength]float32
	for i := start; i < n; i += relayLength {
		x := buffer[:min(n-i, relayLength)]
		if dst.Format == soft.F32 {
			c.decode(view[float32](dst.From(i).Bytes, len(x)), src, i, f)
			continue
		}
		c.decode(x, src, i, f)
		t.Convert(dst.From(i), Floats(x), len(x), soft.Mode{})
	}
}

// decode sets x, which has at most relayLength values, to the products of the elements from i on.
func (c *Codec) decode(x []float32, src []byte, i int, f *Factors) {
	codes := src[c.size(i):]
	if c.width < 8 {
		var unpacked [relayLength]byte
		unpackCodes(c.format, unpacked[:len(x)], codes)
		codes = unpacked[:]
	}
	for j := 0; j < len(x); {
		factor, count := f.of(i+j, len(x)-j)
		c.multiply(x[j:j+count], codes[j:], factor)
		j += count
	}
}

func (c *Codec) multiply(dst []float32, codes []byte, factor float32) {
	values, i := &c.values, 0
	for codes = codes[:len(dst)]; i+4 <= len(dst); i += 4 {
		to, from := dst[i:i+4:i+4], codes[i:i+4:i+4]
		p, q, r, s := values[from[0]]*factor, values[from[1]]*factor, values[from[2]]*factor, values[from[3]]*factor
		if sum := p + q + r + s; sum != sum {
			break // only a NaN needs the care taken below
		}
		to[0], to[1], to[2], to[3] = p, q, r, s
	}
	for ; i < len(dst); i++ {
		dst[i] = scaledProduct(values[codes[i]], factor)
	}
}
