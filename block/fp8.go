package block

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// zeroBlockScale is what compressed-tensors stores for a block of zeros. Loaders may divide by it.
const zeroBlockScale = 0x1p-7

// setFP8Scale stores and returns the scale that takes a block's peak to the largest element.
func (j *job) setFP8Scale(index int, peak uint32) float32 {
	format, largest := j.m.scaleFormat(), j.m.elementFormat().Max()
	ideal, mode := float64(math.Float32frombits(peak))/largest, soft.Mode{Saturate: true}
	if peak == 0 {
		ideal = zeroBlockScale
	}
	if j.options.PowerOfTwoScales {
		ideal = j.powerOfTwoScale(ideal, peak)
	}
	if ideal < format.MinNormal() {
		mode.Rounding = soft.ToPositiveInf // subnormal steps are coarse, and one down would clip much or all
	}
	code, _ := format.Encode(ideal, mode)
	if ceiling := j.ceiling().Max(); ideal*largest <= ceiling && format.Decode(code)*largest > ceiling {
		code--
	}
	j.m.Scales.SetBits(index, code)
	return float32(format.Decode(code))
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

func (j *job) fp8Tensor() bool {
	peak := math.Float32bits(j.options.AbsMax)
	if peak >= j.limit {
		return false
	}
	scale := [1]float32{j.setFP8Scale(0, peak)}
	for i, total := 0, j.m.Elements.Len(); i < total; i += stretch {
		n := min(total-i, stretch)
		if !j.knownFinite && peakOf(j.src.From(i), n) >= infinity {
			return false
		}
		j.encode(i, n, &simd.Factors{Values: scale[:], Shift: simd.OneFactor}, n)
	}
	return true
}

func (j *job) fp8Rows() bool {
	cols := j.m.Cols
	for row := range j.m.Rows {
		peak := peakOf(j.src.From(row*cols), cols)
		if peak >= j.limit {
			return false
		}
		scale := [1]float32{j.setFP8Scale(row, peak)}
		j.encode(row*cols, cols, &simd.Factors{Values: scale[:], Shift: simd.OneFactor}, cols)
	}
	return true
}

const (
	tileShift = 7
	tileSize  = 1 << tileShift
	partShift = 5 // a row of a tile is measured in parts of 32
)

func (j *job) fp8Tiles() bool {
	for row := 0; row < j.m.Rows; row += tileSize {
		for col := 0; col < j.m.Cols; col += stretch {
			if !j.fp8TileRun(row, col, min(j.m.Rows-row, tileSize), min(j.m.Cols-col, stretch)) {
				return false
			}
		}
	}
	return true
}

// fp8TileRun does the tiles that lie side by side in a rectangle.
func (j *job) fp8TileRun(top, left, height, width int) bool {
	var parts, peaks [stretch >> partShift]uint32
	cols := j.m.Cols
	for row := top; row < top+height; row++ {
		simd.Active.BlockPeaks(parts[:], j.src.From(row*cols+left), width, partShift)
		for i, part := range parts[:(width-1)>>partShift+1] {
			peaks[i] = max(peaks[i], part)
		}
	}
	var scales [stretch >> tileShift]float32
	_, across := j.m.grid()
	for i := range (width-1)>>tileShift + 1 {
		const partsInTile = tileSize >> partShift
		peak := slices.Max(peaks[i*partsInTile:][:partsInTile])
		if peak >= j.limit {
			return false
		}
		scales[i] = j.setFP8Scale(top>>tileShift*across+left>>tileShift+i, peak)
	}
	// While this rectangle is encoded the next is fetched, from beside it or from the start of the band below.
	toNext := width
	if left+width == cols {
		toNext = height*cols - left
	}
	for row := top; row < top+height; row++ {
		j.encode(row*cols+left, width, &simd.Factors{Values: scales[:], Shift: tileShift}, toNext)
	}
	return true
}
