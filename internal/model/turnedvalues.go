package model

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// turnedValues is the form that holds the values themselves.
type turnedValues struct{ *Turned }

func (m turnedValues) columnsWithin(bytes int64) int64 { return bytes / m.Format.Size(1) }
func (m turnedValues) bytesFor(cols int64) int64       { return m.Format.Size(cols) }

func (m turnedValues) read(dst narrow.Array, p *panel, col, row int64) {
	copy(dst.Bytes(), p.data[m.Format.Size(col*m.pitch(p.rows)+row):])
}

func (m turnedValues) load(p *panel, top, rows int64) error {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	size := m.Format.Size(1)
	stride := spaced(p.cols * size)
	stage := resized(&buffers.wide, rows*stride)
	err := m.gatherRows(stage, stride, p.window, top, rows, buffers)
	if err == nil {
		simd.Active.Turn(p.data[top*size:], int(m.pitch(p.rows)*size), stage, int(stride), int(rows), int(p.cols), int(size))
	}
	return err
}

// gatherRows puts some rows of a window the given distance apart in dst.
func (m turnedValues) gatherRows(dst []byte, stride int64, w window, top, rows int64, buffers *scratch) error {
	return m.shares(w, top, rows, func(s share) error { return m.gather(dst[s.at*stride:], s.step*stride, s, w.cols, buffers) })
}

func (m turnedValues) gather(dst []byte, stride int64, s share, cols int64, buffers *scratch) error {
	size, span := m.Format.Size(1), m.spread(cols-1)+1
	skip := func(i int64, run []byte) { simd.Active.EveryOther(dst[i*stride:][:cols*size], run, int(size)) }
	if plain, is := s.member.Decoder.(plainDecoder); is && plain.Format() == m.Format {
		stored := runs{s.start * size, span * size, m.Stride * size, s.count}
		if m.SkipsColumns {
			return stored.each(plain.stored, &buffers.elements, skip)
		}
		return stored.copyTo(dst, stride, plain.stored, &buffers.elements)
	}
	member, done := readingAhead(s.member)
	defer done()
	for i := range s.count {
		run := dst[i*stride:][:cols*size]
		if m.SkipsColumns {
			run = resized(&buffers.elements, span*size)
		}
		if err := member.Decode(narrow.ArrayOf(m.Format, run, int(span)), s.start+i*m.Stride); err != nil {
			return err
		}
		if m.SkipsColumns {
			skip(i, run)
		}
	}
	return nil
}
