package compare

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/inspect/product"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
	"github.com/narrowfloat/narrow/internal/numeric/tensorcore"
	"github.com/narrowfloat/narrow/matmul"
)

var (
	f16 = narrow.FormatOf[narrow.F16]()
	f32 = narrow.FormatOf[float32]()
	f64 = narrow.FormatOf[float64]()
)

// A source is something that a kernel may have computed before it rounded.
type source struct {
	name    string
	factors factors // nil unless it is a product
	// read gives values from an index on. They are exact or rounded to odd, so that one more rounding is as good as the first.
	read func(values []float64, start int64) error
}

func sourceOf(name string, t *model.Tensor) source {
	return source{name: name, read: func(values []float64, start int64) error { return model.Read(values, t, start) }}
}

// elementwiseSources returns a lone input, and any arithmetic on as many inputs as there are.
func elementwiseSources(inputs []input, t *Tensor) (sources []source) {
	var names []string
	for _, in := range inputs {
		if !in.isBeside(t) || !in.IsFloat() {
			return nil
		}
		names = append(names, in.name)
	}
	if len(inputs) == 1 {
		plain := sourceOf("the input", inputs[0].Tensor)
		sources = append(sources, plain, withoutSubnormals(plain, inputs[0].Format()))
	}
	for _, name := range mathnames.Arithmetic() {
		if fn := roundedToOdd(name); len(fn.Arguments) == len(inputs) && name != "mad" {
			sources = append(sources, source{name: name + "(" + strings.Join(names, ", ") + ")", read: evaluating(inputs, inF64(fn))})
		}
	}
	if len(inputs) == 3 {
		name := fmt.Sprintf("%s × %s + %s unfused, with the product in %v", names[0], names[1], names[2], t.Got.Format())
		sources = append(sources, source{name: name, read: evaluating(inputs, unfused(t.Got.Format()))})
	}
	return sources
}

// A formula takes and gives the bits of float64s.
type formula func(mathnames.Arguments) uint64

func inF64(fn mathnames.Function) formula {
	return func(a mathnames.Arguments) uint64 { return fn.Eval(f64, a)[0] }
}

// roundedToOdd returns one of [mathnames.Arithmetic], each of which takes a rounding.
func roundedToOdd(name string) mathnames.Function {
	fn, _ := mathnames.Lookup(name)
	fn, _ = fn.Rounded(narrow.ToOdd)
	return fn
}

// unfused is a multiply-add that rounds the product to a format first.
func unfused(f narrow.Format) formula {
	mul, add := inF64(roundedToOdd("mul")), inF64(roundedToOdd("add"))
	return func(a mathnames.Arguments) uint64 {
		code, _ := f.Encode(math.Float64frombits(mul(mathnames.Arguments{a[0], a[1]})), narrow.Mode{})
		return add(mathnames.Arguments{math.Float64bits(f.Decode(code)), a[2]})
	}
}

func withoutSubnormals(s source, f narrow.Format) source {
	return source{name: s.name + " with its subnormals read as zero", read: func(values []float64, start int64) error {
		err := s.read(values, start)
		for i, x := range values {
			if math.Abs(x) < f.MinNormal() {
				values[i] = math.Copysign(0, x)
			}
		}
		return err
	}}
}

func evaluating(inputs []input, compute formula) func([]float64, int64) error {
	return func(values []float64, start int64) error {
		arguments := make([]mathnames.Arguments, len(values))
		for position, in := range inputs {
			if err := model.Read(values, in.Tensor, start); err != nil {
				return err
			}
			for i, x := range values {
				arguments[i][position] = math.Float64bits(x)
			}
		}
		for i, a := range arguments {
			values[i] = math.Float64frombits(compute(a))
		}
		return nil
	}
}

// usualPromotion is how often CUTLASS and DeepGEMM move an FP8 sum out of the tensor core.
const usualPromotion = 128

// productSources returns the product of the factors under each accumulation that takes their formats.
func productSources(ctx context.Context, f factors) (sources []source) {
	job := f.job()
	add := func(how string, to narrow.Format, o matmul.Options) {
		job.To, job.Options = to, o
		if read, ok := multiplying(ctx, job); ok {
			sources = append(sources, source{f.String() + " summed " + how, f, read})
		}
	}
	add("exactly", f64, matmul.Options{Accumulate: matmul.Exact, Mode: narrow.Mode{Rounding: narrow.ToOdd}})
	add("in f32", f32, matmul.Options{})
	for _, gpu := range tensorcore.GPUs {
		o := matmul.Options{Accumulate: matmul.Accumulation(gpu.Name)}
		add("as "+gpu.Name+" does", f32, o)
		add("as "+gpu.Name+" does in f16", f16, o)
		if o.Promote = usualPromotion; job.A.Shape[len(job.A.Shape)-1] > usualPromotion {
			add(fmt.Sprintf("as %s does with --promote %d", gpu.Name, o.Promote), f32, o)
		}
	}
	return sources
}

// multiplying computes one element as a dot product, since that rules most sources out, and more as the whole product.
// It reports false for a job that is refused.
func multiplying(ctx context.Context, job product.Job) (read func([]float64, int64) error, ok bool) {
	if _, err := job.Element(ctx, 0); err != nil {
		return nil, false
	}
	var whole narrow.Array
	return func(values []float64, start int64) (err error) {
		if len(values) == 1 {
			values[0], err = job.Element(ctx, start)
			return err
		}
		if whole.Len() == 0 {
			if whole, err = job.Run(ctx); err != nil {
				return err
			}
		}
		narrow.Unpack(values, whole.Slice(int(start), int(start)+len(values)), narrow.Mode{})
		return nil
	}, true
}
