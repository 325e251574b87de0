package block_test

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

var (
	e2m1   = narrow.FormatOf[narrow.E2M1]()
	e4m3fn = narrow.FormatOf[narrow.E4M3FN]()
	e8m0   = narrow.FormatOf[narrow.E8M0]()
)

func randomArray(f narrow.Format, n int, draw func() float64) narrow.Array {
	a := narrow.NewArray(f, n)
	for i := range n {
		code, _ := f.Encode(draw(), narrow.Mode{Saturate: true})
		a.SetBits(i, code)
	}
	return a
}

func randomMatrix(rows, cols int, shape block.Shape, element, scale narrow.Format, g block.Global) *block.Matrix {
	r := rand.New(rand.NewPCG(uint64(rows), uint64(cols)))
	down, across := shape.Grid(int64(rows), int64(cols))
	return &block.Matrix{
		Rows: rows, Cols: cols, Block: shape, Global: g,
		Elements: randomArray(element, rows*cols, func() float64 { return r.NormFloat64() * element.Max() / 3 }),
		Scales:   randomArray(scale, int(down*across), func() float64 { return 0.05 + r.Float64() }),
	}
}

// foreignMatrices are laid out as the schemes are, and also as none is.
func foreignMatrices() []*block.Matrix {
	none, times, over := block.Global{}, block.Global{Op: block.GlobalMultiply, Scale: 0.37}, block.Global{Op: block.GlobalDivide, Scale: 0.37}
	all := []*block.Matrix{
		randomMatrix(19, 96, block.Shape{Rows: 1, Cols: 32}, e2m1, e8m0, none),
		randomMatrix(17, 80, block.Shape{Rows: 1, Cols: 32}, e2m1, e8m0, none),
		randomMatrix(17, 64, block.Shape{Rows: 1, Cols: 32}, e2m1, e8m0, times),
		randomMatrix(5, 80, block.Shape{Rows: 1, Cols: 16}, e2m1, e4m3fn, times),
		randomMatrix(5, 150, block.Shape{Rows: 2, Cols: 6}, e2m1, bf16, over),
		randomMatrix(7, 300, block.Shape{Rows: 3, Cols: 96}, e4m3fn, f16, none),
		randomMatrix(5, 99, block.Shape{Rows: 0, Cols: 1}, e4m3fn, f32, none),
		randomMatrix(9, 64, block.Shape{Rows: 4, Cols: 0}, narrow.FormatOf[narrow.E5M2FNUZ](), f32, over),
		randomMatrix(5, 200, block.Shape{Rows: 2, Cols: 128}, e4m3fn, e8m0, none),
		randomMatrix(1, 16*600, block.Shape{Rows: 1, Cols: 16}, e4m3fn, f32, none),
	}
	for _, s := range block.Schemes() {
		all = append(all, randomMatrix(3, 416, s.Block(), s.ElementFormat(), s.ScaleFormat(block.Options{}), none))
	}
	return all
}

func describe(m *block.Matrix) string {
	return fmt.Sprintf("%v/%d×%d %v in %v %v", simd.Active, m.Rows, m.Cols, m.Elements.Format(), m.Block, m.Scales.Format())
}

func valueAt(m *block.Matrix, i int) float32 {
	return float32(m.Elements.At(i)) * oracle{global: m.Global}.factor(float32(m.Scales.At(scaleIndex(m, i))))
}

func TestDequantize(t *testing.T) {
	for _, m := range foreignMatrices() {
		t.Run(describe(m), func(t *testing.T) {
			singles, doubles, halves := decode[float32](m), decode[float64](m), decode[narrow.BF16](m)
			for i := range singles {
				want := valueAt(m, i)
				if !sameBits(singles[i], want) || doubles[i] != float64(want) || halves[i].Float32() != ladders["bf16"].round(want) {
					t.Fatalf("value %d is %g, %g and %g; want %g", i, singles[i], doubles[i], halves[i], want)
				}
			}
		})
	}
}

// An output this large is written around the cache, and a row this long takes several calls of a kernel.
func TestLargeMatrices(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long under the race detector")
	}
	const rows, cols = 65, 64<<10 + 128
	small := randomMatrix(1, cols, block.Shape{Rows: 1, Cols: 32}, e2m1, e8m0, block.Global{})
	m, err := block.MatrixOf(slices.Repeat(small.Elements.Bytes(), rows), slices.Repeat(small.Scales.Bytes(), rows), rows, cols, block.MXFP4, block.Options{})
	if err != nil {
		t.Fatal(err)
	}
	want := make([]float32, cols)
	for i := range want {
		want[i] = valueAt(small, i)
	}
	buffer := make([]float32, rows*cols+1)
	for _, dst := range [][]float32{buffer[:rows*cols], buffer[1:]} {
		block.Dequantize(dst, m)
		for row := range slices.Chunk(dst, cols) {
			if !slices.Equal(row, want) {
				t.Fatal("a row has wrong values")
			}
		}
	}
	x, sums := convert[float32](normal(cols)), make([]float32, rows)
	block.MatVec(sums, m, x)
	if want := dot(small, 0, x); !slices.Equal(sums, slices.Repeat([]float32{want}, rows)) {
		t.Errorf("the sums are %v, want %v", sums, want)
	}
}

// dot follows the order that MatVec promises.
func dot(m *block.Matrix, row int, x []float32) float32 {
	var lanes [32]float32
	for c := range x {
		sum := new(big.Float).SetPrec(600).SetFloat64(float64(valueAt(m, row*m.Cols+c)) * float64(x[c]))
		lanes[c%32], _ = sum.Add(sum, big.NewFloat(float64(lanes[c%32]))).Float32()
	}
	for _, half := range []int{16, 8, 4, 2, 1} {
		for i := range half {
			lanes[i] += lanes[half+i]
		}
	}
	return lanes[0]
}

func TestMatVec(t *testing.T) {
	for _, m := range foreignMatrices() {
		t.Run(describe(m), func(t *testing.T) {
			x, sums := convert[float32](normal(m.Cols)), make([]float32, m.Rows)
			block.MatVec(sums, m, x)
			for row, got := range sums {
				if want := dot(m, row, x); !sameBits(got, want) {
					t.Fatalf("row %d gives %x, want %x", row, got, want)
				}
			}
		})
	}
}

func TestBadScales(t *testing.T) {
	m := randomMatrix(20, 2048, block.Shape{Rows: 1, Cols: 32}, e2m1, e8m0, block.Global{})
	if err := m.CheckScales(); err != nil {
		t.Fatal(err)
	}
	const bad = 17*64 + 3
	m.Scales.SetBits(bad, 0xff)
	for i, value := range decode[float32](m) {
		if (value != value) != (i/32 == bad) {
			t.Fatalf("value %d is %g", i, value)
		}
	}
	sums := make([]float32, m.Rows)
	block.MatVec(sums, m, make([]float32, m.Cols))
	for row, sum := range sums {
		if (sum != sum) != (row == 17) {
			t.Errorf("row %d gives %g", row, sum)
		}
	}
	m.Scales.SetBits(5, 0xfe)
	for g, want := range map[block.Global]string{
		{}:                                   "the scale at index 1091 is NaN",
		{Op: block.GlobalMultiply, Scale: 2}: "the scale at index 5 is +Inf",
		{Op: block.GlobalDivide}:             "the global scale is 0",
		{Op: block.GlobalDivide, Scale: float32(math.Inf(1))}: "the global scale is +Inf",
	} {
		m.Global = g
		var found *block.ScaleError
		if err := m.CheckScales(); !errors.As(err, &found) || err.Error() != want {
			t.Errorf("under %+v: got %v, want %s", g, err, want)
		}
	}
}

func panicOf(f func()) (message string) {
	defer func() { message = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestInvalidMatrices(t *testing.T) {
	for want, spoil := range map[string]func(m *block.Matrix){
		"a matrix cannot be -4×64":      func(m *block.Matrix) { m.Rows = -4 },
		"a block cannot be 1×-1":        func(m *block.Matrix) { m.Block.Cols = -1 },
		"unknown operation 9":           func(m *block.Matrix) { m.Global.Op = 9 },
		"the elements are f16":          func(m *block.Matrix) { m.Elements = narrow.NewArray(f16, 256) },
		"want a format of at most 8":    func(m *block.Matrix) { m.Elements = narrow.Array{} },
		"the scales are e2m1":           func(m *block.Matrix) { m.Scales = narrow.NewArray(e2m1, 8) },
		"do not both fill whole bytes":  func(m *block.Matrix) { m.Block.Cols = 33 },
		"takes 192 elements":            func(m *block.Matrix) { m.Rows = 3 },
		"4×4 scales, but there are 8":   func(m *block.Matrix) { m.Block.Cols = 16 },
		"want a format of 8 to 32 bits": func(m *block.Matrix) { m.Scales = narrow.Array{} },
	} {
		m := randomMatrix(4, 64, block.Shape{Rows: 1, Cols: 32}, e2m1, e8m0, block.Global{})
		spoil(m)
		for _, got := range []string{
			fmt.Sprint(m.Validate()), fmt.Sprint(m.CheckScales()),
			panicOf(func() { block.Dequantize(make([]float32, 256), m) }),
			panicOf(func() { block.MatVec(make([]float32, 4), m, make([]float32, 64)) }),
		} {
			if !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestMisuse(t *testing.T) {
	m := randomMatrix(200, 64, block.FP8Block.Block(), e4m3fn, f32, block.Global{})
	_, short := block.MatrixOf(make([]byte, 64), make([]byte, 3), 2, 64, block.MXFP4, block.Options{})
	for want, got := range map[string]string{
		"holds 5 elements, but the matrix has 12800": panicOf(func() { block.Dequantize(make([]float32, 5), m) }),
		"cannot take 63 values to 200":               panicOf(func() { block.MatVec(make([]float32, 200), m, make([]float32, 63)) }),
		"rows [100:150] are no band":                 panicOf(func() { m.Band(100, 150) }),
		"rows [128:201] are no band":                 panicOf(func() { m.Band(128, 201) }),
		"4 of scales, but there are 64 and 3":        fmt.Sprint(short),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBandWithinABlock(t *testing.T) {
	m := randomMatrix(200, 300, block.FP8Block.Block(), e4m3fn, f32, block.Global{})
	band := m.Band(130, 133)
	for i, got := range decode[float32](band) {
		if want := valueAt(m, 130*300+i); got != want {
			t.Fatalf("value %d is %g, want %g", i, got, want)
		}
	}
}

func TestSchemes(t *testing.T) {
	// The bytes of elements and of scales in 256×512.
	sizes := map[string][2]int64{
		"fp8-tensor": {131072, 4}, "fp8-channel": {131072, 1024}, "fp8-block": {131072, 32},
		"mxfp8": {131072, 4096}, "mxfp8-e5m2": {131072, 4096}, "mxfp6-e2m3": {98304, 4096}, "mxfp6-e3m2": {98304, 4096},
		"mxfp4": {65536, 4096}, "mxint8": {131072, 4096}, "nvfp4": {65536, 8192}, "q8_0": {131072, 8192},
		"int4": {65536, 4096},
	}
	if len(block.Schemes()) != len(sizes) {
		t.Errorf("the schemes are %v", block.Schemes())
	}
	for name, want := range sizes {
		var s block.Scheme
		if err := s.UnmarshalText([]byte(strings.ToUpper(name))); err != nil {
			t.Fatal(err)
		}
		var m block.Matrix
		if err := m.Reset(256, 512, s, block.Options{}); err != nil {
			t.Fatal(err)
		}
		text, _ := m.Scheme().MarshalText()
		if elements, scales := s.Size(256, 512, block.Options{}); string(text) != name || [2]int64{elements, scales} != want {
			t.Errorf("%s is %s, of %d and %d bytes; want %d", name, text, elements, scales, want)
		}
	}
	if _, err := block.ParseScheme("int3"); err == nil || !strings.Contains(err.Error(), `"int3"; want one of fp8-tensor, `) {
		t.Errorf("got %v", err)
	}
}

func TestScaleRuleNames(t *testing.T) {
	for name, want := range map[string]block.ScaleRule{
		"even": block.ScaleEven, "floor": block.ScaleFloor, "ceil": block.ScaleCeil, "max": block.ScaleMax, "search": block.ScaleSearch,
	} {
		var got block.ScaleRule
		err := got.UnmarshalText([]byte(strings.ToUpper(name)))
		if text, _ := want.MarshalText(); err != nil || got != want || string(text) != name {
			t.Errorf("%s is read as %d and written as %s, with the error %v", name, got, text, err)
		}
	}
	if err := new(block.ScaleRule).UnmarshalText([]byte("best")); err == nil || !strings.Contains(err.Error(), "want one of even, floor") {
		t.Errorf("got %v", err)
	}
}
