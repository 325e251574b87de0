package calibrate

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/run"
)

// Codes are the quantized weights of a network's linear layers, in one file. They are a [run.Calibration].
type Codes struct {
	// ResumedLayers is how many an earlier run had finished.
	ResumedLayers int

	file     *os.File
	size     int64
	matrices []*matrix
	byPlace  map[place]*matrix
	byLinear map[forward.Linear][]stretch
	lastPart forward.Part // that has any
	others   []string     // the quantized tensors that are no linear layer
	bands    sync.Pool
}

// A place is where a matrix starts in the input.
type place struct {
	tensor *model.Tensor
	first  int64
}

// A matrix is one weight of the plan. In the file it has all its elements, and then all its scales.
type matrix struct {
	*layout.Weight
	findings
	coder         coder
	offset        int64
	step          int
	hasUnitGlobal bool
}

// findings are what a calibration learns of a matrix besides its codes.
type findings struct {
	Global    block.Global
	InputPeak float32
	// Unseen has 0 if no token reached the matrix or, if that is a whole stack, the number of each such expert.
	Unseen []int64
}

// A stretch is some rows that lie together in a linear layer and in a matrix, and can be quantized alone.
// The two need not agree: a layer may be two matrices, as a stack's gate and up are, and a matrix many layers.
type stretch struct {
	linear     forward.Linear
	matrix     *matrix
	from, rows int   // in the layer
	row        int64 // the first, in the matrix
}

// stretchRows is a multiple of the height of every block.
const stretchRows = 128

func newCodes(p *plan.Plan, n *forward.Network) *Codes {
	c := &Codes{byPlace: map[place]*matrix{}, byLinear: map[forward.Linear][]stretch{}}
	ofTensor := map[*model.Tensor][]*matrix{}
	for i, s := range p.Steps {
		for k := range s.WeightCount() {
			m := &matrix{Weight: p.Weight(s, k), step: i, hasUnitGlobal: p.HasUnitGlobalScale(s)}
			m.coder = newCoder(p, s, m)
			ofTensor[s.Tensor] = append(ofTensor[s.Tensor], m)
		}
	}
	for part := range n.Parts() {
		for expert := range n.Branches(part) {
			for _, l := range slices.Concat(n.Linears(part, expert)) {
				if c.add(l, ofTensor[l.Weight]) {
					c.lastPart = part
				}
			}
		}
	}
	for _, s := range p.Steps {
		if all := ofTensor[s.Tensor]; len(all) > 0 && c.byPlace[place{s.Tensor, all[0].First}] == nil {
			c.others = append(c.others, s.Tensor.Name)
		}
	}
	return c
}

// add finds the stretches of a linear layer among the matrices of its tensor, and reports whether they make up all of it.
func (c *Codes) add(l forward.Linear, matrices []*matrix) bool {
	var stretches []stretch
	inputs, outputs, covered := int64(l.Inputs), int64(l.Outputs), 0
	for _, m := range matrices {
		shift := (m.First - l.First) / inputs // of the matrix's rows in the layer
		isAlike := m.Cols == inputs && m.IsTransposed() == (l.IsTransposed && outputs > 1) && (l.IsTransposed || m.RowStep == inputs)
		if !isAlike || m.Rows > outputs && m.sharesScalesAcrossRows() {
			return false
		}
		for row, end := max(-shift, 0), min(outputs-shift, m.Rows); row < end; {
			rows := min(stretchRows-row%stretchRows, end-row)
			stretches = append(stretches, stretch{l, m, int(row + shift), int(rows), row})
			row, covered = row+rows, covered+int(rows)
		}
	}
	if covered != l.Outputs {
		return false
	}
	c.byLinear[l] = stretches
	for _, s := range stretches {
		if m, at := s.matrix, (place{l.Weight, s.matrix.First}); c.byPlace[at] == nil {
			elements, scales := m.Size(m.Rows, m.Cols)
			m.offset, c.size, c.byPlace[at], c.matrices = c.size, c.size+elements+scales, m, append(c.matrices, m)
		}
	}
	return true
}

func (m *matrix) sharesScalesAcrossRows() bool {
	return m.Scheme.NeedsAbsMax() && !m.hasUnitGlobal || m.Scheme.Block().Rows > 1
}

// start fixes the scale that comes from the largest magnitude of a matrix's group.
func (m *matrix) start(peak float32, isMoved bool) { m.Global = m.coder.setPeak(peak, isMoved) }

// end returns the part after the last that has anything to calibrate.
func (c *Codes) end() forward.Part { return c.lastPart + 1 }

func (c *Codes) stretchesOf(linears ...forward.Linear) (all []stretch) {
	for _, l := range linears {
		all = append(all, c.byLinear[l]...)
	}
	return all
}

func (c *Codes) holds(linears []forward.Linear) bool { return len(c.stretchesOf(linears...)) > 0 }

// A band is the codes of some rows of a matrix.
type band struct {
	elements, scales []byte
	rows             int
}

// of makes room for a stretch.
func (b *band) of(s stretch) *band {
	elements, scales := s.matrix.Size(int64(s.rows), s.matrix.Cols)
	b.rows = s.rows
	b.elements, b.scales = slices.Grow(b.elements[:0], int(elements))[:elements], slices.Grow(b.scales[:0], int(scales))[:scales]
	return b
}

func (s stretch) tile() layout.Tile {
	return layout.Tile{Top: s.row, Rows: s.rows, Cols: int(s.matrix.Cols)}
}

// transfer reads or writes the codes of a tile.
func (m *matrix) transfer(move func([]byte, int64) (int, error), at layout.Tile, elements, scales []byte) error {
	moveRows := func(data []byte, rows int, start, stride int64) error {
		if int64(len(data)/rows) == stride {
			rows = 1 // they follow one another
		}
		for i, size := 0, len(data)/rows; i < rows && size > 0; i++ {
			if _, err := move(data[i*size:][:size], m.offset+start+int64(i)*stride); err != nil {
				return err
			}
		}
		return nil
	}
	elementRow, scaleRow := m.Size(1, m.Cols)
	elementsBefore, scalesBefore := m.Size(1, at.Left)
	if err := moveRows(elements, at.Rows, at.Top*elementRow+elementsBefore, elementRow); err != nil || len(scales) == 0 {
		return err
	}
	shape, start := m.Scheme.Block(), m.Rows*elementRow
	if shape.Rows > 0 {
		start += at.Top / int64(shape.Rows) * scaleRow
	}
	if shape.Cols > 0 {
		start += scalesBefore
	}
	down, _ := shape.Grid(int64(at.Rows), 1)
	return moveRows(scales, int(down), start, scaleRow)
}

func (c *Codes) write(s stretch, b *band) error {
	return s.matrix.transfer(c.file.WriteAt, s.tile(), b.elements, b.scales)
}

// rowsOf gives a layer's quantized weights to the forward pass, which asks for them only once they are solved.
func (c *Codes) rowsOf(l forward.Linear) forward.Rows {
	return c.rowsFrom(l, func(s stretch, b *band) error {
		return s.matrix.transfer(c.file.ReadAt, s.tile(), b.elements, b.scales)
	})
}

// rowsFrom decodes the codes that fill gives for parts of stretches.
func (c *Codes) rowsFrom(l forward.Linear, fill func(stretch, *band) error) forward.Rows {
	stretches := c.byLinear[l]
	if stretches == nil {
		return nil
	}
	return func(dst gemm.View, first int) error {
		b, _ := c.bands.Get().(*band)
		if b == nil {
			b = new(band)
		}
		defer c.bands.Put(b)
		i, _ := slices.BinarySearchFunc(stretches, first+1, func(s stretch, end int) int { return s.from + s.rows - end })
		for _, s := range stretches[i:] {
			from, to := max(first, s.from), min(first+dst.Rows, s.from+s.rows)
			if from >= to {
				break
			}
			s.from, s.rows, s.row = from, to-from, s.row+int64(from-s.from)
			if err := fill(s, b.of(s)); err != nil {
				return err
			}
			s.matrix.coder.decode(dst.Data[(from-first)*dst.Cols:][:s.rows*dst.Cols], b)
		}
		return nil
	}
}

// lendPeaks gives every expert of a part the largest inputs that any has seen. Some see few tokens or none,
// and servers use the largest for all in any case.
func (c *Codes) lendPeaks(n *forward.Network, p forward.Part) {
	var ups, downs []forward.Linear
	for expert := range n.Branches(p) {
		up, down := n.Linears(p, expert)
		ups, downs = append(ups, up...), append(downs, down...)
	}
	for _, stretches := range [][]stretch{c.stretchesOf(ups...), c.stretchesOf(downs...)} {
		var peak float32
		for _, s := range stretches {
			peak = max(peak, s.matrix.InputPeak)
		}
		for _, s := range stretches {
			s.matrix.InputPeak = peak
		}
	}
}

// Tiles returns nil for a weight that is no linear layer's.
func (c *Codes) Tiles(w *layout.Weight) run.TileReader {
	m := c.byPlace[place{w.Tensor, w.First}]
	if m == nil {
		return nil
	}
	return func(at layout.Tile, elements, scales []byte) (block.Global, error) {
		err := m.transfer(c.file.ReadAt, at, elements, scales)
		if err == io.EOF { //nolint:errorlint // ReadAt gives it bare
			err = fmt.Errorf("%s has been cut short", c.file.Name())
		}
		return m.Global, err
	}
}

// InputPeak returns the largest magnitude among the inputs of a weight's layer.
func (c *Codes) InputPeak(w *layout.Weight) float32 {
	if m := c.byPlace[place{w.Tensor, w.First}]; m != nil {
		return m.InputPeak
	}
	return 0
}

// Others names the quantized tensors that are no linear layer, such as an embedding. They are rounded plainly.
func (c *Codes) Others() []string { return c.others }

// Unseen names the weights that no token reached. They too are rounded plainly.
func (c *Codes) Unseen() (names []string) {
	for _, m := range c.matrices {
		for _, expert := range m.Unseen {
			if name := m.Name; len(m.Tensor.Shape) > 2 && name == m.Tensor.Name {
				names = append(names, fmt.Sprintf("%s[%d]", name, m.Slot+expert))
			} else {
				names = append(names, name)
			}
		}
	}
	return names
}
