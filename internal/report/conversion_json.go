package report

import (
	"github.com/narrowfloat/narrow/internal/checkpoint"
	"github.com/narrowfloat/narrow/internal/stats"
)

type conversionJSON struct {
	Input   string     `json:"input"`
	Output  *string    `json:"output"`
	Target  string     `json:"target"`
	DryRun  bool       `json:"dry_run"`
	SIMD    string     `json:"simd"`
	Seconds float64    `json:"seconds"`
	Total   figures    `json:"total"`
	Tensors []stepJSON `json:"tensors"`
}

type stepJSON struct {
	Name   string  `json:"name"`
	Shape  []int64 `json:"shape"`
	From   string  `json:"from"`
	To     string  `json:"to"`
	Action string  `json:"action"`
	Reason string  `json:"reason,omitempty"`
	figures
}

// figures are those of one tensor or of all. What --no-stats leaves unmeasured is null.
type figures struct {
	Elements  int64   `json:"elements"`
	BytesIn   int64   `json:"bytes_in"`
	BytesOut  int64   `json:"bytes_out"`
	SNR       *Number `json:"snr_db"`
	MaxError  *Number `json:"max_abs_error"`
	Overflow  int64   `json:"overflow"`
	Underflow *int64  `json:"underflow"`
	NaN       int64   `json:"nan"`
	Inf       int64   `json:"inf"`
}

// Document returns the value that --json prints.
func (c Conversion) Document() any {
	doc := conversionJSON{
		Input: c.Input, Target: c.Options.Target.String(), DryRun: c.Options.DryRun,
		SIMD: c.SIMD, Seconds: c.Elapsed.Seconds(), Total: c.total(),
		Tensors: make([]stepJSON, len(c.Result.Steps)),
	}
	if c.Options.Output != "" {
		doc.Output = &c.Options.Output
	}
	for i, s := range c.Result.Steps {
		action, loss := "converted", s.Loss
		if !s.Converted() {
			action, loss = "copied", stats.Loss{}
		}
		doc.Tensors[i] = stepJSON{
			Name: s.From.Name, Shape: dimensions(s.From.Shape), From: s.From.DType, To: s.To.DType,
			Action: action, Reason: reasonText(&s), figures: c.figures(loss, s),
		}
	}
	return doc
}

func (c Conversion) total() figures { return c.figures(c.Result.Loss, c.Result.Steps...) }

func (c Conversion) figures(loss stats.Loss, steps ...checkpoint.Step) figures {
	f := figures{Overflow: loss.Overflow, NaN: loss.NaN, Inf: loss.Inf}
	if c.measured() {
		f.SNR, f.MaxError, f.Underflow = new(Number(loss.SNR())), new(Number(loss.MaxError)), new(loss.Underflow)
	}
	for _, s := range steps {
		f.Elements += s.From.Len()
		f.BytesIn += s.From.Size()
		f.BytesOut += s.To.Size()
	}
	return f
}
