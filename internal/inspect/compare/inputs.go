package compare

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/inspect/product"
	"github.com/narrowfloat/narrow/internal/model"
)

// An InputFile holds what the compared tensors were computed from.
type InputFile struct {
	*model.Model
	Chosen *model.Tensor // nil to go by the names
	Label  string        // what to call a tensor whose file stores no name
}

// maxInputs is the most tensors that a file may have, besides results, for all of them to be taken as inputs.
const maxInputs = 4

// An input is a tensor that a compared one was computed from.
type input struct {
	Side
	name string
}

// inputsOf returns the chosen tensor, or that of the same name, or else those that narrow vectors would write as inputs.
func (f InputFile) inputsOf(name string) (inputs []input) {
	tensors := slices.DeleteFunc(slices.Clone(f.Tensors), func(t *model.Tensor) bool { return t.Name == "want" || strings.HasPrefix(t.Name, "want.") })
	switch same := f.Tensor(name); {
	case f.Chosen != nil:
		tensors = []*model.Tensor{f.Chosen}
	case same != nil && slices.Contains(tensors, same):
		tensors = []*model.Tensor{same}
	case len(tensors) > maxInputs:
		return nil
	}
	slices.SortFunc(tensors, func(a, b *model.Tensor) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range tensors {
		if side, _, kind := newSide(t); kind == "real" && t.Refusal == nil && t.Len() > 0 {
			inputs = append(inputs, input{side, t.Name})
			if isUnnamed(f.Model) {
				inputs[0].name = f.Label
			}
		}
	}
	return inputs
}

// isBeside reports whether the input has an element for each of t. A raw file may have lost its shape.
func (in input) isBeside(t *Tensor) bool {
	return slices.Equal(in.Shape, t.Shape) || in.Len() == t.Len() && min(len(in.Shape), len(t.Shape)) == 1
}

// factors are inputs in the order A, B and perhaps C, for A·Bᵀ + C.
type factors []input

func (f factors) job() product.Job {
	job := product.Job{A: f[0].Tensor, B: f[1].Tensor}
	if len(f) == 3 {
		job.C = f[2].Tensor
	}
	return job
}

func (f factors) String() string {
	text := f[0].name + "·" + f[1].name + "ᵀ"
	if len(f) == 3 {
		text += " + " + f[2].name
	}
	return text
}

// arrangements returns the orders in which the inputs make a product of t's shape, starting with their own.
// That of a file's tensors is only alphabetical, which puts "bias" and "weight" before "x".
func arrangements(inputs []input, t *Tensor) (list []factors) {
	orders := map[int][][]int{2: {{0, 1}, {1, 0}}, 3: {{0, 1, 2}, {1, 0, 2}, {0, 2, 1}, {2, 0, 1}, {1, 2, 0}, {2, 1, 0}}}
	for _, order := range orders[len(inputs)] {
		var f factors
		for _, i := range order {
			f = append(f, inputs[i])
		}
		if f.job().Gives(t.Shape) {
			list = append(list, f)
		}
	}
	return list
}

// An Excerpt is the part of an input that one element of the output comes from: an element, or a row.
type Excerpt struct {
	Name  string
	Side  Side
	Row   int64    // -1 for an element
	Index int64    // of the first element
	Len   int64    // the number of elements
	Codes []uint64 // of the first few
}

// excerptLength is how many elements of a row are shown.
const excerptLength = 4

// excerpts returns what the element of t at an index comes from. It leaves out the inputs whose shapes do not say.
// If the element is that of a product, its factors take the place of the inputs.
func excerpts(inputs []input, f factors, t *Tensor, index int64) (list []Excerpt, err error) {
	var origin [3]int64
	if f != nil {
		inputs = f
		origin[0], origin[1], origin[2] = f.job().Origin(index)
	}
	for i, in := range inputs {
		e := Excerpt{Name: in.name, Side: in.Side, Row: -1, Len: 1}
		switch rank := len(in.Shape); {
		case f != nil && i < 2:
			e.Row, e.Len = origin[i], in.Shape[rank-1]
		case f != nil:
			e.Index = origin[i]
		case in.isBeside(t):
			e.Index = index
		case rank > 0 && in.Len()/in.Shape[rank-1] == t.Len(): // a dot product, or another sum over rows
			e.Row, e.Len = index, in.Shape[rank-1]
		case rank < len(t.Shape) && slices.Equal(in.Shape, t.Shape[len(t.Shape)-rank:]): // the weight of a norm
			e.Index = index % in.Len()
		default:
			continue
		}
		if e.Row >= 0 {
			e.Index = e.Row * e.Len
		}
		if e.Codes, err = in.codes(e.Index, int(min(e.Len, excerptLength))); err != nil {
			return nil, err
		}
		list = append(list, e)
	}
	return list, nil
}

// codes returns n elements from any index.
func (s Side) codes(index int64, n int) ([]uint64, error) {
	skipped := int(index % 8)
	data, err := s.read(parallel.Chunk{Start: index - int64(skipped)}, make([]byte, s.Type.Size(skipped+n)))
	if err != nil {
		return nil, err
	}
	codes := make([]uint64, n)
	for i := range codes {
		codes[i] = s.Type.Load(data, skipped+i)
	}
	return codes, nil
}
