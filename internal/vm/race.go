package vm

import (
	"fmt"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/vm/ir"
)

const (
	pageCells       = 1024
	maxHistoryBytes = 2 << 30
)

// races finds accesses to one place by two invocations, at least one of them a write and not both atomic,
// that nothing puts in order.
type races struct {
	histories map[*view]*history

	// Time moves on at each barrier and workgroup. An access is ordered before what follows
	// a barrier that is later than it.
	now, groupStart, groupBarrier, fence int64
	subgroupBarriers                     []int64

	// A workgroup publishes what came before a memory barrier by then using an atomic. Any that uses one later
	// is taken to have seen it, whichever the place, so that no sound hand-over is called a race.
	published map[int64]int64
	acquired  bool

	historyBytes int64
}

// A history has a cell for each grain of bytes in a buffer or a shared variable.
type history struct {
	grain int
	pages []*[pageCells]cell
}

type cell struct {
	write       touch
	read, older touch // the last read, and one that is not ordered before it
}

type touch struct {
	time   int64 // 0 for none
	group  int64
	site   ir.SiteID
	index  uint16
	atomic bool
}

// watchMemory gives a history to all that can be written.
func (c *checker) watchMemory() {
	m := c.m
	c.histories, c.published = map[*view]*history{}, map[int64]int64{}
	c.subgroupBarriers = make([]int64, m.Invocations()/m.SubgroupSize+1)

	// No two accesses of a buffer can share a grain without overlapping, since they are aligned.
	const widest = 8
	farGrain, grains, written := widest, map[ir.Binding]int{}, map[ir.Binding]bool{}
	for _, b := range m.Blocks {
		for _, in := range b.Code {
			switch {
			case !in.Accesses() || in.Op == ir.Length:
			case in.Region == ir.Far:
				farGrain = min(farGrain, int(in.Size))
			case m.Regions[in.Region].Space == ir.Buffer:
				binding := m.Regions[in.Region].Binding
				if grain, ok := grains[binding]; !ok || int(in.Size) < grain {
					grains[binding] = int(in.Size)
				}
				written[binding] = written[binding] || m.written[in.Region]
			}
		}
	}
	watch := func(v *view, grain int) {
		c.histories[v] = &history{grain, make([]*[pageCells]cell, int(v.size)/grain/pageCells+1)}
	}
	for binding, v := range m.buffers {
		if grain, named := grains[binding]; written[binding] || m.writesFar && named {
			watch(v, min(grain, farGrain))
		} else if m.writesFar {
			watch(v, farGrain)
		}
	}
	for _, v := range m.views {
		if v != nil && v.Space == ir.Shared {
			watch(v, 1)
		} else if v != nil && v.Space == ir.Buffer {
			c.histories[v] = c.histories[m.buffers[v.Binding]]
		}
	}
}

func (c *checker) startClocks() {
	c.now++
	c.groupStart, c.fence, c.acquired = c.now, 0, false
}

func (c *checker) tick(barrier uint32) {
	switch c.now++; barrier {
	case ir.WorkgroupBarrier:
		c.groupBarrier = c.now
	case ir.MemoryBarrier:
		c.fence = c.now
	case ir.SubgroupBarrier:
		for _, lane := range c.m.activeLanes() {
			c.subgroupBarriers[int(lane)/c.m.SubgroupSize] = c.now
		}
	}
}

// ordered reports whether an earlier access to v, if there was one, must come before the present one.
func (c *checker) ordered(v *view, earlier, present touch) bool {
	if earlier.group == present.group {
		subgroup := int(present.index) / c.m.SubgroupSize
		if earlier.index == present.index || earlier.time < c.groupBarrier ||
			int(earlier.index)/c.m.SubgroupSize == subgroup && earlier.time < c.subgroupBarriers[subgroup] {
			return true
		}
	}
	return earlier.time == 0 || v.Space == ir.Shared && earlier.time < c.groupStart || c.acquired && earlier.time < c.published[earlier.group]
}

func (c *checker) checkOrder(in *ir.Instr, v *view, lane, offset int) {
	present := touch{c.now, c.m.first, in.Site, uint16(lane), in.Op == ir.Atomic}
	if present.atomic {
		if c.acquired = true; c.fence != 0 {
			c.published[present.group] = c.fence
		}
	}
	h := c.histories[v]
	if h == nil {
		return
	}
	writes := in.Op == ir.Store || in.Func != nil
	against := func(earlier touch, verb string) {
		if c.ordered(v, earlier, present) || earlier.atomic && present.atomic || !c.isNew(Race, in.Site) {
			return
		}
		c.findings = append(c.findings, *c.m.faultAt(Race, in.Site, lane,
			"data race: %s at offset %d of %s is not ordered with the %s at %s by invocation %v of workgroup %v", verbs[in.Op], offset,
			describe(v.Region), verb, Where(c.m.Sites[earlier.site]), c.m.localID(int(earlier.index)), c.m.groupID(earlier.group)).in(v, int64(offset)))
	}
	for i := offset / h.grain; i*h.grain < offset+int(in.Size); i++ {
		at := c.cellAt(h, i)
		if at == nil {
			return
		}
		against(at.write, "write")
		if writes {
			against(at.read, "read")
			against(at.older, "read")
			*at = cell{write: present}
			continue
		}
		// Of the reads that still count, keep the one that a barrier is least likely to put in order.
		if !c.ordered(v, at.read, present) && (c.ordered(v, at.older, present) || c.distance(at.read, present) > c.distance(at.older, present)) {
			at.older = at.read
		}
		at.read = present
	}
}

func (c *checker) distance(a, b touch) int {
	switch size := uint16(c.m.SubgroupSize); {
	case a.group != b.group:
		return 2
	case a.index/size != b.index/size:
		return 1
	}
	return 0
}

// cellAt returns a cell, or stops the dispatch if there is no room for it.
func (c *checker) cellAt(h *history, i int) *cell {
	page := &h.pages[i/pageCells]
	if *page == nil {
		if c.historyBytes += int64(unsafe.Sizeof(**page)); c.historyBytes > maxHistoryBytes {
			c.err = fmt.Errorf("the check for races needs over %d GiB; run fewer workgroups", maxHistoryBytes>>30)
			c.m.stopAt(0)
			return nil
		}
		*page = new([pageCells]cell)
	}
	return &(*page)[i%pageCells]
}
