#version 450
// Every bit cast between long vectors, and both saturating conversions, through buffers.
// Each result has a row of its own.
#extension GL_EXT_long_vector : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e5m2 : require
#extension GL_EXT_float_e4m3 : require
layout(local_size_x = 64) in;

#define V(T) vector<T, 5>
#define VIEWS(T) \
    layout(binding = 0, scalar) readonly buffer In##T { V(T) from_##T[]; }; \
    layout(binding = 1, scalar) writeonly buffer Out##T { V(T) to_##T[]; };
VIEWS(int8_t) VIEWS(uint8_t) VIEWS(floate5m2_t) VIEWS(floate4m3_t)
VIEWS(int16_t) VIEWS(uint16_t) VIEWS(float16_t) VIEWS(bfloat16_t)
VIEWS(int) VIEWS(uint) VIEWS(float) VIEWS(int64_t) VIEWS(uint64_t) VIEWS(double)

// A row has room for 64-bit components, whatever the size of those in it.
#define PLACE(BYTES) row++ * count * (8 / BYTES) + i
#define CAST(BYTES, To, function, From) to_##To[PLACE(BYTES)] = function(from_##From[i]);
#define BOTH_WAYS(BYTES, F, S, U, toS, toU, ofS, ofU) \
    CAST(BYTES, S, toS, F) CAST(BYTES, U, toU, F) CAST(BYTES, F, ofS, S) CAST(BYTES, F, ofU, U)

void main() {
    uint i = gl_GlobalInvocationID.x, count = gl_NumWorkGroups.x * gl_WorkGroupSize.x, row = 0;
    BOTH_WAYS(2, float16_t, int16_t, uint16_t, halfBitsToInt16, halfBitsToUint16, int16BitsToHalf, uint16BitsToHalf)
    BOTH_WAYS(2, float16_t, int16_t, uint16_t, float16BitsToInt16, float16BitsToUint16, int16BitsToFloat16, uint16BitsToFloat16)
    BOTH_WAYS(2, bfloat16_t, int16_t, uint16_t, bfloat16BitsToIntEXT, bfloat16BitsToUintEXT, intBitsToBFloat16EXT, uintBitsToBFloat16EXT)
    BOTH_WAYS(4, float, int, uint, floatBitsToInt, floatBitsToUint, intBitsToFloat, uintBitsToFloat)
    BOTH_WAYS(8, double, int64_t, uint64_t, doubleBitsToInt64, doubleBitsToUint64, int64BitsToDouble, uint64BitsToDouble)
    BOTH_WAYS(1, floate5m2_t, int8_t, uint8_t, floate5m2BitsToIntEXT, floate5m2BitsToUintEXT, intBitsToFloate5m2EXT, uintBitsToFloate5m2EXT)
    BOTH_WAYS(1, floate4m3_t, int8_t, uint8_t, floate4m3BitsToIntEXT, floate4m3BitsToUintEXT, intBitsToFloate4m3EXT, uintBitsToFloate4m3EXT)

    V(floate5m2_t) e5m2;
    V(floate4m3_t) e4m3;
    saturatedConvertEXT(e5m2, from_float16_t[i]);
    saturatedConvertEXT(e4m3, from_float[i]);
    to_floate5m2_t[PLACE(1)] = e5m2;
    to_floate4m3_t[PLACE(1)] = e4m3;
}
