package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// scanShare is the part of a tensor's time, as 1/n, that finding its largest magnitude takes.
const scanShare = 3

// scan finds the largest magnitude of each group that the steps need and that is not known yet.
// It reads every member, in whichever shard.
func (j *job) scan(ctx context.Context, steps []*Step, progress parallel.Progress) error {
	if !j.Target.Scheme.NeedsAbsMax() || j.Layout == GGUF {
		return nil
	}
	own, groups := map[*Step]bool{}, map[string]bool{}
	for _, s := range steps {
		own[s] = true
		for _, m := range s.matrices {
			_, known := j.peaks[m.Group]
			groups[m.Group] = !known
		}
	}
	var tasks []task
	for _, s := range j.steps {
		for i, m := range s.matrices {
			if !groups[m.Group] {
				continue
			}
			q := j.quantizer(&s.matrices[i])
			t := task{Extent: q.extent(), run: q.kernels().scan, merge: func(o outturn) { j.peaks[m.Group] = max(j.peaks[m.Group], o.peak) }}
			if own[s] {
				t.bytes = s.BytesIn() / int64(len(s.matrices)) / scanShare
				s.credited += t.bytes
			}
			tasks = append(tasks, t)
		}
	}
	return j.perform(ctx, tasks, progress)
}

func (p *pass) quantize(s *Step, m *Matrix) {
	q, tally := p.quantizer(m), s.tally()
	if q.options.AbsMax = p.peaks[m.Group]; p.Layout == GGUF {
		q.options.AbsMax = nvLargest // which makes the global scale 1
	}
	q.measures, q.counts = tally != nil && !p.Converter.SkipErrors, tally != nil && p.Histograms
	for _, part := range p.partsOf(m) {
		q.sinks = append(q.sinks, p.sink(part.Name))
	}
	p.tasks = append(p.tasks, task{q.extent(), (s.BytesIn() - s.credited) / int64(len(s.matrices)), q.kernels().quantize, tally,
		func() error {
			if p.MinSNR == nil && q.readNonzero.Load() && !q.wroteNonzero.Load() {
				return p.vanishedError(m)
			}
			return nil
		}})
}

// A quantizer carries the tiles of one matrix to a scheme.
type quantizer struct {
	tiling
	job              *job
	scheme           block.Scheme
	options          block.Options
	sinks            []sink // as partsOf lists them
	measures, counts bool

	readNonzero, wroteNonzero atomic.Bool
}

func (j *job) quantizer(m *Matrix) *quantizer {
	return &quantizer{tiling: j.tilingOf(m), job: j, scheme: j.Target.Scheme, options: j.blockOptions(m.tensor)}
}

// tileKernels are a quantizer's work on one tile.
type tileKernels interface {
	scan(parallel.Chunk, *parallel.Scratch) (outturn, error)
	quantize(parallel.Chunk, *parallel.Scratch) (outturn, error)
}

// quantizerOf is a quantizer whose values are read as T.
type quantizerOf[T narrow.Float] struct{ *quantizer }

func (q *quantizer) kernels() tileKernels {
	switch q.work {
	case bf16:
		return quantizerOf[narrow.BF16]{q}
	case f16:
		return quantizerOf[narrow.F16]{q}
	}
	return quantizerOf[float32]{q}
}

func (q quantizerOf[T]) read(tile Tile, scratch *parallel.Scratch) ([]T, error) {
	values := bufferOf[T](scratch, valueBuffer, tile.Len())
	return values, q.job.explainScale(readTile(values, q.Matrix, tile, scratch))
}

func (q quantizerOf[T]) scan(c parallel.Chunk, scratch *parallel.Scratch) (o outturn, err error) {
	tile := q.tile(c)
	values, err := q.read(tile, scratch)
	if err != nil {
		return o, err
	}
	o.peak, err = block.AbsMax(values)
	return o, q.explain(err, tile, 0)
}

func (q quantizerOf[T]) quantize(c parallel.Chunk, scratch *parallel.Scratch) (o outturn, err error) {
	tile := q.tile(c)
	values, err := q.read(tile, scratch)
	if err != nil {
		return o, err
	}
	// Stochastic rounding counts through the tiles in order, which is row by row where they have whole rows.
	options := q.options
	options.Index = int64(streamOf(q.Name)) + (q.slot*q.Rows+tile.Top)*q.Cols + tile.Left*int64(tile.Rows)
	elements, scales := q.scheme.Size(int64(tile.Rows), int64(tile.Cols), options)
	m, err := block.MatrixOf(scratch.Buffer(elementBuffer, int(elements)), scratch.Buffer(scaleBuffer, int(scales)),
		tile.Rows, tile.Cols, q.scheme, options)
	if err == nil {
		err = block.QuantizeInto(m, values, options)
	}
	if err != nil {
		return o, q.explain(err, tile, options.Index)
	}

	if !q.wroteNonzero.Load() {
		if hasNonzero(m, scratch) {
			q.wroteNonzero.Store(true)
		} else if peak, _ := block.AbsMax(values); peak != 0 {
			q.readNonzero.Store(true)
		}
	}

	var dense narrow.Array
	switch {
	case q.job.Layout == Dense:
		dense, err = q.writeDense(m, tile, scratch)
	case q.job.Layout == GGUF:
		err = q.writeBlocks(m, tile, scratch)
	case q.job.Layout == ONNX && q.colStep != 1:
		err = q.writeTurned(m, tile, scratch)
	default:
		err = q.writeScaled(m, tile)
	}
	src := narrow.ArrayOf(q.work, narrow.Cast[byte](values), len(values))
	if q.measures {
		o.Loss = lossOf(m, src, dense, scratch)
	}
	if q.counts {
		o.Magnitudes.Count(src)
	}
	if q.job.Layout == GGUF && q.scheme == block.NVFP4 {
		o.Vanished, o.Loss.Overflow = beyondScales(m, values)
	}
	o.Loss.Elements = int64(len(values))
	return o, err
}

// explain restates an error about a value that is not finite, whose index counts from first within the tile.
func (q *quantizer) explain(err error, tile Tile, first int64) error {
	bad, ok := errors.AsType[*block.NonFiniteError](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return fmt.Errorf("%s: tensor %q: %w; --skip leaves the tensor unquantized", q.job.in.Path, q.tensor.Name, err)
	}
	t, i, cols := q.tensor, bad.Index-first, int64(tile.Cols)
	index := q.index(tile.Top+i/cols, tile.Left+i%cols)
	value, why := []float64{bad.Value}, "would spoil every value that shares its scale"
	if layout.Read(value, t, index) == nil && math.Abs(value[0]) <= math.MaxFloat64 {
		why = "is out of range for float32"
	}
	return fmt.Errorf("%s: tensor %q, index %s: %s %s in %v; --skip leaves the tensor unquantized",
		q.job.in.Path, t.Name, spell.Position(t.Shape, index), spell.Value(t.Format(), value[0]), why, q.scheme)
}

func (q *quantizer) writeScaled(m *block.Matrix, tile Tile) error {
	err := putRows(q.sinks[0], m.Elements, tile.Rows, (q.slot*q.Rows+tile.Top)*q.Cols+tile.Left, q.Cols)
	isFirst := tile.Top == 0 && tile.Left == 0
	if err == nil && (isFirst || q.scheme != block.FP8Tensor) {
		height, width := blockSize(q.scheme)
		down, across := q.scheme.Block().Grid(q.Rows, q.Cols)
		rows, _ := q.scheme.Block().Grid(int64(tile.Rows), int64(tile.Cols))
		err = putRows(q.sinks[1], m.Scales, int(rows), (q.slot*down+tile.Top/height)*across+tile.Left/width, across)
	}
	if err == nil && isFirst && q.scheme.HasGlobalScale() {
		err = q.sinks[2].put(narrow.Cast[byte]([]float32{m.Global.Scale}), 0)
	}
	return err
}

// putRows writes the rows of a at the given index of a tensor, whose own rows have stride elements.
func putRows(out sink, a narrow.Array, rows int, index, stride int64) error {
	f, data := a.Format(), a.Bytes()
	if int64(a.Len()/rows) == stride {
		return out.put(data, f.Size(index))
	}
	size := len(data) / rows
	for r := range rows {
		if err := out.put(data[r*size:][:size], f.Size(index+int64(r)*stride)); err != nil {
			return err
		}
	}
	return nil
}

// writeDense writes and returns the values of m.
func (q *quantizer) writeDense(m *block.Matrix, tile Tile, scratch *parallel.Scratch) (narrow.Array, error) {
	switch q.job.denseFormatOf(q.tensor) {
	case bf16:
		return writeDenseAs[narrow.BF16](q, m, tile, scratch)
	case f16:
		return writeDenseAs[narrow.F16](q, m, tile, scratch)
	case f32:
		return writeDenseAs[float32](q, m, tile, scratch)
	}
	return writeDenseAs[float64](q, m, tile, scratch)
}

func writeDenseAs[T narrow.Float](q *quantizer, m *block.Matrix, tile Tile, scratch *parallel.Scratch) (narrow.Array, error) {
	values := bufferOf[T](scratch, denseBuffer, tile.Len())
	block.Dequantize(values, m)
	a := narrow.ArrayOf(narrow.FormatOf[T](), narrow.Cast[byte](values), len(values))
	if q.colStep == 1 {
		return a, putRows(q.sinks[0], a, tile.Rows, q.index(tile.Top, tile.Left), q.rowStep)
	}
	column := bufferOf[T](scratch, turnBuffer, tile.Rows)
	for c := range tile.Cols {
		gather(column, values[c:], tile.Cols)
		if err := q.sinks[0].put(narrow.Cast[byte](column), a.Format().Size(q.index(tile.Top, tile.Left+int64(c)))); err != nil {
			return a, err
		}
	}
	return a, nil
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
