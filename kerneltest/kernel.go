package kerneltest

import (
	"slices"

	"github.com/narrowfloat/narrow"
)

// A Kernel describes a function under test, and the cases that [Check] runs it on.
// [Unary], [Binary] and [Transcoder] return one for the commonest signatures; set further fields on
// what they return, or write the whole out.
type Kernel struct {
	// Func is the kernel, and Reference is a plain function that is known to be right.
	Func, Reference func(out *Array, in []*Array)

	Out Operand
	In  []Operand

	Tolerance Tolerance

	// InPlace also runs Func with out as each input in turn whose elements have the same size.
	InPlace bool

	// Rows lists the numbers of rows to try, for a kernel that takes a stride. Nil means one row.
	Rows []int

	// Lengths lists the row lengths to try. Nil means [Lengths](1000, 4099). The runs through edge values
	// and codes choose their own, so a kernel of one length needs a [Fixed] Shape on every operand.
	Lengths []int

	// Multiple, if set, rounds every length up to a multiple of it, for a kernel of whole blocks.
	Multiple int

	// Quick leaves out the edge values in tails, and the runs through every code of inputs of over 8 bits.
	Quick bool

	// Seed fixes the random choices. Zero means a new seed for each check.
	// The environment variable KERNELTEST_SEED overrides it.
	Seed uint64
}

// An Operand describes the output or an input of a [Kernel].
type Operand struct {
	Type Type

	// Shape gives the operand's shape in a case of the given shape: 1×1 for a sum, or rows×cols/32 for
	// the scales of blocks. Nil means the shape of the case, and only such an input is run through its
	// edge values and codes.
	Shape func(rows, cols int) (int, int)

	// Align, if set, starts every row at a multiple of so many bytes, a power of two up to 64.
	// A read between the end of the last row and the next such multiple then goes unseen.
	Align int

	// Fill, for an input, replaces all the values that Check would choose, for a kernel with a limited
	// domain. For the output, it says that the kernel reads or keeps what is there, and gives that.
	Fill Fill
}

func (op Operand) align() int { return max(op.Type.align, op.Align) }

// Fixed returns an [Operand.Shape] of one row of n elements, for the output of a reduction or for a table.
func Fixed(n int) func(rows, cols int) (int, int) {
	return func(int, int) (int, int) { return 1, n }
}

// Lengths returns every length from 0 to 130, which is past two blocks of 64, and then the long ones.
func Lengths(long ...int) []int {
	lengths := make([]int, 131)
	for n := range lengths {
		lengths[n] = n
	}
	return slices.Concat(lengths, long)
}

// Unary describes a kernel from one slice to another.
func Unary[D, S Element](kernel, reference func(dst []D, src []S)) Kernel {
	adapt := func(f func([]D, []S)) func(*Array, []*Array) {
		return func(out *Array, in []*Array) { f(Slice[D](out), Slice[S](in[0])) }
	}
	return describe(adapt(kernel), adapt(reference), TypeOf[D](), TypeOf[S]())
}

// Binary describes a kernel from two slices to a third.
func Binary[D, A, B Element](kernel, reference func(dst []D, a []A, b []B)) Kernel {
	adapt := func(f func([]D, []A, []B)) func(*Array, []*Array) {
		return func(out *Array, in []*Array) { f(Slice[D](out), Slice[A](in[0]), Slice[B](in[1])) }
	}
	return describe(adapt(kernel), adapt(reference), TypeOf[D](), TypeOf[A](), TypeOf[B]())
}

// Transcoder describes a kernel from one packed array to another, whose formats are known at run time.
func Transcoder(dst, src narrow.Format, kernel, reference func(dst, src narrow.Array)) Kernel {
	adapt := func(f func(dst, src narrow.Array)) func(*Array, []*Array) {
		return func(out *Array, in []*Array) { f(out.Row(0), in[0].Row(0)) }
	}
	return describe(adapt(kernel), adapt(reference), Packed(dst), Packed(src))
}

func describe(kernel, reference func(*Array, []*Array), out Type, in ...Type) Kernel {
	k := Kernel{Func: kernel, Reference: reference, Out: Operand{Type: out}}
	for _, t := range in {
		k.In = append(k.In, Operand{Type: t})
	}
	return k
}
