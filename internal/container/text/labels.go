package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// counts reports whether cell i of n is always from+i, as a plain integer.
func counts(from, n int, cell func(i int) string) bool {
	for i := range n {
		if cell(i) != strconv.Itoa(from+i) {
			return false
		}
	}
	return true
}

// allFloats reports whether rows, from a column on, are as pandas writes floats: never as plain integers.
func allFloats(rows []row, from int) bool {
	return !slices.ContainsFunc(rows, func(r row) bool { return slices.ContainsFunc(r.cells[min(from, len(r.cells)):], isInteger) })
}

// isHeaderOfNumbers reports whether r, though it has numbers, is a header as pandas writes one: above an index,
// or 0, 1, 2… for columns without names.
func (f *frame) isHeaderOfNumbers(r row, below []row) bool {
	if len(below) == 0 {
		return false
	}
	cells := r.cells[leadingEmpty(r.cells):]
	numbered := counts(0, len(cells), func(i int) string { return cells[i] })
	corner := leadingEmpty(below[0].cells)
	switch {
	case leadingEmpty(r.cells) > corner:
		return numbered || counts(0, len(below), column(below, corner)) || isLabel(below[0].cells[corner])
	case numbered && len(cells) <= 2 && allFloats(below, 0) && !slices.ContainsFunc(below, hasWholeFloat):
		// A series may well begin with 0, and a table of a function with 0 and 1.
		f.doubt(r, 0, "this row may be data or pandas' column numbers; save with header=False or, if it is data, begin it with 0.0")
	case numbered && allFloats(below, 0):
		f.warnf("line %d is taken for pandas' column numbers; if it is data, begin it with 0.0", r.line)
		return true
	case numbered, len(cells) > 1 && all(cells, isDigits) && allFloats(below, 0):
		f.warnf("line %d is read as data; if it is pandas' column numbers, save with header=False", r.line)
	}
	return false
}

// hasWholeFloat reports whether r has a cell such as 3.0, which a program that writes 0 for zero would not have written.
func hasWholeFloat(r row) bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool { return strings.HasSuffix(cell, ".0") })
}

func all(cells []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !holds(cell) })
}

// column returns a function that gives the cell of row i, which may be missing.
func column(rows []row, index int) func(i int) string {
	return func(i int) string {
		if index >= len(rows[i].cells) {
			return ""
		}
		return rows[i].cells[index]
	}
}

// distinctIntegers reports whether n cells could be what is left of an index after sorting or filtering.
func distinctIntegers(n int, cell func(i int) string) bool {
	seen := map[string]bool{}
	for i := range n {
		if !isDigits(cell(i)) || seen[cell(i)] {
			return false
		}
		seen[cell(i)] = true
	}
	return true
}

// hasFraction reports whether r has a number that is no plain integer in the columns from start to before end.
func hasFraction(r row, start, end int) bool {
	cells := r.cells[min(start, len(r.cells)):min(end, len(r.cells))]
	return slices.ContainsFunc(cells, func(cell string) bool { return isNumber(cell) && !isInteger(cell) })
}

// findIndex leaves out the first columns if they name the rows, and refuses one that may do so.
func (f *frame) findIndex(data []row) error {
	header := f.header.cells
	hasHeader := len(header) == f.end
	for hasHeader && f.end-f.start > 1 && (header[f.start] == "" || strings.HasPrefix(header[f.start], "Unnamed: ")) {
		f.start++
	}
	if f.start-f.margin > 1 && slices.ContainsFunc(data, func(r row) bool { return hasFraction(r, f.margin, f.start) }) {
		f.doubt(data[0], f.margin, "the first %d columns have no heading, and may be data or a pandas index; "+
			"give each a heading, or save with index=False", f.start-f.margin)
	} else if f.start-f.margin > 1 {
		f.warnf("the first %d columns have no heading, so they are taken for an index and left out", f.start-f.margin)
	}
	// R's write.table, pandas' index_label=False and a corner of spaces all leave the header a cell short.
	short := len(header) > 0 && len(header) == f.end-1 && f.header.width == len(header)
	first := column(data, f.start)
	numbered := counts(0, len(data), first)
	refuse := func(why string) error {
		return data[0].errorAt(f.start, fmt.Errorf(
			"this column %s and may be a pandas index; save with index=False or, if it is data, begin it with %s.0", why, first(0)))
	}
	switch {
	case f.end-f.start < 2:
	case hasHeader && (header[f.start] == "index" || header[f.start] == "level_0") && isDigits(first(0)):
		return refuse("has the heading " + header[f.start])
	case f.start > f.margin:
	case short && len(header) > 1 && len(data) > 1 && counts(1, len(data), first):
		f.start++
		f.warnf("the first column has no heading and numbers the rows, so it is left out")
		return nil
	case short && (numbered || len(header) > 1) && distinctIntegers(len(data), first):
		return refuse("has no heading")
	case numbered && len(data) > 1 && (hasHeader || allFloats(data, f.start+1)):
		return refuse("counts 0, 1, 2…")
	case short && len(data) > 1 && counts(1, len(data), first):
		f.doubt(data[0], f.start, "this column has no heading and may be R's row numbers; save with row.names=FALSE, or give it a heading")
	case numbered && (len(data) > 1 || allFloats(data, f.start+1)), short && distinctIntegers(len(data), first):
		f.warnf("the first column is read as data; if it is a pandas index, save with index=False")
	}
	if len(header) > 1 && !hasHeader && f.header.width == len(header) {
		f.warnf("line %d is taken for a title, since it has %d cells and the table has %d columns", f.header.line, len(header), f.end)
	}
	return nil
}
