package simd

import "math"

// FitGroups is how many groups are fitted at once, one in each lane.
const FitGroups = 16

// Scalings has a scale and an offset for each group. A value is Scale × level + Offset.
type Scalings struct{ Scale, Offset [FitGroups]float32 }

// A Fit holds some groups of values while their scalings are searched for.
//
// The search minimizes a weighted sum of squared errors. It works on the values in 16 bits, so its sums are exact
// integers, and the same in any order.
type Fit struct {
	// The order of these is up to the tier. The twin and NEON have a group after another, and x86 a group in each lane.
	values   [32 * FitGroups]int16 // from -fitReach at one end of the group to fitReach at the other
	weights  [32 * FitGroups]int16 // under 256
	weighted [32 * FitGroups]int16 // the product of the two, over 256

	columns [32 * FitGroups]float32 //nolint:unused // the x86 kernels transpose the values here

	center, spread         [FitGroups]float32 // a value is center + spread × its 16 bits
	weightSum, weightedSum [FitGroups]float32
}

const (
	fitReach = 32000
	// tiny keeps a divisor from zero.
	tiny = 1e-30
)

// LoadFit starts a fit of FitGroups groups of finite values.
func (t Tier) LoadFit(f *Fit, l *Ladder, src []float32) {
	src = src[:FitGroups*l.groupLen()]
	if t != Scalar {
		t.loadFit(f, l, &src[0])
		return
	}
	for g := range FitGroups {
		f.load(g, l, src[g*l.groupLen():][:l.groupLen()])
	}
}

// BestScalings sets dst to the best, for each group, of the scalings that fit the levels of some trial by least squares.
func (t Tier) BestScalings(dst *Scalings, f *Fit, l *Ladder, trials []Trial) {
	if t != Scalar {
		t.bestScalings(dst, f, l, &trials[0], len(trials))
		return
	}
	for g := range FitGroups {
		dst.Scale[g], dst.Offset[g] = f.best(g, l, trials)
	}
}

// ChooseScalings sets dst to the index, for each group, of the first candidate with the least error.
func (t Tier) ChooseScalings(dst *[FitGroups]int32, f *Fit, l *Ladder, candidates []Scalings) {
	if t != Scalar {
		t.chooseScalings(dst, f, l, &candidates[0], len(candidates))
		return
	}
	for g := range FitGroups {
		dst[g] = f.choose(g, l, candidates)
	}
}

// RoundGroups sets dst to the index of the nearest level for each value of FitGroups groups.
func (t Tier) RoundGroups(dst []uint8, src []float32, l *Ladder, s *Scalings) {
	n := l.groupLen()
	dst, src = dst[:FitGroups*n], src[:FitGroups*n]
	if t != Scalar {
		t.roundGroups(&dst[0], &src[0], l, s)
		return
	}
	for g := range FitGroups {
		codes, offset, inverse, bias := dst[g*n:][:n], s.Offset[g], l.inverse(s.Scale[g]), l.bias-ladderFoot
		for i, x := range src[g*n:][:n] {
			height := within(float32((x-offset)*inverse)+bias, 0, ladderTop-ladderFoot)
			codes[i] = l.codes[cell(int32(height)+ladderFoot)]
		}
	}
}

// The twins convert each product that is added to, so that no compiler fuses the two.

// larger and smaller treat NaN and the sign of zero as x86 does.
func larger(a, b float32) float32 {
	if a > b {
		return a
	}
	return b
}

func smaller(a, b float32) float32 {
	if a < b {
		return a
	}
	return b
}

func within(x, low, high float32) float32 { return smaller(larger(x, low), high) }

// inverse returns the positions in a unit of value, or 0 if the scale is 0.
func (l *Ladder) inverse(scale float32) float32 { return scale * l.unit / larger(scale*scale, tiny) }

func (f *Fit) load(g int, l *Ladder, src []float32) {
	low, high := src[0], src[0]
	for _, x := range src[1:] {
		low, high = smaller(x, low), larger(x, high)
	}
	var center float32
	if l.kind == offsetLadder {
		low = smaller(low, l.lowestCap)
		center = float32((low + high) * 0.5)
	}
	spread := larger(larger(high-center, center-low)*(1.0/fitReach), tiny)
	if l.kind != offsetLadder && !math.Signbit(float64(low+high)) {
		spread = -spread // the value of greatest magnitude goes to the foot, which is further from zero than the top
	}
	var weightSum, weightedSum int32
	factor := 1 / spread
	for i, x := range src {
		value := int32(int16((x - center) * factor))
		weight := int32(l.leastWeight) + value*value>>16*int32(l.weightSlope)>>16
		weighted := (value*weight + 128) >> 8
		f.values[32*g+i], f.weights[32*g+i], f.weighted[32*g+i] = int16(value), int16(weight), int16(weighted)
		weightSum, weightedSum = weightSum+weight, weightedSum+weighted
	}
	f.center[g], f.spread[g], f.weightSum[g], f.weightedSum[g] = center, spread, float32(weightSum), float32(weightedSum)
}

// sums returns the weighted sums of level × value / 256, of level², and of the level.
func (f *Fit) sums(g int, l *Ladder, slope, shift int32) (products, squares, levels float32) {
	n := l.groupLen()
	var p, s, q int32
	weights, weighted, table := f.weights[32*g:][:n], f.weighted[32*g:][:n], &l.levels
	for i, value := range f.values[32*g:][:n] {
		level := int32(table[cell(int32(value)*slope>>16+shift)])
		heavy := level * int32(weights[i])
		p, s, q = p+level*int32(weighted[i]), s+level*heavy, q+heavy
	}
	return float32(p), float32(s), float32(q)
}

// In best and choose, a scale or an offset of 1 stands for 256 of the 16-bit values. A gain is what a scaling
// takes off the error, give or take what is the same for all.

func (f *Fit) best(g int, l *Ladder, trials []Trial) (scale, offset float32) {
	weights, values := f.weightSum[g], f.weightedSum[g]
	var bestGain, bestLevels float32
	for _, t := range trials {
		products, squares, levels := f.sums(g, l, int32(t.slope), int32(t.shift))
		if l.kind == offsetLadder {
			products, squares = float32(weights*products)-float32(values*levels), float32(weights*squares)-float32(levels*levels)
		}
		s := products / larger(squares, 1)
		if gain := s * products; gain > bestGain {
			bestGain, scale, bestLevels = gain, s, levels
		}
	}
	unit := f.spread[g] * 256
	if l.kind == offsetLadder {
		offset = float32((values-float32(scale*bestLevels))/weights*unit) + f.center[g]
	}
	return scale * unit, offset
}

// A slope and a shift within this keep every position in 16 bits.
const steepest = 1<<15 - 1

func (f *Fit) choose(g int, l *Ladder, candidates []Scalings) (choice int32) {
	weights, values, center := f.weightSum[g], f.weightedSum[g], f.center[g]
	perUnit, bestGain := (1.0/256)/f.spread[g], float32(-math.MaxFloat32)
	for i := range candidates {
		scale, offset := candidates[i].Scale[g], candidates[i].Offset[g]-center
		inverse := l.inverse(scale)
		slope := within(f.spread[g]*(1<<16)*inverse, -steepest, steepest)
		shift := within(l.bias-float32(offset*inverse), -steepest/2, steepest/2)
		products, squares, levels := f.sums(g, l, int32(slope), int32(shift))

		s, o := scale*perUnit, offset*perUnit
		gain := float32(s * (products + products - float32(s*squares)))
		if l.kind == offsetLadder {
			rest := values - float32(s*levels)
			gain += float32(o * (rest + rest - float32(o*weights)))
		}
		if gain > bestGain {
			bestGain, choice = gain, int32(i)
		}
	}
	return choice
}
