package emit

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// In SPIR-V the format is part of an image's type, but in GLSL a parameter takes any.
// So a function is written once for each list of formats that it is called with.
type instance struct {
	*ir.Function
	id      id
	formats map[*ir.Variable]spirv.ImageFormat // of its opaque parameters
}

func takesImages(f *ir.Function) bool {
	return slices.ContainsFunc(f.Params, func(p *ir.Variable) bool { return p.Type.Has(types.HasOpaque) })
}

// calleeID returns the function that a call is to.
func (e *emitter) calleeID(x *ir.Expr) id {
	if !takesImages(x.Callee) {
		return e.functionID(x.Callee)
	}
	callee := instance{Function: x.Callee, formats: map[*ir.Variable]spirv.ImageFormat{}}
	key := fmt.Sprint(slices.Index(e.Functions, x.Callee))
	for i, p := range x.Callee.Params {
		if p.Type.Has(types.HasOpaque) {
			callee.formats[p] = e.formatOf(x.Args[i].Var)
			key += fmt.Sprint(" ", callee.formats[p])
		}
	}
	if e.instanceIDs[key] == 0 {
		callee.id = e.newID()
		e.name(callee.id, callee.Name)
		e.instanceIDs[key], e.instances = callee.id, append(e.instances, callee)
	}
	return e.instanceIDs[key]
}

func (e *emitter) formatOf(v *ir.Variable) spirv.ImageFormat {
	if format, ok := e.formats[v]; ok {
		return format
	}
	return v.Format
}

// The formats that need no capability.
var plainFormats = []spirv.ImageFormat{
	spirv.ImageFormatUnknown, spirv.ImageFormatRgba32f, spirv.ImageFormatRgba16f, spirv.ImageFormatR32f, spirv.ImageFormatRgba8, spirv.ImageFormatRgba8Snorm,
	spirv.ImageFormatRgba32i, spirv.ImageFormatRgba16i, spirv.ImageFormatRgba8i, spirv.ImageFormatR32i,
	spirv.ImageFormatRgba32ui, spirv.ImageFormatRgba16ui, spirv.ImageFormatRgba8ui, spirv.ImageFormatR32ui,
}

func pick[T any](when bool, then, otherwise T) T {
	if when {
		return then
	}
	return otherwise
}

// imageType returns the OpTypeImage of an image or a texture, combined with a sampler or not.
func (e *emitter) imageType(image *types.Image, format spirv.ImageFormat) id {
	storage := image.Class == types.StorageImage
	switch {
	case image.Dim == spirv.Dim1D:
		e.need(pick(storage, spirv.CapabilityImage1D, spirv.CapabilitySampled1D))
	case image.Dim == spirv.DimBuffer:
		e.need(pick(storage, spirv.CapabilityImageBuffer, spirv.CapabilitySampledBuffer))
	case image.Dim == spirv.DimCube && image.Arrayed:
		e.need(pick(storage, spirv.CapabilityImageCubeArray, spirv.CapabilitySampledCubeArray))
	case image.Multisampled && storage:
		e.need(spirv.CapabilityStorageImageMultisample, pick(image.Arrayed, spirv.CapabilityImageMSArray, 0))
	}
	if !slices.Contains(plainFormats, format) {
		e.need(spirv.CapabilityStorageImageExtendedFormats)
	}
	flag := func(on bool) uint32 { return pick[uint32](on, 1, 0) }
	return e.global(spirv.OpTypeImage, 0, e.typeID(image.Sampled), uint32(image.Dim),
		flag(image.Shadow), flag(image.Arrayed), flag(image.Multisampled), 1+flag(storage), uint32(format))
}

// isCombined is false for samplerBuffer, which SPIR-V 1.6 has as a bare image.
func isCombined(image *types.Image) bool {
	return image.Class == types.Combined && image.Dim != spirv.DimBuffer
}

func (e *emitter) opaqueType(t *types.Type, format spirv.ImageFormat) id {
	switch {
	case t.Unsized():
		e.need(spirv.CapabilityRuntimeDescriptorArray)
		return e.global(spirv.OpTypeRuntimeArray, 0, e.opaqueType(t.Elem, format))
	case t.Kind == types.KindArray:
		return e.global(spirv.OpTypeArray, 0, e.opaqueType(t.Elem, format), e.size(t.Len))
	case t.Image.Class == types.Sampler:
		return e.global(spirv.OpTypeSampler, 0)
	case isCombined(t.Image):
		return e.global(spirv.OpTypeSampledImage, 0, e.imageType(t.Image, format))
	}
	return e.imageType(t.Image, format)
}

// opaquePointerType is for a variable, or for an element of it, of type t.
func (e *emitter) opaquePointerType(t *types.Type, v *ir.Variable) id {
	return e.pointerType(spirv.StorageClassUniformConstant, e.opaqueType(t, e.formatOf(v)))
}

func (e *emitter) opaqueVariable(v *ir.Variable) id {
	result := e.declare(e.opaquePointerType(v.Type, v), uint32(spirv.StorageClassUniformConstant))
	e.variables[v] = result
	e.name(result, v.Name)
	e.decorate(result, spirv.DecorationDescriptorSet, uint32(v.Set))
	e.decorate(result, spirv.DecorationBinding, uint32(v.Binding))
	for _, d := range memoryDecorations {
		if v.Memory&d.qualifiers&^pick(e.VulkanMemoryModel, types.Volatile|types.AnyCoherent, 0) != 0 {
			e.decorate(result, d.decoration)
		}
	}
	return result
}

// opaquePointer takes a variable or an element of one, which is all that an opaque expression can be.
func (e *emitter) opaquePointer(x *ir.Expr) id {
	var index id
	switch x.Op {
	case ir.Member:
		index = e.constant(constant.FromInt(types.Int, x.Indices[0]))
	case ir.Index:
		index = e.value(x.Args[1])
	default:
		return e.variable(x.Var)
	}
	return e.markDivergent(x, e.add(&e.code, spirv.OpAccessChain, e.opaquePointerType(x.Type, x.Var), e.newID(), e.opaquePointer(x.Args[0]), index))
}

// markDivergent decorates what comes of an image that nonuniformEXT has picked.
func (e *emitter) markDivergent(image *ir.Expr, result id) id {
	if image.Memory&types.NonUniform == 0 || image.Type.Image == nil {
		return result
	}
	storage := image.Type.Image.Class == types.StorageImage
	e.need(spirv.CapabilityShaderNonUniform, pick(image.Type.Image.Dim == spirv.DimBuffer,
		pick(storage, spirv.CapabilityStorageTexelBufferArrayNonUniformIndexing, spirv.CapabilityUniformTexelBufferArrayNonUniformIndexing),
		pick(storage, spirv.CapabilityStorageImageArrayNonUniformIndexing, spirv.CapabilitySampledImageArrayNonUniformIndexing)))
	return e.decorate(result, spirv.DecorationNonUniform)
}

func (e *emitter) imageCall(x *ir.Expr) id {
	source, image, format := x.Args[0], x.Args[0].Type.Image, e.formatOf(x.Args[0].Var)
	op, pointer, args := x.Overload.Code.Op(image.Sampled), e.opaquePointer(source), e.valuesOf(x.Args[1:])
	if op >= spirv.OpAtomicLoad {
		e.need(floatAtomicCapabilities[atomicOn{op, 32}])
		texel := e.add(&e.code, spirv.OpImageTexelPointer, e.pointerType(spirv.StorageClassImage, e.typeID(x.Type)), e.newID(), pointer, args[0], e.uint(0))
		values := args[1:]
		slices.Reverse(values) // SPIR-V takes the new value before the one to compare
		return e.op(op, x.Type, slices.Concat([]id{e.markDivergent(source, texel), e.impliedScope(spirv.ScopeDevice)}, slices.Repeat([]id{e.uint(0)}, len(values)), values)...)
	}
	value := e.markDivergent(source, e.add(&e.code, spirv.OpLoad, e.opaqueType(source.Type, format), e.newID(), pointer))
	if isCombined(image) {
		value = e.markDivergent(source, e.add(&e.code, spirv.OpImage, e.imageType(image, format), e.newID(), value))
	}
	switch op {
	case spirv.OpImageRead, spirv.OpImageWrite:
		if format == spirv.ImageFormatUnknown {
			e.need(pick(op == spirv.OpImageRead, spirv.CapabilityStorageImageReadWithoutFormat, spirv.CapabilityStorageImageWriteWithoutFormat))
		}
		args = append(args, e.texelAccess(source.Memory, op)...)
	case spirv.OpImageFetch:
		if len(args) > 1 {
			args = slices.Insert(args, 1, uint32(spirv.ImageOperandsLod|pick(len(args) > 2, spirv.ImageOperandsConstOffset, 0)))
		}
	default:
		e.need(spirv.CapabilityImageQuery)
		op = pick(len(args) > 0, spirv.OpImageQuerySizeLod, op)
	}
	return e.opOrDo(op, x.Type, append([]id{value}, args...)...)
}

// texelAccess returns the image operands that Vulkan's memory model wants for a coherent image.
func (e *emitter) texelAccess(memory types.Memory, op spirv.Op) []uint32 {
	if !e.VulkanMemoryModel || memory&(types.Volatile|types.AnyCoherent) == 0 {
		return nil
	}
	operands := spirv.ImageOperandsNonPrivateTexel | pick(memory&types.Volatile != 0, spirv.ImageOperandsVolatileTexel, 0) |
		pick(op == spirv.OpImageRead, spirv.ImageOperandsMakeTexelVisible, spirv.ImageOperandsMakeTexelAvailable)
	return []uint32{uint32(operands), e.scope(coherentScope(memory))}
}
