#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_integer_dot_product : require
#include "common.glsl"

#define FLOATS(T, S) { \
    T x = T(reals()), y = T(reals()), z = T(reals()); \
    S s = S(real()); \
    put(abs(x) + sign(y)), put(floor(x) - ceil(y)), put(trunc(x) + fract(y)), put(round(x) * roundEven(y)), put(mod(x, y)), put(mod(x, s)); \
    put(min(x, y)), put(max(x, s)), put(clamp(x, -abs(y), abs(z))), put(clamp(x, s, s + S(1))), put(mix(x, y, z)), put(mix(x, y, s)); \
    put(step(x, y)), put(step(s, y)), put(smoothstep(s, s + S(2), x)), put(fma(x, y, z)), put(sqrt(x)), put(inversesqrt(y)); \
    put(length(x)), put(distance(x, y)), put(dot(x, y)), put(normalize(x)), put(faceforward(x, y, z)), put(reflect(x, y)); \
    put(refract(x, y, s)), put(isnan(sqrt(x))), put(isinf(x / floor(y))); \
}
#define TRANSCENDENTALS(T) { \
    T x = T(reals()), y = T(reals()); \
    put(radians(x)), put(degrees(x)), put(sin(x)), put(cos(x)), put(tan(x)), put(asin(x)), put(acos(x)), put(atan(x)), put(atan(x, y)); \
    put(sinh(x)), put(cosh(x)), put(tanh(x)), put(asinh(x)), put(acosh(x)), put(atanh(x)); \
    put(pow(x, y)), put(exp(x)), put(log(x)), put(exp2(x)), put(log2(x)); \
}
#define INTEGERS(T, S) { \
    T x = T(words()), y = T(words()); \
    put(min(x, y)), put(max(x, S(9))), put(clamp(x, S(3), S(90))), put(mix(x, y, lessThan(x, y))), put(greaterThanEqual(x, y)); \
}

void main() {
    FLOATS(float, float) FLOATS(vec3, float) FLOATS(f16vec2, float16_t) FLOATS(dvec2, double)
    TRANSCENDENTALS(vec2) TRANSCENDENTALS(float16_t)
    INTEGERS(ivec2, int) INTEGERS(uvec2, uint) INTEGERS(i8vec2, int8_t) INTEGERS(u16vec2, uint16_t) INTEGERS(i64vec2, int64_t)

    uvec4 u = words();
    ivec4 i = ivec4(words());
    vec4 f = reals();
    bvec4 b = greaterThan(f, vec4(0));
    put(cross(f.xyz, f.wzx)), put(any(b)), put(all(b)), put(not(b)), put(equal(b, b.yxwz)), put(notEqual(i & 1, i >> 31)), put(lessThanEqual(u, u.wzyx));
    put(abs(i)), put(sign(i)), put(bitCount(u)), put(findLSB(i)), put(findMSB(i)), put(findMSB(u)), put(bitfieldReverse(u));
    put(bitfieldExtract(i, below(9), 7)), put(bitfieldExtract(u, 3, below(9))), put(bitfieldInsert(u, u.yzwx, below(9), 5));
    put(packUnorm4x8(f)), put(packSnorm4x8(f)), put(packUnorm2x16(f.xy)), put(packSnorm2x16(f.xy)), put(packHalf2x16(f.zw));
    put(unpackUnorm4x8(u.x)), put(unpackSnorm4x8(u.x)), put(unpackUnorm2x16(u.x)), put(unpackSnorm2x16(u.x)), put(unpackHalf2x16(u.x));
    put(unpack8(i.x)), put(unpack16(u.x)), put(pack64(i.xy)), put(pack32(u8vec4(u))), put(pack16(i8vec2(i))), put(unpack32(pack64(u16vec4(u))));
    put(packFloat2x16(f16vec2(f))), put(unpackFloat2x16(u.y)), put(packDouble2x32(u.xy)), put(floatBitsToInt(f)), put(intBitsToFloat(i));
    put(dotEXT(i8vec4(i), i8vec4(u))), put(dotEXT(u8vec3(u), i8vec3(i))), put(dotEXT(i16vec2(i), u16vec2(u))), put(dotEXT(u, u));
    put(dotPacked4x8EXT(i.x, i.y)), put(dotPacked4x8EXT(u.x, i.y)), put(dotPacked4x8AccSatEXT(u.x, u.y, ~0u - 30000)), put(dotAccSatEXT(i, i, i.x));
    put(max(i.x, u.x)), put(min(f.x, 1)), put(pow(2, below(5))), put(mix(1, 2, f.x)), put(clamp(i.x, 0, 2.5));
}
