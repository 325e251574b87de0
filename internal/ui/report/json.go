package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/narrowfloat/narrow/internal/base/warning"
)

// A Number is a float64 whose JSON form is "NaN", "Infinity" or "-Infinity" when it is not finite.
type Number float64

// MarshalJSON implements [json.Marshaler].
func (n Number) MarshalJSON() ([]byte, error) {
	switch x := float64(n); {
	case math.IsNaN(x):
		return []byte(`"NaN"`), nil
	case math.IsInf(x, 1):
		return []byte(`"Infinity"`), nil
	case math.IsInf(x, -1):
		return []byte(`"-Infinity"`), nil
	default:
		return json.Marshal(x)
	}
}

// A longObject is an object that ends in a list too long to hold as text, so [JSON] makes one item at a time.
type longObject struct {
	head   any    // a struct of the members before the list
	key    string // of the list
	length int
	item   func(i int) any
}

// JSON writes v as one indented document that is as safe to print as the result of [Escape].
// An object gains the warnings as its last key.
func JSON(w io.Writer, v any, warnings []warning.Warning) error {
	j := newJSONWriter(w)
	long, isLong := v.(longObject)
	if isLong {
		v = long.head
	}
	members, isObject := bytes.CutSuffix(j.encode(v, ""), []byte("\n}"))
	j.writeEscaped(members)
	if isLong {
		j.writeList(long)
	}
	if isObject {
		j.writeKey("warnings")
		j.writeEscaped(j.encode(append([]warning.Warning{}, warnings...), indent))
		j.write("\n}")
	}
	return j.finish()
}

// PlainJSON is [JSON] for a file, which has no warnings.
func PlainJSON(w io.Writer, v any) error {
	j := newJSONWriter(w)
	j.writeEscaped(j.encode(v, ""))
	return j.finish()
}

const indent = "  "

// A jsonWriter writes a document in pieces. It keeps the first error for finish to return.
type jsonWriter struct {
	out     *bufio.Writer
	encoder *json.Encoder // into piece
	piece   bytes.Buffer
	err     error
}

func newJSONWriter(w io.Writer) *jsonWriter {
	j := &jsonWriter{out: bufio.NewWriter(w)}
	j.encoder = json.NewEncoder(&j.piece)
	j.encoder.SetEscapeHTML(false)
	return j
}

// encode returns the text of v, with a margin before each line but the first. It lasts until the next call.
func (j *jsonWriter) encode(v any, margin string) []byte {
	j.piece.Reset()
	if j.err == nil {
		j.encoder.SetIndent(margin, indent)
		j.err = j.encoder.Encode(v)
	}
	return bytes.TrimSuffix(j.piece.Bytes(), []byte("\n"))
}

func (j *jsonWriter) write(text string) {
	if j.err == nil {
		_, j.err = j.out.WriteString(text)
	}
}

// writeKey starts a member of the outermost object, after its first.
func (j *jsonWriter) writeKey(key string) { j.write(",\n" + indent + `"` + key + `": `) }

func (j *jsonWriter) writeList(o longObject) {
	const margin = indent + indent
	j.writeKey(o.key)
	j.write("[")
	for i := 0; i < o.length && j.err == nil; i++ {
		if i > 0 {
			j.write(",")
		}
		j.write("\n" + margin)
		j.writeEscaped(j.encode(o.item(i), margin))
	}
	j.write("\n" + indent + "]")
}

// writeEscaped spells out the DEL, C1 controls and bidirectional overrides that the encoder lets through.
// They can only be inside strings.
func (j *jsonWriter) writeEscaped(text []byte) {
	const del = 0x7f
	for len(text) > 0 && j.err == nil {
		plain := 0
		for plain < len(text) && text[plain] < del {
			plain++
		}
		_, j.err = j.out.Write(text[:plain])
		r, size := utf8.DecodeRune(text[plain:])
		if size > 0 {
			j.write(escapeRune(r))
		}
		text = text[plain+size:]
	}
}

func escapeRune(r rune) (text string) {
	if strconv.IsGraphic(r) {
		return string(r)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		text += fmt.Sprintf(`\u%04x`, unit)
	}
	return text
}

func (j *jsonWriter) finish() error {
	if j.write("\n"); j.err != nil {
		return j.err
	}
	return j.out.Flush()
}

// dimensions keeps the shape of a scalar from becoming null.
func dimensions(shape []int64) []int64 {
	if shape == nil {
		return []int64{}
	}
	return shape
}
