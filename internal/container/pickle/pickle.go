// Package pickle reads Python's pickles, of protocols 2 to 5, as plain data.
//
// A pickle is a program that builds a value, and may call any function to do so. Here a call is only written down, as
// an [Object]. Nothing is imported, looked up or run.
//
// A value is nil, a bool, an int64, a string, a [Global], a *[List], a *[Dict], an *[Object] or [Other].
// Values may be shared, and may contain themselves.
package pickle

// MaxOpcodes bounds the memory that a pickle takes. A tensor needs about 30.
const MaxOpcodes = 8_000_000

// A Global is the name of a class or a function.
type Global struct{ Module, Name string }

// A List is a list, a tuple or a set.
type List struct{ Items []any }

// A Dict has the keys of a dictionary, each followed by its value.
type Dict struct{ Pairs []any }

// An Object is what a call would have returned, and what was then put into it.
type Object struct {
	Maker Global // the zero Global if what was called is itself the result of a call
	Args  []any
	State any // its attributes, usually as a *Dict
	List
	Dict
}

// Other stands for a value that is not kept: a float, bytes, or an integer of more than 64 bits.
type Other struct{}

// All yields the keys and their values, in order. A nil Dict has none.
func (d *Dict) All(yield func(key, value any) bool) {
	for i := 0; d != nil && i < len(d.Pairs); i += 2 {
		if !yield(d.Pairs[i], d.Pairs[i+1]) {
			return
		}
	}
}

// Get returns the value of a key, or nil. It looks at each key in turn.
func (d *Dict) Get(key string) any {
	for k, value := range d.All {
		if k == key {
			return value
		}
	}
	return nil
}
