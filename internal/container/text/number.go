package text

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// A spelling is how a table writes its numbers.
type spelling struct {
	mark    string // the decimal mark, once a cell has shown it
	assumed bool   // no cell has ruled out the other mark
	commas  bool   // cells are divided by semicolons, as they are where the mark is a comma
}

// groupers may divide thousands whatever the decimal mark is.
const groupers = " '\u00a0\u202f\u2019"

func spellingOf(sample []row, delimiter rune) spelling {
	for _, r := range sample {
		for _, cell := range r.cells {
			if mark, certain := markOf(cell); certain && isNumber(cell) {
				return spelling{mark: mark}
			}
		}
	}
	return spelling{commas: delimiter == ';'}
}

// markOf returns the decimal mark that a cell suggests. It is not certain of one such as 1,234.
func markOf(cell string) (mark string, certain bool) {
	last := strings.LastIndexAny(cell, ".,")
	if last < 0 {
		return "", false
	}
	mark = cell[last : last+1]
	if strings.Count(cell, mark) > 1 {
		return otherMark(mark), true
	}
	_, grouped := ungroup(cell, mark)
	return mark, !grouped
}

func otherMark(mark string) string {
	if mark == "." {
		return ","
	}
	return "."
}

// ungroup returns an integer without the separators of its thousands, if they are all in place.
func ungroup(whole, separators string) (string, bool) {
	digits := strings.TrimLeft(whole, "+-")
	groups := strings.FieldsFunc(digits, func(r rune) bool { return strings.ContainsRune(separators, r) })
	if len(groups) < 2 || len(groups[0]) > 3 || !isDigits(digits[:1]) || digits[0] == '0' || !isDigits(groups[0]) ||
		slices.ContainsFunc(groups[1:], func(g string) bool { return len(g) != 3 || !isDigits(g) }) {
		return whole, false
	}
	joined := whole[:len(whole)-len(digits)] + strings.Join(groups, "")
	return joined, len([]rune(whole)) == len(joined)+len(groups)-1
}

var (
	errAmbiguous = errors.New("the comma may mark thousands or decimals; save with decimal points and no separator of thousands")
	errMixed     = errors.New("other cells have another decimal mark")
)

// plain respells a cell for strconv.ParseFloat.
func (s *spelling) plain(cell string) (string, error) {
	if s.mark == "." && !s.assumed && !strings.ContainsFunc(cell, needsRespelling) {
		return cell, nil
	}
	cell = strings.ReplaceAll(cell, "\u2212", "-")
	mark, certain := markOf(cell)
	switch {
	case mark == "":
	case s.mark == "" && mark == "," && !certain && !s.commas:
		return "", errAmbiguous
	case s.mark == "", s.mark == mark && certain:
		s.mark, s.assumed = mark, !certain
	case s.mark != mark && (certain || s.assumed) && isNumber(cell):
		return "", errMixed
	}
	return respell(cell, s.mark), nil
}

func needsRespelling(r rune) bool {
	return r <= '\'' || r == ',' || r == 'D' || r == 'd' || r > unicode.MaxASCII
}

// withE gives the usual letter to the exponent of Fortran's double precision, as in 1.5D+00.
func withE(cell string) string {
	i := strings.IndexAny(cell, "Dd")
	if i < 0 || strings.ContainsAny(cell, "xX") { // D is a digit in hexadecimal
		return cell
	}
	return cell[:i] + "e" + cell[i+1:]
}

func respell(cell, mark string) string {
	if mark == "" {
		mark = "."
	}
	whole, fraction, found := strings.Cut(withE(cell), mark)
	whole, _ = ungroup(whole, groupers+otherMark(mark))
	if found {
		return whole + "." + fraction
	}
	return whole
}

// isNumber reports whether a cell is a number in any spelling.
func isNumber(cell string) bool {
	cell = strings.TrimLeft(cell, "+-\u2212")
	return slices.ContainsFunc([]string{".", ","}, func(mark string) bool {
		_, err := strconv.ParseFloat(respell(cell, mark), 64)
		return !errors.Is(err, strconv.ErrSyntax)
	})
}

func isDigits(text string) bool  { return text != "" && strings.Trim(text, "0123456789") == "" }
func isInteger(cell string) bool { return isDigits(strings.TrimLeft(cell, "+-")) }

// isMarker reports whether a cell is what some program writes in place of a value.
func isMarker(cell string) bool {
	switch strings.ToUpper(cell) {
	case "NA", "N/A", "NULL", "NONE", "<NA>", "N.A.", "NAT", "NAN(IND)", "-NAN(IND)", "-", "--", "?", ".", "∞", "-∞":
		return true
	}
	return spreadsheetError().MatchString(cell)
}

// spreadsheetError matches #N/A, #DIV/0! and #NAME? in any language, LibreOffice's Err:502, and a cell too narrow to show.
var spreadsheetError = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(#NV|#\pL/\pL|#\S+[!?]|Err:\d+|####+)$`)
})

// isLabel reports whether a cell is words, and not a value, however badly written: 1.2.3, $5 and 12kg are values.
func isLabel(cell string) bool {
	if isNumber(cell) || isMarker(cell) {
		return false
	}
	letter, digit := strings.IndexFunc(cell, unicode.IsLetter), strings.IndexFunc(cell, unicode.IsDigit)
	return digit < 0 || letter >= 0 && letter < digit
}
