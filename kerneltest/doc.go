// Package kerneltest checks that a kernel wrote the right values, and nothing else.
//
// A kernel is any function from arrays to an array: hand-written assembly, a call into C, or clever
// Go. [Check] runs it beside a plain reference, over many lengths, alignments and awkward values:
//
//	func TestAbs(t *testing.T) {
//		kerneltest.Check(t, kerneltest.Unary(Abs, absOneByOne))
//	}
//
// The [Kernel] that describes the pair also sets a [Tolerance], in-place use, rows with a stride and
// reductions, and can be given to [Benchmark].
//
// For a test that Check cannot express, its parts stand alone: an [Array] lies between guard bytes
// or against an unreadable page, a [Fill] gives it contents, [Watch] runs a function and reports what
// it touched outside the arrays, and [Compare] judges the values.
//
// Arrays are little-endian, and so must the machine be. Misuse, such as a negative length, panics.
package kerneltest
