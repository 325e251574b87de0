package tolerance

import (
	"math"
	"slices"
	"strings"
)

// Specials counts NaNs and infinities.
type Specials struct{ NaN, Inf int64 }

// Add includes other in s.
func (s *Specials) Add(other Specials) {
	s.NaN += other.NaN
	s.Inf += other.Inf
}

func (s *Specials) count(x float64) {
	s.NaN += bit(math.IsNaN(x))
	s.Inf += bit(math.IsInf(x, 0))
}

// Any reports whether there is a NaN or an infinity.
func (s Specials) Any() bool { return s != Specials{} }

// Text gives the counts that are not zero, as in "3 NaN and 1 Inf".
func (s Specials) Text(number func(int64) string) string {
	var parts []string
	if s.NaN > 0 {
		parts = append(parts, number(s.NaN)+" NaN")
	}
	if s.Inf > 0 {
		parts = append(parts, number(s.Inf)+" Inf")
	}
	return strings.Join(parts, " and ")
}

// HasLoneSpecials reports whether one side has a NaN or an infinity where the other has something else.
// The largest errors leave such pairs out, so they are then no measure of the whole.
func (t *Tally) HasLoneSpecials() bool { return t.GotOnly.Any() || t.WantOnly.Any() }

// LoneSpecials counts those pairs, as in "; only got has 3 NaN", to follow a count of mismatches.
func (t *Tally) LoneSpecials(got, want string, number func(int64) string) (text string) {
	if t.GotOnly.Any() {
		text += "; only " + got + " has " + t.GotOnly.Text(number)
	}
	if t.WantOnly.Any() {
		text += "; only " + want + " has " + t.WantOnly.Text(number)
	}
	return text
}

// Examples returns the mismatches to show. The first with a lone NaN or infinity leads, however late it comes.
func (t *Tally) Examples() []Difference {
	if !t.HasLoneSpecials() {
		return t.First
	}
	others := slices.DeleteFunc(slices.Clone(t.First), func(d Difference) bool { return d.Index == t.firstLone.Index })
	return slices.Insert(others, 0, t.firstLone)
}
