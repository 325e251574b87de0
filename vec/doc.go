// Package vec applies the functions of package nmath to slices, and has sums and products of vectors and matrices.
//
// Each element gets the bits that [nmath] would give it, whatever the length, the alignment and the CPU.
//
// Sources must have one length, and a destination at least that. A destination may be one of the sources,
// but the elements that are written must not overlap a source in any other way, nor another destination.
// A call that breaks these rules panics before it writes.
//
// Calls run on the calling goroutine, and are safe to make from several. The first call of a function
// for a type may build a table of up to 256 KiB, in a few milliseconds; later calls do not allocate.
// [MatMul] alone starts goroutines and allocates.
//
// # Speed
//
// With AVX2 or AVX-512, these have vector code:
//
//   - [Add], [Sub], [Mul], [Div], [Dim], [Fmin] and [Fmax], for every type;
//   - [Abs], [Neg] and [Copysign], for every type that has -0;
//   - [FMA], [Recip], [Sqrt], [Logb] and the roundings to an integer, for 16 bits and more;
//   - [Exp], [Log] and [Tanh], for f16 and bf16.
//
// Otherwise a function of one or two numbers is looked up in a table if they have at most 16 bits in all.
// Tests, comparisons and all the rest are plain loops. Those for [Pow], [Atan2], [Mod] and the like take
// each f16 or bf16 through float64, and are slower than torch's, which work in float32.
package vec
