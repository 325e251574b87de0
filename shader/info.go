package shader

import (
	"fmt"
	"iter"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/gpu/vm/lower"
)

// Info is what a module takes from its host.
type Info struct {
	Entries   []Entry    `json:"entry_points"`
	Resources []Resource `json:"bindings"` // in the order of their bindings; several may view one buffer
	Push      []Member   `json:"push_constants"`
	Constants []Constant `json:"spec_constants"`
}

// An Entry is a compute entry point.
type Entry struct {
	Name          string `json:"name"`
	WorkgroupSize [3]int `json:"workgroup_size"`
}

// A Resource is a variable that has a binding.
type Resource struct {
	Set     uint32 `json:"set"`
	Binding uint32 `json:"binding"`
	Kind    string `json:"kind"`  // storage, uniform, image or texture
	Name    string `json:"name"`  // of the variable, if it has one
	Block   string `json:"block"` // the name of its block
	Count   int    `json:"count"` // of an array of buffers; 1 for no array, and 0 if the host decides

	ReadOnly  bool `json:"readonly"`
	WriteOnly bool `json:"writeonly"`

	Size    int64    `json:"size"` // in bytes; 0 if the block ends in an array of no fixed length
	Members []Member `json:"members"`
	Image   *Image   `json:"image,omitempty"`
}

// An Image is what a shader says of a storage image or a texture.
type Image struct {
	Dimensions int    `json:"dimensions"` // 1 to 3, or 0 for a kind that is not supported
	Arrayed    bool   `json:"arrayed"`
	Format     string `json:"format"` // such as rgba16f; "" if the tensor decides
	Type       string `json:"type"`   // of a tensor in that format, or else of what the shader reads
}

// A Member is part of a block or a structure. Arrays, matrices and vectors all are dimensions of its shape, outermost
// first, so vec4 x[] has the type f32, the shape [0 4] and the strides [16 4].
type Member struct {
	Name    string   `json:"name"`   // _m0, _m1 and so on, if the module has no names
	Type    string   `json:"type"`   // a float format, i8 to i64, u8 to u64, address or struct
	Offset  int64    `json:"offset"` // in bytes, as the strides are
	Shape   []int64  `json:"shape,omitempty"`
	Strides []int64  `json:"strides,omitempty"`
	Members []Member `json:"members,omitempty"` // of a struct
}

// A Constant is a specialization constant.
type Constant struct {
	ID    uint32 `json:"id"`
	Name  string `json:"name"`
	Type  string `json:"type"`
	Value string `json:"value"` // the default, unless the options have set it
}

// Describe returns the interface of a module, without loading its code. It ignores Options.Entry.
func Describe(spv []byte, o Options) (Info, error) {
	module, err := spirv.Parse(spv)
	if err != nil {
		return Info{}, moduleError(err)
	}
	described, err := lower.Describe(module, o.lowered())
	return infoOf(described), moduleError(err)
}

// Info returns the interface of the program's module.
func (p *Program) Info() Info { return infoOf(vm.Of(p).Interface) }

func infoOf(described ir.Interface) Info {
	info := Info{[]Entry{}, []Resource{}, []Member{}, []Constant{}}
	for _, e := range described.Entries {
		info.Entries = append(info.Entries, Entry(e))
	}
	for _, r := range described.Resources {
		if r.Kind == ir.PushBlock {
			info.Push = append(info.Push, membersOf(r.Members)...)
			continue
		}
		var image *Image
		if r.Image != nil {
			image = new(Image(*r.Image))
		}
		info.Resources = append(info.Resources, Resource{Set: r.Set, Binding: r.Binding.Binding, Kind: r.Kind, Name: r.Name, Block: r.Block,
			Count: r.Count, ReadOnly: r.ReadOnly, WriteOnly: r.WriteOnly, Size: r.Size, Members: membersOf(r.Members), Image: image})
	}
	for _, c := range described.Constants {
		info.Constants = append(info.Constants, Constant(c))
	}
	return info
}

func membersOf(members []ir.Member) (all []Member) {
	for _, m := range members {
		all = append(all, Member{m.Name, m.Type, m.Offset, slices.Clone(m.Shape), slices.Clone(m.Strides), membersOf(m.Members)})
	}
	return all
}

// scalars yields the scalars of a member in order, each with its whole name and offset. An array of no fixed length has none.
func scalars(m ir.Member) iter.Seq[ir.Member] {
	return func(yield func(ir.Member) bool) { eachScalar(m, yield) }
}

func eachScalar(m ir.Member, yield func(ir.Member) bool) bool {
	switch {
	case !hasScalars(m):
	case len(m.Shape) > 0:
		for i := range m.Shape[0] {
			if !eachScalar(elementOf(m, i), yield) {
				return false
			}
		}
	case m.Type == "struct":
		for _, field := range m.Members {
			if !eachScalar(fieldOf(m, field), yield) {
				return false
			}
		}
	default:
		return yield(m)
	}
	return true
}

func hasScalars(m ir.Member) bool {
	return !slices.Contains(m.Shape, 0) && (m.Type != "struct" || slices.ContainsFunc(m.Members, hasScalars))
}

func elementOf(array ir.Member, i int64) ir.Member {
	return ir.Member{Name: fmt.Sprintf("%s[%d]", array.Name, i), Type: array.Type, Offset: array.Offset + i*array.Strides[0],
		Shape: array.Shape[1:], Strides: array.Strides[1:], Members: array.Members}
}

func fieldOf(structure, field ir.Member) ir.Member {
	if field.Offset += structure.Offset; structure.Name != "" {
		field.Name = structure.Name + "." + field.Name
	}
	return field
}

// wholeOf returns a block as one member.
func wholeOf(block ir.Resource) ir.Member { return ir.Member{Type: "struct", Members: block.Members} }
