package simd

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// LaneBlock is the number of lanes that a lane kernel handles at a time.
// An operand of just this length is repeated, which is how a value that all lanes share is passed.
const LaneBlock = 16

// A LaneOp is an operation on 32-bit lanes a, b and c. Truth is all ones.
type LaneOp uint8

// The lane operations. A float32 result that is NaN is [LaneNaN], since CPUs differ on its sign and payload.
const (
	LaneAdd LaneOp = iota
	LaneSub
	LaneMul
	LaneAnd
	LaneOr
	LaneXor
	LaneShl // shifts take b modulo 32
	LaneShr
	LaneSar
	LaneMinU
	LaneMaxU
	LaneMinS
	LaneMaxS
	LaneEq
	LaneLessU
	LaneLessS
	LaneSelect // the bits of b where a has ones, and of c elsewhere
	LaneScale  // min(a, b) * c
	LaneAddSat // unsigned
	LaneDivU   // a quotient or remainder by zero is all ones
	LaneRemU
	LaneDivS
	LaneRemS

	LaneFAdd
	LaneFSub
	LaneFMul
	LaneFDiv
	LaneFMA
	LaneFSqrt
	LaneFMin // b if it is less than a, or a is NaN; otherwise a
	LaneFMax
	LaneFEq
	LaneFLess
	LaneFLessEq
	LaneFloor
	LaneCeil
	LaneTrunc
	LaneRoundEven

	LaneFloatOfInt
	LaneFloatOfUint
	LaneIntOfFloat // toward zero and saturating; NaN gives 0
	LaneUintOfFloat
	LaneHalfOfFloat // as Convert does by default
	LaneFloatOfHalf

	LaneOps // how many there are
)

// LaneNaN is the positive quiet NaN.
const LaneNaN = 0x7fc00000

// Lanes sets each lane of dst to op of those of a, b and c. The length of dst is a positive multiple of
// [LaneBlock], and that of each operand, used or not, is the same or LaneBlock.
func (t Tier) Lanes(op LaneOp, dst, a, b, c []uint32) {
	n := len(dst)
	stepA, stepB, stepC := laneStep(a, n), laneStep(b, n), laneStep(c, n)
	if kernel := t.laneKernel(op); kernel != nil {
		kernel(&dst[0], &a[0], &b[0], &c[0], stepA, stepB, stepC, n)
		return
	}
	if (op == LaneHalfOfFloat || op == LaneFloatOfHalf) && stepA != 0 {
		t.convertLanes(op, dst, a)
		return
	}
	for ; len(dst) > 0; dst, a, b, c = dst[LaneBlock:], a[stepA:], b[stepB:], c[stepC:] {
		if op < LaneFAdd {
			integerLaneOp(op, (*laneBlock)(dst), (*laneBlock)(a), (*laneBlock)(b), (*laneBlock)(c))
		} else {
			floatLaneOp(op, (*laneBlock)(dst), (*laneBlock)(a), (*laneBlock)(b), (*laneBlock)(c))
		}
	}
}

// convertLanes goes between f16 and f32 by way of Convert, whose Go code is far quicker than one value at a time.
func (t Tier) convertLanes(op LaneOp, dst, src []uint32) {
	var codes [256]uint16
	half := Operand{Format: soft.F16, Bytes: unsafe.Slice((*byte)(unsafe.Pointer(&codes)), unsafe.Sizeof(codes))}
	single := func(lanes []uint32) Operand {
		return Operand{Format: soft.F32, Bytes: unsafe.Slice((*byte)(unsafe.Pointer(&lanes[0])), 4*len(lanes))}
	}
	for len(dst) > 0 {
		n := min(len(dst), len(codes))
		if op == LaneHalfOfFloat {
			t.Convert(half, single(src), n, soft.Mode{})
			for i, code := range codes[:n] {
				dst[i] = uint32(code)
			}
		} else {
			for i, lane := range src[:n] {
				codes[i] = uint16(lane)
			}
			t.Convert(single(dst), half, n, soft.Mode{})
		}
		dst, src = dst[n:], src[n:]
	}
}

// Apply returns op of one lane.
func (op LaneOp) Apply(a, b, c uint32) uint32 {
	var dst laneBlock
	if op < LaneFAdd {
		integerLaneOp(op, &dst, &laneBlock{a}, &laneBlock{b}, &laneBlock{c})
	} else {
		floatLaneOp(op, &dst, &laneBlock{a}, &laneBlock{b}, &laneBlock{c})
	}
	return dst[0]
}

type (
	laneBlock  = [LaneBlock]uint32
	laneKernel = func(dst, a, b, c *uint32, stepA, stepB, stepC, n int)
)

// laneStep returns how far an operand moves on for each block of n lanes.
func laneStep(operand []uint32, n int) int {
	if len(operand) == LaneBlock {
		return 0
	}
	_ = operand[n-1]
	return LaneBlock
}

// LaneBits sets bit i of dst to the top bit of lane i. There are 64 lanes for each word of dst.
func (t Tier) LaneBits(dst []uint64, lanes []uint32) {
	lanes = lanes[:64*len(dst)]
	if t >= AVX2 {
		t.laneBits(&dst[0], &lanes[0], len(lanes))
		return
	}
	for w := range dst {
		var word uint64
		for i, x := range lanes[64*w:][:64] {
			word |= uint64(x>>31) << i
		}
		dst[w] = word
	}
}

// Blend copies the lanes of src whose bits are set in mask. There are 64 lanes of dst for each word
// of mask, and as many of src, or [LaneBlock].
func (t Tier) Blend(dst, src []uint32, mask []uint64) {
	dst = dst[:64*len(mask)]
	step := laneStep(src, len(dst))
	if t >= AVX2 {
		t.laneBlend(&dst[0], &src[0], &mask[0], step, len(dst))
		return
	}
	for w, word := range mask {
		for ; word != 0; word &= word - 1 {
			i := 64*w + bits.TrailingZeros64(word)
			dst[i] = src[i/LaneBlock*step+i%LaneBlock]
		}
	}
}

// Gather sets each lane of dst to keep & the little-endian word of memory at its base plus its offset.
// It reports whether all the offsets were at most limit; one that is not is read as limit.
// Lengths are as for [Tier.Lanes]. The caller sees to it that every base plus limit is under 2^31
// and leaves four bytes of memory.
func (t Tier) Gather(dst []uint32, memory []byte, bases, offsets []uint32, limit, keep uint32) bool {
	step := laneStep(bases, len(dst))
	offsets, _ = offsets[:len(dst)], memory[limit+3]
	if t >= AVX2 {
		within := uint32(0)
		if keep <= math.MaxUint8 {
			within = 3
		} else if keep <= math.MaxUint16 {
			within = 2
		}
		return t.laneGather(&dst[0], &memory[0], &bases[0], &offsets[0], step, len(dst), len(memory), limit, keep, within)
	}
	var highest uint32
	for ; len(dst) > 0; dst, bases, offsets = dst[LaneBlock:], bases[step:], offsets[LaneBlock:] {
		words, starts := (*laneBlock)(dst), (*laneBlock)(bases)
		for i, offset := range (*laneBlock)(offsets) {
			at := int(starts[i] + min(offset, limit))
			highest, words[i] = max(highest, offset), keep&binary.LittleEndian.Uint32(memory[at:at+4:at+4])
		}
	}
	return highest <= limit
}

// Scatter stores the low size bytes of each value at its base plus its offset, in order. size is 1, 2 or 4,
// and bases may be nil. It stops at an offset that is over limit, and returns how many values it stored.
func Scatter(memory []byte, bases, offsets, values []uint32, size int, limit uint32) int {
	switch size {
	case 1:
		return scatterLanes[uint8](memory, bases, offsets, values, limit)
	case 2:
		return scatterLanes[uint16](memory, bases, offsets, values, limit)
	}
	return scatterLanes[uint32](memory, bases, offsets, values, limit)
}

func scatterLanes[T uint8 | uint16 | uint32](memory []byte, bases, offsets, values []uint32, limit uint32) int {
	// Every start that leaves room for a T.
	starts := memory[:len(memory)-int(unsafe.Sizeof(T(0)))+1]
	values = values[:len(offsets)]
	if bases == nil {
		starts = starts[:limit+1]
		for i, offset := range offsets {
			if uint(offset) >= uint(len(starts)) {
				return i
			}
			*(*T)(unsafe.Pointer(&starts[offset])) = T(values[i])
		}
		return len(offsets)
	}
	bases = bases[:len(offsets)]
	for i, offset := range offsets {
		if offset > limit {
			return i
		}
		*(*T)(unsafe.Pointer(&starts[bases[i]+offset])) = T(values[i])
	}
	return len(offsets)
}

// each is inlined, and f with it.
func (dst *laneResult) each(f func(i int) uint32) {
	for i := range dst {
		dst[i] = f(i)
	}
}

type laneResult laneBlock

func laneTruth(b bool) uint32 {
	if b {
		return math.MaxUint32
	}
	return 0
}

func integerLaneOp(op LaneOp, dst, a, b, c *laneBlock) {
	switch d := (*laneResult)(dst); op {
	case LaneAdd:
		d.each(func(i int) uint32 { return a[i] + b[i] })
	case LaneSub:
		d.each(func(i int) uint32 { return a[i] - b[i] })
	case LaneMul:
		d.each(func(i int) uint32 { return a[i] * b[i] })
	case LaneAnd:
		d.each(func(i int) uint32 { return a[i] & b[i] })
	case LaneOr:
		d.each(func(i int) uint32 { return a[i] | b[i] })
	case LaneXor:
		d.each(func(i int) uint32 { return a[i] ^ b[i] })
	case LaneShl:
		d.each(func(i int) uint32 { return a[i] << (b[i] & 31) })
	case LaneShr:
		d.each(func(i int) uint32 { return a[i] >> (b[i] & 31) })
	case LaneSar:
		d.each(func(i int) uint32 { return uint32(int32(a[i]) >> (b[i] & 31)) })
	case LaneMinU:
		d.each(func(i int) uint32 { return min(a[i], b[i]) })
	case LaneMaxU:
		d.each(func(i int) uint32 { return max(a[i], b[i]) })
	case LaneMinS:
		d.each(func(i int) uint32 { return uint32(min(int32(a[i]), int32(b[i]))) })
	case LaneMaxS:
		d.each(func(i int) uint32 { return uint32(max(int32(a[i]), int32(b[i]))) })
	case LaneEq:
		d.each(func(i int) uint32 { return laneTruth(a[i] == b[i]) })
	case LaneLessU:
		d.each(func(i int) uint32 { return laneTruth(a[i] < b[i]) })
	case LaneLessS:
		d.each(func(i int) uint32 { return laneTruth(int32(a[i]) < int32(b[i])) })
	case LaneSelect:
		d.each(func(i int) uint32 { return a[i]&b[i] | ^a[i]&c[i] })
	case LaneScale:
		d.each(func(i int) uint32 { return min(a[i], b[i]) * c[i] })
	case LaneAddSat:
		d.each(func(i int) uint32 { return a[i] + min(b[i], ^a[i]) })
	case LaneDivU:
		d.each(func(i int) uint32 { return a[i]/max(b[i], 1) | laneTruth(b[i] == 0) })
	case LaneRemU:
		d.each(func(i int) uint32 { return a[i]%max(b[i], 1) | laneTruth(b[i] == 0) })
	case LaneDivS:
		d.each(func(i int) uint32 { return uint32(int32(a[i])/int32(max(b[i], 1))) | laneTruth(b[i] == 0) })
	case LaneRemS:
		d.each(func(i int) uint32 { return uint32(int32(a[i])%int32(max(b[i], 1))) | laneTruth(b[i] == 0) })
	}
}

func laneOf(x float32) uint32 {
	if x != x {
		return LaneNaN
	}
	return math.Float32bits(x)
}

func laneFloat(lane uint32) float32 { return math.Float32frombits(lane) }

func floatLaneOp(op LaneOp, dst, a, b, c *laneBlock) {
	switch d := (*laneResult)(dst); op {
	case LaneFAdd:
		d.each(func(i int) uint32 { return laneOf(laneFloat(a[i]) + laneFloat(b[i])) })
	case LaneFSub:
		d.each(func(i int) uint32 { return laneOf(laneFloat(a[i]) - laneFloat(b[i])) })
	case LaneFMul:
		d.each(func(i int) uint32 { return laneOf(laneFloat(a[i]) * laneFloat(b[i])) })
	case LaneFDiv:
		d.each(func(i int) uint32 { return laneOf(laneFloat(a[i]) / laneFloat(b[i])) })
	case LaneFMA:
		d.each(func(i int) uint32 { return laneOf(fusedLane(laneFloat(a[i]), laneFloat(b[i]), laneFloat(c[i]))) })
	case LaneFSqrt:
		d.each(func(i int) uint32 { return laneOf(float32(math.Sqrt(float64(laneFloat(a[i]))))) })
	case LaneFMin:
		d.each(func(i int) uint32 { return chosenLane(laneFloat(b[i]) < laneFloat(a[i]), a[i], b[i]) })
	case LaneFMax:
		d.each(func(i int) uint32 { return chosenLane(laneFloat(b[i]) > laneFloat(a[i]), a[i], b[i]) })
	case LaneFEq:
		d.each(func(i int) uint32 { return laneTruth(laneFloat(a[i]) == laneFloat(b[i])) })
	case LaneFLess:
		d.each(func(i int) uint32 { return laneTruth(laneFloat(a[i]) < laneFloat(b[i])) })
	case LaneFLessEq:
		d.each(func(i int) uint32 { return laneTruth(laneFloat(a[i]) <= laneFloat(b[i])) })
	case LaneFloor:
		d.each(func(i int) uint32 { return laneOf(float32(math.Floor(float64(laneFloat(a[i]))))) })
	case LaneCeil:
		d.each(func(i int) uint32 { return laneOf(float32(math.Ceil(float64(laneFloat(a[i]))))) })
	case LaneTrunc:
		d.each(func(i int) uint32 { return laneOf(float32(math.Trunc(float64(laneFloat(a[i]))))) })
	case LaneRoundEven:
		d.each(func(i int) uint32 { return laneOf(float32(math.RoundToEven(float64(laneFloat(a[i]))))) })
	case LaneFloatOfInt:
		d.each(func(i int) uint32 { return math.Float32bits(float32(int32(a[i]))) })
	case LaneFloatOfUint:
		d.each(func(i int) uint32 { return math.Float32bits(float32(float64(a[i]))) })
	case LaneIntOfFloat:
		d.each(func(i int) uint32 { return clampedLane(laneFloat(a[i]), math.MinInt32, math.MaxInt32) })
	case LaneUintOfFloat:
		d.each(func(i int) uint32 { return clampedLane(laneFloat(a[i]), 0, math.MaxUint32) })
	case LaneHalfOfFloat:
		d.each(func(i int) uint32 { return convertedLane(soft.F16, soft.F32, a[i]) })
	case LaneFloatOfHalf:
		d.each(func(i int) uint32 { return convertedLane(soft.F32, soft.F16, a[i]&0xffff) })
	}
}

func chosenLane(second bool, a, b uint32) uint32 {
	if x := laneFloat(a); second || x != x {
		a = b
	}
	return laneOf(laneFloat(a))
}

func clampedLane(x float32, low, high float64) uint32 {
	if x != x {
		return 0
	}
	return uint32(int64(min(max(float64(x), low), high)))
}

func convertedLane(to, from soft.Format, lane uint32) uint32 {
	code, _ := to.Convert(uint64(lane), from, soft.Mode{})
	return uint32(code)
}

// fusedLane rounds the sum to odd in a float64, after which the rounding to float32 is as if the only one.
func fusedLane(a, b, c float32) float32 {
	product, addend := float64(float64(a)*float64(b)), float64(c)
	sum := product + addend
	part := sum - product
	lost := (product - (sum - part)) + (addend - part)
	code := math.Float64bits(sum)
	if lost < 0 || lost > 0 {
		if (lost < 0) != (sum < 0) {
			code--
		}
		code |= 1
	}
	return float32(math.Float64frombits(code))
}
