package model

import (
	"cmp"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
)

const (
	// stripRows stored rows are turned at a time. They fill a cache line of each column, even with a byte for each.
	stripRows = 64
	// longRead is as much as is worth reading of a row at once. A strip then stays in the cache.
	longRead  = 8 << 10
	cacheLine = 64
)

// A Turned is a matrix that is read column by column.
//
// A column takes one value from each stored row, and a read for each would be far too slow. So as many columns as fit
// in [Panels] are read together, and kept there until they have been used.
type Turned struct {
	// Members are one tensor or more, which each give Rows rows: one member after another, or taking turns.
	Members       []*Tensor
	IsInterleaved bool

	Rows, Cols int64
	// Row r and column c are at index First + r×Stride + c of a member, or at First + r×Stride + 2c with SkipsColumns.
	First, Stride int64
	SkipsColumns  bool

	Format narrow.Format // f16, bf16, f32 or f64
	Unit   int64         // columns that are read together, and should be in one panel; may be 0

	capacity int64 // if less than panelBytes will do
}

// A matrixKey tells apart the matrices that share some Panels.
type matrixKey struct {
	member              *Tensor
	first, stride, unit int64
	skipsColumns        bool
	format              narrow.Format
}

// A form is what a panel holds of each column.
type form interface {
	// columnsWithin returns how many columns fit in so many bytes for each stored row.
	columnsWithin(bytes int64) int64
	// bytesFor returns the most bytes that some columns take for each stored row.
	bytesFor(cols int64) int64
	// load turns some rows of the panel's window.
	load(p *panel, top, rows int64) error
	// read fills dst from a column of the window, from the given row on.
	read(dst narrow.Array, p *panel, col, row int64)
}

func (m *Turned) height() int64 { return int64(len(m.Members)) * m.Rows }

// Read fills dst, which has the matrix's Format, with the columns one after another, from the given element of those on.
func (c *Panels) Read(dst narrow.Array, m *Turned, start int64) error {
	for height := m.height(); dst.Len() > 0; {
		col, row := start/height, start%height
		rows, cols := min(int64(dst.Len()), height-row), int64(1)
		if rows == height {
			cols = int64(dst.Len()) / height
		}
		n := int(rows * cols)
		if err := c.ReadColumns(dst.Slice(0, n), m, col, cols, row); err != nil {
			return err
		}
		dst, start = dst.Slice(n, dst.Len()), start+int64(n)
	}
	return nil
}

// ReadColumns fills dst with equal parts of some columns, one after another. Each starts at the given row.
func (c *Panels) ReadColumns(dst narrow.Array, m *Turned, left, cols, top int64) error {
	var f form = turnedValues{m}
	if codes := codesOf(m); codes != nil {
		f = codes
	}
	rows := int64(dst.Len()) / cols
	height, width := m.panelShape(f)
	for col := left; col < left+cols; col += width - col%width {
		for row := top; row < top+rows; row += height - row%height {
			w := window{top: row - row%height, left: col - col%width}
			w.rows, w.cols = min(height, m.height()-w.top), min(width, m.Cols-w.left)
			n := min(top+rows, w.top+w.rows) - row
			err := c.with(m, f, w, row-w.top, n, func(p *panel) {
				for i := col; i < min(left+cols, w.left+w.cols); i++ {
					at := (i-left)*rows + row - top
					f.read(dst.Slice(int(at), int(at+n)), p, i-w.left, row-w.top)
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Borrow returns some whole columns where they lie in a panel, which spares a copy. They must not be changed, and last until
// done is called. Until then the caller may not use the Panels again. The result is nil unless the columns follow one another there.
func (c *Panels) Borrow(m *Turned, left, cols int64) (columns []byte, done func(), err error) {
	f := turnedValues{m}
	height, width := m.panelShape(f)
	w := window{left: left - left%width, rows: m.height()}
	if w.cols = min(width, m.Cols-w.left); m.pitch(height) != w.rows || height < w.rows || left+cols > w.left+w.cols || codesOf(m) != nil {
		return nil, nil, nil
	}
	p, err := c.loaded(m, f, w, 0, w.rows)
	if err != nil {
		return nil, nil, err
	}
	return p.data[f.bytesFor(left-w.left)*w.rows:][:f.bytesFor(cols)*w.rows], func() { c.release(p) }, nil
}

// ReadRows fills dst with whole rows as they are stored, from the given one on. That needs no panel.
func (m *Turned) ReadRows(dst narrow.Array, top int64) error {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	return turnedValues{m}.gatherRows(dst.Bytes(), m.Format.Size(m.Cols), window{cols: m.Cols}, top, int64(dst.Len())/m.Cols, buffers)
}

// with calls use while a panel holds some rows of a window.
func (c *Panels) with(m *Turned, f form, w window, top, rows int64, use func(*panel)) error {
	p, err := c.loaded(m, f, w, top, rows)
	if err == nil {
		defer c.release(p)
		use(p)
	}
	return err
}

// loaded returns a panel that holds some rows of a window. The caller must release it, unless there is an error.
func (c *Panels) loaded(m *Turned, f form, w window, top, rows int64) (loaded *panel, err error) {
	size := container.CeilDiv(f.bytesFor(w.cols)*m.pitch(w.rows), cacheLine) * cacheLine
	p := c.acquire(panelKey{matrixKey{m.Members[0], m.First, m.Stride, m.Unit, m.SkipsColumns, m.Format}, w}, int(size), int(m.room()))
	defer func() {
		if loaded == nil { // after a panic too, or other workers would wait for ever
			c.release(p)
		}
	}()
	if err := p.fill(top, top+rows, func(top, rows int64) error { return f.load(p, top, rows) }); err != nil {
		return nil, err
	}
	return p, nil
}

func (m *Turned) room() int64 { return cmp.Or(m.capacity, panelBytes) }

// panelShape makes panels as wide as they can be, and of about one width. Only a huge matrix needs several from top to bottom.
func (m *Turned) panelShape(f form) (rows, cols int64) {
	capacity, unit := m.room(), cmp.Or(m.Unit, 2)
	if unit >= m.Cols {
		unit = m.Cols + m.Cols%2
	}
	rows = min(m.height(), max(capacity/f.bytesFor(unit)-2*stripRows, stripRows))
	most := max(f.columnsWithin(min(capacity/m.pitch(rows), longRead))/unit, 1)
	units := container.CeilDiv(m.Cols, unit)
	return rows, container.CeilDiv(units, container.CeilDiv(units, most)) * unit
}

// pitch returns the distance between columns of so many rows in a panel. Those of a Unit have no gaps, so that they can be borrowed.
func (m *Turned) pitch(rows int64) int64 {
	if m.Unit > 0 {
		return rows
	}
	return spaced(rows)
}

// spaced returns the distance at which to keep runs of n items. Near a large power of two, they would compete for one set of the cache.
func spaced(n int64) int64 {
	if lines := container.CeilDiv(n, cacheLine); lines%8 == 0 {
		return (lines + 1) * cacheLine
	}
	return n
}

// A share is the rows that one member gives to a strip. They are the rows at, at+step and so on of that.
type share struct {
	member          *Tensor
	start           int64 // the index of the first element that the window has of them
	count, at, step int64
}

// shares calls visit for each member that has some of the given rows of a window.
func (m *Turned) shares(w window, top, rows int64, visit func(share) error) error {
	top += w.top
	for i, member := range m.Members {
		i, step := int64(i), int64(1)
		first := i * m.Rows // where its first row is in the matrix
		if m.IsInterleaved {
			first, step = i, int64(len(m.Members))
		}
		from, to := container.CeilDiv(max(top-first, 0), step), min(container.CeilDiv(max(top+rows-first, 0), step), m.Rows)
		if from >= to {
			continue
		}
		if err := visit(share{member, m.First + from*m.Stride + m.spread(w.left), to - from, first + from*step - top, step}); err != nil {
			return err
		}
	}
	return nil
}

// spread returns how many elements of a member lie between columns that are n apart.
func (m *Turned) spread(n int64) int64 {
	if m.SkipsColumns {
		return 2 * n
	}
	return n
}
