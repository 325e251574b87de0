package glsl_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/gpu/glsl"
)

// chain repeats a pattern, with a number and the one after it.
func chain(n int, pattern string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.NewReplacer("@", fmt.Sprint(i), "$", fmt.Sprint(i+1)).Replace(pattern))
	}
	return b.String()
}

func TestLimits(t *testing.T) {
	repeat := strings.Repeat
	for _, c := range []struct{ source, want string }{
		{`#include "self.comp"`, "includes nest more than 64 deep"},
		{`#include "self.comp" //` + repeat(" ", 1<<20), "over 32 MiB"},
		{"#define A0\n" + chain(40, "#define A$ A@ A@\n") + "A40", "macros expand to more than"},
		{"#define F(x) x\n" + repeat("F(", 300) + repeat(")", 300), "macro calls nest more than 256 deep"},
		{"#define P(x) x ## x\n#define Q(x) P(x)\n" + repeat("Q(", 40) + "a" + repeat(")", 40), "longer than 1024 bytes"},
		{repeat("#if 1\n", 1001), "conditions nest"},
		{"#if " + repeat("(", 1001), "nests more than 1000 deep"},
		{"int x = " + repeat("(", 1001), "nests more than 1000 deep"},
		{"int x = " + repeat("- ", 1001), "nests more than 1000 deep"},
		{"void main() " + repeat("{", 1002), "nests more than 1000 deep"},
		{"int x = 1" + repeat("+1", 100_001), "more than 100000 operators"},
		{"struct S0 { int a; };" + chain(300, "struct S$ { S@ a; };"), "nest more than 255 deep"},
		{"struct S0 { int a; };" + chain(40, "struct S$ { S@ a, b; };"), "more than 1073741824 scalars"},
		{"int big[65536][65536];", "more than 1073741824 scalars"},
		{"struct S0 { int a; }; const S0 c0 = S0(1);" + chain(28, "struct S$ { S@ a, b; }; const S$ c$ = S$(c@, c@);") + "bool b = c28 == c28;",
			"components in all"},
		{repeat("int x = y;\n", 200), "more than 100 errors"},
	} {
		module, found := compile("#version 450\n"+c.source, glsl.Options{})
		if module != nil || !strings.Contains(fmt.Sprint(found), c.want) {
			t.Errorf("%.60q gives %.200s, want %q", c.source, fmt.Sprint(found), c.want)
		}
	}
}

// Memory stands in for time, which a test cannot measure.
func TestWorkGrowsWithTheSource(t *testing.T) {
	for name, source := range map[string]func(n int) string{
		"statements": func(n int) string {
			return "void main() { float v0 = 1;" + chain(n, "float v$ = max(v@, @); if (v$ > 2) v$ *= v@;") + "}"
		},
		"functions": func(n int) string {
			return "void f0() {}" + chain(n, "void f$() { f@(); }") + fmt.Sprintf("void main() { f%d(); }", n)
		},
		"operators": func(n int) string { return "void main() { int x; x = x" + chain(n, " + x * @") + "; }" },
		"macros": func(n int) string {
			return "#define A0 1\n" + chain(n, "#define A$ A@\n") + fmt.Sprintf("void main() { A%d; }", n)
		},
		"members": func(n int) string {
			return "layout(binding = 0) buffer B {" + chain(n, "vec3 m@;") + "}; void main() {" + chain(n, "m@.x = 1;") + "}"
		},
		"specialization": func(n int) string {
			return "layout(constant_id = 0) const int c0 = 1;" + chain(n, "const int c$ = c@ + c@;") + "void main() {}"
		},
	} {
		allocated := func(n int) float64 {
			var before, after runtime.MemStats
			text := "#version 450\n" + source(n)
			runtime.ReadMemStats(&before)
			if module, found := compile(text, glsl.Options{}); module == nil {
				t.Fatalf("%s: %v", name, found)
			}
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		if ratio := allocated(5000) / allocated(500); ratio > 20 {
			t.Errorf("%s: ten times the source takes %.0f times the memory", name, ratio)
		}
	}
}
