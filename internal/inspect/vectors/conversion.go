package vectors

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/tensorfile"
)

const maxTies = 8 // the widest target whose every tie is written

// Conversion describes the vectors for converting from one format to another.
type Conversion struct {
	From, To narrow.Format
	Mode     narrow.Mode // of the tensor "want"; its Seed also picks the cases
	Count    int         // seeded cases, where the inputs are too many to list
}

// An expectation is a tensor of results.
type expectation struct {
	name string
	mode narrow.Mode
}

// expectations returns the chosen mode, and then every mode that leaves nothing to chance.
func (c Conversion) expectations() []expectation {
	all := []expectation{{"want", c.Mode}}
	for _, r := range []narrow.Rounding{
		narrow.ToNearestEven, narrow.ToNearestAway, narrow.ToZero, narrow.ToPositiveInf, narrow.ToNegativeInf, narrow.ToOdd,
	} {
		all = append(all,
			expectation{"want." + r.String(), narrow.Mode{Rounding: r}},
			expectation{"want." + r.String() + ".saturate", narrow.Mode{Rounding: r, Saturate: true}})
	}
	return all
}

// inputs returns the number of cases, and a function that gives their codes one after another.
// A source of over 16 bits gets the edge values of both formats and the ties beside them, and then seeded cases.
// For a target of up to 8 bits, those are all its values and ties, each with its two neighbours.
func (c Conversion) inputs() (n int, next func() uint64) {
	from, to := element.Packed(c.From), element.Packed(c.To)
	picker, r := element.NewPicker(from, to), rand.New(rand.NewPCG(c.Mode.Seed, 0))
	var listed []uint64
	if from.Width() <= maxExhaustive {
		listed = everyCode(c.From)
		n = len(listed)
	} else {
		if listed = picker.Edges; to.Width() <= maxTies {
			listed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, from.Ties(to)))))
		}
		n = wholeBytes(len(listed) + c.Count)
	}
	return n, func() (code uint64) {
		switch {
		case len(listed) > 0:
			code, listed = listed[0], listed[1:]
			return code
		case r.IntN(4) == 0:
			return picker.Ordinary(r)
		}
		return picker.Awkward(r)
	}
}

// Write implements [Job].
func (c Conversion) Write(ctx context.Context, path string, force bool) (Set, error) {
	n, next := c.inputs()
	shape, expectations := []int64{int64(n)}, c.expectations()
	set := Set{Exhaustive: c.From.Width() <= maxExhaustive}
	set.Tensors = []tensorfile.Tensor{{Name: "x", Format: c.From, DType: c.From.String(), Shape: shape}}
	for _, e := range expectations {
		set.Tensors = append(set.Tensors, tensorfile.Tensor{Name: e.name, Format: c.To, DType: c.To.String(), Shape: shape})
	}
	return set.write(ctx, path, force, c.metadata(), func(start, count int) [][]byte {
		x := narrow.NewArray(c.From, count)
		for i := range count {
			x.SetBits(i, next())
		}
		data := [][]byte{x.Bytes()}
		for _, e := range expectations {
			want := narrow.NewArray(c.To, count)
			e.mode.Index = uint64(start)
			narrow.Transcode(want, x, e.mode)
			data = append(data, want.Bytes())
		}
		return data
	})
}

func (c Conversion) metadata() map[string]string {
	return map[string]string{
		"function": "convert", "from": c.From.String(), "to": c.To.String(), "rounding": c.Mode.Rounding.String(),
		"saturate": strconv.FormatBool(c.Mode.Saturate), "seed": strconv.FormatUint(c.Mode.Seed, 10),
	}
}
