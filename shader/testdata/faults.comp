#version 450
// Each scene does one thing wrong, or a like thing right. Tests find a line by the comment at its end.
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 64) in;
layout(constant_id = 0) const int scene = 0;
layout(set = 1, binding = 2) coherent buffer Data { uint data[]; };
layout(push_constant) uniform Push { int index; uint second; };
shared uint board[64];

void main() {
    uint i = gl_LocalInvocationIndex, g = gl_GlobalInvocationID.x, own, list[4];
    switch (scene) {
    case 1: data[g] = data[g + 100] + 1; break; // read past
    case 2: data[2 * g] = 1; break; // write past
    case 3: data[g] = data[index]; break; // any index
    case 4: board[i + 1] = 1; break; // shared past
    case 5: list[i] = 1; break; // private past
    case 6: data[g] = second; break; // push past
    case 7: while (data[0] == 0) {} break; // endless
    case 8: atomicAdd(data[g + 1], 1); break; // atomic past

    case 10: board[i] = i; data[g] = board[63 - i]; break; // no barrier
    case 11: data[g] = board[i] = 0; barrier(); own = board[5]; if (i == 63) board[5] = own; break; // write after read
    case 12: data[i] = g; break; // between workgroups
    case 13: board[i] = i; subgroupBarrier(); data[g] = board[i ^ 32]; break; // wrong barrier
    case 14: atomicAdd(data[0], 1); if (g == 70) data[1] = data[0]; break; // half atomic
    case 15: if (i != 9) own = 1; data[g] = own + 1; break; // unset variable
    case 16: if (i < 60) board[i] = i; barrier(); if (board[63 - i] > 0) data[g] = 1; break; // unset shared
    case 17: list[i % 3] = 0; data[g] = data[128 + list[i % 4]]; break; // unset element
    case 18: if (i < 40) barrier(); break; // divergent
    case 19: if (i % 2 == 0) data[g] = subgroupShuffleXor(i, 1); break; // idle partner
    case 30: if (i == 0) board[0] = 0; atomicAdd(board[0], 1); break; // atomic after write
    case 31: if (g == 0) data[1] = data[0]; atomicAdd(data[0], 1); break; // atomic after read
    case 32: if (g == 0) data[0] = 0; barrier(); atomicAdd(data[0], 1); break; // cleared by one workgroup
    case 33: atomicAdd(data[0], 1); if (g == 127) data[1] = data[0]; break; // read after own atomic
    case 34: if (i < 3) list = uint[](5, 6, 7, 8); data[g] = list[i % 4]; break; // unset table

    case 20: board[i] = i; barrier(); data[g] = board[63 - i]; break;
    case 21: board[i] = i; subgroupBarrier(); data[g] = board[i ^ 31]; break;
    case 22: atomicAdd(data[0], 1); break;
    case 23: if (i < 60) board[i] = i; barrier(); own = board[i]; data[g] = i < 60 ? own : 0; break;
    case 25: // The last workgroup to finish takes the sum, and resets the counter.
        atomicAdd(data[1], 1);
        memoryBarrierBuffer();
        barrier();
        if (i == 0 && atomicAdd(data[0], 1) == gl_NumWorkGroups.x - 1) {
            memoryBarrierBuffer();
            data[2] = data[1];
            data[0] = 0;
        }
        break;
    case 24: // Each workgroup waits for the one before it, and takes over its result.
        if (i == 0) {
            while (atomicOr(data[0], 0) != gl_WorkGroupID.x) {}
            data[1] += 5;
            memoryBarrierBuffer();
            atomicAdd(data[0], 1);
        }
    }
}
