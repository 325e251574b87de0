// Random words in, and a row of words out for each invocation. Values come from the buffer so that nothing folds.
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) buffer Result { uint result[]; };

const uint rowWords = 2048;
uint self = ((gl_WorkGroupID.z * 2 + gl_WorkGroupID.y) * 2 + gl_WorkGroupID.x) * 16 + gl_LocalInvocationIndex;
uint taken = 0, written = 0;

uint word() { return source[(self * 31 + taken++) % 4096]; }
int below(uint n) { return int(word() % n); }
float real() { return float(int(word()) >> 12) / 131072; }
vec4 reals() { return vec4(real(), real(), real(), real()); }
uvec4 words() { return uvec4(word(), word(), word(), word()); }

// Each overload also records that it was the one chosen.
void record(uint tag, uint x) {
    result[self * rowWords + written++] = tag;
    result[self * rowWords + written++] = x;
}
void put(bool x) { record(1, uint(x)); }
void put(uint x) { record(2, x); }
void put(int x) { record(3, uint(x)); }
void put(float x) { record(4, floatBitsToUint(x)); }
void put(uint8_t x) { record(5, uint(x)); }
void put(int8_t x) { record(6, uint(x)); }
void put(uint16_t x) { record(7, uint(x)); }
void put(int16_t x) { record(8, uint(x)); }
void put(float16_t x) { record(9, uint(float16BitsToUint16(x))); }
void put(uint64_t x) { record(uint(x >> 32) ^ 10, uint(x)); }
void put(int64_t x) { record(uint(x >> 32) ^ 11, uint(x)); }
void put(double x) { record(unpackDouble2x32(x).y ^ 12, unpackDouble2x32(x).x); }

#define PUT_EACH(T) void put(T v) { for (int i = 0; i < v.length(); i++) put(v[i]); }
#define PUT_VECTORS(prefix) PUT_EACH(prefix##vec2) PUT_EACH(prefix##vec3) PUT_EACH(prefix##vec4)
PUT_VECTORS(b) PUT_VECTORS(u) PUT_VECTORS(i) PUT_VECTORS(f32) PUT_VECTORS(u8) PUT_VECTORS(i8)
PUT_VECTORS(u16) PUT_VECTORS(i16) PUT_VECTORS(f16) PUT_VECTORS(u64) PUT_VECTORS(i64) PUT_VECTORS(d)
