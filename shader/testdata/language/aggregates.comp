#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_null_initializer : require
#include "common.glsl"

struct Point { vec2 place; int tags[2]; bool seen; };
struct Path { Point points[3]; mat2 turn; };
const Point origin = Point(vec2(0.5), int[](1, 2), true);
const int table[][3] = {{1, 2, 3}, {4, 5, 6},};
const vec3 axes[2] = vec3[2](vec3(1, 0, 0), vec3(0, 1, 0.5));
Path kept = {{origin, origin, {{3, 4}, {5, 6}, false}}, {{1, 2}, {3, 4}}};
shared uint zeros[4] = {};

void put(Point p) { put(p.place), put(p.tags[0]), put(p.tags[1]), put(p.seen); }
Point point() { return Point(reals().zx, int[2](below(9), below(9)), below(2) == 0); }
float[3] reversed(float list[3]) { return float[](list[2], list[1], list[0]); }

void main() {
    Path path = kept;
    path.points[below(3)] = point();
    path.points[below(3)].tags[below(2)] += 10;
    path.points[1].place.yx *= path.turn;
    for (int i = 0; i < path.points.length(); i++) put(path.points[i]);
    put(path == kept), put(path.points[0] != origin), put(path.points[2].tags == kept.points[2].tags), put(path.turn == kept.turn);
    put(table[below(2)][below(3)]), put(table.length()), put(table[0].length()), put(axes[below(2)][below(3)]);
    put(point().tags[below(2)]), put(reversed(float[3](real(), 2, below(5)))[below(3)]), put(below(2) == 0 ? origin : point());

    int[2] grid[3], row = {below(9), below(9)};
    grid = int[3][2](row, origin.tags, int[](7, 8));
    grid[below(3)] = row;
    put(grid[1][1]), put(grid[2][0]), put(grid.length()), put((row = grid[2])[1]);

    Path none = {};
    uvec3 nothing[2] = {};
    put(none.points[below(3)]), put(nothing[below(2)]), put(zeros[below(4)]);

    vec4 v = reals();
    v.wx = v.yz;
    v.zyx.xz += vec2(1, 2);
    v.bgr[below(3)] = 9;
    v.st++;
    put(v), put(v.qqps), put(v.wzyx[below(4)]), put(v.x.xxx), put((v + 1).zw.y), put(--v.zx), put(v);
    put(ivec4(v.xy, true, 3u)), put(bvec3(v)), put(float(v.yz)), put(uvec2(abs(v.z))), put(vec3(path.turn)), put(vec4(1, v));

    struct Local { int n; } local = Local(below(9));
    {
        int local = local.n + 1;
        int Local = 2;
        put(local * Local);
    }
}
