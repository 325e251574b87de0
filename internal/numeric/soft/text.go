package soft

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// No value or midpoint of float64 has more significant decimal digits than
// this, so later digits matter only in being zero or not.
const decisiveDigits = 800

// Parse returns the code for a decimal or hexadecimal number, rounded once from
// all its digits. The syntax is that of strconv.ParseFloat, with a signed NaN too.
func (f Format) Parse(text string, m Mode) (uint64, Flags, error) {
	unsigned, negative := strings.CutPrefix(text, "-")
	if !negative {
		unsigned = strings.TrimPrefix(text, "+")
	}
	if _, err := strconv.ParseFloat(unsigned, 64); errors.Is(err, strconv.ErrSyntax) || unsigned[0] == '+' || unsigned[0] == '-' {
		return 0, 0, strconv.ErrSyntax
	}
	unsigned = strings.ToLower(unsigned)
	var code uint64
	var flags Flags
	switch unsigned[0] {
	case 'n':
		code, flags = f.s.notANumber(negative)
	case 'i':
		code, flags = f.s.infinity(negative, m)
	default:
		significand, exponent, sticky := binaryValue(unsigned)
		code, flags = f.Round(negative, significand, exponent, sticky, m)
	}
	return code, flags, nil
}

// binaryValue returns the leading 64 bits of a well-formed unsigned number.
func binaryValue(text string) (significand uint64, exponent int, sticky bool) {
	text, hex := strings.CutPrefix(strings.ReplaceAll(text, "_", ""), "0x")
	base, marker, placesPerDigit := 10, "e", int64(1)
	if hex {
		base, marker, placesPerDigit = 16, "p", 4
	}
	mantissa, suffix, _ := strings.Cut(text, marker)
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return 0, 0, false
	}
	// ParseInt gives 0 for no exponent, and its limit for an enormous one.
	written, _ := strconv.ParseInt(strings.TrimLeft(suffix, "+-0"), 10, 48)
	if strings.HasPrefix(suffix, "-") {
		written = -written
	}
	kept := min(len(digits), decisiveDigits)
	sticky = strings.TrimRight(digits[kept:], "0") != ""
	// Past this limit, every format has long since overflowed or underflowed.
	const farOut = 8 * decisiveDigits
	scale := max(-farOut, min(written+placesPerDigit*int64(len(digits)-kept-len(fraction)), farOut))

	numerator, _ := new(big.Int).SetString(digits[:kept], base)
	denominator := big.NewInt(1)
	if !hex {
		fives := new(big.Int).Exp(big.NewInt(5), big.NewInt(max(scale, -scale)), nil)
		if scale < 0 {
			denominator = fives
		} else {
			numerator.Mul(numerator, fives)
		}
	}
	shift := 63 - numerator.BitLen() + denominator.BitLen()
	numerator.Lsh(numerator, uint(max(shift, 0)))
	denominator.Lsh(denominator, uint(max(-shift, 0)))
	quotient, remainder := numerator.QuoRem(numerator, denominator, new(big.Int))
	return quotient.Uint64(), int(scale) - shift, sticky || remainder.Sign() != 0
}

// Shortest returns the fewest decimal digits that Parse turns back into code,
// and of those the nearest.
func (f Format) Shortest(code uint64) string {
	x := f.Decode(code)
	if x != 0 && !math.IsNaN(x) && !math.IsInf(x, 0) {
		want, _ := f.Encode(x, Mode{})
		// Where 16 digits are too few, float64's own shortest form is the answer.
		for digits := 1; digits <= 16; digits++ {
			mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(x, 'e', digits-1, 64), "e")
			nearest, _ := strconv.ParseInt(strings.Replace(mantissa, ".", "", 1), 10, 64)
			scale, _ := strconv.Atoi(exponent)
			// At a power of two the gaps differ, so the second nearest may be the one that returns.
			for _, n := range []int64{nearest, nearest + 1, nearest - 1} {
				candidate, _ := strconv.ParseFloat(strconv.FormatInt(n, 10)+"e"+strconv.Itoa(scale-digits+1), 64)
				text := strconv.FormatFloat(candidate, 'g', -1, 64)
				if got, flags, _ := f.Parse(text, Mode{}); got == want && flags&Overflow == 0 {
					return text
				}
			}
		}
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}
