package run

import (
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// A Calibration has what running the model has shown of its weights.
type Calibration interface {
	// Tiles returns the reader of a weight's codes, or nil if it is to be rounded plainly.
	Tiles(*layout.Weight) TileReader
	// InputPeak returns the largest magnitude among the inputs of a weight's layer.
	InputPeak(*layout.Weight) float32
}

// A TileReader fills the elements and the scales of a tile, and returns the weight's global scale.
type TileReader func(at layout.Tile, elements, scales []byte) (block.Global, error)

// inputHeadroom allows for inputs larger than any that the calibration saw, which would be clipped.
// It costs floating-point codes nothing but the lowest of their many binades.
const inputHeadroom = 2

// calibrate gives a quantizer its codes, if they have been chosen already, and writes the scale of its layer's inputs.
func (p *pass) calibrate(q *quantizer) {
	if p.Calibration == nil {
		return
	}
	if q.calibrated = p.Calibration.Tiles(q.Weight); q.HasInputScale && p.err == nil {
		scale := p.plan.Recipe.Layout.InputScale(q.Weight, inputHeadroom*p.Calibration.InputPeak(q.Weight))
		_, p.err = q.parts[len(q.parts)-1].WriteAt(scale, 0)
	}
}
