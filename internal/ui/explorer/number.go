package explorer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/numeric/describe"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// A number is one input in every format, and in one of them closely.
type number struct {
	Input    string          `json:"input"`
	IsCode   bool            `json:"isCode"` // a code was given, and Input is its value
	Rounding narrow.Rounding `json:"rounding"`
	Position *float64        `json:"position"` // log2 of the magnitude, if that is finite
	Rows     []row           `json:"rows"`
	Chosen   int             `json:"chosen"` // in Rows
	Facts    []fact          `json:"facts"`
	Line     *lineView       `json:"line"` // nil for NaN
}

type row struct {
	Format string `json:"format"`
	Code   string `json:"code"`
	Bits   []bit  `json:"bits"`
	Value  string `json:"value"`
	Error  string `json:"error"` // relative, or a word for a loss that is more than a rounding
	Lost   bool   `json:"lost"`
}

type bit struct {
	Field string `json:"field"` // sign, exponent or fraction
	Set   bool   `json:"set"`
}

type fact struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// A lineView is a stretch of the number line. Its positions are in ulps from the mark at 0.
type lineView struct {
	Marks []mark  `json:"marks"`
	Input float64 `json:"input"` // held within twice lineReach
	Below string  `json:"below"` // the codes of the neighbours, where there are any
	Above string  `json:"above"`
}

type mark struct {
	Position float64 `json:"position"`
	Code     string  `json:"code"`
	Value    string  `json:"value"`
	Stored   bool    `json:"stored"`
}

// lineReach is the number of neighbours on each side of a value.
const lineReach = 3

// readNumber answers for x, or for a code of the chosen format, whose exact value then takes the place of x.
func readNumber(query url.Values) (number, error) {
	chosen, err := narrow.ParseFormat(query.Get("format"))
	if err != nil {
		return number{}, err
	}
	if !slices.Contains(narrow.Formats(), chosen) {
		return number{}, fmt.Errorf("the explorer has only the built-in formats, and not %v", chosen)
	}
	mode, policy, err := readMode(query)
	if err != nil {
		return number{}, err
	}
	n := number{Input: strings.TrimSpace(bareScalar(plainMinus(query.Get("x")))), Rounding: mode.Rounding}
	code, err := readCode(chosen, query.Get("code"), n.Input)
	if err != nil {
		return number{}, err
	}
	if code != nil {
		n.Input, n.IsCode = exactInput(*code), true
	}
	if n.Input == "" {
		return number{}, errors.New("type a number, such as 0.1, -6e-8, 0x1.8p3, inf or nan, or a code, such as 0x7e")
	}
	given, err := describe.Parse(narrow.FormatOf[float64](), n.Input, narrow.Mode{Rounding: narrow.ToOdd}, stats.Nonfinite)
	if err != nil {
		return number{}, fmt.Errorf("%w; a code is written 0x7e or 0b0110", err)
	}
	if given.Finite() && given.Float != 0 {
		n.Position = new(math.Log2(math.Abs(given.Significand)) + float64(given.Exponent))
	}

	for i, f := range narrow.Formats() {
		v, err := describe.Parse(f, n.Input, mode, policy)
		if _, noCode := errors.AsType[*describe.NoCodeError](err); noCode {
			// There is still a code that the library gives, and its bits can be clicked.
			bits, flags := f.Encode(given.Float, narrow.Mode{Saturate: policy == stats.Saturate})
			v = describe.Rounded{Value: describe.Code(f, bits), Flags: flags, Error: math.NaN()}
		} else if err != nil {
			return number{}, err
		}
		if f == chosen {
			if code != nil {
				v = describe.Rounded{Value: *code} // a NaN keeps its payload
			}
			n.Chosen, n.Facts, n.Line = i, factsAbout(v), lineAround(v, given.Float)
		}
		n.Rows = append(n.Rows, rowOf(v, given.Float))
	}
	return n, nil
}

// typedCode matches a code in the number box. No number looks like one, since a hex float needs its exponent.
var typedCode = lazy.Regexp(`(?i)^0(x[\da-f_]+|b[01_]+)$`)

// readCode returns the code that was clicked, or else the one that was typed. It is nil if the box has a number.
func readCode(f narrow.Format, clicked, typed string) (*describe.Value, error) {
	if clicked == "" && !typedCode().MatchString(typed) {
		return nil, nil
	}
	value, err := describe.ParseCode(f, cmp.Or(clicked, typed))
	if _, tooLarge := errors.AsType[*describe.NoCodeError](err); tooLarge {
		err = fmt.Errorf(`%w; choose its format at "Up close in"`, err)
	}
	return &value, err
}

// plainMinus replaces the minus sign of typeset text.
func plainMinus(text string) string { return strings.ReplaceAll(text, "−", "-") }

func readMode(query url.Values) (mode narrow.Mode, policy stats.Overflow, err error) {
	if name := query.Get("rounding"); name != "" {
		if mode.Rounding.UnmarshalText([]byte(name)) != nil || !slices.Contains(roundings, mode.Rounding) {
			return mode, policy, fmt.Errorf("the explorer has no rounding %.40q; want one of %v", name, roundings)
		}
	}
	switch name := query.Get("overflow"); name {
	case "", "nonfinite":
		return mode, stats.Nonfinite, nil
	case "saturate":
		return mode, stats.Saturate, nil
	default:
		return mode, policy, fmt.Errorf("unknown overflow rule %.40q; want nonfinite or saturate", name)
	}
}

// exactInput returns text that is exactly v: its decimal digits if they fit the input box, or else a hex float.
func exactInput(v describe.Value) string {
	if digits := v.Exact(); len(digits) <= 32 {
		return digits
	}
	return strconv.FormatFloat(v.Float, 'x', -1, 64)
}

func rowOf(v describe.Rounded, given float64) row {
	r := row{Format: v.Format.String(), Code: v.Hex(), Value: v.String(), Lost: true}
	sign, exponent, _ := v.Binary()
	for i := range v.Format.Width() {
		mask := uint64(1) << (v.Format.Width() - 1 - i)
		b := bit{Field: "fraction", Set: v.Bits&mask != 0}
		if i < len(sign) {
			b.Field = "sign"
		} else if i < len(sign)+len(exponent) {
			b.Field = "exponent"
		}
		r.Bits = append(r.Bits, b)
	}
	if r.Error = lossWord(v); r.Error == "" {
		r.Error, r.Lost = relativeError(v, given), false
	}
	return r
}

// lossWord names a loss that is more than a rounding.
func lossWord(v describe.Rounded) string {
	switch {
	case v.Flags&narrow.Invalid != 0:
		return "invalid"
	case v.Flags&narrow.Overflow != 0:
		return "overflow"
	case v.Flags&narrow.Underflow != 0 && (v.Class == narrow.Zero || !v.Format.HasSubnormals()):
		return "underflow"
	}
	return ""
}

func relativeError(v describe.Rounded, given float64) string {
	switch ratio := math.Abs(v.Error / given); {
	case v.Flags == 0:
		return "exact"
	case ratio >= 10:
		return ">1000%"
	case ratio >= 0.1:
		return fmt.Sprintf("%.0f%%", 100*ratio)
	case ratio > 0:
		return describe.Text(100*ratio, 2) + "%"
	}
	return "inexact" // by less than float64 can say
}

func factsAbout(v describe.Rounded) []fact {
	facts := []fact{{"Exact value", everyDigit(v.Value)}, {"Class", v.Class.String()}}
	if v.Finite() {
		sign := map[bool]string{true: "-"}[v.Negative]
		facts = append(facts,
			fact{"Made of", fmt.Sprintf("%s%s × 2^%d", sign, describe.Text(v.Significand, -1), v.Exponent)},
			fact{"Exponent", exponentText(v.Value)},
			fact{"Step (ulp)", fmt.Sprintf("%s = 2^%d", describe.Text(v.ULP(), 8), math.Ilogb(v.ULP()))})
	}
	return append(facts, fact{"Error", errorText(v)})
}

// everyDigit returns the exact value, with an exponent in place of a long run of leading zeros.
func everyDigit(v describe.Value) string {
	exact := v.Exact()
	sign, fraction, _ := strings.Cut(exact, "0.")
	digits := strings.TrimLeft(fraction, "0")
	if zeros := len(fraction) - len(digits); math.Abs(v.Float) < 1 && zeros > 8 {
		return fmt.Sprintf("%s%s.%se-%d", sign, digits[:1], digits[1:], zeros+1)
	}
	return exact
}

func exponentText(v describe.Value) string {
	switch layout := v.Format.Layout(); {
	case layout.TwosComplement:
		return "none: fixed point, in two's complement"
	case v.Class == narrow.Normal:
		return fmt.Sprintf("%d = %d stored - %d bias", v.Exponent, v.BiasedExponent, layout.Bias)
	}
	return fmt.Sprintf("%d, with no hidden bit", v.Exponent)
}

func errorText(v describe.Rounded) string {
	switch word := lossWord(v); {
	case v.Flags == 0:
		return "none"
	case word == "invalid":
		return fmt.Sprintf("invalid: %v has nothing like it", v.Format)
	case word == "overflow":
		return "overflow: the largest value is " + describe.Text(v.Format.Max(), 8)
	case word == "underflow":
		return "underflow: the smallest value is " + describe.Text(v.Format.MinPositive(), 8)
	case v.Error == 0:
		return "too small for f64 to hold"
	}
	return fmt.Sprintf("%s = %s ulp", describe.Text(v.Error, 8), describe.Text(math.Abs(v.Error/v.ULP()), 3))
}

func lineAround(v describe.Rounded, given float64) *lineView {
	if math.IsNaN(given) {
		return nil
	}
	centre, offset := v.Value, -v.Error
	line := new(lineView)
	if below, ok := v.Below(); ok {
		line.Below = below.Hex()
	}
	if above, ok := v.Above(); ok {
		line.Above = above.Hex()
	}
	if !v.Finite() { // show the end of the range that the input has left
		bits, _ := v.Format.Encode(max(given, lowestOf(v.Format)), narrow.Mode{Saturate: true})
		centre = describe.Code(v.Format, bits)
		offset = given - centre.Float
	}
	ulp := centre.ULP()
	markAt := func(at describe.Value) mark {
		return mark{(at.Float - centre.Float) / ulp, at.Hex(), at.String(), at.Bits == v.Bits}
	}
	line.Marks = []mark{markAt(centre)}
	for _, step := range []func(describe.Value) (describe.Value, bool){describe.Value.Below, describe.Value.Above} {
		slices.Reverse(line.Marks) // puts those below in order, before those above are added
		for at, n := centre, 0; n < lineReach; n++ {
			next, ok := step(at)
			if !ok || !next.Finite() {
				break
			}
			at, line.Marks = next, append(line.Marks, markAt(next))
		}
	}
	line.Input = max(-2*lineReach, min(offset/ulp, 2*lineReach))
	return line
}

// lowestOf bounds the inputs that saturate to a number: a format with no sign makes NaN of the rest.
func lowestOf(f narrow.Format) float64 {
	if f.Signed() {
		return math.Inf(-1)
	}
	return 0
}
