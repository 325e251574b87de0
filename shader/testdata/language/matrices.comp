#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

PUT_EACH(mat2) PUT_EACH(mat3) PUT_EACH(mat4) PUT_EACH(mat2x3) PUT_EACH(mat3x2) PUT_EACH(mat4x2) PUT_EACH(dmat2) PUT_EACH(f16mat2)

void main() {
    mat4 m = mat4(reals(), reals(), reals(), reals());
    mat2x3 tall = mat2x3(reals(), real(), below(5));
    mat3x2 wide = mat3x2(m);
    mat2 square = mat2(reals());
    vec3 v = reals().xyz;
    put(mat3(real())), put(mat4(tall)), put(mat4x2(2)), put(mat2(m[1].xyz, true)), put(dmat2(square)), put(f16mat2(m));
    put(tall * wide), put(wide * tall), put(wide * v), put(v * tall), put(tall * 2), put(real() * wide), put(square * dmat2(0.5));
    put(tall + tall), put(tall - 1), put(3 - tall), put(tall / (1 << below(4))), put(1 / square), put(square / mat2(m)), put(-wide);
    put(transpose(tall)), put(inverse(square)), put(inverse(mat3(m))), put(determinant(m)), put(determinant(dmat2(square)));
    put(outerProduct(v, v.xy)), put(matrixCompMult(wide, wide)), put(square * ivec2(below(5), 2)), put(f16mat2(square) * 0.5hf);
    put(square++), put(--square);
    square *= square;
    square += 1;
    square /= 4; // glslang multiplies by the reciprocal, so a divisor is a power of two
    tall *= square;
    v *= mat3(m);
    m[below(4)] = reals();
    m[below(4)][below(4)] = 7;
    m[2].zx -= v.xy;
    put(square), put(tall), put(v), put(m), put(m.length()), put(tall[0].length()), put(square != mat2(1)), put(below(2) == 0 ? square : mat2(m));

    const mat2 a = mat2(1, 2, 3, 4);
    const mat2x3 b = mat2x3(a);
    put(a * a), put(b * a), put(a * vec2(5, 6)), put(vec2(5, 6) * a), put(transpose(b)), put(determinant(a)), put(inverse(a)), put(a - 1);
}
