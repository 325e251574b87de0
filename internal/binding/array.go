package binding

import (
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// An Array is narrow_array of narrow.h: plain elements in C order or, if Type is a scheme, a quantized matrix
// whose columns are the last dimension and whose rows are all the others.
type Array struct {
	Type, ScaleType string
	Shape           []int64
	Data, Scales    []byte
	GlobalScale     float32
}

// A Layout says what buffers an array needs.
type Layout struct {
	Type, ElementType, ScaleType string // in full; ScaleType is "" unless Type is a scheme
	Size, ScalesSize             int64
	ScaleRows, ScaleCols         int64
}

// Layout reads only the types and the shape.
func (a *Array) Layout() (Layout, error) {
	rows, cols, err := a.dimensions()
	if err != nil {
		return Layout{}, err
	}
	if t, err := parseType(a.Type); err == nil && !a.isQuantized() {
		return Layout{Type: t.String(), ElementType: t.String(), Size: int64(t.Size(rows * cols))}, nil
	}
	s, o, err := a.scheme()
	if err != nil {
		return Layout{}, err
	}
	l := Layout{Type: s.String(), ElementType: s.ElementFormat().String(), ScaleType: s.ScaleFormat(o).String()}
	l.Size, l.ScalesSize = s.Size(int64(rows), int64(cols), o)
	l.ScaleRows, l.ScaleCols = s.Block().Grid(int64(rows), int64(cols))
	if !s.Fits(int64(cols)) {
		_, err = block.MatrixOf(nil, nil, rows, cols, s, o) // for its words
	}
	return l, err
}

func (a *Array) dimensions() (rows, cols int, err error) {
	rows, cols = 1, 1
	room := int64(maxElements)
	for _, size := range a.Shape {
		if size < 0 || size > room {
			return 0, 0, fmt.Errorf("an array cannot have the shape %v", a.Shape)
		}
		rows, cols, room = rows*cols, int(size), room/max(size, 1)
	}
	return rows, cols, nil
}

func (a *Array) isQuantized() bool {
	if _, isPlain := elementTypes()[a.Type]; isPlain && a.Type != block.MXInt8.String() {
		return false // the search below is slow to fail
	}
	t, _ := plan.ParseTarget(a.Type)
	return t.IsScheme()
}

// scheme returns the scheme, with the scale rule that the command would take.
func (a *Array) scheme() (s block.Scheme, o block.Options, err error) {
	target, err := plan.ParseTarget(a.Type)
	if err != nil {
		return s, o, err
	}
	if target.Codec != nil {
		return s, o, fmt.Errorf("%v is only for the tensors of a GGUF model, and not for arrays", target)
	}
	if !target.IsScheme() {
		return s, o, fmt.Errorf("%v has no scales; want a scheme, such as fp8-channel or nvfp4", target)
	}
	recipe, err := plan.Recipe{To: target}.Resolve()
	if o.ScaleRule = recipe.To.Rule; err == nil && a.ScaleType != "" {
		o.ScaleFormat, err = narrow.ParseFormat(a.ScaleType)
	}
	if err == nil {
		err = o.Validate(target.Scheme)
	}
	return target.Scheme, o, err
}

// matrix returns a view of a quantized array. What names it in an error.
func (a *Array) matrix(what string) (*block.Matrix, block.Options, error) {
	s, o, err := a.scheme()
	if err != nil {
		return nil, o, fmt.Errorf("%s: %w", what, err)
	}
	rows, cols, err := a.dimensions()
	if err != nil {
		return nil, o, fmt.Errorf("%s: %w", what, err)
	}
	m, err := block.MatrixOf(a.Data, a.Scales, rows, cols, s, o)
	if err != nil {
		return nil, o, fmt.Errorf("%s: %w", what, err)
	}
	if s.HasGlobalScale() && rows*cols > 0 {
		m.Global = block.Global{Op: block.GlobalDivide, Scale: a.GlobalScale}
	}
	return m, o, nil
}

// readable is matrix for an array whose values are needed. It refuses a global scale that was never set, or would be ignored.
func (a *Array) readable(what string) (*block.Matrix, error) {
	m, _, err := a.matrix(what)
	switch {
	case err != nil:
	case !m.Scheme().HasGlobalScale() && a.GlobalScale != 0 && a.GlobalScale != 1:
		err = fmt.Errorf("%s has the global scale %g, and %v has none", what, a.GlobalScale, m.Scheme())
	case m.Global.Op != block.GlobalNone && !(m.Global.Scale > 0):
		err = fmt.Errorf("%s: %w", what, &block.ScaleError{Index: -1, Value: float64(m.Global.Scale)})
	}
	return m, err
}

// plain returns a view of an array that has no scales.
func (a *Array) plain(what string) (run, error) {
	rows, cols, err := a.dimensions()
	switch {
	case err != nil:
		return run{}, fmt.Errorf("%s: %w", what, err)
	case a.isQuantized():
		return run{}, fmt.Errorf("%s is in the scheme %s; want a format, such as f32", what, a.Type)
	}
	return runOf(what, a.Type, a.Data, rows*cols)
}

func touches(m *block.Matrix, buffer []byte) bool {
	span := overlap.Of(buffer)
	return span.Touches(overlap.Of(m.Elements.Bytes())) || span.Touches(overlap.Of(m.Scales.Bytes()))
}
