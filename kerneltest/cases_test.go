package kerneltest_test

import (
	"fmt"
	"math"
	"runtime"
	"testing"
	"unsafe"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/kerneltest"
)

// Each kernel is wrong for one value, and only outside its main loop. No seed may let that through.
func TestEveryPathMeetsEveryEdge(t *testing.T) {
	for name, onPath := range map[string]func(i, n int) bool{
		"after the last four":   func(i, n int) bool { return i >= n&^3 },
		"a last step of eight":  func(i, n int) bool { return n > 64 && i >= n&^15 && i < n&^7 },
		"a path for short rows": func(_, n int) bool { return n < 4 },
	} {
		for _, edge := range []uint32{0x80000000, 0xff800000, 0x007fffff} {
			k := kerneltest.Unary(func(dst, src []float32) {
				for i, x := range src {
					if dst[i] = x; onPath(i, len(src)) && math.Float32bits(x) == edge {
						dst[i] = 1
					}
				}
			}, func(dst, src []float32) { copy(dst, src) })
			for k.Seed = 1; k.Seed <= 3; k.Seed++ {
				t.Run(name, func(t *testing.T) { mustMatch(t, record(t, k).failure, fmt.Sprintf(`want \S+ \(0x%08x\)`, edge)) })
			}
		}
	}
}

func TestATailMeetsEveryCodeOfANarrowInput(t *testing.T) {
	seen := map[uint8]bool{}
	k := kerneltest.Binary(func(dst, a, b []uint8) {
		if add(dst, a, b); len(b) == 96 {
			seen[b[95]] = true
		}
	}, add)
	k.Multiple, k.Lengths = 32, []int{32}
	if kerneltest.Check(t, k); len(seen) != 256 {
		t.Errorf("the last of three blocks ended in %d different codes, want 256", len(seen))
	}
}

// The transpose of rows of length zero has no rows.
func TestAShapeMayHaveNoRows(t *testing.T) {
	transpose := func(out *kerneltest.Array, in []*kerneltest.Array) {
		for row := range in[0].Rows() {
			for col := range in[0].Cols() {
				out.SetBits(col, row, in[0].Bits(row, col))
			}
		}
	}
	u8 := kerneltest.TypeOf[uint8]()
	kerneltest.Check(t, kerneltest.Kernel{
		Func: transpose, Reference: transpose, Rows: []int{3}, Lengths: []int{0, 1, 5},
		Out: kerneltest.Operand{Type: u8, Shape: func(rows, cols int) (int, int) { return cols, rows }},
		In:  []kerneltest.Operand{{Type: u8}},
	})
}

func TestAlign(t *testing.T) {
	offsets := map[[2]uintptr]bool{}
	k := copyRows(func([]byte, int, int, int) {})
	k.Func = func(out *kerneltest.Array, in []*kerneltest.Array) {
		for row := range out.Rows() {
			offset := func(a *kerneltest.Array) uintptr { return uintptr(unsafe.Pointer(&a.Bytes()[row*a.Stride()])) % 64 }
			offsets[[2]uintptr{offset(out), offset(in[0])}] = true
		}
		k.Reference(out, in)
	}
	k.Out.Align, k.In[0].Align, k.InPlace, k.Seed = 16, 32, true, 1
	kerneltest.Check(t, k)
	for pair := range offsets {
		if pair[0]%16 != 0 || pair[1]%32 != 0 {
			t.Errorf("rows started at 64n+%d and 64n+%d", pair[0], pair[1])
		}
	}
	if len(offsets) != 4*2 {
		t.Errorf("tried the offsets %v, want all 8 pairs", offsets)
	}

	past := negateAnd(func(_, src []narrow.F16) { sink = beside(src, (len(src)+15)&^15).Bits })
	past.In[0].Align, past.Lengths = 32, []int{5}
	mustMatch(t, record(t, past).failure, `unreadable page after row 0 of in\[0\], at offset \+22\n`)
}

// An address outside the 48 or 57 bits in use raises the same fault as a misaligned MOVAPS.
func TestAFaultWithNoAddress(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the fault is particular to amd64")
	}
	err := kerneltest.Watch(func() { sink = *beside([]uint16{1}, math.MaxInt/4) })
	mustMatch(t, fmt.Sprint(err), `^faulted with no address.*Operand.Align`)
}
