#version 450
// Conversions of the narrow types, and built-ins on f16. narrow_test.go lists the results in the same order.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_long_vector : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e5m2 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e2m1 : require
#extension GL_EXT_float_e2m3 : require
#extension GL_EXT_float_e3m2 : require
#extension GL_EXT_float_ue8m0 : require
#extension GL_EXT_float_mxint8 : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { uint64_t source[]; };
layout(binding = 1) writeonly buffer Result { uint result[]; };

uint next = 64 * gl_GlobalInvocationID.x;
void put(uint x) { result[next++] = x; }
#define F32(x) put(floatBitsToUint(float(x)))
#define F16(x) put(float16BitsToUint16(float16_t(x)))
#define BF16(x) put(bfloat16BitsToUintEXT(bfloat16_t(x)))
#define E4M3(x) put(floate4m3BitsToUintEXT(floate4m3_t(x)))
#define E5M2(x) put(floate5m2BitsToUintEXT(floate5m2_t(x)))

void main() {
    uint64_t w = source[gl_GlobalInvocationID.x];
    float single = uintBitsToFloat(uint(w));
    double wide = uint64BitsToDouble(w);
    f16vec4 h = uint16BitsToFloat16(unpack16(w));
    bf16vec4 b = uintBitsToBFloat16EXT(unpack16(w));
    floate4m3_t e4m3 = uintBitsToFloate4m3EXT(uint8_t(w));
    floate5m2_t e5m2 = uintBitsToFloate5m2EXT(uint8_t(w));

    F16(single), BF16(single), E4M3(single), E5M2(single);
    F16(wide), BF16(wide), E4M3(wide);
    F32(h.x), BF16(h.x), E4M3(h.x), F32(b.x), F16(b.x), E5M2(b.x);
    F32(e4m3), F16(e4m3), E5M2(e4m3), F32(e5m2), BF16(e5m2), E4M3(e5m2);
    F16(int16_t(w)), BF16(int(w)), BF16(w), E4M3(int8_t(w)), E5M2(uint16_t(w));
    put(int(b.x)), put(uint(int8_t(e4m3))), put(uint16_t(e5m2));

    F32(unpackFloat8xfe2m1EXT(uint(w))[5]), E4M3(unpackFloat16xfe2m1EXT(unpack32(w))[11]);
    F32(unpackFloat4xfe2m3EXT(unpack8(uint(w)).xyz)[1]), F16(unpackFloat8xfe3m2EXT(unpack16(w).xyz)[5]);
    BF16(bitcastExtractfe2m1EXT(unpack8(uint(w)), uint(w >> 62)).y), F32(bitcastExtractfe3m2EXT(uint8_t(w), 2));
    F32(uintBitsToFloatue8m0EXT(uint8_t(w))), BF16(uintBitsToFloatue8m0EXT(uint8_t(w))), F16(intBitsToFloatmxint8EXT(int8_t(w)));
    BF16(dot(b.xy, b.zw));

    F16(h.x + h.y), F16(h.x * h.y), F16(h.x / h.y), F16(fma(h.x, h.y, h.z)), F16(sqrt(h.x)), F16(inversesqrt(h.x));
    F16(exp(h.x)), F16(log2(h.x)), F16(sin(h.x)), F16(tanh(h.x)), F16(pow(abs(h.x), h.y)), F16(atan(h.x, h.y));
}
