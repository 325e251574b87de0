// Package text reads tables of numbers as NumPy, pandas, R and spreadsheets save them.
//
// The first rows decide the delimiter, the decimal mark and which rows and columns are labels.
// The rest must agree with them.
package text

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/narrowfloat/narrow/internal/container"
)

// maxRow is the most bytes that a row may have.
const maxRow = 4 << 20

// A Table describes what Read found.
type Table struct {
	Rows, Cols int64
	Warnings   []string
	// Doubt, unless it is nil, names a place where the table could as well be read with other rows or columns.
	// The numbers are then right only if their count is known to be.
	Doubt error
}

// Read calls each with every number, row by row, spelled with a decimal point and no other separator.
// If that is no number after all, each returns strconv.ErrSyntax. Errors give the line and the column.
func Read(file io.ReaderAt, size int64, each func(number string) error) (*Table, error) {
	rows, err := newScanner(file, size)
	if err != nil {
		return nil, err
	}
	sample, err := rows.sample()
	if err != nil {
		return nil, err
	}
	f, err := findFrame(sample, rows.delimiter, rows.fromWindows)
	if err != nil {
		return nil, err
	}
	r := reader{frame: f, each: each, spelling: spellingOf(f.body, rows.delimiter)}
	for _, row := range f.body {
		if err := r.add(row); err != nil {
			return nil, err
		}
	}
	for {
		row, err := rows.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = r.add(row)
		}
		if err != nil {
			return nil, err
		}
	}
	if r.spelling.assumed && r.spelling.commas && r.spelling.mark == "." {
		return nil, r.firstMarked
	}
	if r.gap > 0 && r.rows > r.rowsAboveGap && f.mayBeOfPandas && f.start == 0 {
		f.doubt(row{line: r.gap}, f.start, "the row has only empty cells, as pandas writes NaN; write NaN in each, or remove the row")
	} else if r.gap > 0 {
		f.warnf("line %d has only empty cells, and is skipped with any others like it; if it is a row of NaN, write them out", r.gap)
	}
	if rows.doubtful > f.header.line && f.start > f.margin {
		f.doubt(row{line: rows.doubtful}, 0, "this may be a comment or a row whose label starts with #; remove the line or the #")
	} else if rows.doubtful > 0 {
		f.warnf("line %d starts with #, so it is skipped as a comment, with any others like it", rows.doubtful)
	}
	if r.spelling.assumed && r.spelling.commas {
		f.warnf("the mark in numbers such as 1,234 is read as decimal, though it could divide thousands")
	}
	return &Table{Rows: r.rows, Cols: int64(f.end - f.start), Warnings: f.warnings, Doubt: f.firstDoubt}, nil
}

type reader struct {
	*frame
	spelling spelling
	each     func(string) error

	rows         int64
	gap          int // the line of the first row of empty cells
	rowsAboveGap int64
	firstMarked  error // about the first cell with a mark, in case no other shows what the mark means
}

func (r *reader) add(row row) error {
	if len(row.cells) == 0 {
		if r.gap == 0 && row.width >= r.end {
			r.gap, r.rowsAboveGap = row.line, r.rows
		}
		return nil
	}
	for column, cell := range row.cells {
		var err error
		switch {
		case column >= r.end:
			err = fmt.Errorf("this row goes on past column %d, where that of line %d ends", r.end, r.first)
		case column >= r.start:
			if err = r.number(cell); r.spelling.assumed && r.firstMarked == nil {
				r.firstMarked = row.errorAt(column, fmt.Errorf("%s: between semicolons, the point may mark thousands or decimals; "+
					"save with no separator of thousands or, for decimals, write %s0", container.Quote(cell), cell))
			}
		case column < r.margin && cell != "":
			err = fmt.Errorf("this row starts before column %d, where that of line %d does", r.margin+1, r.first)
		}
		if err != nil {
			return row.errorAt(column, err)
		}
	}
	if len(row.cells) < r.end {
		return row.errorAt(max(len(row.cells), r.start), fmt.Errorf("the cell is missing or empty; the table goes on to column %d", r.end))
	}
	r.rows++
	return nil
}

func (r *reader) number(cell string) error {
	if cell == "" {
		return errors.New("the cell is empty; write NaN if the value is missing")
	}
	number, err := r.spelling.plain(cell)
	if err == nil {
		err = r.each(number)
	}
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return fmt.Errorf("%s is not a number", container.Quote(cell))
	case err != nil:
		return fmt.Errorf("%s: %w", container.Quote(cell), err)
	}
	return nil
}
