// Package vectors writes inputs and their expected results, for testing kernels outside Go.
package vectors

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/element"
	"github.com/narrowfloat/narrow/tensorfile"
)

const (
	// MaxCount is the most seeded cases that can be asked for.
	MaxCount = 1 << 28

	maxExhaustive = 16 // the widest input whose every code is written
	maxTies       = 8  // the widest target whose every tie is written
	group         = 4  // elements that fill whole bytes in any format
	chunk         = 1 << 16
)

// Conversion describes the vectors for converting from one format to another.
type Conversion struct {
	From, To narrow.Format
	Mode     narrow.Mode // of the tensor "want"; its Seed also picks the cases
	Count    int         // seeded cases, where the inputs are too many to list
}

// A Set is what was written.
type Set struct {
	Tensors    []tensorfile.Tensor // the input first
	Exhaustive bool                // the input is every code, in order
	Folder     bool                // each tensor is a raw file of its name
	Warnings   []string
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
func (c Conversion) inputs() (n int, next func() uint64) {
	from, to := element.Packed(c.From), element.Packed(c.To)
	picker, r := element.NewPicker(from, to), rand.New(rand.NewPCG(c.Mode.Seed, 0))
	var listed []uint64
	if from.Width() <= maxExhaustive {
		for code := range uint64(1) << from.Width() {
			listed = append(listed, code)
		}
		n = len(listed)
	} else {
		if listed = picker.Edges; to.Width() <= maxTies {
			listed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, from.Ties(to)))))
		}
		n = (len(listed) + c.Count + group - 1) / group * group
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

// Write writes the vectors to a tensor file, or to a folder of raw files if path has no extension.
// Unless force is set, it replaces no file.
func (c Conversion) Write(ctx context.Context, path string, force bool) (Set, error) {
	n, next := c.inputs()
	shape, expectations := []int64{int64(n)}, c.expectations()
	set := Set{Exhaustive: c.From.Width() <= maxExhaustive, Folder: isFolder(path)}
	set.Tensors = []tensorfile.Tensor{{Name: "x", Format: c.From, DType: c.From.String(), Shape: shape}}
	for _, e := range expectations {
		set.Tensors = append(set.Tensors, tensorfile.Tensor{Name: e.name, Format: c.To, DType: c.To.String(), Shape: shape})
	}
	out := new(output)
	defer out.discard()
	if err := out.create(path, set, c.metadata(), force); err != nil {
		return Set{}, err
	}

	for start := 0; start < n; start += chunk {
		if err := context.Cause(ctx); err != nil {
			return Set{}, err
		}
		x, want := narrow.NewArray(c.From, min(chunk, n-start)), narrow.NewArray(c.To, min(chunk, n-start))
		for i := range x.Len() {
			x.SetBits(i, next())
		}
		if err := out.write(0, start, x); err != nil {
			return Set{}, err
		}
		for i, e := range expectations {
			e.mode.Index = uint64(start)
			narrow.Transcode(want, x, e.mode)
			if err := out.write(1+i, start, want); err != nil {
				return Set{}, err
			}
		}
	}
	set.Warnings = out.warnings()
	return set, out.commit()
}

func (c Conversion) metadata() map[string]string {
	return map[string]string{
		"function": "convert", "from": c.From.String(), "to": c.To.String(), "rounding": c.Mode.Rounding.String(),
		"saturate": strconv.FormatBool(c.Mode.Saturate), "seed": strconv.FormatUint(c.Mode.Seed, 10),
	}
}
