package report

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/inspect/compare"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// A Comparison is the report of `narrow compare`.
type Comparison struct {
	*compare.Result
	Verbose bool
}

// WriteText writes the counts of NaNs and infinities, the differences of names and shapes, a table of the tensors
// whose values differ, the first mismatches, what was left out, and the verdict.
// It holds only a little of the text at a time, since -v gives several lines for each tensor.
func (c Comparison) WriteText(w io.Writer, style Style) error {
	out := bufio.NewWriter(w) // Flush reports any error
	if sentences := c.Specials(); len(sentences) > 0 {
		for _, sentence := range sentences {
			fmt.Fprintln(out, style.Warning(Escape(sentence)))
		}
		fmt.Fprintln(out)
	}
	problems, failed, passed := c.classify()
	if len(problems) > 0 {
		c.writeProblems(out, problems)
		fmt.Fprintln(out)
	}
	if listed := slices.Concat(failed, passed); len(listed) > 0 {
		c.table(listed).write(out, style)
		fmt.Fprintln(out)
	}
	for _, i := range c.shorten(failed, 1) {
		if t := c.Tensor(i); t.Mismatches > 0 { // otherwise only its SNR failed
			fmt.Fprintln(out, mismatchText(&t, style))
		}
	}
	if uses := c.Total.Allowed(); uses != "" {
		fmt.Fprintln(out, uses)
	}
	if leftOut := c.LeftOutText(); leftOut != "" {
		fmt.Fprintln(out, "left out:", leftOut)
	}
	fmt.Fprintln(out, c.verdict(len(problems)+len(failed), style))
	return out.Flush()
}

// classify returns the indexes of the tensors that are worth listing.
// Of those that failed, the ones with a NaN or an infinity on one side alone come first.
func (c Comparison) classify() (problems, failed, passed []int) {
	var notFinite []int
	for i := range c.Len() {
		switch t := c.Tensor(i); {
		case t.Problem != "":
			problems = append(problems, i)
		case t.HasLoneSpecials():
			notFinite = append(notFinite, i)
		case !t.Equal:
			failed = append(failed, i)
		case c.Verbose || t.WorstAbs.Abs > 0:
			passed = append(passed, i)
		}
	}
	return problems, append(notFinite, failed...), passed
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

func (c Comparison) shorten(tensors []int, most int) []int {
	if c.Verbose {
		return tensors
	}
	return tensors[:min(len(tensors), most)]
}

func moreText(hidden int) string {
	return fmt.Sprintf("and %s more; -v lists all", humanize.Comma(int64(hidden)))
}

func (c Comparison) writeProblems(out io.Writer, tensors []int) {
	shown := c.shorten(tensors, maxListed)
	for _, i := range shown {
		t := c.Tensor(i)
		fmt.Fprintf(out, "%s: %s\n", Escape(t.Name), DescribeProblem(&t))
	}
	if len(shown) < len(tensors) {
		fmt.Fprintln(out, moreText(len(tensors)-len(shown)))
	}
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

func (c Comparison) table(tensors []int) *Table {
	table := &Table{Columns: []Column{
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
	table.Source = func(yield func([]string) bool) {
		for _, i := range shown {
			if t := c.Tensor(i); !yield(comparedCells(&t)) {
				return
			}
		}
	}
	if len(shown) < len(tensors) {
		table.Note(moreText(len(tensors) - len(shown)))
	}
	return table
}

func comparedCells(t *compare.Tensor) []string {
	steps, abs, snr := t.Errors()
	decibels := "-"
	if !math.IsInf(snr, 1) {
		decibels = fmt.Sprintf("%.1f", snr)
	}
	return []string{
		t.Name, t.Got.DType(), t.Want.DType(), humanize.Comma(t.Mismatches),
		numberText(steps, 4), numberText(abs, 3), decibels, resultText(t),
	}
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
	place := func(index int64) string { return spell.Position(t.Shape, index) }
	text := style.Strong(fmt.Sprintf("%s: mismatches in %s of %s%s", Escape(t.Name),
		humanize.Comma(t.Mismatches), spell.Count(t.Len(), "element"), t.LoneSpecials("GOT", "WANT", humanize.Comma))) + "\n"
	for _, d := range t.Examples() {
		text += "  at " + place(d.Index) + ": " + differenceText(t, d)
	}
	if worst := t.Worst(place); worst != "" {
		text += "  " + worst + "\n"
	}
	if t.Got.IsQuantized() && !t.Want.IsQuantized() {
		text += "  GOT is " + t.Got.DType() + ", in steps of f32; --min-snr suits a quantized tensor\n"
	}
	return text + causesText(t, style)
}

func (c Comparison) verdict(different int, style Style) string {
	tensors := spell.Count(int64(c.Len()), "tensor")
	if different > 0 {
		return fmt.Sprintf("%s %s of %s%s.", style.Error("Different:"), humanize.Comma(int64(different)), tensors, c.problemCounts())
	}
	word := "Within tolerance:"
	if c.Identical {
		word = "Equal:"
	}
	return fmt.Sprintf("%s %s, %s.", style.Strong(word), tensors, spell.Count(c.Elements, "element"))
}

// problemCounts tells of every kind of problem, since a shortened list may show only one.
func (c Comparison) problemCounts() string {
	var parts []string
	for _, problem := range []compare.Problem{compare.Missing, compare.Extra, compare.Shape, compare.DType} {
		if n := c.Problems[problem]; n > 0 && (problem == compare.Missing || problem == compare.Extra) {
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
