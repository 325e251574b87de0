package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/inspect/compare"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// A Comparison is the report of `narrow compare`.
type Comparison struct {
	compare.Result
	Verbose bool
}

// Text returns the counts of NaNs and infinities, the differences of names and shapes, a table of the tensors
// whose values differ, the first mismatches, what was left out, and the verdict.
func (c Comparison) Text(style Style) string {
	var problems, notFinite, failed, passed []*compare.Tensor
	var allowed tolerance.Tally
	for i := range c.Tensors {
		t := &c.Tensors[i]
		switch {
		case t.Problem != "":
			problems = append(problems, t)
		case t.HasLoneSpecials():
			notFinite = append(notFinite, t)
		case !t.Equal:
			failed = append(failed, t)
		case c.Verbose || t.WorstAbs.Abs > 0:
			passed = append(passed, t)
		}
		allowed.SignedZeros += t.SignedZeros
		allowed.Flushed += t.Flushed
		allowed.NaNs += t.NaNs
	}
	failed = append(notFinite, failed...)

	var specials string
	for _, sentence := range c.Specials() {
		specials += style.Warning(Escape(sentence)) + "\n"
	}
	parts := []string{specials, c.problemText(problems), c.table(append(failed, passed...), style)}
	for _, t := range c.shorten(failed, 1) {
		parts = append(parts, mismatchText(t, style))
	}
	var text strings.Builder
	for _, part := range parts {
		if part != "" {
			text.WriteString(part + "\n")
		}
	}
	if uses := allowed.Allowed(); uses != "" {
		text.WriteString(uses + "\n")
	}
	if leftOut := c.LeftOutText(); leftOut != "" {
		text.WriteString("left out: " + leftOut + "\n")
	}
	return text.String() + c.verdict(len(problems)+len(failed), style) + "\n"
}

// LeftOutText says how many tensors were not compared and why, or returns "".
func (c Comparison) LeftOutText() string {
	var parts []string
	if n := c.LeftOut.Only; n > 0 {
		parts = append(parts, spell.Count(n, "tensor")+" by --only")
	}
	if n := c.LeftOut.ActivationScales; n > 0 {
		parts = append(parts, spell.Count(n, "activation scale")+" that only one side has")
	}
	return strings.Join(parts, ", ")
}

// maxListed keeps each list short enough for the whole report to fit a screen.
const maxListed = 8

func (c Comparison) shorten(tensors []*compare.Tensor, most int) []*compare.Tensor {
	if c.Verbose {
		return tensors
	}
	return tensors[:min(len(tensors), most)]
}

func moreText(hidden int) string {
	return fmt.Sprintf("and %s more; -v lists all", humanize.Comma(int64(hidden)))
}

func (c Comparison) problemText(tensors []*compare.Tensor) string {
	var text strings.Builder
	shown := c.shorten(tensors, maxListed)
	for _, t := range shown {
		fmt.Fprintf(&text, "%s: %s\n", Escape(t.Name), DescribeProblem(t))
	}
	if len(shown) < len(tensors) {
		text.WriteString(moreText(len(tensors)-len(shown)) + "\n")
	}
	return text.String()
}

// DescribeProblem says why the values of a tensor were not compared, or returns "".
func DescribeProblem(t *compare.Tensor) string {
	switch t.Problem {
	case compare.Missing:
		return "missing from GOT"
	case compare.Extra:
		return "not in WANT"
	case compare.Shape:
		return fmt.Sprintf("got shape %s, want %s", shapeText(t.Got.Shape), shapeText(t.Want.Shape))
	case compare.DType:
		return fmt.Sprintf("got type %s, which cannot be compared with %s", t.Got.DType(), t.Want.DType())
	}
	return ""
}

func (c Comparison) table(tensors []*compare.Tensor, style Style) string {
	if len(tensors) == 0 {
		return ""
	}
	table := Table{Columns: []Column{
		{Title: "tensor"},
		{Title: "got", Optional: true},
		{Title: "want", Optional: true},
		{Title: "mismatches", Right: true},
		{Title: "max ULP", Right: true},
		{Title: "max error", Right: true},
		{Title: "SNR dB", Right: true},
		{Title: "result"},
	}}
	if !c.Verbose {
		table.Width = screenWidth
	}
	shown := c.shorten(tensors, maxListed)
	for _, t := range shown {
		steps, abs, snr := t.Errors()
		decibels := "-"
		if !math.IsInf(snr, 1) {
			decibels = fmt.Sprintf("%.1f", snr)
		}
		table.Row(t.Name, t.Got.DType(), t.Want.DType(), humanize.Comma(t.Mismatches),
			numberText(steps, 4), numberText(abs, 3), decibels, resultText(t))
	}
	if len(shown) < len(tensors) {
		table.Note(moreText(len(tensors) - len(shown)))
	}
	return table.Text(style)
}

func resultText(t *compare.Tensor) string {
	switch {
	case t.Equal:
		return "ok"
	case t.GotOnly.NaN+t.WantOnly.NaN > 0:
		return "NaN"
	case t.HasLoneSpecials():
		return "Inf"
	case t.LowSNR:
		return "low SNR"
	}
	return "differs"
}

// remedies name the flag that decides whether a kind of difference counts.
var remedies = map[tolerance.Reason]string{
	tolerance.ZeroSign: " (see --allow signed-zero)",
	tolerance.Flushed:  " (see --allow flush)",
}

func mismatchText(t *compare.Tensor, style Style) string {
	if t.Mismatches == 0 {
		return "" // only its SNR failed
	}
	place := func(index int64) string { return spell.Position(t.Shape, index) }
	text := style.Strong(fmt.Sprintf("%s: mismatches in %s of %s%s", Escape(t.Name),
		humanize.Comma(t.Mismatches), spell.Count(t.Len(), "element"), t.LoneSpecials("GOT", "WANT", humanize.Comma))) + "\n"
	for _, d := range t.Examples() {
		text += fmt.Sprintf("  at %s: %s%s\n", place(d.Index), d.Describe(t.Got.Type, t.Want.Type), remedies[d.Reason])
	}
	if worst := t.Worst(place); worst != "" {
		text += "  " + worst + "\n"
	}
	if t.Got.IsQuantized() && !t.Want.IsQuantized() {
		text += "  GOT is " + t.Got.DType() + ", in steps of f32; --min-snr suits a quantized tensor\n"
	}
	return text
}

func (c Comparison) verdict(different int, style Style) string {
	var elements int64
	for i := range c.Tensors {
		elements += c.Tensors[i].Len()
	}
	tensors := spell.Count(int64(len(c.Tensors)), "tensor")
	if different > 0 {
		return fmt.Sprintf("%s %s of %s%s.", style.Error("Different:"), humanize.Comma(int64(different)), tensors, c.problemCounts())
	}
	word := "Within tolerance:"
	if c.Identical() {
		word = "Equal:"
	}
	return fmt.Sprintf("%s %s, %s.", style.Strong(word), tensors, spell.Count(elements, "element"))
}

// problemCounts tells of every kind of problem, since a shortened list may show only one.
func (c Comparison) problemCounts() string {
	counts := map[compare.Problem]int64{}
	for i := range c.Tensors {
		counts[c.Tensors[i].Problem]++
	}
	var parts []string
	for _, problem := range []compare.Problem{compare.Missing, compare.Extra, compare.Shape, compare.DType} {
		if n := counts[problem]; n > 0 && (problem == compare.Missing || problem == compare.Extra) {
			parts = append(parts, fmt.Sprintf("%s %s", humanize.Comma(n), problem))
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%s of another %s", humanize.Comma(n), problem))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
