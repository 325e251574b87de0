package lower

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

type kind uint8

const (
	void kind = iota
	boolean
	integer
	float
	address // a pointer
	opaque  // an image or a sampler
	vector
	matrix
	cooperative
	array
	openArray // its length is that of the buffer
	structure
)

var kindNames = [...]string{"void", "bool", "integer", "float", "pointer", "image or sampler", "vector", "matrix", "cooperative matrix", "array", "runtime array", "struct"}

// A typ is a SPIR-V type.
type typ struct {
	kind   kind
	id     spirv.ID
	shape  int // the same for types that differ only in signedness or layout
	depth  int
	width  int // of a scalar, in bits
	signed bool
	format soft.Format

	elem    *typ // a component, column or element
	count   int  // how many; of a cooperative matrix, how many an invocation holds
	members []member

	scalars int64    // in all, or tooLarge
	size    [2]int64 // in the packed layout and the private one, or tooLarge

	class   spirv.StorageClass // of a pointer
	pointee spirv.ID

	image *imageType // nil for a sampler

	rows, cols, span int // of a cooperative matrix; span invocations share it
}

type member struct {
	t      *typ
	first  int64    // its first scalar
	offset [2]int64 // as typ.size
}

const tooLarge = 1 << 31

// The types that lowering needs whether or not a module has them.
var (
	boolType = &typ{kind: boolean, width: 32, scalars: 1}
	u32      = &typ{kind: integer, width: 32, scalars: 1}
	u64      = &typ{kind: integer, width: 64, scalars: 1}
	f16      = &typ{kind: float, width: 16, format: soft.F16, scalars: 1}
	f32      = &typ{kind: float, width: 32, format: soft.F32, scalars: 1}
)

func (t *typ) isScalar() bool { return t.kind >= boolean && t.kind <= address }

// scalar returns the type of the components of a vector or any matrix, and otherwise t.
func (t *typ) scalar() *typ {
	for t.kind >= vector && t.kind <= cooperative {
		t = t.elem
	}
	return t
}

// is reports whether t is a scalar of kind k, or a vector or cooperative matrix of such.
func (t *typ) is(k kind) bool { return t.kind != matrix && t.scalar().kind == k }

func (t *typ) wide() bool { return t.width == 64 }

// ones returns the code with all the bits of a scalar set.
func (t *typ) ones() uint64 { return 1<<t.width - 1 }

func (t *typ) signBit() uint64 { return 1 << (t.width - 1) }

// ieee reports whether t is a float that has arithmetic.
func (t *typ) ieee() bool {
	return t.format == soft.F16 || t.format == soft.F32 || t.format == soft.F64
}

// sameScalar reports whether two scalars differ at most in signedness.
func (t *typ) sameScalar(u *typ) bool {
	return t.kind == u.kind && t.width == u.width && t.format == u.format
}

func (t *typ) String() string {
	switch t.kind {
	case integer:
		return fmt.Sprintf("%s%d", map[bool]string{true: "i", false: "u"}[t.signed], t.width)
	case float:
		return t.format.String()
	case vector:
		return fmt.Sprintf("a vector of %d %v", t.count, t.elem)
	case void, boolean:
		return kindNames[t.kind]
	}
	return fmt.Sprintf("the %s %%%d", kindNames[t.kind], t.id)
}

// typeOf returns the type with an id.
func (l *lowerer) typeOf(id spirv.ID) *typ {
	t := l.types[id]
	if t != nil {
		return t
	}
	def := l.module.Def(id)
	l.need(def != nil, "it lacks a type")
	l.within(def, func() {
		t = l.declareType()
		t.id = id
		l.measure(t)
	})
	l.types[id] = t
	return t
}

func (l *lowerer) typeArg(i int) *typ { return l.typeOf(l.id(i)) }

// result returns the type of the current instruction.
func (l *lowerer) result() *typ { return l.typeOf(l.in.Type) }

func (l *lowerer) declareType() *typ {
	switch l.in.Op {
	case spirv.OpTypeVoid:
		return &typ{kind: void}
	case spirv.OpTypeBool:
		return &typ{kind: boolean, width: 32}
	case spirv.OpTypeInt:
		w := l.word(0)
		l.need(w == 8 || w == 16 || w == 32 || w == 64, "an integer has 8, 16, 32 or 64 bits, not %d", w)
		return &typ{kind: integer, width: int(w), signed: l.word(1) != 0}
	case spirv.OpTypeFloat:
		f, ok := spirv.FloatFormat(l.in)
		l.need(ok, "no float of this encoding has %d bits", l.word(0))
		return &typ{kind: float, width: f.Width(), format: f}
	case spirv.OpTypePointer:
		return &typ{kind: address, width: 64, class: spirv.StorageClass(l.word(0)), pointee: l.id(1)}
	case spirv.OpTypeVector:
		l.need(l.word(1) > 0, "the vector has no components")
		return l.vectorType(uint64(l.word(1)))
	case spirv.OpTypeVectorIdEXT:
		// glslang gives a vector no components if that is its constant's default.
		return l.vectorType(l.constant(1))
	case spirv.OpTypeMatrix:
		column, n := l.typeArg(0), l.word(1)
		l.need(column.kind == vector && column.is(float) && min(column.count, int(n)) >= 2 && column.count <= 4 && n <= 4,
			"a matrix has 2 to 4 columns of 2 to 4 floats")
		return &typ{kind: matrix, elem: column, count: int(n)}
	case spirv.OpTypeArray:
		// Specialization can leave an array that is not wanted with no elements.
		n := l.constant(1)
		l.need(n < tooLarge, "an array may have %d elements, not %d", tooLarge-1, n)
		return &typ{kind: array, elem: l.typeArg(0), count: int(n)}
	case spirv.OpTypeRuntimeArray:
		return &typ{kind: openArray, elem: l.typeArg(0)}
	case spirv.OpTypeStruct:
		t := &typ{kind: structure}
		l.spend(len(l.in.Args))
		for i := range l.in.Args {
			t.members = append(t.members, member{t: l.typeArg(i)})
		}
		return t
	case spirv.OpTypeCooperativeMatrixKHR:
		return l.cooperativeType()
	case spirv.OpTypeImage:
		return l.imageType()
	case spirv.OpTypeSampledImage:
		return &typ{kind: opaque, image: l.typeArg(0).image}
	case spirv.OpTypeSampler:
		return &typ{kind: opaque}
	}
	l.fail("it is used as a type, and is not one that is supported")
	return nil
}

func (l *lowerer) vectorType(n uint64) *typ {
	component := l.typeArg(0)
	l.need(component.isScalar() && component.kind != address, "a vector cannot be of %v", component)
	l.need(n <= maxScalars, "a vector may have %d components, not %d", maxScalars, n)
	return &typ{kind: vector, elem: component, count: int(n)}
}

// measure fills in what follows from the parts of a type.
func (l *lowerer) measure(t *typ) {
	key := fmt.Append(nil, t.kind, t.width, t.count, t.rows, t.cols, uint32(t.class))
	// add returns where a part starts.
	add := func(part *typ, count int) (m member) {
		l.need(part.kind != void, "a part of it is void")
		key = fmt.Append(key, " ", part.shape)
		m = member{t: part, first: t.scalars, offset: t.size}
		t.depth = max(t.depth, part.depth+1)
		t.scalars = min(t.scalars+part.scalars*int64(count), tooLarge)
		for i := range t.size {
			t.size[i] = min(t.size[i]+part.size[i]*int64(count), tooLarge)
		}
		return m
	}
	switch {
	case t.kind == openArray:
		add(t.elem, tooLarge-1)
	case t.elem != nil:
		add(t.elem, t.count)
	case t.isScalar():
		t.scalars, t.size = 1, [2]int64{packed: int64(t.width+7) / 8, private: int64(max(t.width, 32)) / 8}
	}
	for i, m := range t.members {
		t.members[i] = add(m.t, 1)
	}
	if t.kind == float {
		key = fmt.Append(key, t.format)
	}
	l.need(t.depth <= maxDepth, "types are nested over %d deep", maxDepth)
	if t.shape = l.shapes[string(key)]; t.shape == 0 {
		t.shape = len(l.shapes) + 1
		l.shapes[string(key)] = t.shape
	}
}

// length returns the number of scalars in a value of type t.
func (l *lowerer) length(t *typ) int {
	if t.scalars > maxScalars {
		l.fail("%v is too large for a value, which may have %d scalars", t, maxScalars)
	}
	return int(t.scalars)
}

// eachScalar calls f with the type of every scalar of t.
func (l *lowerer) eachScalar(t *typ, f func(*typ)) {
	if l.spend(1); l.length(t) == 0 {
		return
	}
	if t.isScalar() {
		f(t)
	}
	for range t.count {
		l.eachScalar(t.elem, f)
	}
	for _, m := range t.members {
		l.eachScalar(m.t, f)
	}
}

// match refuses a value that is not of the wanted type.
func (l *lowerer) match(v value, want *typ) value {
	if v.t.shape != want.shape {
		l.fail("it has %v where it needs %v", v.t, want)
	}
	return v
}
