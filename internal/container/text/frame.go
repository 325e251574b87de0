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
	// mayBeOfPandas is set if the table has no title and no plain integer. A NaN makes pandas write floats.
	mayBeOfPandas bool

	warnings   []string
	firstDoubt error
}

// doubt records a place that has two likely readings, which differ in the number of rows or columns.
func (f *frame) doubt(r row, column int, format string, args ...any) {
	if f.firstDoubt == nil {
		f.firstDoubt = r.errorAt(column, fmt.Errorf(format, args...))
	}
}

func (f *frame) warnf(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

func findFrame(sample []row, delimiter rune, fromWindows bool) (*frame, error) {
	filled := slices.DeleteFunc(slices.Clone(sample), func(r row) bool { return len(r.cells) == 0 })
	width := commonWidth(filled)
	first := titlesOf(filled, width)
	for first < len(filled) && isHeading(filled[first], width) {
		first++
	}
	if first == len(filled) {
		return nil, noNumbers(filled)
	}
	f := new(frame)
	if f.isHeaderOfNumbers(filled[first], filled[first+1:]) {
		first++
	}
	var above int
	if first > 0 {
		f.header, above = filled[first-1], filled[first-1].line
	}
	if first > 1 && namesIndex(f.header, filled[first-2]) {
		f.header = filled[first-2]
	}
	data := filled[first:]
	f.first, f.body = data[0].line, sample[slices.IndexFunc(sample, func(r row) bool { return r.line > above }):]
	f.findColumns(data, delimiter)
	if first > 1 && len(filled[first-2].cells) == f.end && len(filled[first-1].cells) == f.end {
		f.warnf("line %d is taken for a second header; if it is a row of missing values, write NaN", f.header.line)
	}
	if delimiter == ',' {
		f.checkSplitColumn(data, fromWindows)
		f.checkSplitColumns(data)
	}
	f.mayBeOfPandas = first <= 1 && len(sample[0].cells) >= f.end*first && allFloats(data, 0)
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

// titlesOf counts the rows, such as "Run,3", that begin with a word and lie above a header of the table's width.
// They are no faulty data, since no header would follow that.
func titlesOf(rows []row, width int) int {
	for i, r := range rows {
		switch cells := r.cells[leadingEmpty(r.cells):]; {
		case len(r.cells) == width && all(cells, isLabel):
			return i
		case !isLabel(cells[0]) && !isHeading(r, width):
			return 0
		}
	}
	return 0
}

// namesIndex reports whether r is the row in which pandas names the index, below a header of several levels.
func namesIndex(r, header row) bool {
	return leadingEmpty(r.cells) == 0 && len(r.cells) == leadingEmpty(header.cells) && r.width == len(header.cells)
}

func noNumbers(rows []row) error {
	if len(rows) == 0 {
		return errors.New("the table has no rows")
	}
	last := rows[len(rows)-1]
	column := slices.IndexFunc(last.cells, func(cell string) bool { return cell != "" && !isNumber(cell) })
	return last.errorAt(column, fmt.Errorf("%s is not a number, and there is no row of numbers above it", container.Quote(last.cells[column])))
}

// checkSplitColumn doubts two columns that could be one, of numbers with a comma in them.
func (f *frame) checkSplitColumn(data []row, fromWindows bool) {
	split := slices.IndexFunc(data, func(r row) bool { return len(r.cells) == 2 })
	if split < 0 || f.header.width > 1 {
		return
	}
	likely := f.header.width == 1
	lengths, padded := map[int]bool{}, false
	for _, r := range data {
		if r.width > 2 || r.cells[0] == "" || !isNumber(strings.Join(r.cells, ",")) {
			return
		}
		if len(r.cells) == 2 {
			// No program writes an integer as 05 or -0.
			second := r.cells[1]
			likely = likely || r.cells[0] == "-0" || len(second) > 1 && second[0] == '0' && isDigits(second[1:2])
			lengths[len(second)], padded = true, padded || len(second) > 1 && strings.HasSuffix(second, "0")
		}
	}
	text := container.Quote(strings.Join(data[split].cells, ","))
	switch {
	case !likely && padded && len(lengths) > 1:
		// Decimals are padded with zeros only to make them all one length.
	case likely, fromWindows, data[0].cells[0] == "0":
		// What is left for the warning is how narrow itself writes two columns of whole numbers.
		f.doubt(data[split], 0, "%s may be two numbers or one with a comma in it; give each column a heading, or write numbers without commas", text)
	default:
		f.warnf("line %d: %s is read as two numbers; if it is one, write it without a comma", data[split].line, text)
	}
}

// checkSplitColumns doubts whole numbers in twice as many columns as there are headings.
func (f *frame) checkSplitColumns(data []row) {
	headings := len(f.header.cells)
	if headings > 1 && f.header.width == headings && len(data[0].cells) == 2*headings &&
		!slices.ContainsFunc(data, func(r row) bool { return !all(r.cells, isInteger) }) {
		f.doubt(data[0], 0, "there are %d cells under %d headings, so %s may be one number; give each column a heading, or write numbers without commas",
			2*headings, headings, container.Quote(strings.Join(data[0].cells[:2], ",")))
	}
}
