#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_long_vector : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
#extension GL_EXT_float_e2m1 : require
#extension GL_EXT_float_e2m3 : require
#extension GL_EXT_float_e3m2 : require
#extension GL_EXT_float_ue8m0 : require
#extension GL_EXT_float_mxint8 : require
#include "common.glsl"

#define EACH(v) for (int i = 0; i < (v).length(); i++) put(float((v)[i]));
#define OUTWARD(x) put(float(x)), put(double(x)), put(float16_t(x)), put(float(bfloat16_t(x))), put(float(floate4m3_t(x))), put(float(floate5m2_t(x)))
// The constants are read through a variable index, because glslang would fold them without narrowing.
#define CONSTANTS(T) { \
    T list[] = {T(0), T(0.1), T(0.3), T(1.2), T(1.99), T(5), T(100), T(470), T(1e5), T(1e30), T(3u), T(0.013)}; \
    EACH(list) \
}

floate4m3_t pick(bool first, floate4m3_t a, floate4m3_t b) { return first ? a : b; }

void main() {
    uvec4 u = words();
    vec4 f = reals() * 200;
    bf16vec4 brain = bf16vec4(f);
    fe4m3vec4 e4m3 = fe4m3vec4(f);
    fe5m2vec2 e5m2 = uintBitsToFloate5m2EXT(u8vec2(u));
    OUTWARD(brain.y), OUTWARD(e4m3[below(4)]), OUTWARD(e5m2.x), OUTWARD(uintBitsToFloatue8m0EXT(uint8_t(u.x))), OUTWARD(intBitsToFloatmxint8EXT(int8_t(u.y)));
    OUTWARD(bitcastExtractfe2m1EXT(uint8_t(u.z), 4)), OUTWARD(bitcastExtractfe2m3EXT(uint8_t(u.z), 1)), OUTWARD(bitcastExtractfe3m2EXT(uint8_t(u.w), 2));
    put(bfloat16BitsToIntEXT(brain)), put(floate4m3BitsToUintEXT(e4m3.wzyx)), put(floate5m2BitsToIntEXT(e5m2)), put(ivec4(brain)), put(i16vec4(e4m3));
    put(float(dot(brain, brain.yxwz))), put(float(pick(u.x < u.y, e4m3.x, e4m3.y))), put(vec4(bf16vec4(u))), put(vec2(fe5m2vec2(i8vec2(u))));
    vec4 widened = e4m3;
    widened += brain, widened.x *= e5m2.x;
    bfloat16_t implied = e5m2.y;
    put(widened), put(float(implied));
    saturatedConvertEXT(e4m3, f), saturatedConvertEXT(e5m2.y, f.x * 1000);
    put(vec4(e4m3)), put(vec2(e5m2));

    vector<floate2m1_t, 8> nibbles = unpackFloat8xfe2m1EXT(u.x);
    vector<floate2m3_t, 16> sixes = unpackFloat16xfe2m3EXT(u.xyz);
    fe3m2vec4 four = unpackFloat4xfe3m2EXT(u8vec3(u));
    nibbles[below(8)] = 1.5fe2m1, sixes[3] = 0.875fe2m3, four.zx = fe3m2vec2(four.y, 12.0fe3m2);
    EACH(nibbles) EACH(sixes) EACH(four)
    put(packFloat8xfe2m1EXT(nibbles)), put(packFloat16xfe2m3EXT(sixes)), put(packFloat4xfe3m2EXT(four));
    CONSTANTS(float16_t) CONSTANTS(bfloat16_t) CONSTANTS(floate4m3_t) CONSTANTS(floate5m2_t)
    CONSTANTS(floate2m1_t) CONSTANTS(floate2m3_t) CONSTANTS(floate3m2_t) CONSTANTS(floatue8m0_t) CONSTANTS(floatmxint8_t)

    vector<float, 8> wide = vector<float, 8>(nibbles) * f.x + vector<float, 8>(f, reals());
    vector<int, 5> odd = vector<int, 5>(wide[0], ivec4(u)) >> 3;
    wide = clamp(fma(wide, wide, -wide), 1.0, 1e5);
    odd++;
    vector<float, 8> chosen = mix(wide, sqrt(wide), lessThan(wide, vector<float, 8>(500)));
    EACH(chosen) EACH(odd)
    put(dot(wide, wide)), put(wide == chosen), put(vec3(vector<float, 3>(f.xyz))), put(any(equal(odd, odd * odd)));
}
