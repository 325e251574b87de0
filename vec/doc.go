// Package vec applies the functions of package nmath to slices, and has sums and products of vectors and matrices.
//
// Each element gets the bits that [nmath] would give it, whatever the length, the alignment and the CPU.
//
// Sources must have one length, and a destination at least that. A destination may be one of the sources,
// but the elements that are written must not overlap a source in any other way, nor another destination.
// A call that breaks these rules panics before it writes.
//
// Calls run on the calling goroutine, and are safe to make from several. The first call of a function
// for a type may build a table, in a few milliseconds; later calls do not allocate.
// [MatMul] alone starts goroutines and allocates.
package vec
