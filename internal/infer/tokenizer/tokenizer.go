// Package tokenizer turns text into the ids that a model's tokenizer.json gives it.
package tokenizer

import (
	"errors"
	"io/fs"
)

// A Tokenizer is a parsed tokenizer.json.
type Tokenizer struct{ prefix []int32 }

// ReadFile returns the bytes of a tokenizer.json.
func ReadFile(fsys fs.FS, path string) ([]byte, error) { return fs.ReadFile(fsys, path) }

// Parse refuses by name what it does not know.
func Parse([]byte) (*Tokenizer, error) { return nil, errors.ErrUnsupported }

// Prefix returns the ids that go before a text, such as that of <s>.
func (t *Tokenizer) Prefix() []int32 { return t.prefix }

// Encode returns the ids of a text, with nothing added before or after.
func (*Tokenizer) Encode(string) ([]int32, error) { return nil, errors.ErrUnsupported }
