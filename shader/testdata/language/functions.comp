#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

int counter = below(10);
int tick() { return counter++; }
int later(int, const in float);

void swap(inout int a, inout int b) { int t = a; a = b, b = t; }
void split(vec4 v, out vec2 low, out float high[2]) { low = v.xy, high = float[](v.z, v.w); }
void narrowly(out int16_t x) { x = int16_t(word()); }
int spoil(int x) { x *= 2; return x; }
int aliased(inout int x) { x += 100; return counter; }
float widened(int x) { return x; }
void early(bool leave) { if (leave) return; put(1); }
int three(int a, int b, int c) { return a * 100 + b * 10 + c; }

int which(float) { return 1; }
int which(double) { return 2; }
int which(uint, float) { return 3; }
int which(float, double) { return 4; }
int which(vec2) { return 5; }
int which(int[2]) { return 6; }

void main() {
    int list[4] = {1, 2, 3, 4}, i = below(3);
    swap(list[i++], list[3]);
    put(ivec4(list[0], list[1], list[2], list[3])), put(i);
    ivec4 v = ivec4(words());
    swap(v.z, v[below(2)]);
    put(v), put(spoil(i)), put(i), put(aliased(counter)), put(counter);

    vec4 target = vec4(0);
    float high[2];
    split(reals(), target.wy, high);
    put(target), put(high[1]);
    double wide;
    int64_t large;
    narrowly(wide), narrowly(large);
    put(wide), put(large), put(widened(v.x)), put(later(i, 2)), early(below(2) == 0);

    put(which(1.0)), put(which(1.0lf)), put(which(1.0hf)), put(which(1u, 2.0)), put(which(1.0, 2)), put(which(ivec2(1))), put(which(int[](1, 2)));
    put(three(tick(), tick(), tick())), put(ivec2(tick(), tick())), put(tick() - 2 * tick()), put((tick(), tick()));
    put(below(2) == 0 && tick() > 3), put(below(2) == 0 || tick() > 3), put(below(2) == 0 ^^ tick() > 3), put(below(2) == 0 ? tick() : -tick());
    list[tick() % 4] += 5;
    list[tick() % 4]++;
    put(counter), put(list[0] + 10 * list[1] + 100 * list[2]), put(i = v.x = 7), put(i *= i += 2);

    float whole;
    ivec2 exponent;
    uint carry, top, bottom;
    put(modf(real(), whole)), put(whole), put(frexp(reals().xy, exponent.yx)), put(exponent), put(ldexp(reals().xy, exponent));
    put(uaddCarry(word(), word(), carry)), put(carry), put(usubBorrow(word(), word(), carry)), put(carry);
    umulExtended(word(), word(), top, bottom), imulExtended(int(word()), int(word()), v.w, list[1]);
    put(top), put(bottom), put(v.w), put(list[1]);
}

int later(int x, const in float y) { return x + int(y); }
