package kerneltest

import (
	"math/rand/v2"
	"slices"
)

// A Fill gives contents to the rows of an array, and leaves its guards alone.
// It takes what chance it needs from r, so that a seed replays it.
type Fill func(a *Array, r *rand.Rand)

// Fill applies f with the array's own generator, which [Layout.Seed] started.
func (a *Array) Fill(f Fill) { f(a, a.rand) }

// Pattern fills each row with the given bytes, over and over.
func Pattern(pattern ...byte) Fill {
	if len(pattern) == 0 {
		panic("kerneltest: empty Pattern")
	}
	pattern = slices.Clone(pattern)
	return func(a *Array, _ *rand.Rand) {
		for row := range a.Rows() {
			data := a.row(row)
			for n := copy(data, pattern); n < len(data); {
				n += copy(data[n:], data[:n])
			}
		}
	}
}

// RandomBits makes every code equally likely, NaNs included.
func RandomBits() Fill {
	return func(a *Array, r *rand.Rand) { a.generate(func(int) uint64 { return r.Uint64() }) }
}

// Uniform draws evenly between low and high, and rounds to the nearest finite value of the type.
func Uniform(low, high float64) Fill {
	return distribution(func(r *rand.Rand) float64 {
		share := r.Float64()
		return float64(low*(1-share)) + float64(high*share)
	})
}

// Normal draws from a normal distribution, and rounds to the nearest finite value of the type.
func Normal(mean, deviation float64) Fill {
	return distribution(func(r *rand.Rand) float64 { return mean + float64(deviation*r.NormFloat64()) })
}

func distribution(draw func(*rand.Rand) float64) Fill {
	return func(a *Array, r *rand.Rand) {
		a.generate(func(int) uint64 { return a.typ.elem.Encode(draw(r)) })
	}
}

// Edges goes round the type's edge values, from a random one: zeros, the ends of the subnormals and
// of the range, one, infinities, quiet and signalling NaNs, and their neighbours.
// A hundred elements are enough for all of them.
func Edges() Fill {
	return func(a *Array, r *rand.Rand) {
		edges := a.typ.elem.Edges()
		first := r.IntN(len(edges))
		a.generate(func(i int) uint64 { return edges[(first+i)%len(edges)] })
	}
}

// EveryCode counts the codes up from zero, row after row, and starts again after the last.
func EveryCode() Fill {
	return func(a *Array, _ *rand.Rand) { a.generate(func(i int) uint64 { return uint64(i) }) }
}

// generate sets each element to the low bits of code(i), where i counts on through the rows.
func (a *Array) generate(code func(i int) uint64) {
	t, cols := a.typ.elem, a.Cols()
	for row := range a.Rows() {
		data := a.row(row)
		for col := range cols {
			t.Store(data, col, code(row*cols+col))
		}
	}
}
