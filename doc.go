// Package narrow converts, inspects, prints and parses the small floating-point
// formats of ML hardware: f16, bf16, tf32, the FP8 family, E8M0, FP6 and FP4.
//
// Every result is the exact value rounded once, and has the same bits on every CPU.
//
// Ten formats are Go types, such as [F16] and [E4M3FN]. [From] and [Round] make
// one value, and [Convert] converts a slice with SIMD kernels. To convert is to
// keep the value; [Cast], [Bits] and [FromBits] keep the bits instead.
//
// A [Format] names any format at run time, a user's own too, and an [Array] is
// a run of elements in one, packed as files and hardware have them.
//
// # Special values
//
// A value is rounded as if the exponent had no upper limit, and only then
// tested for overflow. Without [Mode.Saturate], overflow gives Inf, or NaN if
// the format has no Inf, or the largest value if it has neither.
//
// A NaN result is always the format's quiet NaN, with the sign of the input
// where NaN has one. A format with no NaN gives +0. A negative value gives NaN
// in an unsigned format. [Round] and [Format.Encode] report these as [Invalid].
//
// # Kernels
//
// The environment variable NARROW_SIMD caps the kernels at scalar, avx2, avx512
// or neon, and the build tag purego leaves the assembly out.
//
// # Compatibility
//
// What this module exports keeps working. A later version may add formats, to
// [Formats] and to [Small], and fields to structs, so name the fields in a literal.
package narrow

//go:generate go run ./internal/dev/scalargen
