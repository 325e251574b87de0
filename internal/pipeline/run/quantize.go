package run

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// A quantizer carries the tiles of one matrix to a scheme.
type quantizer struct {
	tiling
	plan             *plan.Plan
	panels           *model.Panels
	options          block.Options
	parts            []io.WriterAt // as the layout lists them
	calibrated       TileReader    // nil if it rounds plainly
	measures, counts bool

	hasUnitGlobalScale bool

	readNonzero, wroteNonzero atomic.Bool
}

func (p *pass) newQuantizer(s plan.Step, n int) *quantizer {
	w := p.plan.Weight(s, n)
	return &quantizer{tiling: tilingOf(w, p.plan.Recipe.Layout), plan: p.plan, panels: p.panels,
		options: p.plan.BlockOptions(s, w), hasUnitGlobalScale: p.plan.HasUnitGlobalScale(s)}
}

// quantize adds a task for each matrix of a step. Together they tell the progress bar of the given bytes.
func (p *pass) quantize(s plan.Step, figures *Figures, bytes int64) {
	l, merge := p.plan.Recipe.Layout, mergeInto(figures)
	for n := range s.WeightCount() {
		q := p.newQuantizer(s, n)
		if !q.hasUnitGlobalScale {
			q.options.AbsMax = p.peaks.byGroup[scaleGroupOf(p.plan, s, q.Weight)]
		}
		q.measures, q.counts = figures != nil && !p.NoStats, figures != nil && p.Histograms
		for _, part := range l.Parts(q.Weight) {
			q.parts = append(q.parts, p.place(part.Name))
		}
		p.calibrate(q)
		t := task{Extent: q.extent(), bytes: bytes / int64(s.WeightCount()), work: q.kernels().quantize, merge: merge}
		if p.plan.Recipe.MinSNR == nil && !p.ReportsTotalLoss {
			t.check = q.checkNotAllZeros
		}
		p.tasks = append(p.tasks, t)
	}
}

// checkNotAllZeros finds a matrix that has become zeros in spite of its scales. That takes values near the end of
// float32's range, or millions of times smaller than those of a layer that shares their global scale.
func (q *quantizer) checkNotAllZeros() error {
	if q.wroteNonzero.Load() || !q.readNonzero.Load() {
		return nil
	}
	return fmt.Errorf("%s: tensor %q would be all zeros in %v; --skip leaves it as it is, and %s", q.plan.Model.Path, q.Name, q.TypeName(), plan.AcceptLoss)
}

// tileKernels are a quantizer's work on one tile.
type tileKernels interface {
	findPeak(parallel.Chunk, *parallel.Scratch) (chunkResult, error)
	findPeakAsStored(parallel.Chunk, *parallel.Scratch) (chunkResult, error)
	quantize(parallel.Chunk, *parallel.Scratch) (chunkResult, error)
}

// quantizerOf is a quantizer whose values are read as T.
type quantizerOf[T narrow.Float] struct{ *quantizer }

func (q *quantizer) kernels() tileKernels {
	if q.Codec != nil {
		return ggmlQuantizer{quantizerOf[float32]{q}}
	}
	switch q.readAs {
	case bf16:
		return quantizerOf[narrow.BF16]{q}
	case f16:
		return quantizerOf[narrow.F16]{q}
	}
	return quantizerOf[float32]{q}
}

// read returns the values of a tile, row by row. They must not be changed, and last until done is called.
func (q quantizerOf[T]) read(tile layout.Tile, scratch *parallel.Scratch) (values []T, done func(), err error) {
	if m := q.turned(); m != nil && int64(tile.Cols) == q.Cols {
		if rows, done, err := q.panels.Borrow(m, tile.Top, int64(tile.Rows)); rows != nil || err != nil {
			return narrow.Cast[T](rows), done, explainScale(q.plan, q.Tensor, err)
		}
	}
	values = bufferOf[T](scratch, valueBuffer, tile.Len())
	return values, func() {}, explainScale(q.plan, q.Tensor, readTile(values, q.tiling, tile, q.panels))
}

func (q quantizerOf[T]) findPeak(c parallel.Chunk, scratch *parallel.Scratch) (found chunkResult, err error) {
	tile := q.tile(c)
	values, done, err := q.read(tile, scratch)
	if err != nil {
		return found, err
	}
	defer done()
	found.peak, err = block.AbsMax(values)
	return found, q.explainValue(err, tile, 0)
}

// peakTask finds the largest magnitude of the matrix. That does not depend on the order, so nothing need be transposed.
func (q *quantizer) peakTask() task {
	if rows := parallel.ChunkBytes / q.readAs.Size(q.Rows); rows > 0 && q.turned() != nil {
		return task{Extent: parallel.Extent{Len: q.Cols, Step: rows}, work: q.kernels().findPeakAsStored}
	}
	return task{Extent: q.extent(), work: q.kernels().findPeak}
}

// findPeakAsStored takes a chunk of the columns of a matrix that is stored transposed.
func (q quantizerOf[T]) findPeakAsStored(c parallel.Chunk, scratch *parallel.Scratch) (found chunkResult, err error) {
	values := bufferOf[T](scratch, valueBuffer, c.Len*int(q.Rows))
	if err = q.turned().ReadRows(model.ArrayOf(values), c.Start); err == nil {
		found.peak, err = block.AbsMax(values)
	}
	// The tiles say which value is the first at fault, and where it is.
	for tile := int64(0); err != nil && tile < q.extent().Len; tile++ {
		if _, explained := q.findPeak(parallel.Chunk{Start: tile}, scratch); explained != nil {
			return found, explained
		}
	}
	return found, err
}

func (q quantizerOf[T]) quantize(c parallel.Chunk, scratch *parallel.Scratch) (found chunkResult, err error) {
	tile, l := q.tile(c), q.plan.Recipe.Layout
	values, done, err := q.read(tile, scratch)
	if err != nil {
		return found, err
	}
	defer done()
	// Stochastic rounding counts through the tiles in order, which is row by row where they have whole rows.
	options := q.options
	options.Index = int64(streamOf(q.Name)) + (q.Slot*q.Rows+tile.Top)*q.Cols + tile.Left*int64(tile.Rows)
	elements, scales := q.Size(int64(tile.Rows), int64(tile.Cols))
	m, err := block.MatrixOf(scratch.Buffer(elementBuffer, int(elements)), scratch.Buffer(scaleBuffer, int(scales)),
		tile.Rows, tile.Cols, q.Scheme, options)
	if err == nil && q.calibrated != nil {
		if m.Global, err = q.calibrated(tile, m.Elements.Bytes(), m.Scales.Bytes()); err != nil {
			return found, err
		}
	} else if err == nil {
		err = block.QuantizeInto(m, values, options)
	}
	if err != nil {
		return found, q.explainValue(err, tile, options.Index)
	}
	q.noteNonzero(m, values, scratch)

	room := scratch.Buffer(layoutBuffer, int(l.Room(q.Weight, int64(tile.Rows), int64(tile.Cols))))
	err = l.Put(q.parts, q.Weight, tile, m, room)
	if q.measures {
		var dense narrow.Array
		if l.IsDense {
			dense = narrow.ArrayOf(q.ValueFormat, room[:q.ValueFormat.Size(int64(tile.Len()))], tile.Len())
		}
		found.Loss = lossOf(m, model.ArrayOf(values), dense, scratch)
	}
	if q.counts {
		found.Magnitudes.Count(model.ArrayOf(values))
	}
	if q.hasUnitGlobalScale {
		found.Vanished, found.Loss.Overflow = beyondBlockScales(m, values)
	}
	found.Loss.Elements = int64(len(values))
	return found, err
}

// noteNonzero looks at a tile only until the matrix is known to keep some value. The first row nearly always shows that.
func (q quantizerOf[T]) noteNonzero(m *block.Matrix, values []T, scratch *parallel.Scratch) {
	if q.wroteNonzero.Load() {
		return
	}
	if peak, _ := block.AbsMax(values); peak == 0 {
		return
	}
	q.readNonzero.Store(true)
	row := bufferOf[float32](scratch, afterBuffer, m.Cols)
	for r := range m.Rows {
		block.Dequantize(row, m.Band(r, r+1))
		if peak, _ := block.AbsMax(row); peak != 0 {
			q.wroteNonzero.Store(true)
			return
		}
	}
}

// lossOf compares src with what a reader of the output gets: dense if that has been written, and otherwise m.
func lossOf(m *block.Matrix, src, dense narrow.Array, scratch *parallel.Scratch) (loss stats.Loss) {
	step := bandRows(m.Cols)
	for top := 0; top < m.Rows; top += step {
		bottom := min(top+step, m.Rows)
		start, end := top*m.Cols, bottom*m.Cols
		before, after := bufferOf[float32](scratch, beforeBuffer, end-start), bufferOf[float32](scratch, afterBuffer, end-start)
		narrow.Unpack(before, src.Slice(start, end), narrow.Mode{})
		if dense.Len() > 0 {
			narrow.Unpack(after, dense.Slice(start, end), narrow.Mode{})
		} else {
			block.Dequantize(after, m.Band(top, bottom))
		}
		loss.Add(stats.Measure(after, before))
	}
	return loss
}
