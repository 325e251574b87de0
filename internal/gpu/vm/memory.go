package vm

import (
	"encoding/binary"
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A view is the memory of a region.
type view struct {
	*ir.Region
	size uint32 // as the shader sees it

	data  []byte
	bases []uint32 // where in data each lane's workgroup has its copy, if there are several

	rows []uint32 // instead of data, for a private region: its first word in every lane, then its second
}

// gatherSlack lets the last byte of a region be read as part of a word.
const gatherSlack = 3

func (m *machine) makeViews() {
	m.views = make([]*view, len(m.Regions))
	for id := range m.Regions {
		r := &m.Regions[id]
		if !m.used[id] && r.Space != ir.Shared { // which a pointer may reach
			continue
		}
		v := &view{Region: r, size: r.Size, data: r.Data}
		switch m.views[id] = v; r.Space {
		case ir.Buffer:
			v.data, v.size = m.buffers[r.Binding].data, m.buffers[r.Binding].size
		case ir.Push:
			v.data, v.size = m.Push, uint32(min(len(m.Push), MaxBufferBytes))
		case ir.Shared:
			if v.data = make([]byte, m.perBatch*int(r.Size)+gatherSlack); m.perBatch > 1 {
				v.bases = alignedWords(len(m.groupOf))
				for lane, group := range m.groupOf {
					v.bases[lane] = group * r.Size
				}
			}
			m.variables = append(m.variables, v)
		case ir.Private:
			v.rows = alignedWords(int(r.Size) / 4 * len(m.groupOf))
			m.variables = append(m.variables, v)
		}
	}
}

// clearVariables keeps what a shader reads before writing from depending on which batch came before.
func (m *machine) clearVariables() {
	for _, v := range m.variables {
		clear(v.data)
		clear(v.rows)
	}
}

// viewAt returns the region that a lane accesses, or nil.
func (m *machine) viewAt(in *ir.Instr, lane int) *view {
	if in.Region != ir.Far {
		return m.views[in.Region]
	}
	high := uint32(m.regs[in.B].at(lane))
	if b, ok := ir.BindingAt(high); ok {
		return m.buffers[b]
	}
	if id := high - 1; id < uint32(len(m.Regions)) && m.Regions[id].Space == ir.Shared {
		return m.views[id]
	}
	return nil
}

// commonView returns the region that all active lanes access, or nil.
func (m *machine) commonView(in *ir.Instr) *view {
	if high := &m.regs[in.B]; !high.same {
		for _, lane := range m.activeLanes() {
			if high.low[lane] != high.low[m.active.first] {
				return nil
			}
		}
	}
	return m.viewAt(in, m.active.first)
}

// locate returns the region and the offset that a lane accesses, and whether they are in bounds.
func (m *machine) locate(in *ir.Instr, v *view, lane int) (*view, int, bool) {
	if v == nil {
		v = m.viewAt(in, lane)
	}
	offset := int64(uint32(m.regs[in.A].at(lane))) + int64(in.Offset)
	if v == nil || offset+int64(in.Size) > int64(v.size) {
		m.outOfBounds(in, v, lane, offset)
		return nil, 0, false
	}
	return v, int(offset), true
}

func (v *view) bytesAt(lane, offset int) []byte {
	if v.bases != nil {
		offset += int(v.bases[lane])
	}
	return v.data[offset:]
}

func (m *machine) row(v *view, offset int) []uint32 {
	return v.rows[offset/4*len(m.groupOf):][:len(m.groupOf)]
}

func (m *machine) read(v *view, lane, offset int, size uint8) uint64 {
	if v.rows != nil {
		x := uint64(m.row(v, offset)[lane])
		if size == 8 {
			x |= uint64(m.row(v, offset+4)[lane]) << 32
		}
		return x
	}
	switch b := v.bytesAt(lane, offset); size {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(b))
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	default:
		return binary.LittleEndian.Uint64(b)
	}
}

func (m *machine) write(v *view, lane, offset int, size uint8, x uint64) {
	if v.rows != nil {
		if m.row(v, offset)[lane] = uint32(x); size == 8 {
			m.row(v, offset+4)[lane] = uint32(x >> 32)
		}
		return
	}
	switch b := v.bytesAt(lane, offset); size {
	case 1:
		b[0] = byte(x)
	case 2:
		binary.LittleEndian.PutUint16(b, uint16(x))
	case 4:
		binary.LittleEndian.PutUint32(b, uint32(x))
	default:
		binary.LittleEndian.PutUint64(b, x)
	}
}

func (m *machine) loadLane(in *ir.Instr, v *view, lane int) uint64 {
	if v, offset, ok := m.locate(in, v, lane); ok {
		return m.read(v, lane, offset, in.Size)
	}
	return 0
}

func (m *machine) load(in *ir.Instr) {
	v, dst, s, onePlace := m.commonView(in), &m.regs[in.Dst], &m.active, m.regs[in.A].same
	switch dst.same = false; {
	case v == nil:
	case v.rows != nil && onePlace:
		if _, offset, ok := m.locate(in, v, s.first); ok {
			for i := range dst.planes() {
				copy(s.of(dst, i), m.row(v, offset+4*i)[s.from:s.to])
			}
			return
		}
	case v.rows != nil:
	case onePlace && v.bases == nil:
		dst.setSame(m.loadLane(in, v, s.first))
		return
	case m.gather(in, v, dst):
		return
	}
	for _, lane := range m.activeLanes() {
		dst.set(int(lane), m.loadLane(in, v, int(lane)))
	}
}

// gather tries a load of every lane near the active ones, which is quick but needs them all to be in bounds.
func (m *machine) gather(in *ir.Instr, v *view, dst *register) bool {
	s := &m.active
	limit := int64(v.size) - int64(in.Offset) - int64(in.Size)
	if v.Space != ir.Shared {
		limit -= max(4-int64(in.Size), 0)
	}
	if limit < 0 || s.count < (s.to-s.from)/8 {
		return false
	}
	offsets, bases := m.spread(&m.regs[in.A], 0, 0)[s.from:s.to], m.regs[ir.None].low
	if v.bases != nil {
		bases = v.bases[s.from:s.to]
	}
	if s.count < s.to-s.from {
		// An idle lane may hold anything, so it is given the place of an active one.
		tidy := m.scratch[1][s.from:s.to]
		fillBlock(tidy, offsets[s.first-s.from])
		m.repeat(tidy, tidy[:simd.LaneBlock])
		m.Tier.Blend(tidy, offsets, s.words())
		offsets = tidy
	}
	keep := uint32(uint64(math.MaxUint32) >> (32 - 8*min(in.Size, 4)))
	for i := range dst.planes() {
		if !m.Tier.Gather(s.of(dst, i), v.data[in.Offset+uint32(4*i):], bases, offsets, uint32(limit), keep) {
			return false
		}
	}
	return true
}

func (m *machine) store(in *ir.Instr) {
	v, src, s := m.commonView(in), &m.regs[in.C], &m.active
	if v != nil && v.rows != nil && m.regs[in.A].same {
		if _, offset, ok := m.locate(in, v, s.first); ok {
			for i := range src.planes() {
				if row := m.row(v, offset+4*i)[s.from:s.to]; s.count == len(row) && !src.same {
					copy(row, s.of(src, i))
				} else {
					m.Tier.Blend(row, s.of(src, i), s.words())
				}
			}
		}
		return
	}
	lanes := m.activeLanes()
	if v != nil && v.rows == nil && in.Size <= 4 && int64(in.Offset)+int64(in.Size) <= int64(v.size) {
		lanes = m.scatter(in, v, lanes)
	}
	for _, lane := range lanes {
		if v, offset, ok := m.locate(in, v, int(lane)); ok {
			m.write(v, int(lane), offset, in.Size, src.at(int(lane)))
		}
	}
}

// scatter stores lanes until one is out of bounds, and returns those that are left.
func (m *machine) scatter(in *ir.Instr, v *view, lanes []uint16) []uint16 {
	s, offsets, values := &m.active, m.spread(&m.regs[in.A], 0, 0), m.spread(&m.regs[in.C], 0, 1)
	data, limit := v.data[in.Offset:], v.size-in.Offset-uint32(in.Size)
	if s.unbroken() {
		end := s.first + s.count
		var bases []uint32
		if v.bases != nil {
			bases = v.bases[s.first:end]
		}
		return lanes[simd.Scatter(data, bases, offsets[s.first:end], values[s.first:end], int(in.Size), limit):]
	}
	for i, lane := range lanes {
		if offsets[lane] > limit {
			return lanes[i:]
		}
		m.write(v, int(lane), int(offsets[lane]+in.Offset), in.Size, uint64(values[lane]))
	}
	return nil
}

func (m *machine) atomic(in *ir.Instr) {
	common, dst := m.commonView(in), &m.regs[in.Dst]
	if common == nil || common.Space == ir.Buffer {
		m.atomics.Lock()
		defer m.atomics.Unlock()
	}
	dst.same = false
	for _, lane := range m.activeLanes() {
		lane, old := int(lane), uint64(0)
		if v, offset, ok := m.locate(in, common, lane); ok {
			if old = m.read(v, lane, offset, in.Size); in.Func != nil {
				m.write(v, lane, offset, in.Size, in.Func.Eval(old, m.regs[in.C].at(lane), m.regs[in.D].at(lane)))
			}
		}
		dst.set(lane, old)
	}
}

func (m *machine) length(in *ir.Instr) {
	dst := &m.regs[in.Dst]
	if v := m.commonView(in); v != nil {
		dst.setSame(uint64(v.size))
		return
	}
	dst.same = false
	for _, lane := range m.activeLanes() {
		if dst.low[lane] = 0; m.viewAt(in, int(lane)) != nil {
			dst.low[lane] = m.viewAt(in, int(lane)).size
		}
	}
}
