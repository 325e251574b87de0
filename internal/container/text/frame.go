package text

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A frame says where in a table the numbers are.
type frame struct {
	body       []row // the rows of the sample, from the first of numbers on
	margin     int   // empty columns at the left
	start, end int   // the columns of numbers
	warnings   []string
}

func findFrame(sample []row, delimiter rune) (frame, error) {
	filled := slices.DeleteFunc(slices.Clone(sample), func(r row) bool { return len(r.cells) == 0 })
	width := commonWidth(filled)
	first := slices.IndexFunc(filled, func(r row) bool { return !isHeading(r, width) })
	if first < 0 {
		return frame{}, noNumbers(filled)
	}
	var f frame
	if isColumnNumbers(filled[first], filled[first+1:], &f) {
		first++
	}
	var header []string
	if first > 0 {
		header = filled[first-1].cells
	}
	data := filled[first:]
	f.body = sample[slices.IndexFunc(sample, func(r row) bool { return r.line == data[0].line }):]
	f.margin, f.end = len(data[0].cells), len(data[0].cells)
	for _, r := range data {
		f.margin = min(f.margin, leadingEmpty(r.cells))
	}
	if delimiter != ' ' && len(header) >= f.end {
		// A column with a heading is part of the table, even where it is empty.
		f.margin, f.end = min(f.margin, leadingEmpty(header)), max(f.end, min(len(header), data[0].width))
	}
	f.start = f.margin
	if err := f.findIndex(header, data); err != nil {
		return frame{}, err
	}
	if delimiter == ',' {
		return f, checkSplitDecimals(header, data)
	}
	return f, nil
}

func leadingEmpty(cells []string) int {
	return slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
}

// commonWidth returns the length of most rows that end in a number.
func commonWidth(rows []row) (width int) {
	counts := map[int]int{}
	for _, r := range rows {
		if n := len(r.cells); isNumber(r.cells[n-1]) {
			if counts[n]++; counts[n] >= counts[width] {
				width = n
			}
		}
	}
	return width
}

// isHeading reports whether a row above the numbers is a title or a header. A row that mixes numbers
// and words is not, if it has the table's width: it may be data with a fault, which must not be dropped.
func isHeading(r row, width int) bool {
	cells := r.cells[leadingEmpty(r.cells):]
	if len(r.cells) != width && !isNumber(cells[0]) && !isMarker(cells[0]) && (len(cells) == 1 || isLabel(cells[0])) {
		return true
	}
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" && !isLabel(cell) })
}

func noNumbers(rows []row) error {
	if len(rows) == 0 {
		return errors.New("the table has no rows")
	}
	return fmt.Errorf("lines 1 to %d have no row of numbers", rows[len(rows)-1].line)
}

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

// isColumnNumbers reports whether r is the header 0, 1, 2… that pandas gives to columns without names.
func isColumnNumbers(r row, below []row, f *frame) bool {
	cells := r.cells[leadingEmpty(r.cells):]
	switch {
	case len(below) == 0 || !counts(0, len(cells), func(i int) string { return cells[i] }):
		return false
	case leadingEmpty(r.cells) > leadingEmpty(below[0].cells):
		return true
	case len(cells) > 1 && allFloats(below, 0):
		f.warnings = append(f.warnings, fmt.Sprintf("line %d is taken for pandas' column numbers; if it is data, begin it with 0.0", r.line))
		return true
	case len(cells) > 1 || allFloats(below, 0):
		f.warnings = append(f.warnings, fmt.Sprintf("line %d is read as data; if it is pandas' column numbers, save with header=False", r.line))
	}
	return false
}

// findIndex leaves out a first column that names the rows, and refuses one that may do so.
func (f *frame) findIndex(header []string, data []row) error {
	if f.end-f.start < 2 {
		return nil
	}
	hasHeader := len(header) == f.end
	first := func(i int) string { return data[i].cells[min(f.start, len(data[i].cells)-1)] }
	switch {
	case hasHeader && (header[f.start] == "" || strings.HasPrefix(header[f.start], "Unnamed: ")):
		f.start++
	case len(data) < 2:
	case len(header) == f.end-1 && counts(1, len(data), first): // R's write.table
		f.start++
		f.warnings = append(f.warnings, "the first column has no heading and numbers the rows, so it is left out")
	case counts(0, len(data), first) && (hasHeader || allFloats(data, f.start+1)):
		return data[0].errorAt(f.start, errors.New(
			"this column counts 0, 1, 2… and may be a pandas index; save with index=False or, if it is data, begin it with 0.0"))
	}
	return nil
}

// checkSplitDecimals refuses what looks like two columns of integers but may be one with decimal commas.
func checkSplitDecimals(header []string, data []row) error {
	suspect := len(header) == 1
	for _, r := range data {
		if len(r.cells) > 2 || !isInteger(r.cells[0]) || len(r.cells) == 2 && !isDigits(r.cells[1]) {
			return nil
		}
		suspect = suspect || len(r.cells) == 2 && len(r.cells[1]) > 1 && r.cells[1][0] == '0'
	}
	if i := slices.IndexFunc(data, func(r row) bool { return len(r.cells) == 2 }); i >= 0 && suspect && len(header) != 2 {
		return data[i].errorAt(0, fmt.Errorf("%q may be two integers or one number with a decimal comma; "+
			"give each column a heading, or use decimal points", strings.Join(data[i].cells, ",")))
	}
	return nil
}
