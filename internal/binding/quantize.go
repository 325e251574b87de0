package binding

import (
	"errors"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
)

// Quantize fills the buffers of dst, and sets its GlobalScale. Of the mode, it takes the rounding and what seeds it.
func Quantize(dst, src *Array, mode narrow.Mode) error {
	m, o, err := dst.matrix("the destination")
	if err != nil {
		return err
	}
	values, err := src.plain("the source")
	if err != nil {
		return err
	}
	if err := sameShape(dst, src); err != nil {
		return err
	}
	switch o.Rounding, o.Seed, o.Index = mode.Rounding, mode.Seed, int64(mode.Index); values.Format() {
	case bf16:
		err = quantizeAs[narrow.BF16](m, values, o)
	case f16:
		err = quantizeAs[narrow.F16](m, values, o)
	case f64:
		err = quantizeAs[float64](m, values, o)
	default:
		err = quantizeAs[float32](m, values, o)
	}
	if bad, ok := errors.AsType[*block.NonFiniteError](err); ok {
		bad.Index -= o.Index // which is only for the random numbers
	}
	dst.GlobalScale = m.Global.Scale
	return err
}

func quantizeAs[T narrow.Float](m *block.Matrix, values run, o block.Options) error {
	return block.QuantizeInto(m, narrow.Cast[T](values.as(narrow.FormatOf[T]()).bytes), o)
}

// Dequantize sets dst to the values of src, each rounded once from float32.
func Dequantize(dst, src *Array) error {
	out, err := dst.plain("the destination")
	if err != nil {
		return err
	}
	m, err := src.readable("the source")
	if err != nil {
		return err
	}
	if err := sameShape(dst, src); err != nil {
		return err
	}
	switch f := out.Format(); {
	case touches(m, out.bytes):
		return errors.New("the destination overlaps the source")
	case f == f32 && out.isAligned():
		block.Dequantize(narrow.Cast[float32](out.bytes), m)
	case f == bf16 && out.isAligned():
		block.Dequantize(narrow.Cast[narrow.BF16](out.bytes), m)
	case f == f16 && out.isAligned():
		block.Dequantize(narrow.Cast[narrow.F16](out.bytes), m)
	default:
		decoded := newRun(f32, out.n)
		block.Dequantize(narrow.Cast[float32](decoded.bytes), m)
		return convertRun(out, decoded, narrow.Mode{}, 0)
	}
	return nil
}

func sameShape(dst, src *Array) error {
	if !slices.Equal(dst.Shape, src.Shape) {
		return fmt.Errorf("the destination has the shape %v, and the source %v", dst.Shape, src.Shape)
	}
	return nil
}
