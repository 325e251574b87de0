package simd

// A Ladder is the set of integer levels that the values of a group are rounded to, in one of ggml's types.
// Evenly spaced levels are counted from the middle: sixteen of them run from -8 to 7.
//
// A value's place on it is a position in fixed point, from -4096 at the foot to 4095 at the top.
type Ladder struct {
	kind uint8

	// The kernels read these.
	unit      float32 // positions from one integer to the next
	bias      float32 // half of that, if a position is to be rounded down to its level
	shifter   int16   // 65536 over unit
	lowestCap float32 // the most that a group's least value is taken to be
	// A value's weight in the search is leastWeight in the middle of its group, and grows as a square to nearly 256 at the ends.
	leastWeight, weightSlope int16

	// Each has an entry for every 16 positions, and is indexed by cell.
	levels [1 << 12]int8
	codes  [1 << 12]uint8
}

// The kinds of ladder each have a variant of every kernel. The order is the same in gen.
const (
	evenLadder      uint8 = iota // for groups of 32 with a scale
	shortLadder                  // for groups of 16 with a scale
	offsetLadder                 // for groups of 32 with a scale and an offset
	nonLinearLadder              // for groups of 32 with a scale
)

const (
	ladderBits = 13
	ladderTop  = 1<<(ladderBits-1) - 1
	ladderFoot = -ladderTop - 1
)

func cell(position int32) uint16 { return uint16(position) >> 4 }

// EvenLadder returns that of codes with so many bits, in groups of 16 or 32 that have only a scale.
func EvenLadder(bits, groupLen int) *Ladder {
	if groupLen == 16 {
		return newEvenLadder(shortLadder, bits)
	}
	return newEvenLadder(evenLadder, bits)
}

// OffsetLadder returns that of codes with so many bits, in groups of 32 that have a scale and an offset.
// With reachesZero, the ladder of a group whose values are all positive starts at zero.
func OffsetLadder(bits int, reachesZero bool) *Ladder {
	l := newEvenLadder(offsetLadder, bits)
	if reachesZero {
		l.lowestCap = 0
	}
	return l
}

func newEvenLadder(kind uint8, bits int) *Ladder {
	shift := ladderBits - bits
	l := &Ladder{kind: kind, shifter: 1 << (16 - shift), unit: float32(int(1) << shift), bias: float32(int(1) << shift / 2), lowestCap: 0x1p127}
	l.fill(func(position int32) (int8, uint8) {
		return int8(position >> shift), uint8((position - ladderFoot) >> shift)
	})
	return l
}

// NonLinearLadder returns that of IQ4_NL and IQ4_XS.
func NonLinearLadder() *Ladder {
	const unit = 1 << (ladderBits - 8)
	l := &Ladder{kind: nonLinearLadder, unit: unit}
	l.fill(func(position int32) (level int8, code uint8) {
		for code < 15 && float32(position) >= (nonLinear[code]+nonLinear[code+1])*unit/2 {
			code++
		}
		return int8(nonLinear[code]), code
	})
	return l
}

// NonLinearLevels returns the levels of that ladder.
func NonLinearLevels() []float32 { return nonLinear[:] }

func (l *Ladder) fill(at func(position int32) (level int8, code uint8)) {
	for position := int32(-1 << 15); position < 1<<15; position += 16 {
		l.levels[cell(position)], l.codes[cell(position)] = at(min(max(position, ladderFoot), ladderTop))
	}
}

// SetEmphasis sets how many times as much an error counts at the ends of a group as in its middle. It must be called before a fit.
func (l *Ladder) SetEmphasis(times int) {
	least := 255 / times
	l.leastWeight, l.weightSlope = int16(least), int16((255-least)<<16/(fitReach*fitReach>>16))
}

func (l *Ladder) groupLen() int {
	if l.kind == shortLadder {
		return 16
	}
	return 32
}

// A Trial is one way to lay a group on a ladder: a value's position is its 16 bits times slope, over 65536, plus shift.
type Trial struct{ slope, shift int16 }

// Trial returns the one that puts the two ends of a group at these places among the levels.
// The ends of a group with no offset are its value of greatest magnitude, and minus that.
func (l *Ladder) Trial(low, high float32) Trial {
	return Trial{int16((high - low) * l.unit * (1 << 15) / fitReach), int16(float32((high+low)*l.unit/2) + l.bias)}
}
