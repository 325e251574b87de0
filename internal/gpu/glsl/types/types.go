// Package types describes the types of GLSL, their implicit conversions and their layout in memory.
package types

import (
	"fmt"
	"strconv"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A Kind is a class of type.
type Kind uint8

// The kinds.
const (
	KindInvalid Kind = iota // of an expression whose error has been reported
	KindVoid
	KindBool
	KindInt
	KindUint
	KindFloat
	KindVector
	KindMatrix
	KindCoopMatrix
	KindArray
	KindStruct
	KindReference
	KindOpaque // an image or a sampler
)

// A Size is a length or another parameter of a type. The zero Size is that of an unsized array.
type Size struct {
	N    int // with Spec, only the default
	Spec any // the *ir.Expr of a specialization constant, or nil; equal expressions are one pointer
}

// Traits say what a type is or holds, at any depth short of a reference.
type Traits uint16

// The traits.
const (
	HasBool Traits = 1 << iota
	Has8Bit
	Has16Bit
	HasSubByte
	HasNarrow // a float type with no arithmetic: bfloat16, FP8 or an MX type
	HasMX
	HasReference
	HasCoopMatrix
	HasSpecSize
	HasSpecVector
	HasUnsized
	HasBlock
	HasOpaque
)

// A Type is a type. Scalars, structures and references are identified by their pointers; for the rest, see Equal.
type Type struct {
	Kind    Kind
	Name    string // of a scalar, a structure or a reference
	Traits  Traits
	Depth   int   // of arrays and structures
	Scalars int64 // how many it holds

	Bits   int         // of a number
	Format soft.Format // of a float
	Prefix string      // of the names of a scalar's vectors

	Elem  *Type // a component, column or element; the block of a reference, once it is defined
	Len   Size  // of a vector, a matrix or an array
	Long  bool  // a vector<T,N>, which has no swizzles
	Coop  CoopShape
	Image *Image

	// Implicit marks an array declared with no length. The checker raises Len to cover each constant index.
	Implicit bool

	Fields  []Field
	Layout  Layout // of a block
	Align   int64  // that a reference promises
	index   map[string]int
	extents map[Layout]*extent
}

// A CoopShape is the parameters of a cooperative matrix, but for its type of component.
type CoopShape struct{ Scope, Rows, Columns, Use Size }

// A Field is a member of a structure or a block.
type Field struct {
	Name      string
	Type      *Type
	Memory    Memory
	RowMajor  bool
	HasOffset bool
	Offset    int64
	Align     int64 // or 0
}

// Memory is a set of the qualifiers that a place passes on to its parts.
type Memory uint16

// The qualifiers.
const (
	ReadOnly Memory = 1 << iota
	WriteOnly
	Restrict
	Volatile
	Coherent
	DeviceCoherent
	QueueFamilyCoherent
	WorkgroupCoherent
	SubgroupCoherent
	NonPrivate
	NonUniform
	Precise

	AnyCoherent = Coherent | DeviceCoherent | QueueFamilyCoherent | WorkgroupCoherent | SubgroupCoherent
)

// Vector returns the type of n components.
func Vector(elem *Type, n int) *Type {
	if 2 <= n && n <= 4 {
		return vectors[elem][n]
	}
	return LongVector(elem, Size{N: n})
}

// LongVector returns vector<elem, n>.
func LongVector(elem *Type, n Size) *Type {
	t := sequence(KindVector, elem, n)
	t.Long = true
	if n.Spec != nil {
		t.Traits |= HasSpecVector
	}
	return t
}

// Matrix returns a type of matrix.
func Matrix(elem *Type, columns, rows int) *Type {
	return sequence(KindMatrix, Vector(elem, rows), Size{N: columns})
}

// Array returns a type of array.
func Array(elem *Type, n Size) *Type {
	t := sequence(KindArray, elem, n)
	t.Depth++
	if t.Unsized() {
		t.Traits |= HasUnsized
	}
	return t
}

// ImplicitArray returns a new type of array whose length is yet to be found.
func ImplicitArray(elem *Type) *Type {
	t := Array(elem, Size{})
	t.Len.N, t.Implicit = 1, true
	return t
}

func sequence(kind Kind, elem *Type, n Size) *Type {
	t := &Type{Kind: kind, Elem: elem, Len: n, Traits: elem.Traits, Depth: elem.Depth, Scalars: elem.Scalars * int64(max(n.N, 1))}
	if n.Spec != nil {
		t.Traits |= HasSpecSize
	}
	return t
}

// CoopMatrix returns a type of cooperative matrix.
func CoopMatrix(elem *Type, shape CoopShape) *Type {
	return &Type{Kind: KindCoopMatrix, Elem: elem, Coop: shape, Traits: elem.Traits | HasCoopMatrix, Scalars: 1}
}

// Struct returns a new type of structure. If layout is not zero, it is a block.
func Struct(name string, fields []Field, layout Layout) *Type {
	t := &Type{Kind: KindStruct, Name: name, Fields: fields, Layout: layout, index: map[string]int{}, extents: map[Layout]*extent{}}
	for i, f := range fields {
		t.index[f.Name] = i
		t.Traits |= f.Type.Traits
		t.Depth = max(t.Depth, f.Type.Depth+1)
		t.Scalars += f.Type.Scalars
	}
	if t.IsBlock() {
		t.Traits |= HasBlock
	}
	return t
}

// Reference returns a new type of buffer reference, whose block is yet to be defined.
func Reference(name string) *Type {
	return &Type{Kind: KindReference, Name: name, Traits: HasReference, Scalars: 1}
}

// Field returns the index of the member with a name.
func (t *Type) Field(name string) (int, bool) {
	i, ok := t.index[name]
	return i, ok
}

// Member returns the type of member, element, column or component i.
func (t *Type) Member(i int) *Type {
	if t.Kind == KindStruct {
		return t.Fields[i].Type
	}
	return t.Elem
}

// Members returns the number of members, elements, columns or components.
func (t *Type) Members() int { return len(t.Fields) + t.Len.N }

// Has reports whether t has any of the traits.
func (t *Type) Has(traits Traits) bool { return t.Traits&traits != 0 }

// IsScalar reports whether t is bool or one number.
func (t *Type) IsScalar() bool { return KindBool <= t.Kind && t.Kind <= KindFloat }

// IsInteger reports whether t is one integer.
func (t *Type) IsInteger() bool { return t.Kind == KindInt || t.Kind == KindUint }

// IsBasic reports whether t is a scalar, a vector or a matrix.
func (t *Type) IsBasic() bool { return KindBool <= t.Kind && t.Kind <= KindMatrix }

// IsAggregate reports whether t is an array or a structure.
func (t *Type) IsAggregate() bool { return t.Kind == KindArray || t.Kind == KindStruct }

// IsBlock reports whether t is an interface block.
func (t *Type) IsBlock() bool { return t.Layout != Layout{} }

// Unsized reports whether t is an array with no length.
func (t *Type) Unsized() bool { return t.Kind == KindArray && t.Len == Size{} }

// Scalar returns the type of the components of a vector or any matrix, and otherwise t.
func (t *Type) Scalar() *Type {
	for KindVector <= t.Kind && t.Kind <= KindCoopMatrix {
		t = t.Elem
	}
	return t
}

// Innermost returns t less the arrays around it.
func (t *Type) Innermost() *Type {
	for t.Kind == KindArray {
		t = t.Elem
	}
	return t
}

// With returns the type that has the shape of t and other components.
func (t *Type) With(scalar *Type) *Type {
	switch {
	case t.Scalar() == scalar:
		return t
	case t.Long:
		return LongVector(scalar, t.Len)
	case t.Kind == KindVector:
		return Vector(scalar, t.Len.N)
	case t.Kind == KindMatrix:
		return Matrix(scalar, t.Len.N, t.Elem.Len.N)
	case t.Kind == KindCoopMatrix:
		return CoopMatrix(scalar, t.Coop)
	}
	return scalar
}

// Equal reports whether two types are the same. A vec4 is a vector<float, 4>.
func Equal(a, b *Type) bool {
	return a == b || a.Kind == b.Kind && KindVector <= a.Kind && a.Kind <= KindArray &&
		a.Len == b.Len && a.Coop == b.Coop && Equal(a.Elem, b.Elem)
}

func (s Size) String() string {
	if s.Spec != nil {
		return fmt.Sprint(s.Spec)
	}
	return strconv.Itoa(s.N)
}

// String spells t as a shader would.
func (t *Type) String() string {
	switch {
	case t.Long:
		return fmt.Sprintf("vector<%v, %v>", t.Elem, t.Len)
	case t.Kind == KindVector:
		return fmt.Sprintf("%svec%v", t.Elem.Prefix, t.Len)
	case t.Kind == KindMatrix && t.Len == t.Elem.Len:
		return fmt.Sprintf("%smat%v", t.Scalar().Prefix, t.Len)
	case t.Kind == KindMatrix:
		return fmt.Sprintf("%smat%vx%v", t.Scalar().Prefix, t.Len, t.Elem.Len)
	case t.Kind == KindCoopMatrix:
		return fmt.Sprintf("coopmat<%v, %v, %v, %v, %v>", t.Elem, t.Coop.Scope, t.Coop.Rows, t.Coop.Columns, t.Coop.Use)
	case t.Kind == KindArray:
		s := t.Innermost().String()
		for ; t.Kind == KindArray; t = t.Elem {
			if t.Unsized() {
				s += "[]"
			} else {
				s += "[" + t.Len.String() + "]"
			}
		}
		return s
	}
	return t.Name
}
