package tensorfile

import (
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
)

// A Tensor describes an array in a file.
type Tensor struct {
	Name string

	// Format is the zero Format for a tensor that is not floating-point,
	// and f32 for one that is scaled.
	Format narrow.Format

	// DType is the format's full name, or one of bool, i8, u8, i16, u16, i32,
	// u32, i64, u64, c64 and c128. For a scaled tensor it is the scheme, such as
	// nvfp4, or a type that is only read, such as q4_k or int4-g128. One that cannot
	// be decoded may have a type of GGUF, such as iq2_s. [Create] ignores it when Format is set.
	DType string

	// Shape lists the dimensions, outermost first. A scalar has none.
	Shape []int64
}

// Len returns the number of elements.
func (t Tensor) Len() int64 { return model.Header(t).Len() }

// Size returns the number of canonical bytes, which is 0 for a type of GGUF that cannot be decoded.
func (t Tensor) Size() int64 { return model.Header(t).Size() }

// IsFloat reports whether the elements are floating-point numbers, as those of a scaled tensor are.
func (t Tensor) IsFloat() bool { return model.Header(t).IsFloat() }

// headersOf returns a copy that shares no memory with the caller's.
func headersOf(tensors []Tensor) []model.Header {
	headers := make([]model.Header, len(tensors))
	for i, t := range tensors {
		headers[i] = model.Header(t)
		headers[i].Shape = slices.Clone(t.Shape)
	}
	return headers
}
