package block

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// zeroBlockScale is what compressed-tensors stores for a block of zeros. Loaders may divide by it.
const zeroBlockScale = 0x1p-7

// setFP8Scales stores and sets the scales that take blocks' peaks to the largest element, from the given index on.
// It reports whether the peaks were all below the limit.
func (j *job) setFP8Scales(scales []float32, peaks []uint32, index int) bool {
	format, largest, ceiling := j.m.scaleFormat(), j.m.elementFormat().Max(), j.ceiling().Max()
	leastNormal := format.MinNormal()
	for i, peak := range peaks {
		if peak >= j.limit {
			return false
		}
		ideal, mode := float64(math.Float32frombits(peak))/largest, soft.Mode{Saturate: true}
		if peak == 0 {
			ideal = zeroBlockScale
		}
		if j.options.PowerOfTwoScales {
			ideal = j.powerOfTwoScale(ideal, peak)
		}
		if ideal < leastNormal {
			mode.Rounding = soft.ToPositiveInf // subnormal steps are coarse, and one down would clip much or all
		}
		code, scale := uint64(math.Float32bits(float32(ideal))), float64(float32(ideal))
		if format != soft.F32 || ideal < leastNormal { // or else the CPU's own rounding is the same, and far quicker
			code, _ = format.Encode(ideal, mode)
			scale = format.Decode(code)
		}
		if ideal*largest <= ceiling && scale*largest > ceiling {
			code--
			scale = format.Decode(code)
		}
		j.m.Scales.SetBits(index+i, code)
		scales[i] = float32(scale)
	}
	return true
}

// powerOfTwoScale returns the least that clips nothing, or half of it if the peak would then decode past the ceiling.
func (j *job) powerOfTwoScale(ideal float64, peak uint32) float64 {
	scale, elements := math.Ldexp(1, math.Ilogb(ideal)), j.m.elementFormat()
	if scale < ideal {
		scale *= 2
	}
	code, _ := elements.Encode(float64(math.Float32frombits(peak))/scale, soft.Mode{Rounding: soft.ToPositiveInf})
	if elements.Decode(code)*scale > j.ceiling().Max() {
		scale /= 2
	}
	return scale
}

// encodeRows writes the elements from index i on. Meanwhile it raises the peaks, unless they
// are nil, to those of the values that lie ahead by the given count.
func (j *job) encodeRows(i int, r simd.Rows, scales []float32, peaks []uint32, ahead int) {
	simd.Active.QuantizeRows(&j.quantizer, j.seek(i, max(ahead, r.Length)), j.src.From(i), r, scales, peaks, j.src.From(i+ahead))
}

func (j *job) fp8Tensor() bool {
	const piece = 4 * stretch
	var scale [1]float32
	if !j.setFP8Scales(scale[:], []uint32{math.Float32bits(j.options.AbsMax)}, 0) {
		return false
	}
	seen := []uint32{0}
	if j.knownFinite {
		seen = nil
	}
	for i, total := 0, j.m.Elements.Len(); i < total; i += piece {
		j.encodeRows(i, simd.Rows{Count: 1, Length: min(total-i, piece), Shift: simd.OneFactor}, scale[:], seen, 0)
		if seen != nil && seen[0] >= infinity {
			return false
		}
	}
	return true
}

func (j *job) fp8Rows() bool {
	height := min(max(4*stretch/max(j.m.Cols, 1), 1), simd.MostScales)
	return j.fp8Strip(0, simd.Rows{Count: height, Length: j.m.Cols, Shift: simd.OneFactor})
}

const (
	tileShift = 7
	tileSize  = 1 << tileShift
)

func (j *job) fp8Tiles() bool {
	const widest = simd.MostScales * tileSize
	for left := 0; left < j.m.Cols; left += widest {
		if !j.fp8Strip(left, simd.Rows{Count: tileSize, Length: min(j.m.Cols-left, widest), Shift: tileShift}) {
			return false
		}
	}
	return true
}

// fp8Strip does some columns from top to bottom, in bands of the given shape. It measures each band while it encodes the one above.
func (j *job) fp8Strip(left int, band simd.Rows) bool {
	var (
		peaks  [simd.MostScales]uint32
		scales [simd.MostScales]float32
	)
	rows, cols, height := j.m.Rows, j.m.Cols, band.Count
	// inPieces splits rows that do not follow each other in memory. Only a strip of tiles has those.
	inPieces := func(top, bottom int, do func(i int, r simd.Rows)) {
		r := band
		if r.Count = bottom - top; band.Length < cols {
			r.Count = 1
		}
		for row := top; row < bottom; row += r.Count {
			do(row*cols+left, r)
		}
	}
	inPieces(0, min(rows, height), func(i int, r simd.Rows) { simd.Active.RaisePeaks(peaks[:], j.src.From(i), r) })
	_, across := j.m.grid()
	for top := 0; top < rows; top += height {
		bottom := min(top+height, rows)
		paired := max(min(bottom, rows-height), top) // the rows before this have one in the next band
		first, count, unpaired := top, bottom-top, scales[:]
		if band.Shift == simd.OneFactor {
			unpaired = scales[paired-top:]
		} else {
			first, count = top>>tileShift*across+left>>tileShift, (band.Length-1)>>tileShift+1
		}
		if !j.setFP8Scales(scales[:], peaks[:count], first) {
			return false
		}
		clear(peaks[:count])
		inPieces(top, paired, func(i int, r simd.Rows) { j.encodeRows(i, r, scales[:], peaks[:], height*cols) })
		inPieces(paired, bottom, func(i int, r simd.Rows) { j.encodeRows(i, r, unpaired, nil, 0) })
	}
	return true
}
