package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow/internal/checkpoint"
	"github.com/narrowfloat/narrow/internal/stats"
)

// tableRows is how many tensors the summary lists. With the lines around them they fit a screen of 24.
const tableRows = 10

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
	var converted, copied []*checkpoint.Step
	for i := range c.Result.Steps {
		if s := &c.Result.Steps[i]; s.Converted() {
			converted = append(converted, s)
		} else {
			copied = append(copied, s)
		}
	}
	sections := []string{c.losses(converted, style), c.copies(copied, style), c.summary(converted, len(copied))}
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n")
}

func specials(l stats.Loss) int64 { return l.Overflow + l.NaN + l.Inf }

// worstFirst orders tensors by SNR. Without one, overflows, NaNs and Infs are all there is to go by.
func worstFirst(a, b *checkpoint.Step) int {
	return cmp.Or(cmp.Compare(a.Loss.SNR(), b.Loss.SNR()), cmp.Compare(specials(b.Loss), specials(a.Loss)))
}

func (c Conversion) losses(steps []*checkpoint.Step, style Style) string {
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
		if len(shown) > tableRows+1 { // the line that stands for the rest is no shorter than one row
			shown = shown[:tableRows]
		}
	}
	for _, s := range shown {
		table.Row(lossCells(s.From.Name, shapeText(s.From.Shape), s.From.DType, s.Loss)...)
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
	table := Table{Columns: []Column{{Title: "copied"}, {Title: "reason"}}}
	if !c.Verbose {
		table.Width = screenWidth
	}
	if c.Verbose || len(steps) <= fewCopies {
		for _, s := range steps {
			table.Row(s.From.Name, reasonText(s))
		}
		return table.Text(style)
	}
	var first []*checkpoint.Step
	counts := map[checkpoint.Reason]int64{}
	for _, s := range steps {
		if counts[s.Reason]++; counts[s.Reason] == 1 {
			first = append(first, s)
		}
	}
	for _, s := range first {
		if others := counts[s.Reason] - 1; others > 0 {
			table.Row(s.From.Name+" and "+humanize.Comma(others)+" more", string(s.Reason))
			table.Columns[0].Title = "copied (-v lists all)"
		} else {
			table.Row(s.From.Name, reasonText(s))
		}
	}
	return table.Text(style)
}

func reasonText(s *checkpoint.Step) string {
	if s.Reason == checkpoint.BelowMinSNR {
		return fmt.Sprintf("%s, to %.2f dB", s.Reason, s.Loss.SNR())
	}
	return string(s.Reason)
}

func (c Conversion) summary(converted []*checkpoint.Step, copied int) string {
	convert, andCopy := "Converted", "copied"
	if c.Options.DryRun {
		convert, andCopy = "Would convert", "copy"
	}
	did := convert + " " + checkpoint.Count(int64(len(converted)), "tensor")
	if from := sourceFormats(converted); len(from) == 1 {
		did += " from " + from[0]
	}
	did += " to " + c.Options.Target.String()
	if loss := c.Result.Loss; len(converted) > 0 && c.measured() && math.IsInf(loss.SNR(), 1) && loss.Overflow == 0 {
		did += " exactly"
	}
	if copied > 0 {
		did += " and " + andCopy + " " + humanize.Comma(int64(copied))
	}

	total := c.total()
	sizes := sizeText(total.BytesIn) + " → " + sizeText(total.BytesOut)
	if c.Options.DryRun {
		return fmt.Sprintf("%s.\nDry run, nothing written: %s.\n", did, sizes)
	}
	after := fmt.Sprintf(": %s in %s.", sizes, durationText(c.Elapsed))
	path := Escape(c.Options.Output)
	if !c.Verbose {
		path = elide(path, screenWidth-len("Wrote ")-len(after))
	}
	return did + ".\nWrote " + path + after + "\n"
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
		if !slices.Contains(formats, s.From.DType) {
			formats = append(formats, s.From.DType)
		}
	}
	return formats
}
