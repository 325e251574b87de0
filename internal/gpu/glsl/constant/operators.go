package constant

import (
	"math"
	"math/big"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
)

// Unary applies -, ! or ~.
func Unary(op string, x Value) Value {
	return Build(x.Type, func(i int) Value {
		switch c := x.Component(i); {
		case op == "!":
			return FromBool(c.Bits == 0)
		case op == "~":
			return FromBits(c.Type, ^c.Bits)
		case c.Type.Kind == types.KindFloat:
			return FromBits(c.Type, c.Bits^1<<(c.Type.Bits-1))
		default:
			return FromBits(c.Type, -c.Bits)
		}
	})
}

// Binary applies an operator whose result has type t.
func (f *Folder) Binary(op string, t *types.Type, x, y Value) Value {
	switch {
	case op == "==" || op == "!=":
		return FromBool(Equal(x, y) == (op == "=="))
	case op == "*" && IsMatrixProduct(x.Type, y.Type):
		return f.product(t, x, y)
	}
	return f.componentwise(op, t, x, y)
}

// IsMatrixProduct reports whether x*y is a product of linear algebra.
func IsMatrixProduct(x, y *types.Type) bool {
	return !x.IsScalar() && !y.IsScalar() && (x.Kind == types.KindMatrix || y.Kind == types.KindMatrix)
}

// product takes a vector on the left as a row, and on the right as a column.
func (f *Folder) product(t *types.Type, x, y Value) Value {
	inner := x.Type.Len.N
	rows := int(x.Type.Scalars) / inner
	return Build(t, func(i int) Value {
		term := func(k int) Value { return f.scalar("*", x.Component(k*rows+i%rows), y.Component(i/rows*inner+k)) }
		sum := term(0)
		for k := 1; k < inner; k++ {
			sum = f.scalar("+", sum, term(k))
		}
		return sum
	})
}

func (f *Folder) componentwise(op string, t *types.Type, x, y Value) Value {
	return Build(t, func(i int) Value { return f.scalar(op, x.Component(i), y.Component(i)) })
}

func less(x, y Value) bool {
	switch x.Type.Kind {
	case types.KindFloat:
		return x.Float() < y.Float()
	case types.KindInt:
		return x.Int() < y.Int()
	}
	return x.Bits < y.Bits
}

func (f *Folder) scalar(op string, x, y Value) Value {
	switch op {
	case "==", "!=":
		return FromBool(Equal(x, y) == (op == "=="))
	case "<":
		return FromBool(less(x, y))
	case ">":
		return FromBool(less(y, x))
	case "<=":
		return FromBool(less(x, y) || Equal(x, y))
	case ">=":
		return FromBool(less(y, x) || Equal(x, y))
	}
	if x.Type.Kind == types.KindFloat {
		return f.float(op, x, y)
	}
	v := FromBits(x.Type, f.integer(op, x, y))
	if exact := exactly[op]; exact != nil && x.Type.Kind == types.KindInt &&
		exact(new(big.Int), big.NewInt(x.Int()), big.NewInt(y.Int())).Cmp(big.NewInt(v.Int())) != 0 {
		f.warnf("the constant %v %s %v overflows %v, and becomes %v", x, op, y, x.Type, v)
	}
	return v
}

// exactly has the operators for which a signed overflow is worth a warning. Unsigned ones wrap by design.
var exactly = map[string]func(z, x, y *big.Int) *big.Int{"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul}

// float rounds twice, which is harmless: float64 has over twice the precision of the narrower types.
func (f *Folder) float(op string, x, y Value) Value {
	a, b := x.Float(), y.Float()
	var result float64
	switch op {
	case "+":
		result = a + b
	case "-":
		result = a - b
	case "*":
		result = a * b
	case "/":
		result = a / b
	}
	v := rounded(x.Type, result)
	if math.IsInf(v.Float(), 0) && !math.IsInf(a, 0) && !math.IsInf(b, 0) && b != 0 {
		f.warnf("the constant %v %s %v overflows %v", x, op, y, x.Type)
	}
	return v
}

func (f *Folder) integer(op string, x, y Value) uint64 {
	a, b := x.Bits, y.Bits
	switch op {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "&", "&&":
		return a & b
	case "|", "||":
		return a | b
	case "^", "^^":
		return a ^ b
	case "/", "%":
		return f.divide(op, x, y)
	}
	if b >= uint64(x.Type.Bits) {
		f.warnf("a shift of %v by %v bits is undefined", x.Type, y)
	}
	switch {
	case op == "<<":
		return a << b
	case x.Type.Kind == types.KindInt:
		return uint64(x.Int() >> b)
	}
	return a >> b
}

// divide gives a remainder the sign of the divisor, as OpSMod does at run time.
func (f *Folder) divide(op string, x, y Value) uint64 {
	switch signed := x.Type.Kind == types.KindInt; {
	case y.Bits == 0:
		f.warnf("an integer division by zero is undefined")
		return 0
	case op == "/" && signed:
		return uint64(x.Int() / y.Int())
	case op == "/":
		return x.Bits / y.Bits
	case !signed:
		return x.Bits % y.Bits
	}
	r := x.Int() % y.Int()
	if r != 0 && (r < 0) != (y.Int() < 0) {
		r += y.Int()
	}
	return uint64(r)
}
