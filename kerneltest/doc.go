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
// # Reading a failure
//
// An offset counts bytes from the edge of the nearer row: +0 is the first byte after it, and -1 the last
// before it. Guard bytes are random, and never 0x00 or 0xff. Before each call, Check sets every element of
// the output far from its right value, which is how it knows one that was never written. A fault with no
// address is usually a misaligned vector access: see [Operand].Align.
//
// # Registers
//
// Go's calling convention has no callee-saved registers. The toolchain restores the fixed ones, R14 and X15
// on amd64, after each call into assembly, and go vet reports a frameless function that overwrites the frame
// pointer. That leaves the rounding and flush-to-zero bits of MXCSR or FPCR, which [Watch] checks unless the
// build has the tag purego. A missing VZEROUPPER costs only time, and is not checked.
//
// # Misuse
//
// Arrays are little-endian, and so must the machine be. Misuse, such as a negative length, panics.
package kerneltest
