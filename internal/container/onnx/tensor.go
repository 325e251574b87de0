package onnx

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/narrowfloat/narrow/internal/container"
)

// maxKept limits the scattered fields that are remembered of one tensor.
const maxKept = 2 * container.MaxRank

// storage is what the fields of a tensor say of its data.
type storage struct {
	raw   *span
	typed [tensorUint64s + 1]struct {
		fields, bytes int64
		last          span
	}
	external bool
	entries  struct{ location, offset, length string }
}

// tensor reads the message in t's frame, and adds t to the model. It is listed if it has a graph.
func (p *parser) tensor(t *Tensor) {
	m := p.model
	if len(m.Tensors)+len(m.Others) == container.MaxTensors {
		p.fail("it has more tensors than the limit of %d", container.MaxTensors)
	}
	var s storage
	for f := range p.fields(t.frame.payload) {
		if !p.tensorField(t, &s, f) {
			p.keep(t, f.span)
		}
	}
	if t.constant == nil {
		t.Name = t.label
	}
	if err := t.locate(&s); err != nil {
		p.fail("tensor %s: %w", container.Quote(t.Name), err)
	}
	if _, sized := types[t.Type]; sized && t.graph != nil {
		m.Tensors = append(m.Tensors, t)
	} else {
		m.Others = append(m.Others, t)
	}
}

func (p *parser) keep(t *Tensor, field span) {
	switch last := len(t.kept) - 1; {
	case last >= 0 && t.kept[last].end == field.begin:
		t.kept[last].end = field.end
	case len(t.kept) == maxKept:
		p.fail("malformed: the fields of the tensor at byte %d are shuffled past any need", t.frame.begin)
	default:
		t.kept = append(t.kept, field)
	}
}

// tensorField takes note of a field, and reports whether it is one that a rewrite replaces.
func (p *parser) tensorField(t *Tensor, s *storage, f field) bool {
	switch {
	case f.is(tensorDims, wireVarint), f.is(tensorDims, wireBytes):
		for rest := f.payload; rest.size() > 0 && p.err == nil && len(t.Shape) <= container.MaxRank; {
			t.Shape = append(t.Shape, int64(p.scalar(&rest, wireVarint)))
		}
		return false
	case f.is(tensorType, wireVarint):
		t.Type = Type(f.value)
	case f.is(tensorName, wireBytes):
		t.label = p.text(f)
	case f.is(tensorRaw, wireBytes):
		s.raw = new(f.payload)
	case f.is(tensorLocation, wireVarint):
		s.external = f.value == locationExternal
	case f.is(tensorExternal, wireBytes):
		switch value := p.textOf(f, entryValue); p.textOf(f, entryKey) {
		case "location":
			s.entries.location = value
		case "offset":
			s.entries.offset = value
		case "length":
			s.entries.length = value
		}
	case f.is(tensorSegment, wireBytes):
		p.fail("the tensor at byte %d is in segments, which is not supported", t.frame.begin)
	case holdsEntries(f):
		s.typed[f.number].fields++
		s.typed[f.number].bytes += f.payload.size()
		s.typed[f.number].last = f.payload
	default:
		return false
	}
	return true
}

// holdsEntries reports whether f has one or more entries of a typed field.
func holdsEntries(f field) bool {
	switch f.number {
	case tensorFloats, tensorDoubles, tensorInt32s, tensorInt64s, tensorUint64s:
		return f.wire == wireBytes || f.wire == wireOf(f.number)
	default:
		return false
	}
}

// wireOf returns the wire type of the entries of a typed field.
func wireOf(number fieldNumber) wireType {
	switch number {
	case tensorFloats:
		return wireFixed32
	case tensorDoubles:
		return wireFixed64
	default:
		return wireVarint
	}
}

// locate finds the data of t, and checks that there is as much as its shape needs.
func (t *Tensor) locate(s *storage) error {
	n, err := container.Elements(t.Shape)
	info, sized := types[t.Type]
	switch {
	case err != nil:
		return err
	case t.Type == 0:
		return errors.New("it has no data type")
	case s.external:
		return t.locateExternal(s, n)
	case !sized:
		return nil
	}
	t.Size = t.Type.Size(n)
	typed := s.typed[info.field]
	present := typed.bytes
	switch {
	case s.raw != nil:
		t.data, present = *s.raw, s.raw.size()
	case wireOf(info.field) == wireVarint:
		// Varints can be counted only by reading them, but each takes from 1 to 10 bytes.
		if entries := t.Size / info.entrySize; present < entries || present > 10*entries {
			return fmt.Errorf("shape %v of %v needs %d entries, which cannot take the %d bytes that it has", t.Shape, t.Type, entries, present)
		}
		t.typed, present = true, t.Size
	case typed.fields == 1:
		t.data = typed.last
	default:
		t.typed = true
	}
	if present != t.Size {
		return fmt.Errorf("shape %v of %v needs %d bytes, but it has %d", t.Shape, t.Type, t.Size, present)
	}
	return nil
}

func (t *Tensor) locateExternal(s *storage, n int64) error {
	number := func(key, text string, absent int64) (int64, error) {
		if text == "" {
			return absent, nil
		}
		value, err := strconv.ParseUint(text, 10, 62)
		if err != nil {
			return 0, fmt.Errorf("the %s of its external data, %s, is not a number of bytes", key, container.Quote(text))
		}
		return int64(value), nil
	}
	offset, badOffset := number("offset", s.entries.offset, 0)
	length, badLength := number("length", s.entries.length, t.Type.Size(n))
	t.External, t.Size = &External{s.entries.location, offset}, length
	switch _, sized := types[t.Type]; {
	case badOffset != nil:
		return badOffset
	case badLength != nil:
		return badLength
	case s.entries.location == "":
		return errors.New("its external data has no location")
	case !sized && s.entries.length == "":
		return fmt.Errorf("its external data has no length, and the size of %v is not known", t.Type)
	case sized && length != t.Type.Size(n):
		return fmt.Errorf("shape %v of %v needs %d bytes, but its external data has %d", t.Shape, t.Type, t.Type.Size(n), length)
	}
	return nil
}
