#version 450
// The softmax of each row, in f16. Unless STABLE is defined, it has the classic fault: exp overflows from 11.1 on.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(binding = 0) readonly buffer Logits { float16_t x[]; };
layout(binding = 1) writeonly buffer Probabilities { float16_t y[]; };
layout(push_constant) uniform Sizes { uint columns; };

void main() {
    uint start = gl_GlobalInvocationID.x * columns, end = start + columns;
    float16_t top = 0.0hf, sum = 0.0hf;
#ifdef STABLE
    top = x[start];
    for (uint i = start; i < end; i++) top = max(top, x[i]);
#endif
    for (uint i = start; i < end; i++)
        sum += exp(x[i] - top);
    for (uint i = start; i < end; i++)
        y[i] = exp(x[i] - top) / sum;
}
