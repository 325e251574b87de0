// What the shaders that are compared with lavapipe share: random words in, and a row of words out for each invocation.
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Result { uint result[]; };

uint written = 0;

uint self() {
    uint group = (gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y) * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    return group * gl_WorkGroupSize.x * gl_WorkGroupSize.y * gl_WorkGroupSize.z + gl_LocalInvocationIndex;
}

uint word(uint k) { return source[(self() * 8 + k) % 4096]; }

void put(uint x) { result[self() * 256 + written++ % 256] = x; }
