package emit

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// arithmetic has the types that a module may keep in blocks without the capability to compute with them.
var arithmetic = []struct {
	typ        *types.Type
	capability spirv.Capability
}{
	{types.Int8, spirv.CapabilityInt8}, {types.Uint8, spirv.CapabilityInt8},
	{types.Int16, spirv.CapabilityInt16}, {types.Uint16, spirv.CapabilityInt16}, {types.Half, spirv.CapabilityFloat16},
}

// A smallSet has a bit for each row of arithmetic.
type smallSet uint8

// smallTypes finds those that the module does more with than to load, resize and store. Some devices allow only that.
type smallTypes struct {
	holds    map[id]smallSet // of a type, or a value
	moves    map[id]bool     // a type that may be loaded
	computed smallSet
}

// declare records the id of a scalar type.
func (s *smallTypes) declare(t *types.Type, typ id) {
	for i, row := range arithmetic {
		if row.typ == t {
			s.holds[typ], s.moves[typ] = 1<<i, true
		}
	}
}

// note takes each instruction as it is written, which is after those that it refers to.
func (s *smallTypes) note(op spirv.Op, typ, result id, args []uint32) {
	if len(s.holds) == 0 {
		return
	}
	switch op {
	case spirv.OpTypeVector:
		s.holds[result], s.moves[result] = s.holds[args[0]], args[1] <= 4
	case spirv.OpTypeMatrix, spirv.OpTypeArray, spirv.OpTypeRuntimeArray, spirv.OpTypeStruct:
		s.holds[result] = s.heldBy(idsOf(op, args))
	case spirv.OpTypePointer:
		if !inBuffer(spirv.StorageClass(args[0])) {
			s.computed |= s.holds[args[1]]
		}
	case spirv.OpLoad, spirv.OpFConvert, spirv.OpSConvert, spirv.OpUConvert:
		if held := s.holds[typ]; held != 0 && s.moves[typ] {
			s.holds[result] = held
		} else {
			s.computed |= held
		}
	case spirv.OpStore:
	default:
		s.computed |= s.holds[typ] | s.heldBy(idsOf(op, args))
	}
}

// idsOf drops the literals that could pass for ids. Any others are too small: the first ids are those of main.
func idsOf(op spirv.Op, args []uint32) []id {
	switch op {
	case spirv.OpTypeInt, spirv.OpTypeFloat, spirv.OpTypeImage, spirv.OpImageFetch, spirv.OpImageRead, spirv.OpImageWrite,
		spirv.OpTypeForwardPointer, spirv.OpConstant, spirv.OpSpecConstant,
		spirv.OpSpecConstantOp, spirv.OpVariable, spirv.OpLine, spirv.OpString, spirv.OpSelectionMerge, spirv.OpLoopMerge:
		return nil
	case spirv.OpCompositeExtract, spirv.OpSwitch, spirv.OpArrayLength:
		return args[:1]
	case spirv.OpVectorShuffle:
		return args[:2]
	case spirv.OpCooperativeMatrixLoadKHR, spirv.OpCooperativeMatrixMulAddKHR:
		return args[:3]
	case spirv.OpCooperativeMatrixStoreKHR:
		return args[:4]
	case spirv.OpExtInst:
		return args[2:]
	}
	return args
}

func (s *smallTypes) heldBy(ids []id) (set smallSet) {
	for _, x := range ids {
		set |= s.holds[x]
	}
	return set
}

// needArithmetic declares the capability of each small type that is not merely kept in blocks.
func (e *emitter) needArithmetic() {
	for i, row := range arithmetic {
		if _, used := e.plain[row.typ]; used && (e.stored&row.typ.Traits == 0 || e.small.computed&(1<<i) != 0) {
			e.need(row.capability)
		}
	}
}

func inBuffer(s spirv.StorageClass) bool {
	return s != spirv.StorageClassFunction && s != spirv.StorageClassPrivate && s != spirv.StorageClassWorkgroup
}
