#version 450
uvec3 size = gl_WorkGroupSize; // ERROR used before
layout(local_size_x = 8) in;
layout(local_size_x = 4) in; // ERROR already 8
layout(local_size_z = 65) in; // ERROR from 1 to 64, not 65
uniform float loose; // ERROR must be in a block
in vec3 position; // ERROR in is not allowed
buffer Unbound { int u; }; // ERROR --auto-bind
layout(binding = 0, scalar) buffer Scalar { int s; }; // ERROR GL_EXT_scalar_block_layout
layout(binding = 1, packed) uniform Packed { int p; }; // ERROR no packed layout
layout(binding = 2) buffer Offsets {
    layout(offset = 4) vec2 misaligned; // ERROR multiple of 8
    layout(offset = 16) vec4 first;
    layout(offset = 24) float second; // ERROR overlaps
    layout(align = 3) float third; // ERROR power of two
};
layout(push_constant) uniform One { int one; };
layout(push_constant) uniform Two { int two; }; // ERROR only one block
layout(binding = 3) uniform image2D picture; // ERROR has no format needs #extension
layout(binding = 4) uniform atomic_uint counter; // ERROR no atomic counters
coopvecNV<float, 4> vendor; // ERROR vendor extensions are not supported
float16_t h; // ERROR needs #extension GL_EXT_shader_explicit_arithmetic_types_float16
layout(constant_id = 0) const int N = 2;
layout(constant_id = 0) const int M = 2; // ERROR N already has constant_id 0
layout(constant_id = 1) const vec2 V = vec2(1); // ERROR must be a scalar
const float scaled = float(N); // ERROR not a constant expression
const int none; // ERROR needs a value
shared int started = 1; // ERROR only with \{\}
shared int zeroed = {}; // ERROR GL_EXT_null_initializer
int empty[0]; // ERROR from 1 to
int varying_[one]; // ERROR constant integer
int three[3] = {1, 2}; // ERROR needs 3 values, not 2
int listed[N] = {1, 2}; // ERROR can be specialized
int N; // ERROR already declared
int gl_Mine; // ERROR reserved
int vec2; // ERROR name of a type
struct Twice { int a; float a; }; // ERROR already a member
void nothing; // ERROR cannot be void
int f(int x) { return x; }
int f(int y) { return y; } // ERROR already defined
float f(int z); // ERROR only in its result
void g(int x = 1) {} // ERROR cannot have a default
void ping();
void pong() { ping(); } // ERROR no recursion
void ping() { pong(); }
void main() {
    shared float local; // ERROR shared is not allowed on a local
    ping();
}
