package vm

import (
	"math/bits"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A machine runs one batch of workgroups after another, on one goroutine.
type machine struct {
	*job
	regs      []register
	views     []*view
	variables []*view // those of the views that belong to a batch
	checker   *checker
	journal   journal

	first int64 // the batch's first workgroup
	count int   // and how many it has

	active  selection
	leaving []selection // by each edge of the current block
	waiting mask        // for each block, the lanes that are to run it
	queued  mask        // the blocks at which any lane waits
	queue   int         // and how many they are

	everyLane, someLanes []uint16
	groupOf              []uint32 // the workgroup of each lane, counted from first
	groupRamp            register // the same
	whole                mask     // the lanes of a full batch
	scratch              [2][]uint32
	matrices             matrices

	fault   *Fault
	stopped bool
	site    ir.SiteID // where it stopped
}

func newMachine(j *job) *machine {
	lanes := j.lanes(j.perBatch)
	m := &machine{job: j, regs: slices.Clone(j.constants), whole: make(mask, lanes/64),
		waiting: make(mask, len(j.Blocks)*lanes/64), queued: make(mask, (len(j.Blocks)+63)/64),
		everyLane: make([]uint16, lanes), someLanes: make([]uint16, lanes), groupOf: alignedWords(lanes),
		scratch: [2][]uint32{alignedWords(lanes), alignedWords(lanes)}}
	m.active.mask = make(mask, lanes/64)
	for r, v := range j.Values {
		if !v.Fixed {
			m.regs[r] = newRegister(lanes, v.Wide)
		}
	}
	for lane := range lanes {
		group, index := lane/j.stride, lane%j.stride
		if m.everyLane[lane] = uint16(lane); group >= j.perBatch {
			continue
		}
		if m.groupOf[lane] = uint32(group); index < j.Invocations() {
			m.whole[lane/64] |= 1 << (lane % 64)
		}
		m.regs[ir.LocalIndex].low[lane] = uint32(index)
		for axis, x := range j.localID(index) {
			m.regs[int(ir.LocalX)+axis].low[lane] = x
		}
	}
	for axis, n := range j.Groups {
		m.regs[int(ir.GroupsX)+axis].setSame(uint64(n))
	}
	m.makeViews()
	if j.Check {
		m.checker = newChecker(m) // which reads lanes, so no ramp is ever started
		return m
	}
	for r := ir.LocalIndex; r <= ir.LocalZ; r++ {
		m.regs[r].findRamp()
	}
	m.groupRamp = newRegister(lanes, false)
	copy(m.groupRamp.low, m.groupOf)
	m.groupRamp.findRamp()
	return m
}

// work takes workgroups, a share at a time, until there are none or something stops it.
func (m *machine) work(share int64) {
	for {
		end := m.next.Add(share)
		for m.first = end - share; m.first < end; m.first += int64(m.perBatch) {
			if m.first >= m.total {
				return
			}
			m.startBatch()
			m.runBatch()
			if m.fault != nil {
				m.stopAt(m.first)
			}
			if m.fault != nil || m.stopped {
				return
			}
		}
	}
}

func (m *machine) startBatch() {
	m.count = int(min(int64(m.perBatch), m.total-m.first))
	copy(m.active.mask, m.whole)
	for lane := m.count * m.stride; lane < m.perBatch*m.stride; lane++ {
		m.active.mask[lane/64] &^= 1 << (lane % 64)
	}
	m.active.measure()

	id, ids := m.groupID(m.first), m.regs[ir.GroupX:ir.GroupZ+1]
	for axis := range ids {
		ids[axis].setSame(uint64(id[axis]))
	}
	if int64(id[0])+int64(m.count) > int64(m.Groups[0]) {
		for g := range m.count {
			for axis, x := range m.groupID(m.first + int64(g)) {
				ids[axis].same = false
				for lane := range m.stride {
					ids[axis].low[g*m.stride+lane] = x
				}
			}
		}
	} else if m.count > 1 {
		base := register{low: m.scratch[0]}
		base.setSame(uint64(id[0]))
		m.laneOp(simd.LaneAdd, &ids[0], &m.groupRamp, &base, &base)
	}
	m.clearVariables()
	m.journal.traced = m.tracedLane()
	if m.checker != nil {
		m.checker.startGroup()
	}
}

func (m *machine) runBatch() {
	for at := 0; at >= 0; {
		b := &m.Blocks[at]
		if m.first >= m.end.Load() {
			m.stopped, m.site = true, b.Site
			return
		}
		for i := 0; i < len(b.Code); i++ {
			in := &b.Code[i]
			if in.Op == ir.Load && m.regs[in.A].form != inLanes {
				if done := m.rampLoads(b.Code[i:]); done > 0 {
					i += done - 1
					continue
				}
			}
			if m.execute(in); m.fault != nil {
				return
			}
			if m.checker != nil {
				m.checker.after(in)
			}
		}
		at = m.branch(at)
	}
}

// branch sends the active lanes along the edges of a block. It returns the block to run next, or -1.
func (m *machine) branch(at int) int {
	edges := m.Blocks[at].Edges
	if m.checker != nil {
		m.checker.branch(&m.Blocks[at])
	}
	for i := range edges {
		e := &edges[i]
		if when := &m.regs[e.When]; !when.same {
			return m.diverge(at, edges[i:])
		} else if e.When != ir.None && when.low[0] == 0 {
			continue
		}
		if m.queue == 0 || e.To <= at && !m.queued.has(e.To) {
			m.moveAlong(e, &m.active)
			return e.To
		}
		m.send(e, &m.active)
		return m.resume(min(e.To, at))
	}
	return m.resume(at)
}

func (m *machine) diverge(at int, edges []ir.Edge) int {
	rest := &m.active
	for len(m.leaving) < len(edges) {
		m.leaving = append(m.leaving, selection{mask: make(mask, len(rest.mask))})
	}
	for i, e := range edges {
		taken := m.leaving[i].mask
		switch when := &m.regs[e.When]; {
		case !when.same:
			m.expand(when)
			clear(taken)
			m.Tier.LaneBits(taken[rest.from/64:rest.to/64], when.low[rest.from:rest.to])
		case e.When == ir.None || when.low[0] != 0:
			copy(taken, rest.mask)
		default:
			clear(taken)
		}
		for w := range taken {
			taken[w] &= rest.mask[w]
			rest.mask[w] &^= taken[w]
		}
	}
	// The moves back to a loop's header come last, since they overwrite what the others may read.
	lowest := at
	for _, back := range [...]bool{false, true} {
		for i := range edges {
			if e := &edges[i]; e.To <= at == back && m.leaving[i].measure() {
				m.send(e, &m.leaving[i])
				lowest = min(lowest, e.To)
			}
		}
	}
	return m.resume(lowest)
}

func (m *machine) waitingAt(block int) mask {
	return m.waiting[block*len(m.whole):][:len(m.whole)]
}

// send makes some lanes wait at the end of an edge.
func (m *machine) send(e *ir.Edge, lanes *selection) {
	m.moveAlong(e, lanes)
	there := m.waitingAt(e.To)
	for w, word := range lanes.mask {
		there[w] |= word
	}
	if !m.queued.has(e.To) {
		m.queued[e.To/64] |= 1 << (e.To % 64)
		m.queue++
	}
}

// resume activates the lanes of the first block at which any wait. None is before lowest.
func (m *machine) resume(lowest int) int {
	if m.queue == 0 {
		return -1
	}
	w := lowest / 64
	for w < len(m.queued) && m.queued[w] == 0 {
		w++
	}
	block := 64*w + bits.TrailingZeros64(m.queued[w])
	m.queued[w] &= m.queued[w] - 1
	m.queue--
	there := m.waitingAt(block)
	for w, word := range there {
		m.active.mask[w], there[w] = word, 0
	}
	m.active.measure()
	return block
}

// moveAlong does the moves of an edge. The first lanes to reach a block have no others' values to preserve.
func (m *machine) moveAlong(e *ir.Edge, lanes *selection) {
	for _, move := range e.Moves {
		if m.queued.has(e.To) {
			m.blend(&m.regs[move.Dst], &m.regs[move.Src], lanes)
		} else {
			m.assign(&m.regs[move.Dst], &m.regs[move.Src], lanes)
		}
		if m.checker != nil {
			m.checker.move(move, lanes)
		}
	}
}

// assign copies some lanes, and may spoil the rest.
func (m *machine) assign(dst, src *register, lanes *selection) {
	if dst.same, dst.form = src.same, inLanes; src.form != inLanes {
		copy(dst.ramp.starts, src.ramp.starts)
		dst.form, dst.ramp.step, dst.ramp.low, dst.ramp.high = inRamp, src.ramp.step, src.ramp.low, src.ramp.high
		return
	}
	if copy(lanes.of(dst, 0), lanes.of(src, 0)); dst.high != nil {
		copy(lanes.of(dst, 1), lanes.of(src, 1))
	}
}

// blend copies some lanes, and keeps the rest.
func (m *machine) blend(dst, src *register, lanes *selection) {
	if dst.same && src.same && dst.at(0) == src.at(0) {
		return
	}
	m.expand(dst)
	m.expand(src)
	for i := range dst.planes() {
		words := dst.plane(i)
		if dst.same {
			m.repeat(words, words[:simd.LaneBlock])
		}
		m.Tier.Blend(words[lanes.from:lanes.to], lanes.of(src, i), lanes.words())
	}
	dst.same, dst.form = false, inLanes
}

func (m *machine) repeat(dst, block []uint32) { m.Tier.Lanes(simd.LaneOr, dst, block, block, block) }

// spread returns a plane of r with a word for every active lane, using one of the scratch registers if it must.
func (m *machine) spread(r *register, plane, scratch int) []uint32 {
	if !r.same {
		return r.plane(plane)
	}
	m.repeat(m.scratch[scratch][m.active.from:m.active.to], r.plane(plane)[:simd.LaneBlock])
	return m.scratch[scratch]
}

// activeLanes lists the active lanes.
func (m *machine) activeLanes() []uint16 {
	s := &m.active
	switch {
	case s.list != nil:
	case s.unbroken():
		s.list = m.everyLane[s.first:][:s.count]
	default:
		s.list = m.someLanes[:0]
		for w, word := range s.mask {
			for ; word != 0; word &= word - 1 {
				s.list = append(s.list, uint16(64*w+bits.TrailingZeros64(word)))
			}
		}
	}
	return s.list
}
