package ir

import (
	"math"
	"math/bits"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A Builder appends instructions to a block. It folds constants, and computes nothing twice in a block.
type Builder struct {
	*Program
	Code []Instr
	Site SiteID // of what is being added

	constants map[Value]Reg
	computed  map[Instr]Reg
}

// NewBuilder returns a builder that adds registers to p.
func NewBuilder(p *Program) *Builder {
	return &Builder{Program: p, constants: map[Value]Reg{}, computed: map[Instr]Reg{}}
}

// Take returns the code so far, and starts a new block.
func (b *Builder) Take() []Instr {
	code := b.Code
	b.Code = nil
	if len(b.computed) > 0 {
		b.computed = map[Instr]Reg{}
	}
	return code
}

// Fixed returns the register that always holds v.
func (b *Builder) Fixed(v Value) Reg {
	v.Fixed = true
	r, ok := b.constants[v]
	if !ok {
		r = b.NewReg(v)
		b.constants[v] = r
	}
	return r
}

// Const returns a register that holds x.
func (b *Builder) Const(x uint32) Reg { return b.Fixed(Value{Bits: uint64(x)}) }

// Known returns the value of r, if that is a constant.
func (b *Builder) Known(r Reg) (uint64, bool) { return b.Values[r].Bits, b.Values[r].Known() }

// Do adds an instruction that has no result.
func (b *Builder) Do(in Instr) {
	in.Site = b.Site
	b.Code = append(b.Code, in)
}

// Lane returns op of up to three registers.
func (b *Builder) Lane(op simd.LaneOp, operands ...Reg) Reg {
	var r [3]Reg
	copy(r[:], operands)
	return b.Compute(Instr{Op: Lane, Lane: op, A: r[0], B: r[1], C: r[2]}, false)
}

// Call returns f of up to three registers.
func (b *Builder) Call(f *Func, wide bool, operands ...Reg) Reg {
	var r [3]Reg
	copy(r[:], operands)
	return b.Compute(Instr{Op: Call, Func: f, A: r[0], B: r[1], C: r[2]}, wide)
}

// Compute returns a register with the result of in, which is in.Dst only if that is set and in is needed.
func (b *Builder) Compute(in Instr, wide bool) Reg {
	if r, ok := b.simplify(&in, wide); ok {
		return r
	}
	key := in
	key.Dst, key.Site = None, 0
	pure := b.Pure(&in)
	if pure {
		if r, ok := b.computed[key]; ok && b.Values[r].Wide == wide {
			return r
		}
	}
	if in.Dst == None {
		in.Dst = b.NewReg(Value{Wide: wide})
	}
	if pure {
		b.computed[key] = in.Dst
	}
	b.Do(in)
	return in.Dst
}

// simplify returns the result of in if it takes no work. Otherwise it may make in cheaper.
func (b *Builder) simplify(in *Instr, wide bool) (Reg, bool) {
	if in.Op != Lane && in.Op != Call {
		return None, false
	}
	x, knownX := b.Known(in.A)
	y, knownY := b.Known(in.B)
	z, knownZ := b.Known(in.C)
	switch all := knownX && knownY && knownZ; {
	case all && in.Op == Lane:
		return b.Const(in.Lane.Apply(uint32(x), uint32(y), uint32(z))), true
	case all && wide:
		return b.Fixed(Value{Wide: true, Bits: in.Func.Eval(x, y, z)}), true
	case all:
		return b.Const(uint32(in.Func.Eval(x, y, z))), true
	case in.Op == Call:
		return None, false
	case in.Lane == simd.LaneSelect && (in.B == in.C || knownX && x == math.MaxUint32):
		return in.B, true
	case in.Lane == simd.LaneSelect && knownX && x == 0:
		return in.C, true
	case knownX && commutes(in.Lane):
		in.A, in.B = in.B, in.A
		return b.byConstant(in, uint32(x))
	case knownY:
		return b.byConstant(in, uint32(y))
	}
	return None, false
}

func commutes(op simd.LaneOp) bool {
	switch op {
	case simd.LaneAdd, simd.LaneAddSat, simd.LaneMul, simd.LaneAnd, simd.LaneOr, simd.LaneXor:
		return true
	}
	return false
}

// byConstant simplifies an instruction whose second operand is y.
func (b *Builder) byConstant(in *Instr, y uint32) (Reg, bool) {
	power := bits.OnesCount32(y) == 1
	switch in.Lane {
	case simd.LaneAdd, simd.LaneAddSat, simd.LaneSub, simd.LaneOr, simd.LaneXor, simd.LaneShl, simd.LaneShr, simd.LaneSar:
		return in.A, y == 0
	case simd.LaneAnd:
		if y == 0 {
			return in.B, true
		}
		return in.A, y == math.MaxUint32
	case simd.LaneMul:
		if y == 0 {
			return in.B, true
		}
		return in.A, y == 1
	case simd.LaneDivU:
		if power {
			return b.Lane(simd.LaneShr, in.A, b.Const(uint32(bits.TrailingZeros32(y)))), true
		}
	case simd.LaneRemU:
		if power {
			return b.Lane(simd.LaneAnd, in.A, b.Const(y-1)), true
		}
	}
	return None, false
}
