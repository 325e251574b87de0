package block

import (
	"fmt"
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// NonFiniteError reports the first value that is NaN or Inf, or is a float64 too large for float32.
// No scheme can hold one: it would spoil every value that shares its scale.
type NonFiniteError struct {
	Index int64 // counted row by row
	Value float64
}

func (e *NonFiniteError) Error() string {
	return fmt.Sprintf("the value at index %d is %g, which no scheme can hold", e.Index, e.Value)
}

// ScaleError reports the first scale under which no element has a finite value.
type ScaleError struct {
	Index int // in Matrix.Scales, or -1 for the global scale
	Value float64
}

func (e *ScaleError) Error() string {
	if e.Index < 0 {
		return fmt.Sprintf("the global scale is %g", e.Value)
	}
	return fmt.Sprintf("the scale at index %d is %g", e.Index, e.Value)
}

// infinity is the bits of a float32 Inf. The bits of magnitudes sort as their values do, with NaN above this.
const infinity = 0x7f800000

// AbsMax returns the largest magnitude in src, rounded to float32, for [Options].
// That of a whole is the largest of those of its parts. The only error is a [*NonFiniteError].
func AbsMax[T narrow.Float](src []T) (float32, error) {
	peak := simd.Active.PeakOf(operandOf(src), len(src))
	if peak >= infinity {
		return 0, firstNonFinite(src, 0)
	}
	return math.Float32frombits(peak), nil
}

// firstNonFinite returns the error for src, which must hold such a value and starts at the given index.
func firstNonFinite[T narrow.Float](src []T, index int64) error {
	i := 0
	for _, step := range [...]int{stretch, 64, 1} {
		for simd.Active.PeakOf(operandOf(src[i:]), min(step, len(src)-i)) < infinity {
			i += step
		}
	}
	return &NonFiniteError{index + int64(i), narrow.Float64(src[i])}
}

// CheckScales returns a [*ScaleError] if the global scale is zero, NaN or Inf, or
// if a block's scale is NaN or Inf once the global scale is applied to it.
// It first returns any error that [Matrix.Validate] finds.
func (m *Matrix) CheckScales() error {
	if err := m.Validate(); err != nil {
		return err
	}
	if g := float64(m.Global.Scale); m.Global.Op != GlobalNone && (g == 0 || math.IsNaN(g) || math.IsInf(g, 0)) {
		return &ScaleError{-1, g}
	}
	var r scaleReader
	r.open(m)
	var buffer [1024]float32
	for i := 0; i < m.Scales.Len(); i += len(buffer) {
		factors := buffer[:min(m.Scales.Len()-i, len(buffer))]
		r.read(factors, i)
		if _, err := AbsMax(factors); err != nil {
			bad := err.(*NonFiniteError) //nolint:errorlint // AbsMax wraps nothing
			return &ScaleError{i + int(bad.Index), bad.Value}
		}
	}
	return nil
}

func operandOf[T narrow.Float](s []T) simd.Operand {
	return simd.Operand{Format: soft.Format(narrow.FormatOf[T]()), Bytes: narrow.Cast[byte](s)}
}
