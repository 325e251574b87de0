// Package overlap finds slices that share memory, so that a call can refuse them before it writes.
// Its functions are small enough to inline.
package overlap

import "unsafe"

// A Span is the memory of a slice's elements.
type Span struct {
	start unsafe.Pointer // not a uintptr, which would go stale if the stack moved
	size  uintptr
}

// Of returns the memory of s, up to its length.
func Of[T any](s []T) Span {
	return Span{unsafe.Pointer(unsafe.SliceData(s)), uintptr(len(s)) * unsafe.Sizeof(s[0])}
}

// Touches reports whether s and other share a byte.
func (s Span) Touches(other Span) bool {
	gap := uintptr(s.start) - uintptr(other.start)
	return gap < other.size && s.size != 0 || -gap < s.size && other.size != 0
}

// Clobbers reports whether filling s from src, element by element, could overwrite one that is yet to be read.
// Of the spans that touch, it passes only those that work in place: s starts where src does, and is no larger.
func (s Span) Clobbers(src Span) bool {
	return s.Touches(src) && (s.start != src.start || s.size > src.size)
}
