package simd_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/kerneltest"
)

// laneByDefinition works in wider types, and shares no code with the kernels.
func laneByDefinition(op simd.LaneOp, a, b, c uint32) uint32 {
	sa, sb := int64(int32(a)), int64(int32(b))
	x, y, z := float64(math.Float32frombits(a)), float64(math.Float32frombits(b)), float64(math.Float32frombits(c))
	pick := func(when bool, then, otherwise float64) float64 {
		return map[bool]float64{true: then, false: otherwise}[when]
	}
	truth := map[bool]uint32{true: math.MaxUint32}
	var f float64
	switch op {
	case simd.LaneAdd, simd.LaneSub, simd.LaneMul, simd.LaneAnd, simd.LaneOr, simd.LaneXor, simd.LaneShl, simd.LaneShr, simd.LaneSar:
		return uint32([]int64{sa + sb, sa - sb, sa * sb, sa & sb, sa | sb, sa ^ sb, sa << (b % 32), int64(a) >> (b % 32), sa >> (b % 32)}[op-simd.LaneAdd])
	case simd.LaneMinU, simd.LaneMaxU, simd.LaneMinS, simd.LaneMaxS:
		return []uint32{min(a, b), max(a, b), uint32(min(sa, sb)), uint32(max(sa, sb))}[op-simd.LaneMinU]
	case simd.LaneEq, simd.LaneLessU, simd.LaneLessS:
		return truth[[]bool{a == b, a < b, sa < sb}[op-simd.LaneEq]]
	case simd.LaneSelect:
		return c ^ a&(b^c)
	case simd.LaneScale:
		return min(a, b) * c
	case simd.LaneAddSat:
		return uint32(min(int64(a)+int64(b), math.MaxUint32))
	case simd.LaneDivU, simd.LaneRemU, simd.LaneDivS, simd.LaneRemS:
		if b == 0 {
			return math.MaxUint32
		}
		return []uint32{a / b, a % b, uint32(sa / sb), uint32(sa % sb)}[op-simd.LaneDivU]
	case simd.LaneFEq, simd.LaneFLess, simd.LaneFLessEq:
		return truth[[]bool{x == y, x < y, x <= y}[op-simd.LaneFEq]]
	case simd.LaneIntOfFloat:
		return uint32(int64(pick(x != x, 0, pick(x >= 1<<31, 1<<31-1, pick(x < -1<<31, -1<<31, x)))))
	case simd.LaneUintOfFloat:
		return uint32(int64(pick(x >= 1<<32, 1<<32-1, pick(x > 0, x, 0))))
	case simd.LaneHalfOfFloat:
		return uint32(narrow.From[narrow.F16](math.Copysign(x, float64(sa))).Bits)
	case simd.LaneFloatOfHalf:
		var single [1]float32
		narrow.Convert(single[:], []narrow.F16{{Bits: uint16(a)}}, narrow.Mode{})
		return math.Float32bits(single[0])
	case simd.LaneFMA:
		if f = math.FMA(x, y, z); f != 0 && f-f == 0 {
			sum := new(big.Float).SetPrec(600).Add(big.NewFloat(x*y), big.NewFloat(z))
			single, _ := sum.Float32()
			f = float64(single)
		}
	default:
		f = map[simd.LaneOp]float64{
			simd.LaneFAdd: x + y, simd.LaneFSub: x - y, simd.LaneFMul: x * y, simd.LaneFDiv: x / y, simd.LaneFSqrt: math.Sqrt(x),
			simd.LaneFMin: pick(y < x || x != x, y, x), simd.LaneFMax: pick(y > x || x != x, y, x),
			simd.LaneFloor: math.Floor(x), simd.LaneCeil: math.Ceil(x), simd.LaneTrunc: math.Trunc(x), simd.LaneRoundEven: math.RoundToEven(x),
			simd.LaneFloatOfInt: float64(sa), simd.LaneFloatOfUint: float64(a),
		}[op]
	}
	if f != f {
		return simd.LaneNaN
	}
	return uint32(narrow.Bits(narrow.From[float32](f)))
}

var laneEdges = []uint32{
	0, 1, 31, 32, 0x7c00, 0x7d01, 0xfe55, 0x007fffff, 0x00800000, 0x01000001, 0x33000000, 0x33800000, 0x3f000000, 0x3f800000, 0x3f800001,
	0x3f801000, 0x3fc00000, 0x40200000, 0x477ff000, 0x4effffff, 0x4f000000, 0x4f7fffff, 0x4f800000, 0x7f7fffff, 0x7f800000, 0x7f812345, 0x7fffffff,
}

// laneOperand gives edge values with either sign, and now and then any word.
func laneOperand(r *rand.Rand, lanes []uint32) {
	for i := range lanes {
		if lanes[i] = r.Uint32(); r.IntN(3) > 0 {
			lanes[i] = lanes[i]&(1<<31) | laneEdges[r.IntN(len(laneEdges))]
		}
	}
}

// guardedLanes returns lanes that end at an unreadable page.
func guardedLanes(t *testing.T, n int) []uint32 {
	a := kerneltest.NewArray(kerneltest.TypeOf[uint32](), kerneltest.Layout{Cols: n, Fence: kerneltest.FenceAfter})
	t.Cleanup(a.Close)
	return kerneltest.Slice[uint32](a)
}

func TestLanes(t *testing.T) {
	for _, tier := range simd.Available() {
		for op := range simd.LaneOps {
			name := fmt.Sprintf("%v/operation %d", tier, op)
			if op == simd.LaneHalfOfFloat { // named so that an emulator that rounds it wrongly can skip it
				name = tier.String() + "/f32 to f16"
			}
			t.Run(name, func(t *testing.T) { checkLaneOp(t, tier, op) })
		}
	}
}

func checkLaneOp(t *testing.T, tier simd.Tier, op simd.LaneOp) {
	r := rand.New(rand.NewPCG(uint64(op), 0))
	for repeated := range 8 { // a bit for each operand that is one block
		n := []int{512, 16, 32, 48}[repeated%4]
		var in [3][]uint32
		for i := range in {
			in[i] = guardedLanes(t, []int{n, simd.LaneBlock}[repeated>>i&1])
			laneOperand(r, in[i])
		}
		dst := guardedLanes(t, n)
		tier.Lanes(op, dst, in[0], in[1], in[2])
		for i, got := range dst {
			a, b, c := in[0][i%len(in[0])], in[1][i%len(in[1])], in[2][i%len(in[2])]
			if want := laneByDefinition(op, a, b, c); got != want {
				t.Fatalf("%#x, %#x and %#x give %#x, want %#x", a, b, c, got, want)
			}
		}
	}
}

// The product is just under half a unit of the addend, by less than a float64 sum can hold.
func TestLaneFMARoundsOnce(t *testing.T) {
	a, b, c := math.Float32bits(1+0x1p-23), math.Float32bits(1-0x1p-23), math.Float32bits(0x1p24+2)
	if got := simd.LaneFMA.Apply(a, b, c); got != c {
		t.Errorf("got %#x, want %#x", got, c)
	}
}

func checkLanes(t *testing.T, name string, k kerneltest.Kernel) {
	k.Lengths, k.Multiple, k.Quick, k.Seed = []int{64, 128, 448}, 64, true, 1
	check(t, name, k)
}

func TestLaneMasks(t *testing.T) {
	for _, tier := range simd.Available() {
		bits := kerneltest.Unary(tier.LaneBits, func(dst []uint64, lanes []uint32) {
			clear(dst)
			for i, x := range lanes {
				dst[i/64] |= uint64(x>>31) << (i % 64)
			}
		})
		bits.Out.Shape = func(rows, cols int) (int, int) { return rows, cols / 64 }
		checkLanes(t, tier.String()+"/bits", bits)

		for _, repeat := range []bool{false, true} {
			source := func(src []uint32) []uint32 { return src[:map[bool]int{false: len(src), true: simd.LaneBlock}[repeat]] }
			blend := kerneltest.Binary(func(dst, src []uint32, mask []uint64) {
				copy(dst, narrow.Cast[uint32](mask))
				tier.Blend(dst, source(src), mask[:len(dst)/64])
			}, func(dst, src []uint32, mask []uint64) {
				copy(dst, narrow.Cast[uint32](mask))
				for i := range dst {
					if mask[i/64]>>(i%64)&1 == 1 {
						dst[i] = src[i%len(source(src))]
					}
				}
			})
			checkLanes(t, fmt.Sprintf("%v/blend, repeat %v", tier, repeat), blend)
		}
	}
}

func TestGather(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, spread := range []uint32{0, 1} { // with 1, some offsets are over the limit
			places := func(memory []byte, random []uint32) (bases, offsets []uint32, limit uint32) {
				limit = uint32(len(memory) - 4 - 8)
				for _, x := range random {
					bases, offsets = append(bases, x>>8%9), append(offsets, x%(limit+1)+spread*(x&0x80000001))
				}
				return bases, offsets, limit
			}
			k := kerneltest.Binary(func(dst []uint32, memory []byte, random []uint32) {
				bases, offsets, limit := places(memory, random)
				if !tier.Gather(dst, memory, bases, offsets, limit, 0xff00ffff) {
					dst[0]++
				}
			}, func(dst []uint32, memory []byte, random []uint32) {
				bases, offsets, limit := places(memory, random)
				for i := range dst {
					b := memory[bases[i]+min(offsets[i], limit):]
					dst[i] = uint32(b[0]) | uint32(b[1])<<8 | uint32(b[3])<<24
				}
				if slices.Max(offsets) > limit {
					dst[0]++
				}
			})
			checkLanes(t, fmt.Sprintf("%v/spread %d", tier, spread), k)
		}
	}
}

// The kernel reads places that lie close together through a window, whose every size and alignment this tries.
func TestGatherOfNeighbours(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	memory := narrow.Cast[byte](guardedLanes(t, 200))
	laneOperand(r, narrow.Cast[uint32](memory))
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			for range 300 {
				size, unit, span := 1<<r.IntN(3), uint32(1)<<r.IntN(3), uint32(1)<<r.IntN(9)
				limit, offsets, dst := uint32(len(memory)-4), make([]uint32, 16), make([]uint32, 16)
				start := r.Uint32N(limit)
				for i := range offsets {
					offsets[i] = min(start+uint32(min(i%8, 1))*r.Uint32N(span+2)/unit*unit, limit)
				}
				tier.Gather(dst, memory, make([]uint32, 16), offsets, limit, math.MaxUint32>>(32-8*size))
				for i, at := range offsets {
					if want := numberAt(memory[at:], size); dst[i] != want {
						t.Fatalf("lane %d of %d, of %d bytes, is %#x, want %#x", i, offsets, size, dst[i], want)
					}
				}
			}
		})
	}
}

func numberAt(memory []byte, size int) (x uint32) {
	for i, b := range memory[:size] {
		x |= uint32(b) << (8 * i)
	}
	return x
}

func TestRampAndStrided(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	memory := narrow.Cast[byte](guardedLanes(t, 200))
	laneOperand(r, narrow.Cast[uint32](memory))
	offsets, lanes := guardedLanes(t, 32), [][]uint32{guardedLanes(t, 32), guardedLanes(t, 32), guardedLanes(t, 32), guardedLanes(t, 32)}
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			for _, size := range []int{1, 2, 4} {
				for stride := 0; stride <= simd.MaxStride; stride += size {
					last := uint32(len(memory) - simd.StrideSlack - 15*stride)
					starts, dsts := []uint32{r.Uint32N(last), last}, lanes[:min(max(stride/size, 1), 1+r.IntN(6), 4)]
					tier.Ramp(offsets, starts, uint32(stride))
					tier.Strided(dsts, memory, starts, uint32(stride), size)
					for lane, offset := range offsets {
						at := int(starts[lane/16]) + lane%16*stride
						for i, dst := range dsts {
							if want := numberAt(memory[at+i*size:], size); dst[lane] != want || int(offset) != at {
								t.Fatalf("size %d, stride %d: number %d of lane %d is %#x at %d, want %#x at %d", size, stride, i, lane, dst[lane], offset, want, at)
							}
						}
					}
				}
			}
		})
	}
}

func TestScatter(t *testing.T) {
	values := []uint32{0x04030201, 0x08070605, 0x0c0b0a09}
	for _, c := range []struct {
		size           int
		bases, offsets []uint32
		stored         int
		want           string
	}{
		{1, nil, []uint32{4, 0, 4}, 3, "0500000009000000"},
		{2, []uint32{0, 2, 0}, []uint32{1, 4, 5}, 2, "0001020000000506"},
		{4, nil, []uint32{4, 1 << 31, 0}, 1, "0000000001020304"},
	} {
		memory := make([]byte, 8)
		if n := simd.Scatter(memory, c.bases, c.offsets, values, c.size, 4); n != c.stored || fmt.Sprintf("%x", memory) != c.want {
			t.Errorf("%+v stores %d, giving %x", c, n, memory)
		}
	}
}
