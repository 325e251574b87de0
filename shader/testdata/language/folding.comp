#version 460
// QUALIFIER is const, so that every call is folded, or else it is empty.
#include "common.glsl"

#define TRANSCENDENTALS(T, a, b) { \
    QUALIFIER T x = T(a), y = T(b); \
    put(sin(x)), put(cos(x)), put(tan(x)), put(asin(x)), put(acos(x)), put(atan(x)), put(atan(x, y)); \
    put(sinh(x)), put(cosh(x)), put(tanh(x)), put(asinh(x)), put(acosh(x)), put(atanh(x)), put(radians(x)), put(degrees(x)); \
    put(pow(x, y)), put(exp(x)), put(log(x)), put(exp2(x)), put(log2(x)), put(inversesqrt(x)), put(mod(x, y)); \
}
#define BOTH(a, b) TRANSCENDENTALS(vec4, a, b) TRANSCENDENTALS(f16vec4, a, b)

void main() {
    BOTH(vec4(0.1, -0.77, 0.9999, 1.3), vec4(2.2, -3, 1000, 0.01))
    BOTH(vec4(0, -0.0, 1e-6, 11.1), vec4(0, -1, 0.3, -7))
    BOTH(vec4(60000, -355, 1e30, 1e-40), vec4(0.7, 3, -1.5, 1e-3))
}
