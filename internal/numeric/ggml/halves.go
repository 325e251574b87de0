package ggml

import (
	"sync"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// halves are f16 numbers in the making: some scales, and from secondHalves on their offsets or minimums.
// There are as many as a conversion takes in one step.
type halves struct {
	values [2 * secondHalves]float32
	codes  [2 * secondHalves]uint16
}

const secondHalves = 32

var halfPlans = sync.OnceValues(func() (narrowing, widening *simd.Plan) {
	return simd.PlanFor(soft.F16, soft.F32, false, false, &soft.Mode{Saturate: true}), simd.PlanFor(soft.F32, soft.F16, false, false, &soft.Mode{})
})

// round rounds the values in place, and sets their codes.
func (h *halves) round() {
	values, codes := narrow.Cast[byte](h.values[:]), narrow.Cast[byte](h.codes[:])
	narrowing, widening := halfPlans()
	simd.Active.Run(narrowing, codes, values, len(h.values), &soft.Mode{Saturate: true})
	simd.Active.Run(widening, values, codes, len(h.values), &soft.Mode{})
}
