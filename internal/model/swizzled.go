package model

import (
	"encoding/binary"
	"io"
	"sync"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
)

// Tensor cores read a matrix of one-byte scales in tiles, which follow one another row by row and are padded with zeros.
const (
	SwizzleRows  = 128
	swizzleCols  = 4
	swizzleBytes = SwizzleRows * swizzleCols
)

// SwizzledShape returns the shape of so many rows and columns of scales, once they are padded to whole tiles.
func SwizzledShape(rows, cols int64) []int64 {
	return []int64{container.CeilDiv(rows, SwizzleRows) * SwizzleRows, container.CeilDiv(cols, swizzleCols) * swizzleCols}
}

// swizzledIndex returns the place of a scale in its row of tiles. In a tile, rows 0, 32, 64 and 96 come first, then 1, 33 and so on.
func swizzledIndex(row, col int64) int64 {
	row %= SwizzleRows
	return col/swizzleCols*swizzleBytes + (row%32*4+row/32)*swizzleCols + col%swizzleCols
}

// Swizzle puts one row of scales into its row of tiles.
func Swizzle(tiles []byte, row int64, scales []byte) {
	at := swizzledIndex(row, 0)
	for ; len(scales) > swizzleCols; scales, at = scales[swizzleCols:], at+swizzleBytes {
		*(*[swizzleCols]byte)(tiles[at:]) = [swizzleCols]byte(scales)
	}
	copy(tiles[at:], scales)
}

// unswizzle is the inverse of [Swizzle], from any column on.
func unswizzle(scales, tiles []byte, row, col int64) {
	inTile := col % swizzleCols
	at := swizzledIndex(row, col-inTile)
	scales = scales[copy(scales, tiles[at+inTile:at+swizzleCols]):]
	for at += swizzleBytes; len(scales) >= swizzleCols; scales, at = scales[swizzleCols:], at+swizzleBytes {
		*(*[swizzleCols]byte)(scales) = [swizzleCols]byte(tiles[at:])
	}
	if len(scales) > 0 {
		copy(scales, tiles[at:])
	}
}

// Unswizzled returns a view of the scales in s, which has their [SwizzledShape], as a plain matrix of the given format.
func Unswizzled(s *Stored, f narrow.Format, rows, cols int64) *Stored {
	return &Stored{Header: FloatHeader(s.Name, f, []int64{rows, cols}), Bytes: rows * cols, Data: &unswizzler{s, rows, cols}, Role: Scale, Shard: s.Shard}
}

type unswizzler struct {
	swizzled   *Stored
	rows, cols int64
}

// A swizzledRun is some neighbouring tiles. Each serves 128 rows, which are decoded a few at a time, so it is kept between reads.
type swizzledRun struct {
	of     *unswizzler
	offset int64
	data   []byte
}

var swizzledRuns = sync.Pool{New: func() any { return new(swizzledRun) }}

// runCols limits a run to 1 MiB.
const runCols = 1 << 20 / SwizzleRows

func (u *unswizzler) ReadAt(p []byte, off int64) (n int, err error) {
	run, _ := swizzledRuns.Get().(*swizzledRun)
	defer swizzledRuns.Put(run)
	paddedCols := u.swizzled.Shape[1]
	for n < len(p) {
		at := off + int64(n)
		if at >= u.rows*u.cols {
			return n, io.EOF
		}
		row, col := at/u.cols, at%u.cols
		left := col / runCols * runCols
		if offset := (row/SwizzleRows*paddedCols + left) * SwizzleRows; run.of != u || run.offset != offset {
			run.of = nil
			if err := u.swizzled.Fill(resize(&run.data, int(min(runCols, paddedCols-left)*SwizzleRows)), offset); err != nil {
				return n, err
			}
			run.of, run.offset = u, offset
		}
		count := int(min(int64(len(p)-n), min(u.cols, left+runCols)-col))
		unswizzle(p[n:n+count], run.data, row, col-left)
		n += count
	}
	return n, nil
}

// SwapNibbles exchanges the two halves of each byte.
func SwapNibbles(data []byte) {
	const low = 0x0f0f0f0f0f0f0f0f
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data)
		binary.LittleEndian.PutUint64(data, word&low<<4|word>>4&low)
	}
	for i, b := range data {
		data[i] = b<<4 | b>>4
	}
}

type nibbleSwapper struct{ io.ReaderAt }

func (s nibbleSwapper) ReadAt(p []byte, off int64) (int, error) {
	n, err := s.ReaderAt.ReadAt(p, off)
	SwapNibbles(p[:n])
	return n, err
}

// WithNibblesSwapped returns a view of FP4 codes that are stored with the first of each pair in the high half of its byte.
func WithNibblesSwapped(s *Stored) *Stored {
	view := *s
	view.Data = nibbleSwapper{s.Data}
	return &view
}
