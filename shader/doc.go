// Package shader compiles and runs Vulkan compute shaders on the CPU, including those that use bf16, FP8, FP6,
// FP4, E8M0, MXINT8 and long vectors. [Compile] takes GLSL and [Load] takes SPIR-V; both give a [Program] to run.
//
// A result is the same on every CPU and for any number of workers, but for the order of atomics between workgroups.
// docs/shaders.md is the guide, and docs/limits.md has the limits on a module and a dispatch.
//
// # What runs
//
// A module is SPIR-V 1.0 to 1.6, in either byte order. It may use:
//
//   - Types: integers of 8 to 64 bits, f16, f32, f64, bf16, e4m3, e5m2, e2m3, e3m2, e2m1, ue8m0 and mxint8;
//     vectors of any length, matrices, arrays and structures.
//   - Memory: storage and uniform buffers and arrays of them, push constants, shared memory with or without an
//     explicit layout, buffer references, variable pointers and the Vulkan memory model.
//   - Images: storage images, texel buffers and texelFetch, in 1, 2 and 3 dimensions and arrays, in every format
//     of up to 32 bits a channel, with their sizes and atomics.
//   - Synchronization: barriers, atomics on integers, and atomic add, min and max on floats.
//   - Subgroups: vote, ballot, arithmetic, clustered, shuffle, rotate and quad; SPV_KHR_subgroup_vote,
//     SPV_KHR_shader_ballot and SPV_KHR_quad_control.
//   - GLSL.std.450, KHR cooperative matrices, integer and bf16 dot products, float controls, expect and assume,
//     and replicated composites.
//
// Any other capability is refused by name when the module is loaded. Filtered sampling, cubes and multisampling
// are refused only where the entry point can reach them.
//
// # Arithmetic
//
// Vulkan leaves much to the device. These are narrow's choices, and a GPU may differ from them and still be right.
//
//   - Rounding is to nearest even, unless RoundingModeRTZ (for f16, f32 and f64) or an FPRoundingMode decoration
//     says otherwise. RTZ applies to + - * /, Fma and conversions.
//   - Subnormals are kept, unless the module has DenormFlushToZero. A cooperative multiply-add then flushes its
//     operands and its result.
//   - The operators + - * /, sqrt and Fma are correctly rounded. Nothing else is fused, and nothing is reordered.
//   - exp, sin, pow and the like are correctly rounded in f16. In f32 they are rounded from about 45 bits, and so
//     are within one ULP.
//   - dot, matrix products, mix, length and the like follow the specification's formula from left to right,
//     rounding each step. A dot of bf16 sums in f32.
//   - Arithmetic gives the positive quiet NaN. A conversion keeps only a NaN's sign; moves and bit casts keep every bit.
//   - min, max and clamp ignore a NaN operand. Of two zeros, min and max give the first. round takes ties to even,
//     and sign returns a zero or a NaN as it is.
//   - A conversion to bf16 passes through f32, as its specification says, so an f64 or a large integer is rounded twice.
//   - A conversion to FP8 judges the range after rounding. Beyond it e4m3 gives NaN and e5m2 infinity. Saturation
//     gives ±448 or ±57344, for an infinity too, and keeps a NaN.
//   - A conversion to an integer truncates and saturates, and gives 0 for NaN.
//   - An integer division by zero sets all the bits of the quotient and the remainder. A shift takes its count modulo
//     the width.
//   - A subgroup is a run of gl_LocalInvocationIndex. Its sums and scans go in the order of the invocations, and a
//     shuffle from an inactive one gives 0.
//   - In a cooperative multiply-add, each sum starts from C and takes its products in order, unfused, in f32, f64 or
//     64-bit integers, and is then converted once. [Options].Accumulate gives it a GPU's arithmetic instead.
//     Element i of a matrix, counted by rows, belongs to invocation i modulo the subgroup size.
//   - An image has one level. A store rounds to nearest even and clamps integers. Outside the image a store does
//     nothing, and a load gives 0, or 1 for an alpha that the format lacks.
//   - A variable that was never written reads as 0 at first.
//
// # GLSL
//
// "narrow help shader compile" lists the extensions, each of which defines a macro of its name. An ES shader may use
// all that a desktop one may. The pragmas once, use_vulkan_memory_model, use_variable_pointers and
// use_replicated_composites work. A shader gets Vulkan's memory model if it uses cooperative matrices, or a qualifier
// or scope that only that model has. After a syntax error only other syntax errors are reported, and at most 100 errors in all.
//
// The narrow types have no arithmetic, negation, comparison or conversion to bool, though bfloat16_t has dot.
// An operand widens by itself to the type of the other, as in f += b:
//
//	scalar        vectors      literal     widens to
//	bfloat16_t    bf16vecN                 f32, f64
//	floate4m3_t   fe4m3vecN                bf16, f16, f32, f64
//	floate5m2_t   fe5m2vecN                bf16, f16, f32, f64
//	floate2m1_t   fe2m1vecN    1.5fe2m1    FP8, bf16, f16, f32, f64
//	floate2m3_t   fe2m3vecN    1.5fe2m3    bf16, f16, f32, f64
//	floate3m2_t   fe3m2vecN    1.5fe3m2    bf16, f16, f32, f64
//	floatue8m0_t  fue8m0vecN   2.0fue8m0   nothing
//	floatmxint8_t fmxint8vecN  1.5fmxint8  bf16, f16, f32, f64
//
// The first three are made from any number. The rest are made only from a constant or from bits, by functions such as
// unpackFloat8xfe2m1EXT, bitcastExtractfe2m3EXT and uintBitsToFloatue8m0EXT, and convert only to other floats.
// vector<T, N> holds any scalar and has no swizzles; its length may be a specialization constant.
//
// # Constants in GLSL
//
// Each step of a constant expression is computed in its declared type, to nearest even. So double d = 0.1 holds
// the float nearest to 0.1; write 0.1lf. Functions such as sin and pow give the same bits as they do at run time.
//
// Unless [Source].RoundConstants is set, a literal or a conversion to a float of under 32 bits gets the bits that
// glslang gives it. The value goes to the nearest f32, and from there:
//
//	type              rounding               too large, or infinite        NaN
//	f16, e5m2         toward zero            infinity, from 65536          NaN
//	bf16              toward zero            infinity, once f32 overflows  NaN
//	e4m3              toward zero            448 below 480, then NaN       NaN
//	e2m1, e2m3, e3m2  toward zero            the largest, with its sign    codes 0x7, 0x1c, 0x1e
//	ue8m0             toward zero            NaN                           NaN
//	mxint8            to nearest, ties away  ±127/64                       0
//
// In ue8m0, zero and negative values get the code 0. The compiler warns of a constant that overflows or changes sign,
// and of an integer division by zero or a shift too far. It does not warn of unsigned arithmetic, or of a conversion
// that keeps all the bits, such as uint(-1).
//
// # Differences from glslang 16.6
//
//   - glslang folds constants in double precision whatever their type, folds narrow bit casts as if they had 32 bits,
//     makes 384 of an e4m3 NaN, and gives arbitrary codes for f32 subnormals. narrow does none of these.
//   - A constant round(2.5) is 2 and -7 % 3 is 2, as they are at run time; glslang folds the second to -1.
//     A constant 1 / 0 is 0, and #if computes in 64 bits.
//   - a += b on a narrow type, int(x) of an MX type and saturatedConvertEXT between lengths are errors.
//     glslang accepts them and writes invalid SPIR-V.
//   - bitCount, bitfieldReverse, findLSB, findMSB, frexp and ldexp of 8, 16 or 64 bits use 32-bit instructions, as
//     Vulkan requires. bitfieldExtract and bitfieldInsert of long vectors of those widths do not, so as with glslang
//     the device needs maintenance9.
//   - Where glslang finds a call ambiguous, such as max of a float and a float16_t, narrow takes the narrowest
//     overload that fits.
//   - A matrix that is divided by a scalar is really divided; glslang multiplies by the reciprocal.
//   - precise stops fusing in the whole function that mentions it, but not in those that it calls.
//     Precision qualifiers have no effect.
//   - An in argument is read before the arguments after it are evaluated.
//   - There is no optimizer, and no debug information but names and lines.
//
// # Limits on GLSL
//
// A source that passes one of these is an error. Below them, time and memory grow in step with the expanded source.
//
//	source, counting each inclusion               32 MiB
//	tokens; tokens that macros make               4,194,304 each
//	one token                                     1,024 bytes
//	includes; their depth                         10,000; 64
//	macro calls within arguments                  256 deep
//	brackets, statements, else-if chains and #if  1,000 deep
//	operators in a statement                      100,000
//	arrays and structures                         255 deep; 2^30 scalars
//	members of a structure; cases of a switch     16,383
//	elements of an initializer                    65,532
//	parameters; overloads of a name               255; 256
//	vector<T, N>                                  16,384 components
//	components of all constructors and constants  8,388,608
//	local size                                    1,024 × 1,024 × 64
//	the module                                    64 MiB
package shader
