package layout

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// This file loads the bands of AWQ and GPTQ, whose rows are stored as columns.

// columns are some bytes of each row of a matrix.
type columns struct {
	part           *model.Stored
	offset, length int64
}

// A strip is some rows of those, in the first stage of a band.
type strip struct {
	data              []byte
	stride, top, rows int64
}

// inStrips reads the columns a few rows at a time.
func (c columns) inStrips(b *model.Band, height int64, use func(strip)) error {
	for top := int64(0); top < c.part.Shape[0]; top += height {
		s, err := c.read(b, top, min(height, c.part.Shape[0]-top))
		if err != nil {
			return err
		}
		use(s)
	}
	return nil
}

func (c columns) read(b *model.Band, top, rows int64) (s strip, err error) {
	const worthSeek = 4 << 10 // bytes between two wanted runs that justify a second read
	size := c.part.Bytes / c.part.Shape[0]
	if size-c.length <= worthSeek {
		s = strip{b.Stage(0, (rows-1)*size+c.length), size, top, rows}
		return s, c.part.Fill(s.data, top*size+c.offset)
	}
	// Rows that lay a power of two apart would compete for one set of the cache.
	stride := c.length | 64
	s = strip{b.Stage(0, rows*stride), stride, top, rows}
	for row := int64(0); row < rows && err == nil; row++ {
		err = c.part.Fill(s.data[row*stride:][:c.length], (top+row)*size+c.offset)
	}
	return s, err
}

// loadGroups fills the scales or the zero points of a band, from a part that has a row for each group.
// Decode gives the number that such a row has for each row of the band.
func (c columns) loadGroups(b *model.Band, dst []float32, decode func(values []float32, row []byte)) error {
	const height = 16
	groups := c.part.Shape[0]
	values := b.Stage(1, 4*b.Rows*min(height, groups))
	return c.inStrips(b, height, func(s strip) {
		for i := range s.rows {
			decode(narrow.Cast[float32](values)[i*b.Rows:][:b.Rows], s.data[i*s.stride:][:c.length])
		}
		transposeWords(narrow.Cast[byte](dst[s.top:]), 4*groups, values, 4*b.Rows, s.rows, b.Rows)
	})
}

// transposeWords takes its strides in bytes. The kernel only moves its floats, so any bits will do.
func transposeWords(dst []byte, dstStride int64, src []byte, srcStride, rows, cols int64) {
	simd.Active.Transpose(narrow.Cast[float32](dst), int(dstStride/4), narrow.Cast[float32](src), int(srcStride/4), int(rows), int(cols))
}

func loadTransposedScales(b *model.Band, scales *model.Stored) error {
	f := scales.Format
	return columns{scales, f.Size(b.First), f.Size(b.Rows)}.loadGroups(b, b.Scales, func(values []float32, row []byte) {
		narrow.Unpack(values, narrow.ArrayOf(f, row, len(values)), narrow.Mode{})
	})
}
