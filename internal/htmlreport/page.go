// Package htmlreport writes what convert, sweep or compare found as one self-contained web page.
//
// A [Page] is plain data. It travels in the file as JSON, and the page's script draws it,
// so that no text from a tensor file is ever read as markup.
package htmlreport

import "github.com/narrowfloat/narrow/internal/stats"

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
	Targets  []Target // several in a sweep, and otherwise one
	Tensors  []Tensor
}

// A Fact is a labelled piece of text, such as "rounding" and "nearest-even".
type Fact struct{ Label, Value string }

// A Target is a format or scheme, with its totals. In a comparison it stands for GOT, and needs no name.
type Target struct {
	Name  string
	Bytes int64   // of all the tensors; 0 for the sum of their results' Bytes
	SNR   float64 // in dB, over the measured tensors; +Inf if nothing was lost, and NaN if not known
}

// A Tensor is one tensor of the input, or of WANT.
type Tensor struct {
	Name       string
	Shape      []int64
	Type       string // its format or scheme
	Bytes      int64
	Magnitudes stats.Histogram // of its values; empty if they were not read
	Results    []Result        // one for each of the page's targets, in their order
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
	Overflow, Underflow int64 // in a conversion

	// These are for a comparison.
	Differs    bool // it failed, for whatever reason
	Mismatches int64
	MaxULP     float64
}

// Measured returns the result of a tensor that was converted to a type with the given loss.
func Measured(typeName string, bytes int64, loss stats.Loss) Result {
	return Result{
		Type: typeName, Bytes: bytes, Measured: true,
		SNR: loss.SNR(), MaxError: loss.MaxError, Overflow: loss.Overflow, Underflow: loss.Underflow,
	}
}
