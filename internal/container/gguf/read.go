package gguf

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/narrowfloat/narrow/internal/container"
)

// ReadHeader reads the header of a file of the given size, and checks that each tensor lies within the file
// and apart from the others. The tensors are returned in the order of their data.
func ReadHeader(r io.ReaderAt, size int64) (*Header, error) {
	p := &parser{in: bufio.NewReaderSize(io.NewSectionReader(r, 0, size), 64<<10), size: size}
	if string(p.take(uint64(len(magic)))) != magic && p.err == nil {
		return nil, fmt.Errorf("not a GGUF file: it does not begin with %q", magic)
	}
	switch v := p.uint32(); {
	case p.err != nil, v == 2, v == version: // they differ only in that 3 may be big-endian
	case bits.ReverseBytes32(v) <= version && v != 0:
		return nil, errors.New("big-endian GGUF is not supported")
	default:
		return nil, fmt.Errorf("GGUF version %d is not supported; want 2 or 3", v)
	}
	tensors, keys := p.count("tensors", container.MaxTensors), p.count("keys", container.MaxMetadata)
	if p.err != nil {
		return nil, p.err
	}
	var h Header
	var err error
	if h.Keys, err = readList(p, "key", keys, p.key); err != nil {
		return nil, err
	}
	if h.Tensors, err = readList(p, "tensor", tensors, p.tensor); err != nil {
		return nil, err
	}
	if err := h.place(p.offset, size); err != nil {
		return nil, err
	}
	return &h, nil
}

// A parser gives zeros once it has failed.
type parser struct {
	in           io.Reader
	offset, size int64
	taken        []byte // since the start of the current value or name
	err          error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

// expect reports whether the file has room for n more things of the given size.
func (p *parser) expect(n uint64, size int64) bool {
	if left := p.size - p.offset; n > uint64(left/size) {
		p.fail("truncated: at byte %d the header needs more than the %d bytes that are left", p.offset, left)
	} else if n > uint64((container.MaxHeader-p.offset)/size) {
		p.fail("the header is over the limit of %d bytes", container.MaxHeader)
	}
	return p.err == nil
}

// take returns the next n bytes, or nil.
func (p *parser) take(n uint64) []byte {
	if !p.expect(n, 1) {
		return nil
	}
	start := len(p.taken)
	p.taken = slices.Grow(p.taken, int(n))[:start+int(n)]
	_, p.err = io.ReadFull(p.in, p.taken[start:])
	p.offset += int64(n)
	return p.taken[start:]
}

func (p *parser) uint32() uint32 {
	if b := p.take(4); p.err == nil {
		return le.Uint32(b)
	}
	return 0
}

func (p *parser) uint64() uint64 {
	if b := p.take(8); p.err == nil {
		return le.Uint64(b)
	}
	return 0
}

func (p *parser) count(things string, limit uint64) int {
	n := p.uint64()
	if n > limit {
		p.fail("%d %s are over the limit of %d", n, things, limit)
	}
	return int(n)
}

// readList reads n entries that each begin with a name of their own.
func readList[T any](p *parser, noun string, n int, rest func(name string) T) (list []T, err error) {
	seen := map[string]bool{}
	for i := range n {
		p.taken = p.taken[:0]
		name := string(p.take(p.uint64()))
		if p.err != nil {
			return nil, fmt.Errorf("%s %d of %d: %w", noun, i+1, n, p.err)
		}
		if seen[name] {
			p.fail("duplicate name")
		}
		seen[name], list = true, append(list, rest(name))
		if p.err != nil {
			return nil, fmt.Errorf("%s %s: %w", noun, container.Quote(name), p.err)
		}
	}
	return list, nil
}

func (p *parser) key(name string) Key {
	k := Key{Name: name, kind: kind(p.uint32())}
	p.taken = nil
	p.values(k.kind, 1, 0)
	k.value, p.taken = p.taken, nil
	return k
}

// values takes n values of one kind, which lie inside so many arrays.
func (p *parser) values(k kind, n uint64, depth int) {
	switch {
	case k > kindFloat64:
		p.fail("unknown value type %d", k)
	case depth > maxNesting:
		p.fail("arrays are nested over the limit of %d deep", maxNesting)
	case !p.expect(n, leastSizes[k]):
	case k == kindString:
		for ; n > 0 && p.err == nil; n-- {
			p.take(p.uint64())
		}
	case k == kindArray:
		for ; n > 0 && p.err == nil; n-- {
			p.values(kind(p.uint32()), p.uint64(), depth+1)
		}
	default:
		p.take(n * uint64(leastSizes[k]))
	}
}

func (p *parser) tensor(name string) Tensor {
	t, rank := Tensor{Name: name}, p.uint32()
	if rank > container.MaxRank {
		p.fail("%w", container.ErrRank)
		return t
	}
	t.Shape = make([]int64, rank)
	for i := range slices.Backward(t.Shape) {
		t.Shape[i] = int64(p.uint64())
	}
	t.Type, t.Offset = Type(p.uint32()), int64(min(p.uint64(), math.MaxInt64))
	n, err := container.Elements(t.Shape)
	row := int64(1)
	if rank > 0 {
		row = t.Shape[rank-1]
	}
	switch length := t.Type.BlockLen(); {
	case err != nil:
		p.fail("%w", err)
	case length == 0:
	case row%length != 0:
		p.fail("rows of %d elements do not fill %v's blocks of %d", row, t.Type, length)
	default:
		t.Size = t.Type.Size(n)
	}
	return t
}

// place checks the tensors' offsets, which count from the data, and makes them count from the start of the file.
func (h *Header) place(headerSize, fileSize int64) error {
	alignment, err := h.alignment()
	if err != nil {
		return err
	}
	start := roundUp(headerSize, alignment)
	present := max(fileSize-start, 0)
	slices.SortStableFunc(h.Tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Size, b.Size))
	})
	for i := range h.Tensors {
		t, next := &h.Tensors[i], Tensor{Offset: present}
		if i+1 < len(h.Tensors) {
			next = h.Tensors[i+1]
		}
		if t.Type.BlockLen() == 0 {
			t.Size = max(next.Offset-t.Offset, 0)
		}
		switch {
		case t.Offset > present-t.Size:
			err = fmt.Errorf("truncated: its %d bytes start at %d, but the file has only %d bytes of data", t.Size, t.Offset, present)
		case t.Offset%alignment != 0:
			err = fmt.Errorf("its offset, %d, is not a multiple of the alignment, %d", t.Offset, alignment)
		case t.Offset+t.Size > next.Offset:
			err = fmt.Errorf("its data overlaps that of %s", container.Quote(next.Name))
		}
		if err != nil {
			return fmt.Errorf("tensor %s: %w", container.Quote(t.Name), err)
		}
		t.Offset += start
	}
	return nil
}
