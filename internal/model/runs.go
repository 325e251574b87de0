package model

const (
	// worthSeek is the most bytes between two wanted runs that are read through, to spare a call.
	worthSeek = 8 << 10
	// throughBytes is the most that is read at once for that.
	throughBytes = 128 << 10
)

// runs are stretches of a stored tensor of one length, at even distances. All is in bytes but the count.
type runs struct{ offset, length, stride, count int64 }

// each calls use on each run in turn. It reads those that are close together at once.
func (r runs) each(part *Stored, buffer *[]byte, use func(i int64, run []byte)) error {
	together := int64(1)
	if r.stride-r.length <= worthSeek {
		together = max(throughBytes/r.stride, 1)
	}
	for first := int64(0); first < r.count; first += together {
		n := min(together, r.count-first)
		data := resized(buffer, (n-1)*r.stride+r.length)
		if err := part.Fill(data, r.offset+first*r.stride); err != nil {
			return err
		}
		for i := range n {
			use(first+i, data[i*r.stride:][:r.length])
		}
	}
	return nil
}

// copyTo puts the runs the given distance apart in dst.
func (r runs) copyTo(dst []byte, stride int64, part *Stored, buffer *[]byte) error {
	if r.stride == r.length && stride == r.length {
		return part.Fill(dst[:r.count*stride], r.offset)
	}
	if r.stride-r.length <= worthSeek {
		return r.each(part, buffer, func(i int64, run []byte) { copy(dst[i*stride:], run) })
	}
	for i := range r.count {
		if err := part.Fill(dst[i*stride:][:r.length], r.offset+i*r.stride); err != nil {
			return err
		}
	}
	return nil
}
