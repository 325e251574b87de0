package checkpoint

import (
	"cmp"
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// refusalError says which value of a tensor was refused, why, and what gets past it.
// Skipping is no way past if the tensor is alone in its file.
func refusalError(s source, target narrow.Format, index int64, r *stats.Refusal, alone bool) error {
	var why, remedy string
	switch r.Cause {
	case stats.OutOfRange:
		why, remedy = fmt.Sprintf("is out of range for %v", target), "--overflow saturate clamps it to "+limit(target)
	case stats.NoInf:
		why, remedy = fmt.Sprintf("has no code in %v", target), "--overflow saturate clamps it to "+limit(target)
	case stats.NoNaN:
		why = fmt.Sprintf("has no code in %v", target)
	case stats.Negative:
		why, remedy = fmt.Sprintf("is negative and %v has no sign", target), "--overflow nonfinite makes it NaN"
	}
	const skip = "--skip copies the tensor as it is"
	switch {
	case alone:
		remedy = cmp.Or(remedy, "choose a format that has one, such as e4m3fn")
	case remedy == "":
		remedy = skip
	default:
		remedy += ", or " + skip
	}
	return fmt.Errorf("%s: tensor %q, index %s: %s %s; %s",
		s.path, s.Name, spell.Position(s.Shape, index), spell.Value(s.Format, r.Value), why, remedy)
}

// limit spells what saturation gives.
func limit(f narrow.Format) string {
	if !f.Signed() {
		return spell.Value(f, f.Max())
	}
	return "±" + spell.Value(f, f.Max())
}

// lossWarnings tells of the values that a user would not want to miss, in one line for each kind.
func lossWarnings(r Result, o Options) []warning.Warning {
	var warnings []warning.Warning
	overflow := func(l stats.Loss) int64 { return l.Overflow }
	switch {
	case r.Loss.Overflow == 0:
	case o.Target.IsScheme():
		warnings = append(warnings, warning.New(warning.Overflow, "out of range for %v without a global scale, and clamped to ±%d: %s; see --skip",
			o.Target, nvLargest, tally(r, overflow)))
	case o.Converter.Overflow == stats.Auto:
		warnings = append(warnings, warning.New(warning.Overflow, "out of range for %v and clamped to %s: %s; see --overflow",
			o.Target, limit(o.Target.Format), tally(r, overflow)))
	}
	if r.Loss.NaN > 0 {
		warnings = append(warnings, warning.New(warning.NaN, "NaN in the input: %s", tally(r, func(l stats.Loss) int64 { return l.NaN })))
	}
	if r.Loss.Inf > 0 {
		warnings = append(warnings, warning.New(warning.Inf, "Inf in the input: %s", tally(r, func(l stats.Loss) int64 { return l.Inf })))
	}
	return warnings
}

// tally says how many values count finds and where: `39 values in "w" and 2 other tensors`.
func tally(r Result, count func(stats.Loss) int64) string {
	worst := new(Step)
	tensors := 0
	for _, s := range r.Steps {
		if s.Converted() && count(s.Loss) > 0 {
			tensors++
			if count(s.Loss) > count(worst.Loss) {
				worst = s
			}
		}
	}
	text := fmt.Sprintf("%s in %q", spell.Count(count(r.Loss), "value"), worst.Tensor.Name)
	if tensors > 1 {
		text += " and " + spell.Count(int64(tensors-1), "other tensor")
	}
	return text
}
