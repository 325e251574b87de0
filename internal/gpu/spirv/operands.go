package spirv

import "strings"

// An Operand is some of the arguments of an instruction. Only a string or a number has several words.
// A pair is two operands, and the parameters of an enumerant follow it as operands of their own.
type Operand struct {
	Kind  Kind
	Words []uint32
	Type  ID // of a LiteralContextDependentNumber: an OpTypeInt or an OpTypeFloat
}

// Operands divides the arguments of an instruction of m, which must come from [Parse].
func (m *Module) Operands(in *Instruction) []Operand {
	r := operandReader{module: m}
	_ = r.read(in) // Parse has seen that it succeeds
	return r.operands
}

// SetName returns the name of the set that an OpExtInst uses, or "" if its id is not an import.
func (m *Module) SetName(in *Instruction) string {
	set := m.Def(ID(in.Args[0]))
	if set == nil || set.Op != OpExtInstImport {
		return ""
	}
	// A module that is still being checked may have a name of any length here.
	const longest = 64
	name, _ := String(set.Args[:min(len(set.Args), longest)])
	return name
}

type operandReader struct {
	module   *Module
	in       *Instruction
	rest     []uint32
	operands []Operand
}

func (r *operandReader) read(in *Instruction) error {
	r.in, r.rest, r.operands = in, in.Args, r.operands[:0]
	if err := r.slots(argumentSlots(opcodes.find(uint32(in.Op)))); err != nil {
		return err
	}
	if len(r.rest) > 0 {
		return in.Errorf("%d of its words are left over", len(r.rest))
	}
	return nil
}

func argumentSlots(e *entry) []slot {
	slots, _ := take(e.slots, KindIdResultType)
	slots, _ = take(slots, KindIdResult)
	return slots
}

func (r *operandReader) slots(slots []slot) error {
	for _, s := range slots {
		for again := s.count == one || len(r.rest) > 0; again; again = s.count == many && len(r.rest) > 0 {
			if err := r.operand(s.kind); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *operandReader) operand(k Kind) error {
	if len(r.rest) == 0 {
		return r.in.Errorf("an operand is missing: %v", k)
	}
	first := r.rest[0]
	switch k {
	case KindLiteralString:
		return r.take(Operand{Kind: k}, stringWords(r.rest))
	case KindLiteralContextDependentNumber:
		return r.number(r.in.Type)
	case KindPairLiteralIntegerIdRef: // a case of OpSwitch
		var selectorType ID
		if selector := r.module.Def(ID(r.in.Args[0])); selector != nil {
			selectorType = selector.Type
		}
		if err := r.number(selectorType); err != nil {
			return err
		}
		return r.operand(KindIdRef)
	case KindPairIdRefLiteralInteger:
		return r.slots([]slot{{KindIdRef, one}, {KindLiteralInteger, one}})
	case KindPairIdRefIdRef:
		return r.slots([]slot{{KindIdRef, one}, {KindIdRef, one}})
	}
	r.operands, r.rest = append(r.operands, Operand{Kind: k, Words: r.rest[:1]}), r.rest[1:]
	switch {
	case k == KindLiteralSpecConstantOpInteger:
		e := opcodes.find(first)
		if e == nil || Op(first) == OpSpecConstantOp {
			return r.in.Errorf("opcode %d is not an operation on constants", first)
		}
		return r.slots(argumentSlots(e))
	case k == KindLiteralExtInstInteger:
		return r.extended(first)
	case k.Category() == CategoryValueEnum || k.Category() == CategoryBitEnum:
		return r.parameters(k, first)
	}
	return nil
}

func (r *operandReader) take(o Operand, words int) error {
	if words > len(r.rest) {
		return r.in.Errorf("it ends in the middle of an operand: %v", o.Kind)
	}
	o.Words, r.rest = r.rest[:words], r.rest[words:]
	r.operands = append(r.operands, o)
	return nil
}

func (r *operandReader) number(typ ID) error {
	def := r.module.Def(typ)
	isNumber := def != nil && (def.Op == OpTypeInt && len(def.Args) == 2 || def.Op == OpTypeFloat && len(def.Args) > 0)
	if !isNumber || def.Args[0] == 0 || def.Args[0] > 64 {
		return r.in.Errorf("the type of its literal, %%%d, is not a number of 1 to 64 bits", typ)
	}
	return r.take(Operand{Kind: KindLiteralContextDependentNumber, Type: typ}, int(def.Args[0]+31)/32)
}

// extended reads what is left of an OpExtInst.
func (r *operandReader) extended(number uint32) error {
	switch set := r.module.SetName(r.in); {
	case set == "":
		return r.in.Errorf("%%%d is not an imported set of instructions", r.in.Args[0])
	case set == GLSLSet:
		e := glslInstructions.find(number)
		if e == nil {
			return r.in.Errorf("%s has no instruction %d", set, number)
		}
		if len(r.rest) != len(e.slots) {
			return r.in.Errorf("%s takes %d operands, not %d", e.name, len(e.slots), len(r.rest))
		}
	case !strings.HasPrefix(set, "NonSemantic."):
		// Nothing says which of the words are ids.
		return r.slots([]slot{{KindLiteralInteger, many}})
	}
	return nil
}

func (r *operandReader) parameters(k Kind, value uint32) error {
	for _, part := range k.parts(value) {
		e := kinds[k].enumerants.find(part)
		if e == nil {
			return r.in.Errorf("unknown %v %d", k, part)
		}
		if err := r.slots(e.slots); err != nil {
			return err
		}
	}
	return nil
}

// PrintfSet is the set whose one instruction, number 1, is debugPrintfEXT.
const PrintfSet = "NonSemantic.DebugPrintf"
