package builtin

import (
	"regexp"
	"sync"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// A Variable is an input of a compute shader.
type Variable struct {
	Type       *types.Type
	BuiltIn    spirv.BuiltIn
	Extension  string
	Capability spirv.Capability // or 0
}

var uvec3, uvec4 = types.Vector(types.Uint, 3), types.Vector(types.Uint, 4)

// Variables has the inputs by name. gl_WorkGroupSize is not one: it is a constant that the shader sets.
var Variables = map[string]Variable{
	"gl_NumWorkGroups":        {uvec3, spirv.BuiltInNumWorkgroups, "", 0},
	"gl_WorkGroupID":          {uvec3, spirv.BuiltInWorkgroupId, "", 0},
	"gl_LocalInvocationID":    {uvec3, spirv.BuiltInLocalInvocationId, "", 0},
	"gl_GlobalInvocationID":   {uvec3, spirv.BuiltInGlobalInvocationId, "", 0},
	"gl_LocalInvocationIndex": {types.Uint, spirv.BuiltInLocalInvocationIndex, "", 0},
	"gl_DeviceIndex":          {types.Int, spirv.BuiltInDeviceIndex, deviceGroup, spirv.CapabilityDeviceGroup},
	"gl_NumSubgroups":         {types.Uint, spirv.BuiltInNumSubgroups, basic, spirv.CapabilityGroupNonUniform},
	"gl_SubgroupID":           {types.Uint, spirv.BuiltInSubgroupId, basic, spirv.CapabilityGroupNonUniform},
	"gl_SubgroupSize":         {types.Uint, spirv.BuiltInSubgroupSize, basic, spirv.CapabilityGroupNonUniform},
	"gl_SubgroupInvocationID": {types.Uint, spirv.BuiltInSubgroupLocalInvocationId, basic, spirv.CapabilityGroupNonUniform},
	"gl_SubgroupEqMask":       {uvec4, spirv.BuiltInSubgroupEqMask, subgroup + "ballot", spirv.CapabilityGroupNonUniformBallot},
	"gl_SubgroupGeMask":       {uvec4, spirv.BuiltInSubgroupGeMask, subgroup + "ballot", spirv.CapabilityGroupNonUniformBallot},
	"gl_SubgroupGtMask":       {uvec4, spirv.BuiltInSubgroupGtMask, subgroup + "ballot", spirv.CapabilityGroupNonUniformBallot},
	"gl_SubgroupLeMask":       {uvec4, spirv.BuiltInSubgroupLeMask, subgroup + "ballot", spirv.CapabilityGroupNonUniformBallot},
	"gl_SubgroupLtMask":       {uvec4, spirv.BuiltInSubgroupLtMask, subgroup + "ballot", spirv.CapabilityGroupNonUniformBallot},
}

// MaxWorkGroupSize is gl_MaxComputeWorkGroupSize.
var MaxWorkGroupSize = []int{1024, 1024, 64}

// Constants has the components of each built-in int or ivec3. The limits are those that glslang assumes.
var Constants = map[string][]int{
	"gl_MaxComputeWorkGroupSize": MaxWorkGroupSize, "gl_MaxComputeWorkGroupCount": {65535, 65535, 65535},
	"gl_MaxComputeUniformComponents": {1024},

	"gl_ScopeDevice": {1}, "gl_ScopeWorkgroup": {2}, "gl_ScopeSubgroup": {3}, "gl_ScopeInvocation": {4}, "gl_ScopeQueueFamily": {5},

	"gl_SemanticsRelaxed": {0}, "gl_SemanticsAcquire": {0x2}, "gl_SemanticsRelease": {0x4}, "gl_SemanticsAcquireRelease": {0x8},
	"gl_SemanticsMakeAvailable": {0x2000}, "gl_SemanticsMakeVisible": {0x4000}, "gl_SemanticsVolatile": {0x8000},

	"gl_StorageSemanticsNone": {0}, "gl_StorageSemanticsBuffer": {0x40}, "gl_StorageSemanticsShared": {0x100},
	"gl_StorageSemanticsImage": {0x800}, "gl_StorageSemanticsOutput": {0x1000},

	"gl_MatrixUseA": {0}, "gl_MatrixUseB": {1}, "gl_MatrixUseAccumulator": {2}, "gl_MatrixOperandsSaturatingAccumulation": {0x10},
	"gl_CooperativeMatrixLayoutRowMajor": {0}, "gl_CooperativeMatrixLayoutColumnMajor": {1},
	"gl_CooperativeVectorMatrixLayoutRowMajorNV": {0}, "gl_CooperativeVectorMatrixLayoutColumnMajorNV": {1},
}

type refusal struct {
	names  *regexp.Regexp
	reason string
}

var refusals = sync.OnceValue(func() []refusal {
	return []refusal{
		{regexp.MustCompile(`^atomic(_uint|Counter)`), "GLSL for Vulkan has no atomic counters"},
		{regexp.MustCompile(`^((f16|[iu](64)?)?(image|sampler|texture|subpassInput)([123]D|Cube|Buffer|MS|$)|` +
			`image(Samples|Atomic)|texture(Query|Samples))`), "of images, only loads, stores, sizes and atomics on 32 bits are supported"},
		{regexp.MustCompile(`^(rayQuery|accelerationStructure)`), "ray queries are not supported"},
		{regexp.MustCompile(`^(dFd[xy]|fwidth)`), "derivatives are not supported"},
		{regexp.MustCompile(`[a-z0-9](NV|AMD|ARM|QCOM|INTEL|VALVE)$`), "vendor extensions are not supported"},
		{regexp.MustCompile(`[a-z0-9](EXT|KHR|ARB)$|^controlBarrier(Arrive|Wait)$`), "its extension is not supported"},
	}
})

// Refusal says why a name that GLSL or an extension has is missing here, or returns "".
func Refusal(name string) string {
	for _, r := range refusals() {
		if r.names.MatchString(name) {
			return r.reason
		}
	}
	return ""
}
