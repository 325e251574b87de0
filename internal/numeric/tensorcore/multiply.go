package tensorcore

import (
	"math"
	"math/bits"
	"sync"

	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

const (
	// depth is how many columns of a and b are taken apart at a time. It is a multiple of every group.
	depth = 128
	// zeroExponent is so low that a product with a zero never sets the alignment.
	zeroExponent = -1 << 14
	// tf32Mask keeps the bits of a float32 that a tensor core reads. The other inputs have no more.
	tf32Mask = 0xffffe000
)

// A workspace holds a band of a and a panel of b, taken apart.
type workspace struct {
	a []simd.Factor
	b [depth]simd.Factors16
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// MultiplyAdd adds a × bᵀ to c, whose values must be ones that the accumulator can hold.
// It takes 1 KiB of memory for each row of a.
func (u *Unit) MultiplyAdd(c, a, b gemm.View) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	for k := 0; k < a.Cols; k += depth {
		end := min(k+depth, a.Cols)
		u.multiplyBlock(w, c, a.Columns(k, end), b.Columns(k, end))
	}
}

func (u *Unit) multiplyBlock(w *workspace, c, a, b gemm.View) {
	w.a = w.a[:0]
	finiteA := true
	for i := range a.Rows {
		for _, x := range a.Row(i) {
			w.a, finiteA = append(w.a, u.factor(x)), finiteA && isFinite(x)
		}
	}
	for left := 0; left < b.Rows; left += simd.AlignedLanes {
		panel := b.Band(left, min(left+simd.AlignedLanes, b.Rows))
		finite := u.splitPanel(w, panel) && finiteA
		for i := range a.Rows {
			sums, factors := c.Row(i)[left:][:panel.Rows], w.a[i*a.Cols:]
			for k := 0; k < a.Cols; k += u.group {
				end := min(k+u.group, a.Cols)
				if !finite {
					addNonFinite(sums, a.Row(i)[k:end], panel.Columns(k, end))
				}
				u.addGroup(sums, factors[k:end], w.b[k:end])
			}
		}
	}
}

// splitPanel gives each row of panel a lane of w.b, and reports whether all are finite. The other lanes are never read back.
func (u *Unit) splitPanel(w *workspace, panel gemm.View) (finite bool) {
	finite = true
	for lane := range panel.Rows {
		for k, x := range panel.Row(lane) {
			f := u.factor(x)
			w.b[k].Significands[lane], w.b[k].Exponents[lane] = f.Significand, f.Exponent
			finite = finite && isFinite(x)
		}
	}
	return finite
}

// factor takes an input apart. A subnormal has its format's least exponent. Inf and NaN count as zero here.
func (u *Unit) factor(x float32) simd.Factor {
	if x = asRead(x); x == 0 || !isFinite(x) {
		return simd.Factor{Exponent: zeroExponent}
	}
	exponent := max(exponentOf(x), u.leastExponent)
	return simd.Factor{Significand: float32(float64(x) * powerOfTwo(-exponent)), Exponent: exponent}
}

// addNonFinite adds those products of a group that are Inf or NaN, which then decide the sum.
func addNonFinite(sums, a []float32, panel gemm.View) {
	for lane := range sums {
		for k, y := range panel.Row(lane) {
			if !isFinite(a[k]) || !isFinite(y) {
				sums[lane] += asRead(a[k]) * asRead(y)
			}
		}
	}
}

// addGroup is one step of the tensor core, in each lane. The accumulator is one more term, and is cut as the products are.
func (u *Unit) addGroup(sums []float32, a []simd.Factor, b []simd.Factors16) {
	var aligned simd.AlignedSums
	for lane, c := range sums {
		aligned.Exponents[lane] = u.floor
		if c != 0 {
			aligned.Exponents[lane] = max(exponentOf(c), u.floor)
		}
	}
	simd.Active.SumAligned(&aligned, a, b, u.fractionBits)
	for lane, c := range sums {
		if isFinite(c) {
			last := aligned.Exponents[lane] - int32(u.fractionBits) // the exponent of the last bit that is kept
			sums[lane] = u.round(int64(aligned.Sums[lane])+int64(float64(c)*powerOfTwo(-last)), last)
		}
	}
}

// round returns what the accumulator holds of sum × 2^exponent.
func (u *Unit) round(sum int64, exponent int32) float32 {
	if sum == 0 {
		return 0
	}
	magnitude := uint64(max(sum, -sum))
	if u.accumulator == soft.F16 {
		code, _ := soft.F16.Round(sum < 0, magnitude, int(exponent), false, soft.Mode{})
		return float32(soft.F16.Decode(code))
	}
	// What is left after this cut is exact in float32, unless it overflows, which gives Inf as on the GPU.
	const lastSubnormalBit = -149
	cut := max(bits.Len64(magnitude)-u.resultBits, lastSubnormalBit-int(exponent), 0)
	return float32(math.Copysign(float64(int64(magnitude>>cut<<cut))*powerOfTwo(exponent), float64(sum)))
}

func isFinite(x float32) bool { return math.Float32bits(x)<<1 < 0xff<<24 }

// asRead drops the bits that tf32 lacks, but leaves a NaN a NaN.
func asRead(x float32) float32 {
	if x != x {
		return x
	}
	return math.Float32frombits(math.Float32bits(x) & tf32Mask)
}

func exponentOf(x float32) int32 { return max(int32(math.Float32bits(x)>>23&0xff), 1) - 127 }

func powerOfTwo(n int32) float64 { return math.Float64frombits(uint64(n+1023) << 52) }
