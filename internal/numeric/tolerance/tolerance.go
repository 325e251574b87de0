// Package tolerance decides whether the values that a kernel gave are near enough to those wanted.
// It is the one comparison behind package kerneltest and the compare command.
package tolerance

import (
	"math"
	"math/big"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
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
type Run[T float32 | float64] struct {
	Bytes  []byte
	Values []T // exact, but for integers beyond 2^53
}

// A Judge compares runs of one type with runs of another. It is safe for concurrent use.
type Judge struct {
	Tolerance
	got, want  element.Type
	grid       *element.Grid
	keep       int
	maxSteps   float64 // Steps, or less than any if that is zero: a tiny error can round to no steps
	exactBelow int64   // the magnitude from which a value is not finite, or may be a rounded integer
	signedZero bool    // whether got has a -0
	screen     simd.Screen
	tier       simd.Tier   // Scalar if the screen is of no use
	sieve      *sieveTerms // nil if it is of no use
}

// NewJudge returns a Judge that measures in steps of got and keeps the first few mismatches.
func NewJudge(got, want element.Type, t Tolerance, keep int) *Judge {
	j := &Judge{Tolerance: t, got: got, want: want, grid: got.Grid(), keep: keep, exactBelow: element.Magnitude(math.Inf(1))}
	if !got.IsFloat() || !want.IsFloat() {
		j.exactBelow = element.Magnitude(1 << 53)
	}
	if j.maxSteps = t.Steps; t.Steps == 0 {
		j.maxSteps = -1
	}
	zero := got.Decode(got.Encode(math.Copysign(0, -1)))
	j.signedZero = zero == 0 && math.Signbit(zero)
	j.prepareScreen()
	return j
}

// Compare adds to a tally two runs of equal length, whose first elements have the given index.
func Compare[T float32 | float64](j *Judge, t *Tally, index int64, got, want Run[T]) {
	screen := j.screen
	for start := 0; start < len(got.Values); start += simd.ScreenLength {
		end := min(start+simd.ScreenLength, len(got.Values))
		if passesScreen(j, &screen, t, got.Values[start:end], want.Values[start:end]) {
			continue
		}
		for i := start; ; i++ {
			if i += skim(j, t, got.Values[i:end], want.Values[i:end]); i == end {
				break
			}
			d := Difference{Index: index + int64(i), Got: j.got.Load(got.Bytes, i), Want: j.want.Load(want.Bytes, i)}
			j.examine(t, d, float64(got.Values[i]), float64(want.Values[i]))
		}
	}
}

// prepareScreen lets a kernel do the work of skim, if the types suit it.
func (j *Judge) prepareScreen() {
	s, ok := j.grid.Screen()
	if !ok {
		return
	}
	// The kernel goes by the signs of differences, so a bound must not be -0, nor give Inf times 0.
	s.Steps, s.Abs, s.Rel = j.maxSteps, math.Abs(j.Abs), math.Abs(j.Rel)
	s.Limit = math.Float32bits(float32(math.Float64frombits(uint64(j.exactBelow))))
	s.Flush = uint32(-bit(j.Flush))
	if isFinite(s.Rel) {
		j.screen, j.tier = s, simd.Active
		j.prepareSieve()
	}
}

// passesScreen counts the mismatches of a whole stretch, or returns false if skim would stop in it.
func passesScreen[T float32 | float64](j *Judge, s *simd.Screen, t *Tally, got, want []T) bool {
	g, single := any(got).([]float32)
	if !single || len(g) < simd.ScreenLength {
		return false
	}
	s.WorstSteps, s.WorstAbs, s.WorstRel = t.WorstSteps.Steps, t.WorstAbs.Abs, min(t.WorstRel.Rel, math.MaxFloat64)
	mismatches, ok := j.tier.Screen(s, (*[simd.ScreenLength]float32)(g), (*[simd.ScreenLength]float32)(any(want).([]float32)))
	if !ok || mismatches > 0 && len(t.First) < j.keep {
		return false
	}
	t.Mismatches += mismatches
	return true
}

// skim counts mismatches for as long as counting is all there is to do, and returns how far it came.
// Between two formats nearly every pair differs, so no branch here depends on whether one does.
func skim[T float32 | float64](j *Judge, t *Tally, got, want []T) int {
	want = want[:len(got)]
	worstRel, recording := min(t.WorstRel.Rel, math.MaxFloat64), bit(len(t.First) < j.keep)
	for i := range got {
		g, w := float64(got[i]), float64(want[i])
		a, b := element.Magnitude(g), element.Magnitude(w)
		if max(a, b) >= j.exactBelow || math.Float64bits(g)^math.Float64bits(w) >= 1<<63 || j.Flush && a == 0 && b != 0 {
			return i
		}
		abs, size := math.Abs(g-w), math.Abs(w)
		steps := j.grid.Between(min(a, b), max(a, b))
		mismatch := j.exceeds(steps, abs, size)
		if mismatch&recording != 0 || steps > t.WorstSteps.Steps || abs > t.WorstAbs.Abs || abs > worstRel*size {
			return i
		}
		t.Mismatches += mismatch
	}
	return len(got)
}

// exceeds returns 1 if an error in a value of the given size is outside every bound, and otherwise 0.
func (j *Judge) exceeds(steps, abs, size float64) int64 {
	return bit(steps > j.maxSteps) & bit(abs > j.Abs+float64(j.Rel*size))
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// examine judges any pair, given its place and codes in d and its values.
func (j *Judge) examine(t *Tally, d Difference, g, w float64) {
	var mismatch bool
	if isFinite(g) && isFinite(w) {
		j.measure(&d, g, w)
		if j.allows(t, d.Reason) {
			return
		}
		t.noteWorst(&d, &d, &d)
		mismatch = d.Reason == ZeroSign || j.exceeds(d.Steps, d.Abs, math.Abs(w)) == 1
	} else {
		mismatch = j.examineNonFinite(t, &d, g, w)
	}
	if !mismatch {
		return
	}
	if t.Mismatches++; len(t.First) < j.keep {
		t.First = append(t.First, d)
	}
}

// measure fills in the errors of a finite pair, and their kind.
func (j *Judge) measure(d *Difference, g, w float64) {
	if j.got == j.want && d.Got == d.Want {
		return
	}
	d.Abs, d.Steps = math.Abs(g-w), j.grid.Steps(g, w)
	if max(element.Magnitude(g), element.Magnitude(w)) >= j.exactBelow {
		exact := new(big.Float).SetPrec(53).Sub(j.got.Exact(d.Got), j.want.Exact(d.Want))
		if d.Abs, _ = exact.Abs(exact).Float64(); !j.got.IsFloat() {
			d.Steps = d.Abs
		}
	}
	if d.Abs > 0 {
		d.Rel = d.Abs / math.Abs(w)
	}
	if g == 0 && math.Float64bits(g) != math.Float64bits(w) {
		d.Reason = j.whyZero(g, w)
	}
}

// whyZero names the difference between the zero g and a finite w with other bits.
func (j *Judge) whyZero(g, w float64) Reason {
	sameSign := math.Signbit(g) == math.Signbit(w) || !j.signedZero || j.SignedZero
	switch {
	case w == 0:
		return ZeroSign
	case sameSign && j.grid.IsSubnormal(w):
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

// examineNonFinite judges a pair with an infinity or a NaN, which no bound brings near anything.
func (j *Judge) examineNonFinite(t *Tally, d *Difference, g, w float64) (mismatch bool) {
	d.Reason, d.Steps, d.Abs, d.Rel = NonFinite, math.Inf(1), math.Inf(1), math.Inf(1)
	mismatch = g != w
	if math.IsNaN(g) && math.IsNaN(w) {
		gotCode, wantCode := d.Got, d.Want
		if f := j.got.Format(); f != j.want.Format() {
			// A payload means nothing in another format, which leaves the sign.
			gotCode, _ = f.Encode(g, narrow.Mode{})
			wantCode, _ = f.Encode(w, narrow.Mode{})
		}
		d.Reason, mismatch = NaNBits, gotCode != wantCode && j.NaNBits
		t.NaNs += bit(gotCode != wantCode && !j.NaNBits)
	}
	t.NonFinite += bit(mismatch)
	if g == w || d.Reason == NaNBits {
		t.Shared.count(g)
		return mismatch
	}
	if !t.HasLoneSpecials() {
		t.firstLone = *d
	}
	t.GotOnly.count(g)
	t.WantOnly.count(w)
	return true
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
