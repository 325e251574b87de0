// D = A·Bᵀ for FP8 matrices, summed in f32 and stored as bf16. A workgroup makes one 16×16 tile of D.
// It has a bug, which docs/matmul.md tracks down. Defining FIXED removes it.
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require

#ifdef FIXED
#define Staged float
#else
#define Staged float16_t
#endif

const uint side = 16, depth = 32;

layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer A { floate4m3_t a[]; };
layout(binding = 1) readonly buffer B { floate4m3_t b[]; };
layout(binding = 2) writeonly buffer D { bfloat16_t d[]; };
layout(push_constant) uniform Sizes { uint K; };

shared Staged tile[side * side];

void main() {
    uint row = gl_WorkGroupID.y * side, col = gl_WorkGroupID.x * side, N = gl_NumWorkGroups.x * side;

    coopmat<floate4m3_t, gl_ScopeSubgroup, side, depth, gl_MatrixUseA> left;
    coopmat<floate4m3_t, gl_ScopeSubgroup, depth, side, gl_MatrixUseB> right;
    coopmat<float, gl_ScopeSubgroup, side, side, gl_MatrixUseAccumulator> sums =
        coopmat<float, gl_ScopeSubgroup, side, side, gl_MatrixUseAccumulator>(0.0);
    for (uint k = 0; k < K; k += depth) {
        coopMatLoad(left, a, row * K + k, K, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(right, b, col * K + k, K, gl_CooperativeMatrixLayoutColumnMajor);
        sums = coopMatMulAdd(left, right, sums);
    }

    // The tile goes through shared memory, so that neighbouring invocations write neighbouring elements.
    coopMatStore(coopmat<Staged, gl_ScopeSubgroup, side, side, gl_MatrixUseAccumulator>(sums),
                 tile, 0, side, gl_CooperativeMatrixLayoutRowMajor);
    barrier();
    for (uint i = gl_LocalInvocationIndex; i < side * side; i += gl_WorkGroupSize.x) {
        d[(row + i / side) * N + col + i % side] = bfloat16_t(float(tile[i]));
    }
}
