#version 450
#extension GL_KHR_shader_subgroup_clustered : enable
#extension GL_KHR_memory_scope_semantics : enable
#extension GL_EXT_shader_16bit_storage : enable
layout(binding = 0) readonly buffer In { float x[]; } src;
layout(binding = 1) writeonly buffer Out { float y[]; };
layout(binding = 2) buffer Both { uint n; float f; float16_t h; int implicit[]; int last; };
void twice(float a, int b) {}
void twice(int a, float b) {}
void sets(out int a) { a = 1; }
int returns() { return; } // ERROR must return int
void main() {
    int i; uint u; vec3 v; mat2x3 m; const int c = i; int a[2];
    i = u; // ERROR cannot use uint as int
    i += 1.0; // ERROR no \+= for int and float
    v = v * m; // ERROR cannot use vec2 as vec3
    v = m * v; // ERROR no \* for mat2x3 and vec3
    v %= v; // ERROR no %= for vec3
    i = !i; // ERROR no ! for int
    c = 1; // ERROR constant
    i + 1 = 2; // ERROR not a variable
    v.xx = vec2(1); // ERROR repeats a component
    v.w; // ERROR no components w
    v.xg; // ERROR no components xg
    a[2]; // ERROR out of range
    a[1.0]; // ERROR must be an integer
    implicit[i]; // ERROR only constant indices
    src.x[0] = 1; // ERROR readonly
    v.x = y[0]; // ERROR writeonly
    y[0] += 1; // WARNING writeonly
    src.z; // ERROR no member z
    gl_LocalInvocationIndex = 0; // ERROR an input
    h = float16_t(f);
    h = h + h; // ERROR this use of float16_t needs
    vec3(1, 2); // ERROR needs 3 components, not 2
    vec2(1, 2, 3); // ERROR too many arguments
    i = true ? v : i; // ERROR differ in type
    twice(1, 1); // ERROR ambiguous
    sets(1); // ERROR constant
    sin(true); // ERROR no function sin\(bool\)
    i = sets(i); // ERROR void
    missing + 1 + vec2(missing).x; // ERROR missing is not declared // ERROR missing is not declared
    imageLoad(0, 0); // ERROR there is no function imageLoad
    subgroupAdd(i); // ERROR GL_KHR_shader_subgroup_arithmetic
    subgroupClusteredAdd(i, 3); // ERROR power of two, not 3
    subgroupClusteredAdd(i, i); // ERROR must be a constant
    atomicAdd(u, 1); // ERROR in a buffer or in shared memory
    atomicAdd(f, 1); // ERROR GL_EXT_shader_atomic_float
    atomicLoad(n, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease); // ERROR cannot release
    4294967296; // ERROR does not fit in 32 bits
    09; // ERROR not a number
    1f; // ERROR needs a point
    1.5e; // ERROR not a number
    3000000000; // WARNING changes sign in int, and becomes -1294967296
    1e20 * 1e20; // WARNING overflows float
    int(3e9); // WARNING overflows int, and becomes 2147483647
    65536 * 65536; // WARNING overflows int, and becomes 0
    65536u * 65536u;
    atomicStore(n, 1, gl_ScopeInvocation, gl_StorageSemanticsBuffer, gl_SemanticsRelease); // ERROR neither acquire nor release
    int grows[]; grows[4] = 1; int grows[4]; // ERROR used with the index 4
    1 / 0; // WARNING division by zero
    if (i) {} // ERROR must be bool
    break; // ERROR within a loop or a switch
    discard; // ERROR fragment
    for (int k = 0; ; ) { int k; } // ERROR already declared
    [[unroll]] while (false) {} // ERROR GL_EXT_control_flow_attributes
    switch (i) {
    case 1: continue; // ERROR within a loop
    case 1: // ERROR already has this label
    case i: // ERROR constant integer
    default: { case 2: ; } // ERROR directly within a switch
    }
    return 1; // ERROR void
}
