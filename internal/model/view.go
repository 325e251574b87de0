package model

import (
	"slices"

	"github.com/narrowfloat/narrow"
)

// AsStored returns a tensor whose values are those stored for t, so that [Read] neither scales nor refuses them.
// For a scaled tensor these are its elements, in the order of [Tensor.Untransposed].
func (t *Tensor) AsStored() *Tensor {
	if t.Scaled == nil {
		return NewPlain(t.Stored)
	}
	return view(t.codes(), t.Scaled.ElementFormat, t.Untransposed().Shape)
}

// Scales returns a tensor of the scales of t, which must be scaled. The global scale is not applied to them.
func (t *Tensor) Scales() *Tensor {
	return view(t.Scaled.Scales, t.Scaled.ScaleFormat, t.Scaled.Scales.Shape)
}

// Components returns a complex tensor as a real one, with a last dimension for the two parts. For any other it returns nil.
func (t *Tensor) Components() *Tensor {
	f, isComplex := map[string]narrow.Format{"c64": f32, "c128": f64}[t.Stored.DType]
	if !isComplex {
		return nil
	}
	return view(t.Stored, f, append(slices.Clone(t.Shape), 2))
}

func view(s *Stored, f narrow.Format, shape []int64) *Tensor {
	plain := *s
	plain.Format, plain.Shape = f, shape
	return NewPlain(&plain)
}

// Untransposed returns t with its dimensions in the stored order, in which blocks run along the rows.
func (t *Tensor) Untransposed() *Tensor {
	if t.Scaled == nil || !t.Scaled.Transposed {
		return t
	}
	scaled := *t.Scaled
	scaled.Transposed = false
	return NewScaled(t.Name, []int64{t.Shape[0], t.Shape[2], t.Shape[1]}, t.Layout, t.Stored, &scaled)
}

// IndexOfStored returns the index in t of the element that has the given index in [Tensor.Untransposed].
func (t *Tensor) IndexOfStored(index int64) int64 {
	if t.Scaled == nil || !t.Scaled.Transposed {
		return index
	}
	rows, cols := t.Shape[2], t.Shape[1]
	matrix, row, col := index/cols/rows, index/cols%rows, index%cols
	return (matrix*cols+col)*rows + row
}
