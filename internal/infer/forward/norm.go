package forward

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// A scaler is a norm with its weights read. One with a bias is a layer norm, and any other an RMS norm.
type scaler struct {
	weight, bias []float32
	epsilon      float32
}

// read returns all the values of a tensor, or nil if that is nil. They must not be changed.
func (e *Engine) read(t *model.Tensor) []float32 {
	if t == nil {
		return nil
	}
	if values := e.keptValues[t.Stored]; values != nil {
		return values
	}
	values := make([]float32, t.Len())
	if e.err == nil {
		e.err = model.Read(values, t, 0)
	}
	if e.keptValues != nil {
		e.keptValues[t.Stored] = values
	}
	return values
}

func (e *Engine) loadNorm(n *Network, which *norm) *scaler {
	if which == nil {
		return nil
	}
	s := &scaler{e.read(which.weight), e.read(which.bias), n.epsilon}
	if n.blueprint.NormAddsOne {
		s.weight = slices.Clone(s.weight)
		for i := range s.weight {
			s.weight[i]++
		}
	}
	return s
}

// apply may work in place. A nil scaler must, and does nothing.
func (s *scaler) apply(dst, src []float32) {
	if s == nil {
		return
	}
	width := float32(len(src))
	if s.bias != nil {
		mean := vec.Sum(src) / width
		for i, x := range src {
			dst[i] = x - mean
		}
		src = dst
	}
	activation.Scale(dst, src, 1/float32(math.Sqrt(float64(vec.Dot(src, src)/width+s.epsilon))))
	if vec.Mul(dst, dst, s.weight); s.bias != nil {
		vec.Add(dst, dst, s.bias)
	}
}

func (e *Engine) normalize(dst, src gemm.View, s *scaler) gemm.View {
	e.eachRow(src.Rows, func(i int) { s.apply(dst.Row(i), src.Row(i)) })
	return dst
}
