package vm

import (
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A ramp is a short form of a register, in which the lanes of each block go up in equal steps, as indices mostly do.
// Arithmetic on it takes a word for each block rather than each lane, and a load by it needs no gather.
// So a chain of instructions that ends in a load runs as one pass over the lanes.
type ramp struct {
	starts []uint32 // the first lane of each block
	step   uint32

	low, high uint64 // no lane is outside these; high is unbounded if that has yet to be worked out
}

const unbounded = math.MaxUint64

// A form says which parts of a register that is not the same in all lanes hold its value.
type form uint8

const (
	inLanes form = iota
	inRamp
	inBoth
)

// short reports whether a register has a ramp, or is the same in all lanes.
func (r *register) short() bool { return r.same || r.form != inLanes }

// starts returns what a kernel takes for the first lanes of the blocks of a short register.
func (r *register) starts() []uint32 {
	if r.same {
		return r.low[:simd.LaneBlock]
	}
	return r.ramp.starts
}

func (r *register) step() uint32 {
	if r.same {
		return 0
	}
	return r.ramp.step
}

// findRamp gives a register its ramp, if its lanes make one.
func (r *register) findRamp() {
	r.form, r.ramp.step, r.ramp.high = inLanes, r.low[1]-r.low[0], unbounded
	for lane, x := range r.low {
		if lane%simd.LaneBlock == 0 {
			r.ramp.starts[lane/simd.LaneBlock] = x
		} else if x != r.low[lane-1]+r.ramp.step {
			return
		}
	}
	r.form = inBoth
}

// bounds returns limits on the lanes of a short register. If they wrap around, high is over 32 bits.
func (r *register) bounds() (low, high uint64) {
	if r.same {
		return uint64(r.low[0]), uint64(r.low[0])
	}
	if r.ramp.high == unbounded {
		r.findBounds()
	}
	return r.ramp.low, r.ramp.high
}

func (r *register) findBounds() {
	least, most := uint32(math.MaxUint32), uint32(0)
	for _, x := range r.ramp.starts[:len(r.low)/simd.LaneBlock] {
		least, most = min(least, x), max(most, x)
	}
	r.ramp.low, r.ramp.high = uint64(least), uint64(most)+(simd.LaneBlock-1)*uint64(r.ramp.step)
}

// expand gives a register all its lanes.
func (m *machine) expand(r *register) {
	if r.form == inRamp {
		m.Tier.Ramp(r.low, r.ramp.starts, r.ramp.step)
		r.form = inBoth
	}
}

// rampOp tries an operation on short registers.
func (m *machine) rampOp(op simd.LaneOp, dst, a, b, c *register) bool {
	if op == simd.LaneMul && a.same {
		a, b = b, a
	}
	step, low, high := uint32(0), uint64(0), uint64(unbounded)
	switch {
	case (op == simd.LaneLessU || op == simd.LaneLessS) && compareRamps(op, dst, a, b):
		return true
	case op == simd.LaneAdd || op == simd.LaneAddSat:
		lowA, highA := a.bounds()
		lowB, highB := b.bounds()
		if step, low, high = a.step()+b.step(), lowA+lowB, highA+highB; op == simd.LaneAddSat && high > math.MaxUint32 {
			return false
		}
	case op == simd.LaneMul && b.same:
		step, low, high = multipleOf(a, b.low[0])
	case op == simd.LaneShl && b.same:
		step, low, high = multipleOf(a, 1<<(b.low[0]%32))
	case op == simd.LaneScale && b.same && c.same:
		if _, most := a.bounds(); most > uint64(b.low[0]) {
			return false
		}
		step, low, high = multipleOf(a, c.low[0])
	case op == simd.LaneSub:
		step = a.step() - b.step()
	case a.step()|b.step()|c.step() != 0:
		return false
	}
	if high > math.MaxUint32 {
		high = unbounded
	}
	m.Tier.Lanes(op, dst.ramp.starts, a.starts(), b.starts(), c.starts())
	dst.same, dst.form, dst.ramp.step, dst.ramp.low, dst.ramp.high = false, inRamp, step, low, high
	return true
}

func multipleOf(r *register, factor uint32) (step uint32, low, high uint64) {
	if low, high = r.bounds(); high > math.MaxUint32 {
		return r.step() * factor, 0, unbounded
	}
	return r.step() * factor, low * uint64(factor), high * uint64(factor)
}

// compareRamps settles a comparison that has one answer in all lanes, as that of a loop or a bound mostly does.
func compareRamps(op simd.LaneOp, dst, a, b *register) bool {
	lowA, highA := a.bounds()
	lowB, highB := b.bounds()
	switch highest := max(highA, highB); {
	case highest > math.MaxUint32 || op == simd.LaneLessS && highest > math.MaxInt32:
		return false
	case highA < lowB:
		dst.setSame(math.MaxUint32)
	case lowA >= highB:
		dst.setSame(0)
	default:
		return false
	}
	return true
}

// rampLoads tries the load that starts some code, whose offsets are a ramp. It takes with it those that follow for the next parts
// of one vector or structure, and returns how many it has done. All the lanes must be in bounds, even the idle ones.
func (m *machine) rampLoads(code []ir.Instr) int {
	first, s := &code[0], &m.active
	offsets, size := &m.regs[first.A].ramp, uint32(first.Size)
	if first.Region == ir.Far || size > 4 || offsets.step > simd.MaxStride || offsets.step%size != 0 {
		return 0
	}
	v := m.views[first.Region]
	_, high := m.regs[first.A].bounds()
	if v.rows != nil || v.bases != nil || high+uint64(first.Offset)+simd.StrideSlack > uint64(v.size) {
		return 0
	}
	dsts := make([][]uint32, 0, 4)
	for i := range min(uint32(len(code)), max(offsets.step/size, 1), 4) {
		in := &code[i]
		if in.Op != ir.Load || in.Region != first.Region || in.A != first.A || in.Size != first.Size || in.Offset != first.Offset+i*size {
			break
		}
		dst := &m.regs[in.Dst]
		dst.same, dst.form, dsts = false, inLanes, append(dsts, dst.low[s.from:s.to])
	}
	m.Tier.Strided(dsts, v.data[first.Offset:], offsets.starts[s.from/simd.LaneBlock:], offsets.step, int(size))
	return len(dsts)
}
