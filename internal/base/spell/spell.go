// Package spell writes the counts, values and places that messages and reports have in common.
package spell

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow"
)

// Count spells a number of things: "1 tensor", "20,000 tensors".
func Count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// Value spells a value of a format: as a float32 would print, unless the format is wider.
func Value(f narrow.Format, x float64) string {
	if f.Width() > 32 {
		return strconv.FormatFloat(x, 'g', -1, 64)
	}
	return strconv.FormatFloat(x, 'g', -1, 32)
}

// Position spells a flat index and, for a tensor of several dimensions, its coordinates: "337 [5, 17]".
func Position(shape []int64, index int64) string {
	flat := strconv.FormatInt(index, 10)
	if len(shape) < 2 {
		return flat
	}
	coordinates := make([]string, len(shape))
	for i, n := range slices.Backward(shape) {
		coordinates[i] = strconv.FormatInt(index%n, 10)
		index /= n
	}
	return flat + " [" + strings.Join(coordinates, ", ") + "]"
}

// AndOthers spells the first of several names: `"a" and 2 other groups`.
func AndOthers(first string, others int, noun string) string {
	if others == 0 {
		return strconv.Quote(first)
	}
	return strconv.Quote(first) + " and " + Count(int64(others), noun)
}
