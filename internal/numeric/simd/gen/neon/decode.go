package main

// decoding points to a simd.decoding.
type decoding struct{ base, hasOddOne scalar }

func newDecoding(p scalar) decoding { return decoding{p, loadScalar(1, p.field("decoding_hasOddOne"))} }

// words returns the entries for 16 codes.
func (d decoding) words(codes vec) []vec {
	moved := ADD(B, codes, each(B, d.base.field("decoding_offset")))
	row, column := USHR(B, moved, 4), AND(moved, all(B, 15))
	// This wraps the 16 highest magnitudes round to just below the lowest. No other has a place in the table.
	edge := AND(ADD(B, codes, all(B, 16)), each(B, d.base.field("decoding_magnitudes")))

	low := d.base.field("decoding_planes")
	var planes []vec
	for _, p := range []address{low, low.plus("plane__size")} {
		ordinary := EOR(TBL(table(p.plus("plane_row")), row), TBL(table(p.plus("plane_column")), column))
		planes = append(planes, EOR(ordinary, TBL2(tablePair(p.plus("plane_top"), p.plus("plane_bottom")), edge)))
	}
	when(d.hasOddOne, "decoded", func() {
		isOddOne, oddOne := CMEQ(B, codes, all(B, 0x80)), d.base.field("decoding_oddOne")
		BIT(planes[0], each(B, oddOne), isOddOne)
		BIT(planes[1], each(B, oddOne.plus("1")), isOddOne)
	})
	return zip(B, planes[0], planes[1])
}
