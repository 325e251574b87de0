package kerneltest_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/kerneltest"
)

func TestTypeNames(t *testing.T) {
	type pixel uint16
	got := fmt.Sprint(
		kerneltest.TypeOf[int8](), kerneltest.TypeOf[pixel](), kerneltest.TypeOf[int64](),
		kerneltest.TypeOf[float32](), kerneltest.TypeOf[float64](), kerneltest.TypeOf[narrow.F16](),
		kerneltest.TypeOf[narrow.BF16](), kerneltest.TypeOf[narrow.E4M3FN](), kerneltest.TypeOf[narrow.E5M2](),
		kerneltest.TypeOf[narrow.E4M3FNUZ](), kerneltest.TypeOf[narrow.E5M2FNUZ](), kerneltest.TypeOf[narrow.E8M0](),
		kerneltest.TypeOf[narrow.E2M3](), kerneltest.TypeOf[narrow.E3M2](), kerneltest.TypeOf[narrow.E2M1]())
	if want := "i8 u16 i64 f32 f64 f16 bf16 e4m3fn e5m2 e4m3fnuz e5m2fnuz e8m0 e2m3 e3m2 e2m1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestElementsAreStoredAsHardwareHasThem(t *testing.T) {
	for _, test := range []struct {
		typ  kerneltest.Type
		want []byte // the codes 0, 1, 2 and 3
	}{
		{kerneltest.Packed(format(t, "e2m1")), []byte{0x10, 0x32}},
		{kerneltest.TypeOf[narrow.E2M1](), []byte{0, 1, 2, 3}},
		{kerneltest.Packed(format(t, "e2m3")), []byte{0x40, 0x20, 0x0c}},
		{kerneltest.TypeOf[int16](), []byte{0, 0, 1, 0, 2, 0, 3, 0}},
		{kerneltest.Packed(format(t, "tf32")), []byte{0, 0, 0, 0, 0, 0x20, 0, 0, 0, 0x40, 0, 0, 0, 0x60, 0, 0}},
	} {
		a := kerneltest.NewArray(test.typ, kerneltest.Layout{Cols: 4})
		if a.Fill(kerneltest.EveryCode()); !bytes.Equal(a.Bytes(), test.want) || a.Bits(0, 3) != 3 {
			t.Errorf("%v: got % x, want % x", test.typ, a.Bytes(), test.want)
		}
	}
}

func TestOffsetAndStride(t *testing.T) {
	for offset := range 70 {
		a := kerneltest.NewArray(kerneltest.Packed(format(t, "f32")), kerneltest.Layout{Rows: 2, Cols: 3, Stride: 17, Offset: offset})
		a.SetBits(1, 2, 0x3fc00000)
		address := uintptr(unsafe.Pointer(&a.Bytes()[0]))
		if int(address%64) != offset%64 || len(a.Bytes()) != 17+12 || a.Row(1).At(2) != 1.5 || a.Bytes()[17+11] != 0x3f {
			t.Errorf("offset %d: address %#x, bytes % x", offset, address, a.Bytes())
		}
	}
}

func TestGuardsSurviveEveryFill(t *testing.T) {
	for _, fill := range []kerneltest.Fill{
		kerneltest.Pattern(0), kerneltest.RandomBits(), kerneltest.Uniform(-1, 1), kerneltest.Normal(0, 1),
		kerneltest.Edges(), kerneltest.EveryCode(),
	} {
		for _, f := range narrow.Formats() {
			a := kerneltest.NewArray(kerneltest.Packed(f), kerneltest.Layout{Rows: 3, Cols: 5, Stride: 41})
			if err := kerneltest.Watch(func() { a.Fill(fill) }, a); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestEveryGuardByteIsWatched(t *testing.T) {
	const cols, stride = 3, 8
	a := kerneltest.NewArray(kerneltest.TypeOf[uint8](), kerneltest.Layout{Rows: 3, Cols: cols, Stride: stride})
	data := a.Bytes()
	for _, value := range []byte{0, 0xff} {
		for i := -256; i < len(data)+256; i++ {
			inRow := i >= 0 && i < len(data) && i%stride < cols
			if err := kerneltest.Watch(func() { *beside(data, i) = value }, a); (err == nil) != inRow {
				t.Fatalf("a write of %#x at %d: %v", value, i, err)
			}
		}
	}
}

func TestFences(t *testing.T) {
	for fence, want := range map[kerneltest.Fence]string{
		kerneltest.FenceBefore: `^read or wrote the unreadable page before row 0 of src, at offset -2\n`,
		kerneltest.FenceAfter:  `^read or wrote the unreadable page after row 1 of src, at offset \+0\n`,
	} {
		for _, cols := range []int{5, 3 << 20} {
			a := kerneltest.NewArray(kerneltest.TypeOf[uint16](), kerneltest.Layout{Name: "src", Rows: 2, Cols: cols, Fence: fence})
			src := kerneltest.Slice[uint16](a)
			if err := kerneltest.Watch(func() { sink = src[0] + src[len(src)-1] }, a); err != nil {
				t.Error(err)
			}
			mustMatch(t, fmt.Sprint(kerneltest.Watch(func() { sink = *beside(src, -1) + *beside(src, len(src)) }, a)), want)
			a.Close()
			a.Close()
		}
	}
}

func filled[T kerneltest.Element](n int, seed uint64, fill kerneltest.Fill) []T {
	a := kerneltest.NewArray(kerneltest.TypeOf[T](), kerneltest.Layout{Cols: n, Seed: seed})
	a.Fill(fill)
	return kerneltest.Slice[T](a)
}

func TestFills(t *testing.T) {
	if got := filled[uint8](7, 0, kerneltest.Pattern(1, 2, 3)); !slices.Equal(got, []uint8{1, 2, 3, 1, 2, 3, 1}) {
		t.Errorf("Pattern gave %v", got)
	}
	random := func(seed uint64) []uint64 { return filled[uint64](4, seed, kerneltest.RandomBits()) }
	if !slices.Equal(random(1), random(1)) || slices.Equal(random(1), random(2)) {
		t.Error("RandomBits does not follow the seed")
	}
	if got := filled[int8](5000, 1, kerneltest.Uniform(-3, 1000)); slices.Min(got) != -3 || slices.Max(got) != 127 {
		t.Errorf("Uniform(-3, 1000) gave int8 from %d to %d", slices.Min(got), slices.Max(got))
	}

	const n = 10_000
	var mean, square float64
	for _, x := range filled[float64](n, 1, kerneltest.Normal(5, 2)) {
		mean, square = mean+x/n, square+x*x/n
	}
	if deviation := math.Sqrt(square - mean*mean); math.Abs(mean-5) > 0.1 || math.Abs(deviation-2) > 0.1 {
		t.Errorf("Normal(5, 2) has mean %g and deviation %g", mean, deviation)
	}
}

func TestEdges(t *testing.T) {
	got := narrow.Cast[uint16](filled[narrow.F16](100, 1, kerneltest.Edges()))
	for _, code := range []uint16{0, 1, 0x03ff, 0x0400, 0x3bff, 0x3c00, 0x7bff, 0x7c00, 0x7c01, 0x7e00, 0x7fff} {
		if !slices.Contains(got, code) || !slices.Contains(got, code|0x8000) {
			t.Errorf("the edges of f16 lack a sign of %#04x", code)
		}
	}
	integers := slices.Compact(slices.Sorted(slices.Values(filled[int8](100, 1, kerneltest.Edges()))))
	if diff := cmp.Diff([]int8{-128, -127, -126, -1, 0, 1, 2, 127}, integers); diff != "" {
		t.Errorf("the edges of i8 (-want +got):\n%s", diff)
	}
}

func TestMisusePanicsWithAReason(t *testing.T) {
	f32 := kerneltest.TypeOf[float32]()
	layout := func(l kerneltest.Layout) func() { return func() { kerneltest.NewArray(f32, l) } }
	odd := kerneltest.NewArray(kerneltest.Packed(format(t, "f32")), kerneltest.Layout{Cols: 2, Offset: 1})
	widen := func([]uint16, []uint8) {}
	check := func(change func(*kerneltest.Kernel)) func() {
		return func() { kerneltest.Check(t, with(kerneltest.Unary(widen, widen), change)) }
	}
	for want, misuse := range map[string]func(){
		"invalid layout":        layout(kerneltest.Layout{Cols: -1}),
		"too large":             layout(kerneltest.Layout{Rows: math.MaxInt / 2, Cols: 4}),
		"cannot hold a row":     layout(kerneltest.Layout{Cols: 4, Stride: 8}),
		"multiples of 4":        layout(kerneltest.Layout{Cols: 4, Offset: 2}),
		"an Offset and a Fence": layout(kerneltest.Layout{Offset: 4, Fence: kerneltest.FenceAfter}),
		"needs a Type":          func() { kerneltest.NewArray(kerneltest.Type{}, kerneltest.Layout{}) },
		"cannot be seen":        func() { kerneltest.Slice[float32](odd) },
		"column 2 is outside":   func() { odd.At(0, 2) },
		"row 1 is outside":      func() { odd.At(1, 0) },
		"not packed":            func() { kerneltest.FromSlice([]narrow.E2M1{{}}).Row(0) },
		"Func and Reference":    func() { kerneltest.Check(t, kerneltest.Kernel{}) },
		"Abs:NaN":               func() { kerneltest.Compare(odd, odd, kerneltest.Tolerance{Abs: math.NaN()}) },
		"Steps:-1":              check(func(k *kerneltest.Kernel) { k.Tolerance.Steps = -1 }),
		"not be negative":       check(func(k *kerneltest.Kernel) { k.Lengths = []int{-1} }),
		"Align of out is 24":    check(func(k *kerneltest.Kernel) { k.Out.Align = 24 }),
		"InPlace needs":         check(func(k *kerneltest.Kernel) { k.InPlace = true }),
	} {
		mustMatch(t, fmt.Sprint(kerneltest.Watch(misuse)), "^panicked: kerneltest: .*"+want)
	}
}
