package block_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

var (
	f16  = narrow.FormatOf[narrow.F16]()
	bf16 = narrow.FormatOf[narrow.BF16]()
	f32  = narrow.FormatOf[float32]()
)

// A recipe is a scheme with one choice of options.
type recipe struct {
	block.Scheme
	block.Options
}

func (r recipe) String() string {
	return fmt.Sprintf("%v,%v,%v,multiplies=%t", r.Scheme, r.ScaleRule, r.Scheme.ScaleFormat(r.Options), r.GlobalMultiplies)
}

func recipes() (all []recipe) {
	for _, s := range block.Schemes() {
		all = append(all, recipe{Scheme: s})
		for _, rule := range s.ScaleRules() {
			all = append(all, recipe{s, block.Options{ScaleRule: rule, GlobalMultiplies: rule == block.ScaleMax}})
		}
		if s == block.Int4 {
			all = append(all, recipe{s, block.Options{ScaleFormat: bf16, ScaleRule: block.ScaleSearch}})
		}
		if s.Fits(1) || s == block.Int4 {
			all = append(all, recipe{s, block.Options{ScaleFormat: bf16}}, recipe{s, block.Options{ScaleFormat: f16}})
		}
	}
	return all
}

func normal(n int) []float64 {
	r, x := rand.New(rand.NewPCG(1, uint64(n))), make([]float64, n)
	for i := range x {
		x[i] = r.NormFloat64() * 0.02
	}
	return x
}

// awkward gives each run of 32 values a character of its own, and magnitudes of about 2^low to 2^high.
func awkward(n, low, high int) []float64 {
	r, x := rand.New(rand.NewPCG(2, uint64(n))), normal(n)
	for start := 0; start < n; start += 32 {
		run, kind := x[start:min(start+32, n)], r.IntN(6)
		exponent := []int{low, high, low + r.IntN(high-low+1)}[r.IntN(3)]
		for i := range run {
			switch kind {
			case 0:
				run[i] *= 0
			case 1, 2: // ties, and peaks on the thresholds of the rules
				run[i] = float64(r.IntN(57)-28) / 16
			case 3:
				run[i] = math.Ldexp(run[i]*16, -r.IntN(20))
			default:
				run[i] *= 32
			}
			run[i] = math.Ldexp(run[i], exponent)
		}
	}
	return x
}

func convert[D, S narrow.Float](src []S) []D {
	dst := make([]D, len(src))
	narrow.Convert(dst, src, narrow.Mode{Saturate: true})
	return dst
}

func quantize[T narrow.Float](t *testing.T, src []T, rows int, r recipe) *block.Matrix {
	t.Helper()
	m, err := block.Quantize(src, rows, len(src)/rows, r.Scheme, r.Options)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func decode[T narrow.Float](m *block.Matrix) []T {
	values := make([]T, m.Rows*m.Cols)
	block.Dequantize(values, m)
	return values
}

// scaleIndex returns the place in m.Scales of the scale for element i.
func scaleIndex(m *block.Matrix, i int) int {
	row, col, across := 0, 0, 1
	if m.Block.Rows > 0 {
		row = i / m.Cols / m.Block.Rows
	}
	if width := m.Block.Cols; width > 0 {
		col, across = i%m.Cols/width, (m.Cols+width-1)/width
	}
	return row*across + col
}

func sameBits(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }

// checkByOracle checks every scale, element and decoded value.
func checkByOracle[T narrow.Float](t *testing.T, values []float64, rows int, r recipe) {
	t.Helper()
	src, source := convert[T](convert[float32](values)), narrow.FormatOf[T]()
	if source.Width() == 64 {
		for i, x := range values { // keep the bits that float32 lacks
			src[i] = narrow.From[T](min(max(x, -math.MaxFloat32), math.MaxFloat32))
		}
	}
	x := convert[float32](src)
	if largest := 65504 * r.ElementFormat().Max(); r.Scheme.ScaleFormat(r.Options) == f16 && float64(peakOf(x)) > largest {
		if _, err := block.Quantize(src, rows, len(src)/rows, r.Scheme, r.Options); err == nil {
			t.Fatalf("%v: %g was taken, though f16 scales reach only %g", source, peakOf(x), largest)
		}
		for i := range src { // go on with the values that fit
			if math.Abs(float64(x[i])) > largest {
				src[i], x[i] = narrow.From[T](0), 0
			}
		}
	}
	m := quantize(t, src, rows, r)
	o := newOracle(r.Scheme, r.Options, source, x)
	if m.Global != o.global {
		// Only at the very top of the range does it give way, to keep the largest value finite.
		if peakOf(x) < math.MaxFloat32 || math.Abs(float64(m.Global.Scale/o.global.Scale)-1) > 0x1p-22 {
			t.Fatalf("%v: the global scale is %+v, want %+v", source, m.Global, o.global)
		}
		o.global = m.Global
	}
	blocks := make([][]float32, m.Scales.Len())
	for i, value := range x {
		blocks[scaleIndex(m, i)] = append(blocks[scaleIndex(m, i)], value)
	}
	peaks := make([]float32, len(blocks))
	for b, members := range blocks {
		if peaks[b] = peakOf(members); !o.accepts(members, float32(m.Scales.At(b))) {
			t.Fatalf("%v: block %d, whose peak is %x, has the scale %x; want the best of %x", source, b, peaks[b], m.Scales.At(b), o.scales(peaks[b]))
		}
	}
	decoded, asSource := decode[float32](m), decode[T](m)
	for i, value := range x {
		b := scaleIndex(m, i)
		scale := float32(m.Scales.At(b))
		want := o.element(value, scale, peaks[b])
		if got := float32(m.Elements.At(i)); !sameBits(got, want) {
			t.Fatalf("%v: value %d, %x under the scale %x, became %g; want %g", source, i, value, scale, got, want)
		}
		if want *= o.factor(scale); !sameBits(decoded[i], want) {
			t.Fatalf("%v: value %d decodes to %x, want %x", source, i, decoded[i], want)
		}
		if source.Width() > 8 && math.IsInf(narrow.Float64(asSource[i]), 0) {
			t.Fatalf("%v: value %d, %x, overflows its own type when decoded", source, i, value)
		}
	}
}

func TestQuantizeAgainstTheOracle(t *testing.T) {
	for _, r := range recipes() {
		t.Run(r.String(), func(t *testing.T) {
			t.Parallel()
			const rows = 7
			n := rows * max(96, r.Block().Cols)
			for _, x := range [][]float64{
				normal(n), make([]float64, n),
				awkward(n, -8, 4), awkward(n, -152, 128), awkward(n, -152, -120), awkward(n, -26, -12), awkward(n, 14, 16),
			} {
				checkByOracle[float32](t, x, rows, r)
				checkByOracle[narrow.BF16](t, x, rows, r)
				checkByOracle[narrow.F16](t, x, rows, r)
			}
			checkByOracle[float64](t, awkward(n, -160, 128), rows, r)
			checkByOracle[narrow.E4M3FN](t, awkward(n, -8, 4), rows, r)
		})
	}
}

// The subtests are named for the tier, so that an emulated run can pick them.
func TestQuantizeSeveralStretches(t *testing.T) {
	for _, s := range block.Schemes() {
		t.Run(fmt.Sprint(simd.Active, "/", s), func(t *testing.T) {
			checkByOracle[narrow.BF16](t, awkward(2*(4096+max(96, s.Block().Cols)), -8, 4), 2, recipe{Scheme: s})
		})
	}
}

func TestPartialBlocks(t *testing.T) {
	for _, s := range []block.Scheme{block.FP8Tensor, block.FP8Channel, block.FP8Block} {
		for _, shape := range [][2]int{{1, 1}, {3, 7}, {129, 5}, {130, 128}, {130, 257}, {2, 8192 + 129}, {600, 1}, {260, 128}, {33, 2048}} {
			t.Run(fmt.Sprint(s, shape), func(t *testing.T) {
				checkByOracle[narrow.BF16](t, awkward(shape[0]*shape[1], -8, 4), shape[0], recipe{Scheme: s})
			})
		}
	}
}

func TestEmptyMatrices(t *testing.T) {
	for _, s := range block.Schemes() {
		for _, shape := range [][2]int{{0, 0}, {0, 128}, {20, 0}} {
			m, err := block.Quantize([]float32{}, shape[0], shape[1], s, block.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if err := m.CheckScales(); err != nil {
				t.Errorf("%v %v: %v", s, shape, err)
			}
			block.Dequantize([]float32{}, m)
			sums := convert[float32](normal(m.Rows))
			if block.MatVec(sums, m, make([]float32, m.Cols)); peakOf(sums) != 0 {
				t.Errorf("%v %v: the sums of no products are %v", s, shape, sums)
			}
		}
	}
}

func TestAGivenAbsMaxIsUsed(t *testing.T) {
	for _, s := range []block.Scheme{block.FP8Tensor, block.NVFP4} {
		for _, absMax := range []float32{0.01, 30, 0x1p-140} {
			checkByOracle[float32](t, normal(640), 2, recipe{s, block.Options{AbsMax: absMax}})
		}
	}
}

func TestPowerOfTwoScales(t *testing.T) {
	for _, c := range []struct{ peak, scale, decoded float64 }{
		{448, 1, 448}, {449, 2, 448}, {224, 0.5, 224}, {1, 0x1p-8, 1}, {0, 0x1p-7, 0},
		{61440, 256, 61440},
		{65504, 128, 57344}, // with 256 it would decode to 65536, which is Inf in f16
	} {
		for _, s := range []block.Scheme{block.FP8Tensor, block.FP8Channel, block.FP8Block} {
			m, err := block.Quantize(convert[narrow.F16]([]float64{c.peak, 0}), 1, 2, s, block.Options{PowerOfTwoScales: true})
			if err != nil {
				t.Fatal(err)
			}
			scale, decoded := narrow.FormatOf[float32]().Decode(m.Scales.Bits(0)), decode[float64](m)[0]
			if scale != c.scale || decoded != c.decoded {
				t.Errorf("%v of %g has the scale %g and decodes to %g, want %g and %g", s, c.peak, scale, decoded, c.scale, c.decoded)
			}
		}
	}
}

func TestBandsGiveTheSameBytes(t *testing.T) {
	const rows, cols = 260, 128
	src := convert[narrow.BF16](awkward(rows*cols, -8, 4))
	absMax, err := block.AbsMax(src)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range block.Schemes() {
		for _, rounding := range []narrow.Rounding{narrow.ToNearestEven, narrow.Stochastic} {
			o := block.Options{Rounding: rounding, Seed: 5}
			whole, pieced := quantize(t, src, rows, recipe{s, o}), new(block.Matrix)
			if err := pieced.Reset(rows, cols, s, o); err != nil {
				t.Fatal(err)
			}
			height := max(s.Block().Rows, 37)
			for top := (rows - 1) / height * height; top >= 0; top -= height {
				band := pieced.Band(top, min(top+height, rows))
				o.AbsMax, o.Index = absMax, int64(top*cols)
				if err := block.QuantizeInto(band, src[top*cols:][:band.Rows*cols], o); err != nil {
					t.Fatal(err)
				}
				pieced.Global = band.Global
			}
			if !bytes.Equal(pieced.Elements.Bytes(), whole.Elements.Bytes()) || !bytes.Equal(pieced.Scales.Bytes(), whole.Scales.Bytes()) ||
				pieced.Global != whole.Global {
				t.Errorf("%v, %v: the bands differ from the whole", s, rounding)
			}
		}
	}
}

func TestDirectedRounding(t *testing.T) {
	x := convert[float32](normal(5 * 128))
	for _, s := range block.Schemes() {
		for rounding, direction := range map[narrow.Rounding]float64{narrow.ToPositiveInf: 1, narrow.ToNegativeInf: -1} {
			m, l := quantize(t, x, 5, recipe{s, block.Options{Rounding: rounding}}), ladders[s.ElementFormat().String()]
			for i, value := range x {
				exact := float64(value / oracle{global: m.Global}.factor(float32(m.Scales.At(scaleIndex(m, i)))))
				code := l.above(math.Abs(exact))
				if exact*direction < 0 && l[code] > math.Abs(exact) {
					code--
				}
				want := math.Copysign(l[code], exact)
				if s == block.Int4 && exact < -7 && direction < 0 {
					want = -8
				}
				if got := m.Elements.At(i); got != want {
					t.Fatalf("%v, %v: %g became %g, want %g", s, rounding, exact, got, want)
				}
			}
		}
	}
}

func TestStochasticRoundingHasNoBias(t *testing.T) {
	x := make([]float32, 1<<15)
	for i := range x {
		if x[i] = 2.25; i%32 == 0 {
			x[i] = 6
		}
	}
	counts := map[float32]float64{}
	for _, value := range decode[float32](quantize(t, x, 1, recipe{block.MXFP4, block.Options{Rounding: narrow.Stochastic}})) {
		counts[value]++
	}
	if share := counts[3] / (counts[2] + counts[3]); len(counts) != 3 || math.Abs(share-0.25) > 0.01 {
		t.Errorf("2.25 and 6 became %v; want a quarter of the first to be 3 and the rest 2", counts)
	}
}

func checkRefusal[T narrow.Float](t *testing.T, bad float64) {
	t.Helper()
	const rows, cols = 130, 128
	clean := convert[T](normal(rows * cols))
	for _, at := range []int{0, 77, 8191, 8192, rows*cols - 1} {
		src := append([]T(nil), clean...)
		src[len(src)-1], src[at] = narrow.From[T](math.NaN()), narrow.From[T](bad)
		for _, s := range block.Schemes() {
			for _, absMax := range []float32{0, 1} {
				_, err := block.Quantize(src, rows, cols, s, block.Options{AbsMax: absMax, Index: 1 << 40})
				var found *block.NonFiniteError
				if !errors.As(err, &found) || found.Index != 1<<40+int64(at) || fmt.Sprint(found.Value) != fmt.Sprint(bad) {
					t.Errorf("%v of %v with %g at 2^40+%d: got %v", s, narrow.FormatOf[T](), bad, at, err)
				}
			}
		}
		if _, err := block.AbsMax(src); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("index %d is %g", at, bad)) {
			t.Errorf("AbsMax with %g at %d: got %v", bad, at, err)
		}
	}
}

func TestNonFiniteValuesAreRefused(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		checkRefusal[float32](t, bad)
		checkRefusal[narrow.F16](t, bad)
		checkRefusal[narrow.BF16](t, bad)
		checkRefusal[narrow.E5M2](t, bad)
	}
	checkRefusal[float64](t, -1e39)
}

func TestBadRequests(t *testing.T) {
	x := make([]float32, 96)
	for _, c := range []struct {
		rows, cols int
		recipe     recipe
		want       string
	}{
		{3, 32, recipe{}, "no scheme"},
		{3, 32, recipe{Scheme: 200}, "no scheme"},
		{2, 32, recipe{Scheme: block.MXFP4}, "2×32 takes 64 values, but there are 96"},
		{-3, -32, recipe{Scheme: block.MXFP4}, "cannot be -3×-32"},
		{math.MaxInt, 32, recipe{Scheme: block.MXFP4}, "a matrix cannot be"},
		{2, 48, recipe{Scheme: block.MXFP4}, "mxfp4 needs rows of a multiple of 32 elements, not 48"},
		{4, 24, recipe{Scheme: block.NVFP4}, "multiple of 16"},
		{3, 32, recipe{block.NVFP4, block.Options{ScaleRule: block.ScaleEven}}, "nvfp4 has no scale rule even; want one of max, search"},
		{3, 32, recipe{block.Q8_0, block.Options{ScaleRule: block.ScaleSearch}}, "q8_0 has no choice of scale rule"},
		{3, 32, recipe{block.FP8Block, block.Options{ScaleFormat: narrow.FormatOf[narrow.E8M0]()}}, "want f32, bf16 or f16"},
		{3, 32, recipe{block.NVFP4, block.Options{AbsMax: -1}}, "given as -1"},
		{3, 32, recipe{block.NVFP4, block.Options{AbsMax: float32(math.NaN())}}, "given as NaN"},
		{3, 32, recipe{block.MXFP8, block.Options{Rounding: 99}}, "unknown rounding 99"},
	} {
		if _, err := block.Quantize(x, c.rows, c.cols, c.recipe.Scheme, c.recipe.Options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d×%d in %v: got %v, want %q", c.rows, c.cols, c.recipe, err, c.want)
		}
	}
	if err := block.QuantizeInto(new(block.Matrix), x, block.Options{}); err == nil {
		t.Error("the zero Matrix took 96 values")
	}
}

func TestCallsDoNotAllocate(t *testing.T) {
	const rows, cols = 3, 1152
	src, decoded := convert[narrow.BF16](normal(rows*cols)), make([]narrow.BF16, rows*cols)
	x, sums := make([]float32, cols), make([]float32, rows)
	for _, r := range recipes() {
		m := quantize(t, src, rows, r)
		allocations := testing.AllocsPerRun(2, func() {
			if m.Reset(rows, cols, r.Scheme, r.Options) != nil || block.QuantizeInto(m, src, r.Options) != nil {
				t.Fatal("the second time failed")
			}
			block.Dequantize(decoded, m)
			block.MatVec(sums, m, x)
		})
		if allocations > 0 {
			t.Errorf("%v: %g allocations", r, allocations)
		}
	}
}
