#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_integer_dot_product : require
layout(local_size_x = 48) in;
#include "words.glsl"

void put64(uint64_t x) { put(uint(x) ^ uint(x >> 32) * 31); }

// Everything that is defined for any values of a signed and an unsigned type.
#define EXERCISE(S, U, BITS) { \
    U p = U(x), q = U(y), by = U(y % BITS), divisor = max(U(q >> by), U(1)); \
    S s = S(p), t = S(q), positive = max(S(divisor >> 1), S(1)); \
    put64(uint64_t(U(p + q))), put64(uint64_t(U(p - q))), put64(uint64_t(U(p * q))), put64(uint64_t(U(p / divisor))); \
    put64(uint64_t(U(p % divisor))), put64(uint64_t(S(s / positive))), put64(uint64_t(S(s % positive))), put64(uint64_t(S(-s))); \
    put64(uint64_t(U(p << by))), put64(uint64_t(U(p >> by))), put64(uint64_t(S(s >> by))), put64(uint64_t(U(~p & q | p ^ by))); \
    put64(uint64_t(min(s, t))), put64(uint64_t(max(s, t))), put64(uint64_t(min(p, q))), put64(uint64_t(abs(s))); \
    put64(uint64_t(sign(s))), put64(uint64_t(clamp(s, S(-20), S(50)))), put64(uint64_t(clamp(p, U(20), U(200)))); \
    put(uint(s < t) | uint(s <= t) << 1 | uint(s > t) << 2 | uint(s >= t) << 3 | uint(p < q) << 4 | uint(p <= q) << 5 | \
        uint(p > q) << 6 | uint(p >= q) << 7 | uint(p == q) << 8 | uint(p != q) << 9); \
    put(uint(int8_t(s))), put(uint(int16_t(s))), put(uint(uint16_t(p))), put(uint(int(s))); \
    put(floatBitsToUint(float(s))), put(floatBitsToUint(float(p))), put64(doubleBitsToUint64(double(s))); \
}

void main() {
    uint64_t x = packUint2x32(uvec2(word(0), word(1))), y = self() % 5 == 0 ? x : packUint2x32(uvec2(word(2), word(3)));
    EXERCISE(int8_t, uint8_t, 8)
    EXERCISE(int16_t, uint16_t, 16)
    EXERCISE(int, uint, 32)
    EXERCISE(int64_t, uint64_t, 64)

    uint a = word(4), b = word(5) >> word(6) % 32, high, low;
    int offset = int(word(6) % 33), count = int(word(7) % (33 - offset)), signedHigh, signedLow;
    put(bitfieldExtract(a, offset, count)), put(bitfieldExtract(int(a), offset, count)), put(bitfieldInsert(a, b, offset, count));
    put(bitfieldExtract(a, 0, 32)), put(bitfieldReverse(a)), put(bitCount(a));
    put(findLSB(b & ~15)), put(findMSB(b >> 4)), put(findMSB(int(a) >> word(6) % 32));
    put(uaddCarry(a, b, high)), put(high), put(usubBorrow(b, a, high)), put(high);
    umulExtended(a, b, high, low), put(high), put(low);
    imulExtended(int(a), int(b), signedHigh, signedLow), put(signedHigh), put(signedLow);

    put(pack32(unpack8(a).wzxy)), put(pack32(unpack16(a).yx)), put64(pack64(u16vec4(a, b, high, low))), put(unpack16(x).z);
    put(dotPacked4x8EXT(a, b)), put(dotPacked4x8EXT(int(a), int(b))), put(dotPacked4x8EXT(int(a), b));
    put(dotEXT(unpack8(int(a)), unpack8(int(b))));
    put(dotPacked4x8AccSatEXT(a, b, ~(word(3) % 99999))), put(dotPacked4x8AccSatEXT(int(a), int(b), int(word(3) % 20000 + 0x7fffd8f0)));
    put(uint(any(lessThan(unpack8(a), u8vec4(40)))) | uint(all(not(equal(unpack8(a) & uint8_t(3), u8vec4(0))))) << 1);
}
