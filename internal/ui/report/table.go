package report

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	gap = "  "
	// minNameWidth is the least that a table shortens its first column to.
	minNameWidth = 16
	// maxPadding keeps one enormous cell from padding every other row to its width.
	maxPadding = 120
)

// A Column describes one column of a [Table].
type Column struct {
	Title    string
	Right    bool // aligned as numbers are
	Hidden   bool // never shown
	Optional bool // left out if the table would otherwise be too wide
}

// A Table lays out rows in columns. It escapes every cell.
type Table struct {
	Columns []Column
	// Width, unless 0, is the width to fit: by leaving out optional columns, then by shortening the first column.
	Width int
	// Source, unless nil, yields rows that come before those that were added. It is run twice, first for the widths,
	// so that a table with a row for each tensor of a model need not be held in memory.
	Source iter.Seq[[]string]
	rows   []row
}

type row struct {
	cells  []string
	strong bool
	note   bool // one cell that runs across the columns
}

// Row adds a row. It may have fewer cells than there are columns.
func (t *Table) Row(cells ...string) { t.add(row{cells: cells}) }

// Total adds a row that stands out.
func (t *Table) Total(cells ...string) { t.add(row{cells: cells, strong: true}) }

// Note adds a line that is not cut into columns.
func (t *Table) Note(text string) { t.add(row{cells: []string{text}, note: true}) }

func (t *Table) add(r row) {
	r.cells = escapeAll(r.cells)
	t.rows = append(t.rows, r)
}

func escapeAll(cells []string) []string {
	cells = slices.Clone(cells)
	for i, cell := range cells {
		cells[i] = Escape(cell)
	}
	return cells
}

// each calls do with the titles, and then with each row.
func (t *Table) each(do func(row)) {
	titles := row{strong: true}
	for _, c := range t.Columns {
		titles.cells = append(titles.cells, c.Title)
	}
	do(titles)
	if t.Source != nil {
		for cells := range t.Source {
			do(row{cells: escapeAll(cells)})
		}
	}
	for _, r := range t.rows {
		do(r)
	}
}

// Text returns the titles and the rows, each ending in a newline.
func (t *Table) Text(style Style) string {
	var text strings.Builder
	t.write(&text, style)
	return text.String()
}

// write is Text for a writer that keeps its own errors, as a bufio.Writer does.
func (t *Table) write(out io.Writer, style Style) {
	widths := t.widths()
	t.each(func(r row) {
		line := t.line(r, widths)
		if r.strong {
			line = style.Strong(line)
		}
		fmt.Fprintln(out, line)
	})
}

// widths returns the width of each column, which is 0 for one that is not shown.
func (t *Table) widths() []int {
	widths := make([]int, len(t.Columns))
	t.each(func(r row) {
		for i, cell := range r.cells {
			if !r.note && !t.Columns[i].Hidden {
				widths[i] = max(widths[i], min(widthOf(cell), maxPadding))
			}
		}
	})
	if t.Width == 0 {
		return widths
	}
	excess := -t.Width - len(gap)
	for _, width := range widths {
		if width > 0 {
			excess += width + len(gap)
		}
	}
	for i, c := range t.Columns {
		if excess > 0 && c.Optional && widths[i] > 0 {
			excess -= widths[i] + len(gap)
			widths[i] = 0
		}
	}
	if excess > 0 {
		widths[0] = max(widths[0]-excess, min(widths[0], minNameWidth))
	}
	return widths
}

func (t *Table) line(r row, widths []int) string {
	if r.note {
		return r.cells[0]
	}
	var cells []string
	for i, cell := range r.cells {
		if widths[i] == 0 {
			continue
		}
		if t.Width > 0 {
			cell = elide(cell, widths[i])
		}
		padding := strings.Repeat(" ", max(0, widths[i]-widthOf(cell)))
		if t.Columns[i].Right {
			cells = append(cells, padding+cell)
		} else {
			cells = append(cells, cell+padding)
		}
	}
	return strings.TrimRight(strings.Join(cells, gap), " ")
}

// widthOf returns the columns that a text takes. Nearly all are printable ASCII, which needs no search for graphemes.
func widthOf(s string) int {
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return uniseg.StringWidth(s)
	}
	return len(s)
}

// elide fits s into width columns by cutting out its middle, since names differ at either end.
func elide(s string, width int) string {
	const mark = "…"
	total := widthOf(s)
	if total <= width {
		return s
	}
	headEnd := (width - 1) / 2
	tailStart := total - (width - 1 - headEnd)
	var head, tail strings.Builder
	for at, g := 0, uniseg.NewGraphemes(s); g.Next(); at += g.Width() {
		switch {
		case at+g.Width() <= headEnd:
			head.WriteString(g.Str())
		case at >= tailStart:
			tail.WriteString(g.Str())
		}
	}
	return head.String() + mark + tail.String()
}
