package kerneltest_test

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/kerneltest"
)

func one[T kerneltest.Element](x T) *kerneltest.Array { return kerneltest.FromSlice([]T{x}) }

func half(bits uint16) *kerneltest.Array { return one(narrow.F16{Bits: bits}) }

func single(bits uint32) *kerneltest.Array { return one(math.Float32frombits(bits)) }

func TestTolerances(t *testing.T) {
	type tol = kerneltest.Tolerance
	loose := tol{Steps: 1e300, Abs: 1e300, Rel: 1e300, SignedZero: true, Flush: true}
	orc := kerneltest.ORC(kerneltest.TypeOf[float32]())
	for _, test := range []struct {
		name       string
		got, want  *kerneltest.Array
		pass, fail []tol
	}{
		{"neighbours", half(0x3c01), half(0x3c00), []tol{{Steps: 1}, {Abs: 0x1p-10}, {Rel: 0x1p-10}, {Abs: 0x1p-11, Rel: 0x1p-11}},
			[]tol{{}, {Steps: 0.99}, {Abs: 0x1p-11}, {Rel: 0x1p-11}}},
		{"across a power of two", half(0x3bfe), half(0x3c01), []tol{{Steps: 3}}, []tol{{Steps: 2}}},
		{"across zero", half(0x8002), half(0x0001), []tol{{Steps: 3}}, []tol{{Steps: 2}, {SignedZero: true, Flush: true}}},
		{"a hundred steps from zero", half(100), half(0), []tol{{Steps: 100}}, []tol{{Steps: 99}, {Rel: 1e9}, {Flush: true}}},
		{"a finer want", half(0x3c00), one(1 + 0x1p-12), []tol{{Steps: 0.25}}, []tol{{}, {Steps: 0.24}}},
		{"a want past the largest", half(0x7bff), one(65536.0), []tol{{Steps: 1}}, []tol{{Steps: 0.9}}},
		{"equal in two formats", half(0x3e00), one(1.5), []tol{{}}, nil},
		{"zeros", half(0), half(0x8000), []tol{{SignedZero: true}, {Abs: 1e-30}}, []tol{{}, {Steps: 9}, {Rel: 1}, {Flush: true}}},
		{"flushed", half(0x8000), half(0x83ff), []tol{{Flush: true}}, []tol{{}, {SignedZero: true}}},
		{"flushed to the other zero", half(0), half(0x83ff), []tol{{Flush: true, SignedZero: true}}, []tol{{Flush: true}}},
		{"flushed to the only zero", one(narrow.E4M3FNUZ{}), one(narrow.E4M3FNUZ{Bits: 0x81}), []tol{{Flush: true}}, []tol{{}}},
		{"a normal is not flushed", half(0), half(0x0400), nil, []tol{{Flush: true}}},
		{"an integer is not flushed", one[int8](0), one[int8](1), []tol{{Steps: 1}}, []tol{{Flush: true}}},
		{"NaNs", half(0x7e00), half(0xfe01), []tol{{}}, []tol{{NaNBits: true}}},
		{"the same NaN", half(0x7c01), half(0x7c01), []tol{{NaNBits: true}}, nil},
		{"NaNs of two formats", half(0x7e00), single(0x7fc00001), []tol{{NaNBits: true}}, nil},
		{"NaNs of two formats and signs", half(0x7e00), single(0xffc00000), []tol{{}}, []tol{{NaNBits: true}}},
		{"NaN for a number", half(0x7e00), half(0), nil, []tol{loose}},
		{"Inf for the largest", half(0x7c00), half(0x7bff), nil, []tol{loose}},
		{"the largest for Inf", half(0x7bff), half(0x7c00), nil, []tol{loose}},
		{"infinities", half(0x7c00), half(0xfc00), nil, []tol{loose}},
		{"the same infinity", half(0x7c00), one(math.Inf(1)), []tol{{}}, nil},
		{"f64 neighbours", one(math.MaxFloat64), one(math.Nextafter(math.MaxFloat64, 0)), []tol{{Steps: 1}}, []tol{{}}},
		{"f64 subnormals", one(5e-324), one(-5e-324), []tol{{Steps: 2}}, []tol{{Steps: 1}}},
		{"large integers", one[uint64](math.MaxUint64), one[uint64](math.MaxUint64 - 2), []tol{{Steps: 2}}, []tol{{}, {Steps: 1}}},
		{"the same bits with a sign", one[int64](-1), one[uint64](math.MaxUint64), nil, []tol{{Steps: 1e19}}},
		{"an integer that f64 lacks", one[int64](1<<53 + 1), one(0x1p53), []tol{{Abs: 1}}, []tol{{}}},
		{"an integer that f64 has", one[int64](1 << 60), one(0x1p60), []tol{{}}, nil},
		{"ORC: the smallest normal", single(0), single(0x00800000), []tol{orc}, nil},
		{"ORC: the next", single(0), single(0x00800001), nil, []tol{orc}},
		{"ORC: zeros", single(0), single(0x80000000), []tol{orc}, nil},
		{"ORC: NaNs", single(0x7fc00000), single(0xffc00001), []tol{orc}, nil},
		{"ORC: from 2^-102", single(0x0c800001), single(0x0c800000), nil, []tol{orc}},
		{"ORC: other types", half(0x7e00), half(0x7e01), nil, []tol{kerneltest.ORC(kerneltest.TypeOf[narrow.F16]())}},
	} {
		for _, tolerance := range test.pass {
			if err := kerneltest.Compare(test.got, test.want, tolerance).Err(); err != nil {
				t.Errorf("%s, under %+v: %v", test.name, tolerance, err)
			}
		}
		for _, tolerance := range test.fail {
			if r := kerneltest.Compare(test.got, test.want, tolerance); r.Err() == nil || r.Mismatches != 1 {
				t.Errorf("%s passes under %+v", test.name, tolerance)
			}
		}
	}
}

// The number of steps between two codes is the distance between their places in the sorted values.
func TestStepsCountTheValuesBetween(t *testing.T) {
	for _, f := range narrow.Formats() {
		if f.Width() > 8 || testing.Short() && f.Width() > 6 {
			continue
		}
		values := map[float64]uint64{}
		for code := range uint64(1) << f.Width() {
			if x := f.Decode(code); !math.IsNaN(x) && !math.IsInf(x, 0) {
				values[x] = code
			}
		}
		place := map[float64]float64{}
		for x := range values {
			for y := range values {
				if y < x {
					place[x]++
				}
			}
		}
		got := kerneltest.NewArray(kerneltest.Packed(f), kerneltest.Layout{Cols: 1})
		want := kerneltest.NewArray(kerneltest.Packed(f), kerneltest.Layout{Cols: 1})
		for x, gotCode := range values {
			for y, wantCode := range values {
				if (gotCode+wantCode)%5 != 0 {
					continue
				}
				got.SetBits(0, 0, gotCode)
				want.SetBits(0, 0, wantCode)
				steps := math.Abs(place[x] - place[y])
				if r := kerneltest.Compare(got, want, kerneltest.Tolerance{Steps: steps}); r.Mismatches > 0 || r.WorstSteps.Steps != steps {
					t.Fatalf("%v: %g and %g are %g steps apart, want %g", f, x, y, r.WorstSteps.Steps, steps)
				}
			}
		}
	}
}

func TestResult(t *testing.T) {
	matrix := func(stride int, codes ...uint64) *kerneltest.Array {
		a := kerneltest.NewArray(kerneltest.TypeOf[narrow.E5M2](), kerneltest.Layout{Rows: 2, Cols: 3, Stride: stride})
		for i, code := range codes {
			a.SetBits(i/3, i%3, code)
		}
		return a
	}
	// In e5m2, 0x3c is 1, 0x3f is 1.75, 0x5c is 256, 0x5d is 320, and 0x02 is twice 0x01.
	got := matrix(3, 0x00, 0x00, 0x7e, 0x3f, 0x5d, 0x02)
	want := matrix(9, 0x80, 0x03, 0x7f, 0x3c, 0x5c, 0x01)
	input := matrix(4, 10, 11, 12, 13, 14, 15)
	steps := kerneltest.Difference{Row: 1, Col: 0, Got: 0x3f, Want: 0x3c, Inputs: []uint64{13}, Steps: 3, Abs: 0.75, Rel: 0.75}
	expected := kerneltest.Result{
		Mismatches: 1, First: []kerneltest.Difference{steps}, SignedZeros: 1, Flushed: 1, NaNs: 1,
		WorstSteps: steps,
		WorstAbs:   kerneltest.Difference{Row: 1, Col: 1, Got: 0x5d, Want: 0x5c, Inputs: []uint64{14}, Steps: 1, Abs: 64, Rel: 0.25},
		WorstRel:   kerneltest.Difference{Row: 1, Col: 2, Got: 2, Want: 1, Inputs: []uint64{15}, Steps: 1, Abs: 0x1p-16, Rel: 1},
	}
	r := kerneltest.Compare(got, want, kerneltest.Tolerance{Steps: 1, SignedZero: true, Flush: true}, input)
	if diff := cmp.Diff(expected, r, cmpopts.IgnoreUnexported(r)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestShapesAreComparedFirst(t *testing.T) {
	r := kerneltest.Compare(kerneltest.FromSlice([]int8{1, 2}), one[int8](1), kerneltest.Tolerance{})
	if want := "got 1×2 elements, want 1×1"; r.Mismatches == 0 || r.Err() == nil || r.Err().Error() != want {
		t.Errorf("%d mismatches and %v, want %s", r.Mismatches, r.Err(), want)
	}
}

func TestNaNAndInfAreSaidFirst(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	got := kerneltest.FromSlice([]float64{2, 2, 2, 2, 2, 2, nan, nan, inf, 1, nan})
	want := kerneltest.FromSlice([]float64{1, 1, 1, 1, 1, 1, 1, 1, 1, inf, nan})
	mustMatch(t, kerneltest.Compare(got, want, kerneltest.Tolerance{}).Err().Error(),
		`^wrong values: 10 of 11; only got has 2 NaN and 1 Inf; only want has 1 Inf\n  \[6\]: got NaN`, `worst finite: `)
}
