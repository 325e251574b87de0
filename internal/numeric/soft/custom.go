package soft

import (
	"fmt"
	"strconv"
	"strings"
)

// cutNumber reads a letter and then a number of up to four digits from the start of text.
func cutNumber(text, letter string) (n int, rest string, ok bool) {
	digits, ok := strings.CutPrefix(text, letter)
	rest = strings.TrimLeft(digits, "0123456789")
	digits = digits[:len(digits)-len(rest)]
	n, err := strconv.Atoi(digits)
	if !ok || err != nil || len(digits) > 4 {
		return 0, text, false
	}
	return n, rest, true
}

// parseLayout reads a name of the form eXmY[bBIAS][fn|fnuz], which means what it does in ml_dtypes and MLIR.
func parseLayout(name string) (Layout, bool) {
	exponentBits, rest, hasExponent := cutNumber(name, "e")
	fractionBits, rest, hasFraction := cutNumber(rest, "m")
	bias, suffix, hasBias := cutNumber(rest, "b")
	if !hasExponent || !hasFraction {
		return Layout{}, false
	}
	l := ieee(fmt.Sprintf("e%dm%d", exponentBits, fractionBits), max(exponentBits, 1), fractionBits)
	l.ExponentBits = exponentBits
	switch {
	case suffix == "fnuz":
		l.NoInf, l.NaN, l.Bias = true, NaNNegativeZero, l.Bias+1
	case suffix == "fn" && 1+exponentBits+fractionBits < 8: // as in FP6 and FP4
		l.NoInf, l.NaN = true, NaNNone
	case suffix == "fn":
		l.NoInf, l.NaN = true, NaNAllOnes
	case suffix != "":
		return Layout{}, false
	}
	_, isTaken := builtIn(l.Name + suffix) // e2m1 has no Inf, so the format that has is e2m1b1
	if hasBias && (bias != l.Bias || isTaken) {
		l.Name, l.Bias = l.Name+"b"+strconv.Itoa(bias), bias
	}
	l.Name += suffix
	return l, true
}

// custom returns the format with a layout, which is a built-in one if only the names differ, as with e5m10 and f16.
func custom(l Layout) (Format, error) {
	for _, f := range Formats {
		renamed := l
		if renamed.Name = f.s.Name; renamed == f.s.Layout {
			return f, nil
		}
	}
	f, err := New(l)
	if err != nil {
		return f, fmt.Errorf("format %q: %w", l.Name, err)
	}
	return f, nil
}
