package forward

import (
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// A matrix is some rows of a linear layer, decoded and ready to multiply by.
type matrix struct {
	gemm.Packed
	outputs  int
	bias     []float32
	rounding rounding
}

type matrixKey struct {
	*linear
	firstRow int
}

// load decodes some layers into the slots from the given one on, where they stay until those are next loaded.
func (e *Engine) load(slot int, layers ...*linear) (all []*matrix) {
	for i, l := range layers {
		all = append(all, e.loadRows(slot+i, l, 0, l.outputs))
	}
	return all
}

// loadRows takes all the rows of a layer that is stored transposed.
func (e *Engine) loadRows(slot int, l *linear, from, to int) *matrix {
	key := matrixKey{l, from}
	if m := e.kept[key]; m != nil {
		return m
	}
	for len(e.slots) <= slot {
		e.slots = append(e.slots, new(matrix))
	}
	m := e.slots[slot]
	if e.kept != nil {
		m = new(matrix)
		e.kept[key] = m
	}
	m.outputs, m.bias, m.rounding = to-from, nil, e.loadRounding(l)
	if l.bias != nil {
		m.bias = e.read(l.bias)[from:to]
	}
	m.Reset(m.outputs, l.inputs)
	rows, cols, set := m.outputs, l.inputs, m.SetRows
	if l.isTransposed && l.substitute == nil {
		rows, cols, set = cols, rows, m.SetColumns
	}
	e.each(rows, gemm.Panel, func(top, bottom int, w *worker) error {
		band := gemm.ViewOf(resize(&w.floats, (bottom-top)*cols), bottom-top, cols)
		err := l.read(band, from+top)
		set(top, band)
		return err
	})
	return m
}

// read gives rows as the weight has them, or as its substitute does.
func (l *linear) read(dst gemm.View, first int) error {
	if l.substitute != nil {
		return l.substitute(dst, first)
	}
	return model.Read(dst.Data, l.weight, l.first+int64(first)*int64(dst.Cols))
}

// project multiplies each row of in by some matrices, and joins their outputs in one of the buffers.
func (e *Engine) project(buffer int, in gemm.View, matrices ...*matrix) gemm.View {
	width := 0
	for _, m := range matrices {
		width += m.outputs
	}
	out, source, at := e.buffer(buffer, in.Rows, width), in, 0
	for i, m := range matrices {
		if i == 0 || m.rounding != matrices[i-1].rounding {
			source = e.round(in, m.rounding)
		}
		e.multiply(out.Columns(at, at+m.outputs), source, m)
		at += m.outputs
	}
	return out
}

// multiply gives each thread whole columns where it can, so that it reads only its own part of the weights.
func (e *Engine) multiply(out, in gemm.View, m *matrix) {
	const height = 512
	bands, panels := (out.Rows+height-1)/height, (out.Cols+gemm.Panel-1)/gemm.Panel
	slices := min((len(e.workers)+bands-1)/bands, panels)
	e.each(bands*slices, 1, func(task, _ int, _ *worker) error {
		band, slice := task/slices, task%slices
		top, bottom := out.Rows*band/bands, out.Rows*(band+1)/bands
		left, right := panels*slice/slices*gemm.Panel, min(panels*(slice+1)/slices*gemm.Panel, out.Cols)
		tile := out.Band(top, bottom).Columns(left, right)
		gemm.Multiply(tile, in.Band(top, bottom), &m.Packed, left, 0)
		for i := 0; m.bias != nil && i < tile.Rows; i++ {
			vec.Add(tile.Row(i), tile.Row(i), m.bias[left:right])
		}
		return nil
	})
	if e.progress != nil {
		e.progress.Advance(int64(out.Rows) * int64(out.Cols) * int64(in.Cols))
	}
}
