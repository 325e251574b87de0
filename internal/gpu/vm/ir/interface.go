package ir

import "slices"

// An Interface is what a module takes from its host. Package shader documents the fields.
type Interface struct {
	Entries   []Entry
	Resources []Resource
	Constants []Constant
}

// An Entry is a compute entry point.
type Entry struct {
	Name          string
	WorkgroupSize [3]int
}

// The kinds of resource.
const (
	StorageBlock = "storage"
	UniformBlock = "uniform"
	PushBlock    = "push"
	StorageImage = "image"
	Texture      = "texture"
)

// A Resource is a variable that the host fills. Several may have one binding.
type Resource struct {
	Binding
	Kind, Name, Block   string
	Count               int
	ReadOnly, WriteOnly bool
	Size                int64
	Members             []Member
	Image               *Image

	Used bool // by the entry point, once that is specialized
}

// A Member is a strided array of scalars or of structures.
type Member struct {
	Name, Type     string
	Offset         int64
	Shape, Strides []int64
	Members        []Member
}

// A Constant is a specialization constant.
type Constant struct {
	ID                uint32
	Name, Type, Value string
}

// An Image is what a shader says of one.
type Image struct {
	Dimensions   int
	Arrayed      bool
	Format, Type string
}

// A Tensor is what is bound to an image.
type Tensor struct {
	DType string
	Shape []int64
	Bytes int64
}

// Equal reports whether one program serves for both.
func (t Tensor) Equal(u Tensor) bool {
	return t.DType == u.DType && t.Bytes == u.Bytes && slices.Equal(t.Shape, u.Shape)
}
