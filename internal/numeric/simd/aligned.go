package simd

import "math"

// AlignedLanes is the number of sums that SumAligned makes at once.
const AlignedLanes = 16

// A Factor is the value Significand × 2^Exponent. The significand is below 2 in magnitude, and has at most 12 bits.
type Factor struct {
	Significand float32
	Exponent    int32
}

// Factors16 holds a Factor for each lane.
type Factors16 struct {
	Significands [AlignedLanes]float32
	Exponents    [AlignedLanes]int32
}

// AlignedSums holds, for each lane, the value Sum × 2^(Exponent - fractionBits).
type AlignedSums struct {
	Exponents, Sums [AlignedLanes]int32
}

// leastBiasedPower keeps a term that is far too small to count from becoming subnormal, which is slow.
const leastBiasedPower = 64

// SumAligned adds the products of a[k] and each lane of b[k] as a tensor core does. It raises each of s.Exponents
// to the largest exponent among the lane's products, cuts every product toward zero to fractionBits bits below that,
// and sets s.Sums to their sum. There must be from 1 to 2^(29 - fractionBits) products, so that it cannot overflow.
func (t Tier) SumAligned(s *AlignedSums, a []Factor, b []Factors16, fractionBits int) {
	b = b[:len(a)]
	if t >= AVX2 {
		t.sumAligned(s, &a[0], &b[0], len(a), 127+uint32(fractionBits))
		return
	}
	for lane := range AlignedLanes {
		largest := s.Exponents[lane]
		for k, x := range a {
			largest = max(largest, x.Exponent+b[k].Exponents[lane])
		}
		sum, bias := int32(0), 127+int32(fractionBits)-largest
		for k, x := range a {
			power := max(x.Exponent+b[k].Exponents[lane]+bias, leastBiasedPower)
			sum += int32(x.Significand * b[k].Significands[lane] * math.Float32frombits(uint32(power)<<23))
		}
		s.Exponents[lane], s.Sums[lane] = largest, sum
	}
}
