package onnx

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
)

// pageSize is the alignment that lets a runtime map external data.
const pageSize = 4096

// A Change gives a listed tensor new data. If that has another type, the graph gets the value, under the old name
// and in the old type, from a Cast, or from a DequantizeLinear if there are scales.
type Change struct {
	Type   Type
	Scaled bool  // the scales are of the tensor's [Model.ScaleType]
	Axis   int64 // that has a scale for each index, or [WholeTensor]
}

// WholeTensor is the Axis of a tensor with one scale.
const WholeTensor = -1

// A Room is the place that a new file has for some data.
type Room struct {
	External     bool // it is in the file of external data
	Offset, Size int64
}

// A Rewrite is the plan of a new model file, and of one file for all that was external data.
type Rewrite struct {
	Size, ExternalSize int64
	HasExternal        bool
	IRVersion          int64 // raised if a new type needs that

	// Data has room for each tensor that is changed or external, and Scales for each that is scaled.
	Data, Scales map[*Tensor]*Room

	pieces pieces
}

// A patch replaces a span of the old file, which may be empty.
type patch struct {
	span
	with pieces
}

type rewriter struct {
	*Rewrite
	model    *Model
	location string
	names    map[string]bool
	serial   int // of the last name that needed one
	patches  []patch
	growth   map[*frame]int64 // of the contents; nil stands for the model

	keepsOffsets bool // external data stays where it is in its file
}

// Rewrite plans a model with the given changes, whose external data is in the file at location.
func (m *Model) Rewrite(changes map[*Tensor]Change, location string) (*Rewrite, error) {
	if m.trains {
		return nil, errors.New("a model with training_info cannot be rewritten, because training updates its initializers in place")
	}
	w := m.rewriter(location)
	for _, c := range changes {
		w.IRVersion = max(w.IRVersion, types[c.Type].ir)
	}
	for _, t := range slices.Concat(m.Tensors, m.Others) {
		if c, changed := changes[t]; changed {
			w.change(t, c)
		} else if t.External != nil {
			w.replace(t, t.label, t.Type, t.Size)
		}
	}
	if w.IRVersion != m.IRVersion {
		w.patch(nil, m.irField, pieces{}.number(modelIRVersion, w.IRVersion))
	}
	return w.finish()
}

// Relocate plans a copy of a model whose one file of external data has been renamed to location.
func (m *Model) Relocate(location string) (*Rewrite, error) {
	w := m.rewriter(location)
	w.keepsOffsets = true
	for _, t := range slices.Concat(m.Tensors, m.Others) {
		if t.External != nil {
			w.replace(t, t.label, t.Type, t.Size)
		}
	}
	return w.finish()
}

func (m *Model) rewriter(location string) *rewriter {
	return &rewriter{
		Rewrite: &Rewrite{IRVersion: m.IRVersion, Data: map[*Tensor]*Room{}, Scales: map[*Tensor]*Room{}},
		model:   m, location: location, names: m.names(), growth: map[*frame]int64{},
	}
}

func (w *rewriter) finish() (*Rewrite, error) {
	w.patchLengths()
	w.assemble()
	if w.Size > math.MaxInt32 {
		return nil, fmt.Errorf("the model would have %d bytes, over protobuf's limit of 2 GiB; save the input with external data", w.Size)
	}
	return w.Rewrite, nil
}

// names returns those of all the values in all the graphs.
func (m *Model) names() map[string]bool {
	names := maps.Clone(m.declared)
	for _, n := range m.nodes {
		for _, name := range slices.Concat(n.inputs, n.outputs) {
			names[name] = true
		}
	}
	for _, t := range slices.Concat(m.Tensors, m.Others) {
		names[t.Name] = true
	}
	return names
}

// fresh returns a name that no value has.
func (w *rewriter) fresh(wanted string) string {
	name := wanted
	for w.names[name] {
		w.serial++
		name = wanted + strconv.Itoa(w.serial)
	}
	w.names[name] = true
	return name
}

func (w *rewriter) patch(within *frame, old span, with pieces) {
	w.patches = append(w.patches, patch{old, with})
	w.growth[within] += with.size() - old.size()
}

func (w *rewriter) change(t *Tensor, c Change) {
	n := int64(1)
	for _, dim := range t.Shape {
		n *= dim
	}
	if !c.Scaled && (c.Type == t.Type || w.model.IsOnlyCast(t)) {
		w.replace(t, t.label, c.Type, c.Type.Size(n))
		return
	}

	var name string
	var nodes pieces
	if c.Scaled {
		value := t.Name
		if w.model.usages[t.Name].needsFence {
			value = w.fresh(t.Name + suffixes[fenceOp])
			nodes = nodes.message(graphNode, newNode(fenceOp, t.Name, value))
		}
		name = w.fresh(value + suffixes[dequantizeOp])
		nodes = w.dequantize(t, value, name, c.Axis).join(nodes...)
	} else {
		name = w.fresh(t.Name + suffixes[castOp])
		nodes = nodes.message(graphNode, newNode(castOp, t.Name, name).attribute("to", int64(t.Type)))
	}
	// The new nodes must come after the tensor and before its users.
	label, place := name, t.graph.payload.begin
	if t.constant != nil {
		label, place = t.label, t.constant.end
		w.patch(t.constant.frame, t.constant.outputField, pieces{}.text(nodeOutput, name))
	} else if input, isInput := t.graph.inputs[t.Name]; isInput {
		// A node now makes the value, so it is no input. The new tensor is one only where it has to be.
		var listing pieces
		if w.IRVersion < firstIRWithDefaults {
			listing = listing.message(graphInput, newValueInfo(name, c.Type, t.Shape))
		}
		w.patch(t.graph.frame, input, listing)
	}
	w.patch(t.graph.frame, span{place, place}, nodes)
	w.replace(t, label, c.Type, c.Type.Size(n))
}

// dequantize returns the fields of a graph that make the values of t, as output, from the named elements and new scales.
func (w *rewriter) dequantize(t *Tensor, output, elements string, axis int64) (fields pieces) {
	name := w.fresh(t.Name + "_scale")
	node, scales, count := newNode(dequantizeOp, output, elements, name), pieces{}, int64(1)
	if axis != WholeTensor {
		count = t.Shape[axis]
		node, scales = node.attribute("axis", axis), scales.number(tensorDims, count)
	}
	scaleType := w.model.ScaleType(t)
	w.Scales[t] = &Room{Size: scaleType.Size(count)}
	scales = scales.number(tensorType, int64(scaleType)).text(tensorName, name).message(tensorRaw, pieces{{room: w.Scales[t]}})
	if t.constant == nil {
		return fields.message(graphInitializer, scales).message(graphNode, node)
	}
	value := pieces{}.text(attributeName, "value").message(attributeTensor, scales).number(attributeType, typeOfTensor)
	return fields.message(graphNode, newNode("Constant", name).message(nodeAttribute, value)).message(graphNode, node)
}

// replace gives t another name and type, and room for its data in the kind of file that it was in.
func (w *rewriter) replace(t *Tensor, label string, to Type, size int64) {
	var fields pieces
	for _, kept := range t.kept {
		fields = append(fields, piece{old: kept})
	}
	if fields = fields.number(tensorType, int64(to)); label != "" {
		fields = fields.text(tensorName, label)
	}
	room := &Room{External: t.External != nil, Size: size}
	if w.Data[t] = room; room.External {
		alignment := int64(pageSize)
		if size < pageSize {
			alignment = 64
		}
		room.Offset = (w.ExternalSize + alignment - 1) / alignment * alignment
		if w.keepsOffsets {
			room.Offset = t.External.Offset
		}
		w.HasExternal, w.ExternalSize = true, room.Offset+size
		entry := func(key, value string) pieces { return pieces{}.text(entryKey, key).text(entryValue, value) }
		fields = fields.message(tensorExternal, entry("location", w.location)).
			message(tensorExternal, entry("offset", strconv.FormatInt(room.Offset, 10))).
			message(tensorExternal, entry("length", strconv.FormatInt(size, 10))).
			number(tensorLocation, locationExternal)
	} else {
		fields = fields.message(tensorRaw, pieces{{room: room}})
	}
	w.patch(t.frame.parent, t.frame.span, pieces{}.message(t.frame.number, fields))
}

func newNode(op, output string, inputs ...string) (node pieces) {
	for _, input := range inputs {
		node = node.text(nodeInput, input)
	}
	return node.text(nodeOutput, output).text(nodeOp, op)
}

func (all pieces) attribute(name string, value int64) pieces {
	return all.message(nodeAttribute, pieces{}.text(attributeName, name).number(attributeInt, value).number(attributeType, typeOfInt))
}

func newValueInfo(name string, t Type, shape []int64) pieces {
	var dims pieces
	for _, dim := range shape {
		dims = dims.message(shapeDim, pieces{}.number(dimValue, dim))
	}
	tensor := pieces{}.number(tensorTypeElem, int64(t)).message(tensorTypeShape, dims)
	return pieces{}.text(valueName, name).message(valueType, pieces{}.message(typeTensor, tensor))
}

// patchLengths corrects the length of every message that has a patch in it.
func (w *rewriter) patchLengths() {
	around := map[*frame]bool{}
	for f := range w.growth {
		for ; f != nil && !around[f]; f = f.parent {
			around[f] = true
		}
	}
	// A message starts later than any that it is in, and the size of its new length adds to theirs.
	for _, f := range slices.SortedFunc(maps.Keys(around), func(a, b *frame) int { return cmp.Compare(b.begin, a.begin) }) {
		w.patch(f.parent, span{f.begin, f.payload.begin}, pieces{{bytes: prefix(f.number, f.payload.size()+w.growth[f])}})
		w.growth[f.parent] += w.growth[f]
	}
}

// assemble turns the patches into the pieces of the whole file, and places the rooms in it.
func (w *rewriter) assemble() {
	slices.SortStableFunc(w.patches, func(a, b patch) int { return cmp.Or(cmp.Compare(a.begin, b.begin), cmp.Compare(a.end, b.end)) })
	var done int64
	for _, p := range w.patches {
		if done < p.begin {
			w.pieces = append(w.pieces, piece{old: span{done, p.begin}})
		}
		w.pieces, done = w.pieces.join(p.with...), p.end
	}
	w.pieces = append(w.pieces, piece{old: span{done, w.model.size}})
	for i, p := range w.pieces {
		if p.room != nil {
			p.room.Offset = w.Size
		}
		w.Size += w.pieces[i : i+1].size()
	}
}

// WriteGraph writes all of the new model file but its rooms, given the old one.
func (r *Rewrite) WriteGraph(dst io.WriterAt, old io.ReaderAt) error {
	file := io.NewOffsetWriter(dst, 0)
	out := bufio.NewWriterSize(file, 256<<10)
	for _, p := range r.pieces {
		var err error
		switch {
		case p.room != nil:
			if err = out.Flush(); err == nil {
				_, err = file.Seek(p.room.Size, io.SeekCurrent)
			}
		case p.old.size() > 0:
			_, err = out.ReadFrom(io.NewSectionReader(old, p.old.begin, p.old.size()))
		default:
			_, err = out.Write(p.bytes)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
