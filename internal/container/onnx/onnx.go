// Package onnx finds the tensors of an ONNX model, and rewrites a model around new ones.
//
// It walks the protobuf wire format where it lies in the file. Of the graphs it keeps only names, and where each
// message starts and ends. A rewrite is a list of patches to those bytes, so whatever it does not know survives.
package onnx

import "fmt"

// Limits on what is read, besides those of package container.
const (
	maxNesting = 64        // of subgraphs
	maxNodes   = 1_000_000 // in all graphs together
	maxNames   = 4_000_000 // of the nodes' inputs, outputs and the like
)

// A Model is what is known of a file. It does not change.
type Model struct {
	IRVersion int64
	Opset     int64 // of the standard operators, or 0 if it imports none

	// Tensors are the initializers and the values of Constant nodes, in the order of the file.
	Tensors []*Tensor
	// Others are the tensors that have no name in a graph or no size: strings, the parts of a sparse
	// tensor, and the attributes of other nodes.
	Others []*Tensor

	size      int64
	irField   span
	trains    bool // it has training_info, which refers to initializers by name
	nodes     []*node
	usages    map[string]usage  // sibling graphs may share a name, and then share an entry
	graphs    []*graph          // the main one, subgraphs and functions
	functions map[string]*graph // by the op of the nodes that call them
	declared  map[string]bool   // the values whose type some graph states
}

// A Tensor is one TensorProto.
type Tensor struct {
	Name     string // of its value in the graph
	Type     Type
	Shape    []int64
	Size     int64     // of its packed little-endian values
	External *External // nil if the data is in the model's file
	Role     Role

	frame    *frame
	kept     []span // the fields that say nothing of its name, type or data
	label    string // its own name, which a Constant's value need not have
	data     span   // its bytes, if they lie in one run as they are wanted
	typed    bool   // they do not, and are entries of Type's own field
	graph    *graph
	constant *node // nil for an initializer
	sparse   bool  // it holds the values of a sparse tensor
}

// IsValue reports whether t is an initializer or a constant, or the values of a sparse one.
func (t *Tensor) IsValue() bool { return t.graph != nil || t.sparse }

// Kind returns "sparse", or the name of the type.
func (t *Tensor) Kind() string {
	if t.sparse {
		return "sparse"
	}
	return t.Type.String()
}

// External says where the data of a tensor is.
type External struct {
	Location string // as the model spells it; nothing is known of where it leads
	Offset   int64
}

// A span is a range of the file.
type span struct{ begin, end int64 }

func (s span) size() int64 { return s.end - s.begin }

// A frame is a message within another. Its length must be rewritten whenever its contents are.
type frame struct {
	field
	parent *frame // nil directly under the model
}

type graph struct {
	*frame
	parent     *graph // whose values it sees; nil for the main graph and for a function
	depth      int
	inFunction bool
	inputs     map[string]span

	parameters, results []string // the names of its inputs and outputs, in order
}

type node struct {
	*frame
	graph           *graph
	bodies          []*graph // its subgraphs
	domain          string   // "" for a standard operator
	op              string   // after its domain and a dot, if it has one
	inputs, outputs []string
	outputField     span // of the last output

	// The integer attributes that matter here.
	to, axis, blockSize, transB int64
}

func (n *node) isForeign() bool { return n.domain != "" }

// A Type is a TensorProto.DataType.
type Type int32

// The types that code must tell apart.
const (
	Float    Type = 1
	String   Type = 8
	Float16  Type = 10
	Double   Type = 11
	BFloat16 Type = 16
	E2M1     Type = 23
	E8M0     Type = 24
)

type typeInfo struct {
	name      string
	bits      int64 // of an element
	field     fieldNumber
	entrySize int64 // the bytes that one entry of that field stands for
	opset, ir int64 // the first in which Cast takes it, and the first that has it; 0 unless it is floating-point
}

var types = map[Type]typeInfo{
	Float:    {"f32", 32, tensorFloats, 4, 6, 1},
	Double:   {"f64", 64, tensorDoubles, 8, 6, 1},
	Float16:  {"f16", 16, tensorInt32s, 2, 6, 1},
	BFloat16: {"bf16", 16, tensorInt32s, 2, 13, 4},
	17:       {"e4m3fn", 8, tensorInt32s, 1, 19, 9},
	18:       {"e4m3fnuz", 8, tensorInt32s, 1, 19, 9},
	19:       {"e5m2", 8, tensorInt32s, 1, 19, 9},
	20:       {"e5m2fnuz", 8, tensorInt32s, 1, 19, 9},
	E2M1:     {"e2m1", 4, tensorInt32s, 1, 23, 11},
	E8M0:     {"e8m0", 8, tensorInt32s, 1, 24, 12},

	9:  {"bool", 8, tensorInt32s, 1, 0, 0},
	25: {"u2", 2, tensorInt32s, 1, 0, 0},
	26: {"i2", 2, tensorInt32s, 1, 0, 0},
	21: {"u4", 4, tensorInt32s, 1, 0, 0},
	22: {"i4", 4, tensorInt32s, 1, 0, 0},
	2:  {"u8", 8, tensorInt32s, 1, 0, 0},
	3:  {"i8", 8, tensorInt32s, 1, 0, 0},
	4:  {"u16", 16, tensorInt32s, 2, 0, 0},
	5:  {"i16", 16, tensorInt32s, 2, 0, 0},
	12: {"u32", 32, tensorUint64s, 4, 0, 0},
	6:  {"i32", 32, tensorInt32s, 4, 0, 0},
	13: {"u64", 64, tensorUint64s, 8, 0, 0},
	7:  {"i64", 64, tensorInt64s, 8, 0, 0},
	14: {"c64", 64, tensorFloats, 4, 0, 0},
	15: {"c128", 128, tensorDoubles, 8, 0, 0},
}

// TypeNamed returns the type whose String is name.
func TypeNamed(name string) (Type, bool) {
	for t, info := range types {
		if info.name == name {
			return t, true
		}
	}
	return 0, false
}

// String returns narrow's name for the type, such as "e4m3fn" or "i64", or else one such as "type-40".
func (t Type) String() string {
	if t == String {
		return "string"
	}
	if info, known := types[t]; known {
		return info.name
	}
	return fmt.Sprintf("type-%d", int32(t))
}

// Size returns the bytes of n elements.
func (t Type) Size(n int64) int64 { return (n*types[t].bits + 7) / 8 }

// FirstOpset returns the first opset that can cast a floating-point type, or 0 for any other type.
func (t Type) FirstOpset() int64 { return types[t].opset }

// computes reports whether operators at large take the type.
func (t Type) computes() bool { return t == Float || t == Float16 || t == BFloat16 || t == Double }

// The numbers of the fields in onnx.proto.
const (
	modelIRVersion = 1
	modelGraph     = 7
	modelOpset     = 8
	modelTraining  = 20
	modelFunction  = 25

	opsetDomain  = 1
	opsetVersion = 2

	functionName   = 1
	functionInput  = 4
	functionOutput = 5
	functionNode   = 7
	functionDomain = 10

	graphNode        = 1
	graphInitializer = 5
	graphInput       = 11
	graphOutput      = 12
	graphValueInfo   = 13
	graphSparse      = 15

	valueName       = 1
	valueType       = 2
	typeTensor      = 1
	tensorTypeElem  = 1
	tensorTypeShape = 2
	shapeDim        = 1
	dimValue        = 1

	nodeInput     = 1
	nodeOutput    = 2
	nodeOp        = 4
	nodeAttribute = 5
	nodeDomain    = 7

	attributeName    = 1
	attributeInt     = 3
	attributeTensor  = 5
	attributeGraph   = 6
	attributeTensors = 10
	attributeGraphs  = 11
	attributeType    = 20
	attributeSparse  = 22
	attributeSparses = 23

	sparseValues  = 1
	sparseIndices = 2

	tensorDims     = 1
	tensorType     = 2
	tensorSegment  = 3
	tensorFloats   = 4
	tensorInt32s   = 5
	tensorInt64s   = 7
	tensorName     = 8
	tensorRaw      = 9
	tensorDoubles  = 10
	tensorUint64s  = 11
	tensorExternal = 13
	tensorLocation = 14

	entryKey   = 1
	entryValue = 2
)

// Values of the enumerations in onnx.proto.
const (
	locationExternal = 1
	typeOfInt        = 2
	typeOfTensor     = 4
)
