package simd

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A Plan is the steps of a conversion.
type Plan struct {
	key   uint64
	steps []*step
}

var (
	plans       sync.Map                 // by key
	recentPlans [64]atomic.Pointer[Plan] // by a hash of the key; several times as quick
)

// PlanFor returns the plan from one Operand's format and packing to another's.
func PlanFor(to, from soft.Format, packsTo, packsFrom bool, m *soft.Mode) *Plan {
	key := uint64(to.ID())<<38 | uint64(from.ID())<<12 | uint64(m.Rounding)<<4 |
		bit(m.Saturate)<<3 | bit(m.FlushSubnormals)<<2 | bit(packsTo)<<1 | bit(packsFrom)
	recent := &recentPlans[key*0x9e3779b97f4a7c15>>58]
	if p := recent.Load(); p != nil && p.key == key {
		return p
	}
	p, ok := plans.Load(key)
	if !ok {
		p, _ = plans.LoadOrStore(key, &Plan{key, stepsFor(to.Detached(), from.Detached(), packsTo, packsFrom, *m)})
	}
	recent.Store(p.(*Plan))
	return p.(*Plan)
}

func stepsFor(to, from soft.Format, packsTo, packsFrom bool, m soft.Mode) (steps []*step) {
	m.Nudge(false, 0) // panics on an unknown rounding, whatever the data
	if packsFrom && from.StorageWidth() < 8 {
		steps = append(steps, packingStep(unpack, from))
	}
	steps = append(steps, route(to, from, m)...)
	if packsTo && to.StorageWidth() < 8 {
		steps = append(steps, packingStep(pack, to))
	}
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
