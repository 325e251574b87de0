package text

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
)

// A frame says where in a table the numbers are.
type frame struct {
	header     row   // the last row of words above the numbers, if there is one
	body       []row // the rows of the sample below that
	first      int   // the line of the first row of numbers
	margin     int   // empty columns at the left
	start, end int   // the columns of numbers
	warnings   []string
}

func (f *frame) warnf(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

func findFrame(sample []row, delimiter rune) (*frame, error) {
	filled := slices.DeleteFunc(slices.Clone(sample), func(r row) bool { return len(r.cells) == 0 })
	width := commonWidth(filled)
	first := slices.IndexFunc(filled, func(r row) bool { return !isHeading(r, width) })
	if first < 0 {
		return nil, noNumbers(filled)
	}
	f := new(frame)
	if f.isHeaderOfNumbers(filled[first], filled[first+1:]) {
		first++
	}
	if first > 0 {
		f.header = filled[first-1]
	}
	data := filled[first:]
	f.first, f.body = data[0].line, sample[slices.IndexFunc(sample, func(r row) bool { return r.line > f.header.line }):]
	f.findColumns(data, delimiter)
	if first > 1 && len(filled[first-2].cells) == f.end && len(f.header.cells) == f.end {
		f.warnf("line %d is taken for a second header; if it is a row of missing values, write NaN", f.header.line)
	}
	if delimiter == ',' {
		if err := f.checkSplitNumbers(data); err != nil {
			return nil, err
		}
	}
	return f, f.findIndex(data)
}

func (f *frame) findColumns(data []row, delimiter rune) {
	f.margin, f.end = len(data[0].cells), len(data[0].cells)
	for _, r := range data {
		f.margin = min(f.margin, leadingEmpty(r.cells))
	}
	switch header := f.header.cells; {
	case delimiter == ' ':
	case len(header) >= f.end:
		// A column with a heading is part of the table, even where it is empty.
		f.margin, f.end = min(f.margin, leadingEmpty(header)), max(f.end, min(len(header), data[0].width))
	case f.margin > 0 || data[0].width > f.end:
		f.warnf("line %d has empty cells beside its numbers, which are skipped; if they are columns of NaN, write them out", f.first)
	}
	f.start = f.margin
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
	return all(cells, isLabel)
}

func noNumbers(rows []row) error {
	if len(rows) == 0 {
		return errors.New("the table has no rows")
	}
	return fmt.Errorf("lines 1 to %d have no row of numbers", rows[len(rows)-1].line)
}

// checkSplitNumbers doubts two columns that could be one, of numbers with a comma in them.
func (f *frame) checkSplitNumbers(data []row) error {
	split := slices.IndexFunc(data, func(r row) bool { return len(r.cells) == 2 })
	if split < 0 || f.header.width > 1 {
		return nil
	}
	likely := f.header.width == 1
	for _, r := range data {
		if r.width > 2 || r.cells[0] == "" || !isNumber(strings.Join(r.cells, ",")) {
			return nil
		}
		// No program writes an integer as 05 or -0.
		likely = likely || len(r.cells) == 2 && (r.cells[0] == "-0" || len(r.cells[1]) > 1 && r.cells[1][0] == '0' && isDigits(r.cells[1][1:2]))
	}
	text := container.Quote(strings.Join(data[split].cells, ","))
	if likely {
		return data[split].errorAt(0, fmt.Errorf(
			"%s may be two numbers or one with a comma in it; give each column a heading, or write numbers without commas", text))
	}
	f.warnf("line %d: %s is read as two numbers; if it is one, write it without a comma", data[split].line, text)
	return nil
}
