package spirv

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

//go:generate go run ./gen -grammar $NARROW_SHARED/public/spirv-grammar

// An Op is an opcode.
type Op uint16

// String returns a name such as OpLoad.
func (op Op) String() string { return "Op" + opcodes.name(uint32(op)) }

// GLSL is the number of an instruction in the extended set that [GLSLSet] names.
type GLSL uint32

// GLSLSet is the name under which a module imports the built-ins of GLSL.
const GLSLSet = "GLSL.std.450"

func (g GLSL) String() string { return glslInstructions.name(uint32(g)) }

// A Kind is a type of operand.
type Kind uint8

// A Category says how to read the operands of a kind.
type Category uint8

// The categories. Each bit that is set in a BitEnum is an enumerant, and a Composite is a pair.
const (
	CategoryID Category = iota
	CategoryLiteral
	CategoryValueEnum
	CategoryBitEnum
	CategoryComposite
)

func (k Kind) String() string { return kinds[k].name }

// Category returns the category of k.
func (k Kind) Category() Category { return kinds[k].category }

// Name spells a value of an enumeration. The names of several bits are joined by |.
func (k Kind) Name(value uint32) string {
	var names []string
	for _, part := range k.parts(value) {
		names = append(names, kinds[k].enumerants.name(part))
	}
	return strings.Join(names, "|")
}

// parts returns the enumerants in a value, in the order in which their parameters follow it.
func (k Kind) parts(value uint32) (parts []uint32) {
	if k.Category() != CategoryBitEnum || value == 0 {
		return []uint32{value}
	}
	for ; value != 0; value &= value - 1 {
		parts = append(parts, value&-value)
	}
	return parts
}

type kind struct {
	name       string
	category   Category
	enumerants table
}

// A table is sorted by value. Unlike a map, it costs nothing at start-up.
type table []entry

// An entry is an instruction with its operands, or an enumerant with its parameters.
type entry struct {
	value uint32
	name  string
	slots []slot
}

type slot struct {
	kind  Kind
	count count
}

type count uint8

const (
	one count = iota
	optional
	many
)

func (t table) find(value uint32) *entry {
	if i, ok := slices.BinarySearchFunc(t, value, func(e entry, v uint32) int { return cmp.Compare(e.value, v) }); ok {
		return &t[i]
	}
	return nil
}

func (t table) name(value uint32) string {
	if e := t.find(value); e != nil {
		return e.name
	}
	return fmt.Sprint(value)
}

// take removes the first slot if it is of the given kind.
func take(slots []slot, k Kind) ([]slot, bool) {
	if len(slots) > 0 && slots[0].kind == k {
		return slots[1:], true
	}
	return slots, false
}
