package ir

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
)

// A Resource is a variable that the host fills. Several may have one binding.
type Resource struct {
	Binding
	Kind, Name, Block   string
	Count               int
	ReadOnly, WriteOnly bool
	Size                int64
	Members             []Member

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
