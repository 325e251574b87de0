package check

import (
	"cmp"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// blocks is what the interface blocks so far have settled.
type blocks struct {
	defaults   map[spirv.StorageClass]types.Layout
	names      map[blockName]bool
	bound      map[[2]int]bool // by set and binding
	unbound    []*ir.Variable
	references []*symbol
	members    []members // whose offsets are known once every array has its length
	hasPush    bool
	shared     map[bool]bool // by whether it is in a block
}

type members struct {
	block  *types.Type
	places []ast.Node
}

type blockName struct {
	name    string
	storage spirv.StorageClass
}

func newBlocks() blocks {
	return blocks{
		defaults: map[spirv.StorageClass]types.Layout{
			spirv.StorageClassUniform:       {Packing: types.Std140},
			spirv.StorageClassPushConstant:  {Packing: types.Std430},
			spirv.StorageClassStorageBuffer: {Packing: types.Std430},
			spirv.StorageClassWorkgroup:     {Packing: types.Std430},
		},
		names: map[blockName]bool{}, bound: map[[2]int]bool{}, shared: map[bool]bool{},
	}
}

func blockStorage(q *qualifiers) spirv.StorageClass {
	switch {
	case q.words["buffer"]:
		return spirv.StorageClassStorageBuffer
	case q.words["shared"]:
		return spirv.StorageClassWorkgroup
	case q.has("push_constant"):
		return spirv.StorageClassPushConstant
	}
	return spirv.StorageClassUniform
}

func (c *checker) interfaceBlock(d *ast.Interface) {
	q := c.qualifiers(d.Qualifiers)
	v := &ir.Variable{Storage: blockStorage(q), Set: q.values["set"], Binding: q.values["binding"]}
	c.blockQualifiers(d, q, v.Storage)
	if v.Storage == spirv.StorageClassUniform || v.Storage == spirv.StorageClassPushConstant {
		v.Memory = types.ReadOnly
	}
	var reference *types.Type
	if q.has("buffer_reference") {
		reference = c.reference(d.Ident)
	}
	block := c.blockType(d, q, v.Storage)
	if reference != nil {
		reference.Elem, reference.Align = block, 16
		if q.has("buffer_reference_align") {
			reference.Align = int64(q.values["buffer_reference_align"])
		}
		if d.Instance == nil {
			return
		}
	}
	v.Type = block
	if d.Instance != nil {
		v.Name, v.Type = d.Instance.Name, c.arrayOf(block, d.Instance.Sizes)
		switch {
		case d.Instance.Init != nil:
			c.errorf(d.Instance.Init, "a block cannot have an initializer")
		case len(d.Instance.Sizes) > 1 || d.Instance.Sizes != nil && v.Storage == spirv.StorageClassPushConstant:
			c.errorf(d.Instance, "Vulkan has no arrays of push constants, and no arrays of arrays of blocks")
		}
	}
	value := load(v)
	c.program.Globals = append(c.program.Globals, value)
	c.declareBlock(d, value)
	if v.Storage == spirv.StorageClassUniform || v.Storage == spirv.StorageClassStorageBuffer {
		c.bind(d, "the block "+d.Name, d.Qualifiers, q, v)
	}
}

func (c *checker) blockQualifiers(d *ast.Interface, q *qualifiers, storage spirv.StorageClass) {
	const common = anyPacking + anyOrder + anyMemory + "align "
	switch {
	case storage == spirv.StorageClassStorageBuffer:
		c.allow(q, "a buffer block", common+"buffer set binding buffer_reference buffer_reference_align")
	case storage == spirv.StorageClassWorkgroup:
		c.require(d, "a shared block", builtin.SharedBlock)
		c.allow(q, "a shared block", common+"shared")
		c.shareMemory(d, true)
	case !q.words["uniform"]:
		c.errorf(d, "a block of a compute shader must be uniform, buffer or shared")
	case storage == spirv.StorageClassPushConstant:
		c.allow(q, "push constants", common+"uniform push_constant")
		if c.blocks.hasPush {
			c.errorf(d, "a shader can have only one block of push constants")
		}
		c.blocks.hasPush = true
	default:
		c.allow(q, "a uniform block", common+"uniform set binding")
		if q.has("std430") {
			c.require(d, "std430 on a uniform block", builtin.ScalarLayout)
		}
	}
	if key := (blockName{d.Name, storage}); c.blocks.names[key] {
		c.errorf(d, "there is already a block named %s", d.Name)
	} else {
		c.blocks.names[key] = true
	}
}

func (c *checker) shareMemory(at ast.Node, inBlock bool) {
	if c.blocks.shared[inBlock] = true; c.blocks.shared[!inBlock] {
		c.errorf(at, "shared variables must be all in blocks, or all outside them")
	}
}

func (c *checker) blockType(d *ast.Interface, q *qualifiers, storage spirv.StorageClass) *types.Type {
	layout := q.layout(c.blocks.defaults[storage])
	var places []ast.Node
	t := c.structure(&d.Struct, layout, func(f *types.Field, own *qualifiers, at ast.Node) {
		c.allow(own, "a member of a block", anyMemory+anyOrder+"offset align precise uniform buffer")
		f.Memory |= q.memory
		f.RowMajor = own.layout(layout).RowMajor
		f.HasOffset, f.Offset = own.has("offset"), int64(own.values["offset"])
		if f.Align = int64(q.values["align"]); own.has("align") {
			f.Align = int64(own.values["align"])
		}
		places = append(places, at)
	})
	if len(places) != len(t.Fields) || t == types.Invalid {
		return types.Invalid
	}
	valid := true
	for i, f := range t.Fields {
		if f.Type.Unsized() && (i < len(t.Fields)-1 || storage != spirv.StorageClassStorageBuffer) {
			t.Fields[i].Type = types.ImplicitArray(f.Type.Elem)
		}
		switch {
		case f.Type.Has(types.HasSubByte | types.HasCoopMatrix):
			c.errorf(places[i], "%s cannot be in a block: it holds %s", f.Name, privateOnly(f.Type))
		case f.Type.Has(types.HasSpecVector):
			c.errorf(places[i], "%s cannot be in a block: it holds a vector whose length can be specialized", f.Name)
		case f.Type.Kind == types.KindArray && f.Type.Elem.Has(types.HasUnsized):
			c.errorf(places[i], "the array %s may lack only its first length", f.Name)
		default:
			continue
		}
		valid = false
	}
	if valid {
		c.blocks.members = append(c.blocks.members, members{t, places})
	}
	return t
}

// offsets checks that the members of a block are aligned and apart. In Vulkan they need not be in order.
func (c *checker) offsets(t *types.Type, places []ast.Node) {
	offsets := t.Layout.Offsets(t)
	order := make([]int, len(offsets))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(offsets[i], offsets[j]) })
	var end int64
	for _, i := range order {
		f := t.Fields[i]
		size, align := t.Layout.Member(t, i).Extent(f.Type)
		switch {
		case f.HasOffset && f.Offset%align != 0:
			c.errorf(places[i], "the offset of %s must be a multiple of %d", f.Name, align)
		case offsets[i] < end:
			c.errorf(places[i], "%s, at offset %d, overlaps another member", f.Name, offsets[i])
		case offsets[i]+size > math.MaxUint32 || f.Type.Unsized() && t.Layout.Member(t, i).Stride(f.Type) > math.MaxUint32:
			c.errorf(places[i], "%s ends more than 4 GiB into its block", f.Name)
		}
		if end = offsets[i] + size; f.Type.Unsized() {
			end = math.MaxInt64
		}
	}
}

func (c *checker) declareBlock(d *ast.Interface, value *ir.Expr) {
	if d.Instance != nil {
		c.declare(&symbol{Ident: d.Instance.Ident, value: value})
		return
	}
	for _, member := range d.Members {
		for _, name := range member.Names {
			s := &symbol{Ident: name.Ident, value: invalid}
			if i, ok := value.Type.Field(name.Name); ok {
				s.value = c.member(name, value, i)
			}
			c.declare(s)
		}
	}
}

// reference returns the type of reference with a name, which it declares unless that has been done in advance.
func (c *checker) reference(name ast.Ident) *types.Type {
	if s := c.visible[name.Name]; s != nil && s.typ != nil && s.typ.Kind == types.KindReference {
		return s.typ
	}
	s := &symbol{Ident: name, typ: types.Reference(name.Name)}
	c.declare(s)
	c.blocks.references = append(c.blocks.references, s)
	return s.typ
}

func (c *checker) bind(at ast.Node, what string, written []ast.Qualifier, q *qualifiers, v *ir.Variable) {
	switch {
	case q.has("binding"):
		c.blocks.bound[[2]int{v.Set, v.Binding}] = true
	case c.AutoBind:
		c.blocks.unbound = append(c.blocks.unbound, v)
	case !slices.ContainsFunc(written, func(x ast.Qualifier) bool { return x.Name == "binding" }):
		c.errorf(at, "%s needs layout(binding = N), or the option --auto-bind", what)
	}
}

func (c *checker) finishBlocks() {
	for _, m := range c.blocks.members {
		c.offsets(m.block, m.places)
	}
	next := map[int]int{} // by set
	for _, v := range c.blocks.unbound {
		v.Binding = next[v.Set]
		for c.blocks.bound[[2]int{v.Set, v.Binding}] {
			v.Binding++
		}
		next[v.Set] = v.Binding + 1
	}
	for _, s := range c.blocks.references {
		if s.typ.Elem == nil && !c.log.Failed() {
			c.errorf(s, "the reference %s is never given a block", s.Name)
		}
	}
}
