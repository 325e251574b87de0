#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
#include "common.glsl"

struct Item { bool flag; vec3 place; float16_t weights[3]; mat3x2 frame; u8vec3 colour; double total; bvec2 pair; };
struct Row { uint reported[1800]; Item items[2]; uint rest[248 - 2 * 18]; };
#define MEMBERS { uint8_t head; Item items[2]; layout(row_major) mat2x3 rows[2]; layout(align = 64) u16vec2 aligned; ivec3 triple; int after; uint grid[2][3]; }
layout(binding = 0, std140) readonly buffer Padded MEMBERS padded;
layout(binding = 0, std430) readonly restrict buffer Plain MEMBERS plain;
layout(binding = 0, scalar, row_major) readonly buffer Tight MEMBERS tight;
layout(binding = 0) uniform Uniform { float first; vec2 list[3]; layout(offset = 128) mat2 turn; bool last; };
layout(std140, row_major) buffer;
layout(binding = 0) readonly buffer Defaulted { mat2 turned; uint tail[]; };
layout(binding = 1, scalar) coherent volatile buffer Rows { Row rows[]; } copies;
layout(binding = 1, std430) writeonly buffer Sink { uint sink[]; };

layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer Word { uint value; };
layout(buffer_reference, scalar, buffer_reference_align = 8) buffer Items { Item item; uvec3 after; };
layout(push_constant) uniform Push { Word from; uint64_t to; uint16_t small; vec3 factors; } push;

void put(Item x) { put(x.flag), put(x.place), put(x.weights[2]), put(x.frame[2]), put(x.colour), put(x.total), put(x.pair); }
#define EXERCISE(b) put(b.head), put(b.items[below(2)]), put(b.items[1].frame[below(3)].yx), put(b.rows[1][below(2)]), \
    put(b.rows[below(2)][1].z), put(b.aligned), put(b.triple.zx), put(b.after), put(b.grid[1][below(3)]), put(b.items[0].pair[below(2)])

void main() {
    EXERCISE(padded), EXERCISE(plain), EXERCISE(tight);
    put(first), put(list[below(3)]), put(turn[1]), put(last), put(turned[1]), put(tail[below(9)]), put(tail.length());
    put(padded.grid == plain.grid), put(below(2) == 0 ? padded.items[0] : tight.items[1]);
    Item items[2] = padded.items; // a bool becomes 0 or 1 here, which it need not between two buffers
    copies.rows[self].items = items;
    copies.rows[self].items[1].place.zx = reals().xy;
    copies.rows[self].items[0].flag = below(2) == 0;
    sink[self * rowWords + 1] *= 3;

    Word w = push.from + below(50);
    put(w.value), put(w[3].value), put((w - 1 + 2).value), put(w - push.from), put(uint64_t(w)), put(Word(uvec2(w) + uvec2(8, 0)).value);
    w += 2;
    put(w.value), put((below(2) == 0 ? w : push.from).value), put(push.small), put(push.factors);
    Items target = Items(push.to + 4 * (self * rowWords + 1500));
    target.item = items[1];
    target.after.yz = words().xy;
    target[1].item.colour.g++;
    put(target.item), put(Word(target).value), put(atomicAdd(target.after.y, 3));
}
