package report

import (
	"encoding/json"

	"github.com/narrowfloat/narrow/internal/inspect/compare"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

type comparisonJSON struct {
	Equal     bool         `json:"equal"`
	Identical bool         `json:"identical"`
	Specials  specialsJSON `json:"nan_inf"`
	LeftOut   leftOutJSON  `json:"left_out"`
}

type specialsJSON struct {
	GotOnly  specialCountsJSON `json:"got_only"`
	WantOnly specialCountsJSON `json:"want_only"`
	Both     specialCountsJSON `json:"both"`
}

type specialCountsJSON struct {
	NaN int64 `json:"nan"`
	Inf int64 `json:"inf"`
}

func specialsDocument(t *tolerance.Tally) specialsJSON {
	return specialsJSON{specialCountsJSON(t.GotOnly), specialCountsJSON(t.WantOnly), specialCountsJSON(t.Shared)}
}

type leftOutJSON struct {
	Only             int64 `json:"only"`
	ActivationScales int64 `json:"activation_scales"`
}

type comparedJSON struct {
	Name        string          `json:"name"`
	Equal       bool            `json:"equal"`
	Problem     compare.Problem `json:"problem,omitempty"`
	Message     string          `json:"message,omitempty"`
	Elements    int64           `json:"elements"`
	Mismatches  int64           `json:"mismatches"`
	NonFinite   int64           `json:"non_finite"`
	Specials    specialsJSON    `json:"nan_inf"`
	MaxULP      *Number         `json:"max_ulp"`
	MaxAbsError *Number         `json:"max_abs_error"`
	MaxRelError *Number         `json:"max_rel_error"`
	SNR         *Number         `json:"snr_db"`
	Worst       *worstJSON      `json:"worst,omitempty"`
	Allowed     allowedJSON     `json:"allowed"`
	First       []mismatchJSON  `json:"first"`
	Causes      []causeJSON     `json:"causes,omitempty"`
}

// worstJSON has the index of each of the largest errors.
type worstJSON struct {
	ULP int64 `json:"ulp"`
	Abs int64 `json:"abs"`
	Rel int64 `json:"rel"`
}

type allowedJSON struct {
	SignedZero int64 `json:"signed_zero"`
	Flush      int64 `json:"flush"`
	NaNBits    int64 `json:"nan_bits"`
}

type mismatchJSON struct {
	Index    int64         `json:"index"`
	Got      any           `json:"got"`
	Want     any           `json:"want"`
	GotBits  string        `json:"got_bits"`
	WantBits string        `json:"want_bits"`
	Inputs   []excerptJSON `json:"inputs,omitempty"`
}

// Document returns the value that --json prints.
func (c Comparison) Document() any {
	return longObject{
		head: comparisonJSON{c.AllEqual, c.Identical, specialsDocument(&c.Total), leftOutJSON(c.LeftOut)},
		key:  "tensors", length: c.Len(),
		item: func(i int) any { return comparedDocument(new(c.Tensor(i))) },
	}
}

func comparedDocument(t *compare.Tensor) comparedJSON {
	doc := comparedJSON{
		Name: t.Name, Equal: t.Equal, Problem: t.Problem, Message: DescribeProblem(t),
		Elements: t.Len(), Mismatches: t.Mismatches, NonFinite: t.NonFinite, Specials: specialsDocument(&t.Tally),
		Allowed: allowedJSON{t.SignedZeros, t.Flushed, t.NaNs}, First: []mismatchJSON{},
	}
	if t.Problem != "" {
		doc.Mismatches = t.Len()
		return doc
	}
	doc.MaxULP, doc.MaxAbsError = new(Number(t.WorstSteps.Steps)), new(Number(t.WorstAbs.Abs))
	doc.MaxRelError, doc.SNR = new(Number(t.WorstRel.Rel)), new(Number(t.SNR))
	if t.WorstAbs.Abs > 0 {
		doc.Worst = &worstJSON{t.WorstSteps.Index, t.WorstAbs.Index, t.WorstRel.Index}
	}
	for _, d := range t.First {
		got, want := t.Got.Type, t.Want.Type
		doc.First = append(doc.First,
			mismatchJSON{d.Index, valueDocument(got, d.Got), valueDocument(want, d.Want), got.Hex(d.Got), want.Hex(d.Want), nil})
	}
	if t.Diagnosis != nil {
		doc.addDiagnosis(t.Diagnosis)
	}
	return doc
}

// valueDocument keeps every digit of an integer.
func valueDocument(t element.Type, code uint64) any {
	if t.IsFloat() {
		return Number(t.Decode(code))
	}
	return json.Number(t.Decimal(code))
}
