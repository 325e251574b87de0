#version 450
// MXFP4 in GGUF's blocks to f16, with the integer code that a device without FP4 needs. An invocation does one byte.
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 256) in;

struct Block { uint8_t scale; uint8_t codes[16]; };
layout(binding = 0) readonly buffer Blocks { Block blocks[]; };
layout(binding = 1) writeonly buffer Values { float16_t values[]; };

float decode(uint code) {
    uint magnitude = code & 7;
    uint bits = magnitude < 2 ? magnitude * 0x3f000000 : (magnitude << 22) + 0x3f000000;
    return uintBitsToFloat(bits | (code & 8) << 28);
}

void main() {
    uint block = gl_GlobalInvocationID.x / 16, i = gl_GlobalInvocationID.x % 16;
    float scale = uintBitsToFloat(uint(blocks[block].scale) << 23);
    uint pair = blocks[block].codes[i];
    values[32 * block + i] = float16_t(scale * decode(pair & 15));
    values[32 * block + i + 16] = float16_t(scale * decode(pair >> 4));
}
