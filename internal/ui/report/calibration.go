package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/infer/score"
)

// EstimateText says what running the model will take.
func EstimateText(e *convert.Estimate) string {
	takes := fmt.Sprintf("%s and %s of memory", roughly(e.Time), humanize.IBytes(uint64(e.Memory)))
	if e.Disk > 0 {
		takes = fmt.Sprintf("%s, %s of memory and %s of disk", roughly(e.Time), humanize.IBytes(uint64(e.Memory)), humanize.IBytes(uint64(e.Disk)))
	}
	return Wrap(fmt.Sprintf("Running on %s takes about %s.", spell.Count(int64(e.Tokens), "token"), takes), screenWidth, "") + "\n"
}

func roughly(d time.Duration) string {
	switch {
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", math.Ceil(d.Seconds()))
	case d < 90*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return fmt.Sprintf("%.1f h", d.Hours())
}

// CalibrationText says in one line what a calibration came to.
func CalibrationText(c *convert.Calibration) string {
	text := fmt.Sprintf("KL %s, against %s for plain rounding", klText(c.Calibrated.KL), klText(c.Plain.KL))
	if c.IsPlainWritten {
		return text + ", which is chosen"
	}
	return text + "; it gives up SNR for that"
}

func (c Conversion) budget() string {
	if c.Result.Bits == 0 {
		return ""
	}
	return fmt.Sprintf("The budget comes to %.2f bits a weight.\n", c.Result.Bits)
}

// calibration sets its score beside that of plain rounding, and lists what it left to that.
func (c Conversion) calibration(style Style) string {
	found := c.Result.Calibration
	if found == nil {
		return ""
	}
	table := Table{Columns: []Column{
		{Title: "on " + spell.Count(int64(found.Plain.Tokens), "other token")}, {Title: "KL", Right: true}, {Title: "top-1", Right: true}, {Title: "perplexity", Right: true}, {},
	}}
	row := func(name string, s convert.Score, isChosen bool) {
		table.Row(name, klText(s.KL), fmt.Sprintf("%.1f%%", 100*s.Top1), fmt.Sprintf("%+.1f%%", 100*(s.Perplexity/s.OriginalPerplexity-1)),
			map[bool]string{true: "chosen"}[isChosen])
	}
	row("calibrated on "+humanize.Comma(int64(found.Tokens)), found.Calibrated, !found.IsPlainWritten)
	row("rounded plainly", found.Plain, found.IsPlainWritten)
	text := table.Text(style) + c.plainly("No token reached", found.Unseen) + c.plainly("Not of a linear layer", found.NotLinear)
	if found.ResumedLayers > 0 {
		text += fmt.Sprintf("Kept %s from an earlier run.\n", spell.Count(int64(found.ResumedLayers), "calibrated layer"))
	}
	return text
}

func (c Conversion) plainly(why string, names []string) string {
	const few = 3
	if len(names) == 0 {
		return ""
	}
	rest := ""
	if !c.Verbose && len(names) > few {
		names, rest = names[:few], fmt.Sprintf(" and %d more; -v lists all", len(names)-few)
	}
	return Wrap(why+", so rounded plainly: "+Escape(strings.Join(names, ", "))+rest+".", screenWidth, "") + "\n"
}

// calibrationJSON has at its top the score of what is written.
type calibrationJSON struct {
	*figuresJSON
	Written           string       `json:"written"`
	Calibrated        *figuresJSON `json:"calibrated"`
	Plain             *figuresJSON `json:"plain"`
	CalibrationTokens int          `json:"calibration_tokens"`
	Unseen            []string     `json:"unseen"`
	NotLinear         []string     `json:"not_linear"`
	ResumedLayers     int          `json:"resumed_layers"`
}

func calibrationOf(c *convert.Calibration) *calibrationJSON {
	if c == nil {
		return nil
	}
	figures := func(s convert.Score) *figuresJSON {
		return figuresOf(&score.Result{
			KL: s.KL, KLStdErr: s.KLStdErr, KLP99: s.KLP99, Top1: s.Top1, Perplexity: s.Perplexity, OriginalPerplexity: s.OriginalPerplexity,
			Tokens: s.Tokens, Sequences: s.Sequences, Activations: s.Activations,
		})
	}
	doc := &calibrationJSON{
		Calibrated: figures(c.Calibrated), Plain: figures(c.Plain), CalibrationTokens: c.Tokens,
		Unseen: append([]string{}, c.Unseen...), NotLinear: append([]string{}, c.NotLinear...), ResumedLayers: c.ResumedLayers,
	}
	if doc.figuresJSON, doc.Written = doc.Calibrated, "calibrated"; c.IsPlainWritten {
		doc.figuresJSON, doc.Written = doc.Plain, "plain"
	}
	return doc
}
