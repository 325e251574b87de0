package vectors

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/portable"
)

// maxElements is the most that a tensor of rows may have. Such a set is made in memory.
const maxElements = 1 << 26

// A hardCase is a kind of row that kernels get wrong.
type hardCase int

// The rows of a set take these in turn.
const (
	ordinary     hardCase = iota
	cancellation          // large values whose difference or sum is small
	outliers              // a few values far above the rest
	ties                  // results halfway between two values
	zeroBlocks            // runs of zeros of either sign, and whole rows of them
	largest               // the top of the range
	smallest              // subnormals, and the normals just above
	everySize             // magnitudes from the whole range
	hardCases
)

// HardCases names the kinds of row, in the order in which they take turns.
var HardCases = []string{"ordinary", "cancellation", "outliers", "ties", "zero blocks", "largest", "smallest", "every size"}

// A rowMaker draws rows of values for one format.
type rowMaker struct {
	*rand.Rand
	format narrow.Format
	limit  float64 // no finite magnitude is above it
}

func newRowMaker(f narrow.Format, limit float64, seed uint64) *rowMaker {
	code, _ := f.Encode(limit, narrow.Mode{Rounding: narrow.ToZero, Saturate: true})
	return &rowMaker{rand.New(rand.NewPCG(seed, 0)), f, f.Decode(code)}
}

// normal is not Rand.NormFloat64, whose last bits depend on the CPU.
func (m *rowMaker) normal() float64 {
	_, cos := portable.Sincos(2 * math.Pi * m.Float64())
	return float64(math.Sqrt(-2*portable.Log(1-m.Float64())) * cos)
}

func (m *rowMaker) sign() float64 { return float64(1 - 2*m.IntN(2)) }

// between returns a number whose exponent is evenly spread from that of low to that of high.
func (m *rowMaker) between(low, high float64) float64 {
	least := math.Ilogb(low)
	return m.sign() * math.Ldexp(1+m.Float64(), least+m.IntN(max(math.Ilogb(high)-least, 0)+1))
}

// fill draws a row. For cancellation and ties it is an ordinary one, since what makes those depends on the operation.
func (m *rowMaker) fill(row []float64, kind hardCase) {
	for i := range row {
		switch kind {
		case largest:
			row[i] = m.between(m.limit/2, m.limit)
		case smallest:
			row[i] = m.between(m.format.MinPositive(), m.format.MinNormal())
		case everySize:
			row[i] = m.between(m.format.MinPositive(), m.limit)
		default:
			row[i] = m.normal()
		}
	}
	switch kind {
	case outliers:
		for range 1 + len(row)/64 {
			row[m.IntN(len(row))] = m.between(64, 1024)
		}
	case zeroBlocks:
		m.zeroRuns(row)
	case largest:
		row[m.IntN(len(row))] = m.limit
	default:
	}
}

// zeroRuns clears every other run of a row. The runs are as long as a block of some scheme, or as the row.
func (m *rowMaker) zeroRuns(row []float64) {
	run := []int{32, 128, len(row)}[m.IntN(3)]
	for i := range row {
		if i/run%2 == 0 {
			row[i] = math.Copysign(0, row[i])
		}
	}
}

// array rounds values to the format, within the limit. An infinity stays.
func (m *rowMaker) array(values []float64) narrow.Array {
	array := narrow.NewArray(m.format, len(values))
	for i, x := range values {
		finite := !math.IsInf(x, 0)
		if finite {
			x = max(min(x, m.limit), -m.limit)
		}
		if !m.format.Signed() {
			x = math.Abs(x)
		}
		code, _ := m.format.Encode(x, narrow.Mode{Saturate: finite})
		array.SetBits(i, code)
	}
	return array
}

// checkShape returns an error unless a shape has the sizes of a form such as "MxNxK".
func checkShape(shape []int64, form string, rank int) error {
	if len(shape) != rank {
		return fmt.Errorf("the shape must be %s", form)
	}
	for i, size := range shape {
		// Each tensor has two of the sizes.
		if next := shape[(i+1)%rank]; size < 1 || float64(size)*float64(next) > maxElements {
			return fmt.Errorf("each size of %s must be 1 or more, and a tensor may have %d elements", form, maxElements)
		}
	}
	return nil
}
