package model

import (
	"bytes"
	"encoding/binary"
	"math"
	"sync"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
)

// A row of a transposed tensor is a column of a stored MXFP4 matrix, and takes one code from each stored row.
// So the codes and scales are read a panel at a time, and turned while they are still small.
const (
	panelBlocks = 256 << 10 // of 17 bytes; half an expert of gpt-oss
	blockLen    = 32
	blockBytes  = blockLen / 2
	nanScale    = 0xff

	bandBytes = 128 << 10 // read at once
	worthSeek = 4 << 10   // bytes between two wanted runs that justify a second read
)

// A window is a rectangle of one stored matrix. Its columns are counted in blocks.
type window struct {
	tensor          *Tensor
	row, rows       int64 // counted through the whole stack
	column, columns int64
}

// A panel holds the bytes of a window, column by column.
type panel struct {
	sync.RWMutex
	window
	codes, scales []byte
	nan           int64 // the index of a NaN among the tensor's scales, or -1
}

// panelCache lets some workers finish one panel while others start the next.
type panelCache [2]panel

type transposedDecoder struct{ scaledDecoder }

// bits is a value of f16, bf16, f32 or f64 that is only moved.
type bits interface{ uint16 | uint32 | uint64 }

func (d transposedDecoder) Decode(dst narrow.Array, start int64) error {
	// The value of a code under a scale is at index scale<<4 | code.
	values := narrow.NewArray(dst.Format(), 256*16)
	Dequantize(values, everyCode())
	switch dst.Format().Width() {
	case 16:
		return readTransposed[uint16](dst, d.t, start, values)
	case 32:
		return readTransposed[uint32](dst, d.t, start, values)
	}
	return readTransposed[uint64](dst, d.t, start, values)
}

func readTransposed[T bits](out narrow.Array, t *Tensor, start int64, table narrow.Array) error {
	dst, values := narrow.Cast[T](out.Bytes()), (*[256 * 16]T)(narrow.Cast[T](table.Bytes()))
	height, width := t.Shape[2], t.Shape[1] // of a stored matrix
	across := width / blockLen
	rows := min(height, panelBlocks)
	columns := container.CeilDiv(across, container.CeilDiv(across, panelBlocks/rows))
	for len(dst) > 0 {
		matrix, col, row := start/height/width, start/height%width, start%height
		top, left := row-row%rows, col/blockLen/columns*columns
		w := window{t, matrix*height + top, min(rows, height-top), left, min(columns, across-left)}
		number := (matrix*container.CeilDiv(across, columns)+left/columns)*container.CeilDiv(height, rows) + top/rows
		p := &t.model().panels[number%int64(len(panelCache{}))]

		// The rest of the row, or of the panel if that has whole rows.
		n := top + w.rows - row
		if w.rows == height {
			n += ((left+w.columns)*blockLen - col - 1) * height
		}
		n = min(n, int64(len(dst)))
		if err := p.with(w, func() { decodePanel(dst[:n], p, values, int(col-left*blockLen), int(row-top)) }); err != nil {
			return err
		}
		dst, start = dst[n:], start+n
	}
	return nil
}

// everyCode has each code under each scale.
var everyCode = sync.OnceValue(func() *block.Matrix {
	m := &block.Matrix{Rows: 256, Cols: 16, Block: block.Shape{Rows: 1, Cols: 16},
		Elements: narrow.NewArray(e2m1, 256*16), Scales: narrow.NewArray(e8m0, 256)}
	for i := range m.Elements.Len() {
		m.Elements.SetBits(i, uint64(i%16))
		m.Scales.SetBits(i/16, uint64(i/16))
	}
	return m
})

// decodePanel fills dst from the given element of a column onwards, and then from the columns after it.
func decodePanel[T bits](dst []T, p *panel, values *[256 * 16]T, col, row int) {
	rows := int(p.rows)
	for ; len(dst) > 0; col, row = col+1, 0 {
		n := min(len(dst), rows-row)
		lookUp(dst[:n], p.codes[col/2*rows+row:], p.scales[col/blockLen*rows+row:], uint(col%2*4), values)
		dst = dst[n:]
	}
}

// lookUp takes the nibble at the given shift from each byte of codes.
func lookUp[T bits](dst []T, codes, scales []byte, shift uint, values *[256 * 16]T) {
	codes, scales = codes[:len(dst)], scales[:len(dst)]
	for i := range dst {
		dst[i] = values[uint(scales[i])<<4|uint(codes[i]>>(shift&4)&15)]
	}
}

// with calls use while p holds w.
func (p *panel) with(w window, use func()) error {
	p.RLock()
	if p.window == w {
		defer p.RUnlock()
	} else {
		p.RUnlock()
		p.Lock()
		defer p.Unlock()
		if err := p.load(w); err != nil {
			return err
		}
	}
	if p.nan >= 0 {
		return w.tensor.badScale(&block.ScaleError{Value: math.NaN()}, p.nan)
	}
	use()
	return nil
}

func (p *panel) load(w window) error {
	if p.window == w { // another reader came first
		return nil
	}
	p.window = window{}
	if err := w.turn(&p.codes, w.tensor.Stored, blockBytes); err != nil {
		return err
	}
	if err := w.turn(&p.scales, w.tensor.Scaled.Scales, 1); err != nil {
		return err
	}
	p.window, p.nan = w, int64(bytes.IndexByte(p.scales, nanScale))
	if p.nan >= 0 {
		p.nan = (w.row+p.nan%w.rows)*(w.tensor.Shape[1]/blockLen) + w.column + p.nan/w.rows
	}
	return nil
}

// turn reads the window's share of a part that has size bytes for each block, and transposes those bytes.
func (w window) turn(buffer *[]byte, part *Stored, size int64) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	stride, span := w.tensor.Shape[1]/blockLen*size, w.columns*size
	dst := resize(buffer, int(span*w.rows))
	band := max(bandBytes/stride&^7, 1)
	if stride-span > worthSeek {
		band = 1
	}
	for row := int64(0); row < w.rows; row += band {
		rows := min(band, w.rows-row)
		src := resize(&s.elements, int((rows-1)*stride+span))
		if err := part.Fill(src, (w.row+row)*stride+w.column*size); err != nil {
			return err
		}
		transposeBytes(dst[row:], int(w.rows), src, int(min(stride, int64(len(src)))), int(rows), int(span))
	}
	return nil
}

// transposeBytes sets dst[c*dstStride+r] to src[r*srcStride+c].
func transposeBytes(dst []byte, dstStride int, src []byte, srcStride, rows, cols int) {
	wholeRows, wholeCols := rows&^7, cols&^7
	for c := 0; c < wholeCols; c += 8 {
		for r := 0; r < wholeRows; r += 8 {
			transpose8(dst[c*dstStride+r:], dstStride, src[r*srcStride+c:], srcStride)
		}
	}
	for r := range rows {
		c := 0
		if r < wholeRows {
			c = wholeCols
		}
		for ; c < cols; c++ {
			dst[c*dstStride+r] = src[r*srcStride+c]
		}
	}
}

// transpose8 turns 8×8 bytes, by trading the off-diagonal quarters of ever larger squares.
func transpose8(dst []byte, dstStride int, src []byte, srcStride int) {
	load := func(i int) uint64 { return binary.LittleEndian.Uint64(src[i*srcStride:]) }
	store := func(i int, word uint64) { binary.LittleEndian.PutUint64(dst[i*dstStride:], word) }
	trade := func(upper, lower uint64, shift uint, mask uint64) (uint64, uint64) {
		difference := (upper>>shift ^ lower) & mask
		return upper ^ difference<<shift, lower ^ difference
	}
	const ones, twos, fours = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff
	a, b := trade(load(0), load(1), 8, ones)
	c, d := trade(load(2), load(3), 8, ones)
	e, f := trade(load(4), load(5), 8, ones)
	g, h := trade(load(6), load(7), 8, ones)
	a, c = trade(a, c, 16, twos)
	b, d = trade(b, d, 16, twos)
	e, g = trade(e, g, 16, twos)
	f, h = trade(f, h, 16, twos)
	a, e = trade(a, e, 32, fours)
	b, f = trade(b, f, 32, fours)
	c, g = trade(c, g, 32, fours)
	d, h = trade(d, h, 32, fours)
	for i, word := range [...]uint64{a, b, c, d, e, f, g, h} {
		store(i, word)
	}
}
