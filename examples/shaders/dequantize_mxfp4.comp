#version 450
// Decodes MXFP4 to f32. An invocation takes one word, which is eight elements, and four of them share a scale.
#extension GL_EXT_float_e2m1 : require
#extension GL_EXT_float_ue8m0 : require
#extension GL_EXT_long_vector : require

layout(local_size_x = 64) in;

// FP4 cannot be the type of a buffer, so it arrives as bits, the first element lowest.
layout(binding = 0) readonly buffer Elements { uint words[]; };
layout(binding = 1) readonly buffer Scales { floatue8m0_t scales[]; };
layout(binding = 2) writeonly buffer Values { vector<float, 8> values[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < words.length()) {
        vector<floate2m1_t, 8> elements = unpackFloat8xfe2m1EXT(words[i]);
        values[i] = vector<float, 8>(elements) * float(scales[i / 4]);
    }
}
