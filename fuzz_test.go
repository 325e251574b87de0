package narrow_test

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
)

// FuzzParse holds Parse to strconv for the syntax and the wide formats, and to math/big for the narrow ones.
func FuzzParse(f *testing.F) {
	for i, s := range []string{
		"1.00048828125000000000001", "-0", "+.5E-3", "0X1.8P+1", "0x_1p-24", "65519.999", "464", "1e-400", "1e400", "-Infinity", "-nan", "1,5",
	} {
		f.Add(s, uint8(i))
	}
	roundings := []narrow.Rounding{narrow.ToNearestEven, narrow.ToNearestAway, narrow.ToZero, narrow.ToPositiveInf, narrow.ToNegativeInf}
	f.Fuzz(func(t *testing.T, s string, choice uint8) {
		got64, err := narrow.Parse[float64](s)
		got32, _ := narrow.Parse[float32](s)
		want64, wantErr := strconv.ParseFloat(s, 64)
		want32, _ := strconv.ParseFloat(s, 32)
		switch lower := strings.ToLower(s); {
		case len(s) > 800: // strconv misplaces the point of so long a number
			return
		case lower == "nan" || lower == "+nan" || lower == "-nan":
			if err != nil || !math.IsNaN(got64) || math.Signbit(got64) != (s[0] == '-') {
				t.Fatalf("%q gives %#x, %v", s, math.Float64bits(got64), err)
			}
			return
		case !errors.Is(err, errors.Unwrap(wantErr)) ||
			math.Float64bits(got64) != math.Float64bits(want64) || math.Float32bits(got32) != math.Float32bits(float32(want32)):
			t.Fatalf("%q gives %g and %g, %v; want %g and %g, %v", s, got64, got32, err, want64, want32, wantErr)
		case math.Abs(want64) < 0x1p-1000 || math.IsInf(want64, 0):
			return
		}
		mode := narrow.Mode{Rounding: roundings[int(choice)%len(roundings)]}
		odd := roundedToOdd(t, s)
		for _, format := range narrow.Formats() {
			got, gotFlags, err := format.Parse(s, mode)
			if want, wantFlags := format.Encode(odd, mode); format.Width() < 64 && (got != want || gotFlags != wantFlags || err != nil) {
				t.Errorf("%q as %v, %v: got %#x, %v, %v; want %#x, %v", s, format, mode.Rounding, got, gotFlags, err, want, wantFlags)
			}
		}
	})
}

// roundedToOdd returns a float64 that every narrower format rounds as it would the number.
func roundedToOdd(t *testing.T, number string) float64 {
	exact, ok := new(big.Rat).SetString(strings.ReplaceAll(number, "_", ""))
	if !ok {
		t.Fatalf("math/big cannot read %q", number)
	}
	cut := new(big.Float).SetPrec(53).SetMode(big.ToZero).SetRat(exact)
	x, _ := cut.Float64()
	if cut.Acc() != big.Exact {
		x = math.Float64frombits(math.Float64bits(x) | 1)
	}
	return x
}
