package layout

import "slices"

// List makes a Tensor of every stored tensor of m.Shards, as it is. One in blocks is listed as bytes.
func (m *Model) List() {
	m.gather()
	for s := range m.AllStored {
		if s.InBlocks {
			s.DType, s.Shape, s.InBlocks = "u8", s.ByteShape(), false
		}
	}
	m.list(nil)
}

// Describe finds the Tensors of m.Shards, from names, types, shapes and the config. It reads data only to
// tell whether a dense weight with a scale beside it holds codes.
func (m *Model) Describe() {
	m.gather()
	switch {
	case m.GGUF != nil:
		m.list(m.describeGGUF())
	case m.ONNX != nil:
		m.list(m.describeONNX())
	default:
		m.list(m.recognizeNames())
	}
}

func (m *Model) recognizeNames() map[*Stored]*Tensor {
	r := recognizer{Model: m, Quantization: m.Quantization, stored: m.stored, found: map[*Stored]*Tensor{}}
	r.addNeighbours()
	r.blocks, r.comfy = r.Quantization.blocks(), comfyLayers(slices.Concat(m.Shards, m.neighbours.shards))
	for s := range m.AllStored {
		if s.Opaque != "" {
			r.refuse(m.fault(UnknownLayout, s.Name, "%s", s.Opaque), s)
		} else if s.Role == Plain && !r.isScaleOfAnother(s) {
			r.recognize(s)
		}
	}
	r.refuseUnscaled()
	r.refuseBesideStrayScales()
	r.refuseWidenedCodes()
	r.refuseWhereNeighboursAreUnread()
	if len(r.found) > 0 || m.Quantization != nil {
		r.findCompanions()
	}
	return r.found
}

// AllStored yields the stored tensors, in the order of the shards and of the data in each.
func (m *Model) AllStored(yield func(*Stored) bool) {
	for _, shard := range m.Shards {
		for _, s := range shard.Tensors {
			if !yield(s) {
				return
			}
		}
	}
}

func (m *Model) gather() {
	count := 0
	for _, shard := range m.Shards {
		count += len(shard.Tensors)
	}
	m.stored = make(map[string]*Stored, count)
	for _, shard := range m.Shards {
		for _, s := range shard.Tensors {
			s.Shard, m.stored[s.Name] = shard, s
		}
	}
}

func (m *Model) list(found map[*Stored]*Tensor) {
	m.tensors = make(map[string]*Tensor, len(m.stored))
	for s := range m.AllStored {
		if s.Role == Scale || s.Role == Marker {
			continue
		}
		t := found[s]
		if t == nil {
			t = &Tensor{Name: s.Name, Shape: s.Shape, Stored: s}
		}
		t.model, m.tensors[t.Name] = m, t
		m.Tensors = append(m.Tensors, t)
	}
}
