#version 460
// Checks itself: each CHECK that fails records its line. The expected values follow from the specifications.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_control_flow_attributes2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_integer_dot_product : require
#extension GL_EXT_null_initializer : require

layout(local_size_x_id = 1) in;
layout(binding = 0) buffer Report { uint checks, failures, lines[]; };

struct Flags { bool on; bvec2 pair[2]; float weight; };
layout(binding = 1, std140) buffer Padded { float a[2]; vec3 b; float c; layout(row_major) mat2x3 m; Flags flags; } padded;
layout(binding = 1, scalar) buffer Tight { float a; vec3 b[2]; uint8_t c; layout(align = 16) int d; layout(offset = 64) int e; } tight;
layout(binding = 1) buffer Words { float words[]; };

layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 16) buffer Node { Node next; int value; };
layout(push_constant) uniform Push { Node first; int zero; };

layout(constant_id = 0) const int N = 2; // the test makes it 5
const uint HALF = uint(N) / 2u;
const ivec2 PAIR = ivec2(N, -N).yx;
shared int cells[N * 2];
shared int zeros[3] = {};

void check(bool ok, uint line) {
    checks++;
    if (!ok) lines[failures++] = line;
}
#define CHECK(ok) check(ok, __LINE__)
// BOTH checks an expression once as the compiler folds it, and once as it runs.
#define BOTH(f, x, want) { const bool folded = f(x) == want; CHECK(folded); CHECK(f(hide(x)) == want); }
#define HIDE(T) T hide(T x) { return x; }
HIDE(int) HIDE(uint) HIDE(float) HIDE(int64_t) HIDE(uint64_t) HIDE(int16_t) HIDE(uint8_t)
HIDE(vec2) HIDE(vec3) HIDE(vec4) HIDE(mat2) HIDE(mat2x3) HIDE(mat3)

int calls = zero;
int next() { return ++calls; }
int pick(int x) { return 1; }
int pick(float x) { return 2; }
int pick(double x) { return 3; }
void swap(inout int a, inout int b) { int t = a; a = b; b = t; }
void three(out int x) { x = 3; }
int changes(int a[2]) { a[0] = 9; return a[0] + a[1]; }
int[3] squares() { return int[](1, 4, 9); }

void expressions() {
    CHECK(pick(int16_t(1)) == 1 && pick(1.0) == 2 && pick(1.0hf) == 3);
    CHECK((next(), next()) == 2);
    CHECK(!(zero == 1 && next() > 0) && (zero == 0 || next() > 0) && calls == 2);
    CHECK((zero == 0 ? 7 : next()) == 7 && calls == 2);
    int a[2] = {1, 2}, i = 0;
    a[i++] += 10;
    CHECK(a == int[2](11, 2) && i == 1);
    swap(a[0], a[--i + 1]);
    CHECK(changes(a) == 20 && a[0] == 2);
    CHECK(squares()[zero + 2] == 9 && squares().length() == 3);
    const vec2 table[][2] = {{vec2(1, 2), vec2(3, 4)}, {vec2(5, 6), vec2(7, 8)}};
    CHECK(table[zero + 1][zero].y == 6);
    float f;
    three(f);
    vec4 v = vec4(1, 2, 3, 4);
    v.wx = v.xy * f;
    v.zy[zero] = 0;
    CHECK(v == vec4(6, 2, 0, 3) && v.wzyx.xw.y == 6 && f.xx == vec2(3));
    Flags none = {};
    CHECK(none != Flags(true, bvec2[](bvec2(0), bvec2(0)), 0) && !none.on && zeros[2] == 0);
    CHECK(cells.length() == 10 && HALF == 2 && PAIR.x == -5 && PAIR.y == 5 && gl_WorkGroupSize.x == 1);
}

void control() {
    int later();
    int sized[];
    sized[1] = later();
    int sized[3];
    CHECK(sized.length() == 3 && sized[1] == 4);
    int sum = 0;
    [[unroll, min_iterations(1)]] for (int i = 0; i < 9; i++) {
        switch (i) {
        case 0:
        case 1: sum += 1;
        default: sum += 10; break;
        case 3: continue;
        case 4: int late; late = 100; sum += late;
        }
        if (i == 5) break;
    }
    CHECK(sum == 142);
    do { if (++sum < 145) continue; } while (sum < 144 || sum == 144);
    while (bool more = sum < 150) sum += 2;
    CHECK(sum == 151);
}

int later() { return 4; }

#define SHIFT(x) (x >> 1)
#define THIRD(x) (x / 3)
#define SQUARE(m) (m * m)
#define LEFT(m) (vec3(1, 2, 3) * m)
#define RIGHT(m) (m * vec2(1, 2))
#define OUTER(v) outerProduct(v, vec2(1, 2))
#define CROSS(v) cross(v, vec3(4, 5, 6))
#define REFLECT(v) reflect(v, vec2(0, 1))
#define FIELD(x) bitfieldExtract(x, 4, 4)
#define INSERT(x) bitfieldInsert(x, 5, 4, 4)
#define MOD(x) mod(x, 2.0)
#define SMOOTH(x) smoothstep(0.0, 2.0, x)
#define MIX(x) mix(2.0, 6.0, x)
#define CLAMP(v) clamp(v, 0.0, 1.0)

void folding() {
    BOTH(SHIFT, -8, -4)
    BOTH(SHIFT, 0x80000000u, 0x40000000u)
    BOTH(THIRD, -7, -2)
    BOTH(uint64_t, -1, 0xfffffffffffffffful)
    BOTH(int64_t, 0xffffffffu, 4294967295l)
    BOTH(int8_t, uint8_t(200), -56)
    BOTH(int, -2.75, -2)
    BOTH(bool, 0.5, true)
    BOTH(mat2, 2.0, mat2(2, 0, 0, 2))
    BOTH(mat3, mat2(1, 2, 3, 4), mat3(1, 2, 0, 3, 4, 0, 0, 0, 1))
    BOTH(ivec3, mat2(1, 2, 3, 4), ivec3(1, 2, 3))
    BOTH(SQUARE, mat2(1, 2, 3, 4), mat2(7, 10, 15, 22))
    BOTH(LEFT, mat2x3(1, 2, 3, 4, 5, 6), vec2(14, 32))
    BOTH(RIGHT, mat2x3(1, 2, 3, 4, 5, 6), vec3(9, 12, 15))
    BOTH(OUTER, vec3(1, 2, 3), mat2x3(1, 2, 3, 2, 4, 6))
    BOTH(transpose, mat2x3(1, 2, 3, 4, 5, 6), mat3x2(1, 4, 2, 5, 3, 6))
    BOTH(determinant, mat3(2, 0, 1, 1, 3, 2, 1, 1, 4), 18)
    BOTH(inverse, mat2(1, 2, 3, 4), mat2(-2, 1, 1.5, -0.5))
    BOTH(CROSS, vec3(1, 2, 3), vec3(-3, 6, -3))
    BOTH(REFLECT, vec2(1, -1), vec2(1, 1))
    BOTH(length, vec2(3, 4), 5)
    BOTH(MOD, -0.5, 1.5)
    BOTH(SMOOTH, 1.0, 0.5)
    BOTH(MIX, 0.25, 3)
    BOTH(CLAMP, vec3(-1, 0.5, 2), vec3(0, 0.5, 1))
    BOTH(sign, -3, -1)
    BOTH(floatBitsToUint, -2.0, 0xc0000000u)
    BOTH(unpack8, 0x04030201u, u8vec4(1, 2, 3, 4))
    BOTH(packHalf2x16, vec2(1, -2), 0xc0003c00u)
    BOTH(unpackHalf2x16, 0xc0003c00u, vec2(1, -2))
    BOTH(packSnorm4x8, vec4(1, -1, 0, 2), 0x7f00817fu)
    BOTH(unpackUnorm2x16, 0xffff0000u, vec2(0, 1))
    BOTH(FIELD, 0xf0, -1)
    BOTH(FIELD, 0xf0u, 15)
    BOTH(INSERT, 0xfff, 0xf5f)
    BOTH(bitfieldReverse, 6u, 0x60000000u)
    BOTH(bitCount, -1, 32)
    BOTH(findLSB, 0, -1)
    BOTH(findMSB, -8, 2)
#ifndef FOR_GLSLANG // whose code for these is not valid in Vulkan
    BOTH(bitfieldReverse, int16_t(6), 0x6000)
    BOTH(bitfieldReverse, 0x100000006ul, 0x6000000080000000ul)
    BOTH(bitCount, int16_t(-1), 16)
    BOTH(bitCount, 0xf0000000ful, 8)
    BOTH(findLSB, 0x300000000l, 32)
    BOTH(findLSB, 0l, -1)
    BOTH(findMSB, 0x8000000000000001ul, 63)
    BOTH(findMSB, -0x100000001l, 32)
    BOTH(findMSB, int16_t(-8), 2)
    BOTH(findMSB, uint8_t(128), 7)
    int16_t exponent;
    CHECK(frexp(float16_t(hide(12.0)), exponent) == 0.75 && exponent == 4 && ldexp(0.75hf, exponent) == 12.0);
#endif
    uint high, low, carry;
    umulExtended(hide(0x80000001u), 4u, high, low);
    CHECK(high == 2 && low == 4 && uaddCarry(~high, 5u, carry) == 2 && carry == 1);
    float sum = 1;
    sum += bfloat16_t(hide(2.0));
    CHECK(sum == 3);
    float whole;
    CHECK(modf(hide(2.5), whole) == 0.5 && whole == 2);
    CHECK(dotPacked4x8EXT(hide(0xff02u), 0xff03) == 6 - 255 && dotEXT(ivec2(hide(-1), 2), uvec2(3, 4)) == 5);
}

int second(Node nodes[2]) { return nodes[1].value; }

void memory() {
    for (int i = 0; i < words.length(); i++) words[i] = i;
    CHECK(padded.a[1] == 4 && padded.b.x == 8 && padded.c == 11 && padded.m == mat2x3(12, 16, 20, 13, 17, 21));
    CHECK(padded.flags.weight == 36 && padded.flags.pair[1].y);
    Flags copy = padded.flags;
    copy.pair[1].x = false;
    padded.flags = copy;
    CHECK(words[32] == 0 && floatBitsToUint(words[33]) == 1);
    CHECK(tight.b[1] == vec3(4, 5, 6) && intBitsToFloat(tight.d) == 8 && intBitsToFloat(tight.e) == 16);

    Node node = first;
    node.next = first + 1;
    node += 1;
    node.value = 7;
    CHECK(first.next.value == 7 && first[1].value == 7 && uint64_t(node) - uint64_t(first) == 16 && node - first == 1);
    CHECK(atomicCompSwap(node.value, 7, 8) == 7 && atomicMax(node.value, 3) == 8 && second(Node[](first, node)) == 8);
}

void main() {
    expressions();
    control();
    folding();
    memory();
}
