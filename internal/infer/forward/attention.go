package forward

import (
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
)

// An attention is that of one layer, with what its heads need.
type attention struct {
	*Network
	*layer
	queryNorm, keyNorm     *scaler
	keyScales, valueScales []float32 // for each head, or nil if the cache is not quantized
	turns                  *turns
	start                  int // the position of the first row
}

type turnsKey struct {
	*rope
	length int
}

// mix takes whole sequences of a stream from their queries, keys and values to the outputs of their heads.
func (e *Engine) mix(a *attention, index int, s *Stream, from int, heads gemm.View) gemm.View {
	out := e.buffer(mixed, heads.Rows, a.Heads*a.HeadWidth)
	e.each(heads.Rows/s.Length*a.KeyHeads, 1, func(task, _ int, w *worker) error {
		top, keyHead := task/a.KeyHeads*s.Length, task%a.KeyHeads
		keys, values := &w.keys, &w.values
		if s.past != nil {
			keys, values = s.past.of(index, (from+top)/s.Length, keyHead)
		} else {
			keys.Reset(s.Length, a.HeadWidth)
			values.Reset(a.HeadWidth, s.Length)
		}
		a.run(out.Band(top, top+s.Length), heads.Band(top, top+s.Length), keyHead, keys, values, w)
		return nil
	})
	return out
}

func (e *Engine) newAttention(n *Network, l *layer, s *Stream) *attention {
	a := &attention{Network: n, layer: l, queryNorm: e.loadNorm(n, l.queryNorm), keyNorm: e.loadNorm(n, l.keyNorm), start: s.start()}
	if l.hasFP8Cache {
		a.keyScales, a.valueScales = e.headScales(l.keyScale, n.KeyHeads), e.headScales(l.valueScale, n.KeyHeads)
	}
	key := turnsKey{l.rope, s.Length}
	if s.past != nil {
		key.length = s.past.length
	}
	if l.rope != nil && e.turns[key] == nil {
		e.turns[key] = l.rope.turnsFor(key.length)
	}
	a.turns = e.turns[key]
	return a
}

func (e *Engine) headScales(stored *model.Stored, heads int) []float32 {
	scales := make([]float32, heads)
	for i := range scales {
		if scales[i] = 1; stored != nil {
			scales[i] = e.scale(stored, min(int64(i), stored.Len()-1))
		}
	}
	return scales
}

// run does the heads of one sequence that share a key. In has all the queries, then all the keys, then all the values.
func (a *attention) run(out, in gemm.View, keyHead int, keys, values *gemm.Packed, w *worker) {
	width, group := a.HeadWidth, a.Heads/a.KeyHeads
	head := func(v gemm.View, i int) gemm.View { return v.Columns(i*width, (i+1)*width) }
	newKeys, newValues := head(in, a.Heads+keyHead), head(in, a.Heads+a.KeyHeads+keyHead)
	a.place(newKeys, a.keyNorm)
	for i := 0; a.keyScales != nil && i < in.Rows; i++ {
		w.roundToFP8(newKeys.Row(i), newKeys.Row(i), a.keyScales[keyHead])
		w.roundToFP8(newValues.Row(i), newValues.Row(i), a.valueScales[keyHead])
	}
	keys.SetRows(a.start, newKeys)
	values.SetColumns(a.start, newValues)

	first := keyHead * group
	for h := first; h < first+group; h++ {
		a.place(head(in, h), a.queryNorm)
	}
	if in.Rows == 1 { // the heads then make the rows of one product
		asRows := func(v gemm.View) gemm.View { return gemm.ViewOf(v.Data[first*width:], group, width) }
		a.look(asRows(out), asRows(in), func(int) int { return a.start }, keys, values, w)
		return
	}
	for h := first; h < first+group; h++ {
		for top := 0; top < in.Rows; top += queryRows {
			bottom := min(top+queryRows, in.Rows)
			a.look(head(out, h).Band(top, bottom), head(in, h).Band(top, bottom), func(i int) int { return a.start + top + i }, keys, values, w)
		}
	}
}

// queryRows is how many queries look at once. With more, more of their scores would be for keys that they may not see.
const queryRows = 48

// place gives the queries or the keys of one head their norm and their positions.
func (a *attention) place(head gemm.View, norm *scaler) {
	for i := range head.Rows {
		if norm.apply(head.Row(i), head.Row(i)); a.turns != nil {
			a.turns.turn(head.Row(i), a.start+i)
		}
	}
}

// look sets each row of out to the mean of the values that its query sees, weighted by how well their keys match.
func (a *attention) look(out, queries gemm.View, position func(row int) int, keys, values *gemm.Packed, w *worker) {
	earliest := func(row int) int {
		if a.window == 0 {
			return 0
		}
		return max(position(row)+1-a.window, 0)
	}
	from, to := earliest(0)/gemm.Panel*gemm.Panel, position(queries.Rows-1)+1
	room := resize(&w.floats, queries.Rows*(to-from+1))
	sums, scores := room[:queries.Rows], gemm.ViewOf(room[queries.Rows:], queries.Rows, to-from)
	gemm.Multiply(scores, queries, keys, from, 0)
	for i := range scores.Rows {
		row, start, end, scale := scores.Row(i), earliest(i)-from, position(i)+1-from, a.scoreScale
		seen := row[start:end]
		if a.scoreCap != 0 {
			activation.Tanh(seen, seen, scale/a.scoreCap, a.scoreCap)
			scale = 1
		}
		sums[i] = activation.Exp(seen, seen, activation.Max(seen), scale)
		clear(row[:start])
		clear(row[end:])
	}
	gemm.Multiply(out, scores, values, 0, from)
	for i, sum := range sums {
		activation.Scale(out.Row(i), out.Row(i), 1/sum)
	}
}
