package model

// RowPairs returns FP4 elements of the given shape in C order, where each stored byte holds one column of two rows.
// The even row is in the low nibble. The rows must have an even length.
func RowPairs(pairs *Stored, shape []int64) *Stored {
	codes := *pairs
	codes.Header, codes.Data = FloatHeader(pairs.Name, e2m1, shape), rowPairs{pairs, shape[len(shape)-1]}
	return &codes
}

type rowPairs struct {
	pairs *Stored
	cols  int64
}

func (r rowPairs) ReadAt(dst []byte, offset int64) (done int, err error) {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	for done < len(dst) {
		first := 2 * (offset + int64(done))
		row, col := first/r.cols, first%r.cols
		n := int(min(int64(len(dst)-done), (r.cols-col)/2, step))
		src := resize(&buffers.elements, 2*n)
		if err := r.pairs.Fill(src, row/2*r.cols+col); err != nil {
			return done, err
		}
		shift := row % 2 * 4
		for i := range n {
			dst[done+i] = src[2*i]>>shift&15 | src[2*i+1]>>shift<<4
		}
		done += n
	}
	return done, nil
}
