package emit

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/glsl/types"
	"github.com/narrowfloat/narrow/internal/spirv"
)

// arithmeticCapabilities has the types that a module may keep in blocks without the capability to compute with them.
var arithmeticCapabilities = map[*types.Type]spirv.Capability{
	types.Int8: spirv.CapabilityInt8, types.Uint8: spirv.CapabilityInt8,
	types.Int16: spirv.CapabilityInt16, types.Uint16: spirv.CapabilityInt16, types.Half: spirv.CapabilityFloat16,
}

// needArithmetic declares the capability of each small type that the module does more with than to load,
// resize and store it. Some devices allow only that.
func (e *emitter) needArithmetic() {
	for t, capability := range arithmeticCapabilities {
		if typ, ok := e.plain[t]; ok && (e.stored&t.Traits == 0 || e.computesWith(typ)) {
			e.need(capability)
		}
	}
}

func (e *emitter) computesWith(scalar id) bool {
	holds := make([]bool, e.bound) // a type, or a value
	moves := make([]bool, e.bound) // a type that may be loaded
	holds[scalar], moves[scalar] = true, true
	held := func(arg uint32) bool { return arg < e.bound && holds[arg] }
	for _, section := range [][]spirv.Instruction{e.globals, e.definitions} {
		for _, in := range section {
			switch in.Op {
			case spirv.OpTypeVector:
				holds[in.Result], moves[in.Result] = holds[in.Args[0]], in.Args[1] <= 4
			case spirv.OpTypeMatrix, spirv.OpTypeArray, spirv.OpTypeRuntimeArray, spirv.OpTypeStruct:
				holds[in.Result] = slices.ContainsFunc(in.Args, held)
			case spirv.OpTypePointer:
				if storage := spirv.StorageClass(in.Args[0]); holds[in.Args[1]] && !inBuffer(storage) {
					return true
				}
			case spirv.OpLoad, spirv.OpFConvert, spirv.OpSConvert, spirv.OpUConvert:
				if holds[in.Result] = holds[in.Type]; holds[in.Type] && !moves[in.Type] {
					return true
				}
			case spirv.OpTypeInt, spirv.OpTypeFloat, spirv.OpTypeForwardPointer, spirv.OpStore, spirv.OpLine:
			case spirv.OpConstant, spirv.OpSpecConstant:
				if holds[in.Type] {
					return true
				}
			default: // a literal may pass for an id, which errs on the safe side
				if holds[in.Type] || slices.ContainsFunc(in.Args, held) {
					return true
				}
			}
		}
	}
	return false
}

func inBuffer(s spirv.StorageClass) bool {
	return s != spirv.StorageClassFunction && s != spirv.StorageClassPrivate && s != spirv.StorageClassWorkgroup
}
