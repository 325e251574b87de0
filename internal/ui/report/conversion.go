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

	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// The table lists as many tensors as fit a screen of 24 lines, within limits.
const (
	tableRows, fewestRows = 10, 3
	screenLines           = 24 - 5 // less the table's head, note and total, and two blank lines
)

// A Conversion is the report of `narrow convert`.
type Conversion struct {
	Input, Output string
	Recipe        convert.Recipe // as its plan has it
	Options       convert.Options
	DryRun        bool
	Result        *convert.Result
	SIMD          string
	Elapsed       time.Duration
	Verbose       bool // the text lists every tensor under its whole name
}

func (c Conversion) measured() bool { return !c.Options.NoStats }

// Target returns the name and any scale rule of the target for the tensors that no rule takes.
func (c Conversion) Target() (name, rule string) {
	name, rule, _ = strings.Cut(c.Recipe.To, ":")
	return name, rule
}

// Text returns the worst tensors, the copied ones and a summary.
func (c Conversion) Text(style Style) string {
	if d := c.Result.Directory; d != nil && d.DoneByOthers {
		return Escape(c.Output) + " is complete, from this input and these options.\n"
	}
	var converted, copied []*convert.Outcome
	for i := range c.Result.Tensors {
		if s := &c.Result.Tensors[i]; s.Action == convert.Converted {
			converted = append(converted, s)
		} else {
			copied = append(copied, s)
		}
	}
	copies, calibration, summary := c.copies(copied, style), c.calibration(style), c.summary(converted, copied)
	rows := min(tableRows, max(screenLines-strings.Count(copies+calibration+summary, "\n")-len(c.Result.Warnings), fewestRows))
	sections := []string{c.losses(converted, rows, style), copies, calibration, summary}
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n")
}

func specials(l convert.Loss) int64 { return l.Overflow + l.NaN + l.Inf }

// worstFirst orders tensors by SNR. Without one, overflows, NaNs and Infs are all there is to go by.
func worstFirst(a, b *convert.Outcome) int {
	return cmp.Or(cmp.Compare(a.Loss.SNR, b.Loss.SNR), cmp.Compare(specials(b.Loss), specials(a.Loss)))
}

func (c Conversion) losses(steps []*convert.Outcome, rows int, style Style) string {
	total := c.Result.Total
	lossless := specials(total) == 0 && (!c.measured() || math.IsInf(total.SNR, 1))
	if len(steps) == 0 || lossless && !c.Verbose {
		return ""
	}
	table := Table{Columns: []Column{
		{Title: "tensor"},
		{Title: "shape", Optional: true},
		{Title: "from", Optional: true, Hidden: len(distinct(steps, source)) == 1},
		{Title: "to", Hidden: len(distinct(steps, target)) == 1},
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
		table.Row(lossCells(s.Name, shapeText(s.Shape), s.From, s.To, s.Loss)...)
	}
	if rest := len(steps) - len(shown); rest > 0 {
		table.Note(fmt.Sprintf("… and %s more; -v lists all", humanize.Comma(int64(rest))))
	}
	if len(steps) > 1 {
		table.Total(lossCells("total", "", "", "", total)...)
	}
	return table.Text(style)
}

func lossCells(name, shape, from, to string, l convert.Loss) []string {
	return []string{
		name, shape, from, to, snrText(l.SNR), numberText(l.MaxError, 3),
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
func (c Conversion) copies(steps []*convert.Outcome, style Style) string {
	const fewCopies = 4
	if len(steps) == 0 {
		return ""
	}
	title := "copied"
	if slices.ContainsFunc(steps, func(s *convert.Outcome) bool { return s.Action != convert.Copied }) {
		title = "not converted"
	}
	table := Table{Columns: []Column{{Title: title}, {Title: "reason"}}}
	if !c.Verbose {
		table.Width = screenWidth
	}
	if c.Verbose || len(steps) <= fewCopies {
		for _, s := range steps {
			table.Row(s.Name, KeptText(s))
		}
		return table.Text(style)
	}
	var first []*convert.Outcome
	counts := map[string]int64{}
	kind := func(s *convert.Outcome) string { return withAction(s, s.Reason) }
	for _, s := range steps {
		if counts[kind(s)]++; counts[kind(s)] == 1 {
			first = append(first, s)
		}
	}
	for _, s := range first {
		if others := counts[kind(s)] - 1; others > 0 {
			table.Row(s.Name+" and "+humanize.Comma(others)+" more", kind(s))
			table.Columns[0].Title = title + " (-v lists all)"
		} else {
			table.Row(s.Name, KeptText(s))
		}
	}
	return table.Text(style)
}

// KeptText says why a tensor was not converted, and what became of it unless it was copied.
func KeptText(s *convert.Outcome) string { return withAction(s, reasonText(s)) }

func reasonText(s *convert.Outcome) string {
	if s.Reason == string(reason.BelowMinSNR) {
		return fmt.Sprintf("%s, to %.2f dB", s.Reason, s.Loss.SNR)
	}
	return s.Reason
}

// withAction adds to a reason what was done, unless that was to copy.
func withAction(s *convert.Outcome, why string) string {
	switch s.Action {
	case convert.Dropped:
		return why + "; dropped"
	case convert.Decoded:
		return why + "; decoded to " + s.To
	}
	return why
}

func (c Conversion) summary(converted, others []*convert.Outcome) string {
	verb := func(did, would string) string {
		if c.DryRun {
			return would
		}
		return did
	}
	did := verb("Converted ", "Would convert ") + spell.Count(int64(len(converted)), "tensor")
	if from := distinct(converted, source); len(from) == 1 {
		did += " from " + from[0]
	}
	did += c.targets(converted)
	if c.Result.Layout == layout.Dense.Name {
		did += " and back"
	}
	if loss := c.Result.Total; len(converted) > 0 && c.measured() && math.IsInf(loss.SNR, 1) && loss.Overflow == 0 {
		did += " exactly"
	}
	counts, clauses := map[convert.Action]int64{}, []string{did}
	for _, s := range others {
		counts[s.Action]++
	}
	for _, action := range []struct {
		convert.Action
		would string
	}{{convert.Copied, "copy"}, {convert.Decoded, "decode"}, {convert.Dropped, "drop"}} {
		if n := counts[action.Action]; n > 0 {
			clauses = append(clauses, verb(string(action.Action), action.would)+" "+humanize.Comma(n))
		}
	}
	return english.WordSeries(clauses, "and") + ".\n" + c.budget() + c.leftOut() + c.outcome() + verdictsText(c.verdicts())
}

// targets gives " to nvfp4", or " (8 to fp8-channel, 6 to nvfp4)".
func (c Conversion) targets(converted []*convert.Outcome) string {
	names := distinct(converted, target)
	switch len(names) {
	case 0:
		if name, _ := c.Target(); len(c.Recipe.Set) == 0 {
			return " to " + name
		}
		return ""
	case 1:
		return " to " + names[0]
	}
	counts := map[string]int64{}
	for _, s := range converted {
		counts[s.To]++
	}
	for i, name := range names {
		names[i] = humanize.Comma(counts[name]) + " to " + name
	}
	return " (" + strings.Join(names, ", ") + ")"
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
	if c.DryRun {
		return fmt.Sprintf("Dry run, nothing written: %s.\n", sizes)
	}
	var before string
	if d != nil && d.Resumed > 0 {
		before = fmt.Sprintf("Kept %s from an earlier run.\n", spell.Count(int64(d.Resumed), "shard"))
	}
	line := func(lead, after string) string {
		path := Escape(c.Output)
		if !c.Verbose {
			path = elide(path, screenWidth-len(lead)-len(after))
		}
		return lead + path + after + "\n"
	}
	cost := fmt.Sprintf(": %s in %s.", sizes, durationText(c.Elapsed))
	if c.Options.Parts <= 1 {
		return before + line("Wrote ", cost)
	}
	before += fmt.Sprintf("Part %d/%d wrote %d of %s%s\n", c.Options.Part, c.Options.Parts, d.Written, spell.Count(int64(d.Shards), "shard"), cost)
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

func source(s *convert.Outcome) string { return s.From }
func target(s *convert.Outcome) string { return s.To }

// distinct returns the formats that some steps read or write, each once.
func distinct(steps []*convert.Outcome, format func(*convert.Outcome) string) (formats []string) {
	for _, s := range steps {
		if !slices.Contains(formats, format(s)) {
			formats = append(formats, format(s))
		}
	}
	return formats
}
