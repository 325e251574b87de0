package onnx

import (
	"errors"
	"io"

	"github.com/narrowfloat/narrow/internal/container"
)

// Read finds the tensors of a model file of the given size, and checks their shapes against the room that their
// data takes. It reads no data, and does not look at external files.
func Read(r io.ReaderAt, size int64) (*Model, error) {
	m := &Model{size: size, declared: map[string]bool{}, functions: map[string]*graph{}}
	p := &parser{scanner: scanner{file: r, size: size}, model: m}
	graphs := 0
	for f := range p.fields(span{0, size}) {
		switch {
		case f.is(modelIRVersion, wireVarint):
			m.IRVersion, m.irField = int64(f.value), f.span
		case f.wire != wireBytes:
		case f.number == modelGraph:
			graphs++
			p.graph(&graph{frame: &frame{field: f}})
		case f.number == modelOpset:
			p.opset(f)
		case f.number == modelFunction:
			p.function(&graph{frame: &frame{field: f}, inFunction: true})
		case f.number == modelTraining:
			m.trains = true
		}
	}
	switch {
	case p.err != nil:
		return nil, p.err
	case graphs == 0:
		return nil, errors.New("truncated, or not an ONNX model: it has no graph")
	case graphs > 1:
		return nil, errors.New("malformed: it has more than one main graph")
	case m.IRVersion >= 3 && !p.imports: // they come after the graph, so a file cut there is good protobuf
		return nil, errors.New("truncated, or not an ONNX model: it imports no opset")
	}
	m.findUsages()
	m.findRoles()
	return m, nil
}

type parser struct {
	scanner
	model            *Model
	imports          bool
	names, nameBytes int64
}

func (p *parser) countName() {
	if p.names++; p.names > maxNames {
		p.fail("the graphs have more names than the limit of %d", maxNames)
	}
}

// text returns a string field, and counts it against the limits.
func (p *parser) text(f field) string {
	p.countName()
	if p.nameBytes += f.payload.size(); p.nameBytes > container.MaxHeader {
		p.fail("the names in the graphs are over the limit of %d bytes", container.MaxHeader)
	}
	return string(p.peek(f.payload.begin, f.payload.size()))
}

// textOf returns the string field of the given number in a message, or "".
func (p *parser) textOf(message field, number fieldNumber) (text string) {
	for f := range p.fields(message.payload) {
		if f.is(number, wireBytes) {
			text = p.text(f)
		}
	}
	return text
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

func (p *parser) opset(message field) {
	p.imports = true
	if isStandard(p.textOf(message, opsetDomain)) {
		for f := range p.fields(message.payload) {
			if f.is(opsetVersion, wireVarint) {
				p.model.Opset = int64(f.value)
			}
		}
	}
}

func (p *parser) function(g *graph) {
	p.model.graphs = append(p.model.graphs, g)
	p.model.functions[p.textOf(g.field, functionDomain)+"."+p.textOf(g.field, functionName)] = g
	p.countName() // in case it has none
	for f := range p.fields(g.payload) {
		switch {
		case f.is(functionNode, wireBytes):
			p.node(g, &frame{f, g.frame})
		case f.is(functionInput, wireBytes):
			g.parameters = append(g.parameters, p.text(f))
		case f.is(functionOutput, wireBytes):
			g.results = append(g.results, p.text(f))
		}
	}
}

func (p *parser) graph(g *graph) {
	p.countName() // its own, which is not read
	p.model.graphs = append(p.model.graphs, g)
	if g.depth > maxNesting {
		p.fail("subgraphs are nested over the limit of %d deep", maxNesting)
	}
	for f := range p.fields(g.payload) {
		if f.wire != wireBytes {
			continue
		}
		switch f.number {
		case graphNode:
			p.node(g, &frame{f, g.frame})
		case graphInitializer:
			p.tensor(&Tensor{frame: &frame{f, g.frame}, graph: g})
		case graphSparse:
			p.sparse(&frame{f, g.frame})
		case graphInput:
			if g.inputs == nil {
				g.inputs = map[string]span{}
			}
			name := p.textOf(f, valueName)
			g.inputs[name], p.model.declared[name] = f.span, true
			g.parameters = append(g.parameters, name)
		case graphOutput:
			name := p.textOf(f, valueName)
			g.results, p.model.declared[name] = append(g.results, name), true
		case graphValueInfo:
			p.model.declared[p.textOf(f, valueName)] = true
		}
	}
}

func (p *parser) sparse(message *frame) {
	for f := range p.fields(message.payload) {
		if f.is(sparseValues, wireBytes) || f.is(sparseIndices, wireBytes) {
			p.tensor(&Tensor{frame: &frame{f, message}, sparse: f.number == sparseValues})
		}
	}
}

func (p *parser) node(g *graph, message *frame) {
	if len(p.model.nodes) == maxNodes {
		p.fail("the graphs have more nodes than the limit of %d", maxNodes)
	}
	n := &node{frame: message, graph: g}
	p.model.nodes = append(p.model.nodes, n)
	for f := range p.fields(n.payload) {
		if f.wire != wireBytes {
			continue
		}
		switch f.number {
		case nodeInput:
			n.inputs = append(n.inputs, p.text(f))
		case nodeOutput:
			n.outputs, n.outputField = append(n.outputs, p.text(f)), f.span
		case nodeOp:
			n.op = p.text(f)
		case nodeDomain:
			n.domain = p.text(f)
		}
	}
	switch {
	case n.op == dequantizeOp: // onnxruntime's own means what the standard one does
		n.domain, n.axis = "", 1
	case isStandard(n.domain):
		n.domain = ""
	default:
		n.op = n.domain + "." + n.op
	}
	// Fields come in any order, and an attribute means nothing without its operator.
	for f := range p.fields(n.payload) {
		if f.is(nodeAttribute, wireBytes) {
			p.attribute(g, n, &frame{f, n.frame})
		}
	}
}

func (p *parser) attribute(g *graph, n *node, message *frame) {
	name := p.textOf(message.field, attributeName)
	integer := n.integer(name)
	if integer != nil {
		*integer = 0 // which a writer may leave out
	}
	for f := range p.fields(message.payload) {
		if f.is(attributeInt, wireVarint) && integer != nil {
			*integer = int64(f.value)
		}
		if f.wire != wireBytes {
			continue
		}
		switch f.number {
		case attributeTensor, attributeTensors:
			t := &Tensor{frame: &frame{f, message}}
			if f.number == attributeTensor && name == "value" && n.op == "Constant" && len(n.outputs) == 1 {
				t.graph, t.constant, t.Name = g, n, n.outputs[0]
				n.op = "" // a second value is no part of the graph, and must not be patched as if it were
			}
			p.tensor(t)
		case attributeGraph, attributeGraphs:
			body := &graph{frame: &frame{f, message}, parent: g, depth: g.depth + 1, inFunction: g.inFunction}
			n.bodies = append(n.bodies, body)
			p.graph(body)
		case attributeSparse, attributeSparses:
			p.sparse(&frame{f, message})
		}
	}
}

// integer returns where an attribute is kept, or nil.
func (n *node) integer(attribute string) *int64 {
	switch attribute {
	case "to":
		return &n.to
	case "axis":
		return &n.axis
	case "block_size":
		return &n.blockSize
	case "transB":
		return &n.transB
	}
	return nil
}
