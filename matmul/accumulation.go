package matmul

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/numeric/tensorcore"
)

// An Accumulation says how products are summed: F32, Exact, or the name of a GPU, which is one of
// "v100", "a100", "ada", "h100" and "b200". The empty one is F32.
//
// Under a GPU the destination is the accumulator, so it is f32 or f16, and both matrices have one format.
// An f32 input is cut to tf32. A combination that has not been shown to match measurements is an error.
//
// A tensor core sums the elements of a quantized matrix without their scales. So each run of products that shares
// its scales is summed from zero, and then added to a float32 total as fma(sum, scaleA × scaleB, total).
type Accumulation string

// Under these two, a quantized matrix has the values that block.Dequantize gives.
const (
	// F32 converts the inputs to float32, and adds the products in order, each as by a fused multiply-add.
	F32 Accumulation = "f32"
	// Exact rounds only the finished sum. One that is zero is +0.
	Exact Accumulation = "exact"
)

// Accumulations returns F32, Exact and the GPUs.
func Accumulations() []Accumulation {
	all := []Accumulation{F32, Exact}
	for _, gpu := range tensorcore.GPUs {
		all = append(all, Accumulation(gpu.Name))
	}
	return all
}

// String returns the name of a.
func (a Accumulation) String() string { return string(cmp.Or(a, F32)) }

// MarshalText returns the name of a.
func (a Accumulation) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText accepts the names of [Accumulations], in any case.
func (a *Accumulation) UnmarshalText(text []byte) error {
	parsed := Accumulation(strings.ToLower(string(text)))
	if err := parsed.check(); err != nil {
		return err
	}
	*a = parsed
	return nil
}

func (a Accumulation) check() error {
	all := Accumulations()
	if a == "" || slices.Contains(all, a) {
		return nil
	}
	names := make([]string, len(all))
	for i, known := range all {
		names[i] = string(known)
	}
	return fmt.Errorf("unknown accumulation %.40q; want one of %s", string(a), strings.Join(names, ", "))
}

func (a Accumulation) gpu() *tensorcore.GPU { return tensorcore.Find(string(a)) }
