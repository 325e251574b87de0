package constant

import (
	"math"
	"math/bits"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Call evaluates a built-in function whose result has type t. It reports false for one that is left to run time.
func (f *Folder) Call(name string, t *types.Type, args []Value) (Value, bool) {
	if op, ok := comparisons[name]; ok {
		return f.componentwise(op, t, args[0], args[1]), true
	}
	if v, ok := f.geometric(name, t, args); ok {
		return v, true
	}
	if v, ok := packing(name, t, args[0]); ok {
		return v, true
	}
	ok := true
	scalars := make([]Value, len(args))
	v := Build(t, func(i int) (v Value) {
		for j, arg := range args {
			if ok = ok && (arg.Type.IsScalar() || arg.Type.Scalars == t.Scalars); ok {
				scalars[j] = arg.Component(i)
			}
		}
		if ok {
			v, ok = f.callScalar(name, t.Scalar(), scalars)
		}
		return v
	})
	return v, ok
}

var comparisons = map[string]string{
	"equal": "==", "notEqual": "!=", "lessThan": "<", "lessThanEqual": "<=", "greaterThan": ">", "greaterThanEqual": ">=",
	"matrixCompMult": "*",
}

var ofOneFloat = map[string]func(float64) float64{
	"sqrt": math.Sqrt, "abs": math.Abs,
	"floor": math.Floor, "ceil": math.Ceil, "trunc": math.Trunc, "round": math.RoundToEven, "roundEven": math.RoundToEven,
	"fract": func(x float64) float64 { return x - math.Floor(x) },
}

func choose(first bool, x, y Value) Value {
	if first {
		return x
	}
	return y
}

func minimum(x, y Value) Value       { return choose(less(y, x), y, x) }
func maximum(x, y Value) Value       { return choose(less(x, y), y, x) }
func clamp(x, low, high Value) Value { return minimum(maximum(x, low), high) }

// callScalar evaluates one component of a function that treats them all alike.
func (f *Folder) callScalar(name string, t *types.Type, a []Value) (Value, bool) {
	x := a[0]
	zero, one := FromInt(x.Type, 0), FromInt(x.Type, 1)
	switch {
	case name == "min":
		return minimum(x, a[1]), true
	case name == "max":
		return maximum(x, a[1]), true
	case name == "clamp":
		return clamp(x, a[1], a[2]), true
	case name == "sign":
		return choose(less(x, zero), Unary("-", one), choose(less(zero, x), one, x)), true
	case name == "not":
		return Unary("!", x), true
	case name == "mix" && a[2].Type == types.Bool:
		return choose(a[2].Bits == 0, x, a[1]), true
	case x.Type.IsInteger():
		return callInteger(name, t, a)
	case len(a) == 1 && ofOneFloat[name] != nil:
		return rounded(t, ofOneFloat[name](x.Float())), true
	}
	switch name {
	case "isnan":
		return FromBool(math.IsNaN(x.Float())), true
	case "isinf":
		return FromBool(math.IsInf(x.Float(), 0)), true
	case "radians":
		return f.scalar("*", x, rounded(t, math.Pi/180)), true
	case "degrees":
		return f.scalar("*", x, rounded(t, 180/math.Pi)), true
	case "ldexp":
		return rounded(t, math.Ldexp(x.Float(), int(max(-4096, min(a[1].Int(), 4096))))), true
	case "mod":
		rest, y := math.Mod(x.Float(), a[1].Float()), a[1].Float()
		if rest != 0 && (rest < 0) != (y < 0) {
			rest += y
		}
		return rounded(t, math.Copysign(rest, y)), true
	case "step":
		return choose(less(a[1], x), zero, one), true
	case "mix":
		return f.scalar("+", f.scalar("*", x, f.scalar("-", one, a[2])), f.scalar("*", a[1], a[2])), true
	case "smoothstep":
		s := clamp(f.scalar("/", f.scalar("-", a[2], x), f.scalar("-", a[1], x)), zero, one)
		return f.scalar("*", f.scalar("*", s, s), f.scalar("-", FromInt(t, 3), f.scalar("+", s, s))), true
	case "fma":
		if t == types.Double {
			return rounded(t, math.FMA(x.Float(), a[1].Float(), a[2].Float())), true
		}
		return rounded(t, soft.FusedToOdd(x.Float(), a[1].Float(), a[2].Float())), true
	}
	return transcendental(name, t, a)
}

func callInteger(name string, t *types.Type, a []Value) (Value, bool) {
	x, spare := a[0], 64-a[0].Type.Bits
	var result uint64
	switch name {
	case "abs":
		result = uint64(max(x.Int(), -x.Int()))
	case "bitCount":
		result = uint64(bits.OnesCount64(x.Bits << spare))
	case "bitfieldReverse":
		result = bits.Reverse64(x.Bits) >> spare
	case "findLSB":
		result = uint64(bits.Len64(x.Bits&-x.Bits) - 1)
	case "findMSB":
		result = uint64(bits.Len64(x.Bits^uint64(x.Int()>>63)) - 1)
	case "bitfieldExtract":
		above := 64 - a[2].Bits
		if result = x.Bits >> a[1].Bits << above; t.Kind == types.KindInt {
			return FromBits(t, uint64(int64(result)>>above)), true
		}
		result >>= above
	case "bitfieldInsert":
		mask := (uint64(1)<<a[3].Bits - 1) << a[2].Bits
		result = x.Bits&^mask | a[1].Bits<<a[2].Bits&mask
	default:
		return Value{}, false
	}
	return FromBits(t, result), true
}

func (f *Folder) dot(x, y Value) Value {
	sum := f.scalar("*", x.Component(0), y.Component(0))
	for i := 1; i < len(x.Elems); i++ {
		sum = f.scalar("+", sum, f.scalar("*", x.Elems[i], y.Elems[i]))
	}
	return sum
}

func (f *Folder) length(x Value) Value {
	return rounded(x.Type.Scalar(), math.Sqrt(f.dot(x, x).Float()))
}

// geometric evaluates a function of whole vectors or matrices.
func (f *Folder) geometric(name string, t *types.Type, a []Value) (Value, bool) {
	x, scalar := a[0], t.Scalar()
	switch name {
	case "any", "all":
		for _, c := range x.Elems {
			if (c.Bits != 0) == (name == "any") {
				return c, true
			}
		}
		return FromBool(name == "all"), true
	case "dot":
		return f.dot(x, a[1]), !t.Has(types.HasNarrow) // the device chooses the precision of bfloat16's
	case "length":
		return f.length(x), true
	case "distance":
		return f.length(f.componentwise("-", x.Type, x, a[1])), true
	case "normalize":
		return f.componentwise("/", t, x, f.length(x)), true
	case "cross":
		return Build(t, func(i int) Value {
			j, k := (i+1)%3, (i+2)%3
			return f.scalar("-", f.scalar("*", x.Elems[j], a[1].Elems[k]), f.scalar("*", x.Elems[k], a[1].Elems[j]))
		}), true
	case "faceforward":
		return choose(f.dot(a[2], a[1]).Float() < 0, x, Unary("-", x)), true
	case "reflect":
		d := f.dot(a[1], x)
		return f.componentwise("-", t, x, f.componentwise("*", t, f.scalar("+", d, d), a[1])), true
	case "refract":
		d, eta, one := f.dot(a[1], x), a[2], FromInt(scalar, 1)
		k := f.scalar("-", one, f.scalar("*", f.scalar("*", eta, eta), f.scalar("-", one, f.scalar("*", d, d))))
		if k.Float() < 0 {
			return Build(t, func(int) Value { return FromInt(scalar, 0) }), true
		}
		along := f.scalar("+", f.scalar("*", eta, d), rounded(scalar, math.Sqrt(k.Float())))
		return f.componentwise("-", t, f.componentwise("*", t, eta, x), f.componentwise("*", t, along, a[1])), true
	case "transpose":
		return Build(t, func(i int) Value { return x.Elems[i%len(x.Elems)].Elems[i/len(x.Elems)] }), true
	case "outerProduct":
		return Build(t, func(i int) Value { return f.scalar("*", x.Elems[i%len(x.Elems)], a[1].Elems[i/len(x.Elems)]) }), true
	case "determinant":
		return f.determinant(x, 0, 0), true
	case "inverse":
		n, whole := len(x.Elems), f.determinant(x, 0, 0)
		return Build(t, func(i int) Value {
			minor := f.determinant(x, 1<<(i%n), 1<<(i/n))
			return f.scalar("/", choose((i%n+i/n)%2 == 0, minor, Unary("-", minor)), whole)
		}), true
	}
	return Value{}, false
}

// determinant leaves out the columns and rows whose bits are set.
func (f *Folder) determinant(m Value, columns, rows uint) Value {
	column := bits.TrailingZeros(^columns)
	if column >= len(m.Elems) {
		return FromInt(m.Type.Scalar(), 1)
	}
	sum, op := FromInt(m.Type.Scalar(), 0), "+"
	for row, x := range m.Elems[column].Elems {
		if rows>>row&1 == 0 {
			sum = f.scalar(op, sum, f.scalar("*", x, f.determinant(m, columns|1<<column, rows|1<<row)))
			op = map[string]string{"+": "-", "-": "+"}[op]
		}
	}
	return sum
}

// packed gives the type of the parts that a pack or unpack function keeps in a uint.
var packed = map[string]*types.Type{
	"packHalf2x16": types.Half, "packUnorm2x16": types.Uint16, "packSnorm2x16": types.Int16,
	"packUnorm4x8": types.Uint8, "packSnorm4x8": types.Int8,
}

func packing(name string, t *types.Type, x Value) (Value, bool) {
	if name == "packDouble2x32" || name == "unpackDouble2x32" {
		return Cast(x, t), true
	}
	part, unpack := packed[name], t.Kind == types.KindVector
	if unpack {
		part = packed[name[min(len("un"), len(name)):]]
	}
	if part == nil {
		return Value{}, false
	}
	parts, low, scale := types.Vector(part, 32/part.Bits), 0.0, math.Ldexp(1, part.Bits)-1
	if part.Kind == types.KindInt {
		low, scale = -1, math.Floor(scale/2)
	}
	if unpack {
		x = Cast(x, parts)
		return Build(t, func(i int) Value {
			if part == types.Half {
				return rounded(types.Float, x.Elems[i].Float())
			}
			return rounded(types.Float, max(low, float64(x.Elems[i].Int())/scale))
		}), true
	}
	return Cast(Build(parts, func(i int) Value {
		c := x.Elems[i].Float()
		switch {
		case part == types.Half:
			return rounded(part, c)
		case c != c:
			return FromInt(part, 0)
		}
		return FromInt(part, int(math.RoundToEven(rounded(types.Float, max(low, min(c, 1))*scale).Float())))
	}), t), true
}
