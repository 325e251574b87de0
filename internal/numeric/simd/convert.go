package simd

import (
	"unsafe"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

const (
	// block is the number of elements that assembly handles at a time.
	block = 64

	// Assembly cannot be preempted, so one call does no more than this many elements.
	maxCall = 64 << 10

	// A plan of several steps passes this many elements at a time through the stack.
	relayLength = 1024
)

// streamBytes is the size from which an output is written around the cache, which it would only flush.
var streamBytes = streamingThreshold()

// streamsFrom reports whether to write dst around the cache, and if so from which byte:
// streaming stores must be aligned, which only a whole number of elements can bring about.
// Where dst is one of the sources, its lines are in the cache already.
func streamsFrom(dst []byte, elementBytes int, sources ...[]byte) (start int, stream bool) {
	if len(dst) < streamBytes {
		return 0, false
	}
	for _, src := range sources {
		if &src[0] == &dst[0] {
			return 0, false
		}
	}
	if gap := int(-uintptr(unsafe.Pointer(&dst[0])) % 64); gap%elementBytes == 0 {
		return gap, true
	}
	return 0, false
}

// Operand is one side of a conversion. Its bytes may have any alignment.
type Operand struct {
	Format soft.Format
	Bytes  []byte
	Packed bool // 4-bit and 6-bit codes share bytes, rather than taking one each
}

// Convert converts n elements of src into dst, as soft.Format.Convert does each.
func (t Tier) Convert(dst, src Operand, n int, m soft.Mode) {
	t.Run(PlanFor(dst.Format, src.Format, dst.Packed, src.Packed, &m), dst.Bytes, src.Bytes, n, &m)
}

// Run is Convert in two parts, for a caller whose slices may be so short that copying operands would show. It moves m.Index.
func (t Tier) Run(p *Plan, dst, src []byte, n int, m *soft.Mode) {
	switch {
	case n == 0:
	case len(p.steps) == 1:
		t.run(p.steps[0], dst, src, n, m)
	default:
		t.relay(p.steps, dst, src, n, m)
	}
}

// relay runs several steps, a short stretch at a time.
func (t Tier) relay(steps []*step, dst, src []byte, n int, m *soft.Mode) {
	var buffers [2][4 * relayLength]byte
	first, last := steps[0], steps[len(steps)-1]
	for ; n > 0; n -= relayLength {
		count, from := min(n, relayLength), src
		for i, s := range steps {
			to := buffers[i%2][:]
			if s == last {
				to = dst
			}
			t.run(s, to, from, count, new(*m))
			from = to
		}
		dst, src = dst[count*last.dstBits/8:], src[count*first.srcBits/8:]
		m.Index += relayLength
	}
}

// run does one step, in assembly if the step and the tier have any.
func (t Tier) run(s *step, dst, src []byte, n int, m *soft.Mode) {
	if t == Scalar || s.kernel == noKernel || s.kernel.truncates() && t < AVX2 {
		s.inGo(dst, src, n, *m)
		return
	}
	// Nothing below applies to most short calls, in which it would show.
	if size := n * s.dstBits / 8; n%block == 0 && n <= maxCall && size < streamBytes && !s.kernel.truncates() {
		t.call(s, &dst[:size][0], &src[:n*s.srcBits/8][0], n, false)
		return
	}
	advance := func(count int) {
		dst, src, n = dst[count*s.dstBits/8:], src[count*s.srcBits/8:], n-count
		m.Index += uint64(count)
	}
	gap, stream, size := 0, false, s.dstBits/8
	if s.twin != unpack {
		gap, stream = streamsFrom(dst[:n*size], size)
	}
	if gap > 0 {
		t.runShort(s, dst, src, gap/size, *m)
		advance(gap / size)
	}
	for n >= block {
		count := min(n&^(block-1), maxCall)
		if s.kernel.truncates() {
			count = t.truncate(s, dst, src, count, *m, stream)
		} else {
			t.call(s, &dst[:count*s.dstBits/8][0], &src[:count*s.srcBits/8][0], count, stream)
		}
		advance(count)
	}
	if n > 0 {
		t.runShort(s, dst, src, n, *m)
	}
}

// runShort does less than a block. Padding it spares the Go twin from building a table.
func (t Tier) runShort(s *step, dst, src []byte, n int, m soft.Mode) {
	if s.twin == pack || s.twin == unpack || s.kernel.truncates() {
		s.inGo(dst, src, n, m)
		return
	}
	var in, out [4 * block]byte
	copy(in[:], src[:n*s.srcBits/8])
	t.call(s, &out[0], &in[0], block, false)
	copy(dst[:n*s.dstBits/8], out[:])
}

// view returns the first n elements of b. The supported CPUs allow any alignment.
func view[T any](b []byte, n int) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b[:n*int(unsafe.Sizeof(element))]))), n)
}
