// Package constant computes with the values of constant expressions, each in its declared type.
package constant

import (
	"slices"
	"strconv"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A Value is a scalar or a composite. It is never changed.
type Value struct {
	Type  *types.Type
	Bits  uint64  // 0 or 1, an integer extended to 64 bits by its signedness, or the code of a float
	Elems []Value // of a composite
}

// FromBool returns true or false.
func FromBool(b bool) Value {
	if b {
		return Value{Type: types.Bool, Bits: 1}
	}
	return Value{Type: types.Bool}
}

// FromBits returns the scalar with the low bits of a word.
func FromBits(t *types.Type, bits uint64) Value {
	spare := 64 - t.Bits
	if t.Kind == types.KindInt {
		return Value{Type: t, Bits: uint64(int64(bits) << spare >> spare)}
	}
	return Value{Type: t, Bits: bits << spare >> spare}
}

// FromInt returns a small number as a scalar of any type.
func FromInt(t *types.Type, n int) Value {
	if t.Kind == types.KindFloat {
		return rounded(t, float64(n))
	}
	return FromBits(t, uint64(n))
}

// rounded returns the result of arithmetic. A NaN is positive, since its sign would depend on the CPU.
func rounded(t *types.Type, x float64) Value {
	if x != x {
		x = nan
	}
	code, _ := t.Format.Encode(x, soft.Mode{})
	return Value{Type: t, Bits: code}
}

// Float returns the value of a float.
func (v Value) Float() float64 { return v.Type.Format.Decode(v.Bits) }

// Int returns the value of an integer. One of 2^63 or more is the largest int64.
func (v Value) Int() int64 {
	if v.Type.Kind == types.KindUint {
		return int64(min(v.Bits, 1<<63-1))
	}
	return int64(v.Bits)
}

func (v Value) String() string {
	switch v.Type.Kind {
	case types.KindFloat:
		return strconv.FormatFloat(v.Float(), 'g', -1, max(v.Type.Bits, 32))
	case types.KindInt:
		return strconv.FormatInt(v.Int(), 10)
	case types.KindUint:
		return strconv.FormatUint(v.Bits, 10)
	case types.KindBool:
		return strconv.FormatBool(v.Bits != 0)
	}
	return v.Type.String() + "(...)"
}

// Flatten returns the scalars of some values in order, a matrix by columns.
func Flatten(values ...Value) (scalars []Value) {
	for _, v := range values {
		if v.Elems == nil {
			scalars = append(scalars, v)
		} else {
			scalars = append(scalars, Flatten(v.Elems...)...)
		}
	}
	return scalars
}

// Build returns the scalar, vector or matrix whose components, in the order of Flatten, come from at.
func Build(t *types.Type, at func(i int) Value) Value {
	if t.IsScalar() {
		return at(0)
	}
	v := Value{Type: t, Elems: make([]Value, t.Len.N)}
	for i := range v.Elems {
		v.Elems[i] = Build(t.Elem, func(j int) Value { return at(i*int(t.Elem.Scalars) + j) })
	}
	return v
}

// Component returns scalar i of a vector or a matrix. A scalar stands for every component.
func (v Value) Component(i int) Value {
	switch v.Type.Kind {
	case types.KindVector:
		return v.Elems[i]
	case types.KindMatrix:
		rows := v.Type.Elem.Len.N
		return v.Elems[i/rows].Elems[i%rows]
	}
	return v
}

// Equal is the == of GLSL, on values of one type.
func Equal(x, y Value) bool {
	if x.Type.Kind == types.KindFloat {
		return x.Float() == y.Float()
	}
	return x.Bits == y.Bits && slices.EqualFunc(x.Elems, y.Elems, Equal)
}

// Cast returns the value of type t that has the bits of x. The first component is the lowest.
func Cast(x Value, t *types.Type) Value {
	from, to := x.Type.Scalar().Bits, t.Scalar().Bits
	return Build(t, func(i int) Value {
		var bits uint64
		for b := range to {
			n := i*to + b
			bits |= x.Component(n/from).Bits >> (n % from) & 1 << b
		}
		return FromBits(t.Scalar(), bits)
	})
}
