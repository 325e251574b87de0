package forward

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
)

// A Linear is the place of a layer's weights in a model: from the element First of a tensor on, with a row for each
// output or, if it IsTransposed, for each input.
type Linear struct {
	Weight          *model.Tensor
	First           int64
	Outputs, Inputs int
	IsTransposed    bool
}

func (l *linear) place() Linear {
	return Linear{l.weight, l.first, l.outputs, l.inputs, l.isTransposed}
}

// Linears returns the layers that read the input of a branch, and then its last layer unless it is the head.
func (n *Network) Linears(p Part, expert int) (up, down []Linear) {
	first, last := n.linearsOf(p, expert)
	for _, l := range first {
		up = append(up, l.place())
	}
	if last != nil {
		down = append(down, last.place())
	}
	return up, down
}

// Embedding returns the tensor that has a row for each token.
func (n *Network) Embedding() *model.Tensor { return n.embedding }

// HasTiedHead reports whether the head's weights are the embedding's.
func (n *Network) HasTiedHead() bool { return n.head.weight == n.embedding }

// Rows fills dst, whose rows follow one another, with the weights of a layer's outputs from the given one on.
// It is called on several threads, and the first row is a multiple of gemm.Panel.
type Rows func(dst gemm.View, first int) error

// With returns the network with other weights in the branches of one part. Where substitute gives nil, they stay.
func (n *Network) With(p Part, substitute func(Linear) Rows) *Network {
	replace := func(old *linear) *linear {
		l := *old
		l.substitute = substitute(l.place())
		return &l
	}
	replaceAll := func(old []*linear) (all []*linear) {
		for _, l := range old {
			all = append(all, replace(l))
		}
		return all
	}
	other := *n
	if p == n.Parts()-1 {
		other.head = replace(n.head)
		return &other
	}
	other.layers = slices.Clone(n.layers)
	l := other.layerOf(p)
	if p%2 == 1 {
		l.qkv, l.output = replaceAll(l.qkv), replace(l.output)
		return &other
	}
	l.mlps = slices.Clone(l.mlps)
	for i, m := range l.mlps {
		l.mlps[i].up, l.mlps[i].down = replaceAll(m.up), replace(m.down)
	}
	return &other
}
