package onnx

import (
	"slices"
	"strings"
)

// A Role is what the graph does with a tensor.
type Role uint8

// The roles.
const (
	// NoWeight is for a tensor with any use that a weight does not have: a bias, a mask, a grid of coordinates.
	NoWeight Role = iota
	// Weight is for an operand of matrix products, convolutions, recurrent layers and embedding lookups, and of nothing else.
	Weight
	// Angle is for one that reaches Sin or Cos before any nonlinearity or other weight. A frequency is multiplied by
	// a position, and so is its rounding error.
	Angle
	// Rotation is for a table of the cosines or sines of a rotary embedding.
	Rotation
	// Unused is for one whose values reach nothing, so that no change to them can do harm.
	Unused
)

// A fate is a set of things that become of a value further on in the graph.
type fate uint8

const (
	isOperand   fate = 1 << iota // of a layer
	hasOtherUse                  // than that
	isAngle
	isRotation
	isFeature // something computes with it, as with an embedding, or the model returns it
)

// A value is a name in one graph.
type value struct {
	fate fate
	// copies are the values that it has been moved from, which share its fate. Terms share only that of being an angle.
	copies, terms []*value
	maker         *node // nil for a tensor or an input

	isConstant, isScalar, isLookedUp bool
	isSquared                        bool
}

// A lookup is a table, and the rows that are taken from it.
type lookup struct{ table, rows *value }

type scopedName struct {
	graph *graph
	name  string
}

// A flow traces each value to its uses. A value takes each fate once, so the time is linear in the graphs.
type flow struct {
	model   *Model
	values  map[scopedName]*value
	lookups []lookup
	sines   []*node
	fates   map[fate][]*value // as the nodes give them, before they spread
}

func (m *Model) findRoles() {
	f := &flow{model: m, values: make(map[scopedName]*value, len(m.nodes)+len(m.Tensors)), fates: map[fate][]*value{}}
	f.define()
	for _, n := range m.nodes {
		f.trace(n)
	}
	for _, g := range m.graphs {
		if g.parent == nil && !g.inFunction {
			f.note(hasOtherUse|isFeature, f.all(g, g.results)...)
		}
	}
	for _, n := range f.sines {
		// The activation Snake, x + sin²(αx)/α, follows every convolution of many audio models, and is no more
		// sensitive than another.
		if !f.result(n).isSquared {
			f.note(isAngle, f.all(n.graph, n.inputs)...)
		}
	}
	for becomes, values := range f.fates {
		spread(becomes, values...)
	}
	// One table may be looked up in another, so the later comes first.
	for _, l := range slices.Backward(f.lookups) {
		if l.rows.fate&isFeature != 0 {
			spread(isOperand|isFeature|l.rows.fate&isRotation, l.table)
		} else {
			spread(hasOtherUse|l.rows.fate&isRotation, l.table)
		}
	}
	for _, t := range m.Tensors {
		t.Role = f.find(t.graph, t.Name).fate.role()
	}
}

func (f fate) role() Role {
	switch {
	case f&isAngle != 0:
		return Angle
	case f&isRotation != 0:
		return Rotation
	case f&(isOperand|hasOtherUse) == isOperand:
		return Weight
	case f == 0:
		return Unused
	}
	return NoWeight
}

// spread gives a fate to some values, and to those that they come from.
func spread(becomes fate, values ...*value) {
	for pending := slices.Clone(values); len(pending) > 0; {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if v.fate&becomes == becomes {
			continue
		}
		v.fate |= becomes
		if pending = append(pending, v.copies...); becomes == isAngle {
			pending = append(pending, v.terms...)
		}
	}
}

func (f *flow) note(becomes fate, values ...*value) {
	f.fates[becomes] = append(f.fates[becomes], values...)
}

func (f *flow) define() {
	for _, g := range f.model.graphs {
		for _, name := range g.parameters {
			f.values[scopedName{g, name}] = &value{}
		}
	}
	for _, n := range f.model.nodes {
		for _, name := range n.outputs {
			f.values[scopedName{n.graph, name}] = &value{maker: n, isConstant: n.op == "Constant"}
		}
	}
	for _, t := range f.model.Tensors {
		f.values[scopedName{t.graph, t.Name}] = &value{isConstant: true, isScalar: len(t.Shape) == 0}
	}
}

// find returns the value that a name has in a graph, or in those around it. One that is left out or undefined leads nowhere.
func (f *flow) find(g *graph, name string) *value {
	for ; g != nil && name != ""; g = g.parent {
		if v := f.values[scopedName{g, name}]; v != nil {
			return v
		}
	}
	return &value{}
}

func (f *flow) all(g *graph, names []string) []*value {
	values := make([]*value, len(names))
	for i, name := range names {
		values[i] = f.find(g, name)
	}
	return values
}

// result returns the first output of a node.
func (f *flow) result(n *node) *value {
	if len(n.outputs) == 0 {
		return &value{}
	}
	return f.find(n.graph, n.outputs[0])
}

// effectOf refines the table by what a node's attributes and inputs say.
func effectOf(n *node, inputs []*value) effect {
	switch {
	case n.op == castOp && Type(n.to).FirstOpset() == 0: // to integers, such as a shape
		return effect{}
	case n.op == gatherOp && (n.axis != 0 || len(inputs) > 1 && inputs[1].isScalar), // a slice, and no lookup
		(n.op == fenceOp || n.op == "Einsum") && len(inputs) == 1:
		return on(moves, 0)
	}
	return effects[n.op]
}

func (f *flow) trace(n *node) {
	inputs, result := f.all(n.graph, n.inputs), f.result(n)
	if f.traceCall(n, inputs) {
		return
	}
	op := effectOf(n, inputs)
	var operands []*value
	for i, v := range inputs {
		switch {
		case op.kind != 0 && (op.inputs == nil || slices.Contains(op.inputs, i)):
			operands = append(operands, v)
		case n.op == "CastLike": // which needs only the type of its second input
		case op.kind == multiplies, n.isForeign(), strings.HasSuffix(n.op, "Normalization"), slices.Contains(activations, n.op):
			f.note(hasOtherUse|isFeature, v)
		default:
			f.note(hasOtherUse, v)
		}
	}
	switch op.kind {
	case multiplies:
		f.note(isOperand|isFeature, operands...)
		// An angle comes from the weights of a layer, and not from the layers before it.
		if result.terms = slices.DeleteFunc(slices.Clone(operands), isVariable); len(result.terms) == 0 {
			result.terms = operands
		}
	case looksUp:
		for _, table := range operands {
			f.lookups = append(f.lookups, lookup{table, result})
		}
		result.terms, result.isLookedUp = operands, true
	case moves:
		f.traceMove(n, operands)
	case combines:
		f.note(hasOtherUse|isFeature, operands...)
		result.terms = operands
	case rotates:
		f.note(isRotation, operands...)
	case measures:
	}
	f.traceTrigonometry(n, inputs)
}

// activations may follow an embedding directly.
var activations = []string{"Relu", "LeakyRelu", "Gelu", "Tanh", "Sigmoid"}

func isVariable(v *value) bool { return !v.isConstant }

func isLookedUp(v *value) bool { return v.isLookedUp }

func (f *flow) traceMove(n *node, operands []*value) {
	results := []*value{f.result(n)}
	if n.op == splitOp {
		results = f.all(n.graph, n.outputs)
	}
	for _, v := range results {
		v.copies = append(v.copies, operands...)
		v.isConstant, v.isLookedUp = !slices.ContainsFunc(operands, isVariable), slices.ContainsFunc(operands, isLookedUp)
	}
}

func (f *flow) traceTrigonometry(n *node, inputs []*value) {
	switch {
	case n.op == "Sin", n.op == "Cos":
		f.sines = append(f.sines, n)
	case len(inputs) != 2:
	case n.op == "Pow", n.op == "Mul" && inputs[0] == inputs[1]:
		inputs[0].isSquared = true
	case n.op == "Add", n.op == "Sub":
		// x·cos + y·sin, where the cosines and sines come from tables that would pass for embeddings.
		if cos, sin := lookedUpFactor(inputs[0]), lookedUpFactor(inputs[1]); cos != nil && sin != nil {
			f.note(isRotation, cos, sin)
		}
	}
}

// lookedUpFactor returns the rows of a table, if v is their elementwise product with something that is computed, or else nil.
func lookedUpFactor(v *value) *value {
	if v.maker == nil || v.maker.op != "Mul" || len(v.terms) != 2 {
		return nil
	}
	for i, factor := range v.terms {
		if other := v.terms[1-i]; factor.isLookedUp && !other.isLookedUp && !other.isConstant {
			return factor
		}
	}
	return nil
}

// traceCall joins a node to the function or the subgraphs that it runs, and reports whether it has any.
// The calls of a function share its values, so a weight stays one only if it would in each call's place.
func (f *flow) traceCall(n *node, inputs []*value) bool {
	join := func(to, from []*value) {
		for i := range min(len(to), len(from)) {
			to[i].copies = append(to[i].copies, from[i])
		}
	}
	outputs := func() []*value { return f.all(n.graph, n.outputs) }
	if g := f.model.functions[n.op]; g != nil {
		join(f.all(g, g.parameters[:min(len(g.parameters), len(inputs))]), inputs)
		join(outputs(), f.all(g, g.results[:min(len(g.results), len(n.outputs))]))
		return true
	}
	if n.op != "If" { // what a subgraph returns may go round again, or to an operator that we do not know
		for _, g := range n.bodies {
			f.note(hasOtherUse|isFeature, f.all(g, g.results)...)
		}
	}
	if n.op != "If" && n.op != "Loop" && n.op != "Scan" || len(n.bodies) > 2 {
		return false
	}
	// A count or a condition may come first on either side, so the lists agree at their ends.
	joinEnds := func(to, from []*value) {
		count := min(len(to), len(from))
		join(to[len(to)-count:], from[len(from)-count:])
	}
	for _, g := range n.bodies {
		joinEnds(f.all(g, g.parameters), inputs)
		joinEnds(outputs(), f.all(g, g.results))
	}
	return true
}
