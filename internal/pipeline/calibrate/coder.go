package calibrate

import (
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/gptq"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/vec"
)

// A coder makes and reads the codes of one matrix, a band at a time.
type coder interface {
	// setPeak takes the largest magnitude of the matrix's group, and whether the weights will move. It returns the global scale.
	setPeak(peak float32, isMoved bool) block.Global
	// encode rounds plainly.
	encode(b *band, values gemm.View) error
	decode(dst []float32, b *band)
	groupLen() int
	// grid returns one that chooses anew the codes of a band that has been encoded.
	grid(b *band) gptq.Grid
}

func newCoder(p *plan.Plan, s plan.Step, m *matrix) coder {
	if m.Codec != nil {
		return ggmlCoder{m.Codec, int(m.Cols)}
	}
	return &schemeCoder{matrix: m, options: p.BlockOptions(s, m.Weight)}
}

// integers are the levels from one up to another.
type integers struct {
	least, most    float32
	floor, ceiling []float32
}

func (n *integers) clamp(values []float32) {
	if len(n.floor) < len(values) {
		n.floor, n.ceiling = slices.Repeat([]float32{n.least}, len(values)), slices.Repeat([]float32{n.most}, len(values))
	}
	vec.Fmax(values, values, n.floor[:len(values)])
	vec.Fmin(values, values, n.ceiling[:len(values)])
}

func (n *integers) snap(values []float32) {
	n.clamp(values)
	vec.RoundToEven(values, values)
}
