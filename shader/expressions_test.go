package shader_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A numeric is a scalar type of GLSL.
type numeric struct {
	name, prefix string
	from         []string // the prefixes of types that convert to it implicitly
}

func (t numeric) float() bool { return t.prefix[0] == 'f' }

func (t numeric) vector(n int) string {
	if n == 1 {
		return t.name
	}
	return fmt.Sprint(t.prefix, "vec", n)
}

var single = numeric{"float", "f32", []string{"i8", "u16", "i32", "u32", "f16"}}

// The eight integers come first.
var numerics = []numeric{
	{"int8_t", "i8", nil},
	{"uint8_t", "u8", []string{"i8"}},
	{"int16_t", "i16", []string{"i8", "u8"}},
	{"uint16_t", "u16", []string{"i8", "u8", "i16"}},
	{"int", "i32", []string{"i8", "u8", "i16", "u16"}},
	{"uint", "u32", []string{"i8", "u8", "i16", "u16", "i32"}},
	{"int64_t", "i64", []string{"i8", "u16", "i32", "u32"}},
	{"uint64_t", "u64", []string{"i16", "i32", "u32", "i64"}},
	single,
	{"double", "f64", []string{"u8", "i32", "u32", "i64", "u64", "f32"}},
	{"float16_t", "f16", []string{"i8", "u8", "i16", "u16"}},
}

// A calculator writes expressions that mix every arithmetic type. Their leaves are the vectors i8x, f32y and so on.
type calculator struct {
	*rand.Rand
	types []numeric
}

func (c calculator) anyType() numeric { return c.types[c.IntN(len(c.types))] }

func (c calculator) swizzle(n int) (text string) {
	for _, i := range c.Perm(4)[:n] {
		text += "xyzw"[i : i+1]
	}
	return text
}

func (c calculator) variable(t numeric, n int) string {
	return t.prefix + string("xy"[c.IntN(2)]) + "." + c.swizzle(n)
}

// lesser returns t, or a type that converts to it implicitly.
func (c calculator) lesser(t numeric) numeric {
	if other := c.anyType(); slices.Contains(t.from, other.prefix) {
		return other
	}
	return t
}

// fill replaces each mark of a form: $X is of the given type, $L may be lesser or a scalar, $S is a scalar,
// $A is of any type, $I is of an integer type, $C is a condition and $T names the type.
func (c calculator) fill(form string, t numeric, n, depth int) string {
	parts := strings.Split(form, "$")
	for i, part := range parts[1:] {
		var text string
		switch part[0] {
		case 'X':
			text = c.value(t, n, depth)
		case 'L':
			text = c.value(c.lesser(t), []int{1, n}[c.IntN(2)], depth)
		case 'S':
			text = c.value(t, 1, depth)
		case 'A':
			text = c.value(c.anyType(), n, depth)
		case 'I':
			text = c.value(c.types[c.IntN(8)], n, depth)
		case 'C':
			conditions := []string{"$X < $L", "$L >= $X", "$X == $L", "!bool($X)", "$X > $X ^^ $X <= $X", "$X != $X && $X < $X"}
			text = "(" + c.fill(conditions[c.IntN(len(conditions))], c.anyType(), 1, depth) + ")"
		case 'T':
			text = t.vector(n)
		}
		parts[i+1] = text + part[1:]
	}
	return strings.Join(parts, "")
}

func (c calculator) value(t numeric, n, depth int) string {
	if depth == 0 || c.IntN(6) == 0 {
		return c.variable(t, n)
	}
	forms := []string{
		"($X + $L)", "($L - $X)", "($X * $L)", "($X - $X * $X + $X)", "(-$X)", "min($X, $S)", "max($X, $X)",
		"($C ? $X : $X)", "$T($I)", "$T($C)", "$T($S)", "($X * $T(3))",
	}
	if t.float() {
		forms = append(forms, "$T($A)", "($L / (abs($X) + $T(0.25)))", "floor($X)", "fract($X)", "roundEven($X)", "sqrt(abs($X))", "sign($X)",
			"step($S, $X)", "mix($X, $X, $S)", "$T(dot($X, $X))", "fma($X, $X, $X)",
			"mod($X, $T(-1.5))", "$T(distance($X, $X))", "reflect($X, $X)", "smoothstep($T(-4), $T(9), $X)", "inversesqrt(abs($X) + $T(1))")
		if t.name == "float" {
			forms = append(forms, "sin($X)", "tanh($X)", "exp2(fract($X))", "log(abs($X) + 1)", "atan($X, $X)", "pow(fract($X), $T(2.5))",
				"radians($X)", "degrees($X)")
		}
	} else {
		forms = append(forms, "($X & $L)", "($L | $X)", "($X ^ $X & $X | $X)", "(~$X)", "($X << ($I & 7))", "($X >> ($I & 7))",
			"($X / ($X & $T(30) | $T(1)))", "(($X & $T(127)) % ($X & $T(30) | $T(1)))", "$T(clamp("+single.vector(n)+"($A), 0, 99))")
	}
	if n > 1 {
		forms = append(forms, "mix($X, $X, lessThan($X, $X))", "$T(equal($X, $X))", fmt.Sprintf("$T($S, %s)", c.variable(c.types[c.IntN(8)], n-1)))
	}
	return c.fill(forms[c.IntN(len(forms))], t, n, depth-1)
}

const expressionsHead = "#version 450\n#extension GL_GOOGLE_include_directive : require\n#include \"language/common.glsl\"\nvoid main() {\n"

// randomExpressions returns a shader that reads its operands from a buffer, and assigns to them as it goes.
func randomExpressions(seed uint64) string {
	c, text := calculator{rand.New(rand.NewPCG(seed, 8)), numerics}, expressionsHead
	for _, t := range c.types {
		from := "(u64vec4(words()) << 32 | words())"
		if t.float() {
			from = "(reals())"
		}
		text += fmt.Sprintf("%s %sx = %[1]s%[3]s, %[2]sy = %[1]s%[3]s;\n", t.vector(4), t.prefix, from)
	}
	for range 60 {
		t, n := c.anyType(), 1+c.IntN(4)
		v := c.variable(t, n)
		forms := []string{c.value(t, n, 3), c.value(t, n, 3), v + " += $L", v + " -= $L", v + " = $X", v + "++", "--" + v}
		text += "put(" + c.fill(forms[c.IntN(len(forms))], t, n, 2) + ");\n"
	}
	return text + "}\n"
}

// randomConstants returns a shader whose operands are declared with the qualifier QUALIFIER, which may be const.
// It has no f16, whose constants round toward zero.
func randomConstants(seed uint64) string {
	c, text := calculator{rand.New(rand.NewPCG(seed, 9)), numerics[:10]}, expressionsHead
	for _, t := range c.types {
		for _, name := range []string{"x", "y"} {
			literals := make([]string, 4)
			for i := range literals {
				if literals[i] = fmt.Sprint(c.Uint64()>>c.IntN(64), "ul"); t.float() {
					literals[i] = fmt.Sprintf("%.17flf", 9*c.NormFloat64())
				}
			}
			text += fmt.Sprintf("QUALIFIER %s %s%s = %[1]s(%[4]s);\n", t.vector(4), t.prefix, name, strings.Join(literals, ", "))
		}
	}
	for range 60 {
		text += "put(" + c.value(c.anyType(), 1+c.IntN(4), 3) + ");\n"
	}
	return text + "}\n"
}
