package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/inspect/compare"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/ui/htmlreport"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

func (c *compareCommand) newPage(got, want *model.Model, comparison report.Comparison) htmlreport.Page {
	page := htmlreport.Page{
		Command: htmlreport.Compare, Input: got.Path, Against: want.Path,
		Facts:    []htmlreport.Fact{{Label: "tolerance", Value: c.toleranceText()}},
		Warnings: slices.Concat(got.Warnings, want.Warnings),
		Specials: comparison.Specials(),
		LeftOut:  comparison.LeftOutText(),
		Targets:  []htmlreport.Target{{SNR: comparison.SNR()}},
	}
	for _, glob := range c.options.Only {
		page.Facts = append(page.Facts, htmlreport.Fact{Label: "only", Value: glob})
	}
	if c.input.options.Stored {
		page.Facts = append(page.Facts, htmlreport.Fact{Label: "values", Value: "as stored, undecoded"})
	}
	page.Tensors = make([]htmlreport.Tensor, 0, comparison.Len())
	for i := range comparison.Len() {
		t := comparison.Tensor(i)
		tensor := htmlreport.Tensor{Name: t.Name, Magnitudes: t.Magnitudes}
		result := htmlreport.Result{
			Note: report.DescribeProblem(&t), Measured: t.Problem == "",
			Differs: !t.Equal, Tolerated: t.Equal && !t.Identical(), Mismatches: t.Mismatches,
			Specials: t.Shared,
		}
		result.Specials.Add(t.GotOnly)
		result.Specials.Add(t.WantOnly)
		result.MaxULP, result.MaxError, result.SNR = t.Errors()
		if t.Problem != compare.Extra {
			tensor.Shape, tensor.Type, tensor.Bytes = t.Want.Shape, t.Want.DType(), t.Want.StoredSize()
		} else {
			tensor.Shape = t.Got.Shape
		}
		if t.Problem != compare.Missing {
			result.Type, result.Bytes = t.Got.DType(), t.Got.StoredSize()
		}
		tensor.Result = func(int) htmlreport.Result { return result }
		page.Tensors = append(page.Tensors, tensor)
	}
	return page
}

// toleranceText spells the tolerance as the flags that give it.
func (c *compareCommand) toleranceText() string {
	var flags []string
	add := func(set bool, flag ...any) {
		if set {
			flags = append(flags, fmt.Sprint(flag...))
		}
	}
	t := c.options.Tolerance
	add(t.Steps > 0 || c.options.Bounded && t.Abs+t.Rel == 0, "--ulp ", t.Steps)
	add(t.Abs > 0, "--atol ", t.Abs)
	add(t.Rel > 0, "--rtol ", t.Rel)
	if c.options.MinSNR != nil {
		add(true, "--min-snr ", *c.options.MinSNR)
	}
	add(t.SignedZero, "--allow signed-zero")
	add(t.Flush, "--allow flush")
	add(t.NaNBits, "--nan-bits")
	return cmp.Or(strings.Join(flags, " "), "none")
}
