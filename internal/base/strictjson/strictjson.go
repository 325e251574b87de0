// Package strictjson reads JSON that people write by hand. Package json would take a key in the wrong case, keep the
// last of two, and say nothing of lines; here each of those is a mistake, and every value has its line.
package strictjson

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// An Error is a mistake at one place.
type Error struct {
	Line int
	Key  string // such as "set[2].match"; "" for the whole text
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Unmarshal fills a struct, all of whose fields have json tags. A null leaves a field as it is.
// It returns the line of each value that it has met, by its Key. Any error is an [*Error].
func Unmarshal(text []byte, into any) (lines map[string]int, err error) {
	r := &reader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1, lines: map[string]int{}}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return nil, &Error{Line: r.lineAt(max(int(syntax.Offset)-1, 0)), Err: fmt.Errorf("not valid JSON: %w", syntax)}
	}
	return r.lines, r.value("", reflect.ValueOf(into).Elem())
}

// A reader walks a text whose syntax is right, so its decoder fails only on the type of a value.
type reader struct {
	text    []byte
	decoder *json.Decoder
	lines   map[string]int

	offset, line int // how far lines have been counted
}

func (r *reader) lineAt(offset int) int {
	r.line += bytes.Count(r.text[r.offset:offset], []byte("\n"))
	r.offset = offset
	return r.line
}

// peek returns the first byte of the next key or value, and its line.
func (r *reader) peek() (first byte, line int) {
	rest := bytes.TrimLeft(r.text[r.decoder.InputOffset():], " \t\r\n,:")
	return rest[0], r.lineAt(len(r.text) - len(rest))
}

func (r *reader) value(key string, into reflect.Value) error {
	first, line := r.peek()
	r.lines[key] = line
	switch {
	case first == '{' && into.Kind() == reflect.Struct:
		return r.object(key, into)
	case first == '[' && into.Kind() == reflect.Slice:
		return r.list(key, into)
	}
	err := r.decoder.Decode(into.Addr().Interface())
	if _, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("want %s", describe(into.Type()))
	}
	switch {
	case err == nil:
		return nil
	case key != "":
		err = fmt.Errorf("%s: %w", key, err)
	}
	return &Error{line, key, err}
}

func (r *reader) object(parent string, into reflect.Value) error {
	names := keysOf(into.Type())
	return r.each(func() error {
		_, line := r.peek()
		token, _ := r.decoder.Token()
		name, _ := token.(string)
		key, field := strings.TrimPrefix(parent+"."+name, "."), slices.Index(names, name)
		switch {
		case field < 0:
			return &Error{line, key, fmt.Errorf("unknown key %.40q; want %s", name, english.WordSeries(names, "or"))}
		case r.lines[key] != 0:
			return &Error{line, key, fmt.Errorf("the key %q is given twice, first on line %d", name, r.lines[key])}
		}
		return r.value(key, into.Field(field))
	})
}

func (r *reader) list(parent string, into reflect.Value) error {
	return r.each(func() error {
		n := into.Len()
		into.Grow(1)
		into.SetLen(n + 1)
		return r.value(fmt.Sprintf("%s[%d]", parent, n), into.Index(n))
	})
}

// each reads the members between two brackets or braces.
func (r *reader) each(member func() error) error {
	_, _ = r.decoder.Token()
	for r.decoder.More() {
		if err := member(); err != nil {
			return err
		}
	}
	_, _ = r.decoder.Token()
	return nil
}

func keysOf(t reflect.Type) (names []string) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}

// describe says what JSON a type takes.
func describe(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.String, reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "a string"
	case t.Kind() == reflect.Slice:
		return "a list, each item " + describe(t.Elem())
	case t.Kind() == reflect.Struct:
		return "an object with keys among " + english.WordSeries(keysOf(t), "and")
	case t.Kind() == reflect.Uint64:
		return "a whole number, zero or more"
	}
	return "a whole number"
}
