#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 16) in;
#include "words.glsl"

struct Inner { uint8_t tag; u16vec3 sizes; uint64_t id; };
struct Record { uint8_t head; uvec3 place; mat2x3 frame; uint list[3]; Inner inner[2]; uint16_t tail; };

// Three views of the input, and one of the output.
layout(binding = 0, std140) readonly buffer Padded { uint first; Record records[]; } padded;
layout(binding = 0, std430, row_major) readonly buffer Rows { uint first; Record records[]; } rows;
layout(binding = 0, scalar) readonly buffer Tight { layout(offset = 24) Record records[]; } tight;
layout(binding = 1, scalar, row_major) writeonly buffer Copies { layout(offset = 1024 * 1000) Record records[]; } copies;

void putAll(Record r) {
    put(r.head), put(r.place.z), put(r.list[2]), put(r.tail), put(floatBitsToUint(r.frame[1][2])), put(floatBitsToUint(r.frame[0][1]));
    put(r.inner[1].tag), put(r.inner[word(1) % 2].sizes[word(2) % 3]), put(uint(r.inner[0].id >> 24));
}

#define EXERCISE(view) { \
    uint i = word(0) % view.records.length(); \
    put(view.records.length()), putAll(view.records[i]); \
    put(floatBitsToUint(view.records[i].frame[word(3) % 2][word(4) % 3])), put(view.records[i].list[word(5) % 3]); \
    vec3 column = view.records[i].frame[word(6) % 2]; \
    put(floatBitsToUint(column.y)), put(view.records[i].inner[word(7) % 2].sizes.z); \
}

void main() {
    EXERCISE(padded)
    EXERCISE(rows)
    EXERCISE(tight)
    copies.records[self()] = padded.records[self() % 20];
}
