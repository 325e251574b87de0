package lower

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A value is what an id stands for: a register for each scalar, or a pointer whose region may be known.
type value struct {
	t       *typ
	regs    []ir.Reg
	pointer *pointer
	block   int // where it was defined
}

func scalarValue(t *typ, r ir.Reg) value { return value{t: t, regs: []ir.Reg{r}} }

// lookup returns the value of an id, as it was defined.
func (l *lowerer) lookup(id spirv.ID) value {
	if def := l.module.Def(id); def == nil || def.Offset < l.firstFunction {
		return l.global(id)
	}
	if l.frame != nil {
		if v, ok := l.frame.values[id]; ok && l.tree.dominates(v.block, len(l.Blocks)) {
			return v
		}
	}
	l.fail("%%%d is not a value that is defined on every path to here", id)
	return value{}
}

// valueOf returns the value of an id, in registers.
func (l *lowerer) valueOf(id spirv.ID) value {
	v := l.lookup(id)
	if v.pointer != nil {
		return scalarValue(v.t, l.addressOf(v.pointer))
	}
	l.spend(len(v.regs))
	return v
}

// arg returns an operand of the current instruction.
func (l *lowerer) arg(i int) value { return l.valueOf(l.id(i)) }

// argOf returns the registers of an operand that must have type t.
func (l *lowerer) argOf(i int, t *typ) []ir.Reg { return l.match(l.arg(i), t).regs }

// components returns an operand that must be n scalars of kind k, or any number if n is 0.
func (l *lowerer) components(i int, k kind, n int) value {
	v := l.arg(i)
	if !v.t.is(k) || n != 0 && len(v.regs) != n {
		l.fail("it has %v where it needs %s components, %d of them", v.t, kindNames[k], max(n, 1))
	}
	return v
}

// resultOf returns the type of the current instruction, which must have components of kind k.
func (l *lowerer) resultOf(k kind) *typ {
	t := l.result()
	if !t.is(k) {
		l.fail("its type is %v; it needs %s components", t, kindNames[k])
	}
	return t
}

// scalarResult returns r as the result of the current instruction, whose type must be like t.
func (l *lowerer) scalarResult(t *typ, r ir.Reg) value {
	if !l.result().sameScalar(t) {
		l.fail("its type is %v; it needs %v", l.result(), t)
	}
	return scalarValue(l.result(), r)
}

// unsignedResult returns a 32-bit number as the result of the current instruction, which may be any integer.
func (l *lowerer) unsignedResult(r ir.Reg) value {
	t := l.resultOf(integer).scalar()
	return l.scalarResult(t, l.resize(r, u32, t, false))
}

// index returns an integer operand in 32 bits. What does not fit, or is negative, comes out at 2^31 or more.
func (l *lowerer) index(i int) ir.Reg {
	v := l.components(i, integer, 1)
	t := v.t.scalar()
	if t.wide() {
		return l.Call(clampToWord, false, v.regs[0])
	}
	return l.resize(v.regs[0], t, u32, t.signed)
}

// constant returns an operand that must be a constant integer.
func (l *lowerer) constant(i int) uint64 {
	x, known := l.Known(l.components(i, integer, 1).regs[0])
	l.need(known, "%%%d must be a constant", l.id(i))
	return x
}

// each returns the value of type t whose scalars f gives.
func (l *lowerer) each(t *typ, f func(i int) ir.Reg) value {
	regs := make([]ir.Reg, l.length(t))
	for i := range regs {
		l.spend(1)
		regs[i] = f(i)
	}
	return value{t: t, regs: regs}
}

// filled returns the value of type t that has f of the type of each scalar.
func (l *lowerer) filled(t *typ, f func(scalar *typ) ir.Reg) value {
	v := value{t: t}
	l.eachScalar(t, func(s *typ) { v.regs = append(v.regs, f(s)) })
	return v
}

// bits returns a constant of a scalar type.
func (l *lowerer) bits(t *typ, code uint64) ir.Reg {
	return l.Fixed(ir.Value{Wide: t.wide(), Bits: code & t.ones()})
}

// number returns the constant of a float type that is nearest to x.
func (l *lowerer) number(t *typ, x float64) ir.Reg {
	code, _ := t.format.Encode(x, soft.Mode{})
	return l.bits(t, code)
}

func (l *lowerer) truth(b bool) ir.Reg {
	if b {
		return l.bits(boolType, boolType.ones())
	}
	return l.Const(0)
}

func (l *lowerer) undefined(t *typ) value {
	site := l.here("")
	return l.filled(t, func(s *typ) ir.Reg { return l.Fixed(ir.Value{Wide: s.wide(), Unset: site}) })
}

// global returns the value of an id that is defined outside every function.
func (l *lowerer) global(id spirv.ID) value {
	v, ok := l.globals[id]
	if ok {
		return v
	}
	def := l.module.Def(id)
	l.need(def != nil && def.Type != 0, "%%%d is not a value", id)
	frame, place := l.frame, l.place
	l.frame, l.place = nil, ir.Site{}
	l.within(def, func() { v = l.declareGlobal() })
	l.frame, l.place, l.globals[id] = frame, place, v
	return v
}

func (l *lowerer) declareGlobal() (v value) {
	switch t := l.result(); l.in.Op {
	case spirv.OpVariable:
		return l.variable()
	case spirv.OpUndef:
		return l.undefined(t)
	case spirv.OpConstantNull:
		return l.filled(t, func(s *typ) ir.Reg { return l.bits(s, 0) })
	case spirv.OpConstantTrue, spirv.OpSpecConstantTrue:
		return l.scalarResult(boolType, l.specialized(t, t.ones()))
	case spirv.OpConstantFalse, spirv.OpSpecConstantFalse:
		return l.scalarResult(boolType, l.specialized(t, 0))
	case spirv.OpConstant, spirv.OpSpecConstant:
		l.need(t.kind == integer || t.kind == float, "its type is %v; it needs a number", t)
		code := uint64(l.word(0))
		if t.wide() {
			code |= uint64(l.word(1)) << 32
		}
		return scalarValue(t, l.specialized(t, code))
	case spirv.OpConstantComposite, spirv.OpSpecConstantComposite:
		v = l.construct()
	case spirv.OpConstantCompositeReplicateEXT, spirv.OpSpecConstantCompositeReplicateEXT:
		v = l.replicate()
	case spirv.OpSpecConstantOp:
		inner := *l.in
		inner.Op, inner.Args = spirv.Op(l.word(0)), l.wordsFrom(1)
		l.within(&inner, func() { v = l.calculate() })
	default:
		l.fail("it is not supported outside a function")
	}
	l.need(!slices.ContainsFunc(v.regs, func(r ir.Reg) bool { return !l.Values[r].Fixed }), "its value is not constant")
	return v
}

// specialized returns the constant being declared: the given code, unless the options have another.
func (l *lowerer) specialized(t *typ, code uint64) ir.Reg {
	id, isSpec := l.decoration(l.in.Result, noMember, spirv.DecorationSpecId)
	if text, given := l.Spec[id]; isSpec && given && t.isScalar() {
		var err error
		if code, err = parseScalar(t, text); err != nil {
			panic(failure{fmt.Errorf("specialization constant %d has type %v, which cannot hold %.40q", id, t, text)})
		}
	}
	return l.bits(t, code)
}

func parseScalar(t *typ, text string) (uint64, error) {
	switch {
	case t.kind == float:
		code, flags, err := t.format.Parse(text, soft.Mode{})
		if flags&(soft.Overflow|soft.Invalid) != 0 {
			return 0, strconv.ErrRange
		}
		return code, err
	case t.kind == boolean:
		b, err := strconv.ParseBool(text)
		return truthOf(b), err
	case t.signed:
		x, err := strconv.ParseInt(text, 0, t.width)
		return uint64(x), err
	}
	return strconv.ParseUint(text, 0, t.width)
}
