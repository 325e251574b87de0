// Package block quantizes matrices to scaled formats, and decodes and multiplies them:
// MX, NVFP4, FP8 with a scale for each tensor, row or block, Q8_0 and int4.
//
// A [Matrix] is narrow elements, with one scale for each block of them. [Quantize]
// makes one under a [Scheme]. The bytes of a checkpoint become one through
// [MatrixOf] or a composite literal. [Dequantize], [MatVec] and [MatMul] read either kind.
//
// Arithmetic is in float32. Each element is rounded once, against its scale as that
// is stored, and the bytes are the same on every CPU.
//
// # Large matrices
//
// A matrix may be quantized in bands of rows, in any order and on any number of
// goroutines, with the same bytes as one call gives. Each band must hold whole blocks,
// and have the largest magnitude of the whole matrix in [Options].AbsMax if
// [Scheme.NeedsAbsMax] says so; any other is an error. [Matrix.Reset] and [QuantizeInto] reuse memory.
//
// All calls but [MatMul] use the calling goroutine only.
package block
