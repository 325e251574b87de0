package describe

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

func format(t *testing.T, name string) narrow.Format {
	t.Helper()
	f, err := narrow.ParseFormat(name)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// The neighbours of a value are those beside it in the sorted list of all values.
func TestEveryCode(t *testing.T) {
	for _, f := range narrow.Formats() {
		if f.Width() > 16 || f.Width() > 8 && testing.Short() {
			continue
		}
		var sorted []float64
		for bits := range uint64(1) << f.Width() {
			if x := f.Decode(bits); !math.IsNaN(x) {
				sorted = append(sorted, x)
			}
		}
		slices.Sort(sorted)
		sorted = slices.Compact(sorted)
		for bits := range uint64(1) << f.Width() {
			v := Code(f, bits)
			sign, exponent, fraction := v.Binary()
			if got, _ := strconv.ParseUint(sign+exponent+fraction, 2, 64); got != bits || len(sign+exponent+fraction) != f.Width() {
				t.Fatalf("%v %s: fields %q %q %q", f, v.Hex(), sign, exponent, fraction)
			}
			i, found := slices.BinarySearch(sorted, v.Float)
			below, hasBelow := v.Below()
			above, hasAbove := v.Above()
			if hasBelow != (found && i > 0) || hasBelow && below.Float != sorted[i-1] ||
				hasAbove != (found && i+1 < len(sorted)) || hasAbove && above.Float != sorted[i+1] {
				t.Fatalf("%v %s: below %v (%t), above %v (%t)", f, v.Hex(), below, hasBelow, above, hasAbove)
			}
			if v.Float >= 0 && hasAbove && above.Finite() && v.ULP() != above.Float-v.Float {
				t.Fatalf("%v %s: ulp %g, but the next value is %v", f, v.Hex(), v.ULP(), above)
			}
			if exact, ok := new(big.Rat).SetString(v.Exact()); v.Finite() && (!ok || exact.Cmp(new(big.Rat).SetFloat64(v.Float)) != 0) {
				t.Fatalf("%v %s: exact %s, want %g", f, v.Hex(), v.Exact(), v.Float)
			}
		}
	}
}

func TestExactEndsAtTheLastDigit(t *testing.T) {
	f64 := format(t, "f64")
	if got := Code(f64, math.Float64bits(0.1)).Exact(); got != "0.1000000000000000055511151231257827021181583404541015625" {
		t.Errorf("0.1 is %s", got)
	}
	if got := Code(f64, 1).Exact(); len(got) != len("0.")+1074 || !strings.HasSuffix(got, "447265625") {
		t.Errorf("2^-1074 is %s", got)
	}
}

func TestParse(t *testing.T) {
	const lost = narrow.Inexact
	for _, c := range []struct {
		format, text string
		policy       stats.Overflow
		bits         uint64
		flags        narrow.Flags
		error        float64
	}{
		{"f16", "0.1", stats.Nonfinite, 0x2e66, lost, -0.0000244140625},
		{"f16", " -0x1.8p0\r\n", stats.Nonfinite, 0xbe00, 0, 0},
		{"f16", "02_049", stats.Nonfinite, 0x6800, lost, -1},
		{"f16", "1.00000000000000000000000000001", stats.Nonfinite, 0x3c00, lost, -1e-29},
		{"f64", "0.1", stats.Nonfinite, 0x3fb999999999999a, lost, 5.5511151231257827e-18},
		{"f16", "1e-99999999999999", stats.Nonfinite, 0, lost | narrow.Underflow, 0},
		{"f16", "1e99999999999999", stats.Nonfinite, 0x7c00, lost | narrow.Overflow, math.Inf(1)},
		{"f16", "1e99999999999999", stats.Auto, 0x7bff, lost | narrow.Overflow, math.Inf(-1)},
		{"f16", "inf", stats.Auto, 0x7c00, 0, 0},
		{"f16", "inf", stats.Fail, 0x7c00, 0, 0},
		{"f16", "inf", stats.Saturate, 0x7bff, lost | narrow.Overflow, math.Inf(-1)},
		{"e4m3fn", "464", stats.Fail, 0x7e, lost, -16},
		{"e4m3fn", "500", stats.Saturate, 0x7e, lost | narrow.Overflow, -52},
		{"e2m1", "-7", stats.Nonfinite, 0xf, lost | narrow.Overflow, 1},
	} {
		got, err := Parse(format(t, c.format), c.text, narrow.Mode{}, c.policy)
		if err != nil || got.Bits != c.bits || got.Flags != c.flags || got.Error != c.error {
			t.Errorf("%s %q, %v: %#x, %v, error %g, %v; want %#x, %v, error %g",
				c.format, c.text, c.policy, got.Bits, got.Flags, got.Error, err, c.bits, c.flags, c.error)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		format, text string
		policy       stats.Overflow
		noCode       bool
		want         string
	}{
		{"f16", "", stats.Nonfinite, false, "not a number"},
		{"f16", "1/3", stats.Nonfinite, false, "not a number"},
		{"f16", strings.Repeat("1", maxLength+1), stats.Nonfinite, false, "may have 10000 characters"},
		{"e2m1", "nan", stats.Nonfinite, true, "no NaN"},
		{"e4m3fn", "-inf", stats.Auto, true, "no infinity"},
		{"e4m3fn", "465", stats.Fail, true, "largest value is 448"},
		{"e8m0", "-1e-999", stats.Saturate, true, "no sign"},
	} {
		_, err := Parse(format(t, c.format), c.text, narrow.Mode{}, c.policy)
		if _, noCode := errors.AsType[*NoCodeError](err); err == nil || noCode != c.noCode || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %.20q, %v: %#v, want %q", c.format, c.text, c.policy, err, c.want)
		}
	}
}

func TestParseCode(t *testing.T) {
	f := format(t, "e2m3")
	for _, text := range []string{"0x2A", "0X2a", "0b1_01_010", "42", "042"} {
		if v, err := ParseCode(f, text); err != nil || v.Float != -1.25 {
			t.Errorf("%q: %v, %v; want -1.25", text, v.Float, err)
		}
	}
	for _, text := range []string{"", "0x", "2a", "-1", "1.0", "64", "0x10000000000000000"} {
		if v, err := ParseCode(f, text); err == nil {
			t.Errorf("%q was read as %v", text, v)
		}
	}
}
