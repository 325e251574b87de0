package shader_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/nmath"
	"github.com/narrowfloat/narrow/shader"
)

type (
	f16  = narrow.F16
	bf16 = narrow.BF16
	e4m3 = narrow.E4M3FN
	e5m2 = narrow.E5M2
)

// saturated finds the nearest finite code by trying them all, and so owes nothing to the library's rounding.
func saturated(x float64, fractionBits, bias int, maxCode byte) byte {
	best, distance := byte(0), math.Inf(1)
	for code := range maxCode + 1 {
		exponent, fraction := int(code)>>fractionBits, int(code)&(1<<fractionBits-1)
		value := math.Ldexp(float64(min(exponent, 1)<<fractionBits+fraction), max(exponent, 1)-bias-fractionBits)
		if d := math.Abs(value - min(math.Abs(x), 1e6)); d < distance || d == distance && code%2 == 0 {
			best, distance = code, d
		}
	}
	if math.Signbit(x) {
		return best | 0x80
	}
	return best
}

func TestLongVectorCasts(t *testing.T) {
	const groups, n = 205, 205 * 64 * 5 // components, enough for every f16
	source, result := randomBytes(2, 8*n), make([]byte, 30*8*n)
	for i := range 1 << 16 {
		binary.LittleEndian.PutUint16(source[2*i:], uint16(i))
	}
	singles := narrow.Cast[float32](source)[:n]
	for i := 1 << 15; i < n; i++ {
		singles[i] = float32(math.Ldexp(float64(i%129-64), i%23-16))
	}
	copy(singles[n-5:], []float32{464, 465, -1e30, float32(math.Inf(1)), float32(math.Inf(-1))})
	run(t, load(t, module(t, "casts"), shader.Options{}), groups, nil, source, result)

	row := func(i int) []byte { return result[8*n*i:][:8*n] }
	for i := range 28 {
		size := n * []int{2, 2, 2, 4, 8, 1, 1}[i/4]
		if !bytes.Equal(row(i), append(bytes.Clone(source[:size]), make([]byte, 8*n-size)...)) {
			t.Errorf("cast %d changes the bits", i)
		}
	}
	for i := range n {
		half, single := narrow.Cast[f16](source)[i].Float64(), float64(singles[i])
		if got := row(28)[i]; math.IsNaN(half) != (got&0x7f > 0x7c) || !math.IsNaN(half) && got != saturated(half, 2, 15, 0x7b) {
			t.Fatalf("%g saturates to the e5m2 %#x", half, got)
		}
		if got := row(29)[i]; math.IsNaN(single) != (got&0x7f == 0x7f) || !math.IsNaN(single) && got != saturated(single, 3, 7, 0x7e) {
			t.Fatalf("%g saturates to the e4m3 %#x", single, got)
		}
	}
}

// An outcome is a code, and its format if it is a float.
type outcome struct {
	code   uint64
	format narrow.Format
}

func as[T narrow.Float](x float64) outcome {
	return outcome{narrow.Bits(narrow.From[T](x)), narrow.FormatOf[T]()}
}

func valueOf[T narrow.Float](code uint64) float64 { return narrow.Float64(narrow.FromBits[T](code)) }

func truncated(x, low, high float64) outcome {
	if math.IsNaN(x) {
		return outcome{}
	}
	return outcome{code: uint64(uint32(int64(min(max(x, low), high))))}
}

// narrowResults is testdata/narrow.comp, in the scalar types of this library.
func narrowResults(w uint64) []outcome {
	single, wide := valueOf[float32](w), valueOf[float64](w)
	h, b, e43, e52 := valueOf[f16](w), valueOf[bf16](w), valueOf[e4m3](w), valueOf[e5m2](w)
	x, y, z := narrow.FromBits[f16](w), narrow.FromBits[f16](w>>16), narrow.FromBits[f16](w>>32)
	half := func(r f16) outcome { return as[f16](r.Float64()) }
	brain := func(shift int) float32 { return float32(valueOf[bf16](w >> shift)) }
	viaF32 := func(x float64) outcome { return as[bf16](narrow.Float64(narrow.From[float32](x))) }
	fromU64, _ := narrow.FormatOf[float32]().EncodeUint(w, narrow.Mode{})
	return []outcome{
		as[f16](single), as[bf16](single), as[e4m3](single), as[e5m2](single),
		as[f16](wide), viaF32(wide), as[e4m3](wide),
		as[float32](h), as[bf16](h), as[e4m3](h), as[float32](b), as[f16](b), as[e5m2](b),
		as[float32](e43), as[f16](e43), as[e5m2](e43), as[float32](e52), as[bf16](e52), as[e4m3](e52),
		as[f16](float64(int16(w))), viaF32(float64(int32(w))), as[bf16](valueOf[float32](fromU64)),
		as[e4m3](float64(int8(w))), as[e5m2](float64(uint16(w))),
		truncated(b, math.MinInt32, math.MaxInt32), truncated(e43, -128, 127), truncated(e52, 0, 65535),

		as[float32](valueOf[narrow.E2M1](w >> 20)), as[e4m3](valueOf[narrow.E2M1](w >> 44)),
		as[float32](valueOf[narrow.E2M3](w >> 6)), as[f16](valueOf[narrow.E3M2](w >> 30)),
		as[bf16](valueOf[narrow.E2M1](w >> (8 + w>>62))), as[float32](valueOf[narrow.E3M2](w >> 2)),
		as[float32](valueOf[narrow.E8M0](w)), as[bf16](valueOf[narrow.E8M0](w)), as[f16](float64(int8(w)) / 64),
		as[bf16](float64(float32(brain(0)*brain(32)) + float32(brain(16)*brain(48)))),

		half(nmath.Add(x, y)), half(nmath.Mul(x, y)), half(nmath.Div(x, y)), half(nmath.FMA(x, y, z)), half(nmath.Sqrt(x)), half(nmath.Rsqrt(x)),
		half(nmath.Exp(x)), half(nmath.Log2(x)), half(nmath.Sin(x)), half(nmath.Tanh(x)), half(nmath.Pow(nmath.Abs(x), y)), half(nmath.Atan2(x, y)),
	}
}

func TestNarrowTypes(t *testing.T) {
	n, step := 1<<16, 1
	if testing.Short() {
		n, step = 1<<12, 17
	}
	source, result := narrow.Cast[uint64](randomBytes(3, 8*n)), make([]uint32, 64*n)
	for i := range source {
		source[i] = source[i]&^0xffff | uint64(uint16(i*step))
	}
	// The two roundings to bf16 of an f64 just over a tie, and an fma that an f32 sum would round twice.
	source[1], source[2] = math.Float64bits(1+0x1p-8+0x1p-40), 0x0001_3c01_3e00
	run(t, load(t, module(t, "narrow"), shader.Options{}), n/64, nil, bytesOf(source...), bytesOf(result...))
	for i, w := range source {
		for j, want := range narrowResults(w) {
			got, f := uint64(result[64*i+j]), want.format
			if got != want.code && (f == narrow.Format{} || !math.IsNaN(f.Decode(got)) || !math.IsNaN(f.Decode(want.code))) {
				t.Fatalf("result %d for %#x is %#x, want the %v %#x", j, w, got, f, want.code)
			}
		}
	}
}

// Each case stands in for the OpQuantizeToF16 of the module, whose operand is c.
func TestFlushedOperands(t *testing.T) {
	const tiny = -0x1p-130
	for name, c := range map[string]struct {
		builtin spirv.GLSL
		plain   float32
	}{"negate": {0, -tiny}, "abs": {spirv.GLSLFAbs, -tiny}, "sign": {spirv.GLSLFSign, -1}, "ldexp": {spirv.GLSLLdexp, tiny * 512}} {
		m, err := spirv.Parse(module(t, "controls"))
		must(t, err)
		set := uint32(m.Instructions[indexOf(m, spirv.OpExtInstImport)].Result)
		in := &m.Instructions[indexOf(m, spirv.OpQuantizeToF16)]
		if in.Op = spirv.OpFNegate; c.builtin != 0 {
			in.Op, in.Args = spirv.OpExtInst, []uint32{set, uint32(c.builtin), in.Args[0]}
		}
		if c.builtin == spirv.GLSLLdexp {
			nine := m.Instructions[indexOf(m, spirv.OpConstant)+9]
			in.Args = append(in.Args, uint32(nine.Result))
		}
		for entry, want := range map[string]float32{"plain": c.plain, "flush": 0} {
			data := []float32{2: tiny, 9: 0}
			if run(t, load(t, m.Bytes(), shader.Options{Entry: entry}), 1, nil, bytesOf(data...)); data[8] != want {
				t.Errorf("%s: %s gives %x, want %x", entry, name, data[8], want)
			}
		}
	}
}

func indexOf(m *spirv.Module, op spirv.Op) int {
	return slices.IndexFunc(m.Instructions, func(in spirv.Instruction) bool { return in.Op == op })
}

func TestRoundingDecorations(t *testing.T) {
	const step = 0x1p-10 // of f16, above 1
	inputs := [...]float32{1 + step/4, 1 + 1.5*step, -1 - step/4, 1e5, 0x1p-30}
	for mode, want := range map[spirv.FPRoundingMode][len(inputs)]float32{
		spirv.FPRoundingModeRTE: {1, 1 + 2*step, -1, float32(math.Inf(1)), 0},
		spirv.FPRoundingModeRTZ: {1, 1 + step, -1, 65504, 0},
		spirv.FPRoundingModeRTP: {1 + step, 1 + 2*step, -1, float32(math.Inf(1)), 0x1p-24},
		spirv.FPRoundingModeRTN: {1, 1 + step, -1 - step, 65504, 0},
	} {
		m, err := spirv.Parse(module(t, "controls"))
		must(t, err)
		narrowing := m.Instructions[indexOf(m, spirv.OpFConvert)].Result
		m.Instructions = slices.Insert(m.Instructions, indexOf(m, spirv.OpDecorate), spirv.Instruction{
			Op: spirv.OpDecorate, Args: []uint32{uint32(narrowing), uint32(spirv.DecorationFPRoundingMode), uint32(mode)}})
		for _, entry := range []string{"plain", "zero"} { // the decoration overrides the execution mode
			p := load(t, m.Bytes(), shader.Options{Entry: entry})
			for i, x := range inputs {
				data := []float32{0: x, 9: 0}
				if run(t, p, 1, nil, bytesOf(data...)); data[7] != want[i] {
					t.Errorf("%s: %v of %x is %x, want %x", entry, mode, x, data[7], want[i])
				}
			}
		}
	}
}

func TestFloatControls(t *testing.T) {
	const above = 1 + 0x1p-10 - 0x1p-23 // the f32 below the f16 after 1
	inf := float32(math.Inf(1))
	for _, c := range []struct {
		entry string
		in    [3]float32
		want  [7]float32 // a+b, a*c, a/c, fma(a, c, b), a in f16, c quantized, and the lesser of a and c
	}{
		{"plain", [3]float32{1, -0x1p-60, 3}, [7]float32{1, 3, 0x1.555556p-2, 3, 1, 3, 1}},
		{"zero", [3]float32{1, -0x1p-60, 3}, [7]float32{1 - 0x1p-24, 3, 0x1.555554p-2, 3 - 0x1p-22, 1, 3, 1}},
		{"plain", [3]float32{above, 0, 0x1p-15}, [7]float32{above, above * 0x1p-15, above * 0x1p15, above * 0x1p-15, 1 + 0x1p-10, 0, 0x1p-15}},
		{"zero", [3]float32{above, 0, 0x1p-15}, [7]float32{above, above * 0x1p-15, above * 0x1p15, above * 0x1p-15, 1, 0, 0x1p-15}},
		{"plain", [3]float32{0x1p127, 0x1p127, 2}, [7]float32{inf, inf, 0x1p126, inf, inf, 2, 2}},
		{"zero", [3]float32{0x1p127, 0x1p127, 2}, [7]float32{math.MaxFloat32, math.MaxFloat32, 0x1p126, math.MaxFloat32, 65504, 2, 2}},
		{"plain", [3]float32{0x1p-126, 0x1p-127, 0.5}, [7]float32{0x3p-127, 0x1p-127, 0x1p-125, 0x1p-126, 0, 0.5, 0x1p-126}},
		{"flush", [3]float32{0x1p-126, 0x1p-127, 0.5}, [7]float32{0x1p-126, 0, 0x1p-125, 0, 0, 0.5, 0x1p-126}},
	} {
		data := append(c.in[:], make([]float32, 7)...)
		run(t, load(t, module(t, "controls"), shader.Options{Entry: c.entry}), 1, nil, bytesOf(data...))
		if got := [7]float32(data[3:]); got != c.want {
			t.Errorf("%s of %x gives %x, want %x", c.entry, c.in, got, c.want)
		}
	}
}
