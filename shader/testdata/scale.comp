#version 450
#extension GL_EXT_float_e4m3 : require

layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer In { float x[]; };
layout(binding = 1) writeonly buffer Out { floate4m3_t y[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    saturatedConvertEXT(y[i], x[i] * FACTOR);
}
