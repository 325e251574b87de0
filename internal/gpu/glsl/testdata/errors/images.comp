#version 450
#extension GL_EXT_debug_printf : require
layout(binding = 0, rgba16f) uniform writeonly image2D target;
layout(binding = 1, r32ui) uniform readonly uimage3D counts;
layout(binding = 2) uniform sampler2D picture;
layout(binding = 3) uniform samplerCube sky;
layout(binding = 4, r32i) uniform image2D mixed; // ERROR cannot have the format r32i
layout(binding = 5, r32f) uniform sampler2D formatted; // ERROR r32f is not allowed
layout(r32f) uniform image1D unbound; // ERROR needs layout\(binding = N\)
layout(binding = 6, rg32i) uniform iimage1D pairs;
struct Holder { sampler2D s; }; // ERROR cannot be a member
void give(out sampler2D s) {} // ERROR cannot be an out parameter
vec4 unreached() { return texture(picture, vec2(0)) + texture(sky, vec3(0)); }
vec4 reached() { return textureGather(picture, vec2(0)); } // ERROR filtered sampling is not supported
void main() {
    sampler2D own; // ERROR must be a global uniform
    bool same = picture == picture; // ERROR can only be indexed, or passed // ERROR can only be indexed
    imageLoad(target, ivec2(0)); // ERROR is writeonly
    imageStore(counts, ivec3(0), uvec4(0)); // ERROR is readonly
    imageStore(target, ivec3(0), vec4(0)); // ERROR there is no function imageStore\(image2D, ivec3, vec4\)
    imageLoad(picture, ivec2(0)); // ERROR there is no function
    imageAtomicAdd(pairs, 0, 1); // ERROR needs an image in r32i
    texelFetchOffset(picture, ivec2(0), 0, ivec2(gl_WorkGroupID)); // ERROR must be a constant
    textureSize(sky, 0); // ERROR cubes and multisampled images
    debugPrintfEXT(1); // ERROR takes a string
    debugPrintfEXT("%d", int[2](1, 2)); // ERROR cannot be printed
    reached();
}
