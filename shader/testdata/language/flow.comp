#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_control_flow_attributes2 : require
#extension GL_EXT_expect_assume : require
#include "common.glsl"

int search(int limit) {
    for (int i = 0;; i++) {
        switch (i + limit) {
        case 9: return i;
        case 3: continue;
        }
        while (true) {
            if (i > 6) return -i;
            break;
        }
    }
    return 99;
}

int sign3(int x) {
    if (x < 0) return -1;
    else if (x > 0) return 1;
    else return 0;
}

void main() {
    int n = below(8);
    put(search(n)), put(sign3(n - 4));
    [[unroll]] for (int i = 0, j = 9; i < j; i++, j -= 2) put(i * j);
    [[dont_unroll, dependency_length(2)]] for (int i = n; bool more = i < 6; ++i) put(more);
    [[loop, dependency_infinite]] while (bool more = n-- > 3) put(n);
    [[min_iterations(1), max_iterations(9), iteration_multiple(1), peel_count(1), partial_count(2)]] do {
        if (below(3) == 0) continue;
        put(n);
    } while (++n < 5 && below(9) > 0);
    do put(n); while (false);
    for (; n < 7 ? below(4) > 0 : false; n += n > 2 || below(2) == 0 ? 2 : 1);
    [[flatten]] if (n > 5) if (below(2) == 0) put(1); else put(2);
    [[branch]] if (expectEXT(n > 6, true)) { int n = 3; put(n); }
    assumeEXT(n < 100);
    put(expectEXT(ivec2(n), ivec2(1)));

    [[dont_flatten]] switch (below(8) - 2) {
    case -2: put(10);
    default: put(11);
    case 1 + 1: put(12); break;
    case 0:
    case 1:
        int inner = below(2);
        if (inner == 0) break;
        switch (word() % 3) { case 0u: put(13); break; case 1u: put(14); }
        put(15);
    case 3:
        for (inner = 0; inner < 5; inner++) if (inner == n) break;
        put(inner);
        break;
        put(16);
    }
    switch (below(2)) { default: put(17); }
    n > 6 ? put(18) : put(19);
    if (below(2) == 0) { return; put(20); }
    put(n);
}
