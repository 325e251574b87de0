package vm

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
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

// A cell keeps atomics apart, since one does not stand in for the plain accesses before it, nor for another atomic.
type cell struct {
	write   touch
	reads   touches
	atomics *struct{ writes, reads touches }
}

// touches are the last access of a kind, and an older one that is not ordered before it.
type touches [2]touch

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
	farGrain, grains, written := widest, map[*byte]int{}, map[*byte]bool{}
	// Bindings that have one buffer share a history.
	memoryOf := func(b ir.Binding) *byte { return unsafe.SliceData(m.buffers[b].data) }
	for _, b := range m.Blocks {
		for _, in := range b.Code {
			switch {
			case !in.Accesses() || in.Op == ir.Length:
			case in.Region == ir.Far:
				farGrain = min(farGrain, int(in.Size))
			case m.Regions[in.Region].Space == ir.Buffer:
				memory := memoryOf(m.Regions[in.Region].Binding)
				if grain, ok := grains[memory]; !ok || int(in.Size) < grain {
					grains[memory] = int(in.Size)
				}
				written[memory] = written[memory] || m.written[in.Region]
			}
		}
	}
	watch := func(v *view, grain int) {
		c.histories[v] = &history{grain, make([]*[pageCells]cell, int(v.size)/grain/pageCells+1)}
	}
	longest := map[*byte]*view{}
	for binding, v := range m.buffers {
		if other := longest[memoryOf(binding)]; other == nil || other.size < v.size {
			longest[memoryOf(binding)] = v
		}
	}
	for memory, v := range longest {
		if grain, named := grains[memory]; written[memory] || m.writesFar && named {
			watch(v, min(grain, farGrain))
		} else if m.writesFar {
			watch(v, farGrain)
		}
	}
	for binding, v := range m.buffers {
		c.histories[v] = c.histories[longest[memoryOf(binding)]]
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
	if earlier.time == 0 || v.Space == ir.Shared && earlier.time < c.groupStart {
		return true
	}
	// The atomic that publishes is handed over too, so that the last workgroup may reset a counter.
	fence, published := c.published[earlier.group]
	return c.acquired && published && (earlier.time < fence || earlier.atomic && earlier.group != present.group)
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
	against := func(verb string, all ...touch) {
		i := slices.IndexFunc(all, func(earlier touch) bool { return !c.ordered(v, earlier, present) })
		if i < 0 || !c.isNew(Race, in.Site) {
			return
		}
		earlier := all[i]
		c.findings = append(c.findings, *c.m.faultAt(Race, in.Site, lane,
			"data race: %s at offset %d of %s is not ordered with the %s at %s by invocation %v of workgroup %v", verbs[in.Op], offset,
			describe(v.Region), verb, Where(c.m.Sites[earlier.site]), c.m.localID(int(earlier.index)), c.m.groupID(earlier.group)).in(v, int64(offset)))
	}
	for i := offset / h.grain; i*h.grain < offset+int(in.Size); i++ {
		at := c.cellAt(h, i)
		if at == nil {
			return
		}
		if against("write", at.write); writes {
			against("read", at.reads[:]...)
		}
		if at.atomics != nil && !present.atomic {
			if against("atomic write", at.atomics.writes[:]...); writes {
				against("atomic read", at.atomics.reads[:]...)
			}
		}
		c.record(v, at, present, writes)
	}
}

func (c *checker) record(v *view, at *cell, present touch, writes bool) {
	kept := &at.reads
	if present.atomic {
		if at.atomics == nil && !allocate(c, &at.atomics) {
			return
		}
		if kept = &at.atomics.reads; writes {
			kept = &at.atomics.writes
		}
	} else if writes {
		if at.write, at.reads = present, (touches{}); at.atomics != nil {
			at.atomics.writes, at.atomics.reads = touches{}, touches{}
		}
		return
	}
	// Of those that still count, keep the one that a barrier is least likely to put in order.
	last, older := kept[0], kept[1]
	if !c.ordered(v, last, present) && (c.ordered(v, older, present) || c.distance(last, present) > c.distance(older, present)) {
		older = last
	}
	*kept = touches{present, older}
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

// cellAt returns a cell, or nil if there is no room for it.
func (c *checker) cellAt(h *history, i int) *cell {
	page := &h.pages[i/pageCells]
	if *page == nil && !allocate(c, page) {
		return nil
	}
	return &(*page)[i%pageCells]
}

// allocate makes a part of a history, or stops the dispatch if there is no room for it.
func allocate[T any](c *checker, part **T) bool {
	if c.historyBytes += int64(unsafe.Sizeof(**part)); c.historyBytes > maxHistoryBytes {
		c.err = fmt.Errorf("the check for races needs over %d GiB; run fewer workgroups", maxHistoryBytes>>30)
		c.m.stopAt(0)
		return false
	}
	*part = new(T)
	return true
}
