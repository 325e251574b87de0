package model

import "github.com/narrowfloat/narrow"

// A transposedDecoder gives the columns of each stored matrix as rows.
type transposedDecoder struct {
	scaledDecoder
	untransposed *Tensor
}

func (d transposedDecoder) Decode(dst narrow.Array, start int64) error {
	rows, cols := d.t.Shape[2], d.t.Shape[1]
	return d.t.model().panels.readEach(dst, start, rows*cols, func(i int64) *Turned {
		// The rows of gpt-oss are short, so wider panels would spare little.
		return &Turned{Members: []*Tensor{d.untransposed}, Rows: rows, Cols: cols, First: i * rows * cols, Stride: cols, Format: dst.Format(), capacity: panelBytes / 2}
	})
}

// readEach is [Panels.Read] for a stack of matrices of one length.
func (c *Panels) readEach(dst narrow.Array, start, length int64, matrix func(i int64) *Turned) error {
	for dst.Len() > 0 {
		n := int(min(int64(dst.Len()), length-start%length))
		if err := c.Read(dst.Slice(0, n), matrix(start/length), start%length); err != nil {
			return err
		}
		dst, start = dst.Slice(n, dst.Len()), start+int64(n)
	}
	return nil
}
