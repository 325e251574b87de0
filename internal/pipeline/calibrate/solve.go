package calibrate

import (
	"errors"
	"math"
	"runtime/debug"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/gptq"
	"github.com/narrowfloat/narrow/vec"
)

// An aim says what the y of a group's moments is, and so what its weights are moved toward before they are rounded.
type aim uint8

const (
	atWeights aim = iota // they stay as they are
	atInputs             // the original's inputs
	atOutputs            // the outputs that are wanted
)

// correction is the share of the way that they move.
const correction = 0.5

// A group is the linear layers that read one input.
type group struct {
	linears   []forward.Linear
	aim       aim
	inputPeak float32
}

func (g *group) noteInputs(x gemm.View) {
	for i := range x.Rows {
		g.inputPeak = max(g.inputPeak, vec.AbsMax(x.Row(i)))
	}
}

// A worker is the memory of one thread.
type worker struct {
	rounder       gptq.Rounder
	packed        gemm.Packed
	values, cross []float32
	band          band
}

// wideInputs is the width from which outgrown buffers are worth giving back.
const wideInputs = 1024

// solve finds the codes of a group's weights from the moments. With no input to go by, it rounds them plainly.
func (c *calibration) solve(g group) {
	if c.err() != nil {
		return
	}
	if c.moments.Own.Rows > c.widest && c.moments.Own.Rows >= wideInputs {
		debug.FreeOSMemory() // the buffers have just grown, and the peak is yet to come
	}
	c.widest = max(c.widest, c.moments.Own.Rows)
	e, stretches := c.quantized.engine, c.codes.stretchesOf(g.linears...)
	var groupLens []int
	for _, s := range stretches {
		groupLens = append(groupLens, s.matrix.coder.groupLen())
	}
	h, err := gptq.NewHessian(e, &c.moments, groupLens)
	isUnseen := errors.Is(err, gptq.ErrNoInput)
	if err != nil && !isUnseen {
		e.Fail(g.linears[0].Weight.Errorf("%v", err))
		return
	}
	peak := peakOf(e, c.workers, stretches)
	for _, s := range stretches {
		s.matrix.start(peak, !isUnseen)
		if s.matrix.InputPeak = max(s.matrix.InputPeak, g.inputPeak); isUnseen && s.from == 0 {
			s.matrix.Unseen = append(s.matrix.Unseen, s.row/int64(s.linear.Outputs))
		}
	}
	e.Each(len(stretches), func(task, thread int) error {
		s, w := stretches[task], &c.workers[thread]
		values, err := w.read(s)
		if err != nil {
			return err
		}
		if !isUnseen {
			w.aim(h, values, g.aim, c.moments.Cross, s.from)
		}
		// Plain rounding also fixes the scales that many groups share, and finds any NaN.
		if err := s.matrix.coder.encode(w.band.of(s), values); err != nil {
			return explain(err, s)
		}
		if !isUnseen {
			w.rounder.Round(h, values, s.matrix.coder.grid(&w.band))
		}
		return c.codes.write(s, &w.band)
	})
}

func explain(err error, s stretch) error {
	if _, ok := errors.AsType[*block.NonFiniteError](err); ok {
		return s.linear.Weight.Errorf("holds NaN or Inf, or is given them; `narrow check` says where")
	}
	return s.linear.Weight.Errorf("%v", err)
}

// peakOf returns the largest magnitude among the weights whose scales depend on one.
func peakOf(team gptq.Team, workers []worker, stretches []stretch) float32 {
	peaks := make([]float32, len(stretches)+1)
	team.Each(len(stretches), func(task, thread int) error {
		if !stretches[task].matrix.Scheme.NeedsAbsMax() {
			return nil
		}
		values, err := workers[thread].read(stretches[task])
		if peaks[task] = vec.AbsMax(values.Data); err == nil && !(peaks[task] <= math.MaxFloat32) {
			peaks[task], err = 0, explain(new(block.NonFiniteError), stretches[task])
		}
		return err
	})
	return vec.AbsMax(peaks)
}

// read returns the original weights of a stretch.
func (w *worker) read(s stretch) (gemm.View, error) {
	l, values := s.linear, gemm.Resize(&w.values, s.rows, s.linear.Inputs)
	if !l.IsTransposed {
		return values, model.Read(values.Data, l.Weight, l.First+int64(s.from)*int64(l.Inputs))
	}
	columns := gemm.Resize(&w.cross, l.Inputs, s.rows)
	for i := range columns.Rows {
		if err := model.Read(columns.Row(i), l.Weight, l.First+int64(i)*int64(l.Outputs)+int64(s.from)); err != nil {
			return values, err
		}
	}
	gemm.Transpose(values, columns)
	return values, nil
}

// aim moves the weights of the outputs from the given one on.
func (w *worker) aim(h *gptq.Hessian, values gemm.View, at aim, cross gemm.View, from int) {
	switch at {
	case atWeights:
		return
	case atOutputs:
		cross = cross.Columns(from, from+values.Rows)
	case atInputs:
		w.packed.Reset(values.Rows, values.Cols)
		w.packed.SetRows(0, values)
		product := gemm.Resize(&w.cross, values.Cols, values.Rows)
		gemm.Multiply(product, cross, &w.packed, 0, 0)
		cross = product
	}
	w.rounder.Aim(h, values, cross, correction)
}
