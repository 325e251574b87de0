package vm

import (
	"fmt"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

const maxFindings = 20

// A checker watches a machine that runs one workgroup at a time.
//
// Copying what was never set is harmless, and compilers do it. So the checker follows such values, each marked
// with the site that it came from, and speaks up when one reaches a buffer, an address or a branch.
type checker struct {
	m        *machine
	findings []Fault
	reported map[finding]bool
	err      error

	marks  [][]ir.SiteID         // for each register and lane
	stored map[*view][]ir.SiteID // for each byte of a shared region, or each word in the rows of a private one
	doubts map[ir.SiteID]*doubt
	races
}

// A finding is reported once for each site.
type finding struct {
	kind FaultKind
	site ir.Site
}

func newChecker(m *machine) *checker {
	c := &checker{m: m, reported: map[finding]bool{}, marks: make([][]ir.SiteID, len(m.Values)),
		stored: map[*view][]ir.SiteID{}, doubts: map[ir.SiteID]*doubt{}}
	for r, v := range m.Values {
		if !v.Fixed {
			c.marks[r] = make([]ir.SiteID, len(m.groupOf))
		}
	}
	for _, v := range m.variables {
		c.stored[v] = make([]ir.SiteID, len(v.data)+len(v.rows))
	}
	c.watchMemory()
	return c
}

// isNew reports whether a finding is worth describing.
func (c *checker) isNew(kind FaultKind, site ir.SiteID) bool {
	f := finding{kind, c.m.Sites[site]}
	if f.site.Line != 0 {
		f.site.Word = 0
	}
	if c.reported[f] || len(c.findings) == maxFindings {
		return false
	}
	c.reported[f] = true
	return true
}

func (c *checker) startGroup() {
	for v, marks := range c.stored {
		mark := v.Site
		if v.Zeroed {
			mark = 0
		}
		for i := range marks {
			marks[i] = mark
		}
	}
	for _, d := range c.doubts {
		clear(d.operands)
	}
	c.startClocks()
}

func (c *checker) mark(r ir.Reg, lane int) ir.SiteID {
	if c.marks[r] == nil {
		return c.m.Values[r].Unset
	}
	return c.marks[r][lane]
}

// require reports a register that has no value in some lane.
func (c *checker) require(r ir.Reg, lane int, site ir.SiteID, use string) {
	mark := c.mark(r, lane)
	if mark != 0 && c.doubts[mark] != nil {
		c.reportDoubt(mark, lane)
		return
	}
	if mark == 0 || !c.isNew(Uninitialized, site) {
		return
	}
	origin := c.m.Sites[mark]
	source := "a value that is left undefined at " + Where(origin)
	if origin.Name != "" {
		source = fmt.Sprintf("%.80q, read before it was written", origin.Name)
	}
	c.findings = append(c.findings, *c.m.faultAt(Uninitialized, site, lane, "uninitialised read: %s depends on %s", use, source))
}

func (c *checker) move(move ir.Move, lanes *selection) {
	for lane := lanes.first; lane < lanes.to; lane++ {
		if lanes.has(lane) {
			c.marks[move.Dst][lane] = c.mark(move.Src, lane)
		}
	}
}

func (c *checker) branch(b *ir.Block) {
	for _, e := range b.Edges {
		for _, lane := range c.m.activeLanes() {
			c.require(e.When, int(lane), b.Site, "a branch")
		}
	}
}

// after follows an instruction that has just run.
func (c *checker) after(in *ir.Instr) {
	m := c.m
	switch in.Op {
	case ir.Note, ir.Print, ir.Alarm:
	case ir.Doubt:
		for _, lane := range m.activeLanes() {
			c.noteDoubt(in, int(lane))
		}
	case ir.Barrier:
		c.barrier(in)
	case ir.Load, ir.Store, ir.Atomic:
		for _, lane := range m.activeLanes() {
			c.access(in, int(lane))
		}
	case ir.Shuffle:
		for _, lane := range m.activeLanes() {
			mark := in.Site
			if other, ok := m.partner(in, int(lane)); ok {
				mark = max(c.mark(in.A, other), c.mark(in.B, int(lane)))
			}
			c.marks[in.Dst][lane] = mark
		}
	case ir.Ballot:
		c.combine(in, &ir.Detail{Span: m.SubgroupSize})
	case ir.Scan:
		c.combine(in, in.Detail)
	case ir.Multiply:
		c.multiply(in)
	default:
		for _, lane := range m.activeLanes() {
			c.marks[in.Dst][lane] = c.resultMark(in, int(lane))
		}
	}
}

// resultMark returns the mark of an operand that the result of a pure instruction depends on.
func (c *checker) resultMark(in *ir.Instr, lane int) ir.SiteID {
	a, b, z := c.mark(in.A, lane), c.mark(in.B, lane), c.mark(in.C, lane)
	if a|b|z == 0 || in.Op != ir.Lane {
		return max(a, b, z)
	}
	is := func(r ir.Reg, x uint64) bool { return c.mark(r, lane) == 0 && c.m.regs[r].at(lane) == x }
	switch {
	case in.Lane == simd.LaneSelect && is(in.A, 0):
		return z
	case in.Lane == simd.LaneSelect && is(in.A, math.MaxUint32):
		return b
	case in.Lane == simd.LaneAnd && (is(in.A, 0) || is(in.B, 0)),
		in.Lane == simd.LaneOr && (is(in.A, math.MaxUint32) || is(in.B, math.MaxUint32)):
		return 0
	}
	return max(a, b, z)
}

func (c *checker) combine(in *ir.Instr, d *ir.Detail) {
	for lanes := range c.m.clusters(d.Span) {
		var total ir.SiteID
		for _, lane := range lanes {
			c.marks[in.Dst][lane] = total
			if total = max(total, c.mark(in.A, int(lane))); d.Inclusive {
				c.marks[in.Dst][lane] = total
			}
		}
		if !d.Inclusive && !d.Exclusive {
			for _, lane := range lanes {
				c.marks[in.Dst][lane] = total
			}
		}
	}
}

// multiply marks each sum that has a marked element in its row of A or its column of B.
func (c *checker) multiply(in *ir.Instr) {
	d, v := in.Detail, c.m.views[in.Region]
	startB := d.Held(d.M * d.K)
	startC := startB + d.Held(d.K*d.N)
	for lanes := range c.m.clusters(c.m.SubgroupSize) {
		first := int(lanes[0]) & -c.m.SubgroupSize
		element := func(start, i int) *ir.SiteID {
			return &c.storedAt(v, first+i%d.Span, (start+i/d.Span)*int(in.Size), in.Size)[0]
		}
		rows, cols := make([]ir.SiteID, d.M), make([]ir.SiteID, d.N)
		for i := range d.M * d.K {
			rows[i/d.K] = max(rows[i/d.K], *element(0, i))
		}
		for i := range d.K * d.N {
			cols[i%d.N] = max(cols[i%d.N], *element(startB, i))
		}
		for i := range d.M * d.N {
			*element(startC, i) = max(*element(startC, i), rows[i/d.N], cols[i%d.N])
		}
	}
}

// storedAt returns the marks of a scalar in a variable, or nil for other memory.
func (c *checker) storedAt(v *view, lane, offset int, size uint8) []ir.SiteID {
	switch v.Space {
	case ir.Private:
		return c.stored[v][offset/4*len(c.m.groupOf)+lane:][:1]
	case ir.Shared:
		return c.stored[v][offset:][:size]
	}
	return nil
}

func (c *checker) access(in *ir.Instr, lane int) {
	c.require(in.A, lane, in.Site, "an address")
	c.require(in.B, lane, in.Site, "an address")
	if in.Op != ir.Store {
		c.marks[in.Dst][lane] = 0
	}
	v, offset, ok := c.m.locate(in, nil, lane)
	if !ok {
		return
	}
	if in.Detail == nil || lane%c.m.SubgroupSize < in.Detail.Span {
		c.checkOrder(in, v, lane, offset)
	}
	stored := c.storedAt(v, lane, offset, in.Size)
	if stored == nil {
		if c.mark(in.C, lane) != 0 {
			c.require(in.C, lane, in.Site, fmt.Sprintf("the value written at offset %d of %s", offset, describe(v.Region)))
		}
		return
	}
	mark := c.mark(in.C, lane)
	if in.Op != ir.Store {
		if c.marks[in.Dst][lane] = slices.Max(stored); in.Op == ir.Load {
			return
		}
		if in.Func != ir.Exchange {
			mark = max(mark, c.marks[in.Dst][lane])
		}
	}
	for i := range stored {
		stored[i] = mark
	}
}

func (c *checker) barrier(in *ir.Instr) {
	m := c.m
	if in.Offset == ir.WorkgroupBarrier && m.active.count < m.Invocations() && c.isNew(DivergentBarrier, in.Site) {
		absent := 0
		for m.active.has(absent) {
			absent++
		}
		c.findings = append(c.findings, *m.faultAt(DivergentBarrier, in.Site, m.active.first,
			"divergent barrier: %d of %d invocations reach it together, and %v is not among them", m.active.count, m.Invocations(), m.localID(absent)))
	}
	c.tick(in.Offset)
}
