package preprocess_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/preprocess"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

var files = map[string]string{
	"src/near.glsl": "near", "lib/near.glsl": "far", "lib/outer.glsl": `#include "sub/inner.glsl"`, "lib/sub/inner.glsl": "\ufeffinner\r\n",
	"src/once.glsl": "#pragma once\nonce",
}

func tokens(t *testing.T, source string) []token.Token {
	t.Helper()
	var unit *token.Unit
	log := &token.Log{}
	found := log.Run(func() {
		unit = preprocess.Source("src/a.comp", []byte("#version 450\n"+source), preprocess.Options{
			Defines: map[string]string{"GIVEN": "4 + 4", "TWICE(x)": "x x"}, IncludeDirs: []string{"lib"},
			ReadFile: func(path string) ([]byte, error) {
				if text, ok := files[filepath.ToSlash(path)]; ok {
					return []byte(text), nil
				}
				return nil, fs.ErrNotExist
			},
		}, log)
	})
	if found != nil {
		t.Fatalf("%q: %v", source, found)
	}
	tokens := make([]token.Token, unit.Tokens.Len()-1)
	for i := range tokens {
		tokens[i] = *unit.Tokens.At(i)
	}
	return tokens
}

// The results follow the rules of C++, to which GLSL refers.
func TestExpansion(t *testing.T) {
	for _, c := range [][2]string{
		{"a+++b<<=1.e+3f.x 0xe+1", "a ++ + b <<= 1.e+3f . x 0xe + 1"},
		{"ab\\\ncd // e \\\n f\ng /* h\n */ i", "abcd g i"},
		{"GIVEN TWICE(GIVEN)", "4 + 4 4 + 4 4 + 4"},
		{"#define A A B\n#define B A\nA", "A A"},
		{"#define F(x) [x]\nF F\n((a, b)) F()", "F [ ( a , b ) ] [ ]"},
		{"#define F(x) [x]\nF(F(1))", "[ [ 1 ] ]"},
		{"#define F (x)\nF(1)", "( x ) ( 1 )"},
		{"#define F(x) x + 1\n#define G F\nG(2)", "2 + 1"},
		{"#define I(x) x\n#define A I(A)\nI(A)", "A"},
		{"#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)", "2 * 9 * g"},
		{"#define N 4\n#define P(a, b) a ## b\n#define Q(a, b) P(a, b)\nP(vec, N) Q(vec, N) P(, x) P(x, ) P(N, )", "vecN vec4 x x 4"},
		{"#define P(a, b, c) k a ## b ## c\nP(, , z) P(x y, , z)", "k z k x yz"},
		{"#define A 1\n#undef A\nA", "A"},
		{"#if defined GIVEN && !defined(X) && GIVEN * 2 == 12 && X == 0\na\n#else\nb\n#endif", "a"},
		{"#define HAS defined(GIVEN)\n#if HAS\na\n#endif", "a"},
		{"#if 0\n#if 1\na\n#else\nb\n#endif\n#elif 1 << 3 > 010 - 1\nc\n#elif 1\nd\n#endif", "c"},
		{"#ifdef GL_EXT_bfloat16\n__VERSION__ VULKAN\n#endif\n#ifndef GL_NV_gpu_shader5\n__LINE__\n#endif", "450 100 6"},
		{"#line 20 3\n__LINE__ __FILE__", "20 3"},
		{"#include \"near.glsl\"\n#include <near.glsl>\n#include \"outer.glsl\"", "near far inner"},
		{"#define NAME \"once.glsl\"\n#include NAME\n#include \"./once.glsl\"", "once"},
	} {
		var got []string
		for _, token := range tokens(t, c[0]) {
			got = append(got, token.Text)
		}
		if strings.Join(got, " ") != c[1] {
			t.Errorf("%q gives %q, want %q", c[0], got, c[1])
		}
	}
}

func TestPositions(t *testing.T) {
	var got []string
	for _, token := range tokens(t, "a \\\r\n  b /* é\r\né */ c\r#define M(x) m x\n M(\n d)\n#include <near.glsl>\n#line 9 \"other\"\n\te") {
		_, column := token.Source()
		got = append(got, fmt.Sprintf("%s@%s:%d:%d", token.Text, filepath.Base(token.File.Name), token.Line, column))
	}
	const want = "a@a.comp:2:1 b@a.comp:3:3 c@a.comp:4:6 m@a.comp:6:2 d@a.comp:7:2 far@near.glsl:1:1 e@other:9:2"
	if strings.Join(got, " ") != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
