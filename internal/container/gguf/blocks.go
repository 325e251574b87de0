package gguf

import (
	"io"
	"sync"
)

// A block of Q8_0, MXFP4 or NVFP4 has its scales and then its elements. Outside GGUF the two are separate arrays,
// and a byte of FP4 holds neighbours, the first in its low nibble. Here, byte j of the n bytes under one scale
// holds elements j and j+n.

// HasScales reports whether [Join] and [Part] take the type.
func (t Type) HasScales() bool { return blocks[t].scalesAhead > 0 }

// Join fills dst with whole blocks, made from separate elements and scales.
func Join(dst []byte, t Type, elements, scales []byte) {
	switch t {
	case Q8_0:
		for ; len(dst) >= 34; dst, elements, scales = dst[34:], elements[32:], scales[2:] {
			le.PutUint16(dst, le.Uint16(scales))
			low, high := [16]byte(elements), [16]byte(elements[16:]) // arrays of 16 bytes are copied without a call
			*(*[16]byte)(dst[2:]), *(*[16]byte)(dst[18:]) = low, high
		}
	case MXFP4:
		for ; len(dst) >= 17; dst, elements, scales = dst[17:], elements[16:], scales[1:] {
			first, second := le.Uint64(elements), le.Uint64(elements[8:])
			dst[0] = scales[0]
			le.PutUint64(dst[1:], zip(first&lowHalf|second<<32))
			le.PutUint64(dst[9:], zip(first>>32|second&^lowHalf))
		}
	case NVFP4:
		for ; len(dst) >= 36; dst, elements, scales = dst[36:], elements[32:], scales[4:] {
			le.PutUint32(dst, le.Uint32(scales))
			for i := 0; i < 32; i += 8 {
				le.PutUint64(dst[4+i:], zip(le.Uint64(elements[i:])))
			}
		}
	}
}

func splitElements(dst []byte, t Type, src []byte) {
	switch t {
	case Q8_0:
		for ; len(src) >= 34; src, dst = src[34:], dst[32:] {
			low, high := [16]byte(src[2:]), [16]byte(src[18:])
			*(*[16]byte)(dst), *(*[16]byte)(dst[16:]) = low, high
		}
	case MXFP4:
		for ; len(src) >= 17; src, dst = src[17:], dst[16:] {
			first, second := unzip(le.Uint64(src[1:])), unzip(le.Uint64(src[9:]))
			le.PutUint64(dst, first&lowHalf|second<<32)
			le.PutUint64(dst[8:], first>>32|second&^lowHalf)
		}
	case NVFP4:
		for ; len(src) >= 36; src, dst = src[36:], dst[32:] {
			for i := 0; i < 32; i += 8 {
				le.PutUint64(dst[i:], unzip(le.Uint64(src[4+i:])))
			}
		}
	}
}

func splitScales(dst []byte, t Type, src []byte) {
	switch t {
	case Q8_0:
		for ; len(src) >= 34; src, dst = src[34:], dst[2:] {
			le.PutUint16(dst, le.Uint16(src))
		}
	case MXFP4:
		for ; len(src) >= 17; src, dst = src[17:], dst[1:] {
			dst[0] = src[0]
		}
	case NVFP4:
		for ; len(src) >= 36; src, dst = src[36:], dst[4:] {
			le.PutUint32(dst, le.Uint32(src)&0x7f7f7f7f) // these scales have no sign, and ggml ignores the bit
		}
	}
}

const lowHalf = 1<<32 - 1

// zip alternates the nibbles of the two halves of x, starting with the low half.
func zip(x uint64) uint64 {
	return swap(swap(swap(x, 0x00000000ffff0000, 16), 0x0000ff000000ff00, 8), 0x00f000f000f000f0, 4)
}

// unzip undoes zip.
func unzip(x uint64) uint64 {
	return swap(swap(swap(x, 0x00f000f000f000f0, 4), 0x0000ff000000ff00, 8), 0x00000000ffff0000, 16)
}

// swap exchanges the bits under the mask with those that lie the given distance above.
func swap(x, mask uint64, distance uint) uint64 {
	differing := (x ^ x>>distance) & mask
	return x ^ differing ^ differing<<distance
}

// Part returns the elements and the scales of a tensor as if they were stored apart. Both are safe for concurrent use.
func Part(t Type, data *io.SectionReader) (elements, scales *io.SectionReader) {
	b := blocks[t]
	view := func(share int64, split func([]byte, Type, []byte)) *io.SectionReader {
		return io.NewSectionReader(&partReader{data, t, b.size, share, split}, 0, data.Size()/b.size*share)
	}
	return view(b.size-b.scalesAhead, splitElements), view(b.scalesAhead, splitScales)
}

// A partReader gives a share of each block. It is asked only for bytes that there are.
type partReader struct {
	data             io.ReaderAt
	t                Type
	blockSize, share int64
	split            func(dst []byte, t Type, src []byte)
}

// A stage holds blocks between the file and the caller. It is small enough to stay in the cache.
type stage [128 << 10]byte

var stages = sync.Pool{New: func() any { return new(stage) }}

func (r *partReader) ReadAt(p []byte, offset int64) (done int, err error) {
	s := stages.Get().(*stage)
	defer stages.Put(s)
	for done < len(p) {
		first, skip := (offset+int64(done))/r.share, (offset+int64(done))%r.share
		count := min(int64(len(p)-done)/r.share, int64(len(s))/r.blockSize)
		partial := skip != 0 || count == 0
		if partial {
			count = 1
		}
		src := s[:count*r.blockSize]
		if n, err := r.data.ReadAt(src, first*r.blockSize); n < len(src) {
			return done, err
		}
		if partial {
			whole := s[len(src):][:r.share]
			r.split(whole, r.t, src)
			done += copy(p[done:], whole[skip:])
		} else {
			r.split(p[done:], r.t, src)
			done += int(count * r.share)
		}
	}
	return done, nil
}
