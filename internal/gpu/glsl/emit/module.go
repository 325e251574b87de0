// Package emit writes a checked shader as SPIR-V 1.6 for Vulkan 1.3.
//
// Types, constants and variables get their ids when they are first needed, as they do in glslang,
// so that listings of the two can be compared.
package emit

import (
	"maps"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// An id is a spirv.ID, in the form that arguments take.
type id = uint32

const headerWords = 5

type emitter struct {
	*ir.Program
	log   *token.Log
	at    token.Pos // of the function being written
	bound id
	words int // so far

	capabilities                             map[spirv.Capability]bool
	names, decorations, globals, definitions section
	printf                                   id // or 0
	glsl                                     id
	shared                                   []id // the global variables

	unique     map[string]id
	key        []byte
	plain      map[*types.Type]id
	structs    map[laidOut]id
	composites map[*constant.Value]id // by their first element
	fixed      map[*ir.Expr]id
	isSpec     map[id]bool
	tables     map[id]id // variables that hold constants, so that they can be indexed
	variables  map[*ir.Variable]id
	functions  map[*ir.Function]id

	instances   []instance
	instanceIDs map[string]id

	small   smallTypes
	stored  types.Traits // of all the blocks
	files   map[string]id
	strings section

	specializing bool // operations become specialization constants
	body
}

// Module returns the SPIR-V of a program. The only errors are those of a module too large.
func Module(p *ir.Program, log *token.Log) []byte {
	e := &emitter{
		Program: p, log: log, at: p.Functions[0].Pos, bound: 1, words: headerWords,
		capabilities: map[spirv.Capability]bool{spirv.CapabilityShader: true},
		small:        smallTypes{holds: map[id]smallSet{}, moves: map[id]bool{}},
		instanceIDs:  map[string]id{},
		files:        map[string]id{},
		unique:       map[string]id{}, plain: map[*types.Type]id{}, structs: map[laidOut]id{}, composites: map[*constant.Value]id{},
		fixed: map[*ir.Expr]id{}, isSpec: map[id]bool{}, tables: map[id]id{}, variables: map[*ir.Variable]id{}, functions: map[*ir.Function]id{},
	}
	e.glsl = e.newID()
	for _, f := range p.Functions {
		if !takesImages(f) {
			e.function(instance{Function: f})
		}
	}
	for i := 0; i < len(e.instances); i++ { // which grows meanwhile
		e.function(e.instances[i])
	}
	for _, x := range p.Globals {
		if x.Fixed {
			e.value(x)
		} else {
			e.variable(x.Var)
		}
	}
	e.needArithmetic()
	preamble := e.preamble()
	header := &spirv.Module{Version: spirv.Version16, Bound: spirv.ID(e.bound)}
	return slices.Concat(header.Bytes(), preamble, e.names, e.decorations, e.globals, e.definitions)
}

// preamble returns the instructions that come before the names.
func (e *emitter) preamble() (list section) {
	main := e.functions[e.Functions[0]]
	modes := e.executionModes(main)
	addressing, model := spirv.AddressingModelLogical, spirv.MemoryModelGLSL450
	if e.capabilities[spirv.CapabilityPhysicalStorageBufferAddresses] {
		addressing = spirv.AddressingModelPhysicalStorageBuffer64
	}
	if e.VulkanMemoryModel {
		model = spirv.MemoryModelVulkan
		e.need(spirv.CapabilityVulkanMemoryModel)
	}
	if e.VariablePointers {
		e.need(spirv.CapabilityVariablePointers)
	}
	extensions := map[string]bool{}
	for _, c := range slices.Sorted(maps.Keys(e.capabilities)) {
		e.add(&list, spirv.OpCapability, 0, 0, uint32(c))
		extensions[capabilityExtensions[c]] = true
	}
	for _, mode := range e.Modes {
		extensions[modeExtensions[mode]] = true
	}
	delete(extensions, "")
	for _, name := range slices.Sorted(maps.Keys(extensions)) {
		e.add(&list, spirv.OpExtension, 0, 0, spirv.Words(name)...)
	}
	e.add(&list, spirv.OpExtInstImport, 0, e.glsl, spirv.Words(spirv.GLSLSet)...)
	if e.printf != 0 {
		e.add(&list, spirv.OpExtInstImport, 0, e.printf, spirv.Words(spirv.PrintfSet)...)
	}
	e.add(&list, spirv.OpMemoryModel, 0, 0, uint32(addressing), uint32(model))
	e.add(&list, spirv.OpEntryPoint, 0, 0, slices.Concat([]uint32{uint32(spirv.ExecutionModelGLCompute), main}, spirv.Words("main"), e.shared)...)
	list = slices.Concat(list, modes, e.strings)
	e.add(&list, spirv.OpSource, 0, 0, uint32(pick(e.ES, spirv.SourceLanguageESSL, spirv.SourceLanguageGLSL)), uint32(e.Version))
	for _, name := range e.Extensions {
		e.add(&list, spirv.OpSourceExtension, 0, 0, spirv.Words(name)...)
	}
	return list
}

func (e *emitter) executionModes(main id) (list section) {
	x, y, z := e.LocalSize[0], e.LocalSize[1], e.LocalSize[2]
	if x.Op == ir.Constant && y.Op == ir.Constant && z.Op == ir.Constant {
		e.add(&list, spirv.OpExecutionMode, 0, 0, main, uint32(spirv.ExecutionModeLocalSize),
			uint32(x.Value.Bits), uint32(y.Value.Bits), uint32(z.Value.Bits))
	} else {
		e.add(&list, spirv.OpExecutionModeId, 0, 0, main, uint32(spirv.ExecutionModeLocalSizeId), e.value(x), e.value(y), e.value(z))
	}
	for _, mode := range e.Modes {
		e.add(&list, spirv.OpExecutionMode, 0, 0, main, uint32(mode))
	}
	return list
}

func (e *emitter) newID() id {
	e.bound++
	return e.bound - 1
}

// global returns the id of a type or a constant, which it defines the first time.
func (e *emitter) global(op spirv.Op, typ id, args ...uint32) id {
	result, _ := e.variant(0, op, typ, args...)
	return result
}

// variant is global for an instruction that is repeated for each value of a decoration.
func (e *emitter) variant(decoration uint32, op spirv.Op, typ id, args ...uint32) (result id, isNew bool) {
	e.key = appendWords(appendWords(e.key[:0], []uint32{decoration, uint32(op), typ}), args)
	if result, ok := e.unique[string(e.key)]; ok {
		return result, false
	}
	e.unique[string(e.key)] = e.bound
	return e.add(&e.globals, op, typ, e.newID(), args...), true
}

func (e *emitter) name(target id, name string) {
	e.add(&e.names, spirv.OpName, 0, 0, append([]uint32{target}, spirv.Words(name)...)...)
}

func (e *emitter) decorate(target id, d spirv.Decoration, args ...uint32) id {
	e.add(&e.decorations, spirv.OpDecorate, 0, 0, append([]uint32{target, uint32(d)}, args...)...)
	return target
}

func (e *emitter) decorateMember(target id, member int, d spirv.Decoration, args ...uint32) {
	e.add(&e.decorations, spirv.OpMemberDecorate, 0, 0, append([]uint32{target, uint32(member), uint32(d)}, args...)...)
}
