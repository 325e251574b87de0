#version 450
// Adds an offset to each value and rounds the sum to FP8, saturating.
#extension GL_EXT_float_e4m3 : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { float x[]; };
layout(binding = 1) writeonly buffer Result { floate4m3_t y[]; };
layout(push_constant) uniform Parameters { float offset; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < x.length())
        saturatedConvertEXT(y[i], x[i] + offset);
}
