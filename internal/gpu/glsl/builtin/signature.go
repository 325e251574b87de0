package builtin

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// A Form says how a call becomes instructions.
type Form uint8

// The forms.
const (
	Core       Form = iota // one instruction, of the arguments
	Extended               // one of GLSL.std.450
	Pair                   // an instruction that gives two results, of which the last or both go to out parameters
	Select                 // mix with a bool
	Dot                    // of floats, scalars included
	IntegerDot             // the code depends on both arguments
	FindBit                // SPIR-V has it only for 32 bits
	Reverse                // the same
	ByColumn               // one instruction for each column of matrices
	Subgroup               // the scope, Operands, then the arguments
	QuadSwap               // the scope, the argument, then Operands as a constant
	Barrier                // Operands are the scopes and semantics, if no arguments give them
	Atomic
	Saturate
	MarkNonUniform
	CoopLoad
	CoopStore
	CoopMulAdd
	Image // the first argument is an image, and the code depends on what that holds
	Print
)

// A Function is a family of overloads.
//
// Its signatures are separated by semicolons. A type in one is a scalar and a shape. The scalar is the name of a
// type; or T, which stands for each of Over in turn; or S or U, the signed or unsigned integer as wide as T.
//
//	T      a scalar             T:3    a vector of that length
//	T*     a scalar or vector   T:N    a vector of any length from 2 to 4
//	T+     a vector             T:CR   a matrix of C columns and R rows
//
// Within a signature * and + are one shape, and each letter is one number. A parameter may be marked "out", "memory"
// (a place in a buffer or shared), "const" (an integer constant) or "cluster" (a constant power of two).
type Function struct {
	Name       string
	Signatures string // if empty, the checker knows the rules
	Over       []*types.Type
	OverLong   []*types.Type // if not nil, takes the place of Over for long vectors
	Form       Form
	Code       Code
	Operands   []uint32
	Spread     bool // a scalar argument stands for every component
	Extension  string
	Capability spirv.Capability // or 0

	parsed [][]pattern // the result first
}

// A Code is an opcode or an instruction of GLSL.std.450, for each kind of component of the first argument.
type Code struct{ Float, Int, Uint, Bool uint32 }

// For returns the code for operands of type t.
func (c Code) For(t *types.Type) uint32 {
	switch t.Scalar().Kind {
	case types.KindInt:
		return c.Int
	case types.KindUint:
		return c.Uint
	case types.KindBool:
		return c.Bool
	}
	return c.Float
}

// Op is For, of a Code that holds opcodes.
func (c Code) Op(t *types.Type) spirv.Op { return spirv.Op(c.For(t)) }

type pattern struct {
	mark, scalar, shape string
}

// Lookup returns the functions with a name.
func Lookup(name string) []*Function { return byName()[name] }

var byName = sync.OnceValue(func() map[string][]*Function {
	m := map[string][]*Function{}
	for _, f := range slices.Concat(mathFunctions(), bitFunctions(), subgroupFunctions(), memoryFunctions(), imageFunctions()) {
		for signature := range strings.SplitSeq(f.Signatures, ";") {
			var patterns []pattern
			for _, text := range strings.FieldsFunc(signature, func(r rune) bool { return strings.ContainsRune("(,)", r) }) {
				patterns = append(patterns, parsePattern(strings.TrimSpace(text)))
			}
			f.parsed = append(f.parsed, patterns)
		}
		for name := range strings.FieldsSeq(f.Name) {
			named := f
			named.Name = name
			m[name] = append(m[name], &named)
		}
	}
	return m
})

func parsePattern(text string) (p pattern) {
	if mark, rest, ok := strings.Cut(text, " "); ok {
		p.mark, text = mark, rest
	}
	p.scalar = text
	if i := strings.IndexAny(text, "*+:"); i >= 0 {
		p.scalar, p.shape = text[:i], strings.TrimPrefix(text[i:], ":")
	}
	return p
}

// An Overload is one signature of a function, with every type known.
type Overload struct {
	*Function
	Result *types.Type
	Params []Param
}

// A Param is a parameter of an overload.
type Param struct {
	Type *types.Type
	Mark string
}

// Overloads returns those of f that arguments of the given types could call.
func (f *Function) Overloads(args []*types.Type) (list []Overload) {
	over := f.Over
	if over == nil {
		over = []*types.Type{types.Void}
	}
	long := slices.ContainsFunc(args, func(t *types.Type) bool { return t.Long })
	if long && f.OverLong != nil {
		over = f.OverLong
	}
	for _, patterns := range f.parsed {
		if len(patterns) != len(args)+1 {
			continue
		}
		for _, t := range over {
			if o, ok := (&binding{t: t, long: long}).match(patterns, args); ok {
				o.Function = f
				list = append(list, o)
			}
		}
	}
	return list
}

// A binding gives the letters of a signature their meanings.
type binding struct {
	t, shape *types.Type
	sizes    [26]int
	long     bool // with a long vector among the arguments, none converts to T
}

func (b *binding) match(patterns []pattern, args []*types.Type) (o Overload, ok bool) {
	for i, arg := range args {
		p := patterns[i+1]
		if !b.learn(p.shape, arg) {
			return o, false
		}
		param := b.typeOf(p)
		switch {
		case p.mark == "memory" || b.long && p.scalar == "T" || p.mark == "out" && p.scalar == "int16_t":
			ok = types.Equal(arg, param)
		case p.mark == "out":
			ok = types.Converts(param, arg)
		default:
			ok = types.Converts(arg, param)
		}
		if !ok {
			return o, false
		}
		o.Params = append(o.Params, Param{param, p.mark})
	}
	o.Result = b.typeOf(patterns[0])
	return o, true
}

// learn binds what is still open in a shape, and reports whether the argument is of the right kind for it.
func (b *binding) learn(shape string, arg *types.Type) bool {
	switch {
	case shape == "*" || shape == "+":
		if b.shape == nil {
			b.shape = arg
		}
		return arg.Kind == types.KindVector || shape == "*" && arg.IsScalar()
	case shape == "" || shape[0] <= '9':
		return true
	case len(shape) == 1 && arg.Kind != types.KindVector || len(shape) == 2 && arg.Kind != types.KindMatrix:
		return false
	}
	for _, letter := range shape {
		if arg.Len.N < 2 || arg.Len.N > 4 {
			return false
		}
		if b.sizes[letter-'A'] == 0 {
			b.sizes[letter-'A'] = arg.Len.N
		}
		arg = arg.Elem
	}
	return true
}

func (b *binding) typeOf(p pattern) *types.Type {
	scalar := b.t
	switch p.scalar {
	case "T":
	case "S":
		scalar = types.Integer(types.KindInt, b.t.Bits)
	case "U":
		scalar = types.Integer(types.KindUint, b.t.Bits)
	default:
		scalar = TypeNamed(p.scalar).Type
	}
	switch {
	case p.shape == "":
		return scalar
	case p.shape == "*" || p.shape == "+":
		return b.shape.With(scalar)
	case p.shape[0] <= '9':
		n, _ := strconv.Atoi(p.shape)
		return types.Vector(scalar, n)
	case len(p.shape) == 1:
		return types.Vector(scalar, b.sizes[p.shape[0]-'A'])
	}
	return types.Matrix(scalar, b.sizes[p.shape[0]-'A'], b.sizes[p.shape[1]-'A'])
}
