package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/inspect/sweep"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A Sweep is the report of `narrow sweep`. It has at least one outcome.
type Sweep struct {
	Model    *model.Model
	Outcomes []sweep.Outcome
	Warnings []warning.Warning
	Verbose  bool
}

// Text returns a line for each target, and notes on what makes them hard to compare.
func (s Sweep) Text(style Style) string {
	var bytesIn int64
	for _, t := range s.Model.Tensors {
		bytesIn += t.StoredSize()
	}
	table := Table{Columns: []Column{
		{Title: "target"}, {Title: "bits", Right: true}, {Title: "size", Right: true}, {Title: "of IN", Right: true},
		{Title: "SNR dB", Right: true}, {Title: "worst", Right: true}, {Title: "worst tensor"},
	}}
	nameWidth := screenWidth - len("bits1023 KiBof INSNR dBworst") - 6*len(gap)
	if s.Outcomes[0].Score != nil {
		return s.scoredText(style, bytesIn)
	}
	longest := len("target")
	for _, o := range s.Outcomes {
		longest = max(longest, len(o.Target.String()))
	}
	for _, o := range s.Outcomes {
		cells := firstCells(o, bytesIn)
		if o.Worst != nil && !math.IsInf(o.Loss.SNR(), 1) {
			name := Escape(o.Worst.Name)
			if !s.Verbose {
				name = elide(name, nameWidth-longest)
			}
			cells = append(cells, decibelText(o.WorstSNR), name)
		}
		table.Row(cells...)
	}
	return s.byTensor(style) + table.Text(style) + s.notes(bytesIn)
}

// scoredText has what running the results showed, in place of the worst tensors.
func (s Sweep) scoredText(style Style, bytesIn int64) string {
	table := Table{Columns: []Column{{Title: "target"}}}
	for _, title := range []string{"bits", "size", "of IN", "SNR dB", "KL", "±", "top-1", "perplexity"} {
		table.Columns = append(table.Columns, Column{Title: title, Right: true})
	}
	var rounding []string
	for _, o := range s.Outcomes {
		if len(o.Score.Activations) > 0 {
			rounding = append(rounding, o.Target.String())
		}
		table.Row(append(firstCells(o, bytesIn),
			klText(o.Score.KL), numberText(o.Score.KLStdErr, 2), fmt.Sprintf("%.1f%%", 100*o.Score.Top1), numberText(o.Score.Perplexity, 4))...)
	}
	first := s.Outcomes[0].Score
	note := scoredOn(first) + " The perplexity of IN is " + numberText(first.OriginalPerplexity, 4) + ". A lower KL is better."
	if len(rounding) > 0 {
		note += " That of " + english.WordSeries(rounding, "and") + " includes quantized activations, which SNR leaves out."
	}
	return s.byTensor(style) + table.Text(style) + s.notes(bytesIn) + Wrap(note, screenWidth, "") + "\n"
}

func firstCells(o sweep.Outcome, bytesIn int64) []string {
	cells := []string{o.Target.String(), "-", sizeText(o.BytesOut), fmt.Sprintf("%.0f%%", 100*float64(o.BytesOut)/float64(bytesIn)), "-"}
	if o.Worst != nil {
		cells[1], cells[4] = numberText(o.Bits(), 3), decibelText(o.Loss.SNR())
	}
	return cells
}

func (s Sweep) notes(bytesIn int64) string {
	var most int64
	for _, o := range s.Outcomes {
		most = max(most, o.Tensors)
	}
	var notes strings.Builder
	fmt.Fprintf(&notes, "\nTried on %s of %s; IN has %s.\n", humanize.Comma(most), spell.Count(int64(len(s.Model.Tensors)), "tensor"), sizeText(bytesIn))
	if i := slices.IndexFunc(s.Outcomes, func(o sweep.Outcome) bool { return o.Target.NeedsGGUF() }); i >= 0 && len(s.Outcomes) > 1 {
		fmt.Fprintf(&notes, "All are tried as GGUF, since only that holds %v.\n", s.Outcomes[i].Target)
	}
	for _, o := range s.Outcomes {
		if o.Tensors < most {
			fmt.Fprintf(&notes, "%v keeps %s more dense (%s).\n", o.Target, humanize.Comma(most-o.Tensors), s.whyFewer(o))
		}
		if o.Loss.Overflow > 0 {
			fmt.Fprintf(&notes, "%v saturates %s.\n", o.Target, spell.Count(o.Loss.Overflow, "value"))
		}
	}
	return notes.String()
}

func (s Sweep) isTried(tensor int) bool {
	return slices.ContainsFunc(s.Outcomes, func(o sweep.Outcome) bool { return o.Steps[tensor].IsConverted() })
}

// whyFewer gives the reason why o keeps a tensor that another target converts.
func (s Sweep) whyFewer(o sweep.Outcome) reason.Reason {
	for i, step := range o.Steps {
		if !step.IsConverted() && step.Reason != reason.Fused && s.isTried(i) {
			return step.Reason
		}
	}
	return reason.Fused
}

func (s Sweep) byTensor(style Style) string {
	if !s.Verbose {
		return ""
	}
	table := Table{Columns: []Column{{Title: "SNR dB of"}}}
	for _, o := range s.Outcomes {
		table.Columns = append(table.Columns, Column{Title: o.Target.String(), Right: true})
	}
	table.Source = func(yield func([]string) bool) {
		for i := range s.Model.Tensors {
			if s.isTried(i) && !yield(s.tensorCells(i)) {
				return
			}
		}
	}
	return table.Text(style) + "\n"
}

func (s Sweep) tensorCells(tensor int) []string {
	cells := []string{s.Model.Tensors[tensor].Name}
	for _, o := range s.Outcomes {
		cell := "kept"
		if o.Steps[tensor].IsConverted() {
			cell = decibelText(o.SNRs[tensor])
		}
		cells = append(cells, cell)
	}
	return cells
}

func decibelText(snr float64) string {
	if math.IsInf(snr, 1) {
		return "exact"
	}
	return fmt.Sprintf("%.1f", snr)
}

type outcomeJSON struct {
	Target       string  `json:"target"`
	BytesOut     int64   `json:"bytes_out"`
	Bits         *Number `json:"bits_per_element"`
	SNR          *Number `json:"snr_db"`
	Worst        *string `json:"worst"`
	WorstSNR     *Number `json:"worst_snr_db"`
	Tensors      int64   `json:"tensor_count"`
	Elements     int64   `json:"elements"`
	Overflow     int64   `json:"overflow"`
	*figuresJSON         // with --score

	Warnings []warning.Warning `json:"warnings"` // those of the whole sweep, since a list has no other place for them
}

// Document returns the value that --json prints.
func (s Sweep) Document() any {
	doc := make([]outcomeJSON, len(s.Outcomes))
	for i, o := range s.Outcomes {
		doc[i] = outcomeJSON{
			Target: o.Target.String(), BytesOut: o.BytesOut, Tensors: o.Tensors, Elements: o.Loss.Elements, Overflow: o.Loss.Overflow,
			Warnings: append([]warning.Warning{}, s.Warnings...),
		}
		if o.Score != nil {
			doc[i].figuresJSON = figuresOf(o.Score)
		}
		if o.Worst != nil {
			doc[i].Bits, doc[i].SNR = new(Number(o.Bits())), new(Number(o.Loss.SNR()))
			doc[i].Worst, doc[i].WorstSNR = &o.Worst.Name, new(Number(o.WorstSNR))
		}
	}
	return doc
}
