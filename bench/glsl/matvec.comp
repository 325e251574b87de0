#version 450
// An f16 matrix times an f32 vector. A workgroup does one row, and adds up within subgroups and then across them.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 32) in;

layout(binding = 0) readonly buffer Matrix { f16vec4 matrix[]; };
layout(binding = 1) readonly buffer Vector { vec4 x[]; };
layout(binding = 2) writeonly buffer Product { float y[]; };
layout(push_constant) uniform Sizes { uint columns; };

shared float partial[32];

void main() {
    uint row = gl_WorkGroupID.x;
    float sum = 0;
    for (uint i = gl_LocalInvocationIndex; i < columns / 4; i += gl_WorkGroupSize.x)
        sum += dot(vec4(matrix[row * columns / 4 + i]), x[i]);
    sum = subgroupAdd(sum);
    if (subgroupElect())
        partial[gl_SubgroupID] = sum;
    barrier();
    if (gl_LocalInvocationIndex == 0) {
        for (uint i = 1; i < gl_NumSubgroups; i++)
            sum += partial[i];
        y[row] = sum;
    }
}
