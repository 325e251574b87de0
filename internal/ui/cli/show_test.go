package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow"
)

func showJSON(t *testing.T, line string) []map[string]any {
	t.Helper()
	out, _ := run(t, 0, "show --json "+line)
	return decode[[]map[string]any](t, out)
}

func TestShowJSON(t *testing.T) {
	type keys = map[string]any
	for line, want := range map[string][]keys{
		"f16 --bits 0x7bff": {{"value": 65504.0, "exact": "65504", "class": "normal", "ulp": 32.0, "error": 0.0}},
		// 2^-25 is a tie, which a digit far past those of float64 breaks.
		"f16 2.98023223876953125e-8 2.980232238769531250000000000001e-8": {
			{"bits": "0x0000", "class": "zero", "exact": "0"},
			{"bits": "0x0001", "class": "subnormal", "exact": "0.000000059604644775390625", "exponent": -14.0},
		},
		"half -1.5 -inf -.5": {
			{"format": "f16", "bits": "0xbe00", "negative": true, "exponent": 0.0, "biased_exponent": 15.0, "significand": 1.5},
			{"value": "-Infinity", "class": "inf", "exponent": nil, "ulp": nil, "below": nil, "above": keys{"bits": "0xfbff", "value": -65504.0}},
			{"value": -0.5},
		},
		"e4m3 500":                       {{"value": "NaN", "error": "NaN", "flags": []any{"inexact", "overflow"}}},
		"e4m3 -500 --overflow saturate":  {{"value": -448.0, "error": 52.0}},
		"e2m1 --rounding up -2.5 2.5":    {{"value": -2.0}, {"value": 3.0}},
		"e2m1 --rounding nearest-away 5": {{"bits": "0x7"}},
	} {
		rows := showJSON(t, line)
		if len(rows) != len(want) {
			t.Fatalf("show %s: %d rows, want %d", line, len(rows), len(want))
		}
		for i, row := range rows {
			for key, value := range want[i] {
				if got, ok := row[key]; !ok || !cmp.Equal(got, value) {
					t.Errorf("show %s: row %d has %s = %v, want %v", line, i, key, got, value)
				}
			}
		}
	}
}

func TestShowDrawsAfreshForEachValue(t *testing.T) {
	up := 0
	for _, row := range showJSON(t, "e2m1 --rounding stochastic --seed 7"+strings.Repeat(" 4.5", 400)) {
		if row["value"] == 6.0 {
			up++
		}
	}
	if up < 70 || up > 130 {
		t.Errorf("4.5 became 6 in %d draws of 400, want about 100", up)
	}
}

func TestShowText(t *testing.T) {
	out, _ := run(t, 0, "show f16 --bits 0x7bff")
	matches(t, out, `^code 0x7bff in f16\n`, `value +65504\n`, `bits +0 11110 1111111111\n`, `below +65472 \(0x7bfe\)`, `above +inf`, `error +0 \(exact\)`)
	out, _ = run(t, 0, "show e4m3fn 0.3 1e-400")
	matches(t, out, `exponent +-2 \(stored as 5, with bias 7\)`, `error +0.0125 \(0.4 ulp\)`, `error +0 \(not exact.*underflow\)`)
}

func TestShowAll(t *testing.T) {
	out, _ := run(t, 0, "show ALL 500 -1.2345678901234567e-300 -1.23456789e-38 -1.2345678901234567e300 --rounding odd")
	for line := range strings.SplitSeq(out, "\n") {
		if len(line) > 80 {
			t.Errorf("%d columns: %s", len(line), line)
		}
	}
	matches(t, out, `e4m3fn +0x7e +0 1111 110 +448 +-52 +overflow\n`, `f64 +0x\w{16} +-1.2345\d+e-300 `)
	if rows := showJSON(t, "all 1"); len(rows) != len(narrow.Formats()) {
		t.Errorf("%d rows, want one for each format", len(rows))
	}
	out, warnings := run(t, 0, "show all nan")
	matches(t, warnings, `nan has no code in e2m3, e3m2, e2m1, mxint8\n`)
	matches(t, out, `e4m3fnuz +0x80 `)
}

func TestShowRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"f16":                            `missing VALUE`,
		"fp8 1":                          `e4m3fn or e5m2`,
		"al 1":                           `all shows every format`,
		"f16 --bits 1 --rounding up":     `--bits takes codes as they are`,
		"f16 1 one":                      `"one" is not a number; want a decimal`,
		"all 1,5":                        `"1,5" is not a number; want a decimal`,
		"f16 -1,5":                       `"-1,5" is not a number; want a decimal`,
		"f16 0x3c00":                     `add --bits`,
		"f16 --bits 1.5":                 `not a code; want hexadecimal`,
		"f16 --bits -0x1":                `not a code; want hexadecimal`,
		"e2m1 --bits 0x10":               `from 0 to 0xf`,
		"all --bits 0x10000000000000000": `does not fit f64`,
		"e2m1 nan":                       `e2m1 has no NaN`,
		"e4m3 500 --overflow error":      `out of range.*448; --overflow nonfinite`,
		"f16 1 --overflow wrap":          `saturate`,
		"f16 1 --rounding near":          `nearest-even`,
		"f16 1 --seed 3":                 `--rounding stochastic`,
		"f16 1 -x":                       `unknown shorthand flag`,
	} {
		_, message := run(t, exitError, "show "+line)
		matches(t, message, want)
	}
}
