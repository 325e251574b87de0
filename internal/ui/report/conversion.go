package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/checkpoint"
)

// The table lists as many tensors as fit a screen of 24 lines, within limits.
const (
	tableRows, fewestRows = 10, 3
	screenLines           = 24 - 5 // less the table's head, note and total, and two blank lines
)

// A Conversion is the report of `narrow convert`.
type Conversion struct {
	Input   string
	Options checkpoint.Options
	Result  checkpoint.Result
	SIMD    string
	Elapsed time.Duration
	Verbose bool // the text lists every tensor under its whole name
}

func (c Conversion) measured() bool { return !c.Options.Converter.SkipErrors }

// Text returns the worst tensors, the copied ones and a summary.
func (c Conversion) Text(style Style) string {
	if d := c.Result.Directory; d != nil && d.Already {
		return Escape(c.Options.Output) + " is complete, from this input and these options.\n"
	}
	var converted, copied []*checkpoint.Step
	for _, s := range c.Result.Steps {
		if s.Converted() {
			converted = append(converted, s)
		} else {
			copied = append(copied, s)
		}
	}
	copies, summary := c.copies(copied, style), c.summary(converted, copied)
	rows := min(tableRows, max(screenLines-strings.Count(copies+summary, "\n")-len(c.Result.Warnings), fewestRows))
	sections := []string{c.losses(converted, rows, style), copies, summary}
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n")
}

func specials(l stats.Loss) int64 { return l.Overflow + l.NaN + l.Inf }

// worstFirst orders tensors by SNR. Without one, overflows, NaNs and Infs are all there is to go by.
func worstFirst(a, b *checkpoint.Step) int {
	return cmp.Or(cmp.Compare(a.Loss.SNR(), b.Loss.SNR()), cmp.Compare(specials(b.Loss), specials(a.Loss)))
}

func (c Conversion) losses(steps []*checkpoint.Step, rows int, style Style) string {
	total := c.Result.Loss
	lossless := specials(total) == 0 && (!c.measured() || math.IsInf(total.SNR(), 1))
	if len(steps) == 0 || lossless && !c.Verbose {
		return ""
	}
	table := Table{Columns: []Column{
		{Title: "tensor"},
		{Title: "shape", Optional: true},
		{Title: "from", Optional: true, Hidden: len(sourceFormats(steps)) == 1},
		{Title: "SNR dB", Right: true, Hidden: !c.measured()},
		{Title: "max error", Right: true, Hidden: !c.measured()},
		{Title: "overflow", Right: true, Hidden: total.Overflow == 0},
		{Title: "underflow", Right: true, Optional: true, Hidden: !c.measured() || total.Underflow == 0},
		{Title: "NaN", Right: true, Optional: true, Hidden: total.NaN == 0},
		{Title: "Inf", Right: true, Optional: true, Hidden: total.Inf == 0},
	}}
	shown := slices.SortedStableFunc(slices.Values(steps), worstFirst)
	if !c.Verbose {
		table.Width = screenWidth
		if len(shown) > rows+1 { // the line that stands for the rest is no shorter than one row
			shown = shown[:rows]
		}
	}
	for _, s := range shown {
		table.Row(lossCells(s.Tensor.Name, shapeText(s.Tensor.Shape), s.Tensor.DType(), s.Loss)...)
	}
	if rest := len(steps) - len(shown); rest > 0 {
		table.Note(fmt.Sprintf("… and %s more; -v lists all", humanize.Comma(int64(rest))))
	}
	if len(steps) > 1 {
		table.Total(lossCells("total", "", "", total)...)
	}
	return table.Text(style)
}

func lossCells(name, shape, from string, l stats.Loss) []string {
	return []string{
		name, shape, from, snrText(l.SNR()), numberText(l.MaxError, 3),
		humanize.Comma(l.Overflow), humanize.Comma(l.Underflow), humanize.Comma(l.NaN), humanize.Comma(l.Inf),
	}
}

func snrText(snr float64) string {
	if math.IsInf(snr, 1) {
		return "exact"
	}
	return fmt.Sprintf("%.1f", snr)
}

// copies lists the copied tensors: one line for each, or if they are many, for each reason.
func (c Conversion) copies(steps []*checkpoint.Step, style Style) string {
	const fewCopies = 4
	if len(steps) == 0 {
		return ""
	}
	title := "copied"
	if slices.ContainsFunc(steps, func(s *checkpoint.Step) bool { return s.Action != checkpoint.Copied }) {
		title = "not converted"
	}
	table := Table{Columns: []Column{{Title: title}, {Title: "reason"}}}
	if !c.Verbose {
		table.Width = screenWidth
	}
	if c.Verbose || len(steps) <= fewCopies {
		for _, s := range steps {
			table.Row(s.Tensor.Name, KeptText(s))
		}
		return table.Text(style)
	}
	var first []*checkpoint.Step
	counts := map[string]int64{}
	kind := func(s *checkpoint.Step) string { return withAction(s, string(s.Reason)) }
	for _, s := range steps {
		if counts[kind(s)]++; counts[kind(s)] == 1 {
			first = append(first, s)
		}
	}
	for _, s := range first {
		if others := counts[kind(s)] - 1; others > 0 {
			table.Row(s.Tensor.Name+" and "+humanize.Comma(others)+" more", kind(s))
			table.Columns[0].Title = title + " (-v lists all)"
		} else {
			table.Row(s.Tensor.Name, KeptText(s))
		}
	}
	return table.Text(style)
}

// KeptText says why a tensor was not converted, and what became of it unless it was copied.
func KeptText(s *checkpoint.Step) string { return withAction(s, reasonText(s)) }

func reasonText(s *checkpoint.Step) string {
	if s.Reason == checkpoint.BelowMinSNR {
		return fmt.Sprintf("%s, to %.2f dB", s.Reason, s.Loss.SNR())
	}
	return string(s.Reason)
}

// withAction adds to a reason what was done, unless that was to copy.
func withAction(s *checkpoint.Step, reason string) string {
	switch s.Action {
	case checkpoint.Dropped:
		return reason + "; dropped"
	case checkpoint.Decoded:
		return reason + "; decoded to " + s.To
	}
	return reason
}

func (c Conversion) summary(converted, others []*checkpoint.Step) string {
	verb := func(did, would string) string {
		if c.Options.DryRun {
			return would
		}
		return did
	}
	did := verb("Converted ", "Would convert ") + spell.Count(int64(len(converted)), "tensor")
	if from := sourceFormats(converted); len(from) == 1 {
		did += " from " + from[0]
	}
	did += " to " + c.Options.Target.String()
	if c.Options.Target.IsScheme() && c.Options.Layout == checkpoint.Dense {
		did += " and back"
	}
	if loss := c.Result.Loss; len(converted) > 0 && c.measured() && math.IsInf(loss.SNR(), 1) && loss.Overflow == 0 {
		did += " exactly"
	}
	counts, clauses := map[checkpoint.Action]int64{}, []string{did}
	for _, s := range others {
		counts[s.Action]++
	}
	for _, action := range []struct {
		checkpoint.Action
		would string
	}{{checkpoint.Copied, "copy"}, {checkpoint.Decoded, "decode"}, {checkpoint.Dropped, "drop"}} {
		if n := counts[action.Action]; n > 0 {
			clauses = append(clauses, verb(string(action.Action), action.would)+" "+humanize.Comma(n))
		}
	}
	return english.WordSeries(clauses, "and") + ".\n" + c.leftOut() + c.outcome()
}

// leftOut lists the files of a directory that were not copied.
func (c Conversion) leftOut() string {
	d := c.Result.Directory
	if d == nil || len(d.LeftOut) == 0 || d.Pending > 0 {
		return ""
	}
	const lead = "Files left out: "
	names, rest := d.LeftOut, ""
	for !c.Verbose && len(names) > 1 && len(lead+strings.Join(names, ", ")+rest) >= screenWidth {
		names = names[:min(len(names)-1, screenWidth)]
		rest = fmt.Sprintf(" and %d more; -v lists all", len(d.LeftOut)-len(names))
	}
	return lead + Escape(strings.Join(names, ", ")) + rest + ".\n"
}

func (c Conversion) outcome() string {
	total, d := c.total(), c.Result.Directory
	sizes := sizeText(total.BytesIn) + " → " + sizeText(total.BytesOut)
	if c.Options.DryRun {
		return fmt.Sprintf("Dry run, nothing written: %s.\n", sizes)
	}
	var before string
	if d != nil && d.Resumed > 0 {
		before = fmt.Sprintf("Kept %s from an earlier run.\n", spell.Count(int64(d.Resumed), "shard"))
	}
	line := func(lead, after string) string {
		path := Escape(c.Options.Output)
		if !c.Verbose {
			path = elide(path, screenWidth-len(lead)-len(after))
		}
		return lead + path + after + "\n"
	}
	cost := fmt.Sprintf(": %s in %s.", sizes, durationText(c.Elapsed))
	part := c.Options.Part
	if part.Count <= 1 {
		return before + line("Wrote ", cost)
	}
	before += fmt.Sprintf("Part %d/%d wrote %d of %s%s\n", part.Index, part.Count, d.Written, spell.Count(int64(d.Shards), "shard"), cost)
	if d.Pending > 0 {
		return before + line("", fmt.Sprintf(" waits for %s from other parts.", spell.Count(int64(d.Pending), "shard")))
	}
	return before + line("", " is complete.")
}

func durationText(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", max(d.Milliseconds(), 1))
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// sourceFormats returns the distinct formats that the steps read.
func sourceFormats(steps []*checkpoint.Step) []string {
	var formats []string
	for _, s := range steps {
		if !slices.Contains(formats, s.Tensor.DType()) {
			formats = append(formats, s.Tensor.DType())
		}
	}
	return formats
}
