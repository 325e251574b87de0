package emit

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// need declares capabilities. Zero stands for none.
func (e *emitter) need(list ...spirv.Capability) {
	for _, c := range list {
		if c != 0 {
			e.capabilities[c] = true
		}
	}
}

// As in glslang, a float of 8 bits also declares Int8.
var scalarCapabilities = map[*types.Type][]spirv.Capability{
	types.Int64: {spirv.CapabilityInt64}, types.Uint64: {spirv.CapabilityInt64},
	types.Double: {spirv.CapabilityFloat64},
	types.BF16:   {spirv.CapabilityBFloat16TypeKHR},
	types.E4M3:   {spirv.CapabilityFloat8EXT, spirv.CapabilityInt8},
	types.E5M2:   {spirv.CapabilityFloat8EXT, spirv.CapabilityInt8},
	types.E2M3:   {spirv.CapabilityFloat6EXT},
	types.E3M2:   {spirv.CapabilityFloat6EXT},
	types.E2M1:   {spirv.CapabilityFloat4EXT},
	types.UE8M0:  {spirv.CapabilityFloat8UnsignedE8M0EXT, spirv.CapabilityInt8},
	types.MXInt8: {spirv.CapabilityMXInt8EXT, spirv.CapabilityInt8},
}

var matrixCapabilities = map[*types.Type]spirv.Capability{
	types.BF16: spirv.CapabilityBFloat16CooperativeMatrixKHR,
	types.E4M3: spirv.CapabilityFloat8CooperativeMatrixEXT,
	types.E5M2: spirv.CapabilityFloat8CooperativeMatrixEXT,
}

var storageCapabilities = map[spirv.StorageClass]struct{ bits8, bits16 spirv.Capability }{
	spirv.StorageClassStorageBuffer:         {spirv.CapabilityStorageBuffer8BitAccess, spirv.CapabilityStorageBuffer16BitAccess},
	spirv.StorageClassPhysicalStorageBuffer: {spirv.CapabilityStorageBuffer8BitAccess, spirv.CapabilityStorageBuffer16BitAccess},
	spirv.StorageClassUniform:               {spirv.CapabilityUniformAndStorageBuffer8BitAccess, spirv.CapabilityUniformAndStorageBuffer16BitAccess},
	spirv.StorageClassPushConstant:          {spirv.CapabilityStoragePushConstant8, spirv.CapabilityStoragePushConstant16},
	spirv.StorageClassWorkgroup: {
		spirv.CapabilityWorkgroupMemoryExplicitLayout8BitAccessKHR, spirv.CapabilityWorkgroupMemoryExplicitLayout16BitAccessKHR,
	},
}

// needStorage declares what a block needs for its small types.
func (e *emitter) needStorage(storage spirv.StorageClass, block *types.Type) {
	e.stored |= block.Traits
	if block.Has(types.Has8Bit) {
		e.need(storageCapabilities[storage].bits8)
	}
	if block.Has(types.Has16Bit) {
		e.need(storageCapabilities[storage].bits16)
	}
}

type atomicOn struct {
	op   spirv.Op
	bits int
}

var floatAtomicCapabilities = map[atomicOn]spirv.Capability{
	{spirv.OpAtomicFAddEXT, 16}: spirv.CapabilityAtomicFloat16AddEXT,
	{spirv.OpAtomicFAddEXT, 32}: spirv.CapabilityAtomicFloat32AddEXT,
	{spirv.OpAtomicFAddEXT, 64}: spirv.CapabilityAtomicFloat64AddEXT,
	{spirv.OpAtomicFMinEXT, 16}: spirv.CapabilityAtomicFloat16MinMaxEXT,
	{spirv.OpAtomicFMinEXT, 32}: spirv.CapabilityAtomicFloat32MinMaxEXT,
	{spirv.OpAtomicFMinEXT, 64}: spirv.CapabilityAtomicFloat64MinMaxEXT,
	{spirv.OpAtomicFMaxEXT, 16}: spirv.CapabilityAtomicFloat16MinMaxEXT,
	{spirv.OpAtomicFMaxEXT, 32}: spirv.CapabilityAtomicFloat32MinMaxEXT,
	{spirv.OpAtomicFMaxEXT, 64}: spirv.CapabilityAtomicFloat64MinMaxEXT,
}

const microscaling = "SPV_EXT_ocp_microscaling_types"

// capabilityExtensions has the capabilities that are not in the core of SPIR-V 1.6.
var capabilityExtensions = map[spirv.Capability]string{
	spirv.CapabilityBFloat16TypeKHR:                  "SPV_KHR_bfloat16",
	spirv.CapabilityFloat8EXT:                        "SPV_EXT_float8",
	spirv.CapabilityFloat6EXT:                        microscaling,
	spirv.CapabilityFloat4EXT:                        microscaling,
	spirv.CapabilityFloat8UnsignedE8M0EXT:            microscaling,
	spirv.CapabilityMXInt8EXT:                        microscaling,
	spirv.CapabilityLongVectorEXT:                    "SPV_EXT_long_vector",
	spirv.CapabilityCooperativeMatrixKHR:             "SPV_KHR_cooperative_matrix",
	spirv.CapabilityReplicatedCompositesEXT:          "SPV_EXT_replicated_composites",
	spirv.CapabilityExpectAssumeKHR:                  "SPV_KHR_expect_assume",
	spirv.CapabilityGroupNonUniformRotateKHR:         "SPV_KHR_subgroup_rotate",
	spirv.CapabilitySubgroupVoteKHR:                  "SPV_KHR_subgroup_vote",
	spirv.CapabilityWorkgroupMemoryExplicitLayoutKHR: "SPV_KHR_workgroup_memory_explicit_layout",
	spirv.CapabilityAtomicFloat16AddEXT:              "SPV_EXT_shader_atomic_float16_add",
	spirv.CapabilityAtomicFloat32AddEXT:              "SPV_EXT_shader_atomic_float_add",
	spirv.CapabilityAtomicFloat64AddEXT:              "SPV_EXT_shader_atomic_float_add",
	spirv.CapabilityAtomicFloat16MinMaxEXT:           "SPV_EXT_shader_atomic_float_min_max",
	spirv.CapabilityAtomicFloat32MinMaxEXT:           "SPV_EXT_shader_atomic_float_min_max",
	spirv.CapabilityAtomicFloat64MinMaxEXT:           "SPV_EXT_shader_atomic_float_min_max",
}

var modeExtensions = map[spirv.ExecutionMode]string{
	spirv.ExecutionModeSubgroupUniformControlFlowKHR: "SPV_KHR_subgroup_uniform_control_flow",
	spirv.ExecutionModeMaximallyReconvergesKHR:       "SPV_KHR_maximal_reconvergence",
}
