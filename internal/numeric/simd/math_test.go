package simd_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/kerneltest"
)

// The reference here is package mathfn, which its own tests hold to MPFR.

// elementwise describes a kernel whose every result depends on one element of each input.
func elementwise(f soft.Format, arity int, kernel func(dst []byte, src [3][]byte), reference func(x [3]uint64) uint64) kerneltest.Kernel {
	operand := kerneltest.Operand{Type: kerneltest.Packed(narrow.Format(f))}
	k := kerneltest.Kernel{
		Out: operand, In: []kerneltest.Operand{operand, operand, operand}[:arity],
		Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
			kernel(out.Bytes(), [3][]byte{in[0].Bytes(), in[1%arity].Bytes(), in[2%arity].Bytes()})
		},
		Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
			for i := range out.Cols() {
				var x [3]uint64
				for j := range in {
					x[j] = in[j].Bits(0, i)
				}
				out.SetBits(0, i, reference(x))
			}
		},
		Tolerance: kerneltest.Tolerance{NaNBits: true}, InPlace: true, Seed: 1, Lengths: kerneltest.Lengths(4200),
	}
	if testing.Short() {
		k.Lengths, k.Quick = []int{0, 1, 63, 64, 65, 4200}, true
	}
	return k
}

func TestCalculate(t *testing.T) {
	binary := map[simd.Operation]*mathfn.Binary{
		simd.Add: mathfn.Add, simd.Sub: mathfn.Sub, simd.Mul: mathfn.Mul, simd.Div: mathfn.Div,
		simd.Dim: mathfn.Dim, simd.Fmin: mathfn.Fmin, simd.Fmax: mathfn.Fmax,
	}
	unary := map[simd.Operation]*mathfn.Unary{
		simd.Recip: mathfn.Recip, simd.Sqrt: mathfn.Sqrt, simd.Ceil: mathfn.Ceil, simd.Floor: mathfn.Floor,
		simd.Trunc: mathfn.Trunc, simd.Round: mathfn.Round, simd.RoundToEven: mathfn.RoundToEven,
	}
	for _, tier := range simd.Available() {
		for _, f := range []soft.Format{soft.F16, soft.BF16, soft.F32, soft.F64, soft.E4M3FN, soft.E8M0} {
			for number, name := range strings.Fields("add sub mul div fdim fmin fmax recip sqrt ceil floor trunc round rint fma") {
				op := simd.Operation(number)
				arity, reference := 3, func(x [3]uint64) uint64 { return mathfn.FMA(f, x[0], x[1], x[2]) }
				if fn := binary[op]; fn != nil {
					arity, reference = 2, func(x [3]uint64) uint64 { return fn.Code(f, x[0], x[1]) }
				} else if fn := unary[op]; fn != nil {
					arity, reference = 1, func(x [3]uint64) uint64 { return fn.Code(f, x[0]) }
				}
				k := elementwise(f, arity, func(dst []byte, src [3][]byte) { tier.Calculate(op, f, dst, src) }, reference)
				// Operations share the code for tails, and bytes only pass through the kernels of the wider formats.
				if op != simd.Add && op != simd.FMA || f.Width() == 8 {
					k.Lengths, k.Quick = []int{1, 65, 1100}, true
				}
				check(t, fmt.Sprintf("%v/%s to %v", tier, name, f), k)
			}
		}
	}
}

func TestMoveSigns(t *testing.T) {
	const sign = 0x8000_8000_8000_8000
	for _, tier := range simd.Available() {
		k := elementwise(soft.BF16, 2,
			func(dst []byte, src [3][]byte) {
				tier.MoveSigns(simd.Signs{Magnitudes: ^uint64(sign), Keep: sign, Flip: sign}, dst, src[0], src[1])
			},
			func(x [3]uint64) uint64 { return x[0]&0x7fff | ^x[1]&0x8000 })
		k.Multiple = 4
		check(t, tier.String(), k)
	}
}

// A second rounding shows only where the sum is just off a tie: the product is a tie and z is tiny,
// or the product is about half a step of z.
func TestFMABesideTies(t *testing.T) {
	n := 1 << 19
	if testing.Short() {
		n = 1 << 14
	}
	for _, f := range []soft.Format{soft.F16, soft.BF16} {
		r, fraction := rand.New(rand.NewPCG(1, 2)), f.Layout().FractionBits
		src, want := [3][]byte{make([]byte, 2*n), make([]byte, 2*n), make([]byte, 2*n)}, make([]uint64, n)
		for i := range n {
			x, y, z := r.Uint64N(1<<16), r.Uint64N(1<<16), r.Uint64N(1<<16)
			if i%2 == 0 {
				x, y = x&^(1<<(fraction/2)-1), y&^(1<<(fraction/2)-1)
			} else {
				halfStep := math.Ldexp(1, f.Split(z).Exponent-fraction-1-r.IntN(2))
				y, _ = f.Encode(halfStep/f.Decode(x), soft.Mode{})
				z &^= uint64(r.IntN(2)) * (1<<fraction - 1)
			}
			for j, code := range []uint64{x, y, z} {
				f.Store(src[j], i, code)
			}
			want[i] = mathfn.FMA(f, x, y, z)
		}
		for _, tier := range simd.Available() {
			t.Run(fmt.Sprintf("%v/to %v", tier, f), func(t *testing.T) {
				dst := make([]byte, 2*n)
				tier.Calculate(simd.FMA, f, dst, src)
				for i := range n {
					if got := f.Load(dst, i); got != want[i] {
						t.Fatalf("fma(%#x, %#x, %#x) = %#x, want %#x", f.Load(src[0], i), f.Load(src[1], i), f.Load(src[2], i), got, want[i])
					}
				}
			})
		}
	}
}

var formulas = []struct {
	name     string
	function *mathfn.Unary
	formula  simd.Formula
}{
	{"exp", mathfn.Exp, simd.ExpFormula}, {"log", mathfn.Log, simd.LogFormula},
	{"tanh", mathfn.Tanh, simd.TanhFormula}, {"logb", mathfn.Logb, simd.LogbFormula},
}

func TestLookup(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, c := range formulas {
			for _, f := range []soft.Format{soft.F16, soft.BF16, soft.E5M2} {
				t.Run(fmt.Sprintf("%v/%s in %v", tier, c.name, f), func(t *testing.T) {
					t.Parallel()
					table := simd.NewTable(f, c.function.Code, c.formula)
					corrections := tier.Corrections(table)
					if hasKernel := tier >= simd.AVX2 && f.Width() == 16; hasKernel != (corrections >= 0) {
						t.Errorf("the kernel should be in use: %t", hasKernel)
					}
					k := elementwise(f, 1, func(dst []byte, src [3][]byte) { tier.Lookup(table, dst, src[0]) },
						func(x [3]uint64) uint64 { return c.function.Code(f, x[0]) })
					kerneltest.Check(t, k)
				})
			}
		}
	}
}

// A formula that is not the table's function must not change a result.
func TestLookupFallsBackToTheTable(t *testing.T) {
	table := simd.NewTable(soft.BF16, mathfn.Abs, simd.ExpFormula)
	check(t, "abs", elementwise(soft.BF16, 1, func(dst []byte, src [3][]byte) { simd.Active.Lookup(table, dst, src[0]) },
		func(x [3]uint64) uint64 { return x[0] & 0x7fff }))
}

func TestLogb(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, f := range []soft.Format{soft.F32, soft.F64} {
			kernel := func(dst []byte, src [3][]byte) { tier.Logb(f, dst, src[0]) }
			check(t, fmt.Sprintf("%v/%v", tier, f), elementwise(f, 1, kernel, func(x [3]uint64) uint64 { return mathfn.Logb.Code(f, x[0]) }))

			t.Run(fmt.Sprintf("%v/powers of two in %v", tier, f), func(t *testing.T) {
				var codes []uint64
				var want []float64
				add := func(code uint64, exponent float64) {
					codes, want = append(codes, code, code|f.SignBit()), append(want, exponent, exponent)
				}
				add(0, math.Inf(-1))
				add(f.MaxCode()+1, math.Inf(1))
				add(f.MaxCode()+2, math.NaN())
				l := f.Layout()
				power := uint64(1)
				for exponent := 1 - l.Bias - l.FractionBits; exponent <= l.Bias; exponent++ {
					next := power + min(power, 1<<l.FractionBits)
					for _, code := range []uint64{power, min(power+1, next-1), next - 1} {
						add(code, float64(exponent))
					}
					power = next
				}
				data := make([]byte, f.Size(int64(len(codes))))
				for i, code := range codes {
					f.Store(data, i, code)
				}
				tier.Logb(f, data, data)
				for i, code := range codes {
					expected, _ := f.Encode(want[i], soft.Mode{})
					if got, scalar := f.Load(data, i), mathfn.Logb.Code(f, code); got != expected || scalar != expected {
						t.Fatalf("logb(%#x) = %g in a slice and %g alone, want %g", code, f.Decode(got), f.Decode(scalar), want[i])
					}
				}
			})
		}
	}
}

// BenchmarkLookup sets the kernels beside the table that they stand in for.
func BenchmarkLookup(b *testing.B) {
	for _, c := range formulas {
		for _, f := range []soft.Format{soft.F16, soft.BF16} {
			table, r := simd.NewTable(f, c.function.Code, c.formula), rand.New(rand.NewPCG(1, 2))
			dst, src := make([]byte, 32<<10), make([]byte, 32<<10)
			for i := range len(src) / 2 {
				code, _ := f.Encode(r.NormFloat64(), soft.Mode{})
				f.Store(src, i, code)
			}
			for _, tier := range simd.Available() {
				b.Run(fmt.Sprintf("%s in %v/%v", c.name, f, tier), func(b *testing.B) {
					b.SetBytes(int64(len(src)))
					for b.Loop() {
						tier.Lookup(table, dst, src)
					}
					b.ReportMetric(float64(tier.Corrections(table)), "corrections")
				})
			}
		}
	}
}
