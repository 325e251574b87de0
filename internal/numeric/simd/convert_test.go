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

var (
	wide = []soft.Format{soft.F32, soft.F16, soft.BF16}
	tiny = []soft.Format{
		soft.E4M3FN, soft.E4M3FNUZ, soft.E4M3B11FNUZ, soft.E4M3IEEE, soft.E3M4, soft.E5M2, soft.E5M2FNUZ,
		soft.E2M3, soft.E3M2, soft.E2M1,
	}
	nearest = []soft.Mode{{}, {Saturate: true}}
)

// tunedPairs lists the targets and sources that are promised assembly.
func tunedPairs() (pairs [][2]soft.Format) {
	for _, w := range wide {
		for _, other := range wide {
			if w != other || w == soft.F32 {
				pairs = append(pairs, [2]soft.Format{w, other})
			}
		}
		for _, t := range tiny {
			pairs = append(pairs, [2]soft.Format{t, w}, [2]soft.Format{w, t})
		}
	}
	return pairs
}

func operand(a narrow.Array) simd.Operand {
	return simd.Operand{Format: soft.Format(a.Format()), Bytes: a.Bytes(), Packed: true}
}

func convertBySoft(dst, src narrow.Array, m soft.Mode) {
	to, from := soft.Format(dst.Format()), soft.Format(src.Format())
	for i := range src.Len() {
		code, _ := to.Convert(src.Bits(i), from, m)
		dst.SetBits(i, code)
		m.Index++
	}
}

func conversion(tier simd.Tier, to, from soft.Format, m soft.Mode) kerneltest.Kernel {
	k := kerneltest.Transcoder(narrow.Format(to), narrow.Format(from),
		func(dst, src narrow.Array) { tier.Convert(operand(dst), operand(src), src.Len(), m) },
		func(dst, src narrow.Array) { convertBySoft(dst, src, m) })
	k.Tolerance.NaNBits, k.InPlace, k.Seed = true, to.StorageWidth() == from.StorageWidth(), 1
	k.Quick = testing.Short()
	return k
}

func name(tier simd.Tier, to, from soft.Format, m soft.Mode) string {
	return fmt.Sprintf("%v/%v to %v/%v,saturate=%t,flush=%t",
		tier, from, to, narrow.Rounding(m.Rounding), m.Saturate, m.FlushSubnormals)
}

func check(t *testing.T, name string, k kerneltest.Kernel) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		kerneltest.Check(t, k)
	})
}

func TestTunedPairsHaveAssembly(t *testing.T) {
	for _, pair := range tunedPairs() {
		for _, m := range nearest {
			if !simd.AllAssembly(simd.Operand{Format: pair[0]}, simd.Operand{Format: pair[1]}, m) {
				t.Errorf("%v to %v under %+v has no kernel", pair[1], pair[0], m)
			}
		}
	}
}

// Every tail length, streaming stores, and every code of a source of up to 16 bits.
func TestTunedPairs(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, pair := range tunedPairs() {
			for _, m := range nearest {
				k := conversion(tier, pair[0], pair[1], m)
				k.Lengths = kerneltest.Lengths(1000, 8300)
				check(t, name(tier, pair[0], pair[1], m), k)
			}
		}
	}
}

// userFormats are IEEE P3109's formats of 8 bits and some of fewer, and layouts
// at the edges of what each path accepts.
func userFormats(t *testing.T) (formats []soft.Format) {
	layouts := []soft.Layout{
		{ExponentBits: 8, FractionBits: 3, Bias: 127},
		{ExponentBits: 8, FractionBits: 15, Bias: 140},
		{ExponentBits: 9, FractionBits: 6, Bias: 255},
		{ExponentBits: 9, FractionBits: 30, Bias: 255},
		{ExponentBits: 4, FractionBits: 3, Bias: 123},
		{ExponentBits: 4, FractionBits: 3, Bias: 124},
		{ExponentBits: 4, FractionBits: 3, Bias: 130},
		{ExponentBits: 4, FractionBits: 3, Bias: -112, NaN: soft.NaNAllOnes, NoInf: true},
		{ExponentBits: 4, FractionBits: 3, Bias: -112, NaN: soft.NaNNegativeZero, NoInf: true},
		{ExponentBits: 4, FractionBits: 3, Bias: -113},
		{ExponentBits: 3, FractionBits: 4, Bias: 3, NaN: soft.NaNNone, NoInf: true},
		{ExponentBits: 3, FractionBits: 3, Bias: 3, NaN: soft.NaNNone},
		{ExponentBits: 3, FractionBits: 1, Bias: 3, NaN: soft.NaNAllOnes, NoZero: true},
		{ExponentBits: 2, FractionBits: 1, Bias: 2, NaN: soft.NaNNegativeZero},
		{ExponentBits: 5, FractionBits: 3, Bias: 16, NaN: soft.NaNAllOnes, Unsigned: true},
	}
	for fraction := range 7 {
		layouts = append(layouts, soft.Layout{
			ExponentBits: 7 - fraction, FractionBits: fraction, Bias: 1 << (6 - fraction), NaN: soft.NaNNegativeZero,
		})
	}
	for i, l := range layouts {
		l.Name = fmt.Sprint("user", i)
		f, err := soft.New(l)
		if err != nil {
			t.Fatal(err)
		}
		formats = append(formats, f)
	}
	return formats
}

func TestUserFormats(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, f := range userFormats(t) {
			for _, w := range wide {
				for _, m := range nearest {
					for _, pair := range [][2]soft.Format{{f, w}, {w, f}} {
						k := conversion(tier, pair[0], pair[1], m)
						k.Lengths = []int{1, 65, 1100}
						check(t, name(tier, pair[0], pair[1], m), k)
					}
				}
			}
		}
	}
}

func allModes() (modes []soft.Mode) {
	for rounding := range soft.Stochastic + 1 {
		for i := range 4 {
			// The index wraps its low half in the middle of a call.
			modes = append(modes, soft.Mode{
				Rounding: rounding, Saturate: i&1 != 0, FlushSubnormals: i&2 != 0, Seed: 7, Index: 5<<32 - 600,
			})
		}
	}
	return modes
}

// The widest sources meet every target in every mode. Other pairs take the modes in turn.
func TestEveryPair(t *testing.T) {
	formats, modes, tiers := slices.Concat(soft.Formats, userFormats(t)), allModes(), simd.Available()
	turn := 0
	for _, from := range formats {
		for _, to := range formats {
			count := 1
			if (from == soft.F32 || from == soft.F64) && !testing.Short() {
				count = len(modes)
			}
			for range count {
				turn++
				m, tier := modes[turn%len(modes)], tiers[turn/len(modes)%len(tiers)]
				k := conversion(tier, to, from, m)
				k.Lengths, k.Quick = []int{3, 1100}, true
				check(t, name(tier, to, from, m), k)
			}
		}
	}
}

// As slices hold them, 4-bit and 6-bit codes take a byte each, whose other bits mean nothing.
func TestBitsAboveTheWidthAreIgnored(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, from := range []soft.Format{soft.E2M1, soft.E2M3, soft.E3M2} {
			for _, to := range []soft.Format{soft.F32, soft.F16, soft.BF16, soft.E4M3FN, soft.E2M1} {
				dst, src := narrow.Format(to), narrow.Format(from)
				check(t, name(tier, to, from, soft.Mode{}), kerneltest.Kernel{
					Out: kerneltest.Operand{Type: kerneltest.Packed(dst)},
					In:  []kerneltest.Operand{{Type: kerneltest.TypeOf[uint8]()}},
					Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
						tier.Convert(operand(out.Row(0)), simd.Operand{Format: from, Bytes: in[0].Bytes()}, out.Cols(), soft.Mode{})
					},
					Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
						for i, b := range in[0].Bytes() {
							code, _ := dst.Encode(src.Decode(uint64(b)%(1<<src.Width())), narrow.Mode{})
							out.SetBits(0, i, code)
						}
					},
					Seed: 1,
				})
			}
		}
	}
	check(t, "tf32", kerneltest.Unary(
		func(dst []float32, src []uint32) {
			simd.Active.Convert(simd.Operand{Format: soft.F32, Bytes: narrow.Cast[byte](dst)},
				simd.Operand{Format: soft.TF32, Bytes: narrow.Cast[byte](src)}, len(src), soft.Mode{})
		},
		func(dst []float32, src []uint32) {
			for i, x := range src {
				dst[i] = math.Float32frombits(x >> 13 << 13)
			}
		}))
}

// An emulator that rounds ties wrongly can still run this, because an odd float32 is no tie.
func TestF16BesideTies(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, m := range nearest {
			k := conversion(tier, soft.F16, soft.F32, m)
			k.Lengths = []int{8300}
			k.In[0].Fill = func(a *kerneltest.Array, r *rand.Rand) {
				for i := range a.Cols() {
					a.SetBits(0, i, uint64(r.Uint32()|1))
				}
			}
			check(t, fmt.Sprintf("%v/saturate=%t", tier, m.Saturate), k)
		}
	}
}

// Every high half meets low halves that hold one bit, or lie beside a tie of f16 or bf16.
// Unlike TestEveryFloat32, this is quick enough for an emulator.
func TestEveryHighHalf(t *testing.T) {
	lows := []uint64{0, 0x0fff, 0x1001, 0x2fff, 0x3000, 0x7fff, 0x8001, 0xffff}
	for bit := range 16 {
		lows = append(lows, 1<<bit)
	}
	targets := slices.Concat(wide, tiny)
	if testing.Short() {
		lows, targets = []uint64{0, 1, 0x8000}, []soft.Format{soft.BF16, soft.E4M3FN}
	}
	tiers := simd.Available()
	best := tiers[len(tiers)-1]
	for _, to := range targets {
		k := conversion(best, to, soft.F32, soft.Mode{})
		k.Lengths = []int{len(lows) << 16}
		k.In[0].Fill = func(a *kerneltest.Array, _ *rand.Rand) {
			for i := range a.Cols() {
				a.SetBits(0, i, uint64(i/len(lows))<<16|lows[i%len(lows)])
			}
		}
		check(t, name(best, to, soft.F32, soft.Mode{}), k)
	}
}
