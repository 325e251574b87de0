package matmul

import (
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
)

// A Matrix is an input of [Product]: a view of values in one format, or of a quantized matrix.
type Matrix struct {
	rows, cols int
	elements   narrow.Array
	quantized  *block.Matrix // nil if the elements have no scales
}

// Dense returns the matrix whose rows follow one another in values.
func Dense(values narrow.Array, rows, cols int) Matrix {
	return Matrix{rows: rows, cols: cols, elements: values}
}

// Quantized returns the matrix that m holds.
func Quantized(m *block.Matrix) Matrix {
	if m == nil {
		return Matrix{}
	}
	return Matrix{m.Rows, m.Cols, m.Elements, m}
}

func (m Matrix) check(name string) error {
	switch {
	case m.quantized != nil:
		if err := m.quantized.Validate(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	case m.elements.Format() == narrow.Format{}:
		return fmt.Errorf("%s has no format", name)
	case m.rows < 0 || m.cols < 0 || float64(m.rows)*float64(m.cols) != float64(m.elements.Len()):
		return fmt.Errorf("%s has %d elements, so it cannot be %d×%d", name, m.elements.Len(), m.rows, m.cols)
	}
	return nil
}

// valuesOf returns the values of m, with any scales applied.
func valuesOf[T float32 | float64](m Matrix) []T {
	if m.quantized == nil {
		return unpack[T](m.elements)
	}
	values := make([]T, m.elements.Len())
	block.Dequantize(values, m.quantized)
	return values
}

func unpack[T float32 | float64](array narrow.Array) []T {
	values := make([]T, array.Len())
	narrow.Unpack(values, array, narrow.Mode{})
	return values
}
