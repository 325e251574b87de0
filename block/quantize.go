package block

import (
	"errors"
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/simd"
	"github.com/narrowfloat/narrow/internal/soft"
)

// stretch is how many values are measured and then encoded while they are still in the first-level cache.
const stretch = 8192

// Quantize returns src, a matrix stored row by row, in the given scheme.
//
// A block of zeros stays zero, and every zero keeps its sign where the elements have one.
// A float64 is first rounded to float32. NaN or Inf is a [*NonFiniteError].
func Quantize[T narrow.Float](src []T, rows, cols int, s Scheme, o Options) (*Matrix, error) {
	if err := checkLength(len(src), rows, cols); err != nil {
		return nil, err
	}
	m := new(Matrix)
	if err := m.Reset(rows, cols, s, o); err != nil {
		return nil, err
	}
	if err := QuantizeInto(m, src, o); err != nil {
		return nil, err
	}
	return m, nil
}

// QuantizeInto is [Quantize] into the memory of m, and does not allocate. The shape,
// the scheme and the format of the scales are those of m. It sets m.Global.
// After a [*NonFiniteError], the values that m holds are unspecified.
func QuantizeInto[T narrow.Float](m *Matrix, src []T, o Options) error {
	s := m.Scheme()
	if s == 0 {
		return errors.New("no scheme has the formats and block shape of the matrix")
	}
	o.ScaleFormat = m.Scales.Format()
	if err := errors.Join(s.check(m.Rows, m.Cols, o), m.Validate(), checkLength(len(src), m.Rows, m.Cols)); err != nil {
		return err
	}
	j := job{m: m, src: operandOf(src), options: o, knownFinite: s.NeedsAbsMax() && o.AbsMax == 0}
	if j.knownFinite {
		var err error
		if j.options.AbsMax, err = AbsMax(src); err != nil {
			return firstNonFinite(src, o.Index)
		}
	}
	if !j.run(s) {
		return firstNonFinite(src, o.Index)
	}
	return nil
}

func checkLength(n, rows, cols int) error {
	if err := checkShape(rows, cols); err != nil {
		return err
	}
	if n != rows*cols {
		return fmt.Errorf("%d×%d takes %d values, but there are %d", rows, cols, rows*cols, n)
	}
	return nil
}

// A job is one call of QuantizeInto. Its methods report whether all the values were finite.
type job struct {
	m         *Matrix
	src       simd.Operand
	options   Options
	quantizer simd.Quantizer

	knownFinite bool // the search for the largest value has seen them all
}

func (j *job) run(s Scheme) bool {
	j.m.Global = Global{}
	j.quantizer = simd.Quantizer{
		Codec:  simd.CodecOf(j.m.elementFormat()),
		Divide: true,
		Mode:   soft.Mode{Rounding: soft.Rounding(j.options.Rounding), Seed: j.options.Seed},
	}
	switch s {
	case FP8Tensor:
		return j.fp8Tensor()
	case FP8Channel:
		return j.fp8Rows()
	case FP8Block:
		return j.fp8Tiles()
	default:
		return j.shortBlocks(s.recipe().family)
	}
}

// encode writes n elements from index i on. Meanwhile it fetches the values that lie ahead of them by the given count.
func (j *job) encode(i, n int, factors *simd.Factors, ahead int) {
	j.quantizer.Mode.Index = uint64(j.options.Index) + uint64(i)
	j.quantizer.Ahead = ahead * (j.src.Format.StorageWidth() / 8)
	elements := j.m.Elements.Bytes()[j.m.Elements.Format().Size(int64(i)):]
	simd.Active.Quantize(&j.quantizer, elements, j.src.From(i), n, factors)
}

// ceiling is the format in which the quantized values must stay finite:
// a model is usually decoded to the type that it came from.
func (j *job) ceiling() soft.Format {
	if f := j.src.Format; f == soft.F16 || f == soft.BF16 {
		return f
	}
	return soft.F32
}
