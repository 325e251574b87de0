package forward

import (
	"cmp"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/vec"
)

func (e *Engine) embed(n *Network, s *Stream) {
	clear(s.Data)
	e.addRows(s, n.embedding, func(token int) int { return int(s.IDs[token]) })
	if n.blueprint.ScalesEmbedding {
		activation.Scale(s.Data, s.Data, float32(math.Sqrt(float64(n.Hidden))))
	}
	if n.positions != nil {
		e.addRows(s, n.positions, func(token int) int { return s.start() + token%s.Length })
	}
}

// addRows adds a row of a table to each token. It reads the table from start to end, as a disk and the Hub are best read.
func (e *Engine) addRows(s *Stream, table *model.Tensor, rowOf func(token int) int) {
	tokens, kept := make([]int32, s.Rows), e.keptValues[table.Stored]
	for i := range tokens {
		tokens[i] = int32(i)
	}
	slices.SortFunc(tokens, func(a, b int32) int { return cmp.Compare(rowOf(int(a)), rowOf(int(b))) })
	e.each(len(tokens), 64, func(from, to int, w *worker) error {
		values, last := resize(&w.floats, s.Cols), -1
		for _, token := range tokens[from:to] {
			row := rowOf(int(token))
			if kept != nil {
				values = kept[row*s.Cols:][:s.Cols]
			} else if row != last {
				if err := model.Read(values, table, int64(row)*int64(s.Cols)); err != nil {
					return err
				}
			}
			vec.Add(s.Row(int(token)), s.Row(int(token)), values)
			last = row
		}
		return nil
	})
}
