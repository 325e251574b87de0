package block

import (
	"errors"
	"fmt"
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Matrix is a quantized matrix. The value at row r and column c is
//
//	Elements[r*Cols + c] × Scales[r/Block.Rows][c/Block.Cols]
//
// where the scale is first multiplied or divided by any global scale.
// Each operation is rounded to float32. Blocks at the bottom and right edges may be partial.
//
// A caller may fill one in around existing bytes, and should then call [Matrix.Validate].
// Like its arrays, a Matrix is a view: copies of it share their elements.
type Matrix struct {
	Rows, Cols int
	Block      Shape
	Elements   narrow.Array // row by row, in any format of at most 8 bits
	Scales     narrow.Array // row by row, in the shape of Block.Grid, in any format of 8 to 32 bits
	Global     Global

	partial     bool // it is a band, and lacks some rows of the whole
	splitsBlock bool // it is a band, and shares a block of a fixed height with rows outside it
}

var errNilMatrix = errors.New("the matrix is nil")

// Global is a scale for a whole matrix, which is applied to the scale of each block.
// The zero Global is none.
type Global struct {
	Op    GlobalOp
	Scale float32
}

// GlobalOp says what a global scale does.
type GlobalOp uint8

// Writers of NVFP4 disagree, and the results differ in the last bit.
const (
	GlobalNone     GlobalOp = iota
	GlobalMultiply          // ModelOpt's weight_scale_2
	GlobalDivide            // compressed-tensors' weight_global_scale
)

// globalUnset marks a matrix whose scheme has a global scale that nobody has given yet.
// To read that as none would make every value wrong by the same factor.
const globalUnset GlobalOp = math.MaxUint8

func (g Global) apply(scale float32) float32 {
	switch g.Op {
	case GlobalMultiply:
		scale *= g.Scale
	case GlobalDivide:
		scale /= g.Scale
	case GlobalNone:
		return scale
	}
	if scale != scale {
		return float32(math.NaN()) // CPUs differ in the sign of the NaNs they make
	}
	return scale
}

// MatrixOf returns a view of bytes that are laid out as s has them. The slices may be
// longer than [Scheme.Size] says.
//
// If [Scheme.HasGlobalScale], the matrix is not valid until the caller or [QuantizeInto] sets Global.
// For bytes that have no global scale, as in GGUF's NVFP4, set it to the zero Global.
func MatrixOf(elements, scales []byte, rows, cols int, s Scheme, o Options) (*Matrix, error) {
	m, err := matrixOf(elements, scales, rows, cols, s, o)
	if err != nil {
		return nil, err
	}
	return &m, nil
}

func matrixOf(elements, scales []byte, rows, cols int, s Scheme, o Options) (Matrix, error) {
	if err := s.check(rows, cols, o); err != nil {
		return Matrix{}, err
	}
	elementBytes, scaleBytes := s.Size(int64(rows), int64(cols), o)
	if int64(len(elements)) < elementBytes || int64(len(scales)) < scaleBytes {
		return Matrix{}, fmt.Errorf("%d×%d in %v takes %d bytes of elements and %d of scales, but there are %d and %d",
			rows, cols, s, elementBytes, scaleBytes, len(elements), len(scales))
	}
	m := Matrix{Rows: rows, Cols: cols, Block: s.Block()}
	if s.HasGlobalScale() && rows*cols > 0 {
		m.Global.Op = globalUnset
	}
	down, across := m.grid()
	m.Elements = narrow.ArrayOf(s.ElementFormat(), elements, rows*cols)
	m.Scales = narrow.ArrayOf(s.ScaleFormat(o), scales, down*across)
	return m, nil
}

// Reset gives m a new shape and scheme, ready for [QuantizeInto]. It reuses m's memory,
// up to the capacity of its arrays' bytes, and allocates only if that is too little.
// The zero Matrix may be reset. The values that m then holds are unspecified, and Global is as [MatrixOf] leaves it.
//
// It is an error to need more than 1 TiB of new memory (1 GiB on a 32-bit system), or on Linux
// more than the machine's memory and swap. After an error, m is as it was.
func (m *Matrix) Reset(rows, cols int, s Scheme, o Options) error {
	if m == nil {
		return errNilMatrix
	}
	if err := s.check(rows, cols, o); err != nil {
		return err
	}
	elementBytes, scaleBytes := s.Size(int64(rows), int64(cols), o)
	elements, scales := reuse(m.Elements.Bytes(), elementBytes), reuse(m.Scales.Bytes(), scaleBytes)
	if overlap.Of(elements).Touches(overlap.Of(scales)) {
		scales = nil // the two were cut from one buffer, and one has grown into the other
	}
	need := uint64(elementBytes) + uint64(scaleBytes) - uint64(len(elements)) - uint64(len(scales)) // may be past int64
	if need > memoryLimit() {
		return fmt.Errorf("%d×%d in %v needs %d bytes of memory, and the limit is %d", rows, cols, s, need, memoryLimit())
	}
	if elements == nil {
		elements = make([]byte, elementBytes)
	}
	if scales == nil {
		scales = make([]byte, scaleBytes)
	}
	fresh, err := matrixOf(elements, scales, rows, cols, s, o)
	if err == nil {
		*m = fresh
	}
	return err
}

// maxAllocation bounds what Reset asks for, because a program cannot recover from an allocation that fails.
const maxAllocation = min(1<<40, math.MaxInt/2+1)

// reuse returns b at the given size, or nil if it has no room for that.
func reuse(b []byte, size int64) []byte {
	if int64(cap(b)) < size {
		return nil
	}
	return b[:size]
}

func (s Scheme) check(rows, cols int, o Options) error {
	if err := o.Validate(s); err != nil {
		return err
	}
	if err := checkShape(rows, cols); err != nil {
		return err
	}
	if !s.Fits(int64(cols)) {
		return fmt.Errorf("%v needs rows of a multiple of %d elements, not %d", s, s.Block().Cols, cols)
	}
	return nil
}

// checkShape leaves room to count the bytes of four-byte scales for every element.
func checkShape(rows, cols int) error {
	if rows < 0 || cols < 0 || max(rows, 1) > math.MaxInt/4/max(cols, 1) {
		return fmt.Errorf("a matrix cannot be %d×%d", rows, cols)
	}
	return nil
}

// Scheme returns the scheme whose element format, scale format and block shape m has, or zero if there is none.
func (m *Matrix) Scheme() Scheme {
	o := Options{ScaleFormat: m.Scales.Format()}
	for s := FP8Tensor; int(s) < len(recipes); s++ {
		if s.Block() == m.Block && s.ElementFormat() == m.Elements.Format() && s.ScaleFormat(o) == o.ScaleFormat {
			return s
		}
	}
	return 0
}

// Validate reports whether the shape, formats and lengths of m agree, and whether its Global is complete.
// It reads neither elements nor scales; see [Matrix.CheckScales].
func (m *Matrix) Validate() error {
	if err := m.validateArrays(); err != nil {
		return err
	}
	switch g := m.Global; {
	case g.Op == globalUnset:
		return errors.New("the global scale is not set; assign Matrix.Global, or the zero Global if there is none")
	case g.Op > GlobalDivide:
		return fmt.Errorf("unknown operation %d for the global scale", g.Op)
	case g.Op == GlobalNone && g.Scale != 0 && g.Scale != 1:
		return fmt.Errorf("the global scale %g has no operation; want GlobalMultiply or GlobalDivide", g.Scale)
	}
	return nil
}

func (m *Matrix) validateArrays() error {
	if m == nil {
		return errNilMatrix
	}
	if err := checkShape(m.Rows, m.Cols); err != nil {
		return err
	}
	element, scale := m.Elements.Format(), m.Scales.Format()
	switch {
	case m.Block.Rows < 0 || m.Block.Cols < 0:
		return fmt.Errorf("a block cannot be %d×%d", m.Block.Rows, m.Block.Cols)
	case element == narrow.Format{} || element.Width() > 8:
		return fmt.Errorf("the elements are %s; want a format of at most 8 bits", element.String())
	case scale == narrow.Format{} || scale.StorageWidth() < 8 || scale.StorageWidth() > 32:
		return fmt.Errorf("the scales are %s; want a format of 8 to 32 bits", scale.String())
	case m.Cols%8*element.StorageWidth()%8 != 0 || m.Block.Cols%8*element.StorageWidth()%8 != 0:
		return fmt.Errorf("rows of %d and blocks of %d elements of %s do not both fill whole bytes",
			m.Cols, m.Block.Cols, element.String())
	case m.Elements.Len() != m.Rows*m.Cols:
		return fmt.Errorf("%d×%d takes %d elements, but there are %d", m.Rows, m.Cols, m.Rows*m.Cols, m.Elements.Len())
	}
	if down, across := m.grid(); m.Scales.Len() != down*across {
		height, width := m.blockSize()
		return fmt.Errorf("%d×%d in blocks of %d×%d takes %d×%d scales, but there are %d",
			m.Rows, m.Cols, height, width, down, across, m.Scales.Len())
	}
	return nil
}

func (m *Matrix) mustBeValid() {
	if err := m.Validate(); err != nil {
		panic("block: " + err.Error())
	}
}

// touches reports whether the elements or the scales share memory with s.
func (m *Matrix) touches(s overlap.Span) bool {
	return s.Touches(overlap.Of(m.Elements.Bytes())) || s.Touches(overlap.Of(m.Scales.Bytes()))
}

func (m *Matrix) grid() (down, across int) {
	rows, cols := m.Block.Grid(int64(m.Rows), int64(m.Cols))
	return int(rows), int(cols)
}

// blockSize is the shape of a block, with no zeros.
func (m *Matrix) blockSize() (height, width int) {
	height, width = m.Block.Rows, m.Block.Cols
	if height == 0 {
		height = max(m.Rows, 1)
	}
	if width == 0 {
		width = max(m.Cols, 1)
	}
	return height, width
}

// Band returns a view of rows i to j-1.
// It panics unless row i starts a block, or all those rows lie in one block.
func (m *Matrix) Band(i, j int) *Matrix {
	return new(m.band(i, j)) // inlined, this need not allocate
}

func (m *Matrix) band(i, j int) Matrix {
	height, _ := m.blockSize()
	if i < 0 || j < i || j > m.Rows || i%height != 0 && i%height+j-i > height {
		panic(fmt.Sprintf("block: rows [%d:%d] are no band of %d rows in blocks of %d", i, j, m.Rows, height))
	}
	band := *m
	band.Rows = j - i
	band.partial = m.partial || band.Rows < m.Rows
	band.Elements = m.Elements.Slice(i*m.Cols, j*m.Cols)
	if m.Block.Rows != 0 {
		band.splitsBlock = m.splitsBlock && j == m.Rows || i%height != 0 || j%height != 0 && j < m.Rows
		down, across := band.grid()
		band.Scales = m.Scales.Slice(i/height*across, (i/height+down)*across)
	}
	return band
}

func (m *Matrix) elementFormat() soft.Format { return soft.Format(m.Elements.Format()) }
func (m *Matrix) scaleFormat() soft.Format   { return soft.Format(m.Scales.Format()) }
