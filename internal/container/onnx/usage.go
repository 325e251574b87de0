package onnx

import (
	"slices"
	"strings"
)

const (
	castOp       = "Cast"
	dequantizeOp = "DequantizeLinear"
	fenceOp      = "Sum" // which copies a lone input, and unlike Identity is not optimized away
)

// suffixes are what a rewrite adds to the name of a value, for the tensor that an operator then makes it from.
var suffixes = map[string]string{castOp: "_narrow", dequantizeOp: "_quantized", fenceOp: "_scaled"}

// layers can take their weights straight from a DequantizeLinear. Other operators get a fence before them, because
// onnxruntime moves that node past Reshape, Transpose and the like as if it held integers, and then fails or is wrong.
var layers = []string{"MatMul", "Gemm", "Conv", "ConvTranspose", "Gather", "RNN", "GRU", "LSTM"}

// steeringFrom gives, for an operator, the first of the inputs that say what to do rather than hold what is
// worked on: sizes, coordinates, bounds, thresholds, exponents and scales. A slight change in one is no slight error.
var steeringFrom = map[string]int{
	"Resize": 1, "Upsample": 1, "GridSample": 1, "AffineGrid": 0, "RoiAlign": 1, "MaxRoiPool": 1,
	"Range": 0, "OneHot": 0, "Pad": 1, "Dropout": 1, "NonMaxSuppression": 0, "BatchNormalization": 4,
	"Clip": 1, "Min": 0, "Max": 0, "Pow": 1, "Mod": 0, "Floor": 0, "Ceil": 0, "Round": 0,
	"Equal": 0, "Less": 0, "LessOrEqual": 0, "Greater": 0, "GreaterOrEqual": 0,
	"QuantizeLinear": 1, dequantizeOp: 0, "QLinearConv": 0, "QLinearMatMul": 0,
}

// movers hand on the values of their first input as they are. Concat does so for all its inputs.
var movers = []string{
	"Identity", castOp, "CastLike", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose",
	"Expand", "Tile", "Slice", "Split", "Gather", "GatherElements", "GatherND",
}

// guarded gives the input of an operator that must not be zero, so that what is added to it is an epsilon.
var guarded = map[string]int{"Sqrt": 0, "Log": 0, "Reciprocal": 0, "Div": 1}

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
			case i == 1 && (n.op == "MatMul" || n.op == "Gemm" && n.transB == 0):
				u.outputsLast = true
			case i == 0 && n.op == dequantizeOp && len(n.inputs) > 1 && len(u.dequantizations) < 2:
				u.addDequantization(n)
			}
			m.usages[name] = u
		}
	}
}

func (m *Model) findSteering() {
	m.steering = map[string]bool{}
	guards := map[string]bool{}
	// Nodes are in topological order, so backwards each comes before those that feed it.
	for _, n := range slices.Backward(m.nodes) {
		feeds := func(set map[string]bool) bool {
			return slices.ContainsFunc(n.outputs, func(name string) bool { return set[name] })
		}
		var steering []string
		first, steers := steeringFrom[n.op]
		switch {
		case steers:
			steering = n.inputs[min(first, len(n.inputs)):]
		case n.op == castOp && Type(n.to).FirstOpset() == 0, // to integers, such as a shape
			n.op == "Add" && feeds(guards),
			n.op == "Concat" && feeds(m.steering):
			steering = n.inputs
		case slices.Contains(movers, n.op) && feeds(m.steering):
			steering = n.inputs[:min(1, len(n.inputs))]
		}
		for _, name := range steering {
			m.steering[name] = name != "" // which stands for an input that is left out
		}
		if i, ok := guarded[n.op]; ok && i < len(n.inputs) {
			guards[n.inputs[i]] = true
		}
	}
}

// Steers reports whether the values of t reach an operator as sizes, bounds, epsilons or the like.
func (m *Model) Steers(t *Tensor) bool { return m.steering[t.Name] }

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
