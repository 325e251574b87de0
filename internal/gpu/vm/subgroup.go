package vm

import (
	"iter"
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// clusters yields the active lanes of each aligned run of span lanes that has any. span is a power of two.
func (m *machine) clusters(span int) iter.Seq[[]uint16] {
	return func(yield func([]uint16) bool) {
		for rest := m.activeLanes(); len(rest) > 0; {
			n := 1
			for n < len(rest) && int(rest[n]^rest[0]) < span {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// partner returns the lane that a Shuffle reads for another, if that is active.
func (m *machine) partner(in *ir.Instr, lane int) (int, bool) {
	place := m.regs[in.B].at(lane)
	if place >= uint64(m.SubgroupSize) {
		return 0, false
	}
	other := lane&-m.SubgroupSize + int(place)
	return other, m.active.has(other)
}

func (m *machine) shuffle(in *ir.Instr) {
	dst, src := &m.regs[in.Dst], &m.regs[in.A]
	dst.same = false
	for _, lane := range m.activeLanes() {
		var x uint64
		if other, ok := m.partner(in, int(lane)); ok {
			x = src.at(other)
		}
		dst.set(int(lane), x)
	}
}

func (m *machine) ballot(in *ir.Instr) {
	dst, votes := &m.regs[in.Dst], &m.regs[in.A]
	dst.same = false
	for lanes := range m.clusters(m.SubgroupSize) {
		var word uint32
		for _, lane := range lanes {
			if place := uint32(lane) & uint32(m.SubgroupSize-1); place/32 == in.Offset {
				word |= uint32(votes.at(int(lane))) & 1 << (place % 32)
			}
		}
		for _, lane := range lanes {
			dst.low[lane] = word
		}
	}
}

// scan combines values in the order of their invocations.
func (m *machine) scan(in *ir.Instr) {
	dst, src, d := &m.regs[in.Dst], &m.regs[in.A], in.Detail
	dst.same = false
	for lanes := range m.clusters(d.Span) {
		total := d.Identity
		for i, lane := range lanes {
			before := total
			if total = src.at(int(lane)); i > 0 {
				total = in.Func.Eval(before, total, 0)
			}
			if d.Exclusive {
				dst.set(int(lane), before)
			} else {
				dst.set(int(lane), total)
			}
		}
		if !d.Inclusive && !d.Exclusive {
			for _, lane := range lanes {
				dst.set(int(lane), total)
			}
		}
	}
}

// matrices is room for the operands of one subgroup's multiply-add.
type matrices struct {
	singles  []float32
	doubles  []float64
	integers []uint64
}

func (m *machine) multiply(in *ir.Instr) {
	for lanes := range m.clusters(m.SubgroupSize) {
		switch first := int(lanes[0]) & -m.SubgroupSize; {
		case m.first >= m.end.Load(): // it can take long enough to matter
			m.stopped, m.site = true, in.Site
			return
		case in.Size == 4:
			multiplyAdd(m, in, first, &m.matrices.singles,
				func(code uint64) float32 { return math.Float32frombits(uint32(code)) },
				func(x float32) uint64 { return uint64(math.Float32bits(x)) }, 0x7fc<<20)
		case in.Detail.Integer:
			same := func(x uint64) uint64 { return x }
			multiplyAdd(m, in, first, &m.matrices.integers, same, same, 0)
		default:
			multiplyAdd(m, in, first, &m.matrices.doubles, math.Float64frombits, math.Float64bits, 0x7ff8<<48)
		}
	}
}

// multiplyAdd works for the subgroup that starts at a lane. Each sum starts from C, and takes its products in order.
func multiplyAdd[T float32 | float64 | uint64](m *machine, in *ir.Instr, first int, room *[]T,
	decode func(uint64) T, encode func(T) uint64, nan uint64) {
	d, v, size := in.Detail, m.views[in.Region], int(in.Size)
	startB := d.Held(d.M * d.K)
	startC := startB + d.Held(d.K*d.N)
	end := startC + d.Held(d.M*d.N)
	all := (*room)[:0]
	for held := range end {
		for lane := range d.Span {
			all = append(all, decode(m.read(v, first+lane, held*size, in.Size)))
		}
	}
	*room = all
	a, b, c := all, all[startB*d.Span:], all[startC*d.Span:]
	if sum, ok := any(d.Sum).(func(a, b, c []T)); ok && d.Sum != nil {
		sum(a, b, c)
	} else {
		for row := range d.M {
			sums := c[row*d.N:][:d.N]
			for k, x := range a[row*d.K:][:d.K] {
				for col, y := range b[k*d.N:][:len(sums)] {
					sums[col] += T(x * y) //nolint:unconvert // The conversion forbids fusing.
				}
			}
		}
	}
	for i := range c {
		x := c[i%(d.M*d.N)]
		code := encode(x)
		if x != x {
			code = nan
		}
		m.write(v, first+i%d.Span, (startC+i/d.Span)*size, in.Size, code)
	}
}
