package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/element"
)

// A Problem is a difference that keeps the values of two tensors from being compared.
type Problem string

// The problems, as JSON spells them.
const (
	Missing Problem = "missing" // only WANT has the tensor
	Extra   Problem = "extra"   // only GOT has it
	Shape   Problem = "shape"
	DType   Problem = "dtype"
)

// pair matches the selected tensors of two files.
func (r *Result) pair(got, want *model.Model) error {
	gots, wants, err := selectTensors(got, want, r.options.Only)
	if err != nil {
		return err
	}
	if err := cmp.Or(refusal(gots), refusal(wants)); err != nil {
		return err
	}
	all, selected := countNames(got.Tensors, want.Tensors), countNames(gots, wants)
	gots, wants = withoutLoneScales(gots, want), withoutLoneScales(wants, got)
	r.LeftOut = LeftOut{Only: int64(all - selected), ActivationScales: int64(selected - countNames(gots, wants))}
	gots, wants = stackedLike(gots, got, wants, want), stackedLike(wants, want, gots, got)
	r.records = byName(gots, wants)
	if len(gots) == 1 && len(wants) == 1 && (isUnnamed(got) || isUnnamed(want) || len(got.Tensors)+len(want.Tensors) == 2) {
		r.records, r.isGotNamed = []record{{got: gots[0], want: wants[0]}}, isUnnamed(want)
	}
	return nil
}

// byName returns a record for each name that either list has. Those with a problem come first.
func byName(gots, wants []*model.Tensor) []record {
	unpaired := make(map[string]*model.Tensor, len(gots))
	for _, g := range gots {
		unpaired[g.Name] = g
	}
	var problems []record
	pairs := make([]record, 0, len(wants))
	for _, w := range wants {
		rec := record{got: unpaired[w.Name], want: w}
		delete(unpaired, w.Name)
		if newTensor(rec.got, rec.want).Problem != "" {
			problems = append(problems, rec)
		} else {
			pairs = append(pairs, rec)
		}
	}
	for _, g := range gots {
		if unpaired[g.Name] != nil {
			problems = append(problems, record{got: g})
		}
	}
	return slices.Insert(pairs, 0, problems...)
}

// countNames returns the number of names that either list has.
func countNames(gots, wants []*model.Tensor) int {
	names := make(map[string]bool, len(wants))
	for _, list := range [][]*model.Tensor{gots, wants} {
		for _, t := range list {
			names[t.Name] = true
		}
	}
	return len(names)
}

// refusal returns the reason why one of the tensors has no values to compare, if there is one.
func refusal(tensors []*model.Tensor) error {
	for _, t := range tensors {
		if t.Refusal != nil {
			return fmt.Errorf("%w; --stored compares elements and scales as they are stored", t.Refusal)
		}
	}
	return nil
}

// withoutLoneScales drops the activation scales among the tensors of a file if the other file has none:
// they are no weights, and decoding a checkpoint removes them.
func withoutLoneScales(tensors []*model.Tensor, other *model.Model) []*model.Tensor {
	isScale := func(t *model.Tensor) bool { return t.Stored.Role == model.ActivationScale }
	if slices.ContainsFunc(other.Tensors, isScale) {
		return tensors
	}
	kept := slices.DeleteFunc(slices.Clone(tensors), func(t *model.Tensor) bool {
		return isScale(t) && other.Tensor(t.Name) == nil
	})
	if len(kept) == 0 {
		return tensors // they are all that was asked for
	}
	return kept
}

// isUnnamed reports whether a file has the one tensor of a container that stores no names.
func isUnnamed(in *model.Model) bool {
	tensors := in.Tensors
	return len(tensors) == 1 && tensors[0].Name == "data"
}

// selectTensors applies --only. A glob must match in one of the files. A file of one tensor keeps it
// if it has no name to match, or if it would be paired whatever its name.
func selectTensors(got, want *model.Model, only []string) (gots, wants []*model.Tensor, err error) {
	gots, wants = got.Tensors, want.Tensors
	if len(only) == 0 {
		return gots, wants, nil
	}
	inGot, inWant := make([]bool, len(gots)), make([]bool, len(wants))
	for _, glob := range only {
		g, gotErr := got.Match("--only", glob)
		w, wantErr := want.Match("--only", glob)
		if gotErr != nil && wantErr != nil {
			return nil, nil, wantErr
		}
		union(inGot, g)
		union(inWant, w)
	}
	sole := len(gots) == 1 && len(wants) == 1
	if !sole && !isUnnamed(got) {
		gots = filter(gots, inGot)
	}
	if !sole && !isUnnamed(want) {
		wants = filter(wants, inWant)
	}
	return gots, wants, nil
}

func union(all, more []bool) {
	for i, ok := range more {
		all[i] = all[i] || ok
	}
}

func filter(tensors []*model.Tensor, keep []bool) []*model.Tensor {
	var kept []*model.Tensor
	for i, t := range tensors {
		if keep[i] {
			kept = append(kept, t)
		}
	}
	return kept
}

var (
	integers = map[string]element.Type{
		"i8": element.Integer(8, true), "i16": element.Integer(16, true),
		"i32": element.Integer(32, true), "i64": element.Integer(64, true),
		"u8": element.Integer(8, false), "u16": element.Integer(16, false),
		"u32": element.Integer(32, false), "u64": element.Integer(64, false),
		"bool": element.Integer(8, false),
	}
	complexParts = map[string]narrow.Format{"c64": narrow.FormatOf[float32](), "c128": narrow.FormatOf[float64]()}
)

// newTensor says how the elements of two tensors are compared, or why they cannot be. One may be nil.
func newTensor(got, want *model.Tensor) Tensor {
	switch {
	case got == nil:
		return Tensor{Name: want.Name, Want: Side{Tensor: want}, Problem: Missing}
	case want == nil:
		return Tensor{Name: got.Name, Got: Side{Tensor: got}, Problem: Extra}
	}
	t := Tensor{Name: want.Name}
	var gotKind, wantKind string
	t.Got, _, gotKind = newSide(got)
	t.Want, t.Shape, wantKind = newSide(want)
	switch {
	case !slices.Equal(got.Shape, want.Shape):
		t.Problem = Shape
	case gotKind != wantKind:
		t.Problem = DType
	}
	return t
}

// newSide sees a tensor as real numbers of some shape. Only tensors of one kind can be compared.
func newSide(t *model.Tensor) (s Side, shape []int64, kind string) {
	if t.IsFloat() {
		return Side{Tensor: t, Type: element.Packed(t.Format())}, t.Shape, "real"
	}
	if integer, ok := integers[t.DType()]; ok {
		return Side{Tensor: t, Type: integer}, t.Shape, "real"
	}
	if part, ok := complexParts[t.DType()]; ok {
		return Side{Tensor: t, Type: element.Packed(part)}, slices.Concat(t.Shape, []int64{2}), "complex"
	}
	return Side{Tensor: t, Type: integers["u8"]}, []int64{t.Header().Size()}, t.DType()
}

// Sole returns the tensor of a file with which a file of one unnamed tensor would be paired, or nil.
func Sole(in *model.Model, only []string) *model.Tensor {
	tensors := in.Tensors
	if matched, err := in.Match("--only", only...); len(tensors) > 1 && len(only) > 0 && err == nil {
		tensors = filter(tensors, matched)
	}
	if len(tensors) != 1 {
		return nil
	}
	return tensors[0]
}
