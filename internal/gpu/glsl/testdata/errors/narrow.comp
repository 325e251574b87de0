#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e2m1 : require
#extension GL_EXT_float_ue8m0 : require
#extension GL_EXT_long_vector : require
#extension GL_KHR_cooperative_matrix : require
layout(binding = 0) buffer B { floate2m1_t packed; }; // ERROR narrower than a byte
shared fe2m1vec2 pair; // ERROR narrower than a byte
layout(constant_id = 0) const float F = 1.0;
layout(constant_id = 1) const int N = 5;
layout(binding = 1) buffer V { vector<float, N> lanes[2]; }; // ERROR length can be specialized
void main() {
    bfloat16_t b; floate4m3_t e; floate2m1_t m; floatue8m0_t s; float f; fe4m3vec2 e2;
    b + b; // ERROR bfloat16_t has no arithmetic
    b += b; // ERROR bfloat16_t has no arithmetic
    e *= e; // ERROR floate4m3_t has no arithmetic
    e == e; // ERROR no arithmetic or comparison
    -1.0fe2m1; // ERROR floate2m1_t has no arithmetic
    bool(b); // ERROR does not convert to bool
    int(m); // ERROR converts only to other float types
    floate2m1_t(f); // ERROR only from bits
    floate2m1_t(F); // ERROR only from bits
    b = f; // ERROR cannot use float as bfloat16_t
    f = s; // ERROR cannot use floatue8m0_t as float
    e = m; b = e; f = b; f += b; f = e * f;
    b += f; // ERROR bfloat16_t has no arithmetic
    f * s; // ERROR floatue8m0_t has no arithmetic
    1.0fe3m2; // ERROR GL_EXT_float_e3m2
    saturatedConvertEXT(e2, vec3(f)); // ERROR cannot make fe4m3vec2 from vec3
    saturatedConvertEXT(e, e); // ERROR cannot make
    saturatedConvertEXT(b, f); // ERROR writes to an FP8 type
    floate4m3_t(500); // WARNING 500 overflows floate4m3_t, and becomes NaN
    floate4m3_t(479);
    floate2m1_t(100.0); // WARNING overflows floate2m1_t, and becomes 6
    floatue8m0_t(-100); // WARNING changes sign
    uint8_t(300); // WARNING overflows uint8_t, and becomes 44
    uint8_t(-1); // WARNING becomes 255
    int8_t(200); // WARNING becomes -56
    uint(-1);

    vector<float, 3> v; vector<uint, 5> u;
    v.x; // ERROR no swizzles
    max(u, 1); // ERROR no function max\(vector<uint, 5>, int\)
    vector<float, 0> none; // ERROR from 1 to
    vector<vec2, 2> nested; // ERROR cannot be the component

    coopmat<float, gl_ScopeSubgroup, 8, 4, gl_MatrixUseA> a;
    coopmat<float, gl_ScopeSubgroup, 8, 4, gl_MatrixUseB> c;
    coopmat<float, gl_ScopeSubgroup, 8, 4, gl_MatrixUseAccumulator> sum;
    a + 1.0; // ERROR there is no \+
    coopMatMulAdd(a, c, sum); // ERROR cannot multiply 8 x 4 by 8 x 4
    coopMatMulAdd(c, c, sum); // ERROR gl_MatrixUseA
    coopmat<float, gl_ScopeSubgroup, 8, 4, gl_MatrixUseA>(sum); // ERROR GL_NV_cooperative_matrix2
}
