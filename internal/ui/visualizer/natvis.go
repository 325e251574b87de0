package visualizer

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/template"
)

func natvis(types []Type) (string, error) {
	functions := template.FuncMap{"intrinsics": intrinsics, "lanes": lanes}
	page, err := template.New("natvis.tmpl").Delims("[[", "]]").Funcs(functions).ParseFS(sources, "natvis.tmpl")
	if err != nil {
		return "", err
	}
	var b strings.Builder
	err = page.Execute(&b, types)
	return b.String(), err
}

// A lane is one code of a type. Those of a packed type are told apart by an argument to each intrinsic.
type lane struct {
	Index, View    string // empty if the type holds one code
	HasInf, HasNaN bool
}

// InView returns l for a display string that shows only in a view of its own, which the type's summary refers to.
func (l lane) InView() lane {
	l.View = "lane" + l.Index
	return l
}

func lanes(t Type) []lane {
	list := make([]lane, t.Count)
	for i := range list {
		list[i] = lane{HasInf: t.Format.HasInf(), HasNaN: t.Format.HasNaN()}
		if t.Count > 1 {
			list[i].Index = strconv.Itoa(i)
		}
	}
	return list
}

type intrinsic struct{ Name, Expression string }

// intrinsics returns the C++ expressions that take a code of t apart, each after those it calls.
func intrinsics(t Type) (list []intrinsic) {
	f := describe(t.Format)
	define := func(name, expression string, args ...any) {
		expression = fmt.Sprintf(expression, args...)
		if t.Count > 1 {
			expression = strings.ReplaceAll(expression, "()", "(_lane)")
		}
		list = append(list, intrinsic{name, expression})
	}
	define("_code", "(unsigned int)(%s & %#x)", shiftedWord(t), f.SignBit|f.Magnitudes)
	define("_magnitude", "_code() & %#x", f.Magnitudes)
	define("_biased_exponent", "(int)(_magnitude() >> %d)", f.FractionBits)
	define("_fraction", "(int)(_code() & %#x)", 1<<f.FractionBits-1)
	if f.NaNIsNegativeZero {
		define("_is_nan", "_code() == %#x", f.SignBit)
		define("_negative", "_code() > %#x", f.SignBit)
	} else {
		define("_is_nan", "_magnitude() > %#x", max(f.MaxFinite, f.Inf))
		define("_negative", "(_code() & %#x) != 0", f.SignBit)
	}
	define("_is_finite", "_magnitude() <= %#x && !_is_nan()", f.MaxFinite)
	hidden := 1 << f.FractionBits
	if f.TwosComplement {
		define("_is_normal", "_code() != 0")
		define("_exponent", "%d", f.MinExponent)
		define("_significand", "(_negative() ? %#x - _magnitude() : _magnitude()) / %d.0", f.SignBit, hidden)
	} else {
		define("_is_normal", "_is_finite() && _magnitude() >= %#x", f.MinNormal)
		define("_exponent", "_is_normal() ? _biased_exponent() - %d : %d", f.Bias, f.MinExponent)
		define("_significand", "(_is_normal() ? 1 : 0) + _fraction() / %d.0", hidden)
	}
	// Natvis can call no library, so the power of two is built from the bits of the exponent.
	define("_doublings", "_exponent() + %d", -f.MinExponent)
	power := strconv.FormatFloat(math.Ldexp(1, f.MinExponent), 'e', -1, 64)
	for bit := range f.ExponentBits {
		power += fmt.Sprintf(" * ((_doublings() & %d) ? %.1f : 1.0)", 1<<bit, math.Ldexp(1, 1<<bit))
	}
	define("_value", "(_negative() ? -1.0 : 1.0) * _significand() * %s", power)
	return list
}

// shiftedWord returns an integer expression whose lowest bits are the code.
func shiftedWord(t Type) string {
	word := t.Field
	if word == "" {
		word = "*(unsigned " + map[int]string{1: "char", 2: "short", 4: "int", 8: "long long"}[t.size()] + "*)this"
	}
	if t.Count > 1 {
		word = fmt.Sprintf("(%s >> (%d * _lane))", word, t.stride())
	}
	if unused := padding(t.Format); unused > 0 {
		word = fmt.Sprintf("(%s >> %d)", word, unused)
	}
	return word
}
