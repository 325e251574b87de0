package binding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/inspect/compare"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

// A Tolerance has the flags of `narrow compare`. A bound that is nil was not given.
type Tolerance struct {
	ULP        *float64 `json:"ulp"`
	Abs        *float64 `json:"atol"`
	Rel        *float64 `json:"rtol"`
	MinSNR     *float64 `json:"min_snr"`
	SignedZero bool     `json:"allow_signed_zero"`
	Flush      bool     `json:"allow_flush"`
	NaNBits    bool     `json:"nan_bits"`
}

func (t Tolerance) options() (compare.Options, error) {
	o := compare.Options{MinSNR: t.MinSNR, Tolerance: tolerance.Tolerance{SignedZero: t.SignedZero, Flush: t.Flush, NaNBits: t.NaNBits}}
	if t.MinSNR != nil && math.IsNaN(*t.MinSNR) {
		return o, errors.New("min_snr is NaN; want a number of decibels, such as 30")
	}
	for _, bound := range []struct {
		name     string
		from, to *float64
	}{{"ulp", t.ULP, &o.Tolerance.Steps}, {"atol", t.Abs, &o.Tolerance.Abs}, {"rtol", t.Rel, &o.Tolerance.Rel}} {
		if bound.from == nil {
			continue
		}
		if *bound.to, o.Bounded = *bound.from, true; !(*bound.to >= 0 && *bound.to <= math.MaxFloat64) {
			return o, fmt.Errorf("%s is %g; a tolerance is a finite number, zero or more", bound.name, *bound.to)
		}
	}
	return o, nil
}

// A Comparison is the outcome for two arrays.
type Comparison struct {
	Mismatches          int64
	MaxULP, MaxAbs, SNR float64
}

// Compare compares two arrays of one shape. If they differ, the error is of the kind Different, with the command's text.
func Compare(got, want *Array, t Tolerance) (Comparison, error) {
	if !slices.Equal(got.Shape, want.Shape) {
		return Comparison{}, fmt.Errorf("got has the shape %v, and want %v", got.Shape, want.Shape)
	}
	o, err := t.options()
	gotModel, gotErr := got.model("got")
	wantModel, wantErr := want.model("want")
	if err := cmp.Or(err, gotErr, wantErr); err != nil {
		return Comparison{}, err
	}
	result, err := compareModels(context.Background(), gotModel, wantModel, o)
	if err != nil {
		return Comparison{}, err
	}
	c := Comparison{SNR: math.Inf(1)}
	if result.Len() > 0 {
		only := result.Tensor(0)
		c.Mismatches = only.Mismatches
		c.MaxULP, c.MaxAbs, c.SNR = only.Errors()
	}
	if !result.AllEqual {
		return c, kindError{errors.New(result.Text(report.Style{})), Different}
	}
	return c, nil
}

type compareRequest struct {
	common
	Tolerance
	Got  path     `json:"got"` // where a path is nil, the next array stands in
	Want path     `json:"want"`
	Only []string `json:"only"`
}

func compareJob(j *Job, r compareRequest) (result, error) {
	o, err := r.options()
	if err != nil {
		return nil, err
	}
	o.Runner, o.Only = j.runner(r.Threads), r.Only
	got, err := j.openOrTake(r.Got, "got")
	if err != nil {
		return nil, err
	}
	want, err := j.openOrTake(r.Want, "want")
	if err != nil {
		return nil, err
	}
	return compareModels(j.ctx, got, want, o)
}

func (j *Job) openOrTake(p path, what string) (*model.Model, error) {
	if p != nil {
		return j.open(p, store.OpenOptions{})
	}
	return j.nextArray().model(what)
}

// compareModels finds two empty arrays of one shape equal. In files that is an error, since it is rarely what was meant.
func compareModels(ctx context.Context, got, want *model.Model, o compare.Options) (comparison, error) {
	if got.Files == nil && want.Files == nil && got.Tensors[0].Len() == 0 && slices.Equal(got.Tensors[0].Shape, want.Tensors[0].Shape) {
		return comparison{report.Comparison{Result: &compare.Result{AllEqual: true, Identical: true}}}, nil
	}
	result, err := compare.Files(ctx, got, want, o)
	return comparison{report.Comparison{Result: result}}, err
}

type comparison struct{ report.Comparison }

func (c comparison) Text(style report.Style) string {
	var text strings.Builder
	_ = c.WriteText(&text, style) // a Builder does not fail
	return text.String()
}
