// Package htmlreport writes what convert, sweep or compare found as one self-contained web page.
//
// A [Page] travels in the file as JSON, and the page's script draws it,
// so that no text from a tensor file is ever read as markup.
package htmlreport

import (
	"math"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

// Command is the subcommand that a page reports on. It picks the page's columns and wording.
type Command string

// The commands that write a page.
const (
	Convert Command = "convert"
	Sweep   Command = "sweep"
	Compare Command = "compare"
)

// A Page is a report on some tensors, each measured against every target.
type Page struct {
	Command  Command
	Input    string   // the path of IN, or of GOT
	Against  string   // the path of WANT, in a comparison
	Facts    []Fact   // settings and the like, listed under the title
	Warnings []string // as the command printed them
	Specials []string // in a comparison, the sentences on NaNs and infinities that head the page
	LeftOut  string   // in a comparison, the tensors that are not among Tensors
	Targets  []Target // several in a sweep, and otherwise one
	Tensors  []Tensor
}

// A Fact is a labelled piece of text, such as "rounding" and "nearest-even".
type Fact struct{ Label, Value string }

// A Target is a format or scheme, with its totals. In a comparison it stands for GOT, and needs no name.
type Target struct {
	Name  string
	Bytes int64    // of all the tensors; 0 for the sum of their results' Bytes
	SNR   float64  // in dB, over the measured tensors; +Inf if nothing was lost, and NaN if not known
	KL    *float64 // in a sweep that ran the results
}

// A Tensor is one tensor of the input, or of WANT.
type Tensor struct {
	Name       string
	Shape      []int64
	Type       string // its format or scheme
	Bytes      int64
	Magnitudes stats.Histogram // of its values; empty if they were not read

	// Result gives that of one of the page's targets. A sweep of a large model has too many to keep them all.
	Result func(target int) Result
}

// A Result is what a tensor became under one target, or what it is in GOT.
type Result struct {
	Type  string // its format or scheme now, by the name that narrow prints; the page looks up the range
	Bytes int64
	Note  string // why it was copied, or what is wrong with it

	// Measured says that the figures below are known. It is false for a tensor that was copied or has no partner.
	Measured            bool
	SNR                 float64 // in dB; +Inf if nothing was lost
	MaxError            float64
	Overflow, Underflow int64              // in a conversion
	Specials            tolerance.Specials // in the input, or the places of each kind in either side of a comparison

	// These are for a comparison.
	Differs    bool // it failed, for whatever reason
	Tolerated  bool // it passed, but only by a bound or an allowance
	Mismatches int64
	MaxULP     float64
}

// specials returns the sentences that head the page. A sweep has none: it refuses NaN and Inf, and saturates.
func (p *Page) specials() (sentences []string) {
	if p.Command != Convert {
		return p.Specials
	}
	var given tolerance.Specials
	var overflow int64
	var holders, overflowed []string
	for i := range p.Tensors {
		name, r := p.Tensors[i].Name, p.Tensors[i].Result(0)
		if r.Specials.Any() {
			given.Add(r.Specials)
			holders = append(holders, name)
		}
		if r.Overflow > 0 && math.IsInf(r.MaxError, 1) {
			overflow += r.Overflow
			overflowed = append(overflowed, name)
		}
	}
	if overflow > 0 {
		sentences = append(sentences,
			"Overflow made NaN or Inf in "+report.TensorsText(overflowed)+", with "+spell.Count(overflow, "value")+" out of range.")
	}
	if given.Any() {
		sentences = append(sentences, "The input has "+report.SpecialsText(given, holders)+". SNR leaves those out.")
	}
	return sentences
}
