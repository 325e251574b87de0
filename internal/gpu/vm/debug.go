package vm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// For returns the program as it must be for a dispatch that is watched, is robust or has images. It keeps the last one that it made.
func (p *Program) For(debug ir.Debug, images map[ir.Binding]ir.Tensor) (*Program, error) {
	debug.Print = debug.Print && p.Prints
	if debug == (ir.Debug{}) && len(images) == 0 {
		return p, nil
	}
	last := p.variant.Load()
	if last != nil && last.options.Debug == debug && maps.EqualFunc(last.options.Images, images, ir.Tensor.Equal) {
		return last, nil
	}
	options := p.options
	options.Debug, options.Images = debug, images
	made, err := Load(p.module, options)
	if err == nil {
		p.variant.Store(made)
	}
	return made, err
}

// A Log takes what a dispatch prints and traces.
type Log struct {
	Limit     int // of lines
	Lines     []Line
	Truncated bool
}

// A Line is what one invocation logged.
type Line struct {
	Site       ir.Site
	Invocation ID // global
	Traced     bool
	Text       string

	group int64
}

// A journal is one machine's share of a log.
type journal struct {
	notes  []uint64 // for each Note since the last Print, a value for each of its lanes
	traced int      // the lane of the invocation that is traced, or -1 if the batch lacks it

	// The workgroups of a batch log in turns, so a line can be dropped only once enough are known to come before it.
	lines []Line
	end   int64 // if full, no line from this workgroup on can be among the first
	full  bool
}

func (j *journal) wants(group int64) bool { return !j.full || group < j.end }

// trim keeps the first lines, and one more than the limit, which shows that there were more.
func (j *journal) trim(limit int) {
	sortLines(j.lines)
	j.lines, j.end, j.full = j.lines[:limit+1], j.lines[limit].group, true
}

func sortLines(lines []Line) {
	slices.SortStableFunc(lines, func(a, b Line) int { return cmp.Compare(a.group, b.group) })
}

// tracedLane returns the lane of the current batch that has the traced invocation, or -1.
func (m *machine) tracedLane() int {
	if m.Trace == nil {
		return -1
	}
	var group int64
	index := 0
	for axis := 2; axis >= 0; axis-- {
		at, size := int64(m.Trace[axis]), int64(m.LocalSize[axis])
		group, index = group*int64(m.Groups[axis])+at/size, index*int(size)+int(at%size)
	}
	if group < m.first || group >= m.first+int64(m.count) {
		return -1
	}
	return int(group-m.first)*m.stride + index
}

// loggers returns the lanes that a Note or a Print is for.
func (m *machine) loggers(in *ir.Instr) []uint16 {
	switch lane := m.journal.traced; {
	case !m.journal.wants(m.first):
		return nil
	case !in.Detail.Traced:
		return m.activeLanes()
	case lane >= 0 && m.active.has(lane):
		return m.everyLane[lane:][:1]
	}
	return nil
}

func (m *machine) note(in *ir.Instr) {
	for _, lane := range m.loggers(in) {
		m.journal.notes = append(m.journal.notes, m.regs[in.A].at(int(lane)))
	}
}

func (m *machine) print(in *ir.Instr) {
	j, lanes := &m.journal, m.loggers(in)
	var values []uint64
	for i, lane := range lanes {
		group := m.first + int64(int(lane)/m.stride)
		if !j.wants(group) {
			break
		}
		values = values[:0]
		for k := i; k < len(j.notes); k += len(lanes) {
			values = append(values, j.notes[k])
		}
		global, local := m.groupID(group), m.localID(int(lane)%m.stride)
		for axis := range global {
			global[axis] = global[axis]*uint32(m.LocalSize[axis]) + local[axis]
		}
		j.lines = append(j.lines, Line{m.Sites[in.Site], global, in.Detail.Traced, in.Detail.Text(values), group})
		if len(j.lines)/2 > m.Log.Limit {
			j.trim(m.Log.Limit)
		}
	}
	j.notes = j.notes[:0]
}

// gatherLog puts the lines in the order of their workgroups. Those from the workgroup end on may not always have run.
func (j *job) gatherLog(machines []*machine, end int64) {
	var all []Line
	for _, m := range machines {
		all = append(all, m.journal.lines...)
	}
	all = slices.DeleteFunc(all, func(l Line) bool { return l.group >= end })
	sortLines(all)
	j.Log.Lines, j.Log.Truncated = all[:min(len(all), j.Log.Limit)], len(all) > j.Log.Limit
}

var trapKinds = map[ir.Traps]FaultKind{ir.MakesNaN: MadeNaN, ir.MakesInf: MadeInf, ir.Overflows: Overflowed}

func (m *machine) alarm(in *ir.Instr) {
	result, probe := &m.regs[in.A], &in.Detail.Probe
	for _, lane := range m.activeLanes() {
		lane := int(lane)
		if result.at(lane)&probe.Magnitude < probe.Largest {
			continue
		}
		trap, message := probe.Judge(result.at(lane), [3]uint64{m.regs[in.B].at(lane), m.regs[in.C].at(lane), m.regs[in.D].at(lane)})
		if trap != 0 {
			m.fault = m.faultAt(trapKinds[trap], in.Site, lane, "%s", message)
			return
		}
	}
}

// A doubt is where the value of a site was undefined. It is reported only if that value comes to matter.
type doubt struct {
	probe    *ir.Probe
	operands map[int][2]uint64 // the latest in each lane
	lane     int               // the last of those
}

func (c *checker) noteDoubt(in *ir.Instr, lane int) {
	regs := c.m.regs
	if c.marks[in.Dst][lane] = c.mark(in.A, lane); regs[in.B].at(lane) == 0 || c.mark(in.B, lane) != 0 {
		return
	}
	d := c.doubts[in.Site]
	if d == nil {
		d = &doubt{probe: &in.Detail.Probe, operands: map[int][2]uint64{}}
		c.doubts[in.Site] = d
	}
	c.marks[in.Dst][lane], d.lane, d.operands[lane] = in.Site, lane, [2]uint64{regs[in.C].at(lane), regs[in.D].at(lane)}
}

// reportDoubt names the lane that uses the value, unless only others can have made it.
func (c *checker) reportDoubt(origin ir.SiteID, lane int) {
	if !c.isNew(Undefined, origin) {
		return
	}
	d := c.doubts[origin]
	if _, own := d.operands[lane]; !own {
		lane = d.lane
	}
	operands := d.operands[lane]
	c.findings = append(c.findings, *c.m.faultAt(Undefined, origin, lane, "%s", d.probe.Text(operands[:])))
}
