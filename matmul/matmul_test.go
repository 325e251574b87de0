package matmul_test

import (
	"context"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/matmul"
)

func format(name string) narrow.Format {
	f, err := narrow.ParseFormat(name)
	if err != nil {
		panic(err)
	}
	return f
}

var f32, f64 = format("f32"), format("f64")

func arrayOf(name string, values ...float64) narrow.Array {
	array := narrow.NewArray(format(name), len(values))
	narrow.Pack(array, values, narrow.Mode{})
	return array
}

func row(name string, values ...float64) matmul.Matrix {
	return matmul.Dense(arrayOf(name, values...), 1, len(values))
}

func multiply(t *testing.T, to narrow.Format, a, b matmul.Matrix, n int, o matmul.Options) narrow.Array {
	t.Helper()
	dst := narrow.NewArray(to, n)
	if err := matmul.Product(t.Context(), dst, a, b, o); err != nil {
		t.Fatal(err)
	}
	return dst
}

func normals(r *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = r.NormFloat64()
	}
	return values
}

// anyFinite draws from every finite code of f.
func anyFinite(r *rand.Rand, f narrow.Format, n int) narrow.Array {
	array := narrow.NewArray(f, n)
	for i := 0; i < n; {
		if array.SetBits(i, r.Uint64()); array.At(i)-array.At(i) == 0 {
			i++
		}
	}
	return array
}

func rational(x float64) *big.Rat { return new(big.Rat).SetFloat64(x) }

func TestExactEqualsRationalArithmetic(t *testing.T) {
	r, formats := rand.New(rand.NewPCG(1, 2)), narrow.Formats()
	for trial := range 600 {
		m, n, k := 1+r.IntN(3), 1+r.IntN(3), r.IntN(12)
		a, b := anyFinite(r, formats[trial%len(formats)], m*k), anyFinite(r, formats[r.IntN(len(formats))], n*k)
		c := anyFinite(r, formats[r.IntN(len(formats))], m*n)
		if trial%2 == 0 && k > 2 && a.Format().Signed() { // the first and last products cancel
			negated, _ := a.Format().Encode(-a.At(0), narrow.Mode{})
			a.SetBits(k-1, negated)
			b.SetBits(k-1, b.Bits(0))
		}
		o := matmul.Options{Accumulate: matmul.Exact, Add: c}
		got32 := multiply(t, f32, matmul.Dense(a, m, k), matmul.Dense(b, n, k), m*n, o)
		got64 := multiply(t, f64, matmul.Dense(a, m, k), matmul.Dense(b, n, k), m*n, o)
		for at := range m * n {
			sum := rational(c.At(at))
			for i := range k {
				sum.Add(sum, new(big.Rat).Mul(rational(a.At(at/n*k+i)), rational(b.At(at%n*k+i))))
			}
			want32, _ := sum.Float32()
			want64, _ := sum.Float64()
			if got32.Bits(at) != uint64(math.Float32bits(want32)) || got64.Bits(at) != math.Float64bits(want64) {
				t.Fatalf("%v × %v + %v: element %d is %g and %g, want %g and %g", a, b, c, at, got32.At(at), got64.At(at), want32, want64)
			}
		}
	}
}

func TestExactTakesLongSumsOfLargeDigits(t *testing.T) {
	const x, n = 1<<24 - 1, 1 << 17
	a := row("f32", slices.Repeat([]float64{x}, n)...)
	if got := multiply(t, f64, a, a, 1, matmul.Options{Accumulate: matmul.Exact}).At(0); got != x*x*n {
		t.Errorf("got %g, want %g", got, float64(x*x*n))
	}
}

func TestF32IsFusedAndInOrder(t *testing.T) {
	const m, n, k = 3, 70, 600
	r := rand.New(rand.NewPCG(3, 4))
	a, b, bias := arrayOf("f32", normals(r, m*k)...), arrayOf("bf16", normals(r, n*k)...), arrayOf("f16", normals(r, n)...)
	got := multiply(t, f32, matmul.Dense(a, m, k), matmul.Dense(b, n, k), m*n, matmul.Options{Add: bias})
	for at := range m * n {
		sum := big.NewFloat(bias.At(at % n)).SetPrec(24)
		for i := range k {
			sum.Add(sum, big.NewFloat(a.At(at/n*k+i)*b.At(at%n*k+i)))
		}
		if want, _ := sum.Float64(); got.At(at) != want {
			t.Fatalf("element %d is %g, want %g", at, got.At(at), want)
		}
	}
}

// The expected values are worked by hand from the model.
func TestEdges(t *testing.T) {
	type values = []float64
	inf, nan := math.Inf(1), math.NaN()
	for _, c := range []struct {
		name, accumulate, in, to string
		a, b                     values
		add, want                float64
	}{
		{"a term below the last bit is lost", "h100", "e5m2", "f32", values{1, 0x1p-14, 0x1p-14}, values{1, 1, 1}, 0, 1},
		{"one at the last bit is kept", "h100", "e5m2", "f32", values{1, 0x1p-13}, values{1, 1}, 0, 1 + 0x1p-13},
		{"a negative term is cut toward zero", "h100", "e5m2", "f32", values{1, -0x1p-14}, values{1, 1}, 0, 1},
		{"so is the accumulator", "ada", "e4m3", "f32", values{1}, values{1}, 0x1p-14, 1},
		{"a zero sets no alignment", "h100", "e5m2", "f32", values{0, 0x1p-14}, values{0x1p15, 0x1p-14}, 0, 0x1p-28},
		{"a subnormal has the least exponent", "h100", "e5m2", "f32", values{0x1p-16, 0x1p-13}, values{0x1p15, 1}, 0, 0.5},
		{"the largest sum of a group", "h100", "f16", "f32", slices.Repeat(values{2 - 0x1p-10}, 16), slices.Repeat(values{2 - 0x1p-10}, 16), 1.5, 65.5 - 0x1p-4 + 0x1p-16},
		{"f32 is cut to tf32", "a100", "f32", "f32", values{1 + 0x1p-10 - 0x1p-23}, values{1}, 0, 1},
		{"a subnormal result is cut", "a100", "bf16", "f32", values{0x1.cp-100}, values{0x1p-49}, 0, 0x1p-149},
		{"terms below the floor are lost", "a100", "bf16", "f32", values{0x1p-100, -0x1p-100}, values{0x1p-49, 0x1p-57}, 0, 0x1p-149},
		{"but not above a lower one", "h100", "bf16", "f32", values{0x1p-100, -0x1p-100}, values{0x1p-49, 0x1p-57}, 0, 0},
		{"products may pass the range", "a100", "bf16", "f32", values{0x1p100, -0x1p100}, values{0x1p100, 0x1p100}, 0, 0},
		{"overflow", "a100", "bf16", "f32", values{-0x1p64}, values{0x1p64}, 0, -inf},
		{"overflow lasts", "v100", "f16", "f16", values{256, 0, 0, 0, -256}, values{256, 0, 0, 0, 256}, 0, inf},
		{"Inf", "v100", "f16", "f32", values{inf, 1}, values{-1, 1}, 1, -inf},
		{"Inf times zero", "v100", "f16", "f32", values{0}, values{inf}, 0, nan},
		{"opposite infinities", "b200", "f16", "f32", values{inf}, values{1}, -inf, nan},
		{"exact Inf", "exact", "f64", "f32", values{inf, 1e300}, values{1, -1e300}, 0, inf},
		{"exact NaN", "exact", "f16", "f32", values{inf}, values{-1}, inf, nan},
		{"exact rounds once", "exact", "f32", "bf16", values{1, 0x1p-8, 0x1p-100}, values{1, 1, 1}, 0, 1 + 0x1p-7},
		{"f32 NaN", "f32", "f16", "f32", values{inf}, values{0}, 0, nan},
		{"f32 with no products", "f32", "f16", "f32", nil, nil, 3, 3},
		{"a GPU with no products", "h100", "f16", "f32", nil, nil, 3, 3},
	} {
		o := matmul.Options{Accumulate: matmul.Accumulation(c.accumulate), Add: arrayOf("f32", c.add)}
		got, want := multiply(t, format(c.to), row(c.in, c.a...), row(c.in, c.b...), 1, o), arrayOf(c.to, c.want)
		if got.Bits(0) != want.Bits(0) {
			t.Errorf("%s: got %x (%#x), want %x", c.name, got.At(0), got.Bits(0), c.want)
		}
	}
}

// A large product must be the dot products that the measurements vouch for, chained a group at a time.
func TestTilesAreChainsOfGroups(t *testing.T) {
	const m, n, k, group = 131, 147, 288, 32
	r := rand.New(rand.NewPCG(5, 6))
	a, b := arrayOf("e4m3", normals(r, m*k)...), arrayOf("e4m3", normals(r, n*k)...)
	got := multiply(t, f32, matmul.Dense(a, m, k), matmul.Dense(b, n, k), m*n, matmul.Options{Accumulate: "h100"})
	for at := m*n - 1; at >= 0; at -= 61 {
		sum := arrayOf("f32", 0)
		for i := 0; i < k; i += group {
			x, y := at/n*k+i, at%n*k+i
			sum = multiply(t, f32, matmul.Dense(a.Slice(x, x+group), 1, group), matmul.Dense(b.Slice(y, y+group), 1, group), 1,
				matmul.Options{Accumulate: "h100", Add: sum})
		}
		if got.Bits(at) != sum.Bits(0) {
			t.Fatalf("element %d is %g, want %g", at, got.At(at), sum.At(0))
		}
	}
}

func quantize(t *testing.T, values []float64, rows int, s block.Scheme) *block.Matrix {
	t.Helper()
	m, err := block.Quantize(values, rows, len(values)/rows, s, block.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestScalesAreAppliedOutsideTheTensorCore(t *testing.T) {
	const m, n, k = 2, 130, 192
	r := rand.New(rand.NewPCG(7, 8))
	a, b := quantize(t, normals(r, m*k), m, block.FP8Channel), quantize(t, normals(r, n*k), n, block.FP8Block)
	for promote, ends := range map[int][]int{0: {128, 192}, 96: {96, 128, 192}} {
		got := multiply(t, f32, matmul.Quantized(a), matmul.Quantized(b), m*n, matmul.Options{Accumulate: "ada", Promote: promote})
		for at := range m * n {
			i, j, start, total := at/n, at%n, 0, new(big.Float).SetPrec(24)
			for _, end := range ends {
				sum := multiply(t, f32, matmul.Dense(a.Elements.Slice(i*k+start, i*k+end), 1, end-start),
					matmul.Dense(b.Elements.Slice(j*k+start, j*k+end), 1, end-start), 1, matmul.Options{Accumulate: "ada"})
				scale := float32(a.Scales.At(i) * b.Scales.At(j/128*2+start/128))
				total.Add(total, big.NewFloat(sum.At(0)*float64(scale)))
				start = end
			}
			if want, _ := total.Float64(); got.At(at) != want {
				t.Fatalf("Promote %d: element %d is %g, want %g", promote, at, got.At(at), want)
			}
		}
	}
}

func TestEverySchemeHasItsDequantizedValues(t *testing.T) {
	const rows, k = 3, 256
	r := rand.New(rand.NewPCG(9, 10))
	for _, s := range block.Schemes() {
		q, values := quantize(t, normals(r, rows*k), rows, s), make([]float64, rows*k)
		block.Dequantize(values, q)
		dense := matmul.Dense(arrayOf("f32", values...), rows, k)
		for _, o := range []matmul.Options{{}, {Accumulate: matmul.Exact}} {
			got, want := multiply(t, f32, matmul.Quantized(q), dense, rows*rows, o), multiply(t, f32, dense, dense, rows*rows, o)
			if !slices.Equal(got.Bytes(), want.Bytes()) {
				t.Errorf("%v under %v: got %v, want %v", s, o.Accumulate, got, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	half, fp8, mx := row("f16", 1), row("e4m3", 1), matmul.Quantized(quantize(t, make([]float64, 32), 1, block.MXFP8))
	for _, c := range []struct {
		a, b matmul.Matrix
		to   string
		o    matmul.Options
		want string
	}{
		{fp8, fp8, "f32", matmul.Options{Accumulate: "b200"}, "it has for two matrices of f16, bf16 or tf32 into f32, and of f16 into f16"},
		{fp8, fp8, "f16", matmul.Options{Accumulate: "h100"}, "e4m3fn × e4m3fn into f16"},
		{fp8, row("e5m2", 1), "f32", matmul.Options{Accumulate: "ada"}, "e4m3fn × e5m2"},
		{half, half, "bf16", matmul.Options{Accumulate: "a100"}, "stores bf16, ask for f32"},
		{mx, mx, "f32", matmul.Options{Accumulate: "h100"}, "a scale for every 32"},
		{half, half, "f16", matmul.Options{Accumulate: "h100", Promote: 16}, "kept in f32"},
		{half, half, "f32", matmul.Options{Accumulate: "h100", Mode: narrow.Mode{Saturate: true}}, "no other mode"},
		{half, half, "f32", matmul.Options{Accumulate: "mi300"}, "want one of f32, exact, v100"},
		{half, half, "f32", matmul.Options{Promote: 4}, "only a GPU's"},
		{half, half, "f32", matmul.Options{Add: arrayOf("f32", 1, 2)}, "cannot add 2 elements"},
		{half, row("f16", 1, 2), "f32", matmul.Options{}, "rows of one length"},
		{half, matmul.Dense(arrayOf("f16", 1, 2), 2, 1), "f32", matmul.Options{}, "the product is 1×2"},
		{half, matmul.Dense(arrayOf("f16", 1, 2), 1, 1), "f32", matmul.Options{}, "b has 2 elements"},
		{matmul.Quantized(nil), half, "f32", matmul.Options{}, "a has no format"},
	} {
		err := matmul.Product(t.Context(), arrayOf(c.to, 0), c.a, c.b, c.o)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got the error %v, want one with %q", err, c.want)
		}
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, a := range matmul.Accumulations() {
		err := matmul.Product(ctx, arrayOf("f32", 0), row("f16", 1), row("f16", 1), matmul.Options{Accumulate: a})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%v: got %v", a, err)
		}
	}
}
