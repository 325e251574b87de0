// Package block quantizes matrices to scaled formats, and decodes and multiplies them:
// MX, NVFP4, FP8 with a scale for each tensor, row or block, Q8_0 and int4.
//
// A [Matrix] is narrow elements, with one scale for each block of them. [Quantize]
// makes one under a [Scheme]. The bytes of a checkpoint become one through
// [MatrixOf] or a composite literal. [Dequantize], [MatVec] and [MatMul] read either kind.
//
// Arithmetic is in float32. Each element is rounded once, against its scale as that
// is stored, and saturates. The bytes are the same on every CPU. docs/formats.md has
// the formula of each [ScaleRule]. Only rounding to nearest even has fast kernels.
//
// # Large matrices
//
// A matrix may be quantized in bands of rows, in any order and on any number of
// goroutines, with the same bytes as one call gives. Each band must hold whole blocks,
// and have the largest magnitude of the whole matrix in [Options].AbsMax if
// [Scheme.NeedsAbsMax] says so; any other is an error. [Matrix.Reset] and [QuantizeInto] reuse memory.
//
// All calls but [MatMul] use the calling goroutine only.
//
// Layers that an inference engine fuses, such as q, k and v, must share NVFP4's global
// scale. Give each of them the largest AbsMax of the group.
//
// # Edge cases
//
// A block's peak is its largest magnitude.
//
//   - A block of zeros gets the scale 2^-7 in the FP8 schemes, the smallest scale in MX
//     and NVFP4, 0 in Q8_0, and the epsilon of the scales' format in Int4.
//   - For a tiny peak, a subnormal FP8 scale is rounded up. MX scales stop at 2^-127, those
//     of NVFP4 at 2^-9 and its global divisor at 2^126, and those of Int4 at 2^-126, or
//     2^-24 in f16. In Q8_0, as in ggml, a block whose peak is below 3.8e-6 becomes zeros.
//   - For a peak near the top of its type, the scale stays small enough that every value
//     decodes to a finite one of that type.
//   - Scales in f16 run out, which is an error, above a peak of 65504 × 448 in the FP8
//     schemes, 65504 × 127 in Q8_0, and 65504 × 7 in Int4.
//   - The integer elements of MXInt8 and Q8_0 are written from -127 to 127, but -128 is read.
//
// # Other quantizers
//
// Beside compressed-tensors, MX has the same bytes, but for the signs of some zeros. Int4
// under [ScaleMax] has the same scales, and from float32 the same codes. In FP8 and NVFP4,
// and in Int4 from bf16 or f16, some codes differ, because compressed-tensors rounds its
// intermediate results to the type of the source.
//
// Beside ggml, MXFP4 under [ScaleFloor] has the same values, but for ties, which ggml takes
// towards zero. Q8_0 has the same bytes: like ggml, it multiplies by the reciprocal of the
// unrounded scale and takes ties away from zero. The exception is a block of f16 that holds
// ±65504. It gets the scale 515.5, since ggml's 516 would decode to Inf in f16.
package block
