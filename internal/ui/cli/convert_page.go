package cli

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/ui/htmlreport"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

// conversionPage returns what --report shows of a conversion.
func conversionPage(c report.Conversion, warnings []warning.Warning) htmlreport.Page {
	o := c.Options
	page := htmlreport.Page{
		Command: htmlreport.Convert, Input: c.Input, Warnings: warning.Messages(warnings),
		Targets: []htmlreport.Target{{Name: o.Target.String(), SNR: c.Result.Loss.SNR()}},
	}
	fact := func(applies bool, label string, value any) {
		if applies {
			page.Facts = append(page.Facts, htmlreport.Fact{Label: label, Value: fmt.Sprint(value)})
		}
	}
	fact(o.DryRun, "output", "none, in a dry run")
	fact(!o.DryRun, "output", o.Output)
	fact(o.Part.Count > 1, "part", fmt.Sprintf("%d/%d", o.Part.Index, o.Part.Count))
	fact(o.Target.IsScheme(), "layout", o.Layout)
	fact(o.ScaleRule != 0, "scale rule", o.ScaleRule)
	fact(true, "rounding", o.Converter.Rounding)
	fact(!o.Target.IsScheme(), "overflow", o.Converter.Overflow)
	for _, s := range c.Result.Steps {
		result := htmlreport.Measured(s.To, s.BytesOut, s.Loss)
		if !s.Converted() {
			result = htmlreport.Result{Type: s.To, Bytes: s.BytesOut, Note: report.KeptText(s)}
		}
		page.Tensors = append(page.Tensors, htmlreport.Tensor{
			Name: s.Tensor.Name, Shape: s.Tensor.Shape, Type: s.Tensor.DType(), Bytes: s.BytesIn(),
			Magnitudes: s.Magnitudes, Results: []htmlreport.Result{result},
		})
	}
	return page
}
