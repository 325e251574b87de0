package narrow_test

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
)

// The figures are those of the OCP specifications and of ml_dtypes.finfo.
func TestLimits(t *testing.T) {
	type limits struct {
		width                                int
		max, minNormal, minPositive, epsilon float64
		inf, nan                             bool
	}
	want := map[string]limits{
		"f16":         {16, 65504, 0x1p-14, 0x1p-24, 0x1p-10, true, true},
		"bf16":        {16, 255 * 0x1p120, 0x1p-126, 0x1p-133, 0x1p-7, true, true},
		"tf32":        {19, 2047 * 0x1p117, 0x1p-126, 0x1p-136, 0x1p-10, true, true},
		"e4m3fn":      {8, 448, 0x1p-6, 0x1p-9, 0.125, false, true},
		"e4m3fnuz":    {8, 240, 0x1p-7, 0x1p-10, 0.125, false, true},
		"e4m3b11fnuz": {8, 30, 0x1p-10, 0x1p-13, 0.125, false, true},
		"e4m3ieee":    {8, 240, 0x1p-6, 0x1p-9, 0.125, true, true},
		"e3m4":        {8, 15.5, 0x1p-2, 0x1p-6, 0.0625, true, true},
		"e5m2":        {8, 57344, 0x1p-14, 0x1p-16, 0.25, true, true},
		"e5m2fnuz":    {8, 57344, 0x1p-15, 0x1p-17, 0.25, false, true},
		"e8m0":        {8, 0x1p127, 0x1p-127, 0x1p-127, 1, false, true},
		"e2m3":        {6, 7.5, 1, 0.125, 0.125, false, false},
		"e3m2":        {6, 28, 0.25, 0.0625, 0.25, false, false},
		"e2m1":        {4, 6, 1, 0.5, 0.5, false, false},
		"mxint8":      {8, 127.0 / 64, 0x1p-6, 0x1p-6, 0x1p-6, false, false},
		"ue4m3":       {7, 448, 0x1p-6, 0x1p-9, 0.125, false, true},
		"f32":         {32, math.MaxFloat32, 0x1p-126, math.SmallestNonzeroFloat32, 0x1p-23, true, true},
		"f64":         {64, math.MaxFloat64, 0x1p-1022, math.SmallestNonzeroFloat64, 0x1p-52, true, true},
	}
	if len(narrow.Formats()) != len(want) {
		t.Errorf("there are %d formats, want %d", len(narrow.Formats()), len(want))
	}
	for _, f := range narrow.Formats() {
		got := limits{f.Width(), f.Max(), f.MinNormal(), f.MinPositive(), f.Epsilon(), f.HasInf(), f.HasNaN()}
		if got != want[f.String()] {
			t.Errorf("%v: %+v, want %+v", f, got, want[f.String()])
		}
	}
}

func TestNames(t *testing.T) {
	for spelling, want := range map[string]string{
		"E4M3": "e4m3fn", "F8_E4M3": "e4m3fn", "floate4m3_t": "e4m3fn", "torch.float8_e4m3fn": "e4m3fn",
		"float8_e4m3": "e4m3ieee", "f8E4M3": "e4m3ieee", "Half": "f16", "FLOAT8E8M0": "e8m0", "float4_e2m1fn_x2": "e2m1",
	} {
		if got := format(spelling).String(); got != want {
			t.Errorf("%s is %s, want %s", spelling, got, want)
		}
	}
	for typo, hint := range map[string]string{
		"e4m3f": "e4m3fn", "bfloat": "bf16", "fp8": "e4m3fn or e5m2", "float8": "e4m3fn or e5m2", "fp4": "e2m1",
		"": "the formats are f16, bf16", "int3\x1b": `"int3\x1b"`,
	} {
		if _, err := narrow.ParseFormat(typo); err == nil || !strings.Contains(err.Error(), hint) {
			t.Errorf("%q gives %v, want a mention of %s", typo, err, hint)
		}
	}
}

func TestFormatAndModeInJSON(t *testing.T) {
	type settings struct {
		To, Unset narrow.Format
		Rounding  narrow.Rounding
	}
	const text = `{"To":"e5m2","Unset":"none","Rounding":"odd"}`
	want, got := settings{To: format("e5m2"), Rounding: narrow.ToOdd}, settings{}
	if err := json.Unmarshal([]byte(text), &got); err != nil || got != want || string(must(json.Marshal(want))) != text {
		t.Errorf("read %v, %v; wrote %s", got, err, must(json.Marshal(want)))
	}
}

func TestEveryCodeSurvivesARoundTrip(t *testing.T) {
	for _, f := range narrow.Formats() {
		for bits := range uint64(1) << min(f.Width(), 19) {
			x := f.Decode(bits | 1<<f.Width())
			if got, flags := f.Encode(x, narrow.Mode{}); !math.IsNaN(x) && (got != bits || flags != 0) {
				t.Fatalf("%v: Encode(%g) = %#x, %v; want %#x", f, x, got, flags, bits)
			}
		}
	}
}

func TestFlags(t *testing.T) {
	const inexact, overflow, underflow = narrow.Inexact, narrow.Inexact | narrow.Overflow, narrow.Inexact | narrow.Underflow
	flush, saturate := narrow.Mode{FlushSubnormals: true}, narrow.Mode{Saturate: true}
	for _, c := range []struct {
		format string
		x      float64
		mode   narrow.Mode
		bits   uint64
		flags  narrow.Flags
	}{
		{"e4m3fn", 464, narrow.Mode{}, 0x7e, inexact},
		{"e4m3fn", 465, narrow.Mode{}, 0x7f, overflow},
		{"e4m3fn", 480, narrow.Mode{Rounding: narrow.ToZero}, 0x7e, overflow},
		{"e4m3fn", math.Inf(-1), narrow.Mode{}, 0xff, overflow},
		{"f16", math.Inf(1), narrow.Mode{}, 0x7c00, 0},
		{"f16", math.Inf(1), saturate, 0x7bff, overflow},
		{"f16", 0x1p-24, narrow.Mode{}, 1, 0},
		{"f16", 0x1p-25, narrow.Mode{}, 0, underflow},
		{"f16", -0x1p-24, flush, 0x8000, underflow},
		{"f16", 0x1p-14 - 0x1p-26, flush, 0x400, underflow},
		{"f16", 0x1p-14, flush, 0x400, 0},
		{"e4m3fnuz", -0x1p-10, flush, 0, underflow},
		{"e2m1", math.NaN(), narrow.Mode{}, 0, narrow.Invalid},
		{"e8m0", -1, saturate, 0xff, narrow.Invalid},
		{"e8m0", 0, narrow.Mode{}, 0xff, narrow.Invalid},
		{"e8m0", 0, saturate, 0, underflow},
		{"mxint8", 0.25, flush, 0x10, 0},
		{"mxint8", 0.26, narrow.Mode{}, 0x11, inexact},
	} {
		if bits, flags := format(c.format).Encode(c.x, c.mode); bits != c.bits || flags != c.flags {
			t.Errorf("%s of %g under %+v is %#x, %v; want %#x, %v", c.format, c.x, c.mode, bits, flags, c.bits, c.flags)
		}
	}
}

func TestIntegersRoundOnce(t *testing.T) {
	modes := map[narrow.Rounding]big.RoundingMode{
		narrow.ToNearestEven: big.ToNearestEven, narrow.ToNearestAway: big.ToNearestAway, narrow.ToZero: big.ToZero,
		narrow.ToPositiveInf: big.ToPositiveInf, narrow.ToNegativeInf: big.ToNegativeInf,
	}
	r := rand.New(rand.NewPCG(1, 2))
	inputs := []int64{0, 16973823, math.MinInt64, math.MaxInt64, 1<<62 + 1<<54 + 1}
	for range 2000 {
		inputs = append(inputs, int64(r.Uint64())>>r.IntN(64))
	}
	for _, f := range []narrow.Format{format("bf16"), format("tf32"), format("f32"), format("f64")} {
		for rounding, bigMode := range modes {
			oracle, m := new(big.Float).SetPrec(uint(f.Layout().FractionBits+1)).SetMode(bigMode), narrow.Mode{Rounding: rounding}
			for _, n := range inputs {
				signed, _ := f.EncodeInt(n, m)
				unsigned, _ := f.EncodeUint(uint64(n), m)
				wantSigned, _ := oracle.SetInt64(n).Float64()
				wantUnsigned, _ := oracle.SetUint64(uint64(n)).Float64()
				if f.Decode(signed) != wantSigned || f.Decode(unsigned) != wantUnsigned {
					t.Fatalf("%v %v: %d gives %g and %g, want %g and %g",
						f, rounding, n, f.Decode(signed), f.Decode(unsigned), wantSigned, wantUnsigned)
				}
			}
		}
	}
}

func TestUserLayouts(t *testing.T) {
	// IEEE P3109 with 8 bits, precision 4, signed and finite, has the codes of e4m3fnuz.
	layout := narrow.Layout{Name: "p3109_k8p4sf", ExponentBits: 4, FractionBits: 3, Bias: 8, NaN: narrow.NaNNegativeZero, NoInf: true}
	finite := must(narrow.NewFormat(layout))
	for bits := range uint64(256) {
		if got, want := finite.Decode(bits), format("e4m3fnuz").Decode(bits); math.Float64bits(got) != math.Float64bits(want) {
			t.Errorf("%#x is %g, want %g", bits, got, want)
		}
	}
	if finite != must(narrow.NewFormat(layout)) || finite.Layout() != layout {
		t.Error("equal layouts give different formats")
	}
	for _, f := range narrow.Formats() {
		if must(narrow.NewFormat(f.Layout())) != f {
			t.Errorf("the layout of %v gives another format", f)
		}
	}

	layout.Name, layout.NoInf = "p3109_k8p4se", false
	extended := must(narrow.NewFormat(layout))
	if extended.Max() != 224 || !math.IsInf(extended.Decode(0xff), -1) {
		t.Errorf("max is %g and 0xff is %g, want 224 and -Inf", extended.Max(), extended.Decode(0xff))
	}
	unsigned := must(narrow.NewFormat(narrow.Layout{
		Name: "p3109_k8p4ue", ExponentBits: 5, FractionBits: 3, Bias: 16, Unsigned: true, NaN: narrow.NaNAllOnes,
	}))
	if unsigned.Max() != 53248 || !math.IsInf(unsigned.Decode(0xfe), 1) || !math.IsNaN(unsigned.Decode(0xff)) {
		t.Errorf("the top three codes are %g, %g and %g", unsigned.Max(), unsigned.Decode(0xfe), unsigned.Decode(0xff))
	}
}

func TestBadLayouts(t *testing.T) {
	for cause, l := range map[string]narrow.Layout{
		"needs a name":       {ExponentBits: 4, FractionBits: 3},
		"built-in":           {Name: "F16", ExponentBits: 4, FractionBits: 3},
		"0 exponent bits":    {Name: "x", FractionBits: 3},
		"53 fraction bits":   {Name: "x", ExponentBits: 4, FractionBits: 53},
		"cannot all hold":    {Name: "x", ExponentBits: 11, FractionBits: 3, Bias: 7},
		"cannot hold":        {Name: "x", ExponentBits: 4, FractionBits: 3, Bias: math.MinInt},
		"another rule":       {Name: "x", ExponentBits: 4, FractionBits: 3, NoInf: true},
		"code of -0":         {Name: "x", ExponentBits: 4, Unsigned: true, NaN: narrow.NaNNegativeZero},
		"leave no code":      {Name: "x", ExponentBits: 1, NaN: narrow.NaNNone},
		"two's complement":   {Name: "x", ExponentBits: 2, FractionBits: 3, TwosComplement: true},
		"unknown NaN rule 9": {Name: "x", ExponentBits: 2, FractionBits: 3, NaN: 9},
	} {
		if _, err := narrow.NewFormat(l); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v gives %v, want %q", l, err, cause)
		}
	}
}

func TestInspect(t *testing.T) {
	for _, c := range []struct {
		format string
		bits   uint64
		want   narrow.Fields
	}{
		{"f16", 0xbe00, narrow.Fields{Class: narrow.Normal, Negative: true, Significand: 1.5, BiasedExponent: 15, Fraction: 0x200}},
		{"f16", 0x0001, narrow.Fields{Class: narrow.Subnormal, Exponent: -14, Significand: 0x1p-10, Fraction: 1}},
		{"bf16", 0x8000, narrow.Fields{Class: narrow.Zero, Negative: true, Exponent: -126}},
		{"e5m2", 0xfc, narrow.Fields{Class: narrow.Inf, Negative: true, BiasedExponent: 31}},
		{"e4m3fn", 0x78, narrow.Fields{Class: narrow.Normal, Exponent: 8, Significand: 1, BiasedExponent: 15}},
		{"e4m3fnuz", 0x80, narrow.Fields{Class: narrow.NaN}},
		{"e8m0", 0x00, narrow.Fields{Class: narrow.Normal, Exponent: -127, Significand: 1}},
		{"mxint8", 0x80, narrow.Fields{Class: narrow.Normal, Negative: true, Significand: 2}},
	} {
		if got := format(c.format).Inspect(c.bits); got != c.want {
			t.Errorf("%s %#x is %+v, want %+v", c.format, c.bits, got, c.want)
		}
	}
}
