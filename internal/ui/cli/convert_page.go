package cli

import (
	"cmp"
	"fmt"

	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
	"github.com/narrowfloat/narrow/internal/ui/htmlreport"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

// conversionPage returns what --report shows of a conversion.
func conversionPage(c report.Conversion, warnings []warning.Warning) htmlreport.Page {
	r := c.Recipe
	target, scaleRule := c.Target()
	page := htmlreport.Page{
		Command: htmlreport.Convert, Input: c.Input, Warnings: warning.Messages(warnings),
		Targets: []htmlreport.Target{{Name: target, SNR: c.Result.Total.SNR}},
	}
	fact := func(applies bool, label string, value any) {
		if applies {
			page.Facts = append(page.Facts, htmlreport.Fact{Label: label, Value: fmt.Sprint(value)})
		}
	}
	fact(c.DryRun, "output", "none, in a dry run")
	fact(!c.DryRun, "output", c.Output)
	fact(c.Options.Parts > 1, "part", fmt.Sprintf("%d/%d", c.Options.Part, c.Options.Parts))
	if len(r.Set) > 0 {
		const mostRules = 8
		page.Targets[0].Name = "mixed precision"
		for _, rule := range r.Set[:min(len(r.Set), mostRules)] {
			fact(true, "set", rule.Match+"="+rule.To)
		}
		fact(len(r.Set) > mostRules, "set", fmt.Sprintf("and %d more", len(r.Set)-mostRules))
		fact(true, "the rest", target)
	}
	fact(c.Result.Layout != "", "layout", c.Result.Layout)
	fact(scaleRule != "", "scale rule", scaleRule)
	if found := c.Result.Calibration; found != nil {
		fact(true, "calibration", report.CalibrationText(found))
	}
	fact(true, "rounding", r.Rounding)
	fact(c.Result.Layout == "" || r.Overflow != "", "overflow", cmp.Or(r.Overflow, "auto"))
	for i := range c.Result.Tensors {
		s := &c.Result.Tensors[i]
		page.Tensors = append(page.Tensors, htmlreport.Tensor{
			Name: s.Name, Shape: s.Shape, Type: s.From, Bytes: s.BytesIn,
			Magnitudes: stats.Histogram(s.Magnitudes), Result: func(int) htmlreport.Result { return pageResult(s) },
		})
	}
	return page
}

func pageResult(s *convert.Outcome) htmlreport.Result {
	if s.Action != convert.Converted {
		return htmlreport.Result{Type: s.To, Bytes: s.BytesOut, Note: report.KeptText(s)}
	}
	return htmlreport.Result{
		Type: s.To, Bytes: s.BytesOut, Measured: true,
		SNR: s.Loss.SNR, MaxError: s.Loss.MaxError, Overflow: s.Loss.Overflow, Underflow: s.Loss.Underflow,
		Specials: tolerance.Specials{NaN: s.Loss.NaN, Inf: s.Loss.Inf},
	}
}
