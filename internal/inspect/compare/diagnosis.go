package compare

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
)

// A Diagnosis is what the inputs say about a tensor that has mismatches.
type Diagnosis struct {
	// Inputs has, by its index, what each of the mismatches that are shown came from.
	Inputs map[int64][]Excerpt
	// Causes are the computations that give GOT, such as "the input, rounded to f16 and then to bf16".
	Causes []string
	// Partial is set if they give the mismatches that are shown and a sample of the rest, but not every element.
	Partial bool
	// Product is what the inputs were taken to make, such as "a·bᵀ + c", if their shapes suit one.
	Product string
}

// An ending is a way to round a source to GOT's format.
type ending struct {
	via  narrow.Format // what it is rounded to first, if anything
	mode narrow.Mode
}

// endings returns them with the plainest first.
func endings(to narrow.Format) (list []ending) {
	for _, saturate := range []bool{false, true} {
		for r := range narrow.Stochastic {
			list = append(list, ending{mode: narrow.Mode{Rounding: r, Saturate: saturate}})
		}
		for _, via := range []narrow.Format{f32, f16, narrow.FormatOf[narrow.BF16]()} {
			if via != to {
				list = append(list, ending{via, narrow.Mode{Saturate: saturate}})
			}
		}
	}
	for _, e := range slices.Clone(list) {
		e.mode.FlushSubnormals = true
		list = append(list, e)
	}
	return list
}

func (e ending) describe(to narrow.Format) string {
	text := "rounded to " + to.String()
	if e.via != (narrow.Format{}) {
		text = fmt.Sprintf("rounded twice: to %v, and then to %v", e.via, to)
	}
	if e.mode.Rounding != narrow.ToNearestEven {
		text += " with --rounding " + e.mode.Rounding.String()
	}
	if e.mode.Saturate {
		text += ", saturating"
	}
	if e.mode.FlushSubnormals {
		text += ", with subnormals flushed to zero"
	}
	return text
}

// A trial holds a tensor up to one source after another.
type trial struct {
	got        *model.Tensor
	signedZero bool // either zero will do
}

// gives reports whether an ending turns the values into got.
func (t trial) gives(e ending, values, got []float64) bool {
	rounded := slices.Clone(values)
	round := func(f narrow.Format, m narrow.Mode) {
		array := narrow.NewArray(f, len(rounded))
		narrow.Pack(array, rounded, m)
		narrow.Unpack(rounded, array, narrow.Mode{})
	}
	if e.via != (narrow.Format{}) {
		round(e.via, narrow.Mode{})
	}
	round(t.got.Format(), e.mode)
	return slices.EqualFunc(rounded, got, func(x, y float64) bool {
		return x == y && (t.signedZero || math.Signbit(x) == math.Signbit(y)) || math.IsNaN(x) && math.IsNaN(y)
	})
}

// sift returns the endings that turn n values of a source into got's.
func (t trial) sift(s source, list []ending, start, n int64) ([]ending, error) {
	values, got := make([]float64, n), make([]float64, n)
	if err := s.read(values, start); err != nil {
		return nil, err
	}
	if err := model.Read(got, t.got, start); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(list), func(e ending) bool { return !t.gives(e, values, got) }), nil
}

// sampleSize is how many elements, besides the mismatches, a source must give before it is tried on all.
const sampleSize = 61

// try returns the endings of a source that give the elements at the places and a sample, and those of them that give all.
func (t trial) try(ctx context.Context, s source, places []int64) (some, all []ending, err error) {
	some, places = endings(t.got.Format()), slices.Clone(places)
	// A few mismatches of one step each would fit some rounding by chance.
	for i := range int64(sampleSize) {
		places = append(places, (2*i+1)*t.got.Len()/(2*sampleSize))
	}
	for i := 0; i < len(places) && len(some) > 0; i++ {
		if some, err = t.sift(s, some, places[i], 1); err != nil {
			return nil, nil, err
		}
	}
	all = some
	for start := int64(0); start < t.got.Len() && len(all) > 0 && err == nil; start += block {
		if err = context.Cause(ctx); err == nil {
			all, err = t.sift(s, all, start, min(block, t.got.Len()-start))
		}
	}
	return some, all, err
}

// diagnoseAll looks at the inputs of each tensor that fails by its values.
func (r *Result) diagnoseAll(ctx context.Context) error {
	r.diagnoses = map[int]*Diagnosis{}
	for i := 0; i < r.Len() && len(r.options.Inputs) > 0; i++ {
		if t := r.Tensor(i); !t.Equal && t.Mismatches > 0 {
			d, err := r.diagnose(ctx, &t)
			if err != nil {
				return err
			}
			r.diagnoses[i] = d
		}
	}
	return nil
}

func (r *Result) diagnose(ctx context.Context, t *Tensor) (d *Diagnosis, err error) {
	var inputs []input
	for _, file := range r.options.Inputs {
		inputs = append(inputs, file.inputsOf(t.Name)...)
	}
	var places []int64
	for _, example := range t.Examples() {
		places = append(places, example.Index)
	}
	d = new(Diagnosis)
	products := arrangements(inputs, t)
	var shown factors
	if len(products) > 0 {
		shown = products[0]
	}
	if t.Got.IsFloat() && t.Want.IsFloat() && !t.Got.IsQuantized() {
		// Square matrices would fit either way. They are taken as a product unless arithmetic on them gives GOT.
		sources := elementwiseSources(inputs, t)
		for _, f := range products {
			sources = append(sources, productSources(ctx, f)...)
		}
		found, err := d.findCauses(ctx, trial{t.Got.Tensor, r.options.Tolerance.SignedZero}, sources, t.Want.Tensor, places)
		if err != nil {
			return nil, err
		}
		if found != nil {
			shown = found.factors
		}
	}
	if shown != nil {
		d.Product = shown.String()
	}
	d.Inputs = map[int64][]Excerpt{}
	for _, place := range places {
		if d.Inputs[place], err = excerpts(inputs, shown, t, place); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// findCauses names each source that gives GOT, with its plainest ending, and returns the first.
// If there is none, WANT itself may give GOT, when it is flushed or rounded further.
func (d *Diagnosis) findCauses(ctx context.Context, t trial, sources []source, want *model.Tensor, places []int64) (first *source, err error) {
	var partial []string
	for i, s := range append(sources, sourceOf("WANT", want)) {
		// The first says it best, but several GPUs may sum the same factors alike.
		if first != nil && (s.factors == nil || !slices.Equal(s.factors, first.factors)) {
			continue
		}
		some, all, err := t.try(ctx, s, places)
		switch {
		case err != nil:
			return nil, err
		case len(all) > 0:
			d.Causes = append(d.Causes, s.name+", "+all[0].describe(t.got.Format()))
			if first == nil && i < len(sources) {
				first = &sources[i]
			}
		case len(some) > 0 && partial == nil && i < len(sources):
			partial = []string{s.name + ", " + some[0].describe(t.got.Format())}
		}
	}
	if d.Causes == nil && partial != nil {
		d.Causes, d.Partial = partial, true
	}
	return first, nil
}
