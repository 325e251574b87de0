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

var (
	trialsOf4Bits    = []ends{{low: -8}, {low: -7.6}, {low: -8.4}, {low: -7.2}, {low: -8.8}, {low: -6.8}, {low: -6.2}, {low: 7}}
	trialsOf5Bits    = []ends{{low: -16}, {low: -15.6}, {low: -16.4}, {low: -15.2}, {low: -14.8}, {low: -14.3}, {low: -13.8}, {low: -13}}
	trialsOf6Bits    = []ends{{low: -32}, {low: -31.5}, {low: -31}, {low: -30.5}, {low: -30}, {low: -29}, {low: -28}, {low: -27}}
	nonLinearTrials  = []ends{{low: -127}, {low: 113}, {low: -120}, {low: 107}, {low: -134}, {low: 119}, {low: -112}, {low: 100}, {low: -104}, {low: 125}}
	trialsWithOffset = []ends{
		{0, 0}, {0.3, 0}, {0, 0.3}, {0.3, 0.3}, {-0.3, 0}, {0, -0.3}, {-0.3, -0.3}, {0.3, -0.3}, {-0.3, 0.3}, {-0.7, 0}, {0, -0.7},
	}
)
