package simd_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/kerneltest"
)

// The elements of the schemes.
var schemeElements = []soft.Format{soft.E2M1, soft.E2M3, soft.E3M2, soft.E4M3FN, soft.E5M2, soft.MXInt8}

func packed(f soft.Format) kerneltest.Operand {
	return kerneltest.Operand{Type: kerneltest.Packed(narrow.Format(f))}
}

// perBlock describes an operand with one element for each block of a case.
func perBlock[T kerneltest.Element](shift uint, fill kerneltest.Fill) kerneltest.Operand {
	return kerneltest.Operand{
		Type:  kerneltest.TypeOf[T](),
		Shape: func(rows, cols int) (int, int) { return rows, (cols-1)>>shift + 1 },
		Fill:  fill,
	}
}

// finiteValues fills an array of format f with a mix of ordinary values, values of few bits, which make ties, and any codes.
func finiteValues(f soft.Format) kerneltest.Fill {
	return func(a *kerneltest.Array, r *rand.Rand) {
		for i := range a.Cols() {
			x := r.NormFloat64()
			switch r.IntN(8) {
			case 0, 1, 2:
				x = math.Ldexp(float64(r.IntN(512)-256), r.IntN(24)-20)
			case 3:
				if x = f.Decode(r.Uint64N(1 << f.Width())); math.IsNaN(x) {
					x = math.Copysign(0, x)
				}
			}
			code, _ := f.Encode(x, soft.Mode{Saturate: true})
			a.SetBits(0, i, code)
		}
	}
}

// oneOf fills an array of float32 from a list.
func oneOf(values ...float32) kerneltest.Fill {
	return func(a *kerneltest.Array, r *rand.Rand) {
		for i := range a.Cols() {
			a.SetBits(0, i, uint64(math.Float32bits(values[r.IntN(len(values))])))
		}
	}
}

// A factorCase is one way to give factors to a kernel. They are the last two of its inputs.
type factorCase struct {
	shift uint
	coded bool
}

var factorCases = []factorCase{{4, true}, {5, false}, {simd.OneFactor, false}, {5, true}, {4, false}, {7, false}}

func (c factorCase) String() string { return fmt.Sprintf("shift=%d,coded=%t", c.shift, c.coded) }

func (c factorCase) operands(values kerneltest.Fill) []kerneltest.Operand {
	table := perBlock[float32](c.shift, values)
	if c.coded {
		table.Shape = kerneltest.Fixed(256)
	}
	return []kerneltest.Operand{table, perBlock[uint8](c.shift, kerneltest.RandomBits())}
}

func (c factorCase) factors(in []*kerneltest.Array) *simd.Factors {
	f := &simd.Factors{Values: kerneltest.Slice[float32](in[len(in)-2]), Shift: c.shift}
	if c.coded {
		f.Codes = in[len(in)-1].Bytes()
	}
	return f
}

func (c factorCase) factor(in []*kerneltest.Array, i int) float32 {
	index := i >> c.shift
	if c.coded {
		index = int(in[len(in)-1].Bits(0, index))
	}
	return math.Float32frombits(uint32(in[len(in)-2].Bits(0, index)))
}

// scaledLengths has tails on each side of a turn, and more blocks than one call takes without codes.
func scaledLengths() []int {
	if testing.Short() {
		return []int{0, 68, 448}
	}
	return []int{0, 4, 60, 64, 68, 128, 252, 1100, 4300}
}

func quantization(tier simd.Tier, to, from soft.Format, q simd.Quantizer, c factorCase) kerneltest.Kernel {
	q.Codec = simd.CodecOf(to)
	values := kerneltest.Operand{Type: packed(from).Type, Fill: finiteValues(from)}
	return kerneltest.Kernel{
		Out: packed(to),
		In:  append([]kerneltest.Operand{values}, c.operands(oneOf(1, 1, 0.25, 64, 3, 0.0123, 77.7, 0x1p-127, 0x1p127))...),
		Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
			tier.Quantize(&q, out.Bytes(), operand(in[0].Row(0)), out.Cols(), c.factors(in))
			tier.Fence()
		},
		Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
			m := q.Mode
			m.Saturate = true
			for i := range out.Cols() {
				x := float32(in[0].At(0, i))
				if q.Divide {
					x /= c.factor(in, i)
				} else {
					x *= c.factor(in, i)
				}
				if to == soft.MXInt8 {
					x = max(x, -float32(to.Max()))
				}
				code, _ := to.Encode(float64(x), m)
				out.SetBits(0, i, code)
				m.Index++
			}
		},
		Lengths: scaledLengths(), Quick: true, Seed: 1,
	}
}

func TestQuantize(t *testing.T) {
	for _, tier := range simd.Available() {
		turn := 0
		for _, to := range schemeElements {
			for _, from := range wide {
				for _, divide := range []bool{false, true} {
					turn++
					q, c := simd.Quantizer{Divide: divide, Ahead: 4096, Stream: turn%3 == 0}, factorCases[(turn+turn/6)%len(factorCases)]
					name := fmt.Sprintf("%v/%v to %v/divide=%t,%v", tier, from, to, divide, c)
					check(t, name, quantization(tier, to, from, q, c))
					if to == soft.MXInt8 {
						q.Mode.Rounding = soft.ToNearestAway
						check(t, name+",away", quantization(tier, to, from, q, c))
					}
				}
			}
		}
	}
}

// Formats that no scheme has lie on both sides of what the kernels can round to.
func TestQuantizeOtherFormats(t *testing.T) {
	formats := slices.Concat(tiny, userFormats(t))
	for fraction := 4; fraction <= 6; fraction++ {
		f, err := soft.New(soft.Layout{
			Name: fmt.Sprint("fine", fraction), ExponentBits: 7 - fraction, FractionBits: fraction, Bias: 1, NaN: soft.NaNNone, NoInf: true,
		})
		if err != nil {
			t.Fatal(err)
		}
		formats = append(formats, f)
	}
	for _, tier := range simd.Available() {
		for _, to := range formats {
			if to.Width() <= 8 && !slices.Contains(schemeElements, to) {
				check(t, fmt.Sprint(tier, "/", to), quantization(tier, to, soft.F32, simd.Quantizer{}, factorCases[0]))
			}
		}
	}
}

// What has no kernel goes to the Go twin in every tier.
func TestQuantizeWithoutKernels(t *testing.T) {
	for _, to := range append([]soft.Format{soft.E4M3FNUZ}, schemeElements...) {
		for rounding := range soft.Stochastic + 1 {
			q := simd.Quantizer{Divide: true, Mode: soft.Mode{Rounding: rounding, Seed: 3, Index: 99}}
			k := quantization(simd.Active, to, soft.BF16, q, factorCases[0])
			k.Lengths = []int{1100}
			check(t, fmt.Sprint(to, "/", narrow.Rounding(rounding)), k)
		}
	}
}

// Every finite 16-bit value, and as a float32 its neighbour on each side.
func TestQuantizeEveryBoundary(t *testing.T) {
	var x []float32
	for code := uint32(0); code < 1<<16; code++ {
		if exponent := code >> 7 & 0xff; exponent > 127-20 && exponent < 127+18 {
			x = append(x, math.Float32frombits(code<<16-1), math.Float32frombits(code<<16), math.Float32frombits(code<<16+1))
		}
	}
	for _, to := range schemeElements {
		want, got := narrow.NewArray(narrow.Format(to), len(x)), narrow.NewArray(narrow.Format(to), len(x))
		for i, value := range x {
			code, _ := to.Encode(max(float64(value), -to.Max()), soft.Mode{Saturate: true})
			want.SetBits(i, code)
		}
		for _, tier := range simd.Available() {
			t.Run(fmt.Sprint(tier, "/", to), func(t *testing.T) {
				one := simd.Factors{Values: []float32{1}, Shift: simd.OneFactor}
				tier.Quantize(&simd.Quantizer{Codec: simd.CodecOf(to)}, got.Bytes(), simd.Floats(x), len(x), &one)
				for i, value := range x {
					if got.Bits(i) != want.Bits(i) {
						t.Fatalf("%x gives %#x, want %#x", value, got.Bits(i), want.Bits(i))
					}
				}
			})
		}
	}
}

var (
	inf32, nan32 = float32(math.Inf(1)), float32(math.NaN())
	anyFactor    = oneOf(1, 0.25, -3, 0.0123, 77.7, 1.00390625, 0x1p-127, 0x1p-20, 0x1p127, 0, inf32, nan32, -nan32)
)

// product is that of IEEE 754, whose NaNs have the sign that amd64 gives them.
func product(element float64, factor float32) float64 {
	p := float64(float32(element) * factor)
	switch {
	case math.IsNaN(element):
		return element
	case factor != factor:
		return float64(factor)
	case math.IsNaN(p):
		return math.Copysign(p, -1)
	}
	return p
}

func TestDequantize(t *testing.T) {
	for _, tier := range simd.Available() {
		turn := 0
		for _, from := range append([]soft.Format{soft.E4M3FNUZ, soft.E8M0}, schemeElements...) {
			for _, to := range append([]soft.Format{soft.F64}, wide...) {
				for _, stream := range []bool{false, true} {
					turn++
					c := factorCases[turn%len(factorCases)]
					check(t, fmt.Sprintf("%v/%v to %v/stream=%t,%v", tier, from, to, stream, c), kerneltest.Kernel{
						Out: packed(to),
						In:  append([]kerneltest.Operand{packed(from)}, c.operands(anyFactor)...),
						Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
							tier.Dequantize(simd.CodecOf(from), operand(out.Row(0)), in[0].Bytes(), out.Cols(), c.factors(in), stream)
							tier.Fence()
						},
						Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
							for i := range out.Cols() {
								code, _ := to.Encode(product(in[0].At(0, i), c.factor(in, i)), soft.Mode{})
								out.SetBits(0, i, code)
							}
						},
						Tolerance: kerneltest.Tolerance{NaNBits: true},
						Lengths:   scaledLengths(), Quick: true, Seed: 1,
					})
				}
			}
		}
	}
}

func TestBlockPeaks(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, from := range append([]soft.Format{soft.F64}, wide...) {
			for _, shift := range []uint{4, 5} {
				check(t, fmt.Sprintf("%v/%v/shift=%d", tier, from, shift), kerneltest.Kernel{
					Out: perBlock[float32](shift, nil),
					In:  []kerneltest.Operand{packed(from)},
					Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
						tier.BlockPeaks(kerneltest.Slice[uint32](out), operand(in[0].Row(0)), in[0].Cols(), shift)
					},
					Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
						peaks := kerneltest.Slice[float32](out)
						clear(peaks)
						for i := range in[0].Cols() {
							if peaks[i>>shift] = max(peaks[i>>shift], float32(math.Abs(in[0].At(0, i)))); peaks[i>>shift] != peaks[i>>shift] {
								peaks[i>>shift] = nan32
							}
						}
					},
					Tolerance: kerneltest.Tolerance{NaNBits: true},
					Lengths:   []int{0, 1, 33, 255, 256, 511, 512, 513, 1100}, Quick: true, Seed: 1,
				})
			}
		}
	}
}

func finiteMagnitudes(a *kerneltest.Array, r *rand.Rand) {
	for i := range a.Cols() {
		a.SetBits(0, i, r.Uint64N(0x7f800000)&^(1<<r.IntN(32)-1))
	}
}

func TestExponents(t *testing.T) {
	for _, tier := range simd.Available() {
		rule := simd.ExponentRule{Carry: 1 << 21, Top: 8, Highest: 240}
		k := kerneltest.Unary(
			func(codes []uint8, peaks []uint32) { tier.Exponents(codes, peaks, &rule) },
			func(codes []uint8, peaks []uint32) {
				for i, bits := range peaks {
					fraction, exponent := math.Frexp(float64(math.Float32frombits(bits)))
					if fraction >= 1.75/2 {
						exponent++
					}
					if codes[i] = uint8(min(max(exponent-1-8+127, 0), 240)); bits == 0 {
						codes[i] = 0
					}
				}
			})
		k.In[0].Fill, k.Lengths, k.Seed = finiteMagnitudes, []int{0, 15, 16, 17, 1000}, 1
		check(t, tier.String(), k)
	}
}

func TestRatios(t *testing.T) {
	for _, tier := range simd.Available() {
		ratio := simd.Ratio{Over: 6, Times: 1.1, ThenOver: 0.7, Least: 1e-30, Most: 1e30}
		k := kerneltest.Unary(
			func(scales, peaks []float32) { tier.Ratios(scales, peaks, &ratio) },
			func(scales, peaks []float32) {
				for i, peak := range peaks {
					x := float32(float64(peak) / 6)
					x = float32(float64(x) * float64(ratio.Times))
					scales[i] = min(max(float32(float64(x)/float64(ratio.ThenOver)), 1e-30), 1e30)
				}
			})
		k.In[0].Fill, k.Lengths, k.Seed = finiteMagnitudes, []int{0, 15, 16, 17, 1000}, 1
		check(t, tier.String(), k)
	}
}

func pairwiseSum(x []float32) float32 {
	if len(x) == 1 {
		return x[0]
	}
	return pairwiseSum(x[:len(x)/2]) + pairwiseSum(x[len(x)/2:])
}

// searchBySoft needs no unit, because its values are ordinary.
func searchBySoft(s *simd.Search, f soft.Format, guess uint8, x []float32) uint8 {
	var codes []uint8
	var errors []float32
	for _, offset := range s.Offsets {
		code := uint8(min(max(int32(guess)+offset, s.Lowest), s.Highest))
		var squares []float32
		for _, value := range x {
			element, _ := f.Encode(max(float64(value/s.Scales[code]), -f.Max()), soft.Mode{Saturate: true})
			miss := value - float32(float32(f.Decode(element))*s.Scales[code])
			squares = append(squares, miss*miss)
		}
		codes, errors = append(codes, code), append(errors, pairwiseSum(squares))
	}
	return codes[slices.Index(errors, slices.Min(errors))]
}

func TestSearch(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, f := range schemeElements {
			for _, shift := range []uint{4, 5} {
				s := simd.Search{Codec: simd.CodecOf(f), Shift: shift, Scales: new([256]float32), Lowest: 100, Highest: 150, Offsets: []int32{0, -2, 1, 5}}
				for code := range s.Scales {
					s.Scales[code] = float32(math.Pow(1.05, float64(code-110)) / f.Max())
				}
				check(t, fmt.Sprintf("%v/%v/shift=%d", tier, f, shift), kerneltest.Kernel{
					Out: perBlock[uint8](shift, kerneltest.Uniform(98, 152)),
					In:  []kerneltest.Operand{{Type: kerneltest.TypeOf[float32](), Fill: kerneltest.Normal(0, 1)}},
					Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
						x, peaks := kerneltest.Slice[float32](in[0]), make([]uint32, out.Cols())
						tier.BlockPeaks(peaks, simd.Floats(x), len(x), shift)
						tier.Search(&s, out.Bytes(), peaks, x)
					},
					Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
						for i, guess := range out.Bytes() {
							out.Bytes()[i] = searchBySoft(&s, f, guess, kerneltest.Slice[float32](in[0])[i<<shift:][:1<<shift])
						}
					},
					Lengths: []int{32, 1120}, Quick: true, Seed: 1,
				})
			}
		}
	}
}
