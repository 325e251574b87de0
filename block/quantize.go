package block

import (
	"errors"
	"fmt"
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// stretch is how many values are measured and then encoded while they are still in the first-level cache.
const stretch = 8192

// Quantize returns src, a matrix stored row by row, in the given scheme.
//
// A block of zeros stays zero, and every zero keeps its sign where the elements have one.
// A float64 is first rounded to float32. NaN or Inf is a [*NonFiniteError].
// A magnitude that needs a larger scale than f16 has is an error too, where the scales are f16.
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
// After an error about a value of src, the values that m holds are unspecified.
//
// It is an error for any two of src, the elements and the scales to overlap. So is a [Matrix.Band] that
// would spoil the rows outside it: one that splits a block, or lacks o.AbsMax where [Scheme.NeedsAbsMax].
func QuantizeInto[T narrow.Float](m *Matrix, src []T, o Options) error {
	if m == nil {
		return errNilMatrix
	}
	s := m.Scheme()
	if s == 0 {
		return errors.New("no scheme has the formats and block shape of the matrix")
	}
	o.ScaleFormat = m.Scales.Format()
	if err := errors.Join(s.check(m.Rows, m.Cols, o), m.validateArrays(), checkLength(len(src), m.Rows, m.Cols)); err != nil {
		return err
	}
	if err := m.checkWritable(overlap.Of(src)); err != nil {
		return err
	}
	j := job{m: m, src: operandOf(src), options: o, limit: m.limit(), knownFinite: s.NeedsAbsMax() && o.AbsMax == 0}
	if j.knownFinite {
		var err error
		if j.options.AbsMax, err = AbsMax(src); err != nil {
			return firstNonFinite(src, o.Index)
		}
		// Zero is also what AbsMax gives for a whole matrix of zeros.
		if m.partial && j.options.AbsMax != 0 {
			return fmt.Errorf("a band in %v needs the largest magnitude of the whole matrix in Options.AbsMax", s)
		}
	}
	if j.run(s) {
		return nil
	}
	peak, err := AbsMax(src)
	if err != nil {
		return firstNonFinite(src, o.Index)
	}
	if s.NeedsAbsMax() {
		peak = j.options.AbsMax
	}
	return fmt.Errorf("the magnitude %g is too large for %v with f16 scales, which holds up to %.0f", peak, s, math.Float32frombits(j.limit-1))
}

// checkWritable returns an error if quantizing src into m would overwrite something that is still needed.
func (m *Matrix) checkWritable(src overlap.Span) error {
	switch {
	case m.touches(src):
		return errors.New("the values overlap the matrix that they are to be quantized into")
	case overlap.Of(m.Elements.Bytes()).Touches(overlap.Of(m.Scales.Bytes())):
		return errors.New("the elements of the matrix overlap its scales")
	case m.splitsBlock && m.Rows > 0:
		return fmt.Errorf("the band shares its scales with other rows; it must hold whole blocks of %d rows", m.Block.Rows)
	}
	return nil
}

// limit returns the bits, as a float32, of the least magnitude that m cannot hold.
// Only f16 scales run out before float32 does.
func (m *Matrix) limit() uint32 {
	if m.scaleFormat() != soft.F16 {
		return infinity
	}
	return math.Float32bits(float32(soft.F16.Max()*m.elementFormat().Max())) + 1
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

// A job is one call of QuantizeInto. Its methods report whether all the magnitudes were below the limit.
type job struct {
	m         *Matrix
	src       simd.Operand
	options   Options
	quantizer simd.Quantizer
	limit     uint32

	knownFinite bool // the search for the largest value has seen them all
}

func (j *job) run(s Scheme) bool {
	j.m.Global = Global{}
	j.quantizer = simd.Quantizer{
		Codec:  simd.CodecOf(j.m.elementFormat()),
		Divide: true,
		Mode:   soft.Mode{Rounding: soft.Rounding(j.options.Rounding), Seed: j.options.Seed},
		Stream: simd.Streams(len(j.m.Elements.Bytes())),
	}
	if j.quantizer.Stream {
		defer simd.Active.Fence()
	}
	switch s {
	case FP8Tensor:
		return j.fp8Tensor()
	case FP8Channel:
		return j.fp8Rows()
	case FP8Block:
		return j.fp8Tiles()
	case Int4:
		return j.int4()
	default:
		return j.shortBlocks(s.recipe().family)
	}
}

// seek returns the elements from index i on, and makes the quantizer ready for them.
// It will fetch the values that lie ahead of them by the given count.
func (j *job) seek(i, ahead int) []byte {
	j.quantizer.Mode.Index = uint64(j.options.Index) + uint64(i)
	j.quantizer.Ahead = ahead * (j.src.Format.StorageWidth() / 8)
	return j.m.Elements.Bytes()[j.m.Elements.Format().Size(int64(i)):]
}

// ceiling is the format in which the quantized values must stay finite:
// a model is usually decoded to the type that it came from.
func (j *job) ceiling() soft.Format {
	if f := j.src.Format; f == soft.F16 || f == soft.BF16 {
		return f
	}
	return soft.F32
}
