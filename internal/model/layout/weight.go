package layout

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/numeric/ggml"
)

// A Matrix is what a scheme quantizes: a tensor, or one expert of a stack. Its rows are a layer's outputs,
// and blocks run along them, however the tensor is stored.
type Matrix struct {
	Name       string // of the tensor that it becomes; the experts of a stack that is not split share one
	Rows, Cols int64
	Tensor     *model.Tensor
	Strides          // that find it in the Tensor
	Slot       int64 // how many matrices come before it under its Name
}

// Strides place row r and column c at index First + r*RowStep + c*ColStep of a tensor.
type Strides struct{ First, RowStep, ColStep int64 }

// Index returns the place of an element in the tensor.
func (s Strides) Index(row, col int64) int64 { return s.First + row*s.RowStep + col*s.ColStep }

// IsTransposed reports whether the rows lie across those of the tensor.
func (s Strides) IsTransposed() bool { return s.ColStep != 1 }

// A Tile is a rectangle of a matrix that can be quantized alone.
type Tile struct {
	Top, Left  int64
	Rows, Cols int
}

// Len returns the number of elements.
func (t Tile) Len() int { return t.Rows * t.Cols }

// A Weight is a matrix with all that decides its bytes in a layout.
type Weight struct {
	Matrix
	Scheme      block.Scheme
	Codec       *ggml.Codec   // takes the place of Scheme for one of the integer types of GGUF
	ValueFormat narrow.Format // in which loaders hold its values when they are dense
	ScaleFormat narrow.Format
	// HasInputScale is set if its last part is a scale for the inputs of its layer.
	HasInputScale bool
}

// NewWeight returns how the layout stores a matrix in a scheme.
func (l *Layout) NewWeight(m Matrix, s block.Scheme, valueFormat narrow.Format) Weight {
	var o block.Options
	if l.ScalesInValueFormat && valueFormat.Width() <= 32 {
		o.ScaleFormat = valueFormat
	}
	return Weight{Matrix: m, Scheme: s, ValueFormat: valueFormat, ScaleFormat: s.ScaleFormat(o)}
}

// TypeName returns the name of the scheme or the codec.
func (w *Weight) TypeName() string {
	if w.Codec != nil {
		return w.Codec.String()
	}
	return w.Scheme.String()
}

// Size returns the bytes of the elements and of the scales in so many rows and columns of the weight.
func (w *Weight) Size(rows, cols int64) (elements, scales int64) {
	if w.Codec != nil {
		return w.Codec.Size(rows * cols), 0
	}
	return w.Scheme.Size(rows, cols, block.Options{ScaleFormat: w.ScaleFormat})
}

// An Arrangement says how a tensor divides into matrices.
type Arrangement struct {
	kind     arrangementKind
	stacking family.Stacking
}

type arrangementKind uint8

const (
	byRows arrangementKind = iota
	byColumns
	byFilters
	byExperts
	bySplitExperts
	byFoldedRows
)

// The arrangements of a tensor that is one matrix.
var (
	ByRows    = Arrangement{kind: byRows}    // blocks run along the last dimension, and all the others make the rows
	ByColumns = Arrangement{kind: byColumns} // it is stored as [inputs, outputs]
	ByFilters = Arrangement{kind: byFilters} // the first dimension makes the rows, as in a convolution
)

// ByRowsInFile returns ByRows, unless t is a tensor of GGUF that is folded into other rows.
func ByRowsInFile(t *model.Tensor) Arrangement {
	if slices.Equal(t.Shape, t.ShapeInFile()) {
		return ByRows
	}
	return Arrangement{kind: byFoldedRows}
}

// ByExperts returns the arrangement of a stack with a matrix for each expert. With split, they take the names that
// they have in a model without stacks, and the two halves of gate_up_proj come apart.
func ByExperts(s family.Stacking, split bool) Arrangement {
	if split {
		return Arrangement{bySplitExperts, s}
	}
	return Arrangement{byExperts, s}
}

func (a Arrangement) String() string {
	name := [...]string{"rows", "columns", "filters", "experts", "split experts", "folded rows"}[a.kind]
	if a.stacking != family.UnknownStacking {
		name += fmt.Sprint(" ", a.stacking)
	}
	return name
}

// Count returns the number of matrices in t, which all have one shape.
func (a Arrangement) Count(t *model.Tensor) int {
	switch a.kind {
	case bySplitExperts:
		return family.MembersPerExpert(t.Name) * int(t.Shape[0])
	case byExperts:
		return int(t.Shape[0])
	}
	return 1
}

// Matrix returns the i'th matrix of t, which must not be empty.
func (a Arrangement) Matrix(t *model.Tensor, i int) Matrix {
	m := Matrix{Name: t.Name, Tensor: t}
	switch a.kind {
	case byRows:
		m.Cols = t.Shape[len(t.Shape)-1]
	case byFoldedRows:
		shape := t.ShapeInFile()
		m.Cols = container.Product(shape[max(len(shape)-1, 0):])
	case byFilters:
		m.Cols = t.Len() / t.Shape[0]
	case byColumns:
		m.Rows, m.Cols, m.Strides = t.Shape[1], t.Shape[0], Strides{0, 1, t.Shape[1]}
		return m
	default:
		return a.expert(t, int64(i))
	}
	m.Rows, m.Strides = t.Len()/m.Cols, Strides{0, m.Cols, 1}
	return m
}

func (a Arrangement) expert(t *model.Tensor, i int64) Matrix {
	m := Matrix{Name: t.Name, Rows: t.Shape[2], Cols: t.Shape[1], Tensor: t, Strides: Strides{0, 1, t.Shape[2]}}
	if !a.stacking.IsTransposed() {
		m.Rows, m.Cols, m.Strides = t.Shape[1], t.Shape[2], Strides{0, t.Shape[2], 1}
	}
	size := m.Rows * m.Cols
	if a.kind == byExperts {
		m.First, m.Slot = i*size, i
		return m
	}
	members := int64(family.MembersPerExpert(t.Name))
	expert, member := i/members, i%members
	m.Name = a.stacking.Member(t.Name, int(expert), int(member)) + ".weight"
	m.First, m.Rows = expert*size, m.Rows/members
	if a.stacking == family.Interleaved {
		m.First, m.RowStep = m.Index(member, 0), members
	} else {
		m.First = m.Index(member*m.Rows, 0)
	}
	return m
}
