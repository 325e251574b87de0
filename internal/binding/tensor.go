package binding

import (
	"bytes"
	"cmp"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
)

// tensorName is what a file of one array, such as a .npy, calls it.
const tensorName = "data"

// model returns a view of the array as a file of one tensor, for the packages that read those. What names it in an error.
func (a *Array) model(what string) (*model.Model, error) {
	t, err := a.tensor(what)
	if err != nil {
		return nil, err
	}
	m := &model.Model{Path: what, Container: "npy", Shards: []*model.Shard{{Path: what, Tensors: []*model.Stored{t.Stored}}}}
	m.ListTensors(func(map[string]*model.Stored) map[*model.Stored]*model.Tensor {
		return map[*model.Stored]*model.Tensor{t.Stored: t}
	})
	return m, nil
}

func (a *Array) tensor(what string) (*model.Tensor, error) {
	if !a.isQuantized() {
		values, err := a.plain(what)
		if err != nil {
			return nil, err
		}
		header := model.Header{Name: tensorName, Format: values.Format(), DType: values.String(), Shape: a.Shape}
		return model.NewPlain(stored(header, values.packed().bytes)), nil
	}
	m, err := a.readable(what)
	if err != nil {
		return nil, err
	}
	rows, cols := int64(m.Rows), int64(m.Cols)
	if rows*cols == 0 {
		return model.NewPlain(stored(model.FloatHeader(tensorName, f32, a.Shape), nil)), nil
	}
	down, across := m.Block.Grid(rows, cols)
	s := &model.Scaled{
		Scheme: m.Scheme(), ElementFormat: m.Elements.Format(), ScaleFormat: m.Scales.Format(),
		Scales: stored(model.FloatHeader("scales", m.Scales.Format(), []int64{down, across}), m.Scales.Bytes()),
		Grid:   model.Grid{Rows: rows, Cols: cols, Block: model.Block{Rows: int64(cmp.Or(m.Block.Rows, m.Rows)), Cols: int64(cmp.Or(m.Block.Cols, m.Cols))}},
	}
	if m.Global.Op == block.GlobalDivide {
		s.Global, s.Divides = stored(model.FloatHeader("global_scale", f32, nil), narrow.Cast[byte]([]float32{m.Global.Scale})), true
	}
	elements := stored(model.FloatHeader(tensorName, m.Elements.Format(), a.Shape), m.Elements.Bytes())
	return model.NewScaled(tensorName, a.Shape, "memory", elements, s), nil
}

func stored(h model.Header, data []byte) *model.Stored {
	return &model.Stored{Header: h, Bytes: int64(len(data)), Data: bytes.NewReader(data)}
}
