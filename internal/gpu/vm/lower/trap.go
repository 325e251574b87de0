package lower

import (
	"fmt"
	"math"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// An operation is what a trap knows of one that gives a float.
type operation struct {
	spelling string // with a %s for each operand
	to       *typ
	from     []*typ // of each operand

	// overflows reports whether finite operands had a result too large for its type. If it is nil, any Inf has.
	overflows func(x [3]uint64) bool
}

func (l *lowerer) traps() bool { return l.Debug.Traps != 0 && l.frame != nil && !l.speculating }

// watch adds an alarm on the result of an operation, and returns that.
func (l *lowerer) watch(o operation, result ir.Reg, operands ...ir.Reg) ir.Reg {
	if !l.traps() {
		return result
	}
	var x [3]ir.Reg
	copy(x[:], operands)
	wanted := l.Debug.Traps
	probe := ir.Probe{Magnitude: o.to.signBit() - 1, Largest: o.to.format.MaxCode(),
		Judge: func(result uint64, x [3]uint64) (ir.Traps, string) { return o.judge(wanted, result, x) }}
	l.spend(1)
	l.Do(ir.Instr{Op: ir.Alarm, A: result, B: x[0], C: x[1], D: x[2], Detail: &ir.Detail{Probe: probe}})
	return result
}

func (o operation) judge(wanted ir.Traps, result uint64, x [3]uint64) (trap ir.Traps, message string) {
	y, finite := decode(o.to.format, result), true
	for i, t := range o.from {
		value := decode(t.format, x[i])
		if math.IsNaN(value) {
			return 0, ""
		}
		finite = finite && !math.IsInf(value, 0)
	}
	overflowed := finite && math.IsInf(y, 0)
	if o.overflows != nil {
		overflowed = finite && o.overflows(x)
	}
	switch {
	case wanted&ir.Overflows != 0 && overflowed:
		trap, message = ir.Overflows, "overflow"
	case wanted&ir.MakesInf != 0 && finite && math.IsInf(y, 0):
		trap, message = ir.MakesInf, "Inf"
	case wanted&ir.MakesNaN != 0 && math.IsNaN(y):
		trap, message = ir.MakesNaN, "NaN"
	default:
		return 0, ""
	}
	texts := make([]any, len(o.from))
	for i, t := range o.from {
		texts[i] = t.text(x[i])
	}
	return trap, fmt.Sprintf("%s: %s gives %s in %v", message, fmt.Sprintf(o.spelling, texts...), o.to.text(result), o.to)
}

var spellings = map[simd.LaneOp]string{
	simd.LaneFAdd: "%s + %s", simd.LaneFSub: "%s - %s", simd.LaneFMul: "%s * %s", simd.LaneFDiv: "%s / %s",
	simd.LaneFMA: "fma(%s, %s, %s)", simd.LaneFSqrt: "sqrt(%s)",
}

func (l *lowerer) watchArithmetic(op simd.LaneOp, t *typ, result ir.Reg, operands ...ir.Reg) ir.Reg {
	if !l.traps() || spellings[op] == "" {
		return result
	}
	nearest := floatEval(op, t.format) // rounding toward zero would hide the overflow
	return l.watch(operation{spellings[op], t, []*typ{t, t, t}[:len(operands)], func(x [3]uint64) bool {
		return math.IsInf(decode(t.format, nearest(x[0], x[1], x[2])), 0) && (op != simd.LaneFDiv || decode(t.format, x[1]) != 0)
	}}, result, operands...)
}

// watchCall is for a built-in function or a remainder. b is None if it has one operand.
func (l *lowerer) watchCall(name any, t *typ, result, a, b ir.Reg) ir.Reg {
	if !l.traps() {
		return result
	}
	o := operation{spelling: strings.ToLower(strings.TrimPrefix(fmt.Sprint(name), "OpF")) + "(%s)", to: t, from: []*typ{t}}
	if b != ir.None {
		o.spelling, o.from = strings.Replace(o.spelling, "%s", "%s, %s", 1), []*typ{t, t}
	}
	switch name { // An Inf at a pole is exact.
	case spirv.GLSLLog, spirv.GLSLLog2, spirv.GLSLAtanh, spirv.GLSLInverseSqrt:
		o.overflows = func([3]uint64) bool { return false }
	case spirv.GLSLPow:
		pow := l.funcFor(name, t, nil).Eval
		o.overflows = func(x [3]uint64) bool {
			return decode(t.format, x[0]) != 0 && math.IsInf(decode(t.format, pow(x[0], x[1], 0)), 0)
		}
	}
	return l.watch(o, result, a, b)
}

func (l *lowerer) watchConversion(to, from *typ, m soft.Mode, result, source ir.Reg) ir.Reg {
	if !l.traps() || to.format.Max() >= from.format.Max() {
		return result
	}
	return l.watch(operation{"converting " + from.String() + " %s", to, []*typ{from}, func(x [3]uint64) bool {
		_, flags := to.format.Convert(x[0], from.format, m)
		return flags&soft.Overflow != 0
	}}, result, source)
}

// largest returns the greatest magnitude among some floats of the invocations that d names, or a NaN if there is one.
func (l *lowerer) largest(t *typ, d *ir.Detail, regs ...ir.Reg) ir.Reg {
	bits := ifElse(t.wide(), u64, u32)
	own := l.bits(t, 0)
	for _, r := range regs {
		own = l.intOp(simd.LaneMaxU, bits, own, l.intOp(simd.LaneAnd, bits, r, l.bits(t, t.signBit()-1)))
	}
	return l.across(ir.Instr{Op: ir.Scan, A: own, Func: l.scalarFunc(simd.LaneMaxU, bits),
		Detail: &ir.Detail{Span: d.Span, Inclusive: d.Inclusive, Exclusive: d.Exclusive}})
}

func (l *lowerer) watchScan(op simd.LaneOp, t *typ, d *ir.Detail, result, source ir.Reg) ir.Reg {
	if !l.traps() || op != simd.LaneFAdd && op != simd.LaneFMul {
		return result
	}
	spelling := "a subgroup's " + ifElse(op == simd.LaneFAdd, "sum", "product") + " of magnitudes up to %s"
	return l.watch(operation{spelling: spelling, to: t, from: []*typ{t}}, result, l.largest(t, d, source))
}

// multiplyAddWatcher returns a function that watches one sum, of type t, of a cooperative multiply-add.
func (l *lowerer) multiplyAddWatcher(t *typ, operands [3]value) func(sum ir.Reg, i int) ir.Reg {
	if !l.traps() || t.kind != float {
		return func(sum ir.Reg, _ int) ir.Reg { return sum }
	}
	a, b, c := operands[0], operands[1], operands[2]
	whole := &ir.Detail{Span: l.SubgroupSize}
	inA, inB := l.largest(a.t.elem, whole, a.regs...), l.largest(b.t.elem, whole, b.regs...)
	o := operation{spelling: "a product of matrices with magnitudes up to %s and %s, added to %s,", to: t, from: []*typ{a.t.elem, b.t.elem, c.t.elem}}
	return func(sum ir.Reg, i int) ir.Reg { return l.watch(o, sum, inA, inB, c.regs[i]) }
}
