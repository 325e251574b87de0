#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_long_vector : require
#include "common.glsl"

layout(constant_id = 0) const int count = 3;
layout(constant_id = 1) const uint mask = 0xF0;
layout(constant_id = 2) const bool wanted = false;
layout(constant_id = 3) const float scale = 1.5;
layout(constant_id = 4) const int16_t small = -7s;
layout(constant_id = 5) const uint64_t large = 1ul << 40;
layout(constant_id = 6) const float16_t half_ = 0.25hf;
layout(constant_id = 7) const double fine = 0.1lf;

const int doubled = count * 2 + 1, negated = -count / 2, inverted = ~count;
const uint mixed = (mask >> 2 | count) % 7 ^ mask << 1;
const bool both = wanted && count > 2 || mask == 3u, differ = wanted != bool(count);
const int chosen = wanted ? count : int(small), flagged = int(wanted);
const ivec3 vec = ivec3(count, 2, doubled) + 1;
const ivec2 swizzled = vec.zx;
const uint64_t widened = large + mask;
const int primes[] = {2, 3, 5, 7, 11, 13, 17}, prime = primes[count];
shared uint board[doubled];

void main() {
    put(doubled), put(negated), put(inverted), put(mixed), put(both), put(differ), put(chosen), put(flagged), put(vec), put(swizzled);
    put(widened), put(scale * count), put(half_), put(fine), put(small), put(float(mask)), put(max(count, 4)), put(vec[below(3)]);
    const float local = scale * 2;
    int list[count + 1];
    for (int i = 0; i < list.length(); i++) list[i] = below(9);
    put(list[count]), put(list.length()), put(board.length()), put(local), put(gl_WorkGroupSize);
    vector<float, count> v = vector<float, count>(real());
    v[count - 1] = 2;
    put((v * v)[below(count)]), put(v.length());
    put(prime);
    if (wanted) put(1);
}
