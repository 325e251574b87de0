package narrow_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
)

func TestParseEqualsStrconv(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	inputs := []string{
		"0", "-0", "+1", ".5", "5.", "1E3", "0X1.8P+1", "0x_1p-2", "1e-400", "1e400", "-Infinity", "inf", "0e999999999999999999999",
		"1e-99999999999999999999", "1e+000000000000000000000000002", "4.9406564584124654e-324", "2.4703282292062327e-324",
		"0." + strings.Repeat("0", 5000) + "1e5001",
	}
	for range 5000 {
		inputs = append(inputs, fmt.Sprintf("%d.%de%d", r.Int64()>>r.IntN(64), r.Uint64(), r.IntN(700)>>r.IntN(4)-r.IntN(360)))
	}
	for _, s := range inputs {
		want64, err64 := strconv.ParseFloat(s, 64)
		want32, err32 := strconv.ParseFloat(s, 32)
		got64, gotErr64 := narrow.Parse[float64](s)
		got32, gotErr32 := narrow.Parse[float32](s)
		if math.Float64bits(got64) != math.Float64bits(want64) || (err64 != nil) != errors.Is(gotErr64, strconv.ErrRange) ||
			math.Float32bits(got32) != math.Float32bits(float32(want32)) || (err32 != nil) != errors.Is(gotErr32, strconv.ErrRange) {
			t.Fatalf("%.80s gives %g, %v and %g, %v; want %g and %g", s, got64, gotErr64, got32, gotErr32, want64, want32)
		}
	}
}

func TestTheLastDigitBreaksATie(t *testing.T) {
	const tie = "1.00048828125" // halfway from 0x3c00 to 0x3c01
	for s, want := range map[string]uint16{
		tie:                                            0x3c00,
		tie + "00000000000000000001":                   0x3c01,
		tie + strings.Repeat("0", 1<<20):               0x3c00,
		tie + strings.Repeat("0", 1<<20) + "1":         0x3c01,
		"1.00146484374999999999999999":                 0x3c01,
		"0x1.00200000000000000000001p0":                0x3c01,
		"1" + strings.Repeat("0", 1<<20) + "e-1048576": 0x3c00,
	} {
		if got, err := narrow.Parse[narrow.F16](s); got.Bits != want || err != nil {
			t.Errorf("%.40s gives %#x, %v; want %#x", s, got.Bits, err, want)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for _, s := range []string{"", "-", "+-1", "--1", " 1", "1,5", "0x3c00", "1e", "nano", "１", "İNF"} {
		if _, err := narrow.Parse[narrow.F16](s); !errors.Is(err, strconv.ErrSyntax) {
			t.Errorf("%q gives %v, want a syntax error", s, err)
		}
	}
	if x, err := narrow.Parse[narrow.F16]("-1e5"); x.Bits != 0xfc00 || !errors.Is(err, strconv.ErrRange) {
		t.Errorf("-1e5 gives %v, %v", x, err)
	}
	if _, err := narrow.Parse[narrow.E2M1]("nan"); !errors.Is(err, strconv.ErrRange) {
		t.Errorf("nan in e2m1 gives %v", err)
	}
	if x, err := narrow.Parse[narrow.BF16]("-NaN"); x.Bits != 0xffc0 || err != nil {
		t.Errorf("-NaN gives %#v, %v", x, err)
	}
}

func TestShortest(t *testing.T) {
	// As numpy prints them.
	for bits, want := range map[uint64]string{
		0x7bff: "65500", 0x2e66: "0.1", 0x0001: "6e-08", 0x3c01: "1.001", 0x2400: "0.01563", 0x8000: "-0", 0xfc00: "-Inf",
	} {
		if got := format("f16").Shortest(bits); got != want {
			t.Errorf("f16 %#x is %s, want %s", bits, got, want)
		}
	}
	r := rand.New(rand.NewPCG(5, 6))
	for range 1000 {
		single := r.Uint32()
		want, _ := strconv.ParseFloat(strconv.FormatFloat(float64(math.Float32frombits(single)), 'g', -1, 32), 64)
		if got := format("f32").Shortest(uint64(single)); got != strconv.FormatFloat(want, 'g', -1, 64) {
			t.Fatalf("f32 %#x is %s, want %g", single, got, want)
		}
		for _, f := range narrow.Formats() {
			bits := r.Uint64() >> (64 - f.Width())
			if got, _, err := f.Parse(f.Shortest(bits), narrow.Mode{}); got != bits && !math.IsNaN(f.Decode(bits)) || err != nil {
				t.Fatalf("%v %#x prints as %s, which is %#x, %v", f, bits, f.Shortest(bits), got, err)
			}
		}
	}
}

// Sixteen digits tell apart any two values of 49 bits, though float64 may need seventeen for them.
func TestShortestOfALongFraction(t *testing.T) {
	f := must(narrow.NewFormat(narrow.Layout{Name: "long", ExponentBits: 8, FractionBits: 48, Bias: 127}))
	for bits := uint64(130) << 48; bits < 131<<48; bits += 1<<40 + 12345 { // from 8 to 16
		text := f.Shortest(bits)
		if back, _, _ := f.Parse(text, narrow.Mode{}); back != bits || len(text) > len(".")+16 {
			t.Fatalf("%#x prints as %s, which is %#x", bits, text, back)
		}
	}
}

func TestAnArrayPrintsItsValues(t *testing.T) {
	for name, want := range map[string]string{
		"e2m1": "[0 -6 6]", "f16": "[0.099975586 -Inf +Inf]", "f64": "[0.1 -1.00000000001e+10 +Inf]",
	} {
		a := narrow.NewArray(format(name), 3)
		narrow.Pack(a, []float64{0.1, -1e10 - 0.1, math.Inf(1)}, narrow.Mode{})
		if got := fmt.Sprint(a); got != want {
			t.Errorf("%s prints as %s, want %s", name, got, want)
		}
	}
	if got := fmt.Sprint(narrow.Array{}); got != "[]" {
		t.Errorf("the zero Array prints as %s", got)
	}
}

func TestVerbs(t *testing.T) {
	x := narrow.F16{Bits: 0x2e66}
	for verb, want := range map[string]string{
		"%v": "0.099975586", "%s": "0.099975586", "%.3f": "0.100", "%+8.1e": "+1.0e-01", "%x": "0x1.998p-04",
		"%q": `"0.099975586"`, "%-13v|": "0.099975586  |", "%#v": "narrow.F16{Bits:0x2e66}",
	} {
		if got := fmt.Sprintf(verb, x); got != want {
			t.Errorf("%s gives %s, want %s", verb, got, want)
		}
	}
}

func TestJSON(t *testing.T) {
	const text = `[65504,-0,"NaN","Infinity","-Infinity",5.9604645e-08]`
	values := narrow.Cast[narrow.F16]([]uint16{0x7bff, 0x8000, 0x7e00, 0x7c00, 0xfc00, 1})
	var back []narrow.F16
	err := json.Unmarshal([]byte(text), &back)
	if got := string(must(json.Marshal(values))); got != text || err != nil || fmt.Sprintf("%#v", back) != fmt.Sprintf("%#v", values) {
		t.Errorf("wrote %s; read %v, %v", got, back, err)
	}
	if got := string(must(json.Marshal([]narrow.E2M1{{Bits: 3}}))); got != "[1.5]" {
		t.Errorf("a slice of one-byte values gives %s", got)
	}
	for input, ok := range map[string]bool{"null": true, "1e9": false, "true": false, `"x"`: false, "[1]": false} {
		x := narrow.F16{Bits: 7}
		if err := json.Unmarshal([]byte(input), &x); (err == nil) != ok || x.Bits != 7 {
			t.Errorf("%s gives %#v, %v", input, x, err)
		}
	}
}

func TestParseReturnsMisuseAsAnError(t *testing.T) {
	if _, _, err := (narrow.Format{}).Parse("1", narrow.Mode{}); err == nil || !strings.Contains(err.Error(), "no format") {
		t.Errorf("the zero Format gives %v", err)
	}
	if _, _, err := format("f16").Parse("0.1", narrow.Mode{Rounding: 99}); err == nil || !strings.Contains(err.Error(), "unknown rounding 99") {
		t.Errorf("an unknown rounding gives %v", err)
	}
}
