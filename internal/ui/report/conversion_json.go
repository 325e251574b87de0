package report

import (
	"math"

	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/container"
)

type conversionJSON struct {
	Input     string         `json:"input"`
	Output    *string        `json:"output"`
	Target    string         `json:"target"`
	Layout    string         `json:"layout,omitempty"`
	ScaleRule string         `json:"scale_rule,omitempty"`
	Set       []convert.Rule `json:"set,omitempty"`
	DryRun    bool           `json:"dry_run"`
	SIMD      string         `json:"simd"`
	Seconds   float64        `json:"seconds"`
	Total     figures        `json:"total"`
	Tensors   []stepJSON     `json:"tensors"`

	Runtimes  map[string]verdictJSON `json:"runtimes"`
	Directory *directoryJSON         `json:"directory,omitempty"`
	Score     *calibrationJSON       `json:"score,omitempty"`
	Bits      float64                `json:"bits,omitempty"`
}

type directoryJSON struct {
	Complete bool     `json:"complete"`
	Shards   int      `json:"shards"`
	Written  int      `json:"written"`
	Resumed  int      `json:"resumed"`
	Pending  int      `json:"pending"`
	Copied   []string `json:"copied_files"`
	LeftOut  []string `json:"left_out_files"`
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
		Input: c.Input, Layout: c.Result.Layout, Set: c.Recipe.Set, DryRun: c.DryRun,
		SIMD: c.SIMD, Seconds: c.Elapsed.Seconds(), Total: c.total(), Runtimes: verdictsJSON(c.verdicts()),
		Tensors: make([]stepJSON, len(c.Result.Tensors)),
	}
	doc.Target, doc.ScaleRule = c.Target()
	doc.Score, doc.Bits = calibrationOf(c.Result.Calibration), c.Result.Bits
	if c.Output != "" {
		doc.Output = &c.Output
	}
	if d := c.Result.Directory; d != nil {
		doc.Directory = &directoryJSON{
			Complete: d.Pending == 0 && !c.DryRun, Shards: d.Shards, Written: d.Written, Resumed: d.Resumed, Pending: d.Pending,
			Copied: append([]string{}, d.Copied...), LeftOut: append([]string{}, d.LeftOut...),
		}
	}
	for i, s := range c.Result.Tensors {
		loss := s.Loss
		if s.Action != convert.Converted {
			loss = convert.Loss{SNR: math.Inf(1)}
		}
		doc.Tensors[i] = stepJSON{
			Name: s.Name, Shape: dimensions(s.Shape), From: s.From, To: s.To,
			Action: string(s.Action), Reason: reasonText(&s), figures: c.figures(loss, s),
		}
	}
	return doc
}

func (c Conversion) total() figures { return c.figures(c.Result.Total, c.Result.Tensors...) }

func (c Conversion) figures(loss convert.Loss, steps ...convert.Outcome) figures {
	f := figures{Overflow: loss.Overflow, NaN: loss.NaN, Inf: loss.Inf}
	if c.measured() {
		f.SNR, f.MaxError, f.Underflow = new(Number(loss.SNR)), new(Number(loss.MaxError)), new(loss.Underflow)
	}
	for _, s := range steps {
		f.Elements += container.Product(s.Shape)
		f.BytesIn += s.BytesIn
		f.BytesOut += s.BytesOut
	}
	return f
}
