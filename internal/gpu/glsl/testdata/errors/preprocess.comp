#version 450
#extension GL_NV_cooperative_vector : enable // WARNING GL_NV_cooperative_vector is not supported
#extension GL_EXT_ray_query : require // ERROR GL_EXT_ray_query is not supported
#extension all : enable // ERROR only warn or disable
#extension GL_EXT_bfloat16 // ERROR expected #extension NAME
#version 460 // ERROR must come once
#define GL_MINE 1 // ERROR is reserved
#define A 1
#define A 1
#define A 2 // ERROR another definition
#define F(x, x) x // ERROR new name for a parameter
#define G(x) ## x // ERROR a token on each side
#define PASTE(a, b) a ## b
int i = PASTE(+, -) 1; // ERROR does not make one token
int j = PASTE(1) 1; // ERROR takes 2 arguments, not 1
#if 1 / 0 // ERROR division by zero
#endif
#if 0 && 1 / 0
#nonsense @
#endif
#if 1 + // ERROR expected an integer
#else
#elif 1 // ERROR #elif after #else
#endif
#endif // ERROR #endif without #if
#include "absent.glsl" // ERROR cannot find "absent.glsl"
#include absent // ERROR expected #include "FILE"
#frobnicate // ERROR unknown directive
#error two words // ERROR #error two words$
int k = 1 @; // ERROR unexpected character "@"
#ifdef A // ERROR has no #endif
void main() {}
