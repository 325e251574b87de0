package model

import (
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
)

// A Tensor is a plain tensor, an activation scale, a quantized tensor, or one stored part of one that is refused.
type Tensor struct {
	Name  string
	Shape []int64
	Decoder

	// Stored is the tensor itself or, if it is quantized, its elements. Its Shard is the tensor's home.
	Stored *Stored
	// Layout names the convention by which a quantized tensor is stored. It is "" for any other.
	Layout string
	// Companions are the activation scales and markers of a quantized tensor's layer. They stay or go with it.
	Companions []*Stored
	// Scaled is nil unless the values are elements times scales.
	Scaled *Scaled
	// Refusal says why the stored bytes are not the values and cannot be decoded, or is nil.
	Refusal *Fault
}

// A Decoder knows what the stored parts of a tensor mean. There is one for each way of storing values.
type Decoder interface {
	// DType names the scheme of a quantized tensor, and the stored type of any other.
	DType() string
	// Format returns the format that holds the values exactly, or the zero Format if they are not floating-point.
	Format() narrow.Format
	// Parts returns the stored tensors that hold the values.
	Parts() []*Stored
	// Decode sets dst, an array of f16, bf16, f32 or f64, to the values from the given element on, in C order.
	// It takes any range within the tensor, in fixed memory, and is safe for concurrent use. Most callers want [Read].
	Decode(dst narrow.Array, start int64) error
}

// IsQuantized reports whether t is stored as codes that can be decoded.
func (t *Tensor) IsQuantized() bool { return t.Layout != "" }

// IsFloat reports whether the values are floating-point numbers, as those of a quantized tensor are.
func (t *Tensor) IsFloat() bool { return t.Format() != narrow.Format{} }

// Len returns the number of elements.
func (t *Tensor) Len() int64 { return container.Product(t.Shape) }

// Header describes the values of t. The shape is shared.
func (t *Tensor) Header() Header { return Header{t.Name, t.Format(), t.DType(), t.Shape} }

// StoredSize returns the bytes of all the Parts.
func (t *Tensor) StoredSize() (size int64) {
	for _, part := range t.Parts() {
		size += part.Bytes
	}
	return size
}

// InInput returns the type and the size that t has on the disk. For a tensor of a view, those are not its own.
func (t *Tensor) InInput() (dtype string, size int64) {
	g := t.model().GGUF
	if g == nil || g.Origins[t.Name] == nil {
		return t.DType(), t.StoredSize()
	}
	var length int64
	for _, name := range g.Origins[t.Name] {
		origin := g.Directory.Tensor(name)
		dtype, size, length = origin.DType(), size+origin.StoredSize(), length+origin.Len()
	}
	return dtype, size / (length / t.Len()) // it may be half of a stack
}

// ShapeInFile returns the Shape, unless t is a tensor of GGUF that is folded into other rows.
func (t *Tensor) ShapeInFile() []int64 {
	if g := t.model().GGUF; g != nil && g.Folded[t.Name] != nil {
		return g.Folded[t.Name]
	}
	return t.Shape
}

func (t *Tensor) model() *Model { return t.Stored.Shard.model }

// Errorf returns an error that names the model and the tensor.
func (t *Tensor) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: tensor %s: %s", t.model().Path, quote(t.Name), fmt.Sprintf(format, args...))
}
