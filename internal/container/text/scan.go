package text

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The sample that decides how a table is read ends with the row that reaches either of these.
const (
	sampleRows  = 1000
	sampleBytes = 256 << 10
)

// A row has trimmed cells, of which the last is not empty.
type row struct {
	line  int
	cells []string
	width int // with the empty cells at its end
}

func (r row) errorAt(column int, err error) error {
	return fmt.Errorf("line %d, column %d: %w", r.line, column+1, err)
}

// A scanner divides text into rows, and leaves out comments and empty lines.
type scanner struct {
	delimiter rune // a space stands for any run of white space
	source    *source
	records   *csv.Reader
	line      int
}

func newScanner(file io.ReaderAt, size int64) (*scanner, error) {
	decoded := func() io.Reader {
		return transform.NewReader(io.NewSectionReader(file, 0, size), encodings.BOMOverride(transform.Nop))
	}
	data, err := io.ReadAll(io.LimitReader(decoded(), sampleBytes))
	if err != nil {
		return nil, err
	}
	head := string(data)
	if strings.Contains(head, "\x00") {
		return nil, errors.New("this is not text in UTF-8, nor in UTF-16 with a byte-order mark")
	}
	s := &scanner{delimiter: delimiterOf(head), source: &source{Reader: decoded(), oldMac: !strings.Contains(head, "\n")}}
	s.records = csv.NewReader(bufio.NewReaderSize(s.source, 64<<10))
	s.records.FieldsPerRecord, s.records.LazyQuotes = -1, true
	s.records.Comma, s.records.TrimLeadingSpace = s.delimiter, s.delimiter != '\t'
	return s, nil
}

// delimiterOf goes by the line in which numbers most outweigh words, since a title may hold anything.
func delimiterOf(head string) rune {
	var best string
	most := 0
	lines := strings.FieldsFunc(head, func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range lines[:min(len(lines), sampleRows)] {
		score := 0
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(`;,|"`, r) || unicode.IsSpace(r) }) {
			if isNumber(word) {
				score += 2
			} else {
				score--
			}
		}
		if line = strings.TrimSpace(line); score > most && !isComment(line) {
			best, most = line, score
		}
	}
	var unquoted strings.Builder
	for i, part := range strings.Split(best, `"`) {
		unquoted.WriteString([]string{part, "0"}[i%2])
	}
	line := unquoted.String()
	spaced := func(separator string) bool {
		return slices.ContainsFunc(strings.Split(line, separator), func(cell string) bool {
			return strings.ContainsAny(strings.TrimSpace(cell), " \t") && !slices.ContainsFunc(strings.Fields(cell), isLabel)
		})
	}
	switch {
	case strings.Contains(line, ";"):
		return ';'
	case strings.Contains(line, "|"):
		return '|'
	case strings.Contains(line, ",\t") && !spaced(","):
		return ','
	case strings.Contains(line, "\t"):
		return '\t'
	case spaced(","):
		return ' '
	}
	return ','
}

func (s *scanner) sample() (rows []row, err error) {
	for len(rows) < sampleRows && (s.records.InputOffset() < sampleBytes || len(rows) < 3) {
		row, err := s.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (s *scanner) next() (row, error) {
	for {
		s.source.taken = 0
		cells, err := s.records.Read()
		if errors.Is(err, errLongRow) {
			err = fmt.Errorf("line %d: %w", s.line+1, err)
		}
		if err != nil {
			return row{}, err
		}
		s.line, _ = s.records.FieldPos(0)
		if isComment(cells[0]) || len(cells) == 1 && cells[0] == "" && s.delimiter == ' ' {
			continue
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		width := len(cells)
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		return row{s.line, cells, width}, nil
	}
}

// isComment tells NumPy's headers and footers from a spreadsheet's #N/A.
func isComment(text string) bool { return strings.HasPrefix(text, "#") && !isMarker(text) }

var errLongRow = fmt.Errorf("the row is over the limit of %d MiB, or has a quote that is never closed", MaxRow>>20)

// A source bounds the memory that encoding/csv takes for a row.
type source struct {
	io.Reader
	taken  int
	oldMac bool // lines end with a carriage return alone
}

func (s *source) Read(p []byte) (int, error) {
	if s.taken > MaxRow {
		return 0, errLongRow
	}
	n, err := s.Reader.Read(p)
	s.taken += n
	for i := 0; s.oldMac && i < n; i++ {
		if p[i] == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
