// Package narrow converts, inspects, prints and parses the small floating-point
// formats of ML hardware: f16, bf16, tf32, the FP8 family, E8M0, FP6 and FP4.
//
// Every result is the exact value rounded once, and has the same bits on every CPU.
//
// Ten formats are Go types, such as [F16] and [E4M3FN]. [From] and [Round] make
// one value, and [Convert] converts a slice with SIMD kernels. To convert is to
// keep the value; [Cast], [Bits] and [FromBits] keep the bits instead.
//
// These types print and marshal as numbers, with the digits of a float32. JSON
// spells the non-finite ones "NaN", "Infinity" and "-Infinity". Each is a struct
// of its bits, so == compares bits; package nmath compares and computes with values.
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
// The quiet NaNs are 0x7e00 in f16, 0x7fc0 in bf16, 0x7f in e4m3fn, 0x7e in e5m2,
// 0x7c in e4m3ieee and 0x78 in e3m4. A format with no -0 gives 0 for it.
//
// Two formats have edges of their own. In e8m0, a positive value below 2^-127
// gives 2^-127, and zero gives NaN, or 2^-127 with Saturate. Its significand is
// always odd, so [ToNearestEven] sends ties up and [ToOdd] equals [ToZero].
// mxint8 reaches down to -2, but with Saturate stops at -127/64.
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
