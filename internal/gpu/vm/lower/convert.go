package lower

import (
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

func (l *lowerer) conversionOp() (v value, ok bool) {
	switch op := l.in.Op; op {
	case spirv.OpUConvert, spirv.OpSConvert:
		v = l.conversion(integer, integer, func(to, from *typ, r ir.Reg) ir.Reg { return l.resize(r, from, to, op == spirv.OpSConvert) })
	case spirv.OpFConvert:
		v = l.conversion(float, float, func(to, from *typ, r ir.Reg) ir.Reg {
			return l.flushed(to, l.convert(to, from, l.flushed(from, r), l.mode(to)))
		})
	case spirv.OpConvertUToF, spirv.OpConvertSToF:
		v = l.conversion(float, integer, func(to, from *typ, r ir.Reg) ir.Reg {
			return l.floatOfInt(to, from, r, op == spirv.OpConvertSToF, l.mode(to))
		})
	case spirv.OpConvertFToU, spirv.OpConvertFToS:
		v = l.conversion(integer, float, func(to, from *typ, r ir.Reg) ir.Reg {
			signed := op == spirv.OpConvertFToS
			return l.doubtTruncation(to, from, signed, l.intOfFloat(to, from, r, signed), r)
		})
	case spirv.OpConvertPtrToU:
		v = l.conversion(integer, address, func(to, _ *typ, r ir.Reg) ir.Reg { return l.resize(r, u64, to, false) })
	case spirv.OpConvertUToPtr:
		v = l.conversion(address, integer, func(_, from *typ, r ir.Reg) ir.Reg { return l.resize(r, from, u64, false) })
	case spirv.OpBitcast:
		from := l.arg(0)
		v = l.recut(l.result(), from.t.scalar(), from.regs)
	case spirv.OpBitcastExtractEXT:
		offset := l.index(1)
		v = l.conversion(float, integer, func(to, from *typ, r ir.Reg) ir.Reg {
			l.need(to.width <= from.width, "%v is wider than %v", to, from)
			return l.resize(l.intOp(simd.LaneShr, from, r, l.resize(offset, u32, from, false)), from, to, false)
		})
	default:
		return v, false
	}
	return v, true
}

// conversion lowers an instruction that turns each component of its first operand into one of its result.
func (l *lowerer) conversion(to, from kind, f func(to, from *typ, r ir.Reg) ir.Reg) value {
	t := l.resultOf(to)
	v := l.components(0, from, l.length(t))
	return l.each(t, func(i int) ir.Reg { return f(t.scalar(), v.t.scalar(), v.regs[i]) })
}

var roundings = map[spirv.FPRoundingMode]soft.Rounding{
	spirv.FPRoundingModeRTE: soft.ToNearestEven, spirv.FPRoundingModeRTZ: soft.ToZero,
	spirv.FPRoundingModeRTP: soft.ToPositiveInf, spirv.FPRoundingModeRTN: soft.ToNegativeInf,
}

// mode returns how the current instruction rounds to t.
func (l *lowerer) mode(t *typ) soft.Mode {
	m := soft.Mode{Saturate: l.has(l.in.Result, spirv.DecorationSaturatedToLargestFloat8NormalConversionEXT)}
	if r, ok := l.decoration(l.in.Result, noMember, spirv.DecorationFPRoundingMode); ok {
		m.Rounding = roundings[spirv.FPRoundingMode(r)]
	} else if t.ieee() && l.towardZero[t.width] {
		m.Rounding = soft.ToZero
	}
	return m
}

// convert rounds a float to another type.
func (l *lowerer) convert(to, from *typ, r ir.Reg, m soft.Mode) ir.Reg {
	return l.watchConversion(to, from, m, l.unwatchedConvert(to, from, r, m), r)
}

func (l *lowerer) unwatchedConvert(to, from *typ, r ir.Reg, m soft.Mode) ir.Reg {
	if to.width > from.width && to.ieee() {
		m = soft.Mode{FlushSubnormals: m.FlushSubnormals} // only E8M0 to f16 can round, and then nothing says how
	}
	switch plain := m == (soft.Mode{}); {
	case to.format == from.format && !m.Saturate:
		return r
	case to.format == soft.BF16 && from.wide(): // by its definition
		return l.convert(to, f32, l.convert(f32, from, r, m), m)
	case plain && to.format == soft.F16 && from.format == soft.F32:
		return l.Lane(simd.LaneHalfOfFloat, r)
	case plain && to.format == soft.F32 && from.format == soft.F16:
		return l.Lane(simd.LaneFloatOfHalf, r)
	}
	c := ir.Conversion{To: to.format, From: from.format, Mode: m}
	f := l.funcFor(c, to, func(a, _, _ uint64) uint64 {
		code, _ := c.To.Convert(a&from.ones(), c.From, m)
		return code
	})
	if !to.wide() && !from.wide() {
		f.Conversion = &c
	}
	return l.Call(f, to.wide(), r)
}

func (l *lowerer) floatOfInt(to, from *typ, r ir.Reg, signed bool, m soft.Mode) ir.Reg {
	if to.width < 32 {
		// bf16 is defined so. An integer that f32 rounds is beyond the range of the other formats.
		return l.convert(to, f32, l.floatOfInt(f32, from, r, signed, soft.Mode{Rounding: m.Rounding}), m)
	}
	if !to.wide() && !from.wide() && m.Rounding == soft.ToNearestEven {
		return l.Lane(ifElse(signed, simd.LaneFloatOfInt, simd.LaneFloatOfUint), l.resize(r, from, u32, signed))
	}
	type fromInteger struct {
		signed bool
		mode   soft.Mode
	}
	return l.Call(l.funcFor(fromInteger{signed, m}, to, func(a, _, _ uint64) uint64 {
		negative := signed && int64(a) < 0
		code, _ := to.format.Round(negative, ifElse(negative, -a, a), 0, false, m)
		return code
	}), to.wide(), l.resize(r, from, u64, signed))
}

// intOfFloat truncates and saturates. NaN gives 0.
func (l *lowerer) intOfFloat(to, from *typ, r ir.Reg, signed bool) ir.Reg {
	if from.width < 32 {
		from, r = f32, l.convert(f32, from, r, soft.Mode{})
	}
	if !to.wide() && !from.wide() {
		return l.clampInt(l.Lane(ifElse(signed, simd.LaneIntOfFloat, simd.LaneUintOfFloat), r), u32, to, signed)
	}
	type toInteger struct{ signed bool }
	return l.clampInt(l.Call(l.funcFor(toInteger{signed}, from, func(a, _, _ uint64) uint64 {
		switch x := decode(from.format, a); {
		case x != x || !signed && x <= 0:
			return 0
		case !signed && x >= 1<<64:
			return math.MaxUint64
		case !signed:
			return uint64(x)
		case x >= 1<<63:
			return math.MaxInt64
		default:
			return uint64(int64(max(x, math.MinInt64)))
		}
	}), true, r), u64, to, signed)
}

// clampInt narrows an integer, giving the nearest that the new type has.
func (l *lowerer) clampInt(r ir.Reg, from, to *typ, signed bool) ir.Reg {
	switch {
	case from.width == to.width:
		return r
	case signed:
		r = l.intOp(simd.LaneMaxS, from, l.intOp(simd.LaneMinS, from, r, l.bits(from, to.signBit()-1)), l.bits(from, -to.signBit()))
	default:
		r = l.intOp(simd.LaneMinU, from, r, l.bits(from, to.ones()))
	}
	return l.resize(r, from, to, false)
}

// recut reads the bits of some scalars, the first lowest, as a value of type t.
func (l *lowerer) recut(t, from *typ, regs []ir.Reg) value {
	to := t.scalar()
	if !to.isScalar() || !from.isScalar() || to.kind == boolean || from.kind == boolean || l.length(t)*to.width != len(regs)*from.width {
		l.fail("%d of %v cannot be cast to %v", len(regs), from, t)
	}
	if to.width == from.width {
		return value{t: t, regs: regs}
	}
	step := min(from.width, 32)
	// piece returns the source's bits from i*step on.
	piece := func(i int) ir.Reg {
		if from.wide() {
			return l.Call(ifElse(i%2 == 1, highWord, lowWord), false, regs[i/2])
		}
		return regs[i]
	}
	cut := func(start, width int) ir.Reg {
		r, end := l.Const(0), start
		for i := start / step; i*step < start+width; i++ {
			op, by := simd.LaneShl, i*step-start
			if by < 0 {
				op, by = simd.LaneShr, -by
			}
			r, end = l.Lane(simd.LaneOr, r, l.Lane(op, piece(i), l.Const(uint32(by)))), (i+1)*step
		}
		if end > start+width {
			return l.Lane(simd.LaneAnd, r, l.Const(1<<width-1))
		}
		return r
	}
	return l.each(t, func(i int) ir.Reg {
		if to.wide() {
			return l.Call(joinWords, true, cut(64*i, 32), cut(64*i+32, 32))
		}
		return cut(i*to.width, to.width)
	})
}
