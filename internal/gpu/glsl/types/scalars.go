package types

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// The types that have no parts.
var (
	Invalid = &Type{Name: "an invalid type"}
	Void    = &Type{Kind: KindVoid, Name: "void"}
	Bool    = &Type{Kind: KindBool, Name: "bool", Prefix: "b", Traits: HasBool, Scalars: 1, Bits: 32}

	Int8   = number(KindInt, "int8_t", "i8", 8)
	Int16  = number(KindInt, "int16_t", "i16", 16)
	Int    = number(KindInt, "int", "i", 32)
	Int64  = number(KindInt, "int64_t", "i64", 64)
	Uint8  = number(KindUint, "uint8_t", "u8", 8)
	Uint16 = number(KindUint, "uint16_t", "u16", 16)
	Uint   = number(KindUint, "uint", "u", 32)
	Uint64 = number(KindUint, "uint64_t", "u64", 64)

	Half   = float("float16_t", "f16", soft.F16, 0)
	Float  = float("float", "", soft.F32, 0)
	Double = float("double", "d", soft.F64, 0)
	BF16   = float("bfloat16_t", "bf16", soft.BF16, HasNarrow)
	E4M3   = float("floate4m3_t", "fe4m3", soft.E4M3FN, HasNarrow)
	E5M2   = float("floate5m2_t", "fe5m2", soft.E5M2, HasNarrow)
	E2M3   = float("floate2m3_t", "fe2m3", soft.E2M3, HasNarrow|HasMX)
	E3M2   = float("floate3m2_t", "fe3m2", soft.E3M2, HasNarrow|HasMX)
	E2M1   = float("floate2m1_t", "fe2m1", soft.E2M1, HasNarrow|HasMX)
	UE8M0  = float("floatue8m0_t", "fue8m0", soft.E8M0, HasNarrow|HasMX)
	MXInt8 = float("floatmxint8_t", "fmxint8", soft.MXInt8, HasNarrow|HasMX)
)

// Scalars lists every scalar type. An implicit conversion to an earlier one is better than to a later one.
var Scalars = []*Type{
	Bool, Int8, Uint8, Int16, Uint16, Int, Uint, Int64, Uint64,
	E2M1, E2M3, E3M2, UE8M0, MXInt8, E4M3, E5M2, BF16, Half, Float, Double,
}

func number(kind Kind, name, prefix string, bits int) *Type {
	traits := map[int]Traits{4: HasSubByte, 6: HasSubByte, 8: Has8Bit, 16: Has16Bit}[bits]
	return &Type{Kind: kind, Name: name, Prefix: prefix, Bits: bits, Traits: traits, Scalars: 1}
}

func float(name, prefix string, format soft.Format, traits Traits) *Type {
	t := number(KindFloat, name, prefix, format.Width())
	t.Format = format
	t.Traits |= traits
	return t
}

var vectors = func() map[*Type][]*Type {
	m := map[*Type][]*Type{}
	for _, t := range Scalars {
		m[t] = make([]*Type, 5)
		for n := 2; n <= 4; n++ {
			m[t][n] = sequence(KindVector, t, Size{N: n})
		}
	}
	return m
}()

// Integer returns the integer type of a kind and a width.
func Integer(kind Kind, bits int) *Type {
	return Scalars[slices.IndexFunc(Scalars, func(t *Type) bool { return t.Kind == kind && t.Bits == bits })]
}

// widens lists where each float type converts implicitly.
var widens = map[*Type][]*Type{
	Float:  {Double},
	Half:   {Float, Double},
	BF16:   {Float, Double},
	E4M3:   {BF16, Half, Float, Double},
	E5M2:   {BF16, Half, Float, Double},
	E2M3:   {BF16, Half, Float, Double},
	E3M2:   {BF16, Half, Float, Double},
	MXInt8: {BF16, Half, Float, Double},
	E2M1:   {E4M3, E5M2, BF16, Half, Float, Double},
}

// Converts reports whether a value of one type may stand where another is wanted.
func Converts(from, to *Type) bool {
	switch {
	case Equal(from, to):
		return true
	case !from.IsBasic() || !to.IsBasic():
		return false
	case !from.IsScalar():
		return from.Kind == to.Kind && from.Len == to.Len && Converts(from.Elem, to.Elem)
	case !from.IsInteger():
		return slices.Contains(widens[from], to)
	case to.IsInteger():
		return to.Bits > from.Bits || to.Bits == from.Bits && to.Kind == KindUint
	}
	return to.Kind == KindFloat && !to.Has(HasNarrow) && to.Bits >= from.Bits
}

// A Cost ranks an implicit conversion against others from the same type. Lower is better.
type Cost struct {
	Class int // as the specification has it: none, a promotion, or any other
	Width int // for where that leaves a tie: the narrowest type
}

// CostOf returns the cost of an implicit conversion.
func CostOf(from, to *Type) Cost {
	switch from, to = from.Scalar(), to.Scalar(); {
	case Equal(from, to):
		return Cost{}
	case from.IsInteger() && to == Int:
		return Cost{1, 1}
	case from.Kind == KindFloat && to == Double:
		return Cost{1, len(Scalars)}
	}
	return Cost{2, 1 + slices.Index(Scalars, to)}
}
