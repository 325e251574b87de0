package main

// wideFormat is a format that vectors of float32 can be read from and rounded to.
type wideFormat struct {
	name          string
	lanes         lanes
	inf, quietNaN uint32
}

var (
	f32  = wideFormat{"F32", S, 0x7f800000, 0x7fc00000}
	f16  = wideFormat{"F16", H, 0x7c00, 0x7e00}
	bf16 = wideFormat{"BF16", H, 0x7f80, 0x7fc0}

	wideFormats = []wideFormat{f32, f16, bf16}
)

func (f wideFormat) signBit() uint32 { return 1 << (f.lanes.bits() - 1) }

// perVector is the number of elements in a vector.
func (f wideFormat) perVector() int { return 128 / f.lanes.bits() }

// read returns the next n elements at p as float32.
func (f wideFormat) read(p scalar, n int) []vec { return f.widen(read(p, n/f.perVector())...) }

// widen returns the elements of some vectors as float32.
func (f wideFormat) widen(vectors ...vec) (floats []vec) {
	for _, x := range vectors {
		switch f {
		case f16:
			floats = append(floats, FCVTL(x)...)
		case bf16:
			floats = append(floats, zip(H, zero(), x)...)
		default:
			floats = append(floats, x)
		}
	}
	return floats
}

// round takes float32 to the nearest elements. A NaN must have no payload.
func (f wideFormat) round(floats []vec) []vec {
	switch f {
	case f16:
		return byPairs(floats, FCVTN)
	case bf16:
		// A tie goes up only if the last bit to be kept is set.
		nudged := func(x vec) vec { return SUB(S, x, CMTST(S, x, all(S, 1<<16))) }
		return byPairs(floats, func(a, b vec) vec { return ADDHN(nudged(a), nudged(b), all(S, 0x7fff)) })
	}
	return floats
}

// zip interleaves the lanes of two vectors.
func zip(l lanes, even, odd vec) []vec { return []vec{ZIP1(l, even, odd), ZIP2(l, even, odd)} }

// byPairs makes one vector of each two neighbours.
func byPairs(x []vec, join func(a, b vec) vec) (joined []vec) {
	for i := 0; i < len(x); i += 2 {
		joined = append(joined, join(x[i], x[i+1]))
	}
	return joined
}

// reduce joins neighbours until one vector is left.
func reduce(x []vec, join func(a, b vec) vec) vec {
	for len(x) > 1 {
		x = byPairs(x, join)
	}
	return x[0]
}

// in fixes the lanes of an integer instruction.
func in(l lanes, instruction func(l lanes, a, b vec) vec) func(a, b vec) vec {
	return func(a, b vec) vec { return instruction(l, a, b) }
}
