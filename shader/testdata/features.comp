#version 450
// What lavapipe's host cannot set up, or lavapipe lacks.
#pragma use_vulkan_memory_model
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_shared_memory_block : require
#extension GL_EXT_long_vector : require
#extension GL_EXT_expect_assume : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_shader_atomic_float2 : require
#extension GL_EXT_shader_quad_control : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_ARB_shader_ballot : require
layout(local_size_x_id = 1) in;
layout(constant_id = 0) const int scene = 0;
layout(constant_id = 2) const uint n = 5;
layout(constant_id = 3) const double factor = 1;
layout(constant_id = 4) const int8_t bias = int8_t(0);
layout(constant_id = 5) const bool negate = false;

#define VIEW(T, name, number) layout(binding = number) buffer name##Block { T name[]; };
VIEW(int, result, 0) VIEW(int8_t, bytes, 1) VIEW(bfloat16_t, brains, 1) VIEW(floate4m3_t, minis, 1)
VIEW(float16_t, halves, 1) VIEW(float, singles, 1) VIEW(double, doubles, 1)
layout(binding = 2) buffer Many { int values[]; } many[];

layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 16) buffer Node { Node next; int value; };
layout(push_constant) uniform Push { Node head; };

shared Words { uint words[32]; };
shared Bytes { layout(offset = 4) uint8_t octets[124]; };

#define MATRIX(T, rows, cols, Use) coopmat<T, gl_ScopeSubgroup, rows, cols, gl_MatrixUse##Use>
// A is 8x12 by rows with a stride of 16, B is 12x4 by columns from element 128, and C is 3 everywhere.
#define MULTIPLY(T, from, Sum, to, flags) { \
    MATRIX(T, 8, 12, A) a; \
    MATRIX(T, 12, 4, B) b; \
    coopMatLoad(a, from, 0, 16, gl_CooperativeMatrixLayoutRowMajor); \
    coopMatLoad(b, from, 128, 12, gl_CooperativeMatrixLayoutColumnMajor); \
    MATRIX(Sum, 8, 4, Accumulator) c = coopMatMulAdd(a, b, MATRIX(Sum, 8, 4, Accumulator)(3), flags); \
    for (int e = 0; e < c.length(); e++) c[e] -= Sum(1); \
    coopMatStore(MATRIX(int, 8, 4, Accumulator)(c), to, 0, 4, gl_CooperativeMatrixLayoutRowMajor); \
}

// Elements 0 and 1 take the least and the greatest of those that follow.
#define EXTREMES(x) result[i] = int(atomicMin(x[0], x[2 + i])) * 100 + int(atomicMax(x[1], x[2 + i]));

void main() {
    uint i = gl_GlobalInvocationID.x;
    switch (scene) {
    case 1:
        for (Node node = head + i; uint64_t(node) != 0; node = node.next)
            result[i] += node.value;
        break;
    case 2: result[i] = many[nonuniformEXT(i % 3)].values[i / 3] + 100 * many[nonuniformEXT(i % 3)].values.length() + many[1].values[0]; break;
    case 3:
        words[i] = 0x03020100 + 0x04040404 * i;
        barrier();
        result[i] = octets[i];
        break;
    case 4:
        vector<int, n> v = vector<int, n>(bias);
        for (int k = 0; k < v.length(); k++)
            v[k] += k;
        assumeEXT(i < 1000);
        result[i] = int((v * v)[expectEXT(i, 0u) % n] * (negate ? -factor : factor));
        break;
    case 5: MULTIPLY(int8_t, bytes, int, result, 0) break;
    case 6: MULTIPLY(int8_t, bytes, int8_t, result, gl_MatrixOperandsSaturatingAccumulation) break;
    case 7: MULTIPLY(bfloat16_t, brains, float, result, 0) break;
    case 8: MULTIPLY(floate4m3_t, minis, float16_t, result, 0) break;
    case 9: EXTREMES(halves) break;
    case 10: EXTREMES(singles) break;
    case 11: EXTREMES(doubles) break;
    case 12:
        if (i % 64 >= 33 && i % 64 < 36) {
            uint row = i / 64 * 12 + (i % 64 - 33) * 4;
            result[row] = int(ballotARB(i % 2 == 1) >> 32);
            result[row + 1] = readFirstInvocationARB(int(i));
            result[row + 2] = readInvocationARB(int(i), 35);
            result[row + 3] = int(gl_SubGroupLtMaskARB >> 30);
        }
        break;
    case 13: if (i != 9) result[i] = 10 * int(subgroupQuadAll(i >= 3 && i != 9 && i < 12)) + int(subgroupQuadAny(i == 3 || i == 9)); break;
    case 14: result[i] = int(roundEven(doubles[i])); break;
    }
}
