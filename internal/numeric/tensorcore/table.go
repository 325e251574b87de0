// Package tensorcore multiplies matrices with the arithmetic of NVIDIA's tensor cores.
//
// The model, its parameters and the measurements that the tests use are those of Khattak and Mikaitis,
// "Accurate Models of NVIDIA Tensor Cores" (arXiv 2512.07004).
package tensorcore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// An adder sums a group of products and the accumulator in one step. The zero adder is one that is absent, or not known.
type adder struct {
	group        int  // the number of products
	fractionBits int  // how many bits of each term it keeps, below the largest exponent
	resultBits   int  // how many significant bits of the sum an f32 accumulator keeps
	toF16        bool // it has been measured with an f16 accumulator too
}

// A GPU is the adders of one generation of tensor cores.
type GPU struct {
	Name                 string
	f16, bf16, tf32, fp8 adder
	floor32, floor16     int32 // the least exponent that terms are aligned to, for each accumulator
}

// noFloor is below the exponent of any term.
const noFloor = -300

// GPUs has only what has been shown to give measured bits. B200's FP8, and H100's with an f16 accumulator, do not fit the model.
var GPUs = []GPU{
	{"v100", adder{4, 23, 24, true}, adder{}, adder{}, adder{}, noFloor, -19},
	{"a100", adder{8, 24, 24, true}, adder{8, 24, 24, false}, adder{4, 24, 24, false}, adder{}, -132, -20},
	{"ada", adder{8, 24, 24, true}, adder{8, 24, 24, false}, adder{4, 24, 24, false}, adder{16, 13, 14, true}, -132, -20},
	{"h100", adder{16, 25, 24, true}, adder{16, 25, 24, false}, adder{8, 25, 24, false}, adder{32, 13, 14, false}, -133, -21},
	{"b200", adder{16, 25, 24, true}, adder{16, 25, 24, false}, adder{8, 25, 24, false}, adder{}, -133, -21},
}

// Find returns the GPU with the given name, or nil.
func Find(name string) *GPU {
	i := slices.IndexFunc(GPUs, func(g GPU) bool { return g.Name == name })
	if i < 0 {
		return nil
	}
	return &GPUs[i]
}

// inputs lists the formats that some GPU takes.
var inputs = []soft.Format{soft.F16, soft.BF16, soft.TF32, soft.E4M3FN, soft.E5M2}

func (g *GPU) adderFor(input soft.Format) adder {
	switch input {
	case soft.F16:
		return g.f16
	case soft.BF16:
		return g.bf16
	case soft.TF32:
		return g.tf32
	case soft.E4M3FN, soft.E5M2:
		return g.fp8
	}
	return adder{}
}

// A Unit is a GPU's tensor core, set to one format of inputs and one of the accumulator.
type Unit struct {
	adder
	accumulator   soft.Format
	leastExponent int32 // of an input
	floor         int32
}

// Unit returns the tensor core that multiplies a by b. It takes f32 for tf32.
// For a combination that has not been measured, the error lists those that have.
func (g *GPU) Unit(a, b, accumulator soft.Format) (Unit, error) {
	input := asInput(a)
	u := Unit{adder: g.adderFor(input), accumulator: accumulator, leastExponent: int32(1 - input.Layout().Bias), floor: g.floor32}
	if accumulator == soft.F16 {
		u.floor = g.floor16
	}
	if u.group == 0 || asInput(b) != input || accumulator != soft.F32 && (accumulator != soft.F16 || !u.toF16) {
		return Unit{}, fmt.Errorf("%s has not been shown to match measurements for %v × %v into %v; it has for %s",
			g.Name, a, b, accumulator, g.Measured())
	}
	return u, nil
}

func asInput(f soft.Format) soft.Format {
	if f == soft.F32 {
		return soft.TF32
	}
	return f
}

// Measured lists the combinations that g can compute.
func (g *GPU) Measured() string {
	var toF32, toF16 []string
	for _, f := range inputs {
		adder := g.adderFor(f)
		if adder.group > 0 {
			toF32 = append(toF32, f.String())
		}
		if adder.toF16 {
			toF16 = append(toF16, f.String())
		}
	}
	return fmt.Sprintf("two matrices of %s into f32, and of %s into f16", orList(toF32), orList(toF16))
}

func orList(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}
