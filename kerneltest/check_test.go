package kerneltest_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/kerneltest"
	"github.com/narrowfloat/narrow/kerneltest/internal/fpcontrol"
)

// recorder keeps what Check says, in place of failing.
type recorder struct {
	testing.TB
	failure, log string
}

func (r *recorder) Errorf(format string, args ...any) { r.failure += fmt.Sprintf(format, args...) }
func (r *recorder) Log(args ...any)                   { r.log += fmt.Sprint(args...) }

func record(t *testing.T, k kerneltest.Kernel) *recorder {
	t.Helper()
	t.Setenv("KERNELTEST_SEED", "")
	r := &recorder{TB: t}
	kerneltest.Check(r, k)
	return r
}

func mustMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
}

func format(t testing.TB, name string) narrow.Format {
	t.Helper()
	f, err := narrow.ParseFormat(name)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// beside returns element i of a slice, in or out of its bounds.
func beside[T any](s []T, i int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(s)), i*int(unsafe.Sizeof(s[0]))))
}

func negate(dst, src []narrow.F16) {
	for i, x := range src {
		dst[i].Bits = x.Bits ^ 0x8000
	}
}

// negateAnd is a kernel that is right until flaw has run.
func negateAnd(flaw func(dst, src []narrow.F16)) kerneltest.Kernel {
	return kerneltest.Unary(func(dst, src []narrow.F16) { negate(dst, src); flaw(dst, src) }, negate)
}

// negateBut is a kernel that gives one code in place of another.
func negateBut(right, wrong uint16) kerneltest.Kernel {
	return negateAnd(func(dst, _ []narrow.F16) {
		for i := range dst {
			if dst[i].Bits == right {
				dst[i].Bits = wrong
			}
		}
	})
}

// copyRows copies a matrix of bytes, and calls flaw with the memory from each row onwards.
func copyRows(flaw func(dst []byte, row, cols, stride int)) kerneltest.Kernel {
	with := func(flaw func([]byte, int, int, int)) func(*kerneltest.Array, []*kerneltest.Array) {
		return func(out *kerneltest.Array, in []*kerneltest.Array) {
			for row := range out.Rows() {
				dst := out.Bytes()[row*out.Stride():]
				copy(dst[:out.Cols()], in[0].Bytes()[row*in[0].Stride():])
				flaw(dst, row, out.Cols(), out.Stride())
			}
		}
	}
	bytes := kerneltest.Operand{Type: kerneltest.TypeOf[uint8]()}
	return kerneltest.Kernel{
		Func: with(flaw), Reference: with(func([]byte, int, int, int) {}),
		Out: bytes, In: []kerneltest.Operand{bytes}, Rows: []int{3}, Lengths: []int{8, 9, 10, 11, 12, 13, 14, 15},
	}
}

func transcode(dst, src narrow.Array) {
	for i := range src.Len() {
		code, _ := dst.Format().Encode(src.At(i), narrow.Mode{})
		dst.SetBits(i, code)
	}
}

func sum(start int) func(*kerneltest.Array, []*kerneltest.Array) {
	return func(out *kerneltest.Array, in []*kerneltest.Array) {
		total := 0.0
		for i := min(start, in[0].Cols()/100); i < in[0].Cols(); i++ {
			total += in[0].At(0, i)
		}
		copy(kerneltest.Slice[float64](out), []float64{total, -total, float64(in[0].Cols())})
	}
}

func reduction(t testing.TB, start int) kerneltest.Kernel {
	return kerneltest.Kernel{
		Func: sum(start), Reference: sum(0),
		Out: kerneltest.Operand{Type: kerneltest.TypeOf[float64](), Shape: kerneltest.Fixed(3)},
		In:  []kerneltest.Operand{{Type: kerneltest.Packed(format(t, "e5m2"))}},
	}
}

func with(k kerneltest.Kernel, change func(*kerneltest.Kernel)) kerneltest.Kernel {
	change(&k)
	return k
}

func tolerating(k kerneltest.Kernel, t kerneltest.Tolerance) kerneltest.Kernel {
	k.Tolerance = t
	return k
}

var sink uint16

func TestWrongKernelsAreCaughtAndDescribed(t *testing.T) {
	f32, e2m1, tf32 := format(t, "f32"), format(t, "e2m1"), format(t, "tf32")
	type halves = []narrow.F16
	for _, test := range []struct {
		name   string
		kernel kerneltest.Kernel
		want   []string
	}{
		{"write one past a row", copyRows(func(dst []byte, row, cols, stride int) {
			if row == 1 && stride > cols {
				dst[cols] = 0xff
			}
		}), []string{`^3 rows of \d+, .* with stride \d+`, `wrote 1 byte after row 1 of out, at offset \+0: ff\n`}},
		{"write just before a row", copyRows(func(dst []byte, row, cols, stride int) {
			if row == 2 && stride > cols+4 {
				*beside(dst, -1), *beside(dst, -2) = 0, 0xff
			}
		}), []string{`wrote 2 bytes before row 2 of out, at offsets -2 to -1: ff 00\n`}},
		{"write into the row before", copyRows(func(dst []byte, row, _, stride int) {
			if row == 2 {
				*beside(dst, 5-stride) ^= 1
			}
		}), []string{`wrong values: 1 of 24\n  \[1\]\[5\]: got`}},
		{"write into the row before the first", copyRows(func(dst []byte, row, cols, stride int) {
			if row == 0 {
				clear(unsafe.Slice(beside(dst, -stride), cols))
			}
		}), []string{`wrote 8 bytes before row 0 of out, at offsets -\d+ to -\d+`}},
		{"write of zero", negateAnd(func(dst, _ halves) {
			if len(dst)%16 == 7 {
				beside(dst, len(dst)).Bits = 0
			}
		}), []string{`^length 7, `, `wrote 2 bytes after row 0 of out, at offsets \+0 to \+1: 00 00\n`}},
		{"write far away", negateAnd(func(dst, _ halves) { beside(dst, 20_000).Bits = 1 }),
			[]string{`unreadable page after row 0 of out, at offset \+40000\n`}},
		{"copy of one guard over another", kerneltest.Unary(
			func(dst, src []uint8) { copy(unsafe.Slice(beside(dst, 0), 16), unsafe.Slice(beside(src, 0), 16)) },
			func(dst, src []uint8) { copy(dst, src) },
		), []string{`^length 0, `, `wrote 1\d bytes after row 0 of out`}},
		{"read past the end", negateAnd(func(_, src halves) { sink = beside(src, len(src)).Bits }),
			[]string{`read or wrote the unreadable page after row 0 of in\[0\], at offset \+0\n  in .*check_test.go:\d+`}},
		{"read before the start", negateAnd(func(_, src halves) { sink = beside(src, -1).Bits }),
			[]string{`unreadable page before row 0 of in\[0\], at offset -2\n`}},
		{"read past the end in assembly", with(negateAnd(func(_, src halves) {
			sha256.Sum256(unsafe.Slice((*byte)(unsafe.Pointer(&src[0])), 2*len(src)+64))
		}), func(k *kerneltest.Kernel) { k.Lengths = []int{64} }),
			[]string{`unreadable page after row 0 of in\[0\]`, `in crypto/.*sha256\.block`}},
		{"unwritten tail", with(kerneltest.Unary(func(dst, src halves) { negate(dst, src[:len(src)&^7]) }, negate),
			func(k *kerneltest.Kernel) { k.Lengths = []int{8, 16, 21} }),
			[]string{`^length 21, `, `never wrote 5 elements, from out\[16\] to out\[20\]\n`}},
		{"unwritten half of a byte", kerneltest.Transcoder(e2m1, f32, func(dst, src narrow.Array) {
			transcode(dst, src.Slice(0, src.Len()&^1))
		}, transcode), []string{`^length 1, `, `never wrote out\[0\]\n`}},
		{"one step", negateBut(0x5432, 0x5433), []string{
			`got 67.1875 \(0x5433\), want 67.125 \(0x5432\): off by 1 step; in\[0\] = -67.125 \(0xd432\)`,
			`worst: 1 step at \[\d+\]; absolute 0.0625 at \[\d+\]; relative 0.000931 at`,
		}},
		{"two steps where one is allowed", tolerating(negateBut(0x0001, 0x8001), kerneltest.Tolerance{Steps: 1}),
			[]string{`got -5.9604645e-08 \(0x8001\), want 5.9604645e-08 \(0x0001\): off by 2 steps`}},
		{"lost sign of zero", negateBut(0x8000, 0), []string{`got 0 \(0x0000\), want -0 \(0x8000\): wrong sign of zero`}},
		{"flushed subnormal", negateBut(0x03ff, 0), []string{`want 6.097555e-05 \(0x03ff\): subnormal flushed to zero`}},
		{"NaN by bits", tolerating(negateBut(0x7e01, 0x7e00), kerneltest.Tolerance{NaNBits: true}),
			[]string{`got NaN \(0x7e00\), want NaN \(0x7e01\): NaN with other bits`}},
		{"changed input", negateAnd(func(_, src halves) {
			if len(src) > 3 {
				src[3].Bits = 0x7c00
			}
		}), []string{`^length 4, `, `changed 1 element of the input in\[0\], first \[3\] from .* to \+Inf \(0x7c00\)`}},
		{"one alignment", negateAnd(func(dst, _ halves) {
			if len(dst) > 0 && uintptr(unsafe.Pointer(&dst[0]))%64 == 6 {
				dst[0].Bits ^= 1
			}
		}), []string{`out at 64n\+6,`}},
		{"in place", with(kerneltest.Unary(func(dst, src halves) { clear(dst); negate(dst, src) }, negate),
			func(k *kerneltest.Kernel) { k.InPlace = true }), []string{`^length 1, ordinary values, in place on in\[0\]`}},
		{"panic", negateAnd(func(dst, _ halves) { _ = dst[0] }), []string{`^length 0, `, `panicked: .*index out of range`}},
		{"wrong reference", kerneltest.Unary(negate, func(dst, _ halves) { beside(dst, -1).Bits = 0 }),
			[]string{`the reference:\nwrote 2 bytes before row 0 of out`}},
		{"reduction", reduction(t, 1), []string{`^length 100, `, `wrong values: 2 of 3`}},
		{"spare half of an FP4 byte", kerneltest.Transcoder(e2m1, f32, func(dst, src narrow.Array) {
			clear(dst.Bytes())
			transcode(dst, src)
		}, transcode), []string{`byte \d+ of row 0 of out is .* belong to no element`}},
		{"low bits of a tf32", kerneltest.Transcoder(tf32, f32, func(dst, src narrow.Array) {
			if transcode(dst, src); dst.Len() > 0 {
				dst.Bytes()[0] = 1
			}
		}, transcode), []string{`byte 0 of row 0 of out is 0x01, want 0x00: the bits 0x01 belong to no element`}},
		{"ties away from zero", kerneltest.Unary(func(dst []narrow.BF16, src []float64) {
			narrow.Convert(dst, src, narrow.Mode{Rounding: narrow.ToNearestAway})
		}, func(dst []narrow.BF16, src []float64) { narrow.Convert(dst, src, narrow.Mode{}) }),
			[]string{`awkward values`, `off by 1 step`}},
		{"one pair of codes", kerneltest.Binary(func(dst, a, b []uint8) {
			for i := range dst {
				if dst[i] = a[i] + b[i]; a[i] == 201 && b[i] == 173 {
					dst[i]++
				}
			}
		}, add), []string{`in\[0\] = 201 \(0xc9\); in\[1\] = 173 \(0xad\)`}},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.kernel.Seed = 7
			mustMatch(t, record(t, test.kernel).failure, append(test.want, `\nreplay with KERNELTEST_SEED=7$`)...)
		})
	}
}

func add(dst, a, b []uint8) {
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

func TestAChangedControlRegisterIsCaughtAndRestored(t *testing.T) {
	flushToZero := map[string]uint64{"amd64": 1 << 15, "arm64": 1 << 24}[runtime.GOARCH]
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := fpcontrol.Get()
	fpcontrol.Set(before | flushToZero)
	changed := fpcontrol.Get()
	fpcontrol.Set(before)
	if changed == before {
		t.Skip("this build cannot reach the register")
	}

	r := record(t, negateAnd(func(_, _ []narrow.F16) { fpcontrol.Set(changed) }))
	mustMatch(t, r.failure, fmt.Sprintf(`changed the floating-point control register from %#x to %#x`, before, changed))
	if after := fpcontrol.Get(); after != before {
		t.Errorf("the register is %#x, want %#x", after, before)
	}
}

func TestRightKernelsPass(t *testing.T) {
	inPlace := func(k *kerneltest.Kernel) { k.InPlace = true }
	accumulate := func(dst, src []uint8) { add(dst, dst, src) }
	for name, k := range map[string]kerneltest.Kernel{
		"in place":   with(kerneltest.Unary(negate, negate), inPlace),
		"two inputs": with(kerneltest.Binary(add, add), inPlace),
		"rows":       with(copyRows(func([]byte, int, int, int) {}), inPlace),
		"reduction":  reduction(t, 0),
		"reads its output": with(kerneltest.Unary(accumulate, accumulate), func(k *kerneltest.Kernel) {
			k.Out.Fill, k.InPlace = kerneltest.RandomBits(), true
		}),
		"one step":       tolerating(negateBut(0x5432, 0x5433), kerneltest.Tolerance{Steps: 1}),
		"NaN as a class": negateBut(0x7e01, 0xfe00),
	} {
		t.Run(name, func(t *testing.T) { kerneltest.Check(t, k) })
	}
}

func TestEveryPairOfFormatsPasses(t *testing.T) {
	for _, dst := range narrow.Formats() {
		for _, src := range narrow.Formats() {
			k := kerneltest.Transcoder(dst, src, transcode, transcode)
			k.Lengths, k.Quick, k.InPlace = []int{0, 1, 2, 3, 67}, true, dst.StorageWidth() == src.StorageWidth()
			kerneltest.Check(t, k)
		}
	}
}

func TestAllowancesAreCounted(t *testing.T) {
	for want, k := range map[string]kerneltest.Kernel{
		`^allowed: sign of zero ×\d+$`:        tolerating(negateBut(0x8000, 0), kerneltest.Tolerance{SignedZero: true}),
		`^allowed: flushed subnormal ×\d+$`:   tolerating(negateBut(0x03ff, 0), kerneltest.Tolerance{Flush: true}),
		`^allowed: NaN with other bits ×\d+$`: negateBut(0x7e01, 0x7e00),
	} {
		r := record(t, k)
		mustMatch(t, r.failure, `^$`)
		mustMatch(t, r.log, want)
	}
}

func TestTheSeedReplaysAFailure(t *testing.T) {
	k := negateAnd(func(dst, _ []narrow.F16) {
		if len(dst) > 40 {
			dst[dst[0].Bits%40].Bits++
		}
	})
	first, other := record(t, k).failure, record(t, k).failure
	if first == other {
		t.Errorf("two checks without a seed both gave:\n%s", first)
	}
	t.Setenv("KERNELTEST_SEED", regexp.MustCompile(`\d+$`).FindString(first))
	again := &recorder{TB: t}
	kerneltest.Check(again, k)
	if again.failure != first {
		t.Errorf("the replay gave:\n%s\nwant:\n%s", again.failure, first)
	}
}

func TestWhatCheckCovers(t *testing.T) {
	lengths, offsets, codes := map[int]bool{}, map[uintptr]bool{}, map[uint64]bool{}
	k := kerneltest.Transcoder(format(t, "e3m2"), format(t, "bf16"), func(dst, src narrow.Array) {
		lengths[src.Len()] = true
		offsets[uintptr(unsafe.Pointer(unsafe.SliceData(src.Bytes())))%64] = true
		for i := range src.Len() {
			codes[src.Bits(i)] = true
		}
		transcode(dst, src)
	}, transcode)
	k.Lengths, k.Seed = kerneltest.Lengths(777), 1
	mustMatch(t, record(t, k).failure, `^$`)
	for _, n := range []int{0, 1, 63, 64, 65, 128, 129, 130, 777} {
		if !lengths[n] {
			t.Errorf("length %d was never tried", n)
		}
	}
	if len(offsets) < 60 || len(codes) != 1<<16 {
		t.Errorf("tried %d offsets and %d codes, want at least 60 and all 65536", len(offsets), len(codes))
	}
}

func TestShapesFillsAndMultiples(t *testing.T) {
	const block = 32
	f32 := kerneltest.TypeOf[float32]()
	scaleRoots := func(out *kerneltest.Array, in []*kerneltest.Array) {
		dst, src, scales := kerneltest.Slice[float32](out), kerneltest.Slice[float32](in[0]), kerneltest.Slice[float32](in[1])
		if len(src) != block*len(scales) || slices.ContainsFunc(src, func(x float32) bool { return !(x >= 1 && x <= 2) }) {
			t.Errorf("got %d scales for %v", len(scales), src)
		}
		for i, x := range src {
			dst[i] = float32(math.Sqrt(float64(x))) * scales[i/block]
		}
	}
	kerneltest.Check(t, kerneltest.Kernel{
		Func: scaleRoots, Reference: scaleRoots, Multiple: block, InPlace: true,
		Out: kerneltest.Operand{Type: f32},
		In: []kerneltest.Operand{
			{Type: f32, Fill: kerneltest.Uniform(1, 2)},
			{Type: f32, Shape: func(rows, cols int) (int, int) { return rows, cols / block }},
		},
	})
}

// BenchmarkCheck measures the harness alone, with a kernel that costs next to nothing.
func BenchmarkCheck(b *testing.B) {
	for _, name := range []string{"e2m1", "e4m3fn", "bf16", "f32"} {
		f := format(b, name)
		move := func(dst, src narrow.Array) { copy(dst.Bytes(), src.Bytes()) }
		for _, quick := range []bool{false, true} {
			k := kerneltest.Transcoder(f, f, move, move)
			k.Quick = quick
			b.Run(fmt.Sprintf("%s/quick=%t", name, quick), func(b *testing.B) {
				for b.Loop() {
					kerneltest.Check(b, k)
				}
			})
		}
	}
}

func TestTheExamplesOfCheckPass(test *testing.T) {
	t = test
	ExampleCheck()
	ExampleKernel()
}
