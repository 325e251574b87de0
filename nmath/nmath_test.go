package nmath_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/nmath"
)

// Package vec holds these functions, with its own, to digests from MPFR. Here is what has no digest.

// Go's operators are the reference.
func comparisons[T narrow.Float](t *testing.T, values []T) {
	for _, x := range values {
		for _, y := range values {
			a, b := narrow.Float64(x), narrow.Float64(y)
			unordered := math.IsNaN(a) || math.IsNaN(b)
			got := [...]bool{
				nmath.Equal(x, y), nmath.NotEqual(x, y), nmath.Less(x, y), nmath.LessEqual(x, y), nmath.Greater(x, y),
				nmath.GreaterEqual(x, y), nmath.LessGreater(x, y), nmath.Ordered(x, y), nmath.Unordered(x, y),
			}
			if want := [...]bool{a == b, a != b, a < b, a <= b, a > b, a >= b, a < b || a > b, !unordered, unordered}; got != want {
				t.Fatalf("%#v and %#v compare as %v, want %v", x, y, got, want)
			}
			if order := nmath.Compare(x, y); (order == 0) != (narrow.Bits(x) == narrow.Bits(y)) ||
				order != -nmath.Compare(y, x) || a != b && !unordered && order != cmp.Compare(a, b) {
				t.Fatalf("Compare(%#v, %#v) = %d", x, y, order)
			}
		}

		a, normal := narrow.Float64(x), narrow.FormatOf[T]().MinNormal()
		size := math.Abs(a)
		got := [...]bool{nmath.IsNaN(x), nmath.IsInf(x), nmath.IsFinite(x), nmath.IsNormal(x), nmath.IsSubnormal(x), nmath.IsZero(x), nmath.Signbit(x)}
		finite := size <= math.MaxFloat64
		if want := [...]bool{math.IsNaN(a), math.IsInf(a, 0), finite, finite && size >= normal, 0 < size && size < normal, a == 0, math.Signbit(a)}; got != want {
			t.Fatalf("%#v is classed as %v, want %v", x, got, want)
		}
	}
}

func fromBits[T narrow.Float](codes ...uint64) (values []T) {
	for _, code := range codes {
		values = append(values, narrow.FromBits[T](code))
	}
	return values
}

func every[T narrow.Small]() (values []T) {
	for code := range uint64(1) << narrow.FormatOf[T]().Width() {
		values = append(values, narrow.FromBits[T](code))
	}
	return values
}

func TestComparisonsAndClasses(t *testing.T) {
	comparisons(t, every[narrow.E5M2]())
	comparisons(t, every[narrow.E4M3FN]())
	comparisons(t, every[narrow.E4M3FNUZ]())
	comparisons(t, every[narrow.E8M0]())
	comparisons(t, every[narrow.E2M1]())
	comparisons(t, fromBits[float64](0, 1, 1<<52, 1<<63, 1<<63|1, 0x7ff<<52, 0xfff<<52, 0x7ff<<52|1, math.MaxUint64))
}

func TestTotalOrder(t *testing.T) {
	want := fromBits[narrow.F16](0xffff, 0xfe00, 0xfc01, 0xfc00, 0xbc00, 0x8001, 0x8000, 0, 1, 0x3c00, 0x7c00, 0x7c01, 0x7e00, 0x7fff)
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, nmath.Compare); !slices.Equal(got, want) {
		t.Errorf("sorted, they are %#v", got)
	}
	if last := slices.MaxFunc(every[narrow.E5M2FNUZ](), nmath.Compare); !last.IsNaN() {
		t.Errorf("the last e5m2fnuz is %v", last)
	}
}

func TestBitsOfNaN(t *testing.T) {
	odd, inf := narrow.F16{Bits: 0xfc01}, narrow.F16{Bits: 0x7c00}
	for i, c := range [][2]uint64{
		{narrow.Bits(nmath.Abs(odd)), 0x7c01},
		{narrow.Bits(nmath.Neg(odd)), 0x7c01},
		{narrow.Bits(nmath.Copysign(inf, odd)), 0xfc00},
		{narrow.Bits(nmath.Neg(narrow.E4M3FNUZ{Bits: 0x80})), 0x80},
		{narrow.Bits(nmath.Fmax(odd, inf)), 0x7c00},
		{narrow.Bits(nmath.Fmin(odd, odd)), 0x7e00},
		{narrow.Bits(nmath.Sin(odd)), 0x7e00},
		{narrow.Bits(nmath.Sub(inf, inf)), 0x7e00},
		{narrow.Bits(nmath.Div[float32](0, 0)), 0x7fc00000},
		{narrow.Bits(nmath.FMA(math.Inf(1), 0, 1)), 0x7ff8 << 48},
		{narrow.Bits(nmath.NaN[narrow.BF16](0xff)), 0x7fff},
		{narrow.Bits(nmath.NaN[float32](5)), 0x7fc00005},
		{narrow.Bits(nmath.NaN[narrow.E4M3FNUZ](5)), 0x80},
		{narrow.Bits(nmath.NaN[narrow.E2M1](5)), 0},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d gives %#x, want %#x", i, c[0], c[1])
		}
	}
}

func TestIntegersAtTheirLimits(t *testing.T) {
	minusTwo := narrow.From[narrow.BF16](-2)
	for i, c := range [][2]float64{
		{nmath.Ldexp(1.0, math.MaxInt), math.Inf(1)},
		{nmath.Ldexp(0.25, math.MinInt), 0},
		{nmath.Pown(minusTwo, math.MaxInt).Float64(), math.Inf(-1)},
		{nmath.Pown(minusTwo, math.MinInt).Float64(), 0},
		{nmath.Rootn(minusTwo, math.MaxInt).Float64(), -1},
		{nmath.Rootn(nmath.Neg(minusTwo), math.MinInt).Float64(), 1},
	} {
		if math.Float64bits(c[0]) != math.Float64bits(c[1]) {
			t.Errorf("case %d gives %g, want %g", i, c[0], c[1])
		}
	}
}
