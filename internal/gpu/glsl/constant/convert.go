package constant

import (
	"fmt"
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

var nan = math.NaN()

// A Folder evaluates operations on constants.
type Folder struct {
	// NearestEven makes a conversion to a float type under 32 bits round once. Otherwise it gives glslang's bits.
	NearestEven bool
	// Warning describes the first result that overflowed or changed sign. The caller clears it.
	Warning string
}

func (f *Folder) warnf(format string, args ...any) {
	if f.Warning == "" {
		f.Warning = fmt.Sprintf(format, args...)
	}
}

// Convert returns x with components of the type that t has. The two have one shape.
func (f *Folder) Convert(x Value, t *types.Type) Value {
	return Build(t, func(i int) Value { return f.convert(x.Component(i), t.Scalar()) })
}

func (f *Folder) convert(x Value, t *types.Type) Value {
	isFloat := x.Type.Kind == types.KindFloat
	switch {
	case x.Type == t:
		return x
	case t == types.Bool:
		return FromBool(isFloat && x.Float() != 0 || !isFloat && x.Bits != 0)
	case t.IsInteger() && isFloat:
		return f.truncate(x, t)
	case t.IsInteger():
		// A conversion that keeps every bit, as uint(-1) does, is an idiom and gets no warning.
		v := FromBits(t, x.Bits)
		if t.Bits < x.Type.Bits && v.Int() != x.Int() {
			f.warnf("the constant %v overflows %v, and becomes %v", x, t, v)
		}
		return v
	}
	return f.toFloat(t, x.String, func(format soft.Format, m soft.Mode) (uint64, soft.Flags) {
		switch x.Type.Kind {
		case types.KindFloat:
			return format.Encode(x.Float(), m)
		case types.KindUint:
			return format.Round(false, x.Bits, 0, false, m)
		}
		return format.EncodeInt(x.Int(), m)
	})
}

// truncate converts a float to an integer. GLSL leaves a result out of range undefined; here it saturates.
func (f *Folder) truncate(x Value, t *types.Type) Value {
	whole, low, end := math.Trunc(x.Float()), 0.0, math.Ldexp(1, t.Bits)
	if t.Kind == types.KindInt {
		low, end = -end/2, end/2
	}
	v := FromInt(t, 0)
	switch {
	case low <= whole && whole < 0:
		return FromBits(t, uint64(int64(whole)))
	case 0 <= whole && whole < end:
		return FromBits(t, uint64(whole))
	case whole < low:
		v = FromBits(t, uint64(int64(low)))
	case whole >= end:
		v = FromBits(t, uint64(int64(low))-1)
	}
	f.warnf("the constant %v overflows %v, and becomes %v", x, t, v)
	return v
}

// ParseFloat returns the value of decimal digits, which have no sign.
func (f *Folder) ParseFloat(digits string, t *types.Type) (Value, error) {
	if _, _, err := soft.F64.Parse(digits, soft.Mode{}); err != nil {
		return Value{}, err
	}
	return f.toFloat(t, func() string { return digits }, func(format soft.Format, m soft.Mode) (uint64, soft.Flags) {
		code, flags, _ := format.Parse(digits, m)
		return code, flags
	}), nil
}

// An exact is a number that can round itself once to any format.
type exact func(soft.Format, soft.Mode) (uint64, soft.Flags)

func (f *Folder) toFloat(t *types.Type, text func() string, x exact) Value {
	code, flags := x(soft.F32, soft.Mode{})
	single := soft.F32.Decode(code)
	v := Value{Type: t}
	var overflow bool
	switch {
	case t == types.UE8M0 && single <= 0:
		if single < 0 {
			f.warnf("the constant %s changes sign in %v, and becomes %v", text(), t, v)
		}
		return v
	case single != single && t.Has(types.HasMX):
		v.Bits = nanCodes[t]
		if t != types.UE8M0 {
			f.warnf("%v has no NaN, so the constant becomes %v", t, v)
		}
		return v
	case t.Bits >= 32 || f.NearestEven:
		v.Bits, flags = x(t.Format, soft.Mode{})
		overflow = flags&soft.Overflow != 0
	default:
		v.Bits, overflow = narrowAsGlslang(t, single)
		overflow = overflow || flags&soft.Overflow != 0
	}
	if t == types.MXInt8 && v.Bits == 0x80 { // SPIR-V leaves this code undefined
		v.Bits, overflow = 0x81, true
	}
	if overflow || math.IsInf(single, 0) && t.Has(types.HasNarrow) && !math.IsInf(v.Float(), 0) {
		f.warnf("the constant %s overflows %v, and becomes %v", text(), t, v)
	}
	return v
}

// nanCodes are what glslang makes of a NaN.
var nanCodes = map[*types.Type]uint64{types.E2M1: 0x7, types.E2M3: 0x1c, types.E3M2: 0x1e, types.MXInt8: 0, types.UE8M0: 0xff}

// narrowAsGlslang rounds a float32 toward zero, except that overflow goes as far as the type does.
func narrowAsGlslang(t *types.Type, x float64) (code uint64, overflow bool) {
	mode := soft.Mode{Rounding: soft.ToZero}
	if t == types.MXInt8 {
		mode.Rounding = soft.ToNearestAway
	}
	code, flags := t.Format.Encode(x, mode)
	if overflow = flags&soft.Overflow != 0; overflow {
		code, _ = t.Format.Encode(math.Copysign(math.Inf(1), x), mode)
	}
	return code, overflow
}
