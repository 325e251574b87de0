package dis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// glslangSpelling returns glslang's word for a name in the grammar. It keeps many from before an
// extension became core. Those that differ only in other kinds of shader are not imitated.
func glslangSpelling(name string) string {
	switch name {
	case "Vulkan", "VulkanMemoryModel", "VulkanMemoryModelDeviceScope",
		"SubgroupEqMask", "SubgroupGeMask", "SubgroupGtMask", "SubgroupLeMask", "SubgroupLtMask",
		"MakePointerAvailable", "MakePointerVisible", "NonPrivatePointer",
		"MakeTexelAvailable", "MakeTexelVisible", "NonPrivateTexel", "VolatileTexel",
		"DotProduct", "DotProductInputAll", "DotProductInput4x8Bit", "DotProductInput4x8BitPacked",
		"SDot", "UDot", "SUDot", "SDotAccSat", "UDotAccSat", "SUDotAccSat":
		return name + "KHR"
	case "PhysicalStorageBuffer", "PhysicalStorageBuffer64", "PhysicalStorageBufferAddresses", "ShaderNonUniform",
		"RuntimeDescriptorArray", "UniformBufferArrayNonUniformIndexing", "StorageBufferArrayNonUniformIndexing":
		return name + "EXT"
	case "GroupNonUniformPartitionedEXT", "GroupNonUniformPartitionEXT",
		"PartitionedReduceEXT", "PartitionedInclusiveScanEXT", "PartitionedExclusiveScanEXT",
		"CooperativeMatrixReductionsEXT", "CooperativeMatrixPerElementOperationsEXT",
		"CooperativeMatrixReduceEXT", "CooperativeMatrixPerElementOpEXT":
		return strings.TrimSuffix(name, "EXT") + "NV"
	case "SubgroupUniformControlFlowKHR", "MaximallyReconvergesKHR":
		return strings.TrimSuffix(name, "KHR")
	case "NonUniform", "RestrictPointer", "AliasedPointer":
		return "Decoration" + name + "EXT"
	case "SaturatedToLargestFloat8NormalConversionEXT":
		return "Decoration" + name
	case "DecorateString", "MemberDecorateString":
		return name + "GOOGLE"
	case "Shader64BitIndexingEXT":
		return "Capability" + name
	case "StorageBuffer16BitAccess":
		return "StorageUniformBufferBlock16"
	case "UniformAndStorageBuffer16BitAccess":
		return "StorageUniform16"
	case "FPRoundingMode":
		return "FP Rounding Mode"
	case "FPFastMathMode":
		return "FP Fast Math Mode"
	case "CooperativeMatrixConvertUseEXT":
		return "CooperativeMatrixConvertNV"
	case "TypeVectorIdEXT":
		return "TypeCooperativeVectorNV"
	case "MatrixASignedComponentsKHR", "MatrixBSignedComponentsKHR", "MatrixCSignedComponentsKHR", "MatrixResultSignedComponentsKHR":
		return strings.TrimPrefix(name, "Matrix")
	}
	return name
}

// typeHint returns the word that glslang puts beside the id of a type, or "".
func (l *glslangListing) typeHint(in *spirv.Instruction) string {
	switch in.Op {
	case spirv.OpTypeBool:
		return "bool"
	case spirv.OpTypeStruct:
		return "struct"
	case spirv.OpTypePointer, spirv.OpTypeUntypedPointerKHR:
		return "ptr"
	case spirv.OpTypeInt:
		return sized("int", in.Args[0])
	case spirv.OpTypeFloat:
		return floatHint(in.Args)
	case spirv.OpTypeVector:
		return vectorHint(l.hints[in.Args[0]], in.Args[1])
	}
	return ""
}

func sized(name string, width uint32) string {
	if width == 32 {
		return name
	}
	return fmt.Sprintf("%s%d_t", name, width)
}

func floatHint(args []uint32) string {
	if len(args) == 1 {
		return sized("float", args[0])
	}
	return map[spirv.FPEncoding]string{
		spirv.FPEncodingBFloat16KHR:           "bfloat16_t",
		spirv.FPEncodingFloat8E4M3EXT:         "floate4m3_t",
		spirv.FPEncodingFloat8E5M2EXT:         "floate5m2_t",
		spirv.FPEncodingFloat6E2M3EXT:         "floate2m3_t",
		spirv.FPEncodingFloat6E3M2EXT:         "floate3m2_t",
		spirv.FPEncodingFloat4E2M1EXT:         "floate2m1_t",
		spirv.FPEncodingFloat8UnsignedE8M0EXT: "floatue8m0_t",
		spirv.FPEncodingMXInt8EXT:             "floatmxint8_t",
	}[spirv.FPEncoding(args[1])]
}

// vectorHint goes by the text of the component's hint, so floatue8m0_t gives f8vec2 and floate4m3_t gives fvec2.
func vectorHint(component string, length uint32) string {
	var hint string
	switch {
	case strings.HasPrefix(component, "bf"):
		hint = "bf"
	case component != "":
		hint = string([]rune(component)[0])
	}
	for _, width := range []string{"8", "16", "64"} {
		if strings.Contains(component, width) {
			hint += width
		}
	}
	if slices.Contains([]uint32{2, 3, 4, 8, 16, 32}, length) {
		return fmt.Sprint(hint, "vec", length)
	}
	return hint + "vec"
}
