package simd_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/kerneltest"
)

func rowsKernel(tier simd.Tier, from soft.Format, count int, shift uint, q simd.Quantizer, lengths []int) (elements, peaks kerneltest.Kernel) {
	q.Codec, q.Divide = simd.CodecOf(soft.E4M3FN), true
	whole := func(_, cols int) (int, int) { return 1, count * cols }
	perRun := func(_, cols int) (int, int) { return 1, max(count, cols>>shift+1) }
	runOf := func(i, cols int) int {
		if shift == simd.OneFactor {
			return i / cols
		}
		return i % cols >> shift
	}
	codes := kerneltest.Operand{Type: packed(soft.E4M3FN).Type, Shape: whole}
	in := []kerneltest.Operand{
		{Type: packed(from).Type, Shape: whole, Fill: finiteValues(from)},
		{Type: kerneltest.TypeOf[float32](), Shape: perRun, Fill: oneOf(1, 0.25, 3, 0.0123, 77.7, 0x1p-60, 0x1.234p-60, 0x1.fp59)},
		{Type: packed(from).Type, Shape: whole, Fill: kerneltest.Normal(0, 1)},
	}
	run := func(dst []byte, peaks []uint32, in []*kerneltest.Array) {
		rows := simd.Rows{Count: count, Length: in[0].Cols() / count, Shift: shift}
		tier.QuantizeRows(&q, dst, operand(in[0].Row(0)), rows, kerneltest.Slice[float32](in[1]), peaks, operand(in[2].Row(0)))
		tier.Fence()
	}
	elements = kerneltest.Kernel{
		Out: codes, In: in, Lengths: lengths, Quick: true, Seed: 1,
		Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
			var peaks []uint32
			if out.Cols()/count%3 != 0 { // to measure or not must make no difference
				peaks = make([]uint32, in[1].Cols())
			}
			run(out.Bytes(), peaks, in)
		},
		Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
			m := q.Mode
			m.Saturate = true
			for i := range out.Cols() {
				code, _ := soft.E4M3FN.Encode(float64(float32(in[0].At(0, i))/float32(in[1].At(0, runOf(i, out.Cols()/count)))), m)
				out.SetBits(0, i, code)
				m.Index++
			}
		},
	}
	peaks = kerneltest.Kernel{
		Out: kerneltest.Operand{Type: kerneltest.TypeOf[float32](), Shape: perRun, Fill: oneOf(0, 0, 0, 100)},
		In:  in, Lengths: lengths, Quick: true, Seed: 1,
		Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
			run(make([]byte, in[0].Cols()), kerneltest.Slice[uint32](out), in)
		},
		Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
			for i := range in[2].Cols() {
				peak := &kerneltest.Slice[float32](out)[runOf(i, in[2].Cols()/count)]
				*peak = max(*peak, float32(math.Abs(in[2].At(0, i))))
			}
		},
	}
	return elements, peaks
}

func TestQuantizeRows(t *testing.T) {
	var everyTail []int
	for n := 0; n <= 256; n++ {
		if !testing.Short() || n%64 < 2 {
			everyTail = append(everyTail, n)
		}
	}
	for _, tier := range simd.Available() {
		for _, shift := range []uint{7, simd.OneFactor} {
			try := func(name string, from soft.Format, count int, q simd.Quantizer, lengths ...int) {
				elements, peaks := rowsKernel(tier, from, count, shift, q, lengths)
				name = fmt.Sprintf("%v/shift=%d/%v/%s", tier, shift, from, name)
				check(t, name+"/elements", elements)
				check(t, name+"/peaks", peaks)
			}
			try("tails", soft.BF16, 2, simd.Quantizer{}, everyTail...)
			try("stochastic", soft.BF16, 3, simd.Quantizer{Mode: soft.Mode{Rounding: soft.Stochastic, Seed: 3, Index: 99}}, 200)
			for _, from := range append([]soft.Format{soft.E5M2}, wide...) {
				try("streamed", from, 3, simd.Quantizer{Stream: true}, 64, 130, 384, 640)
			}
			if !testing.Short() {
				try("many rows", soft.BF16, simd.MostScales, simd.Quantizer{}, 384)
				try("too many rows", soft.BF16, simd.MostScales+1, simd.Quantizer{}, 128)
				try("long rows", soft.BF16, 2, simd.Quantizer{}, 32768, 32768+128, 65536+64)
			}
		}
	}
}

// The kernel multiplies 16-bit values by a reciprocal. That could change an element only where the quotient is within
// a unit in the last place of a tie, which has at most five bits. Here is every such case, but for powers of two.
func TestQuantizeRowsNearEveryTie(t *testing.T) {
	const length, neighbours = 64, 3
	q := simd.Quantizer{Codec: simd.CodecOf(soft.E4M3FN), Divide: true}
	for _, from := range []soft.Format{soft.BF16, soft.F16} {
		fractions := uint64(1) << from.Layout().FractionBits
		one, _ := from.Encode(1, soft.Mode{})
		for code := one; code < one+fractions && (!testing.Short() || code < one+8); code++ {
			value := from.Decode(code)
			var scales []float32
			var want []byte
			for element := range uint64(16) { // the subnormals, and one binade
				tie := (soft.E4M3FN.Decode(element) + soft.E4M3FN.Decode(element+1)) / 2
				for step := range uint32(2*neighbours + 1) {
					scale := math.Float32frombits(math.Float32bits(float32(value/tie)) - neighbours + step)
					nearest, _ := soft.E4M3FN.Encode(float64(float32(value)/scale), soft.Mode{})
					scales, want = append(scales, scale), append(want, bytes.Repeat([]byte{byte(nearest)}, length)...)
				}
			}
			src := simd.Operand{Format: from, Bytes: narrow.Cast[byte](slices.Repeat([]uint16{uint16(code)}, len(want)))}
			for _, tier := range simd.Available() {
				got := make([]byte, len(want))
				tier.QuantizeRows(&q, got, src, simd.Rows{Count: len(scales), Length: length, Shift: simd.OneFactor}, scales, nil, src)
				if !bytes.Equal(got, want) {
					t.Fatalf("%v: %x in %v is rounded wrongly under some scale", tier, value, from)
				}
			}
		}
	}
}

// atLine returns memory that starts a cache line, as streaming needs.
func atLine(size int) []byte {
	b := make([]byte, size+64)
	return b[-uintptr(unsafe.Pointer(&b[0]))%64:][:size]
}

// checkMX compares what QuantizeMX does of some bf16 with soft, under the floor rule or that rule with a carry.
func checkMX(t *testing.T, tier simd.Tier, to soft.Format, x []uint16, carries, stream bool) (done int) {
	t.Helper()
	top := math.Ilogb(to.Max())
	rule := simd.ExponentRule{Top: int32(top), Highest: int32(254 - top)}
	if carries {
		rule.Carry = 1 << 21
	}
	elements, codes := atLine(len(x)*to.StorageWidth()/8), make([]byte, len(x)/32)
	src := simd.Operand{Format: soft.BF16, Bytes: narrow.Cast[byte](x)}
	done = tier.QuantizeMX(&simd.Quantizer{Codec: simd.CodecOf(to), Stream: stream}, elements, codes, src, len(x), &rule)
	tier.Fence()
	got := narrow.ArrayOf(narrow.Format(to), elements, len(x))
	for b := range done / 32 {
		values, peak, exponent := x[32*b:][:32], 0.0, -127
		for _, code := range values {
			peak = max(peak, math.Abs(soft.BF16.Decode(uint64(code))))
		}
		if fraction, above := math.Frexp(peak); peak > 0 && carries && fraction >= 1.75/2 {
			exponent = min(above, 127) - top
		} else if peak > 0 {
			exponent = above - 1 - top
		}
		if int(codes[b]) != exponent+127 {
			t.Fatalf("block %d, whose peak is %x, has the scale %d, want %d", b, peak, codes[b], exponent+127)
		}
		for i, code := range values {
			want, _ := to.Encode(max(math.Ldexp(soft.BF16.Decode(uint64(code)), -exponent), -to.Max()), soft.Mode{Saturate: true})
			if got.Bits(32*b+i) != want {
				t.Fatalf("%#x under the peak %x gives %#x, want %#x", code, peak, got.Bits(32*b+i), want)
			}
		}
	}
	return done
}

// blocksUnder returns blocks that each have the given peak, at a place that moves, and between them every magnitude
// for 40 binades below it, in order. So most turns of the kernel have only normal elements, or only others.
func blocksUnder(peak uint16, r *rand.Rand) (x []uint16) {
	for next := int(peak); next >= max(int(peak)-40<<7, 0) || len(x)%512 != 0; {
		magnitude := peak
		if len(x)%32 != len(x)/32%32 {
			magnitude, next = uint16(max(next, 0)), next-1
		}
		x = append(x, magnitude|uint16(r.IntN(2))<<15)
	}
	return x
}

func eachMXKernel(t *testing.T, test func(t *testing.T, tier simd.Tier, to soft.Format)) {
	t.Helper()
	for _, tier := range simd.Available() {
		for _, to := range schemeElements {
			if tier >= simd.AVX2 {
				t.Run(fmt.Sprint(tier, "/", to), func(t *testing.T) { test(t, tier, to) })
			}
		}
	}
}

func TestQuantizeMX(t *testing.T) {
	eachMXKernel(t, func(t *testing.T, tier simd.Tier, to soft.Format) {
		r := rand.New(rand.NewPCG(1, 2))
		for i, peak := range []uint16{0x3fff, 0x7f7f, 0x3f80, 0x3fdf, 0x3fe0, 0x7f60, 33 << 7, 0} {
			x := blocksUnder(peak, r)
			for _, carries := range []bool{false, true} {
				if done := checkMX(t, tier, to, x, carries, i%2 == 0); done != len(x) {
					t.Errorf("under the peak %#x it does %d values of %d", peak, done, len(x))
				}
				r.Shuffle(len(x), func(i, j int) { x[i], x[j] = x[j], x[i] })
				for b := 0; b < len(x); b += 32 {
					x[b+r.IntN(32)] = max(peak, 0x2000+uint16(r.IntN(0x1000))) // no block is left extremely small
				}
			}
		}
	})
}

func TestQuantizeMXLeavesATail(t *testing.T) {
	eachMXKernel(t, func(t *testing.T, tier simd.Tier, to soft.Format) {
		x := blocksUnder(0x4049, rand.New(rand.NewPCG(3, 4)))
		for n := 0; n <= 5*512; n += 32 {
			if done := checkMX(t, tier, to, x[:n], true, false); done != n&^511 {
				t.Errorf("it does %d values of %d", done, n)
			}
		}
	})
}

// Whatever it does near the smallest scales must be right, and it must not pass a value that is not finite.
func TestQuantizeMXGivesUp(t *testing.T) {
	eachMXKernel(t, func(t *testing.T, tier simd.Tier, to soft.Format) {
		r := rand.New(rand.NewPCG(5, 6))
		for exponent := range uint16(34) {
			checkMX(t, tier, to, blocksUnder(exponent<<7|1, r), false, false)
		}
		for place := 0; place < 4*512; place += 31 {
			x := make([]uint16, 4*512)
			x[place] = []uint16{0x7f80, 0xff80, 0x7fc0, 0xffff}[place%4]
			if done := checkMX(t, tier, to, x, true, false); done > place {
				t.Errorf("it does %d values, though %#x is at %d", done, x[place], place)
			}
		}
	})
}
