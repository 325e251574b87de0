package tolerance

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/numeric/element"
)

// Reason is the kind of a difference.
type Reason uint8

// The kinds of difference.
const (
	Value     Reason = iota // two finite numbers
	ZeroSign                // +0 and -0
	Flushed                 // zero in place of a subnormal
	NaNBits                 // two NaNs
	NonFinite               // an infinity or a NaN, and anything else
)

// A Difference is a pair of elements that are not the same.
type Difference struct {
	Index           int64
	Got, Want       uint64 // codes
	Reason          Reason
	Steps, Abs, Rel float64 // +Inf unless both are finite
}

// Describe gives both values with their bits, and says in a few words how they differ.
func (d Difference) Describe(got, want element.Type) string {
	return fmt.Sprintf("got %s, want %s: %s", got.Describe(d.Got), want.Describe(d.Want), d.explain())
}

// LooksFlushed reports whether a zero is too far from the subnormal that is wanted for a wrong rounding to have made it.
func (d Difference) LooksFlushed() bool { return d.Reason == Flushed && d.Steps > 1 }

func (d Difference) explain() string {
	switch d.Reason {
	case ZeroSign:
		return "wrong sign of zero"
	case Flushed:
		if d.LooksFlushed() {
			return "subnormal flushed to zero"
		}
	case NaNBits:
		return "NaN with other bits"
	case NonFinite:
		return "not finite"
	}
	return "off by " + formatSteps(d.Steps)
}

func formatSteps(steps float64) string {
	if steps == 1 {
		return "1 step"
	}
	return strconv.FormatFloat(steps, 'g', 7, 64) + " steps"
}

// A Tally is what a Judge has found so far. The zero Tally is empty.
type Tally struct {
	Mismatches int64
	NonFinite  int64 // those mismatches that have an infinity or a NaN

	// The NaNs and infinities of one side where the other has something else, and those that both have at one place.
	GotOnly, WantOnly, Shared Specials
	firstLone                 Difference // of those in GotOnly or WantOnly

	// Differences that an allowance let through.
	SignedZeros, Flushed, NaNs int64

	// The first of the largest errors between finite values, within the bounds or not.
	// What an allowance let through is left out.
	WorstSteps, WorstAbs, WorstRel Difference

	First []Difference
}

func (t *Tally) counts() [11]*int64 {
	return [...]*int64{
		&t.Mismatches, &t.NonFinite, &t.SignedZeros, &t.Flushed, &t.NaNs,
		&t.GotOnly.NaN, &t.GotOnly.Inf, &t.WantOnly.NaN, &t.WantOnly.Inf, &t.Shared.NaN, &t.Shared.Inf,
	}
}

// noteWorst takes a candidate for each measure. Of equal errors, the one that is noted first stays.
func (t *Tally) noteWorst(steps, abs, rel *Difference) {
	if steps.Steps > t.WorstSteps.Steps {
		t.WorstSteps = *steps
	}
	if abs.Abs > t.WorstAbs.Abs {
		t.WorstAbs = *abs
	}
	if rel.Rel > t.WorstRel.Rel {
		t.WorstRel = *rel
	}
}

// AddCounts adds the counts of another tally to t, and leaves its differences out.
func (t *Tally) AddCounts(other *Tally) {
	more := other.counts()
	for i, count := range t.counts() {
		*count += *more[i]
	}
}

// Merge adds to t the tally of the elements that follow its own.
func (j *Judge) Merge(t, next *Tally) {
	if !t.HasLoneSpecials() {
		t.firstLone = next.firstLone
	}
	t.AddCounts(next)
	t.noteWorst(&next.WorstSteps, &next.WorstAbs, &next.WorstRel)
	t.First = append(t.First, next.First[:min(len(next.First), j.keep-len(t.First))]...)
}

// Worst names the largest errors and their places, or is empty if no finite values differ.
func (t *Tally) Worst(place func(index int64) string) string {
	if t.WorstAbs.Abs == 0 {
		return ""
	}
	title := "worst"
	if t.HasLoneSpecials() {
		title = "worst finite"
	}
	return fmt.Sprintf("%s: %s at %s; absolute %.3g at %s; relative %.3g at %s", title,
		formatSteps(t.WorstSteps.Steps), place(t.WorstSteps.Index),
		t.WorstAbs.Abs, place(t.WorstAbs.Index), t.WorstRel.Rel, place(t.WorstRel.Index))
}

// Allowed counts the uses of each allowance, or is empty if there were none.
func (t *Tally) Allowed() string {
	var uses []string
	for _, allowance := range []struct {
		name string
		used int64
	}{{"sign of zero", t.SignedZeros}, {"flushed subnormal", t.Flushed}, {"NaN with other bits", t.NaNs}} {
		if allowance.used > 0 {
			uses = append(uses, fmt.Sprintf("%s ×%d", allowance.name, allowance.used))
		}
	}
	if uses == nil {
		return ""
	}
	return "allowed: " + strings.Join(uses, ", ")
}
