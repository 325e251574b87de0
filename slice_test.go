package narrow_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
)

func ramp(n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(i-n/2) / 333
	}
	return values
}

func TestConvertDoesNotAllocate(t *testing.T) {
	packed := narrow.NewArray(format("e2m3"), 100)
	if n := testing.AllocsPerRun(10, func() {
		var src [100]float32
		var half [100]narrow.F16
		var eighth [100]narrow.E4M3FN
		narrow.Convert(half[:], src[:], narrow.Mode{})
		narrow.Convert(eighth[:], half[:], narrow.Mode{Rounding: narrow.Stochastic})
		narrow.Pack(packed, eighth[:], narrow.Mode{})
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestEveryPairNarrowsInPlace(t *testing.T) {
	const n = 2*1024 + 68 // past the stretches that a conversion of several steps works in
	modes, turn := []narrow.Mode{{}, {Rounding: narrow.ToZero}, {Rounding: narrow.Stochastic}}, 0
	for _, from := range narrow.Formats() {
		for _, to := range narrow.Formats() {
			if to.StorageWidth() > from.StorageWidth() {
				continue
			}
			turn++
			m, src, want := modes[turn%len(modes)], narrow.NewArray(from, n), narrow.NewArray(to, n)
			narrow.Pack(src, ramp(n), narrow.Mode{})
			narrow.Transcode(want, src, m)
			got := narrow.ArrayOf(to, src.Bytes(), n)
			if narrow.Transcode(got, src, m); !bytes.Equal(got.Bytes(), want.Bytes()) {
				t.Errorf("%v to %v under %v differs in place", from, to, m.Rounding)
			}
		}
	}
}

func TestStochasticRounding(t *testing.T) {
	const n, share = 1 << 16, 0.3
	src := slices.Repeat([]float32{-1 - share*0.125}, n)
	round := func(m narrow.Mode, src []float32) []narrow.E4M3FN {
		m.Rounding = narrow.Stochastic
		dst := make([]narrow.E4M3FN, len(src))
		narrow.Convert(dst, src, m)
		return dst
	}
	first, second := round(narrow.Mode{Seed: 1}, src), round(narrow.Mode{Seed: 2}, src)
	var up, upTwice, upInBoth float64
	isUp := func(x narrow.E4M3FN) float64 { return (-1 - x.Float64()) / 0.125 }
	for i, x := range first {
		if isUp(x) != 0 && isUp(x) != 1 {
			t.Fatalf("%v is no neighbour of %v", x, src[i])
		}
		up += isUp(x)
		upTwice += isUp(x) * isUp(first[(i+1)%n])
		upInBoth += isUp(x) * isUp(second[i])
	}
	// Five standard deviations are under 0.01.
	if math.Abs(up/n-share) > 0.01 || math.Abs(upTwice/n-share*share) > 0.01 || math.Abs(upInBoth/n-share*share) > 0.01 {
		t.Errorf("%.3f went up, %.3f with their neighbour, %.3f under both seeds", up/n, upTwice/n, upInBoth/n)
	}
	if !slices.Equal(round(narrow.Mode{Seed: 1, Index: 777}, src[777:]), first[777:]) {
		t.Error("a piece with its offset as Index differs from the whole")
	}
	if x, _ := narrow.Round[narrow.E4M3FN](float64(src[5]), narrow.Mode{Rounding: narrow.Stochastic, Seed: 1, Index: 5}); x != first[5] {
		t.Error("Round differs from Convert")
	}
}

func TestCastSharesMemory(t *testing.T) {
	words := []uint32{0x40003c00, 0xc2000000}
	halves := narrow.Cast[narrow.F16](words)
	halves[2] = narrow.From[narrow.F16](0.5)
	if fmt.Sprint(halves) != "[1 2 0.5 -3]" || words[1] != 0xc2003800 || len(narrow.Cast[float64]([]byte{})) != 0 {
		t.Errorf("%v, %#x", halves, words)
	}
}

func TestPackedLayout(t *testing.T) {
	for name, c := range map[string]struct {
		values []float64
		want   []byte
	}{
		"e2m1": {[]float64{0, 0.5, 1, 1.5, 2, 3, 4, -6, 0.5}, []byte{0x10, 0x32, 0x54, 0xf6, 0xf1}},
		"e2m3": {[]float64{0.125, 1, -0.25, 7.5, 0.375}, []byte{0x01, 0x22, 0x7e, 0xc3}},
		"tf32": {[]float64{1 + 0x1p-10}, []byte{0, 0x20, 0x80, 0x3f}},
	} {
		// Spare bits start as ones, and must stay so.
		a := narrow.ArrayOf(format(name), bytes.Repeat([]byte{0xff}, 9), len(c.values))
		narrow.Pack(a, c.values, narrow.Mode{})
		back := make([]float64, a.Len())
		narrow.Unpack(back, a, narrow.Mode{})
		if !bytes.Equal(a.Bytes(), c.want) || !slices.Equal(back, c.values) {
			t.Errorf("%s: packed % x, want % x; unpacked %v", name, a.Bytes(), c.want, back)
		}
		if last := a.Len() - 1; a.Slice(last, a.Len()).At(0) != c.values[last] {
			t.Errorf("%s: the last element of a slice is wrong", name)
		}
	}
}

func TestMisusePanics(t *testing.T) {
	fp4 := narrow.NewArray(format("e2m1"), 5)
	for want, misuse := range map[string]func(){
		"holds 1 elements":      func() { narrow.Convert(make([]narrow.F16, 1, 9), ramp(2), narrow.Mode{}) },
		"holds 5 elements":      func() { narrow.Pack(fp4, ramp(6), narrow.Mode{}) },
		"cannot cast 3 bytes":   func() { narrow.Cast[narrow.F16](make([]byte, 3)) },
		"not a multiple of 4":   func() { narrow.Cast[float32](narrow.Cast[byte](ramp(2))[1:5]) },
		"index 5":               func() { fp4.Bits(5) },
		"does not start a byte": func() { fp4.Slice(1, 3) },
		"cannot hold 3":         func() { narrow.ArrayOf(format("f16"), make([]byte, 5), 3) },
		"cannot hold -1":        func() { narrow.NewArray(format("f16"), -1) },
		"unknown rounding":      func() { narrow.Pack(fp4, ramp(1), narrow.Mode{Rounding: 99}) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("panic is %q, want %q", got, want)
				}
			}()
			misuse()
		}()
	}
}
