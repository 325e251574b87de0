package run

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
)

// The limits of NVFP4 under a global scale of 1, which is all that a block of GGUF has.
const (
	nvLargest       = 6 * 448
	nvOutOfRange    = 7 * 448 // from here on, a value would round to more than the largest element
	nvSmallestScale = 0x01
	nvLargestScale  = 0x7e
	nvFinestStep    = 0x1p-10    // the least element under the smallest scale
	nvFullBlock     = 5 * 0x1p-9 // above this, a peak reaches the largest element under that scale

	nvSearchDown, nvSearchUp = 2, 6 // how far a search may move the code of a scale
)

// needsGlobalScale reports whether even the finest step would lose over a fiftieth of the sum of squares of t, which
// is twice what NVFP4 usually loses. That finds faint weights among a few large ones, which do not lie under the floor
// as a whole. It leaves an error for the pass that writes t to report.
func needsGlobalScale(ctx context.Context, t *model.Tensor, buffer []float64) bool {
	const wholeToLost = 50
	var whole, lost float64
	for start := int64(0); start < t.Len(); start += stretchLen {
		values := buffer[:min(stretchLen, t.Len()-start)]
		if ctx.Err() != nil || model.Read(values, t, start) != nil {
			return false
		}
		for _, x := range values {
			steps := x / nvFinestStep
			miss := steps - math.RoundToEven(steps)
			whole, lost = whole+float64(steps*steps), lost+float64(miss*miss)
		}
	}
	return wholeToLost*lost > whole
}

// beyondBlockScales counts the values that NVFP4 loses for want of a global scale: those that became zero in a block
// that needed a smaller scale than there is, and those that were clipped in one that needed a larger.
func beyondBlockScales[T narrow.Float](m *block.Matrix, values []T) (vanished, clipped int64) {
	const lowBits = 0x1111_1111_1111_1111
	elements := m.Elements.Bytes()
	for i, scale := range m.Scales.Bytes() {
		switch {
		case scale <= nvSmallestScale+nvSearchUp:
			codes := binary.LittleEndian.Uint64(elements[8*i:])
			// The codes of most blocks show at once that the smallest scale was small enough: they have an element
			// of 2 under a scale of 4 or more, one of 4 under 2 or 3, or one of 6.
			large := codes >> 2
			if scale < 4 {
				large &= codes >> 1
			}
			if scale < 2 {
				large &= codes
			}
			if large&lowBits != 0 {
				continue
			}
			if peak, _ := block.AbsMax(values[16*i:][:16]); peak > nvFullBlock {
				continue
			}
			for zeros := ^(codes | codes>>1 | codes>>2) & lowBits; zeros != 0; zeros &= zeros - 1 {
				if narrow.Float64(values[16*i+bits.TrailingZeros64(zeros)/4]) != 0 {
					vanished++
				}
			}
		case scale >= nvLargestScale-nvSearchDown:
			for _, x := range values[16*i:][:16] {
				if math.Abs(narrow.Float64(x)) >= nvOutOfRange {
					clipped++
				}
			}
		}
	}
	return vanished, clipped
}
