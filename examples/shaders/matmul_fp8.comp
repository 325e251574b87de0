#version 450
// Multiplies A by the transpose of B. Both are FP8 with a bf16 scale for each row, and the product is f32.
// Every dimension is a multiple of 16. A workgroup is one subgroup, and makes one tile of the product.
#pragma use_vulkan_memory_model
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

layout(local_size_x = 32) in;

layout(binding = 0) readonly buffer A { floate4m3_t a[]; };
layout(binding = 1) readonly buffer ScalesOfA { bfloat16_t aScales[]; };
layout(binding = 2) readonly buffer B { floate4m3_t b[]; };
layout(binding = 3) readonly buffer ScalesOfB { bfloat16_t bScales[]; };
layout(binding = 4) writeonly buffer Product { float product[]; };
layout(push_constant) uniform Shape { uint depth; }; // the length of a row of A or B

const uint side = 16;
#define TILE(T, use) coopmat<T, gl_ScopeSubgroup, side, side, use>

shared float sums[side * side];

void main() {
    uint top = gl_WorkGroupID.y * side, left = gl_WorkGroupID.x * side;
    TILE(float, gl_MatrixUseAccumulator) sum = TILE(float, gl_MatrixUseAccumulator)(0);
    for (uint k = 0; k < depth; k += side) {
        TILE(floate4m3_t, gl_MatrixUseA) x;
        TILE(floate4m3_t, gl_MatrixUseB) y;
        coopMatLoad(x, a, top * depth + k, depth, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(y, b, left * depth + k, depth, gl_CooperativeMatrixLayoutColumnMajor);
        sum = coopMatMulAdd(x, y, sum);
    }

    // An invocation cannot tell which elements of a tile it holds, so they are scaled by way of shared memory.
    coopMatStore(sum, sums, 0, side, gl_CooperativeMatrixLayoutRowMajor);
    barrier();
    uint width = gl_NumWorkGroups.x * side;
    for (uint i = gl_LocalInvocationIndex; i < sums.length(); i += gl_WorkGroupSize.x) {
        uint row = top + i / side, column = left + i % side;
        product[row * width + column] = sums[i] * float(aScales[row]) * float(bScales[column]);
    }
}
