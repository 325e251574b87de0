package model

import (
	"sync"
)

// A readAhead serves many short reads of a stored tensor, in rising order, from a few long ones.
type readAhead struct {
	from   *Stored
	offset int64
	held   []byte
	room   [64 << 10]byte
}

var readAheads = sync.Pool{New: func() any { return new(readAhead) }}

func (r *readAhead) ReadAt(p []byte, offset int64) (int, error) {
	end := offset + int64(len(p))
	if offset < r.offset || end > r.offset+int64(len(r.held)) {
		if len(p) > len(r.room) || end > r.from.Bytes {
			return r.from.Data.ReadAt(p, offset)
		}
		r.held = nil
		room := r.room[:min(int64(len(r.room)), r.from.Bytes-offset)]
		if n, err := r.from.Data.ReadAt(room, offset); n < len(room) {
			return 0, err
		}
		r.offset, r.held = offset, room
	}
	return copy(p, r.held[offset-r.offset:]), nil
}

// readingAhead returns a matrix with the values of t, for one goroutine that reads a little of each row, and then calls done.
func readingAhead(t *Tensor) (same *Tensor, done func()) {
	var taken []*readAhead
	ahead := func(part *Stored) *Stored {
		if part == nil || part.Bytes/t.Shape[0] > worthSeek {
			return part
		}
		r := readAheads.Get().(*readAhead)
		r.from, r.held, taken = part, nil, append(taken, r)
		buffered := *part
		buffered.Data = r
		return &buffered
	}
	done = func() {
		for _, r := range taken {
			r.from = nil
			readAheads.Put(r)
		}
	}
	switch t.Decoder.(type) {
	case plainDecoder:
		return NewPlain(ahead(t.Stored)), done
	case scaledDecoder:
		scaled := *t.Scaled
		scaled.Scales, scaled.Global = ahead(scaled.Scales), ahead(scaled.Global)
		return NewScaled(t.Name, t.Shape, t.Layout, ahead(t.Stored), &scaled), done
	}
	return t, done
}
