#version 450
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 5, local_size_y = 3, local_size_z = 2) in;
#include "words.glsl"

const uint primes[7] = {2, 3, 5, 7, 11, 13, 17};

uint firstFactor(uint n, out uint tries) {
    for (tries = 0; tries < 7; tries++)
        for (uint power = primes[tries]; power < 40; power *= primes[tries])
            if (n % power == 1)
                return power;
    return 0;
}

void bump(inout uvec3 v, uint i) { v[i % 3] += v.zxy[i % 2]; }

void main() {
    put(gl_GlobalInvocationID.x | gl_GlobalInvocationID.y << 8 | gl_GlobalInvocationID.z << 16);
    put(gl_LocalInvocationID.x | gl_LocalInvocationID.y << 8 | gl_LocalInvocationID.z << 16);

    uint steps = 0, peak = 0;
    for (uint n = word(0) % 97 + 1; n != 1; steps++) {
        peak = max(peak, n);
        n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    }
    put(steps), put(peak);

    // Values that trade places, and one that is read after its loop.
    uint a = word(1), b = word(2), c = word(3), last, turn = 0;
    do {
        last = a ^ turn;
        uint t = a;
        a = b, b = c, c = t;
    } while (++turn < word(4) % 9);
    put(a), put(b), put(c), put(last);

    uint tries, sum = 0;
    put(firstFactor(word(5), tries)), put(tries);
    for (uint i = 0; i < 12; i++) {
        switch (word(6) >> 2 * i & 7) {
        case 0: sum += 1;
        case 5: sum *= 3; break;
        case 1: continue;
        default: sum ^= i;
        case 2:
        case 3: sum += 100;
        }
        if (sum > 2000 || sum % 7 == 6 && word(i % 8) % 3 == 0)
            break;
        sum++;
    }
    put(sum);

    uint counts[6] = {0, 0, 0, 0, 0, 0};
    uvec3 v = uvec3(1, 2, 3);
    for (uint i = 0; i < 8; i++) {
        counts[word(i) % 6] += i;
        bump(v, word(i));
    }
    if (word(7) % 4 == 0)
        return;
    for (uint i = 0; i < 6; i++)
        put(counts[i]);
    put(v.x), put(v.y), put(v.z);
}
