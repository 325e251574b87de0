package audit

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/model"
)

// hits counts the values of one sort, and keeps the first.
type hits struct {
	count, index int64
	value        float64
}

func (h *hits) include(index int64, value float64) {
	if h.count++; h.count == 1 {
		h.index, h.value = index, value
	}
}

func (h *hits) add(later hits) {
	if h.count == 0 {
		*h = later
	} else {
		h.count += later.count
	}
}

// A tally is what some consecutive values hold.
type tally struct {
	nan, inf, outside, zero hits
	peak                    float64 // the largest finite magnitude
}

func (t *tally) add(later tally) {
	t.nan.add(later.nan)
	t.inf.add(later.inf)
	t.outside.add(later.outside)
	t.zero.add(later.zero)
	t.peak = max(t.peak, later.peak)
}

// An interval is the finite values that are in order.
type interval struct{ low, high float64 }

var (
	anything    = interval{-math.MaxFloat64, math.MaxFloat64}
	notNegative = interval{0, math.MaxFloat64}
	positive    = interval{math.SmallestNonzeroFloat64, math.MaxFloat64}
)

// rangeOf returns the values that round to nearest in f without overflow.
func rangeOf(f narrow.Format) interval {
	fits := func(x float64) bool {
		_, flags := f.Encode(x, narrow.Mode{})
		return flags&(narrow.Overflow|narrow.Invalid) == 0
	}
	// The bits of magnitudes sort as their values do, so they can be bisected.
	farthest := func(sign float64) float64 {
		in, out := math.Float64bits(f.Max()), math.Float64bits(math.Inf(1))
		for out-in > 1 {
			if middle := in + (out-in)/2; fits(sign * math.Float64frombits(middle)) {
				in = middle
			} else {
				out = middle
			}
		}
		return sign * math.Float64frombits(in)
	}
	switch {
	case f.Signed():
		return interval{farthest(-1), farthest(1)}
	case fits(0):
		return interval{0, farthest(1)}
	}
	return interval{positive.low, farthest(1)}
}

// stretch is how many values are decoded at a time, so that they are searched while they are in the cache.
const stretch = 32 << 10

// search tallies a chunk. Zeros are counted only where the interval has no negative values, as for scales.
func search(t *model.Tensor, c parallel.Chunk, scratch *parallel.Scratch, allowed interval) (tally, error) {
	if t.Format().Width() > 32 {
		values, err := model.ScanValues[float64](t, c, scratch, 0)
		return examine(values, c.Start, allowed), err
	}
	var found tally
	for done := 0; done < c.Len; done += stretch {
		part := parallel.Chunk{Start: c.Start + int64(done), Len: min(stretch, c.Len-done)}
		values, err := model.ScanValues[float32](t, part, scratch, 0)
		if err != nil {
			return found, err
		}
		if peak, err := block.AbsMax(values); err == nil && allowed.low < 0 && float64(peak) <= min(allowed.high, -allowed.low) {
			found.peak = max(found.peak, float64(peak))
		} else {
			found.add(examine(values, part.Start, allowed))
		}
	}
	return found, nil
}

func examine[T float32 | float64](values []T, start int64, allowed interval) (found tally) {
	for i, value := range values {
		x, index := float64(value), start+int64(i)
		switch {
		case x >= allowed.low && x <= allowed.high:
			if x == 0 {
				found.zero.include(index, x)
			}
		case math.IsNaN(x):
			found.nan.include(index, x)
			continue
		case math.IsInf(x, 0):
			found.inf.include(index, x)
			continue
		default:
			found.outside.include(index, x)
		}
		if size := math.Abs(x); size > found.peak {
			found.peak = size
		}
	}
	return found
}

// noteHits makes a finding of any hits among the values of a tensor, which may be a part of the named one.
func (a *auditor) noteHits(kind model.Kind, name string, in *model.Tensor, h hits, noun, predicate string) {
	if h.count == 0 {
		return
	}
	place := "at index " + spell.Position(in.Shape, in.IndexOfStored(h.index))
	if in.Name != name {
		place += " of " + quote(in.Name)
	}
	if h.value != 0 && math.Abs(h.value) <= math.MaxFloat64 {
		place = spell.Value(in.Format(), h.value) + " " + place
	}
	message := fmt.Sprintf("1 %s is %s, %s", noun, predicate, place)
	if h.count > 1 {
		message = fmt.Sprintf("%s of %s are %s; the first is %s", humanize.Comma(h.count), spell.Count(in.Len(), noun), predicate, place)
	}
	a.Findings = append(a.Findings, Finding{Tensor: name, Kind: kind, Message: message, Count: h.count})
}
