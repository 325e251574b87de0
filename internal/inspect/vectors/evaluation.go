package vectors

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
	"github.com/narrowfloat/narrow/tensorfile"
)

// Evaluation describes the vectors for a math built-in, in a format that it accepts.
type Evaluation struct {
	Function mathnames.Function
	Format   narrow.Format
	Count    int // seeded cases, where the arguments are too many to list
	Seed     uint64
}

func (e Evaluation) typeOf(o mathnames.Operand) element.Type {
	if o.Integer {
		return element.Integer(32, true)
	}
	return element.Packed(e.Format)
}

// inputs returns the number of cases, and a function that gives each in turn.
// The combinations of listed values come first, with the last argument changing fastest.
func (e Evaluation) inputs() (n int, exhaustive bool, arguments func(index int) mathnames.Arguments) {
	var pickers []*element.Picker
	var listed [][]uint64
	bits := 0
	for _, o := range e.Function.Arguments {
		t := e.typeOf(o)
		pickers, listed, bits = append(pickers, element.NewPicker(t, t)), append(listed, t.Edges()), bits+t.Width()
	}
	exhaustive, combinations := bits <= maxExhaustive, 1
	for i := range listed {
		if exhaustive {
			listed[i] = everyCode(e.Format)
		}
		combinations *= len(listed[i])
	}
	if n = combinations; !exhaustive {
		n = wholeBytes(n + e.Count)
	}

	r := rand.New(rand.NewPCG(e.Seed, 0))
	return n, exhaustive, func(index int) (a mathnames.Arguments) {
		rest := index
		for i, codes := range slices.Backward(listed) {
			switch {
			case index < combinations:
				a[i], rest = codes[rest%len(codes)], rest/len(codes)
			case r.IntN(2) == 0:
				a[i] = pickers[i].Ordinary(r)
			default:
				a[i] = pickers[i].Awkward(r)
			}
		}
		return a
	}
}

func everyCode(f narrow.Format) []uint64 {
	codes := make([]uint64, 1<<f.Width())
	for code := range codes {
		codes[code] = uint64(code)
	}
	return codes
}

// tensorNames names the arguments of a function, and then its results.
func tensorNames(fn mathnames.Function) []string {
	names := append([]string{"x", "y", "z"}[:len(fn.Arguments)], "want")
	for _, result := range fn.Results[1:] {
		names = append(names, "want."+result.Name)
	}
	return names
}

// Write implements [Job].
func (e Evaluation) Write(ctx context.Context, path string, force bool) (Set, error) {
	fn := e.Function
	n, exhaustive, arguments := e.inputs()
	names := tensorNames(fn)
	set := Set{Exhaustive: exhaustive}
	var types []element.Type
	for i, o := range slices.Concat(fn.Arguments, fn.Results) {
		tensor := tensorfile.Tensor{Name: names[i], DType: "i32", Shape: []int64{int64(n)}}
		if !o.Integer {
			tensor.Format, tensor.DType = e.Format, e.Format.String()
		}
		set.Tensors, types = append(set.Tensors, tensor), append(types, e.typeOf(o))
	}
	metadata := map[string]string{"function": fn.Name, "from": e.Format.String(), "seed": strconv.FormatUint(e.Seed, 10)}
	if fn.Rounding != narrow.ToNearestEven {
		metadata["rounding"] = fn.Rounding.String()
	}

	return set.write(ctx, path, force, metadata, func(start, count int) (data [][]byte) {
		for _, t := range types {
			data = append(data, make([]byte, t.Size(count)))
		}
		for i := range count {
			a := arguments(start + i)
			results := fn.Eval(e.Format, a)
			var row [len(a) + len(results)]uint64
			copy(row[copy(row[:], a[:len(fn.Arguments)]):], results[:])
			for tensor, t := range types {
				t.Store(data[tensor], i, row[tensor])
			}
		}
		return data
	})
}
