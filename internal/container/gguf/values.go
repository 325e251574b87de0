package gguf

import "math"

// ArchitectureKey names the graph that runs a model. The keys that are the model's own start with its value.
const ArchitectureKey = "general.architecture"

// A Value is what a new key may hold.
type Value interface {
	uint32 | int32 | float32 | bool | string
}

// NewKey returns a key with one value.
func NewKey[T Value](name string, value T) Key {
	return Key{name, kindOf[T](), appendValue(nil, value)}
}

// NewArray returns a key with a list of values.
func NewArray[T Value](name string, values []T) Key {
	b := le.AppendUint64(le.AppendUint32(nil, uint32(kindOf[T]())), uint64(len(values)))
	for _, value := range values {
		b = appendValue(b, value)
	}
	return Key{name, kindArray, b}
}

func kindOf[T Value]() kind {
	switch any(*new(T)).(type) {
	case uint32:
		return kindUint32
	case int32:
		return kindInt32
	case float32:
		return kindFloat32
	case bool:
		return kindBool
	}
	return kindString
}

func appendValue[T Value](b []byte, value T) []byte {
	switch v := any(value).(type) {
	case uint32:
		return le.AppendUint32(b, v)
	case int32:
		return le.AppendUint32(b, uint32(v))
	case float32:
		return le.AppendUint32(b, math.Float32bits(v))
	case string:
		return appendString(b, v)
	}
	if any(value) == true {
		return append(b, 1)
	}
	return append(b, 0)
}

// IsText reports whether the value is a string.
func (k Key) IsText() bool { return k.kind == kindString }

// elements returns the bytes of an array of the given kind, or nil for any other value.
func (k Key) elements(of kind) []byte {
	if k.kind != kindArray || kind(le.Uint32(k.value)) != of {
		return nil
	}
	return k.value[leastSizes[kindArray]:]
}

// Texts returns the value if it is an array of strings, and otherwise nil.
func (k Key) Texts() (texts []string) {
	data := k.elements(kindString)
	all := string(data) // which the strings share
	for at := 0; at < len(data); {
		start := at + int(leastSizes[kindString])
		at = start + int(le.Uint64(data[at:]))
		texts = append(texts, all[start:at])
	}
	return texts
}

// Floats returns the value if it is an array of float32, and otherwise nil.
func (k Key) Floats() (values []float32) {
	for data := k.elements(kindFloat32); len(data) > 0; data = data[4:] {
		values = append(values, math.Float32frombits(le.Uint32(data)))
	}
	return values
}
