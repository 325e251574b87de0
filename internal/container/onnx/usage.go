package onnx

import (
	"slices"
	"strings"
)

const (
	castOp       = "Cast"
	dequantizeOp = "DequantizeLinear"
)

// What a rewrite adds to the name of a value, for the tensors that the value is then computed from.
const (
	castSuffix      = "_narrow"
	quantizedSuffix = "_quantized"
	scaleSuffix     = "_scale"
)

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

// trace finds the users of each value, and the values that steer an operator.
func (m *Model) trace() {
	m.users, m.steering = map[string][]use{}, map[string]bool{}
	for _, n := range m.nodes {
		for i, name := range n.inputs {
			m.users[name] = append(m.users[name], use{n, i})
		}
	}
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
	users := m.users[t.Name]
	return len(users) > 0 && !m.declared[t.Name] && !slices.ContainsFunc(users, func(u use) bool {
		return u.op != castOp || !Type(u.to).Computes()
	})
}

// HasOutputsLast reports whether t is a matrix whose columns, not its rows, are the outputs of the layers that use it.
func (m *Model) HasOutputsLast(t *Tensor) bool {
	return len(t.Shape) == 2 && slices.ContainsFunc(m.users[m.OriginalName(t)], func(u use) bool {
		return u.input == 1 && (u.op == "MatMul" || u.op == "Gemm" && u.transB == 0)
	})
}

// OriginalName returns the name that t had before a rewrite put it behind a node, or else its own.
func (m *Model) OriginalName(t *Tensor) string {
	name := t.Name
	for {
		users := m.users[name]
		if len(users) != 1 || users[0].input != 0 || len(users[0].outputs) != 1 {
			return name
		}
		op, output := users[0].op, users[0].outputs[0]
		added, ok := strings.CutPrefix(name, output)
		added = strings.TrimRight(added, "0123456789")
		if !ok || (op != castOp || added != castSuffix) && (op != dequantizeOp || added != quantizedSuffix) {
			return name
		}
		name = output
	}
}

// A Dequantization is what a DequantizeLinear node does with a tensor.
type Dequantization struct {
	Scale           string // the name of a value, which need not be a tensor
	Axis, BlockSize int64
}

// Dequantizations returns the different ways in which nodes scale t. It stops at two.
func (m *Model) Dequantizations(t *Tensor) (ways []Dequantization) {
	for _, u := range m.users[t.Name] {
		if u.op == dequantizeOp && u.input == 0 && len(u.inputs) > 1 && len(ways) < 2 {
			if d := (Dequantization{u.inputs[1], u.axis, u.blockSize}); !slices.Contains(ways, d) {
				ways = append(ways, d)
			}
		}
	}
	return ways
}
