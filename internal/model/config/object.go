package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

// An Object is a JSON object that keeps the order of its keys and the text of its values, so that a file can be
// rewritten with only the intended changes. The zero Object is empty, and a nil one can be read.
type Object struct {
	keys   []string
	values map[string]json.RawMessage
}

// Python writes Infinity and NaN into JSON, and configs of state-space models have them. While a document is
// in Go, they are spelled as numbers that no one writes.
var (
	stringOrWord = lazy.Regexp(`"(?:[^"\\]|\\.)*"|\w+`)
	fromPython   = map[string]string{"Infinity": "1e999999", "NaN": "0e999999"}
	toPython     = map[string]string{"1e999999": "Infinity", "0e999999": "NaN"}
)

func respell(text []byte, words map[string]string) []byte {
	return stringOrWord().ReplaceAllFunc(text, func(token []byte) []byte {
		if word, ok := words[string(token)]; ok {
			return []byte(word)
		}
		return token
	})
}

// ParseObject parses a JSON document as Python's json module does.
func ParseObject(text []byte) (*Object, error) {
	o := new(Object)
	return o, Unmarshal(respell(text, fromPython), o)
}

// Unmarshal is json.Unmarshal with errors that give the line, and no Go type.
func Unmarshal(text []byte, into any) error {
	err := json.Unmarshal(text, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return fmt.Errorf("a JSON %.40s is out of place", wrong.Value)
		}
		return fmt.Errorf("a JSON %.40s is out of place in %s", wrong.Value, quote(wrong.Field))
	}
	return err
}

// UnmarshalJSON adds the members of an object. A repeated key keeps its first place and its last value.
func (o *Object) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return errors.New("it is not a JSON object")
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		o.put(key.(string), value)
	}
	return nil
}

func (o *Object) put(key string, value json.RawMessage) {
	if o.values == nil {
		o.values = map[string]json.RawMessage{}
	}
	if _, present := o.values[key]; !present {
		o.keys = append(o.keys, key)
	}
	o.values[key] = value
}

// MarshalJSON lets an Object be a value in another. Use Encode for a file.
func (o *Object) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, key := range o.keys {
		name, err := marshal(key)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = fmt.Appendf(text, "%s:%s", name, o.values[key])
	}
	return append(text, '}'), nil
}

// marshal leaves <, > and & as they are, as Python does.
func marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}

// Encode returns the text of a file, laid out as transformers does it.
func (o *Object) Encode() ([]byte, error) {
	compact, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = json.Indent(&text, compact, "", "  ")
	return append(respell(text.Bytes(), toPython), '\n'), err
}

// Clone returns a copy that can be changed. That of nil is empty.
func (o *Object) Clone() *Object {
	if o == nil {
		return new(Object)
	}
	return &Object{slices.Clone(o.keys), maps.Clone(o.values)}
}

// Keys returns the keys in order.
func (o *Object) Keys() []string { return o.Clone().keys }

// Has reports whether key has a value other than null.
func (o *Object) Has(key string) bool {
	return o != nil && o.values[key] != nil && string(o.values[key]) != "null"
}

// Get decodes the value of key, as json.Unmarshal does. If there is none, it leaves into alone.
func (o *Object) Get(key string, into any) error {
	if !o.Has(key) {
		return nil
	}
	if err := Unmarshal(o.values[key], into); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// Raw returns the JSON of a key's value, which may be null, or nil if there is no such key.
func (o *Object) Raw(key string) json.RawMessage {
	if o == nil {
		return nil
	}
	return o.values[key]
}

// Text returns the value of key if that is a string, and otherwise "".
func (o *Object) Text(key string) (text string) {
	if o.Get(key, &text) != nil {
		return ""
	}
	return text
}

// Int returns the value of key if that is an integer, and otherwise 0.
func (o *Object) Int(key string) (n int64) {
	if o.Get(key, &n) != nil {
		return 0
	}
	return n
}

// IsTrue reports whether the value of key is true.
func (o *Object) IsTrue(key string) bool { return o.Has(key) && string(o.values[key]) == "true" }

// Object returns a copy of the value of key if that is an object, and otherwise nil. Set puts it back.
func (o *Object) Object(key string) (inner *Object) {
	if o.Get(key, &inner) != nil {
		return nil
	}
	return inner
}

// Set gives key a value, which may be an *Object. A new key goes last.
func (o *Object) Set(key string, value any) error {
	text, err := marshal(value)
	if err == nil {
		o.put(key, text)
	}
	return err
}

// Update sets each key of other to its value there.
func (o *Object) Update(other *Object) {
	for _, key := range other.Keys() {
		o.put(key, other.values[key])
	}
}

// Delete removes key, if it is there.
func (o *Object) Delete(key string) {
	delete(o.values, key)
	o.keys = slices.DeleteFunc(o.keys, func(k string) bool { return k == key })
}
