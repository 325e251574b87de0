package model

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/container"
)

// A Kind is a sort of fault, as `narrow check` spells it.
type Kind string

// The kinds that describing or decoding a model can find.
const (
	BadScale     Kind = "scale"
	MissingScale Kind = "missing-scale"
	BadConfig    Kind = "config"
	BadIndex     Kind = "index"
	// UnknownLayout is no fault of the checkpoint: it is quantized in a way that cannot be decoded.
	UnknownLayout Kind = "unknown-layout"
	// Unchecked is for what an audit could not read or judge. It need not be wrong, but is not known to be right.
	Unchecked Kind = "unchecked"
)

// A Fault is something wrong with a checkpoint.
type Fault struct {
	Kind    Kind
	Path    string // of the model
	Tensor  string // "" if the fault is not that of a tensor
	Message string
	// Fatal is set if the files do not make up a whole model.
	Fatal bool
}

func (f *Fault) Error() string {
	if f.Tensor == "" {
		return f.Path + ": " + f.Message
	}
	return fmt.Sprintf("%s: tensor %s: %s", f.Path, quote(f.Tensor), f.Message)
}

// Fault returns one of this model, and of the named tensor unless that is "".
func (m *Model) Fault(kind Kind, tensor, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Path: m.Path, Tensor: tensor, Message: fmt.Sprintf(format, args...)}
}

// Damage is the error for a directory with a fatal fault. Its Model describes what could be read, and holds
// no file open until its data is read.
type Damage struct {
	*Fault // the first
	Model  *Model
}

func quote(text string) string { return container.Quote(text) }
