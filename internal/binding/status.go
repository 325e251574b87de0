// Package binding is all that the C library and the Python package do, in Go and with no cgo.
//
// Its arrays are views of the caller's memory, with types that are known only by name. Every size is checked here,
// because what the packages below refuse with a panic must reach C as an error. Folder libnarrow only turns pointers into slices.
package binding

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/shader"
)

// A Kind is a class of errors, for which C has a code and Python an exception.
type Kind uint8

// The kinds.
const (
	BadArgument Kind = iota
	BadValue
	BadShader
	Fault
	NotFound
	Exists
	Different
	Internal
)

// A kindError is an error whose type would not tell its kind.
type kindError struct {
	error
	kind Kind
}

// KindOf classifies an error.
func KindOf(err error) Kind {
	if known, ok := errors.AsType[kindError](err); ok {
		return known.kind
	}
	switch {
	case is[*block.NonFiniteError](err), is[*block.ScaleError](err), is[*convert.ValueError](err):
		return BadValue
	case is[shader.Diagnostics](err), is[*shader.ModuleError](err):
		return BadShader
	case is[shader.Faults](err):
		return Fault
	case errors.Is(err, fs.ErrNotExist):
		return NotFound
	case errors.Is(err, fs.ErrExist):
		return Exists
	}
	return BadArgument
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Guard calls work, and returns a panic as an error. So it does with a fault on an address that the caller gave.
func Guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = fmt.Errorf("a buffer is not mapped, or is read-only, at address %#x", cause.Addr())
		default:
			err = kindError{fmt.Errorf("internal error: %v", cause), Internal}
		}
	}()
	if err := simd.EnvError(); err != nil {
		return err
	}
	return work()
}

// A Handle stands for a Go value, to which C may hold no pointer. None is zero, and none is used twice.
type Handle uint64

var (
	handles    sync.Map
	lastHandle atomic.Uint64
)

func newHandle(value any) Handle {
	h := Handle(lastHandle.Add(1))
	handles.Store(h, value)
	return h
}

func valueOf[T any](h Handle, what string) (T, error) {
	value, _ := handles.Load(h)
	typed, ok := value.(T)
	if !ok {
		return typed, fmt.Errorf("the handle %d is of no open %s", h, what)
	}
	return typed, nil
}

// Close forgets a shader, closes a file, or stops a job and waits for it. Closing zero does nothing.
func (h Handle) Close() error {
	value, found := handles.LoadAndDelete(h)
	if !found && h != 0 {
		return fmt.Errorf("the handle %d is not open", h)
	}
	if closer, ok := value.(interface{ Close() error }); ok {
		return closer.Close()
	}
	return nil
}
