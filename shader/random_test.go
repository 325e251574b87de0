package shader_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// An author writes shaders whose every result is defined.
type author struct {
	*rand.Rand
	functions int // that may be called
	loops     int // that have been named
}

// A scope is what the statement being written is inside.
type scope struct {
	depth          int
	inLoop, inMain bool
	uniform        bool // all of the workgroup gets here
}

func randomProgram(seed uint64) string {
	a := &author{Rand: rand.New(rand.NewPCG(seed, 7))}
	size := []int{1, 7, 16, 24, 40, 64, 100}[a.IntN(7)]
	text := fmt.Sprintf(`#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = %d) in;
#include "words.glsl"
shared uint board[%[1]d];
uint list[4] = {1, 2, 3, 4};
`, size)
	for range 2 {
		text += fmt.Sprintf("uint f%d(inout uint a, uint b) {\nuint c = 5, d = gl_WorkGroupID.x;\nuint64_t w = a;\n%sreturn %s;\n}\n",
			a.functions, a.block(scope{depth: 2}), a.value(2))
		a.functions++
	}
	body := ""
	for range 3 {
		body += a.block(scope{depth: 3, inMain: true, uniform: true}) + "put(a), put(b), put(c), put(d), put(uint(w >> 13)), put(list[a % 4]);\n"
	}
	return text + "void main() {\nuint a = word(0), b = word(1), c = source[3], d = gl_WorkGroupID.y;\nuint64_t w = word(2);\n" + body + "}\n"
}

func (a *author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a *author) variable() string { return a.pick("a", "b", "c", "d") }

func (a *author) value(depth int) string {
	if depth == 0 || a.IntN(5) == 0 {
		return a.pick(a.variable(), a.variable(), a.variable(), fmt.Sprintf("%du", a.Uint32()>>a.IntN(32)), "uint(w >> 17)")
	}
	return strings.NewReplacer("X", a.value(depth-1), "Y", a.value(depth-1), "Z", a.variable()).Replace(a.pick(
		"(X + Y)", "(X - Y)", "(X * Y)", "(X ^ Y)", "(X | Y & Z)", "(X >> (Y & 31))", "(X << (Y & 7))", "(X / (Y | 1))", "(X % (Y | 1))",
		"uint(int(X) >> (Y & 31))", "min(X, Y)", "uint(max(int(X), int(Y)))", "(X % 3 == 0 ? Y : Z)", "list[X % 4]", "word(X % 8)",
		"uint(int8_t(X) * int8_t(Y))", "uint(uint16_t(X) - uint16_t(Y))", "uvec3(X, Y, 9)[Z % 3]", "uint(float(X % 999) * 0.25)"))
}

func (a *author) condition() string {
	return strings.NewReplacer("X", a.value(1), "Y", a.value(1)).Replace(a.pick(
		"X % 2 == 0", "X % 5 == 1", "X < Y", "int(X) >= int(Y)", "X % 3 != 0 && word(Y % 8) % 2 == 0", "X % 7 == 0 || list[Y % 4] % 4 == 0"))
}

func (a *author) block(s scope) (text string) {
	for range 2 + a.IntN(3) {
		text += a.statement(s) + "\n"
	}
	return text
}

func (a *author) statement(s scope) string {
	inner := scope{depth: s.depth - 1, inLoop: s.inLoop, inMain: s.inMain}
	looped := scope{depth: s.depth - 1, inLoop: true, inMain: s.inMain}
	a.loops++
	i, v := fmt.Sprint("i", a.loops), a.variable()
	switch kind := a.IntN(15); {
	case kind == 0 && s.depth > 0:
		return fmt.Sprintf("if (%s) {\n%s}", a.condition(), a.block(inner))
	case kind == 1 && s.depth > 0:
		return fmt.Sprintf("if (%s) {\n%s} else {\n%s}", a.condition(), a.block(inner), a.block(inner))
	case kind == 2 && s.depth > 0:
		return fmt.Sprintf("for (uint %s = 0; %[1]s < %s %% 5; %[1]s++) {\n%[3]s += %[1]s;\n%[4]s}", i, a.value(1), v, a.block(looped))
	case kind == 3 && s.depth > 0:
		return fmt.Sprintf("uint %s = 0;\ndo {\n%s} while (++%[1]s < 4 && (%[3]s));\n%[4]s ^= %[1]s;", i, a.block(looped), a.condition(), v)
	case kind == 4 && s.depth > 0:
		// Which invocations are together in a case that is fallen into is not defined, so such a case is plain.
		return fmt.Sprintf("switch (%s %% 5) {\ncase 0:\n%s++;\ncase 3:\n%[2]s *= 3;\nbreak;\ncase 1: {\n%[3]s}\nbreak;\ndefault: {\n%[4]s}\n}",
			a.value(1), v, a.block(inner), a.block(inner))
	case kind == 5 && s.inLoop:
		return fmt.Sprintf("if (%s) { %s += 7; %s; }", a.condition(), v, a.pick("break", "continue"))
	case kind == 6 && !s.inMain:
		return fmt.Sprintf("if (%s) return %s;", a.condition(), a.value(1))
	case kind == 7 && a.functions > 0:
		return fmt.Sprintf("{ uint t = f%d(%s, %s); %s += t; }", a.IntN(a.functions), a.variable(), a.value(1), v)
	case kind == 8:
		return fmt.Sprintf("list[%s %% 4] = %s;", a.value(1), a.value(2))
	case kind == 9:
		return fmt.Sprintf("{ uint t = %s; %[1]s = %s; %[2]s = t; w = w * 77777 + t; }", v, a.variable())
	case kind == 10 && s.inMain && !s.inLoop:
		return v + " += " + fmt.Sprintf(a.pick("subgroupAdd(%s)", "subgroupExclusiveXor(%s)", "subgroupBroadcastFirst(%s)",
			"subgroupBallot(%s %% 2 == 0).x"), a.value(1)) + ";"
	case kind >= 11 && kind <= 12 && s.uniform:
		return fmt.Sprintf("board[gl_LocalInvocationIndex] = %s;\nbarrier();\n%s ^= board[%s %% board.length()];\nbarrier();", a.value(1), v, a.value(1))
	}
	return fmt.Sprintf("%s = %s;", v, a.value(3))
}
