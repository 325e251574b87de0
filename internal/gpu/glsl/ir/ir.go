// Package ir is a checked shader: every name is resolved, every conversion explicit and every constant folded.
// It is all that the checker and the emitter share.
package ir

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// A Program is a whole shader.
type Program struct {
	Version    int
	ES         bool
	Extensions []string

	Functions []*Function // those that main can reach, main first
	Init      []Stmt      // initializes global variables, before main
	Globals   []*Expr     // gl_WorkGroupSize, then the global variables and constants in order
	LocalSize [3]*Expr
	Modes     []spirv.ExecutionMode

	VulkanMemoryModel, VariablePointers, ReplicatedComposites bool
}

// A Variable is a named place.
type Variable struct {
	Name         string
	Type         *types.Type
	Storage      spirv.StorageClass
	Memory       types.Memory
	Set, Binding int
	Format       spirv.ImageFormat // of a storage image
	Input        *builtin.Variable // or nil
	Zeroed       bool              // starts as zeros
	In, Out      bool              // of a parameter
	Constant     bool              // only its initializer writes it
	Written      bool
}

// A Function is one that the shader declares.
type Function struct {
	token.Pos
	Name    string
	Result  *types.Type
	Params  []*Variable
	Body    []Stmt
	Defined bool
	Precise bool // something in it is precise, so nothing in it may be fused
}

// An Op is a kind of expression.
type Op uint8

// The operations, and what their arguments are.
const (
	Invalid      Op = iota
	Constant        // Value
	SpecConstant    // SpecID and Name; Value is the default
	Null            // all zeros
	Load            // Var
	Deref           // the block that a reference points to
	Member          // member, element, column or component Indices[0]
	Index           // an array, a matrix or a vector, and an index that is not constant
	Swizzle         // a vector; its components Indices, two or more
	Unary           // Operator
	Binary          // Operator; the operands have one type of component, except in a shift
	Assign          // a place and a value; with an Operator, the place is its left operand
	PostAssign      // the same, but the result is the old value
	Conditional     // a bool and two values
	Sequence        // two, of which the second is the result
	Convert         // to other components; also to and from a reference
	Splat           // a scalar, for every component
	Gather          // scalars, vectors and matrices, whose components Indices make the result
	Construct       // each member of a composite
	Length          // of an unsized array or a cooperative matrix
	Call            // Callee
	Builtin         // Overload
)

// An Expr is an expression. Constants are shared, so the expressions of a program are a graph with no cycles.
type Expr struct {
	Op       Op
	Type     *types.Type
	Args     []*Expr
	Operator string
	Indices  []int
	Callee   *Function
	Overload *builtin.Overload

	// Fixed says that the value is known before the shader runs. Unless Op is Constant, it is then computed as
	// the shader is specialized, and Value is its default; that is absent if the type has no known size.
	Fixed  bool
	Value  constant.Value
	SpecID int
	Name   string // of a SpecConstant; the format of a printf

	// If the expression is a place, Var is the variable that holds it.
	Var    *Variable
	Memory types.Memory
}

// String describes the size of a type for a message.
func (e *Expr) String() string {
	if e.Op == SpecConstant {
		return e.Name
	}
	return fmt.Sprintf("(%v unless specialized)", e.Value)
}

// A Stmt is an *Expr, or a pointer to one of the types below.
type Stmt any

// Statements.
type (
	// An If runs one of two lists.
	If struct {
		Control    spirv.SelectionControl
		Cond       *Expr
		Then, Else []Stmt
	}
	// A Loop may have a nil Cond or Step.
	Loop struct {
		Control    map[spirv.LoopControl][]uint32 // each bit, with its operands
		Cond, Step *Expr
		Body       []Stmt
		TestLast   bool
	}
	// A Switch runs from one of its clauses onward.
	Switch struct {
		Control spirv.SelectionControl
		Tag     *Expr
		Clauses []Clause
	}
	// A Line says where the statements after it are in the source.
	Line struct{ token.Pos }
	// A Break leaves the nearest loop or switch.
	Break struct{}
	// A Continue goes to the step of the nearest loop.
	Continue struct{}
	// A Return may have a nil Value.
	Return struct{ Value *Expr }
)

// A Clause is a run of labels, and the statements up to the next.
type Clause struct {
	Values  []constant.Value
	Default bool
	Body    []Stmt
}
