// Package mathnames gives the math built-ins by their OpenCL names, for callers that choose one at run time.
package mathnames

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// An Operand is an argument or a result. It is passed as a code, or as an int32 in the low bits.
// An integer result has its sign extended.
type Operand struct {
	Name    string
	Integer bool
}

// Arguments holds as many arguments as a function takes.
type Arguments [3]uint64

// Results holds the value that a function returns, and then any that OpenCL stores through a pointer.
type Results [2]uint64

// A Function is one built-in.
type Function struct {
	Name               string
	Arguments, Results []Operand
	Rounding           narrow.Rounding // see Rounded

	narrow bool
	eval   func(f soft.Format, a Arguments) Results
}

// Eval applies the function in a format that it accepts.
func (fn Function) Eval(f narrow.Format, a Arguments) Results { return fn.eval(soft.Format(f), a) }

// Accepts returns an error if the function has no correctly rounded form in f.
func (fn Function) Accepts(f narrow.Format) error {
	isBuiltIn := slices.Contains(narrow.Formats(), f)
	switch {
	case fn.narrow && !isBuiltIn:
		return fmt.Errorf("%s has been shown to round correctly only in the built-in formats, and not in %v", fn.Name, f)
	case !isBuiltIn && !soft.Format(f).FitsFloat32():
		return fmt.Errorf("%s takes a custom format only if f32 holds all its values, and it does not hold those of %v", fn.Name, f)
	case fn.narrow && f.Width() > mathfn.MaxWidth:
		return fmt.Errorf("%s is for formats of up to %d bits, such as f16, bf16 and e4m3fn; %v has %d",
			fn.Name, mathfn.MaxWidth, f, f.Width())
	}
	return nil
}

// Names returns the names of the functions, sorted.
func Names() []string {
	var names []string
	for _, fn := range functions() {
		names = append(names, fn.Name)
	}
	slices.Sort(names)
	return names
}

// aliases are the spellings of package nmath and some of numpy's, where they are not OpenCL's.
var aliases = map[string]string{
	"abs": "fabs", "compare": "totalorder", "dim": "fdim", "divide": "div", "gamma": "tgamma", "lgammar": "lgamma_r",
	"mod": "fmod", "multiply": "mul", "negative": "neg", "reciprocal": "recip", "roundtoeven": "rint", "subtract": "sub",
	"gelutanh": "gelu_tanh", "swish": "silu", "power": "pow", "equal": "isequal", "notequal": "isnotequal", "less": "isless", "lessequal": "islessequal",
	"greater": "isgreater", "greaterequal": "isgreaterequal", "lessgreater": "islessgreater",
	"ordered": "isordered", "unordered": "isunordered",
	"arccos": "acos", "arccosh": "acosh", "arcsin": "asin", "arcsinh": "asinh",
	"arctan": "atan", "arctanh": "atanh", "arctan2": "atan2",
}

// Lookup returns the function with the given name, in any case.
func Lookup(name string) (Function, error) {
	lower := strings.ToLower(name)
	for _, fn := range functions() {
		if fn.Name == lower || fn.Name == aliases[lower] {
			return fn, nil
		}
	}
	return Function{}, UnknownError(name)
}

// An UnknownError is a name that no function has. Its message ends with the names that would work.
type UnknownError string

func (e UnknownError) Error() string {
	return fmt.Sprintf("unknown function %.40q; %s %s", string(e), hint(strings.ToLower(string(e))), strings.Join(Names(), ", "))
}

func hint(name string) string {
	if strings.HasPrefix(name, "half_") || strings.HasPrefix(name, "native_") {
		return "OpenCL's half_ and native_ forms have no one right result, so leave the prefix out. The functions are"
	}
	near := slices.DeleteFunc(Names(), func(known string) bool { return levenshtein.ComputeDistance(name, known) > 1 })
	if len(near) == 0 {
		return "the functions are"
	}
	return "did you mean " + strings.Join(near, " or ") + "? The functions are"
}
