#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_rotate : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_atomic_float : require
#include "common.glsl"

#pragma use_vulkan_memory_model
shared uint total;
shared int least;
shared uint64_t large;
shared float sum;
shared float16_t tile[128];
shared float products[2][64];

#define MOVES(x) put(subgroupBroadcast(x, 3)), put(subgroupBroadcastFirst(x)), put(subgroupShuffle(x, below(8))), put(subgroupShuffleXor(x, 5)), \
    put(subgroupShuffleUp(x, 1)), put(subgroupShuffleDown(x, 2)), put(subgroupRotate(x, 3)), put(subgroupClusteredRotate(x, 1, 4)), \
    put(subgroupQuadBroadcast(x, 2)), put(subgroupQuadSwapHorizontal(x)), put(subgroupQuadSwapVertical(x)), put(subgroupQuadSwapDiagonal(x)), \
    put(subgroupAllEqual(x))
#define SCANS(Op, x) put(subgroup##Op(x)), put(subgroupInclusive##Op(x)), put(subgroupExclusive##Op(x)), put(subgroupClustered##Op(x, 2))
#define ARITHMETIC(x) MOVES(x), SCANS(Add, x), SCANS(Mul, x), SCANS(Min, x), SCANS(Max, x)
#define BITWISE(x) SCANS(And, x), SCANS(Or, x), SCANS(Xor, x)
#define MATRIX(T, Use) coopmat<T, gl_ScopeSubgroup, 8, 8, gl_MatrixUse##Use>

MATRIX(float, Accumulator) doubled(MATRIX(float, Accumulator) m) { return m + m; }

void main() {
    uvec4 u = words();
    vec4 f = reals();
    bool b = below(2) == 0;
    ARITHMETIC(u.xy), ARITHMETIC(int(u.z)), ARITHMETIC(f.xy), ARITHMETIC(int8_t(u.x)), ARITHMETIC(uint16_t(u.y)), ARITHMETIC(pack64(u.zw));
    ARITHMETIC(float16_t(f.z)), ARITHMETIC(double(f.w)), BITWISE(u.xy), BITWISE(b), MOVES(b);
    uvec4 ballot = subgroupBallot(b);
    put(ballot), put(subgroupElect()), put(subgroupAll(b)), put(subgroupAny(b)), put(subgroupInverseBallot(ballot)), put(subgroupBallotBitExtract(ballot, 2));
    put(subgroupBallotBitCount(ballot)), put(subgroupBallotInclusiveBitCount(ballot)), put(subgroupBallotExclusiveBitCount(ballot));
    put(subgroupBallotFindLSB(ballot)), put(subgroupBallotFindMSB(ballot));
    put(uvec4(gl_SubgroupSize, gl_SubgroupID, gl_NumSubgroups, gl_SubgroupInvocationID)), put(gl_GlobalInvocationID + gl_NumWorkGroups * gl_LocalInvocationID);
    put(gl_SubgroupEqMask.x), put(gl_SubgroupGeMask.x), put(gl_SubgroupGtMask.x), put(gl_SubgroupLeMask.x), put(gl_SubgroupLtMask.x);

    total = 0, least = 0, large = 0, sum = 0;
    memoryBarrierShared(), barrier();
    put(atomicAdd(total, u.x)), put(atomicMax(total, u.y)), put(atomicMin(least, int(u.z))), put(atomicAnd(total, u.w | u.x)), put(atomicOr(least, 5));
    put(atomicXor(large, pack64(u.xy))), put(atomicExchange(total, u.x % 2)), put(atomicCompSwap(total, 1, 7)), put(atomicAdd(sum, f.x));
    atomicStore(least, 4, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsRelease);
    put(atomicLoad(least, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsAcquire));
    put(atomicAdd(total, 1, gl_ScopeWorkgroup, gl_StorageSemanticsNone, gl_SemanticsRelaxed));
    for (uint i = gl_LocalInvocationIndex; i < tile.length(); i += 16) tile[i] = float16_t(real());
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);

    MATRIX(float16_t, A) left;
    MATRIX(float16_t, B) right[2];
    coopMatLoad(left, tile, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(right[1], tile, 64, 8, gl_CooperativeMatrixLayoutColumnMajor);
    MATRIX(float, Accumulator) c = doubled(coopMatMulAdd(-left, right[1] * 2.0hf, MATRIX(float, Accumulator)(1)));
    c *= 0.5;
    c = c * c / MATRIX(float, Accumulator)(3) - c;
    c[below(c.length())] += f.x;
    coopMatStore(c, products[gl_SubgroupID], 0, 8, gl_CooperativeMatrixLayoutRowMajor);
    subgroupBarrier();
    put(products[gl_SubgroupID][below(64)]), put(MATRIX(int, Accumulator)(c)[1]), put(c.length());
}
