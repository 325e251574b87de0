package model

import (
	"math"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
)

// Matrix reads the elements and scales of t into memory. All but the last dimension make the rows.
func (t *Tensor) Matrix() (*block.Matrix, error) {
	switch {
	case t.Refusal != nil:
		return nil, t.Refusal
	case t.Scaled == nil && t.IsQuantized():
		return nil, t.Errorf("is %s, which is no scheme that a matrix can hold", t.DType())
	case t.Scaled == nil:
		return nil, t.Errorf("is %s, and has no scales", t.DType())
	case t.Scaled.InputFactors != nil:
		return nil, t.Errorf("its columns have a further scale, %s, which a matrix cannot hold", quote(t.Scaled.InputFactors.Name))
	case t.Len() > math.MaxInt/8:
		return nil, t.Errorf("%d elements are too many for a matrix", t.Len())
	}
	s, shape := t.Scaled, t.ShapeInFile()
	last := max(len(shape)-1, 0)
	rows, cols := container.Product(shape[:last]), container.Product(shape[last:])
	m := &block.Matrix{Rows: int(rows), Cols: int(cols)}
	switch g := s.Grid; {
	case s.Scheme == block.FP8Tensor:
	case s.Global != nil && s.Global.Len() > 1:
		return nil, t.Errorf("its matrices have a global scale each, so they do not join into one")
	case s.Scheme == block.FP8Channel && !s.ByColumn:
		m.Block.Rows = int(max(g.Cols/max(cols, 1), 1)) // more than one if each expert has a scale
	case g.Rows != rows && g.Rows <= g.Block.Rows:
		m.Block = block.Shape{Rows: int(g.Rows), Cols: int(g.Block.Cols)}
	case g.Rows != rows:
		return nil, t.Errorf("its matrices end in partial blocks, so they do not join into one")
	default:
		m.Block = block.Shape{Rows: int(g.Block.Rows), Cols: int(g.Block.Cols)}
	}
	var err error
	if m.Global, err = s.globalScaleOf(0); err != nil {
		return nil, err
	}
	if m.Elements, err = t.codes().array(new([]byte), s.ElementFormat, 0, m.Rows*m.Cols); err != nil {
		return nil, err
	}
	if s.splitsBytes() {
		m.Elements = widened(m.Elements, new(scratch))
	}
	if err := t.readScales(m, new([]byte), 0, int(s.Scales.Len())); err != nil {
		return nil, err
	}
	return m, nil
}
