// Package tolerance decides whether the values that a kernel gave are near enough to those wanted.
// It is the one comparison behind package kerneltest and the compare command.
package tolerance

import (
	"math"
	"math/big"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/element"
)

// Tolerance has the fields of kerneltest.Tolerance, where they are described.
type Tolerance struct {
	Steps      float64
	Abs, Rel   float64
	SignedZero bool
	Flush      bool
	NaNBits    bool
}

// A Run is consecutive elements, as stored and as decoded.
type Run struct {
	Bytes  []byte
	Values []float64
}

// A Judge compares runs of one type with runs of another. It is safe for concurrent use.
type Judge struct {
	Tolerance
	got, want  element.Type
	grid       element.Grid
	keep       int
	exactBelow float64 // from here on, an integer may have been rounded in Run.Values
	signedZero bool    // whether got has a -0
}

// NewJudge returns a Judge that measures in steps of got and keeps the first few mismatches.
func NewJudge(got, want element.Type, t Tolerance, keep int) *Judge {
	j := &Judge{Tolerance: t, got: got, want: want, grid: got.Grid(), keep: keep, exactBelow: math.Inf(1)}
	if !got.IsFloat() || !want.IsFloat() {
		j.exactBelow = 1 << 53
	}
	zero := got.Decode(got.Encode(math.Copysign(0, -1)))
	j.signedZero = zero == 0 && math.Signbit(zero)
	return j
}

// Compare adds to a tally two runs of equal length, whose first elements have the given index.
func (j *Judge) Compare(t *Tally, index int64, got, want Run) {
	for i, g := range got.Values {
		w := want.Values[i]
		abs, ordinary := math.Abs(g-w), math.Abs(w) < j.exactBelow && math.Abs(g) < j.exactBelow
		if ordinary && math.Float64bits(g) == math.Float64bits(w) {
			continue
		}

		var reason Reason
		var steps float64
		switch {
		case ordinary && g != 0:
			steps = j.grid.Steps(g, w)
		case ordinary:
			steps, reason = j.grid.Steps(g, w), j.whyZero(g, w)
			if j.allows(t, reason) {
				continue
			}
		case isFinite(g) && isFinite(w):
			if abs, steps = j.largeDistance(got.Bytes, want.Bytes, i); abs == 0 {
				continue
			}
		default:
			if reason, differ := j.compareNonFinite(t, got, want, i); differ {
				t.NonFinite++
				if t.Mismatches++; len(t.First) < j.keep {
					inf := math.Inf(1)
					t.First = append(t.First, j.difference(index, got, want, i, reason, inf, inf))
				}
			}
			continue
		}

		if steps > t.WorstSteps.Steps || abs > t.WorstAbs.Abs || abs > t.WorstRel.Rel*math.Abs(w) {
			t.noteWorst(j.difference(index, got, want, i, reason, steps, abs))
		}
		if reason != ZeroSign && (steps <= j.Steps && j.Steps > 0 || abs <= j.Abs+float64(j.Rel*math.Abs(w))) {
			continue
		}
		if t.Mismatches++; len(t.First) < j.keep {
			t.First = append(t.First, j.difference(index, got, want, i, reason, steps, abs))
		}
	}
}

// whyZero names the difference between the zero g and a finite w with other bits.
func (j *Judge) whyZero(g, w float64) Reason {
	sameSign := math.Signbit(g) == math.Signbit(w) || !j.signedZero || j.SignedZero
	switch {
	case w == 0:
		return ZeroSign
	case sameSign && math.Abs(w) < j.grid.MinNormal && !math.IsInf(j.grid.MinNormal, 0):
		return Flushed
	}
	return Value
}

// allows reports whether an allowance covers a difference, and counts its use.
func (j *Judge) allows(t *Tally, reason Reason) bool {
	switch {
	case reason == ZeroSign && (j.SignedZero || j.Abs > 0):
		t.SignedZeros++
	case reason == Flushed && j.Flush:
		t.Flushed++
	default:
		return false
	}
	return true
}

// largeDistance measures from the codes, for integers that a float64 cannot hold.
func (j *Judge) largeDistance(got, want []byte, i int) (abs, steps float64) {
	gotCode, wantCode := j.got.Load(got, i), j.want.Load(want, i)
	if j.got == j.want && gotCode == wantCode {
		return 0, 0
	}
	abs, _ = new(big.Float).SetPrec(53).Sub(j.got.Exact(gotCode), j.want.Exact(wantCode)).Float64()
	if abs = math.Abs(abs); j.got.IsFloat() {
		return abs, j.grid.Steps(j.got.Decode(gotCode), j.want.Decode(wantCode))
	}
	return abs, abs
}

// compareNonFinite judges a pair with an infinity or a NaN, which no distance brings near anything.
func (j *Judge) compareNonFinite(t *Tally, got, want Run, i int) (reason Reason, differ bool) {
	g, w := got.Values[i], want.Values[i]
	if !math.IsNaN(g) || !math.IsNaN(w) {
		return NonFinite, g != w
	}
	gotCode, wantCode := j.got.Load(got.Bytes, i), j.want.Load(want.Bytes, i)
	if f := j.got.Format(); f != j.want.Format() {
		// A payload means nothing in another format, which leaves the sign.
		gotCode, _ = f.Encode(g, narrow.Mode{})
		wantCode, _ = f.Encode(w, narrow.Mode{})
	}
	if gotCode != wantCode && !j.NaNBits {
		t.NaNs++
	}
	return NaNBits, gotCode != wantCode && j.NaNBits
}

func (j *Judge) difference(index int64, got, want Run, i int, reason Reason, steps, abs float64) Difference {
	d := Difference{
		Index: index + int64(i), Got: j.got.Load(got.Bytes, i), Want: j.want.Load(want.Bytes, i),
		Reason: reason, Steps: steps, Abs: abs, Rel: abs,
	}
	if abs > 0 && isFinite(want.Values[i]) {
		d.Rel = abs / math.Abs(want.Values[i])
	}
	return d
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
