package ggml

// ends say where a trial lays a group among the levels. The search rounds the values from there, and then fits a
// scaling to the levels that they have got.
//
// In a type with an offset, they are how far the least and the greatest value lie beyond the first and the last level.
// In the others, low is the level of the value of greatest magnitude.
type ends struct{ low, high float32 }

// placesOf returns the levels, not yet rounded, of the two ends of a group.
func (c *Codec) placesOf(e ends, levels []float32) (low, high float32) {
	if c.hasOffset {
		return -e.low, levels[len(levels)-1] + e.high
	}
	return e.low, -e.low
}

// An emphasis is how many times as much the search minds an error in a group's largest value as in its smallest.
// Large weights tend to meet large inputs. That is most true of an output head, which is what Q6_K is mostly for.
const usualEmphasis, emphasisForHeads = 3, 25

// The trials were picked one at a time, for what each took off the error in the weights of two language models.
// More would take off under 1%.
var (
	trialsOf4Bits           = peaksAt(-8, -7.25, -8.5, -7.75, -7, -8.25, -6.25, -8.75)
	trialsOf5Bits           = peaksAt(-16, -15, -16.5, -14, -15.75, -15.25, -16.25, -13.25, -14.25, -14.75)
	trialsOf6Bits           = peaksAt(-32, -31, -30, -29, -28, -27, -26, -25.25, -31.25, -32.25, -24, -30.25)
	nonLinearTrials         = peaksAt(-127, 113, -109, -133, -118, 122, -103, 107, -139, 89)
	trialsOf4BitsWithOffset = []ends{
		{0, 0}, {-0.8, 0}, {0, 0.4}, {0.4, 0}, {0, -0.8}, {0.2, 0.2}, {-0.8, -0.8}, {0.4, -0.2}, {-0.4, 0}, {0, -0.2}, {0.2, -1.2}, {-0.2, 0},
	}
	trialsOf5BitsWithOffset = []ends{
		{0, -0.2}, {-0.4, 0.2}, {-0.2, -0.8}, {-0.8, -0.8}, {-0.8, 0}, {0.2, 0.2}, {0.4, -0.2}, {-1.2, -1.2}, {0.2, -0.8}, {0, -1.2}, {0, 0.4}, {0, 0},
	}
)

func peaksAt(levels ...float32) []ends {
	trials := make([]ends, len(levels))
	for i, level := range levels {
		trials[i].low = level
	}
	return trials
}
