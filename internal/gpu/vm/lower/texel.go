package lower

import (
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// loadTexel returns four channels. Those that the format lacks are 0, and 1 for alpha.
func (l *lowerer) loadTexel(p picture, offset ir.Reg) [4]ir.Reg {
	channels := [4]ir.Reg{l.Const(0), l.Const(0), l.Const(0), ifElse(p.sampled.kind == float, l.number(f32, 1), l.Const(1))}
	load := func(start, bits int) ir.Reg {
		return l.Compute(ir.Instr{Op: ir.Load, Size: uint8(bits / 8), Region: p.region, A: offset, Offset: uint32(start / 8)}, false)
	}
	var word ir.Reg
	if p.texel.Packed() {
		word = load(0, 32)
	}
	start := 0
	for c, bits := range p.texel.Bits {
		l.spend(8)
		var code ir.Reg
		if p.texel.Packed() {
			code = l.Lane(simd.LaneAnd, l.Lane(simd.LaneShr, word, l.Const(uint32(start))), l.Const(1<<bits-1))
		} else {
			code = load(start, bits)
		}
		channels[c], start = l.decodeChannel(p.texel.Class, bits, code), start+bits
	}
	return channels
}

func (l *lowerer) storeTexel(p picture, offset ir.Reg, channels []ir.Reg) {
	store := func(start, bits int, code ir.Reg) {
		l.Do(ir.Instr{Op: ir.Store, Size: uint8(bits / 8), Region: p.region, A: offset, Offset: uint32(start / 8), C: code})
	}
	word, start := l.Const(0), 0
	for c, bits := range p.texel.Bits {
		l.spend(8)
		if code := l.encodeChannel(p.texel.Class, bits, channels[c]); p.texel.Packed() {
			word = l.Lane(simd.LaneOr, word, l.Lane(simd.LaneShl, code, l.Const(uint32(start))))
		} else {
			store(start, bits, code)
		}
		start += bits
	}
	if p.texel.Packed() {
		store(0, 32, word)
	}
}

// A float of 10 or 11 bits is an f16 with no sign and a shorter fraction.
const unsignedHalfBits = 15

func (l *lowerer) decodeChannel(class spirv.TexelClass, bits int, code ir.Reg) ir.Reg {
	small := &typ{kind: integer, width: bits, scalars: 1}
	switch {
	case bits == 32:
		return code
	case class == spirv.TexelFloat:
		return l.convert(f32, f16, l.Lane(simd.LaneShl, code, l.Const(uint32(max(unsignedHalfBits-bits, 0)))), soft.Mode{})
	case class == spirv.TexelUnorm || class == spirv.TexelSnorm:
		return l.floatOfNorm(small, class == spirv.TexelSnorm, code)
	}
	return l.resize(code, small, u32, class == spirv.TexelInt)
}

// encodeChannel rounds to nearest even, and clamps an integer.
func (l *lowerer) encodeChannel(class spirv.TexelClass, bits int, r ir.Reg) ir.Reg {
	small := &typ{kind: integer, width: bits, scalars: 1}
	switch {
	case bits == 32:
		return r
	case class == spirv.TexelFloat && bits == 16:
		return l.convert(f16, f32, r, soft.Mode{})
	case class == spirv.TexelFloat:
		return l.Call(l.funcFor(class, small, unsignedFloatOf(bits)), false, r)
	case class == spirv.TexelUnorm || class == spirv.TexelSnorm:
		return l.normOfFloat(small, class == spirv.TexelSnorm, r)
	}
	return l.clampInt(r, u32, small, class == spirv.TexelInt)
}

// unsignedFloatOf converts an f32 as Vulkan says: a negative number gives 0, and one that is too large the largest.
func unsignedFloatOf(bits int) eval {
	format, _ := soft.New(soft.Layout{Name: "texel", ExponentBits: 5, FractionBits: bits - 5, Bias: 15})
	return func(a, _, _ uint64) uint64 {
		x := decode(soft.F32, a)
		code, _ := format.Encode(math.Max(x, 0), soft.Mode{Saturate: !math.IsInf(x, 0)})
		return code & (1<<bits - 1)
	}
}

// normTop returns the code of 1.0 in a normalized integer.
func (l *lowerer) normTop(t *typ, signed bool) ir.Reg {
	return l.number(f32, float64(ifElse(signed, t.ones()/2, t.ones())))
}

// normOfFloat holds an f32 from -1 or 0 to 1 in an integer of type t.
func (l *lowerer) normOfFloat(t *typ, signed bool, r ir.Reg) ir.Reg {
	f := l.formula(f32)
	clamped := f.clamp(r, f.number(ifElse(signed, -1, 0.)), f.number(1))
	return l.intOfFloat(t, f32, l.Lane(simd.LaneRoundEven, f.mul(clamped, l.normTop(t, signed))), signed)
}

func (l *lowerer) floatOfNorm(t *typ, signed bool, r ir.Reg) ir.Reg {
	f := l.formula(f32)
	return l.floatOp(simd.LaneFMax, f32, f.div(l.floatOfInt(f32, t, r, signed, soft.Mode{}), l.normTop(t, signed)), f.number(-1))
}
