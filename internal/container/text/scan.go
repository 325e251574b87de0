package text

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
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
	doubtful  int // the line of the last comment that could be a row, such as #3,0.5
	// fromWindows is set if lines end with CRLF, as they do from Excel on any system.
	fromWindows bool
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
	oldMac := strings.Contains(head, "\r") && !strings.Contains(head, "\n")
	s := &scanner{delimiter: delimiterOf(head), source: &source{Reader: decoded(), oldMac: oldMac}}
	s.fromWindows = strings.Contains(head, "\r\n")
	s.records = csv.NewReader(bufio.NewReaderSize(s.source, 64<<10))
	s.records.FieldsPerRecord, s.records.LazyQuotes = -1, true
	s.records.Comma, s.records.TrimLeadingSpace = s.delimiter, s.delimiter != '\t'
	return s, nil
}

// delimiterOf goes by the line in which numbers most outweigh words, since a title may hold anything.
func delimiterOf(head string) rune {
	var best string
	most := math.MinInt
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
			words := strings.Fields(cell)
			return strings.ContainsAny(strings.TrimSpace(cell), " \t") && slices.ContainsFunc(words, isNumber) && !slices.ContainsFunc(words, isLabel)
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
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		if isComment(cells[0]) {
			if cells[0] != "#" && !strings.HasPrefix(cells[0], "# ") && len(cells) > 1 && isNumber(cells[len(cells)-1]) {
				s.doubtful = s.line
			}
			continue
		}
		if len(cells) == 1 && cells[0] == "" && s.delimiter == ' ' {
			continue
		}
		width := len(cells)
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if s.delimiter == ' ' && len(cells) > 0 { // a space at the end is no cell
			width = len(cells)
		}
		return row{s.line, cells, width}, nil
	}
}

// isComment tells NumPy's headers and footers from a spreadsheet's #N/A.
func isComment(text string) bool { return strings.HasPrefix(text, "#") && !isMarker(text) }

var errLongRow = fmt.Errorf("the row is over the limit of %d MiB, or has a quote that is never closed", maxRow>>20)

// A source prepares text for encoding/csv, and bounds the memory that it takes for a row.
type source struct {
	io.Reader
	taken  int
	oldMac bool // lines end with a carriage return alone
	lead   byte // the first of this line that is not a space, once it has been read
}

func (s *source) Read(p []byte) (int, error) {
	if s.taken > maxRow {
		return 0, errLongRow
	}
	n, err := s.Reader.Read(p)
	s.taken += n
	for i, c := range p[:n] {
		switch {
		case c == '\n', c == '\r' && s.oldMac:
			p[i], s.lead = '\n', 0
		case s.lead == 0 && c != ' ':
			s.lead = c
		case s.lead == '#' && c == '"':
			p[i] = '\'' // or a quote in a comment would run on over the rows below
		}
	}
	return n, err
}
