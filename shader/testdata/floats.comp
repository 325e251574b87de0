#version 450
// Only what Vulkan requires to be correctly rounded, or what these small values make exact.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 64) in;
#include "words.glsl"

void putf(double x) { uvec2 w = unpackDouble2x32(x + 0); put(x == 0 ? 0 : w.x ^ w.y * 31); }
float small(uint k) { return float(int(word(k / 4) >> k % 4 * 8 & 15) - 7) / 2; }
vec3 small3(uint k) { return vec3(small(k), small(k + 1), small(k + 2)); }
void put3(vec3 v) { putf(v.x), putf(v.y), putf(v.z); }

#define EXERCISE(T) { \
    precise T x = T(int(word(0)) >> 21) / T(16), y = T(word(1) % 999 + 1) / T(64); \
    precise T sum = x + y, difference = x - y, product = x * y; \
    putf(sum), putf(difference), putf(product), putf(-x), putf(abs(x)), putf(sign(x)); \
    putf(floor(x)), putf(ceil(x)), putf(trunc(x)), putf(fract(x)); \
    putf(min(x, y)), putf(max(x, y)), putf(clamp(x, -y, y)), putf(step(x, y)), putf(ldexp(y, int(word(2) % 8))); \
    put(int(x)), put(uint(y)), put(uint(int16_t(x))), put(uint(int64_t(x) >> 3)); \
    T whole; int exponent; \
    putf(modf(x, whole)), putf(whole), putf(frexp(y, exponent)), put(exponent); \
    put(uint(x < y) | uint(x <= y) << 1 | uint(x > y) << 2 | uint(x >= y) << 3 | uint(x == y) << 4 | uint(x != y) << 5); \
}

void main() {
    EXERCISE(float16_t)
    EXERCISE(float)
    EXERCISE(double)
    putf(roundEven(small(0))), putf(roundEven(float16_t(small(1))));

    float any = uintBitsToFloat(word(3) | (word(4) % 2 == 0 ? 0x7f800000 : 0x00800000));
    put(uint(isnan(any)) | uint(isinf(uintBitsToFloat(floatBitsToUint(any) & 0xff800001))) << 1 | uint(any != 1) << 2 | uint(any < 1) << 3);
    precise float x = float(word(4)) / 65536, y = float(word(5) % 77777 + 1);
    putf(x / y), putf(sqrt(x)), put(packHalf2x16(vec2(x / 2, -y / 4))), putf(unpackHalf2x16(word(6) & 0xbfff0000 | 0x04000000).y);
    vec4 unit = vec4(small3(0), small(3)) / 2.875;
    put(packUnorm4x8(unit)), put(packSnorm4x8(unit)), put(packUnorm2x16(unit.xy)), put(packSnorm2x16(unit.zw));
    put(packUnorm4x8(unpackUnorm4x8(word(7)))), put(packSnorm2x16(unpackSnorm2x16(word(7))));

    vec3 a = small3(4), b = small3(7);
    mat3 m = mat3(a, b, small3(10));
    mat2x3 n = mat2x3(small3(13), small3(16));
    putf(dot(a, b)), put3(cross(a, b)), put3(reflect(a, b)), put3(faceforward(a, b, n[0])), put3(mix(a, b, 0.25)), put3(fma(a, b, n[1]));
    put3(m * a), put3(a * m), put3((m * n)[1]), put3(transpose(m)[word(0) % 3]), put3(outerProduct(a, b.xy)[1]), put3((n * 3)[0]);
    putf(determinant(m)), putf(determinant(mat4(m) + mat4(n))), put3(inverse(mat3(1, a.x, a.y, 0, 2, a.z, 0, 0, 4))[0]);
    putf(length(vec2(3, 4) * a.x)), putf(distance(a.x, b.x)), putf(smoothstep(-2, 2, a.x)), putf(mod(a.x, 2));
}
