package product

import (
	"context"
	"fmt"
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/numeric/tensorcore"
)

// RunAndWarn is [Job.Run], and also counts the sums that are not finite or that the result's format cannot hold.
func (j Job) RunAndWarn(ctx context.Context) (narrow.Array, []warning.Warning, error) {
	if j.To.HasNaN() || tensorcore.Find(string(j.Options.Accumulate)) != nil {
		result, err := j.Run(ctx)
		return result, nonFinite(result), err
	}
	// A format such as e2m1 keeps no sign of an overflow, so the sums are first rounded to odd in f32, which loses nothing that matters.
	wide := j
	wide.To, wide.Options.Mode = narrow.FormatOf[float32](), narrow.Mode{Rounding: narrow.ToOdd}
	sums, err := wide.Run(ctx)
	if err != nil {
		return sums, nil, err
	}
	result, lost := narrow.NewArray(j.To, sums.Len()), int64(0)
	for i := range sums.Len() {
		code, flags := j.To.Encode(sums.At(i), j.Options.Mode)
		result.SetBits(i, code)
		if flags&(narrow.Overflow|narrow.Invalid) != 0 {
			lost++
		}
	}
	if lost == 0 {
		return result, nil, nil
	}
	return result, warning.Each(warning.Overflow, fmt.Sprintf("the product has %s that %v cannot hold; with no Inf or NaN, it stores finite values in their place",
		spell.Count(lost, "sum"), j.To)), nil
}

func nonFinite(result narrow.Array) (warnings []warning.Warning) {
	var nans, infinities int64
	var buffer [1024]float64
	for start := 0; start < result.Len(); start += len(buffer) {
		values := buffer[:min(len(buffer), result.Len()-start)]
		narrow.Unpack(values, result.Slice(start, start+len(values)), narrow.Mode{})
		for _, x := range values {
			if math.IsNaN(x) {
				nans++
			} else if math.IsInf(x, 0) {
				infinities++
			}
		}
	}
	const message = "the product has %s, from its inputs or from sums beyond the range of %v"
	if nans > 0 {
		warnings = warning.Each(warning.NaN, fmt.Sprintf(message, spell.Count(nans, "NaN"), result.Format()))
	}
	if infinities > 0 {
		warnings = append(warnings, warning.Each(warning.Inf, fmt.Sprintf(message, spell.Count(infinities, "Inf"), result.Format()))...)
	}
	return warnings
}
