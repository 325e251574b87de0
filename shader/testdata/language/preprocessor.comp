#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

#include "guarded.glsl"
#include "guarded.glsl"
#define SQUARE(x) ((x) * (x))
#define TWICE(f, x) f(f(x))
#define GLUE(a, b) a##b
#define EXPANDED_GLUE(a, b) GLUE(a, b)
#define WIDTH 3
#define NOTHING
#define NO_ARGUMENTS() 7
#define ALIAS SQUARE
#define SPACED (1) + 2
#define LONG(a, \
             b) (a - \
                 b)
#  define /* a comment */ INDENTED 11 // another

#if defined(WIDTH) && !defined NEVER && (WIDTH << 2 | 1) == 13 && -1 < 0 && 7 / 2 == 3 && ~0 == -1 && 0x10 == 020
const int branch = 1;
#elif 1 / 0
#error not taken
#else
  #if nonsense (
  #endif
#endif
#if 0
#unknown
#elif NEVER
#elif __VERSION__ >= 460 && VULKAN >= 100 && GL_core_profile && GL_EXT_bfloat16
const int version = __VERSION__;
#endif
#pragma optimize(off)
#

void main() {
    int x = below(100), again = 5, x1 = 9;
#define again (again + 1)
    put(TWICE(SQUARE, x + 1)), put(ALIAS(x)), put(again), put(SQUARE(again)), put(GLUE(x, 1));
    put(EXPANDED_GLUE(ivec, WIDTH)(x)), put(NO_ARGUMENTS() NOTHING), put(SPACED * 3), put(LONG(x, max(1, 2))), put(INDENTED);
    put(SQUARE
        (x));
    put(branch), put(version), put(guarded()), put(GUARDED), put(__LINE__);
#undef WIDTH
#define WIDTH 4
    put(WIDTH), put(x /* between */ + /**/ + x);
    // This comment goes on \
    put(0);
#line 500
    put(__LINE__);
    put(0x7fffffff), put(0xFFFFFFFFu), put(017), put(1.), put(.5e1), put(25E-2f), put(0.1), put(0.1lf), put(0.3hf);
    put(3s), put(65535us), put(-1l), put(0x8000000000000000ul), put(0xFFFFFFFF), put(-2147483648);
}
