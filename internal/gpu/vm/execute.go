package vm

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

func (m *machine) execute(in *ir.Instr) {
	dst, a, s := &m.regs[in.Dst], &m.regs[in.A], &m.active
	switch {
	case in.Op == ir.Lane:
		m.laneOp(in.Lane, dst, a, &m.regs[in.B], &m.regs[in.C])
		return
	case in.Op == ir.Keep && m.queue != 0:
		m.blend(dst, a, s)
		return
	case in.Op == ir.Keep || in.Op == ir.Copy || in.Op == ir.Doubt:
		m.assign(dst, a, s)
		return
	}
	// The rest know nothing of ramps.
	for _, r := range [...]ir.Reg{in.A, in.B, in.C, in.D} {
		m.expand(&m.regs[r])
	}
	switch dst.form = inLanes; in.Op {
	case ir.Call:
		m.call(in)
	case ir.Load:
		m.load(in)
	case ir.Store:
		m.store(in)
	case ir.Atomic:
		m.atomic(in)
	case ir.Length:
		m.length(in)
	case ir.Shuffle:
		m.shuffle(in)
	case ir.Ballot:
		m.ballot(in)
	case ir.Scan:
		m.scan(in)
	case ir.Multiply:
		m.multiply(in)
	case ir.Note:
		m.note(in)
	case ir.Print:
		m.print(in)
	case ir.Alarm:
		m.alarm(in)
	case ir.Trap:
		m.fault = m.faultAt(Unreachable, in.Site, s.first, "the shader reached code that it marks as unreachable")
	}
}

func (m *machine) laneOp(op simd.LaneOp, dst, a, b, c *register) {
	if a.form|b.form|c.form != inLanes {
		if a.short() && b.short() && c.short() && m.rampOp(op, dst, a, b, c) {
			return
		}
		m.expand(a)
		m.expand(b)
		m.expand(c)
	}
	s := &m.active
	dst.same, dst.form = a.same && b.same && c.same, inLanes
	m.Tier.Lanes(op, s.of(dst, 0), s.of(a, 0), s.of(b, 0), s.of(c, 0))
}

func (m *machine) call(in *ir.Instr) {
	dst, a, b, c, eval := &m.regs[in.Dst], &m.regs[in.A], &m.regs[in.B], &m.regs[in.C], in.Func.Eval
	if a.same && b.same && c.same {
		dst.setSame(eval(a.at(0), b.at(0), c.at(0)))
		return
	}
	if dst.same = false; in.Func.Conversion != nil {
		m.convert(in.Func.Conversion, m.active.of(dst, 0), m.active.of(a, 0))
		return
	}
	for _, lane := range m.activeLanes() {
		lane := int(lane)
		dst.set(lane, eval(a.at(lane), b.at(lane), c.at(lane)))
	}
}

// convert hands the codes to the library's kernels, which want them side by side.
func (m *machine) convert(c *ir.Conversion, dst, src []uint32) {
	from, to := src, dst
	if width := c.From.Width(); width <= 8 {
		from = m.scratch[0]
		recode(narrow.Cast[uint8](from), src)
	} else if width == 16 {
		from = m.scratch[0]
		recode(narrow.Cast[uint16](from), src)
	}
	if c.To.Width() < 32 {
		to = m.scratch[1]
	}
	m.Tier.Convert(simd.Operand{Format: c.To, Bytes: narrow.Cast[byte](to)},
		simd.Operand{Format: c.From, Bytes: narrow.Cast[byte](from)}, len(src), c.Mode)
	if width := c.To.Width(); width <= 8 {
		recode(dst, narrow.Cast[uint8](to)[:len(dst)])
	} else if width == 16 {
		recode(dst, narrow.Cast[uint16](to)[:len(dst)])
	}
}

func recode[D, S uint8 | uint16 | uint32](dst []D, src []S) {
	dst = dst[:len(src)]
	for i, x := range src {
		dst[i] = D(x)
	}
}
