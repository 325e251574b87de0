// Libnarrow is the C library, and the only part of narrow that uses cgo. narrow.h documents it, and the script
// beside it builds it. These files turn C's pointers and structs into Go's values; internal/binding does the work.
package main

/*
#cgo LDFLAGS: -lm
#include "for_python.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/binding"
)

func main() {}

var statuses = [...]C.narrow_status{
	binding.BadArgument: C.NARROW_BAD_ARGUMENT, binding.BadValue: C.NARROW_BAD_VALUE, binding.BadShader: C.NARROW_BAD_SHADER,
	binding.Fault: C.NARROW_FAULT, binding.NotFound: C.NARROW_NOT_FOUND, binding.Exists: C.NARROW_EXISTS,
	binding.Different: C.NARROW_DIFFERENT, binding.Internal: C.NARROW_INTERNAL,
}

// call runs the body of an entry point. Go keeps it on the caller's thread, whose message it sets.
func call(work func() error) C.narrow_status {
	err := binding.Guard(work)
	if err == nil {
		return C.NARROW_OK
	}
	setMessage(err.Error())
	return statuses[binding.KindOf(err)]
}

func setMessage(text string) { C.narrow_set_message(C.CString(strings.ReplaceAll(text, "\x00", `\0`))) }

// putText writes as much of a text as fits before a final zero.
func putText(room []byte, text string) {
	if len(room) > 0 {
		room[copy(room[:len(room)-1], text)] = 0
	}
}

// arguments converts those of one call, and keeps the first error.
type arguments struct{ err error }

func (a *arguments) require(what string, isGiven bool) bool {
	if !isGiven && a.err == nil {
		a.err = errors.New(what + " is NULL")
	}
	return isGiven
}

// view returns a string that is C's memory, for a call that does not keep it. It saves a short call an allocation.
func (a *arguments) view(what string, text *C.char) string {
	if !a.require(what, text != nil) {
		return ""
	}
	start, n := unsafe.Pointer(text), 0
	for *(*byte)(unsafe.Add(start, n)) != 0 {
		n++
	}
	return unsafe.String((*byte)(start), n)
}

func listOf[T any](a *arguments, what string, first *T, count C.size_t) []T {
	if count == 0 || !a.require(what, first != nil) {
		return nil
	}
	// The bound is of any address space, and leaves out a negative number that was cast.
	if uint64(count) > min(1<<47, math.MaxInt)/uint64(unsafe.Sizeof(*first)) {
		a.err = fmt.Errorf("%s cannot have a length of %d", what, count)
		return nil
	}
	return unsafe.Slice(first, count)
}

func (a *arguments) bytes(what string, data unsafe.Pointer, size C.size_t) []byte {
	return listOf(a, what, (*byte)(data), size)
}

// maxRank is that of numpy and of tensor files.
const maxRank = 64

// header converts all of an array but its buffers.
func (a *arguments) header(what string, c *C.narrow_array) *binding.Array {
	if !a.require(what, c != nil) || !a.require(what+".type", c._type != nil) {
		return nil
	}
	if c.rank > maxRank {
		a.err = fmt.Errorf("%s has %d dimensions, and the limit is %d", what, c.rank, maxRank)
		return nil
	}
	shape := slices.Clone(listOf(a, what+".shape", (*int64)(unsafe.Pointer(c.shape)), c.rank))
	return &binding.Array{Type: C.GoString(c._type), ScaleType: C.GoString(c.scale_type), Shape: shape, GlobalScale: float32(c.global_scale)}
}

func (a *arguments) array(what string, c *C.narrow_array) *binding.Array {
	array := a.header(what, c)
	if array != nil {
		array.Data, array.Scales = a.bytes(what+".data", c.data, c.size), a.bytes(what+".scales", c.scales, c.scales_size)
	}
	return array
}

func (a *arguments) mode(c *C.narrow_mode) narrow.Mode {
	if c == nil {
		return narrow.Mode{}
	}
	m := narrow.Mode{Saturate: bool(c.saturate), FlushSubnormals: bool(c.flush_subnormals), Seed: uint64(c.seed), Index: uint64(c.index)}
	if c.rounding != nil && a.err == nil {
		a.err = m.Rounding.UnmarshalText([]byte(C.GoString(c.rounding)))
	}
	if m.Seed != 0 && m.Rounding != narrow.Stochastic && a.err == nil {
		a.err = errors.New("a seed needs stochastic rounding")
	}
	return m
}

// orDefault returns the options that c points to, or zeros.
func orDefault[T any](c *T) *T {
	if c == nil {
		return new(T)
	}
	return c
}

var lastingNames sync.Map

// lasting returns a C string that is never freed, or NULL for "". It is for names, of which there are few.
func lasting(name string) *C.char {
	if name == "" {
		return nil
	}
	text, ok := lastingNames.Load(name)
	if !ok {
		text, _ = lastingNames.LoadOrStore(name, C.CString(name))
	}
	return text.(*C.char)
}
