package model

import (
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// turnedCodes is the form that holds FP8, FP4 or int4 elements undecoded, so that a panel has up to seven times the columns.
// First come the bytes of the elements, a column of bytes at a time, and then the factors, a column of blocks at a time.
// A factor is a scale with the global scale applied.
type turnedCodes struct {
	*Turned
	elements narrow.Format // the zero Format for int4
	perByte  int64
	blockLen int64 // columns that share a factor
}

const factorBytes = 4

// codesOf returns nil unless every member has such elements, in blocks of one width.
func codesOf(m *Turned) *turnedCodes {
	first, ok := codesIn(m, m.Members[0])
	for _, t := range m.Members[1:] {
		other, isToo := codesIn(m, t)
		ok = ok && isToo && other == first
	}
	if !ok || m.Cols != m.Stride || m.Unit%2 != 0 {
		return nil
	}
	return &first
}

func codesIn(m *Turned, t *Tensor) (c turnedCodes, ok bool) {
	if g := t.Grouped(); g != nil {
		return turnedCodes{Turned: m, perByte: 2, blockLen: g.GroupLen}, g.Scheme == block.Int4 && g.Cols == m.Stride
	}
	if _, is := t.Decoder.(scaledDecoder); !is {
		return c, false
	}
	s := t.Scaled
	hasPlainRows := s.Grid.Cols == m.Stride || s.Grid.Cols%m.Stride == 0 && s.Grid.Block.Cols >= s.Grid.Cols
	hasPlainElements := s.ElementFormat.StorageWidth() == 8 || s.ElementFormat == e2m1 && m.Stride%2 == 0
	hasPlainScales := !s.ByColumn && s.ScaleFormat.Width() >= 8 && s.ScaleFormat.Width() <= 32 && (s.Global == nil || s.Global.Len() == 1)
	c = turnedCodes{m, s.ElementFormat, 8 / int64(s.ElementFormat.StorageWidth()), min(s.Grid.Block.Cols, m.Stride)}
	return c, hasPlainRows && hasPlainElements && hasPlainScales
}

func (m *turnedCodes) isInt4() bool { return m.elements == narrow.Format{} }

// int4Values has the value of each stored nibble.
var int4Values = [16]float32{-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7}

func (m *turnedCodes) columnsWithin(bytes int64) int64 {
	return (bytes - m.bytesFor(0) - factorBytes) * m.perByte * m.blockLen / (m.blockLen + factorBytes*m.perByte)
}

// bytesFor allows for a part of a block at either end, and for what aligns the factors.
func (m *turnedCodes) bytesFor(cols int64) int64 {
	return container.CeilDiv(cols, m.perByte) + factorBytes*(cols/m.blockLen+3)
}

func (m *turnedCodes) factors(p *panel) []float32 {
	start := container.CeilDiv(p.cols/m.perByte*m.pitch(p.rows), factorBytes) * factorBytes
	return narrow.Cast[float32](p.data[start:])
}

func (m *turnedCodes) read(dst narrow.Array, p *panel, col, row int64) {
	codes := p.data[col/m.perByte*m.pitch(p.rows)+row:]
	factors := m.factors(p)[((p.left+col)/m.blockLen-p.left/m.blockLen)*m.pitch(p.rows)+row:]
	if dst.Format() == f32 {
		m.decode(narrow.Cast[float32](dst.Bytes()), codes, factors, col)
		return
	}
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	for at := 0; at < dst.Len(); at += step {
		values := resized(&buffers.floats, int64(min(step, dst.Len()-at)))
		m.decode(values, codes[at:], factors[at:], col)
		narrow.Pack(dst.Slice(at, at+len(values)), values, narrow.Mode{})
	}
}

func (m *turnedCodes) decode(dst []float32, codes []byte, factors []float32, col int64) {
	if m.perByte == 2 {
		values := &int4Values
		if !m.isInt4() {
			values = (*[16]float32)(valuesOfCodes(e2m1)[:])
		}
		simd.Active.ScaleNibbles(dst, codes, factors, values, uint32(col%2*4))
		return
	}
	const piece = 4096 // values that stay in the first-level cache until they are scaled
	for at := 0; at < len(dst); at += piece {
		values := dst[at:min(at+piece, len(dst))]
		narrow.Unpack(values, narrow.ArrayOf(m.elements, codes[at:][:len(values)], len(values)), narrow.Mode{})
		simd.Active.MultiplyEach(values, factors[at:])
	}
}

func valuesOfCodes(f narrow.Format) *[256]float32 { return simd.CodecOf(soft.Format(f)).Values() }

func (m *turnedCodes) load(p *panel, top, rows int64) error {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	length, blocks := p.cols/m.perByte, (p.left+p.cols-1)/m.blockLen-p.left/m.blockLen+1
	stride := spaced(length)
	codes, factors := resized(&buffers.wide, rows*stride), resized(&buffers.floats, rows*blocks)
	err := m.shares(p.window, top, rows, func(s share) error {
		stored := runs{s.start / m.perByte, length, m.Stride / m.perByte, s.count}
		if err := stored.copyTo(codes[s.at*stride:], s.step*stride, s.member.codes(), &buffers.elements); err != nil {
			return err
		}
		if m.isInt4() {
			return m.gatherGroupScales(factors[s.at*blocks:], s, blocks, buffers)
		}
		return m.gatherFactors(factors[s.at*blocks:], s, blocks, buffers)
	})
	if err == nil {
		simd.Active.Turn(p.data[top:], int(m.pitch(p.rows)), codes, int(stride), int(rows), int(length), 1)
		simd.Active.Transpose(m.factors(p)[top:], int(m.pitch(p.rows)), factors, int(blocks), int(rows), int(blocks))
	}
	return err
}

// gatherGroupScales is gatherFactors for int4.
func (m *turnedCodes) gatherGroupScales(dst []float32, s share, blocks int64, buffers *scratch) error {
	g := s.member.Grouped()
	f := g.Scales.Format
	err := runs{f.Size(s.start / m.blockLen), f.Size(blocks), f.Size(g.Groups), s.count}.each(g.Scales, &buffers.elements, func(row int64, run []byte) {
		narrow.Unpack(dst[row*s.step*blocks:][:blocks], narrow.ArrayOf(f, run, int(blocks)), narrow.Mode{})
	})
	// The member's own decoder names a bad scale, and checks the stored shape along with the first row.
	for row := int64(0); row < s.count && err == nil; row++ {
		if start := s.start + row*m.Stride; start < m.Stride || firstNonFinite(dst[row*s.step*blocks:][:blocks]) >= 0 {
			err = s.member.Decode(narrow.NewArray(f32, 1), start)
		}
	}
	return err
}

// gatherFactors gives each row of a share its factors for so many blocks, and checks them.
func (m *turnedCodes) gatherFactors(dst []float32, s share, blocks int64, buffers *scratch) error {
	t, format := s.member, s.member.Scaled.ScaleFormat
	global, err := t.Scaled.globalScaleOf(0)
	if err != nil {
		return err
	}
	_, across := t.Scaled.Grid.scales()
	firstScale := func(row int64) int64 { return t.Scaled.Grid.piece(s.start+row*m.Stride, 1).firstScale }
	first := firstScale(0)
	down := (firstScale(s.count-1)-first)/across + 1 // fewer than the rows, if blocks are tall
	stored := runs{format.Size(first), format.Size(blocks), format.Size(across), down}
	scales := resized(&buffers.scales, down*stored.length)
	if err := stored.copyTo(scales, stored.length, t.Scaled.Scales, &buffers.elements); err != nil {
		return err
	}
	factors := narrow.Cast[float32](resized(&buffers.elements, factorBytes*down*blocks))
	if bad := toFactors(factors, narrow.ArrayOf(format, scales, len(factors)), global); bad != nil {
		index := int64(bad.Index)
		return t.badScale(bad, first+index/blocks*across+index%blocks-index)
	}
	for row := range s.count {
		from := row
		if down < s.count {
			from = (firstScale(row) - first) / across
		}
		copy(dst[row*s.step*blocks:][:blocks], factors[from*blocks:])
	}
	return nil
}

// toFactors applies a global scale to some others, and finds what [block.Matrix.CheckScales] would.
func toFactors(dst []float32, scales narrow.Array, global block.Global) *block.ScaleError {
	if g := float64(global.Scale); global.Op != block.GlobalNone && (g == 0 || math.IsNaN(g) || math.IsInf(g, 0)) {
		return &block.ScaleError{Index: -1, Value: g}
	}
	apply := func(factors []float32) {
		for i := range factors {
			if global.Op == block.GlobalDivide {
				factors[i] /= global.Scale
			} else {
				factors[i] *= global.Scale
			}
		}
	}
	if global.Op != block.GlobalNone && scales.Format().StorageWidth() == 8 {
		byCode := *valuesOfCodes(scales.Format())
		apply(byCode[:])
		for i, code := range scales.Bytes()[:len(dst)] {
			dst[i] = byCode[code]
		}
	} else if narrow.Unpack(dst, scales, narrow.Mode{}); global.Op != block.GlobalNone {
		apply(dst)
	}
	if i := firstNonFinite(dst); i >= 0 {
		return &block.ScaleError{Index: i, Value: float64(dst[i])}
	}
	return nil
}
