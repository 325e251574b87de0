package onnx

import (
	"slices"
	"strings"
)

const (
	castOp       = "Cast"
	gatherOp     = "Gather"
	splitOp      = "Split"
	dequantizeOp = "DequantizeLinear"
	fenceOp      = "Sum" // which copies a lone input, and unlike Identity is not optimized away
)

// suffixes are what a rewrite adds to the name of a value, for the tensor that an operator then makes it from.
var suffixes = map[string]string{castOp: "_narrow", dequantizeOp: "_quantized", fenceOp: "_scaled"}

// layers can take their weights straight from a DequantizeLinear. Other operators get a fence before them, because
// onnxruntime moves that node past Reshape, Transpose and the like as if it held integers, and then fails or is wrong.
var layers = []string{"MatMul", "Gemm", "Conv", "ConvTranspose", gatherOp, "RNN", "GRU", "LSTM"}

// takesInputsFirst has the operators whose second input, unless transB is set, has a column for each output.
var takesInputsFirst = []string{
	"MatMul", "Gemm", fused + "FusedMatMul", fused + "FusedGemm", fused + "GemmFastGelu", fused + "Attention", fused + "PackedAttention",
}

// A usage sums up the nodes that take a value.
type usage struct {
	last            *node
	users, casts    int
	outputsLast     bool
	needsFence      bool
	dequantizations []Dequantization
}

func (m *Model) findUsages() {
	m.usages = map[string]usage{}
	for _, n := range m.nodes {
		for i, name := range n.inputs {
			u := m.usages[name]
			u.last = n
			u.users++
			u.needsFence = u.needsFence || !slices.Contains(layers, n.op)
			switch {
			case n.op == castOp && Type(n.to).computes():
				u.casts++
			case i == 1 && n.transB == 0 && slices.Contains(takesInputsFirst, n.op):
				u.outputsLast = true
			case i == 0 && n.op == dequantizeOp && len(n.inputs) > 1 && len(u.dequantizations) < 2:
				u.addDequantization(n)
			}
			m.usages[name] = u
		}
	}
}

// IsUsed reports whether some node takes t.
func (m *Model) IsUsed(t *Tensor) bool { return m.usages[t.Name].users > 0 }

// A ForeignOperator is one that is neither standard nor a function of the model.
type ForeignOperator struct{ Domain, Name string }

// ForeignOperators lists those that the model uses, each once.
func (m *Model) ForeignOperators() (found []ForeignOperator) {
	seen := map[string]bool{}
	for _, n := range m.nodes {
		if n.isForeign() && !seen[n.op] && m.functions[n.op] == nil {
			seen[n.op] = true
			found = append(found, ForeignOperator{n.domain, strings.TrimPrefix(n.op, n.domain+".")})
		}
	}
	return found
}

// Before this IR version, every initializer had to be listed as an input, and that meant nothing.
const firstIRWithDefaults = 4

// IsOverridable reports whether t is only the default of an input.
func (m *Model) IsOverridable(t *Tensor) bool {
	_, isInput := t.graph.inputs[t.Name]
	return isInput && m.IRVersion >= firstIRWithDefaults
}

// IsFixed reports whether t cannot be replaced: it is in a function, which has an opset of its own,
// or it is an input of a subgraph, whose type the outer node settles.
func (t *Tensor) IsFixed() bool {
	_, isInput := t.graph.inputs[t.Name]
	return t.graph.inFunction || isInput && t.graph.depth > 0
}

// IsOnlyCast reports whether t is used only by casts to types that compute, so that it may have any type.
func (m *Model) IsOnlyCast(t *Tensor) bool {
	u := m.usages[t.Name]
	return u.users > 0 && u.casts == u.users && !m.declared[t.Name]
}

// UsedType returns the type that t is cast to, if only casts use it, and otherwise its own.
func (m *Model) UsedType(t *Tensor) Type {
	if m.IsOnlyCast(t) {
		return Type(m.usages[t.Name].last.to)
	}
	return t.Type
}

// ScaleType returns the type of the scales that t would get, and so of what DequantizeLinear makes of it. That is its own,
// but onnxruntime has no such kernel for bf16, so that gives way to f32 wherever the graph would not notice.
func (m *Model) ScaleType(t *Tensor) Type {
	if t.Type == BFloat16 && m.IsOnlyCast(t) {
		return Float
	}
	return t.Type
}

// HasOutputsLast reports whether t is a matrix whose columns, not its rows, are the outputs of the layers that use it.
func (m *Model) HasOutputsLast(t *Tensor) bool {
	return len(t.Shape) == 2 && m.usages[m.OriginalName(t)].outputsLast
}

// OriginalName returns the name that t had before rewrites put it behind nodes, or else its own.
func (m *Model) OriginalName(t *Tensor) string {
	name := t.Name
	for range len(suffixes) {
		u := m.usages[name]
		if u.users != 1 || u.last.inputs[0] != name || len(u.last.outputs) != 1 {
			break
		}
		added, ok := strings.CutPrefix(name, u.last.outputs[0])
		if suffix := suffixes[u.last.op]; !ok || suffix == "" || strings.TrimRight(added, "0123456789") != suffix {
			break
		}
		name = u.last.outputs[0]
	}
	return name
}

// A Dequantization is what a DequantizeLinear node does with a tensor.
type Dequantization struct {
	Scale           string // the name of a value, which need not be a tensor
	Axis, BlockSize int64
	Result          string // the value that the first such node makes
}

// Dequantizations returns the different ways in which nodes scale t. It stops at two.
func (m *Model) Dequantizations(t *Tensor) []Dequantization { return m.usages[t.Name].dequantizations }

func (u *usage) addDequantization(n *node) {
	d := Dequantization{Scale: n.inputs[1], Axis: n.axis, BlockSize: n.blockSize}
	if len(u.dequantizations) > 0 {
		d.Result = u.dequantizations[0].Result
	} else if len(n.outputs) > 0 {
		d.Result = n.outputs[0]
	}
	if !slices.Contains(u.dequantizations, d) {
		u.dequantizations = append(u.dequantizations, d)
	}
}
