package simd

import "github.com/narrowfloat/narrow/internal/numeric/soft"

// pieceLength is how many float32s stay in the first-level cache beside those that are being fetched.
const pieceLength = 2048

// ConvertInPieces is Convert for a caller that must also look at the source. It calls visit after each piece, while
// that is still in the cache, and stops if visit returns false. Unlike many short calls of Convert, it writes a long
// output around the cache.
func (t Tier) ConvertInPieces(dst, src Operand, n int, m soft.Mode, visit func(start, count int) bool) {
	p := PlanFor(dst.Format, src.Format, dst.Packed, src.Packed, &m)
	first, last := p.steps[0], p.steps[len(p.steps)-1]
	gap, stream := 0, false
	if t != Scalar && first == last && last.twin != unpack && last.kernel != noKernel && !last.kernel.truncates() && last.dstBits == 8 {
		gap, stream = streamsFrom(dst.Bytes[:n], 1)
	}
	for start, count := 0, 0; start < n; start += count {
		if count = min(n-start, pieceLength); start < gap {
			count = min(count, gap)
		}
		to, from := dst.Bytes[start*last.dstBits/8:], src.Bytes[start*first.srcBits/8:]
		if stream && count == pieceLength {
			t.call(last, &to[:count][0], &from[:count*first.srcBits/8][0], count, true)
		} else {
			mode := m
			mode.Index += uint64(start)
			t.Run(p, to, from, count, &mode)
		}
		if !visit(start, count) {
			return
		}
	}
}
