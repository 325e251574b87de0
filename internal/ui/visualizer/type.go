// Package visualizer writes the files that make debuggers show narrow floats as numbers.
//
// Every number in them comes from the table of formats. The scripts for gdb, lldb and Delve
// share one decoder, scripts/codes.py; natvis has no script, so natvis.tmpl decodes by itself.
package visualizer

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/lazy"
)

// widestFormat bounds the formats to those whose values are exact in float32, in which they are printed.
const widestFormat = 32

// A Type is a type of the program being debugged that holds codes of one format.
type Type struct {
	Name   string // in full, as the debugger spells it
	Format narrow.Format
	Count  int    // of codes, packed from the lowest bit up
	Field  string // the dotted path to the member that holds them; if empty, the whole object does
}

var (
	packedFormat = lazy.Regexp(`(?i)^(.+?)_?x(\d+)$`)
	// gdb's whatis prints the keyword in C, but no debugger counts it as part of the name.
	qualifier = lazy.Regexp(`^((struct|class|union|enum)\s+)?(::)?`)
	// Only the arguments of a template or a generic type can hold a comma or an equals sign.
	twoInOne = lazy.Regexp(`^[^<\[]*[,=]`)
	// Natvis evaluates the field as an expression, so it may be nothing but names.
	fieldPath = lazy.Regexp(`^[\pL_][\pL\d_]*(\.[\pL_][\pL\d_]*)*$`)
)

// ParseType reads NAME=FORMAT[:FIELD]. FORMAT may end in a count, as e2m1x2 does.
func ParseType(text string) (Type, error) {
	t, err := parseType(text)
	if err != nil {
		return Type{}, fmt.Errorf("%.80q: %w", text, err)
	}
	return t, nil
}

func parseType(text string) (t Type, err error) {
	equals := strings.LastIndex(text, "=")
	t.Name = qualifier().ReplaceAllString(strings.TrimSpace(text[:max(equals, 0)]), "")
	format, field, hasField := strings.Cut(text[equals+1:], ":")
	format, t.Field, t.Count = strings.TrimSpace(format), strings.TrimSpace(field), 1
	switch {
	case t.Name == "" || format == "":
		return t, errors.New("want NAME=FORMAT or NAME=FORMAT:FIELD, such as my::Half=f16:bits")
	case twoInOne().MatchString(t.Name):
		return t, errors.New("want one NAME=FORMAT; repeat --type for each type")
	case !utf8.ValidString(t.Name) || strings.ContainsFunc(t.Name, func(r rune) bool { return !strconv.IsPrint(r) }):
		return t, errors.New("NAME must be printable UTF-8")
	case hasField && !fieldPath().MatchString(t.Field):
		return t, errors.New("FIELD must be a member's name, such as bits, raw.x or, in a Rust tuple struct, __0")
	}
	if packed := packedFormat().FindStringSubmatch(format); packed != nil {
		format = packed[1]
		count, _ := strconv.ParseInt(packed[2], 10, 16) // too many digits give the limit, which is refused below
		t.Count = int(count)
	}
	if t.Format, err = narrow.ParseFormat(format); err != nil {
		return t, err
	}
	switch {
	case !slices.Contains(narrow.Formats(), t.Format):
		return t, fmt.Errorf("the debuggers know only the built-in formats, and not %v", t.Format)
	case t.Format.Width() > widestFormat:
		return t, fmt.Errorf("%v is too wide; want a format of up to %d bits", t.Format, widestFormat)
	case t.Count != 1 && !slices.Contains([]int{8, 16, 32, 64}, t.Count*t.stride()):
		return t, fmt.Errorf("packed codes must fill 8, 16, 32 or 64 bits, and each of %v takes %d", t.Format, t.stride())
	}
	return t, nil
}

// stride is the number of bits from one code to the next. Unlike an array, a packed type gives FP6 a byte.
func (t Type) stride() int {
	if width := t.Format.StorageWidth(); width != 6 {
		return width
	}
	return 8
}

// size is the number of bytes that hold the codes.
func (t Type) size() int { return (t.Count*t.stride() + 7) / 8 }

// shifts returns the place of each code's lowest bit.
func (t Type) shifts() []int {
	shifts := make([]int, t.Count)
	for i := range shifts {
		shifts[i] = i*t.stride() + padding(t.Format)
	}
	return shifts
}

// withOwn returns the user's types, and then the built-in ones that they do not replace.
func withOwn(builtin, own []Type) ([]Type, error) {
	var types []Type
	seen := map[string]Type{}
	for i, t := range slices.Concat(own, builtin) {
		switch earlier, found := seen[t.Name]; {
		case !found:
			seen[t.Name] = t
			types = append(types, t)
		case i < len(own) && earlier != t:
			return nil, fmt.Errorf("type %.80q is given twice, in different ways", t.Name)
		}
	}
	return types, nil
}
