package vm

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// A FaultKind is a way in which a shader can go wrong.
type FaultKind uint8

// The kinds of fault. Only a check finds those from Race on.
const (
	OutOfBounds FaultKind = iota
	Unreachable
	MadeNaN
	MadeInf
	Overflowed
	Race
	Uninitialized
	DivergentBarrier
	Undefined
)

// An ID has three coordinates.
type ID [3]uint32

func (id ID) String() string { return fmt.Sprintf("(%d,%d,%d)", id[0], id[1], id[2]) }

// A Fault is what one invocation did wrong.
type Fault struct {
	Kind         FaultKind
	Message      string
	Site         ir.Site
	Group, Local ID
	Binding      *ir.Binding // of the buffer concerned, if any
	Offset       int64       // in bytes; -1 if there is none, or it does not fit in 32 bits
}

// Where names a site: its file and line if they are known, or else its word in the module.
func Where(s ir.Site) string {
	if s.Line == 0 {
		return fmt.Sprintf("word %d", s.Word)
	}
	if strings.ContainsFunc(s.File, func(r rune) bool { return !strconv.IsPrint(r) }) {
		s.File = strconv.Quote(s.File)
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

// describe names a region.
func describe(r *ir.Region) string {
	var name string
	if r.Name != "" {
		name = fmt.Sprintf(" %.80q", r.Name)
	}
	switch r.Space {
	case ir.Buffer:
		return fmt.Sprintf("binding %v%s", r.Binding, name)
	case ir.Push:
		return "the block of push constants"
	case ir.Shared:
		return "shared variable" + name
	}
	return "variable" + name
}

func (m *machine) faultAt(kind FaultKind, site ir.SiteID, lane int, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Message: fmt.Sprintf(format, args...), Site: m.Sites[site], Offset: -1,
		Group: m.groupID(m.first + int64(lane/m.stride)), Local: m.localID(lane % m.stride)}
}

var verbs = map[ir.Op]string{ir.Load: "read", ir.Store: "write", ir.Atomic: "atomic access"}

// in says which memory a fault is about.
func (f *Fault) in(v *view, offset int64) *Fault {
	if f.Offset = offset; v != nil && v.Space == ir.Buffer {
		binding := v.Binding
		f.Binding = &binding
	}
	return f
}

// outOfBounds stops the machine, unless access is robust. v is nil if the address is in no region.
func (m *machine) outOfBounds(in *ir.Instr, v *view, lane int, offset int64) {
	if m.Robust || m.fault != nil || v != nil && v.IsImage {
		return
	}
	var place string
	switch high := uint32(m.regs[in.B].at(lane)); {
	case v == nil:
		place = fmt.Sprintf("at address %#x, which is in no buffer", uint64(high)<<32+uint64(offset))
		if b, ok := ir.BindingAt(high); ok {
			place = fmt.Sprintf("in binding %v, which has no buffer", b)
		}
	case offset > MaxBufferBytes: // so it may have saturated
		place, offset = fmt.Sprintf("at a negative or huge index in %s, which has %d bytes", describe(v.Region), v.size), -1
	default:
		place = fmt.Sprintf("at offset %d of %s, which has %d bytes", offset, describe(v.Region), v.size)
	}
	m.fault = m.faultAt(OutOfBounds, in.Site, lane, "out of bounds: %d-byte %s %s", in.Size, verbs[in.Op], place).in(v, offset)
}
