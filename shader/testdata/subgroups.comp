#version 450
// For subgroups of 8. The last of a workgroup is not full.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_rotate : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#extension GL_ARB_shader_group_vote : require
layout(local_size_x = 28) in;
#include "words.glsl"

#define SCANS(Op, x) put(uint(subgroup##Op(x))), put(uint(subgroupInclusive##Op(x))), put(uint(subgroupExclusive##Op(x))), \
    put(uint(subgroupClustered##Op(x, 4)))

void anyLanes(uint x) {
    SCANS(Add, x), SCANS(Mul, x), SCANS(Min, x), SCANS(Max, int(x)), SCANS(And, x), SCANS(Or, x), SCANS(Xor, x);
    SCANS(Add, uint8_t(x)), SCANS(Min, int8_t(x)), SCANS(Add, float(x % 99)), SCANS(Xor, x % 3 == 0), SCANS(Mul, float16_t(x % 2 + 1));
    put(uint(subgroupAdd(uint64_t(x) << 7) >> 20)), put(floatBitsToUint(subgroupExclusiveMax(vec2(1, x % 99)).y));
    put(uint(subgroupElect())), put(uint(subgroupAll(x % 9 != 0))), put(uint(subgroupAny(x % 9 == 0))), put(subgroupBroadcastFirst(x));
    put(uint(subgroupAllEqual(uvec2(1, x % 11 / 10)))), put(uint(anyInvocationARB(x % 7 == 0))), put(uint(allInvocationsEqualARB(x % 7 == 0)));
    uvec4 votes = subgroupBallot(x % 2 == 0 || subgroupElect());
    put(votes.x), put(votes.y), put(uint(subgroupInverseBallot(votes))), put(uint(subgroupBallotBitExtract(votes, x % 8)));
    put(subgroupBallotBitCount(votes)), put(subgroupBallotInclusiveBitCount(votes)), put(subgroupBallotExclusiveBitCount(votes));
    put(subgroupBallotFindLSB(votes)), put(subgroupBallotFindMSB(votes));
}

void main() {
    uint x = word(0), place = gl_SubgroupInvocationID;
    put(gl_SubgroupSize), put(gl_NumSubgroups), put(gl_SubgroupID), put(place);
    put(gl_SubgroupEqMask.x), put(gl_SubgroupLtMask.x), put(gl_SubgroupLeMask.x), put(gl_SubgroupGtMask.x), put(gl_SubgroupGeMask.x);
    anyLanes(x);
    if (word(1) % 3 != 0)
        anyLanes(word(2));
    for (uint i = 0; i < word(3) % 4; i++)
        put(subgroupAdd(x + i));
    put(subgroupQuadBroadcast(x, 2)), put(subgroupQuadSwapHorizontal(x)), put(subgroupQuadSwapVertical(x)), put(subgroupQuadSwapDiagonal(x));
    if (gl_SubgroupID < 3) {
        put(subgroupBroadcast(x, 5)), put(subgroupShuffle(x, word(4) % 8)), put(uint(subgroupShuffleXor(uint64_t(x) << 16, 6) >> 32));
        uint up = subgroupShuffleUp(x, 3), down = subgroupShuffleDown(x, 2);
        put(place >= 3 ? up : 0), put(place < 6 ? down : 0), put(subgroupRotate(x, 3)), put(subgroupClusteredRotate(x, 1, 4));
    }
}
