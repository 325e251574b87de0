package strided

import (
	"io"
	"slices"

	"github.com/narrowfloat/narrow/internal/container"
)

// Tiles are the copy of an array whose axes are out of order.
//
// Gathering each row of a transposed matrix on demand would touch every page of the file once for every few rows. So the
// file is read once, from start to end, and each stretch is put in C order as one tile. A few rows of the matrix
// are then one run in each tile.
type tiles struct {
	whole, tile box
	room        container.Room
	limit       int64 // of a read
}

func stage(whole box, src io.ReaderAt, scratch *container.Scratch, b budget) (t *tiles, err error) {
	t = &tiles{whole: whole, tile: whole.clone(), limit: b.read}
	items, count := b.tile/whole.itemSize, int64(1)
	for _, i := range whole.byStride() {
		// Tiles of nearly one size leave little of the room unused.
		n := whole.axes[i].n
		cuts := container.CeilDiv(n, max(items, 1))
		t.tile.axes[i].n = container.CeilDiv(n, cuts)
		items, count = items/n, count*container.CeilDiv(n, t.tile.axes[i].n)
	}
	t.tile.pack()
	if t.room, err = scratch.Room(count * t.tile.size()); err != nil {
		return nil, err
	}
	buffer := make([]byte, t.tile.size())
	return t, t.each(make([]int64, len(whole.axes)), whole, func(place int64, origin []int64, part box) error {
		for i, a := range t.tile.axes {
			part.axes[i].to = a.to
		}
		if err := part.at(origin).gather(buffer, src, b.read); err != nil {
			return err
		}
		_, err := t.room.WriteAt(buffer, place)
		return err
	})
}

func (t *tiles) fill(dst []byte, origin []int64, wanted box) error {
	return t.each(origin, wanted, func(place int64, first []int64, part box) error {
		var to int64
		part.start = place
		for i, a := range t.tile.axes {
			part.axes[i].from = a.to
			part.start += first[i] % a.n * a.to
			to += (first[i] - origin[i]) * part.axes[i].to
		}
		return part.gather(dst[to:], t.room, t.limit)
	})
}

// each cuts a box along the edges of the tiles, in the order of the file. Visit is given the place of a tile in the room,
// and the box's part of it, with the indices of its first element. It may change the part.
func (t *tiles) each(origin []int64, b box, visit func(place int64, first []int64, part box) error) error {
	order, first, part := t.whole.byStride(), slices.Clone(origin), b.clone()
	for more := true; more; {
		var number int64
		for _, i := range slices.Backward(order) {
			edge := t.tile.axes[i].n
			number = number*container.CeilDiv(t.whole.axes[i].n, edge) + first[i]/edge
			part.axes[i] = b.axes[i]
			part.axes[i].n = min(edge-first[i]%edge, origin[i]+b.axes[i].n-first[i])
		}
		if err := visit(number*t.tile.size(), first, part); err != nil {
			return err
		}
		more = false
		for _, i := range order {
			first[i] += part.axes[i].n
			if more = first[i] < origin[i]+b.axes[i].n; more {
				break
			}
			first[i] = origin[i]
		}
	}
	return nil
}
