package simd

import (
	"math"
	"sync"

	"github.com/narrowfloat/narrow/internal/soft"
)

// plans caches the steps for each pair of operands and mode.
var plans sync.Map

func planFor(dst, src Operand, m soft.Mode) []*step {
	key := uint64(dst.Format.ID())<<38 | uint64(src.Format.ID())<<12 | uint64(m.Rounding)<<4 |
		bit(m.Saturate)<<3 | bit(m.FlushSubnormals)<<2 | bit(dst.isPacked())<<1 | bit(src.isPacked())
	if steps, ok := plans.Load(key); ok {
		return steps.([]*step)
	}
	m.Nudge(false, 0) // panics on an unknown rounding, whatever the data

	var steps []*step
	to, from := dst.Format.Detached(), src.Format.Detached()
	if src.isPacked() {
		steps = append(steps, packingStep(unpack, from))
	}
	steps = append(steps, route(to, from, m)...)
	if dst.isPacked() {
		steps = append(steps, packingStep(pack, to))
	}
	plans.Store(key, steps)
	return steps
}

// route chooses the steps between two formats. Every step but the last is exact,
// or rounds to odd with two bits to spare, so that the whole is one rounding.
func route(to, from soft.Format, m soft.Mode) []*step {
	random := m.Rounding == soft.Stochastic
	viaF32 := func(first ...*step) []*step { return append(first, route(to, soft.F32, m)...) }
	only := func(t twin) []*step { return []*step{newStep(t, to, from, m)} }

	switch {
	case from == soft.F32:
		return only(twinFromF32(to, m))
	case from == soft.TF32:
		return viaF32(newStep(clearPadding, soft.F32, from, m))
	case from == soft.F64 && to == soft.F32 && m.Rounding == soft.ToNearestEven && !m.FlushSubnormals:
		return only(narrowF64)
	case from == soft.F64 && !random && holds(soft.F32, to, 2):
		return viaF32(newStep(narrowF64ToOdd, soft.F32, from, m))
	case from.StorageWidth() > 16:
		return only(reference)
	}
	// The largest float32 is no 16-bit word, so a decoding cannot saturate to it.
	clampsInf := to == soft.F32 && m.Saturate && from.HasInf() && from.Width() <= 8
	switch {
	case (random || clampsInf || to == soft.F64) && holds(soft.F32, from, 0):
		return viaF32(route(soft.F32, from, soft.Mode{})...)
	case random:
		return only(reference)
	}
	return only(lookup)
}

func twinFromF32(to soft.Format, m soft.Mode) twin {
	nearest := m.Rounding == soft.ToNearestEven && !m.FlushSubnormals
	switch {
	case to == soft.F64:
		return widenF32
	case to == soft.F32 && !m.FlushSubnormals:
		return copyF32
	case to == soft.F16 && nearest:
		return roundToF16
	case to == soft.BF16 && nearest:
		return roundToBF16
	case m.Rounding != soft.Stochastic && to.Width() <= 8 && holds(soft.BF16, to, 2):
		return lookupOdd
	case holds(soft.F32, to, 0) && to.MinNormal() >= soft.F32.MinNormal() && isSignMagnitude(to):
		return general
	}
	return reference
}

// holds reports whether every value of inner is one of outer, with bits to spare below its last.
func holds(outer, inner soft.Format, spare int) bool {
	return inner.Layout().FractionBits+spare <= outer.Layout().FractionBits &&
		inner.Max() <= outer.Max() && smallestStep(inner) >= math.Ldexp(smallestStep(outer), spare)
}

func smallestStep(f soft.Format) float64 {
	return math.Ldexp(1, f.Split(0).Exponent-f.Layout().FractionBits)
}

// isSignMagnitude reports whether f's codes are a sign and a magnitude that counts up from zero.
func isSignMagnitude(f soft.Format) bool {
	l := f.Layout()
	return !l.Unsigned && !l.NoZero && !l.TwosComplement
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
