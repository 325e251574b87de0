package shader_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/shader"
)

// An index is an expression in GLSL, and in Go of the same two ids.
type index struct {
	text string
	of   func(local, group uint32) uint32
}

func randomIndex(r *rand.Rand, depth int) index {
	if depth == 0 {
		k := []uint32{1, 2, 3, 16, 40, 1 << 31, 1<<32 - 1, 1<<32 - 20}[r.IntN(8)]
		return []index{{"local", func(l, _ uint32) uint32 { return l }}, {"group", func(_, g uint32) uint32 { return g }},
			{fmt.Sprint(k, "u"), func(_, _ uint32) uint32 { return k }}}[r.IntN(3)]
	}
	truth := map[bool]uint32{true: 1}
	op := []struct {
		text string
		of   func(a, b uint32) uint32
	}{
		{"(%s + %s)", func(a, b uint32) uint32 { return a + b }},
		{"(%s + %s * 64u)", func(a, b uint32) uint32 { return a + b*64 }},
		{"(%s - %s)", func(a, b uint32) uint32 { return a - b }},
		{"(%s * %s)", func(a, b uint32) uint32 { return a * b }},
		{"(%s << (%s & 3u))", func(a, b uint32) uint32 { return a << (b & 3) }},
		{"(%s >> (%s & 3u))", func(a, b uint32) uint32 { return a >> (b & 3) }},
		{"uint(%s < %s)", func(a, b uint32) uint32 { return truth[a < b] }},
		{"uint(int(%s) <= int(%s))", func(a, b uint32) uint32 { return truth[int32(a) <= int32(b)] }},
	}[r.IntN(8)]
	a, b := randomIndex(r, r.IntN(depth)), randomIndex(r, r.IntN(depth))
	return index{fmt.Sprintf(op.text, a.text, b.text), func(l, g uint32) uint32 { return op.of(a.of(l, g), b.of(l, g)) }}
}

// The executor keeps indices that go up in steps in a short form. These wrap around, leave the buffer, and meet after branches.
func TestIndexArithmetic(t *testing.T) {
	const indices, groups, pairs = 40, 5, 4000
	source := make([]uint32, 2*pairs)
	for i := range source {
		source[i] = uint32(i)*7 + 1
	}
	for seed, size := range []uint32{16, 32, 48, 24, 64, 32} {
		r, body := rand.New(rand.NewPCG(uint64(seed), 0)), new(strings.Builder)
		want := make([]uint32, 2*indices*groups*size)
		for n := range uint32(indices) {
			a, b, bound := randomIndex(r, 3), randomIndex(r, 2), r.Uint32N(2*size)
			fmt.Fprintf(body, "k = %s; if (local >= %du) k = %s; pair = x[k]; y[%du + at] = uvec2(k, pair.x + 3 * pair.y);\n", a.text, bound, b.text, n*groups*size)
			for at := range groups * size {
				k, slot := a.of(at%size, at/size), 2*(n*groups*size+at)
				if at%size >= bound {
					k = b.of(at%size, at/size)
				}
				if want[slot] = k; k < pairs {
					want[slot+1] = source[2*k] + 3*source[2*k+1]
				}
			}
		}
		p := programOf(t, fmt.Sprintf(`#version 450
			layout(local_size_x = %d) in;
			layout(binding = 0) buffer X { uvec2 x[]; };
			layout(binding = 1) buffer Y { uvec2 y[]; };
			void main() { uint local = gl_LocalInvocationID.x, group = gl_WorkGroupID.x, at = gl_GlobalInvocationID.x, k; uvec2 pair; %s }`, size, body), shader.Options{})
		got := make([]uint32, len(want))
		must(t, p.Run(t.Context(), shader.Dispatch{Groups: [3]int{groups}, Buffers: bind(bytesOf(source...), bytesOf(got...)), Robust: true}))
		if !slices.Equal(got, want) {
			t.Errorf("workgroups of %d give wrong values for:\n%s", size, body)
		}
	}
}

func TestElementsOfPrivateArraysStayApart(t *testing.T) {
	p := programOf(t, withBody(`float a[3] = {1, 2, 3}; uint j = i % 3, k = i % 2;
		a[j] += 10; a[j] += 100; a[k] *= 2; a[j] += 1000; y[i] = a[j];
		a[i + 3] = 5; y[8 + i] = a[i + 3];`), shader.Options{})
	y, err := debugged(t, p, shader.Dispatch{Robust: true})
	if must(t, err); !slices.Equal(y[:9], []float32{1222, 1224, 1113, 1111, 1112, 1113, 1222, 1224, 0}) {
		t.Errorf("got %v", y[:9])
	}
	plain, err := debugged(t, p, shader.Dispatch{})
	if failsWith(t, err, ":102: invocation (0,0,0) of workgroup (0,0,0): out of bounds"); !slices.Equal(plain[:8], y[:8]) {
		t.Errorf("without robustness, got %v", plain[:8])
	}
}
