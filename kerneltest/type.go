package kerneltest

import (
	"reflect"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
)

// Element is the set of Go types that an [Array] can hold.
type Element interface {
	narrow.Float | narrow.Word
}

// Type is the type of an array's elements, from [TypeOf] or [Packed].
type Type struct {
	elem  element.Type
	align int // every address is a multiple of this
}

// TypeOf returns the type of the elements of a []T. As in a slice, they are aligned to their
// size, and a 4-bit or 6-bit value takes a whole byte.
func TypeOf[T Element]() Type {
	t := reflect.TypeFor[T]()
	size := int(t.Size())
	if f, ok := formats[t]; ok {
		return Type{element.Unpacked(f, 8*size), size}
	}
	return Type{element.Integer(8*size, reflect.Zero(t).CanInt()), size}
}

// Packed returns the type of the elements of a [narrow.Array]: two FP4 values share a byte, four
// FP6 values share three, and a row may start at any byte.
func Packed(f narrow.Format) Type {
	return Type{element.Packed(f), 1}
}

// String returns the name of the format, or one such as i8 or u32.
func (t Type) String() string { return t.elem.String() }

// formats stands in for narrow.FormatOf, which an Element cannot call because it may be an integer.
var formats = map[reflect.Type]narrow.Format{
	reflect.TypeFor[float64]():         narrow.FormatOf[float64](),
	reflect.TypeFor[float32]():         narrow.FormatOf[float32](),
	reflect.TypeFor[narrow.F16]():      narrow.FormatOf[narrow.F16](),
	reflect.TypeFor[narrow.BF16]():     narrow.FormatOf[narrow.BF16](),
	reflect.TypeFor[narrow.E4M3FN]():   narrow.FormatOf[narrow.E4M3FN](),
	reflect.TypeFor[narrow.E5M2]():     narrow.FormatOf[narrow.E5M2](),
	reflect.TypeFor[narrow.E4M3FNUZ](): narrow.FormatOf[narrow.E4M3FNUZ](),
	reflect.TypeFor[narrow.E5M2FNUZ](): narrow.FormatOf[narrow.E5M2FNUZ](),
	reflect.TypeFor[narrow.E8M0]():     narrow.FormatOf[narrow.E8M0](),
	reflect.TypeFor[narrow.E2M3]():     narrow.FormatOf[narrow.E2M3](),
	reflect.TypeFor[narrow.E3M2]():     narrow.FormatOf[narrow.E3M2](),
	reflect.TypeFor[narrow.E2M1]():     narrow.FormatOf[narrow.E2M1](),
}
