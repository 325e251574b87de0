package npy

import (
	"fmt"
	"io"
)

// An npy file spends a byte on each code of 4 or 6 bits. Packed, the first code
// takes the low bits, and a group is the shortest run that fills whole bytes.
func groupOf(width int) (codes, bytes int) {
	if width == 4 {
		return 2, 1
	}
	return 4, 3
}

func packedSize(n int64, width int) int64 { return (n*int64(width) + 7) / 8 }

// PackedReader serves the n codes in src, one to a byte, packed to a width of 4
// or 6 bits. A code that is wider is an error, for it shows the width to be wrong.
func PackedReader(src io.ReaderAt, n int64, width int) io.ReaderAt {
	codes, bytes := groupOf(width)
	return &groupReader{src: src, srcSize: n, size: packedSize(n, width), srcGroup: codes, group: bytes,
		convert: func(dst, src []byte, first int64) error {
			if i := pack(dst, src, uint(width)); i < len(src) {
				return fmt.Errorf("element %d is %#02x, which is no code of a %d-bit format", first+int64(i), src[i], width)
			}
			return nil
		}}
}

// pack returns the index of the first code that is too wide, or len(codes).
func pack(dst, codes []byte, width uint) int {
	var pending, held uint
	filled := 0
	for i, code := range codes {
		if code>>width != 0 {
			return i
		}
		pending |= uint(code) << held
		if held += width; held >= 8 {
			dst[filled] = byte(pending)
			filled++
			pending, held = pending>>8, held-8
		}
	}
	if held > 0 {
		dst[filled] = byte(pending)
	}
	return len(codes)
}

func unpack(codes, src []byte, width uint) {
	var pending, held uint
	taken := 0
	for i := range codes {
		if held < width {
			pending |= uint(src[taken]) << held
			taken++
			held += 8
		}
		codes[i] = byte(pending & (1<<width - 1))
		pending, held = pending>>width, held-width
	}
}

// PackedWriter takes n codes packed to a width of 4 or 6 bits, and writes them
// to dst one to a byte. The caller must keep each write within the array,
// and split no group.
func PackedWriter(dst io.WriterAt, n int64, width int) io.WriterAt {
	return packedWriter{dst, n, width}
}

type packedWriter struct {
	dst   io.WriterAt
	n     int64
	width int
}

func (w packedWriter) WriteAt(p []byte, off int64) (n int, err error) {
	codes, bytes := groupOf(w.width)
	scratch := scratchPool.Get().(*[scratchSize]byte)
	defer scratchPool.Put(scratch)
	for n < len(p) {
		src := p[n:][:min(len(p)-n, scratchSize/codes*bytes)]
		first := (off + int64(n)) / int64(bytes) * int64(codes)
		dst := scratch[:min(int64(len(src)*8/w.width), w.n-first)]
		unpack(dst, src, uint(w.width))
		if _, err := w.dst.WriteAt(dst, first); err != nil {
			return n, err
		}
		n += len(src)
	}
	return n, nil
}
