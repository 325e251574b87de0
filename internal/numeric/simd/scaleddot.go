package simd

import (
	"math"
	"sync"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Products holds the partial sums of one row. The product in column c is added to lane c%32 with one rounding.
type Products [32]float32

// AddProducts adds to p the products of x with scaled elements, the first of which lies in the given column.
// It returns the total of p.
func (t Tier) AddProducts(p *Products, column int, c *Codec, src []byte, f *Factors, x []float32) (total float32) {
	done := 0
	if t != Scalar && c.packing != noAssemblyPacking && column%len(p) == 0 {
		for whole := len(x) &^ (block - 1); done < whole; {
			at, end := f.seek(done, whole)
			total = t.scaledDot(p, &src[c.size(done):c.size(end)][0], &x[done], end-done, c, &at)
			done = end
		}
	}
	if done < len(x) || done == 0 {
		p.addInGo(column, c, src, f, x, done)
		total = p.total()
	}
	return plainNaN(total)
}

func (p *Products) addInGo(column int, c *Codec, src []byte, f *Factors, x []float32, start int) {
	var buffer [relayLength]float32
	for i := start; i < len(x); i += relayLength {
		weights := buffer[:min(len(x)-i, relayLength)]
		c.decode(weights, src, i, f)
		for j, factor := range x[i:][:len(weights)] {
			lane := &p[uint(column+i+j)%uint(len(p))]
			product := float64(weights[j]) * float64(factor) // exact
			sum := product + float64(*lane)
			if mayBeTie(sum) {
				sum = offTie(product, float64(*lane), sum)
			}
			*lane = float32(sum)
		}
	}
}

// total adds the upper half of the lanes to the lower until one is left.
func (p Products) total() float32 {
	for half := len(p) / 2; half > 0; half /= 2 {
		for i := range half {
			p[i] += p[half+i]
		}
	}
	return p[0]
}

// mayBeTie reports whether x could lie halfway between two float32 values. Only then can a second rounding do harm.
func mayBeTie(x float64) bool {
	const smallestNormal = (1023 - 126) << 52
	bits := math.Float64bits(x)
	return bits<<35 == 1<<63 || bits<<1 < smallestNormal<<1 && bits<<36 == 0
}

// offTie moves the rounded sum of a and b a step towards the true one.
func offTie(a, b, sum float64) float64 {
	part := sum - a
	if lost := (a - (sum - part)) + (b - part); lost > 0 || lost < 0 {
		return math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return sum
}

// mxfp4Tables holds the 16 values of a block under each scale, as each tier looks them up.
type mxfp4Tables struct {
	floats [256][16]float32
	planes [256]planes
}

var mxfp4 = sync.OnceValue(func() *mxfp4Tables {
	tables, elements := new(mxfp4Tables), CodecOf(soft.E2M1)
	for code, scale := range CodecOf(soft.E8M0).values {
		elements.multiply(tables.floats[code][:], counting[:], scale)
		tables.planes[code].fit(tables.floats[code][:])
	}
	return tables
})

var shuffleBuffers = sync.Pool{New: func() any { return new([]float32) }}

// MatVecMXFP4 sets some first part of dst to the totals that AddProducts gives for rows
// of e2m1 with an e8m0 scale for each 32, only faster. It returns the length of that part.
func (t Tier) MatVecMXFP4(dst []float32, elements, scales []byte, x []float32) int {
	const fewestRows = 16 // that repay the shuffle
	if t == Scalar || len(dst) < fewestRows || len(x) == 0 || len(x) > maxCall {
		return 0
	}
	tables, rotation := unsafe.Pointer(&mxfp4().planes), 2
	switch t {
	case AVX512:
		tables, rotation = unsafe.Pointer(&mxfp4().floats), 1
	case NEON:
		rotation = 3
	}
	buffer := shuffleBuffers.Get().(*[]float32)
	defer shuffleBuffers.Put(buffer)
	shuffled := alignedFloats(buffer, len(x))
	shuffle(shuffled, x, rotation)

	// The rows of a pair lie far apart, so that each goes on where it stopped and prefetching never restarts.
	apart, blocks := len(dst)/2, len(x)/32
	elements, scales = elements[:2*apart*blocks*16], scales[:2*apart*blocks]
	for r, rows := 0, maxCall/len(x); r < apart; r += rows {
		t.dotMXFP4(&dst[r], &elements[r*blocks*16], &scales[r*blocks], min(rows, apart-r), apart, &shuffled[0], blocks, (*byte)(tables))
	}
	for r, total := range dst[:2*apart] {
		dst[r] = plainNaN(total)
	}
	return 2 * apart
}

// alignedFloats returns n values of a buffer that start a cache line. It grows the buffer if need be.
func alignedFloats(buffer *[]float32, n int) []float32 {
	if len(*buffer) < n+16 {
		*buffer = make([]float32, n+16)
	}
	return (*buffer)[-uintptr(unsafe.Pointer(&(*buffer)[0]))%64/4:][:n]
}

// shuffle moves each value to the index that has the low four bits of its own rotated to the left.
func shuffle(dst, x []float32, rotation int) {
	for low := range 16 {
		to := dst[low<<rotation&15|low>>(4-rotation):]
		for i := 0; i < len(x); i += 16 {
			to[i] = x[i+low]
		}
	}
}
