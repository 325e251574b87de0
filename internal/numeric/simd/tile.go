package simd

// TileRows is the greatest height of a Tile.
const TileRows = 6

// MaxTileCols is the greatest TileCols of any tier.
const MaxTileCols = 64

// TileCols is the greatest width of a Tile. TileRows rows of that many sums fill three quarters of the registers.
func (t Tier) TileCols() int {
	if t == AVX512 {
		return MaxTileCols
	}
	return 16
}

// A Tile is the part of a matrix product whose sums are in registers together:
//
//	C[i×CStride + j] = the sum over k of A[i×AStride + k] × B[k×TileCols + j]
//
// Each product is added with one rounding, in order of k. The kernels check no bounds.
type Tile struct {
	C, A, B           []float32 // B has Depth whole rows, of which only the first Cols elements matter
	CStride, AStride  int
	Rows, Cols, Depth int  // all positive
	Resume            bool // the sums start from C, and not from +0

	// Ahead is what a later tile will need. A kernel asks the cache for it as it goes,
	// moving on by AheadStep bytes for every 256 of B.
	Ahead     *float32
	AheadStep int
}

// MultiplyTile computes a tile. A NaN that results may have any sign and payload.
func (t Tier) MultiplyTile(p *Tile) {
	switch {
	case t == Scalar:
		p.multiplyInGo()
	case t == AVX512 || p.Cols == t.TileCols():
		t.multiplyTile(p)
	default:
		t.multiplyNarrowTile(*p)
	}
}

// multiplyNarrowTile is for the kernels that store whole vectors, which would run past the rows of C.
func (t Tier) multiplyNarrowTile(p Tile) {
	const stride = 16
	var sums [TileRows * stride]float32
	wide := p
	wide.C, wide.CStride = sums[:], stride
	if p.Resume {
		for i := range p.Rows {
			copy(sums[i*stride:], p.C[i*p.CStride:][:p.Cols])
		}
	}
	t.multiplyTile(&wide)
	for i := range p.Rows {
		copy(p.C[i*p.CStride:][:p.Cols], sums[i*stride:])
	}
}

func (p *Tile) multiplyInGo() {
	for i := range p.Rows {
		sums := p.C[i*p.CStride:][:p.Cols]
		if !p.Resume {
			clear(sums)
		}
		for k, x := range p.A[i*p.AStride:][:p.Depth] {
			for j, weight := range p.B[k*Scalar.TileCols():][:len(sums)] {
				// This is fusedLane, which is too long to be inlined.
				product := float64(x) * float64(weight)
				sum := product + float64(sums[j])
				if mayBeTie(sum) {
					sum = offTie(product, float64(sums[j]), sum)
				}
				sums[j] = float32(sum)
			}
		}
	}
}

// AlignedFloats returns n values that start a cache line. A vector that straddles two lines is slower to load.
func AlignedFloats(n int) []float32 { return alignedFloats(new([]float32), n) }

// MakeNaNsPlain replaces each NaN in x, which must not be empty, by the one that every CPU gives.
func (t Tier) MakeNaNsPlain(x []float32) {
	if largest := t.Largest(x); largest != largest {
		for i, element := range x {
			x[i] = plainNaN(element)
		}
	}
}
