package explorer

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/numeric/describe"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// maxValues is more than the longest row of any model's weights.
const maxValues = 1 << 16

// accountant matches a negative number as a spreadsheet may write it.
var accountant = lazy.Regexp(`\([\d.]+\)`)

// readValues reads a list as people paste it, with any brackets, commas and white space. Each number is rounded once.
func readValues(text string) ([]float32, error) {
	text = withoutPython(strings.ReplaceAll(plainMinus(text), "\ufeff", " "))
	if err := checkPrintout(text); err != nil {
		return nil, err
	}
	if word := accountant().FindString(text); word != "" && word != strings.TrimSpace(text) {
		return nil, fmt.Errorf("%.40q could be negative; write a minus sign, or leave the brackets out", word)
	}
	text, err := withDecimalPoints(text)
	if err != nil {
		return nil, err
	}
	var values []float32
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;[](){}", r) }
	for word := range strings.FieldsFuncSeq(text, separates) {
		if len(values) == maxValues {
			return nil, fmt.Errorf("there is room for %s here; narrow sweep takes a whole file", spell.Count(maxValues, "number"))
		}
		if unquoted, err := strconv.Unquote(word); err == nil {
			word = unquoted
		}
		v, err := describe.Parse(narrow.FormatOf[float32](), word, narrow.Mode{}, stats.Nonfinite)
		if err == nil && !v.Finite() {
			err = fmt.Errorf("%.40q is not finite in f32, and a block holds finite numbers only", word)
		}
		if err != nil {
			return nil, fmt.Errorf("number %d: %w", len(values)+1, err)
		}
		values = append(values, float32(v.Float))
	}
	if len(values) == 0 {
		return nil, errors.New("type some numbers, with spaces or commas between them")
	}
	return values, nil
}

var (
	// The ways in which one number can hold a comma: -1,24 or 1.234,5, and 1,234.5 or 1,23,456.
	decimalComma = lazy.Regexp(`^[+-]?(\d+|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?$`)
	thousands    = lazy.Regexp(`^[+-]?[1-9]\d{0,2}((,\d{3})*|(,\d\d)*),\d{3}(\.\d+)?$`)
	// noIntegers matches the decimal commas that nobody would write between two integers: -0,55, 1,07 and 1,5E-03.
	noIntegers = lazy.Regexp(`^-0,|,0\d|\d[eE]-`)
	// spacedThousands matches 1 234,5 with a space of any kind, and 1 234 with one that does not break.
	spacedThousands = lazy.Regexp(`(?:^|[^\d.,])(\d{1,3}(?: \d{3})+,\d+|\d{1,3}[\x{a0}\x{2009}\x{202f}]\d{3}\b)`)
	// quotedComma matches a cell of a CSV file that has a comma inside it.
	quotedComma = lazy.Regexp(`"([+-]?[\d.]+(?:,[\d.]+)+)"`)
	// bracketed matches a row such as [1,2], whose commas can only be separators.
	bracketed = lazy.Regexp(`\[[^\s;]*\]`)
)

// withDecimalPoints turns decimal commas into points if the text shows that they are such,
// and refuses a text that reads as well with a comma inside a number as with one between two.
func withDecimalPoints(text string) (string, error) {
	if match := spacedThousands().FindStringSubmatch(text); match != nil {
		return "", fmt.Errorf("%.40q could be one number or several; leave the space out, or put a comma before it", match[1])
	}
	if match := quotedComma().FindStringSubmatch(text); match != nil {
		return "", fmt.Errorf("%.40q could be one number or several; write a decimal point, and no mark between thousands", match[1])
	}
	var doubtful []string
	hasList := false
	separates := func(r rune) bool { return unicode.IsSpace(r) || r == ';' }
	for cell := range strings.FieldsFuncSeq(bracketed().ReplaceAllString(text, " "), separates) {
		cell = strings.Trim(cell, ",[](){}")
		if decimalComma().MatchString(cell) || thousands().MatchString(cell) {
			doubtful = append(doubtful, cell)
		} else if strings.Contains(cell, ",") {
			hasList = true
		}
	}
	inCells := strings.Contains(text, "\t") // a spreadsheet's tabs are its only separators
	if len(doubtful) == 0 || hasList && !inCells && !strings.Contains(text, ";") {
		return text, nil
	}
	isDecimal := func(cell string) bool {
		return !thousands().MatchString(cell) && (inCells || noIntegers().MatchString(cell))
	}
	if strings.Count(text, ",") == len(doubtful) && !strings.Contains(text, ".") && slices.ContainsFunc(doubtful, isDecimal) {
		return strings.ReplaceAll(text, ",", "."), nil
	}
	return "", fmt.Errorf("%.40q could be one number or two; write a decimal point, or a space after the comma", doubtful[0])
}
