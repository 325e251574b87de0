#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_atomic_float : require
layout(local_size_x = 96) in;
#include "words.glsl"
layout(binding = 1) buffer Totals { layout(offset = 1024 * 1000) uint64_t wide; uint bins[8]; int least; uint claims; float sum; } totals;

struct Entry { uint8_t low; uint64_t value; bool odd; };
shared uint sums[96];
shared Entry entries[96];
shared uint unsignedCells[6];
shared int signedCells[2];

void main() {
    uint i = gl_LocalInvocationIndex;
    sums[i] = word(0);
    entries[i] = Entry(uint8_t(word(1)), uint64_t(word(2)) << 9, word(3) % 2 == 1);
    if (i < 6)
        unsignedCells[i] = 0x0ff0ff00;
    if (i < 2)
        signedCells[i] = 0;
    barrier();
    for (uint gap = 1; gap < 96; gap *= 2) {
        uint before = i >= gap ? sums[i - gap] : 0;
        barrier();
        sums[i] += before;
        barrier();
    }
    Entry e = entries[word(4) % 96];
    put(sums[95 - i]), put(sums[7]), put(e.low), put(uint(e.value >> 20)), put(uint(e.odd));

    uint x = word(5);
    atomicAdd(unsignedCells[0], x), atomicMin(unsignedCells[1], x), atomicMax(unsignedCells[2], x), atomicXor(unsignedCells[3], x);
    atomicAnd(unsignedCells[4], ~(1 << x % 200 % 29)), atomicOr(unsignedCells[5], x & 1 << i % 32);
    atomicMin(signedCells[0], int(x)), atomicMax(signedCells[1], int(x));
    barrier();
    put(unsignedCells[i % 6]), put(signedCells[i % 2]);
    barrier();
    put(atomicExchange(sums[i], x)), put(atomicCompSwap(sums[i], x ^ i % 2, 5)), put(sums[i]);

    atomicAdd(totals.wide, uint64_t(x) << 5), atomicAdd(totals.bins[x % 8], 1), atomicMin(totals.least, int(x));
    atomicAdd(totals.sum, float(x % 16));
    for (uint seen = 0, was; (was = atomicCompSwap(totals.claims, seen, seen + 3)) != seen;)
        seen = was;
}
