package lower

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// Describe returns the interface of a module. It lowers no code, so it needs no choice of entry point.
func Describe(m *spirv.Module, o Options) (described ir.Interface, err error) {
	l, err := newLowerer(m, o)
	if err != nil {
		return described, err
	}
	err = l.attempt(func() {
		preamble := l.readPreamble()
		l.checkSpec(preamble)
		described = l.describe(preamble)
	})
	return described, err
}

// describe leaves out a variable whose type is malformed, since that is an error only where the variable is used.
func (l *lowerer) describe(preamble []spirv.Instruction) (all ir.Interface) {
	l.steps = -len(l.Values)
	roles := l.sizeRoles(preamble)
	for i := range preamble {
		l.in = &preamble[i]
		in := l.in
		_ = l.attempt(func() {
			l.spend(1)
			switch id, isSpec := l.decoration(in.Result, noMember, spirv.DecorationSpecId); {
			case in.Op == spirv.OpEntryPoint && spirv.ExecutionModel(in.Args[0]) == spirv.ExecutionModelGLCompute:
				name, _ := spirv.String(in.Args[2:])
				all.Entries = append(all.Entries, ir.Entry{Name: name})
				l.spend(len(preamble) / 16)
				all.Entries[len(all.Entries)-1].WorkgroupSize = l.workgroupSize(in, preamble)
			case in.Op == spirv.OpVariable:
				if r, ok := l.resource(); ok {
					all.Resources = append(all.Resources, r)
				}
			case isSpec:
				v := l.global(in.Result)
				l.need(v.t.isScalar() && v.t.kind != address, "a specialization constant is a scalar")
				all.Constants = append(all.Constants, ir.Constant{ID: id, Name: cmp.Or(l.names[in.Result], roles[in.Result]),
					Type: v.t.String(), Value: v.t.text(l.Values[v.regs[0]].Bits)})
			}
		})
	}
	slices.SortStableFunc(all.Resources, func(a, b ir.Resource) int { return cmp.Compare(a.High(), b.High()) })
	slices.SortStableFunc(all.Constants, func(a, b ir.Constant) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Name, b.Name)) })
	all.Constants = slices.Compact(all.Constants)
	return all
}

// text returns the value of a scalar.
func (t *typ) text(code uint64) string {
	switch {
	case t.kind == boolean:
		return strconv.FormatBool(code != 0)
	case t.kind == float:
		// The shortest text of a narrower type would mislead: 448 in e4m3 would be 450.
		return strconv.FormatFloat(decode(t.format, code), 'g', -1, max(t.width, 32))
	case t.kind == address:
		return fmt.Sprintf("%#x", code)
	case t.signed:
		return strconv.FormatInt(t.signExtended(code), 10)
	}
	return strconv.FormatUint(code, 10)
}

// sizeRoles names the constants that give the size of a workgroup, which compilers leave with no name.
func (l *lowerer) sizeRoles(preamble []spirv.Instruction) map[spirv.ID]string {
	roles := map[spirv.ID]string{}
	for _, in := range preamble {
		var axes []uint32
		if b, _ := l.decoration(in.Result, noMember, spirv.DecorationBuiltIn); spirv.BuiltIn(b) == spirv.BuiltInWorkgroupSize {
			axes = in.Args
		} else if in.Op == spirv.OpExecutionModeId && spirv.ExecutionMode(in.Args[1]) == spirv.ExecutionModeLocalSizeId {
			axes = in.Args[2:]
		}
		for axis, id := range axes[:min(len(axes), 3)] {
			roles[spirv.ID(id)] = "local_size_" + "xyz"[axis:axis+1]
		}
	}
	return roles
}

// resolveSpecNames adds to Spec the constants that are given by name.
func (l *lowerer) resolveSpecNames(preamble []spirv.Instruction) {
	if len(l.SpecByName) == 0 {
		return
	}
	ids, roles := map[string]uint32{}, l.sizeRoles(preamble)
	for _, in := range preamble {
		if id, ok := l.decoration(in.Result, noMember, spirv.DecorationSpecId); ok {
			ids[cmp.Or(l.names[in.Result], roles[in.Result])] = id
		}
	}
	delete(ids, "")
	byID := map[uint32]string{}
	maps.Copy(byID, l.Spec)
	for _, name := range slices.Sorted(maps.Keys(l.SpecByName)) {
		id, ok := ids[name]
		if !ok {
			has := cmp.Or(strings.Join(slices.Sorted(maps.Keys(ids)), ", "), "none with a name")
			panic(failure{fmt.Errorf("no specialization constant is named %q; the module has %.400s", name, has)})
		}
		if _, again := byID[id]; again {
			panic(failure{fmt.Errorf("specialization constant %d, %q, is set twice", id, name)})
		}
		byID[id] = l.SpecByName[name]
	}
	l.Spec = byID
}

// resource describes the current OpVariable, if the host fills it.
func (l *lowerer) resource() (r ir.Resource, ok bool) {
	id := l.in.Result
	switch spirv.StorageClass(l.word(0)) {
	case spirv.StorageClassStorageBuffer:
		r.Kind = ir.StorageBlock
	case spirv.StorageClassUniform:
		r.Kind = ir.UniformBlock
	case spirv.StorageClassPushConstant:
		r.Kind = ir.PushBlock
	case spirv.StorageClassUniformConstant:
		r.Kind = ir.Texture
	default:
		return r, false
	}
	t := l.typeOf(l.result().pointee)
	if r.Kind != ir.PushBlock {
		r.Binding = l.binding()
	}
	if r.Count = 1; t.kind == array || t.kind == openArray {
		r.Count, t = t.count, t.elem
	}
	if l.has(t.id, spirv.DecorationBufferBlock) {
		r.Kind = ir.StorageBlock
	}
	_, r.Used = l.globals[id]
	r.Name, r.Block = l.names[id], l.names[t.id]
	if r.Kind == ir.Texture {
		if t.image == nil { // a sampler takes nothing
			return r, false
		}
		r.Kind, r.Block, r.Image = ifElse(t.image.storage, ir.StorageImage, ir.Texture), "", &t.image.Image
	}
	r.ReadOnly = r.Kind != ir.StorageBlock && r.Kind != ir.StorageImage || l.hasThroughout(id, t, spirv.DecorationNonWritable)
	r.WriteOnly = l.hasThroughout(id, t, spirv.DecorationNonReadable)
	block := pointer{to: t, layout: explicit}
	if r.Members, r.Size = l.members(block), l.extent(block); r.Size >= tooLarge {
		r.Size = 0
	}
	return r, true
}

// hasThroughout reports whether a variable has a decoration, or all the members of its block do.
func (l *lowerer) hasThroughout(variable spirv.ID, block *typ, d spirv.Decoration) bool {
	for i := range block.members {
		if _, ok := l.decoration(block.id, i, d); !ok {
			return l.has(variable, d)
		}
	}
	return len(block.members) > 0 || l.has(variable, d)
}

// members describes the structure that p points to, with offsets from its start.
func (l *lowerer) members(p pointer) (all []ir.Member) {
	p.fixed = 0
	for i := range p.to.members {
		at := l.part(p, int64(i))
		m := ir.Member{Name: l.memberName(p.to, i), Offset: at.fixed}
		for l.spend(16); at.to.elem != nil; at = l.part(at, 0) {
			l.spend(1)
			m.Shape, m.Strides = append(m.Shape, int64(at.to.count)), append(m.Strides, l.stride(&at))
		}
		switch m.Type = at.to.String(); at.to.kind {
		case structure:
			m.Type, m.Members = "struct", l.members(at)
		case address:
			m.Type = "address"
		}
		all = append(all, m)
	}
	return all
}

type memberOf struct {
	structure spirv.ID
	index     int
}
