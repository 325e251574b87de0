package types

// A Packing is a set of rules for offsets and strides.
type Packing uint8

// The packings. Memory that no host can see has none.
const (
	Std140 Packing = iota + 1
	Std430
	ScalarPacking
)

// A Layout says how a value lies in memory.
type Layout struct {
	Packing  Packing
	RowMajor bool
}

type extent struct {
	size, align int64
	offsets     []int64
}

// Member returns the layout of member i of t.
func (l Layout) Member(t *Type, i int) Layout {
	if t.IsBlock() {
		l.RowMajor = t.Fields[i].RowMajor
	}
	return l
}

// Extent returns the size and the alignment of t in bytes. An unsized array has no size, and a length
// that can be specialized counts as its default.
func (l Layout) Extent(t *Type) (size, align int64) {
	switch t.Kind {
	case KindReference:
		return 8, 8
	case KindVector:
		n, width := int64(max(t.Len.N, 1)), int64(t.Elem.Bits/8)
		switch {
		case l.Packing == ScalarPacking:
			return n * width, width
		case n == 3:
			return n * width, 4 * width
		}
		return n * width, min(n, 4) * width
	case KindMatrix, KindArray:
		elem, n := l.repeats(t)
		size, align = l.Extent(elem)
		align = l.aggregateAlign(align)
		if l.Packing == ScalarPacking && n > 0 { // the last element has no padding
			return (n-1)*roundUp(size, align) + size, align
		}
		return n * roundUp(size, align), align
	case KindStruct:
		e := l.structure(t)
		return e.size, e.align
	}
	width := int64(max(t.Bits/8, 1))
	return width, width
}

// repeats returns what lies one after another in an array or a matrix, and how often.
func (l Layout) repeats(t *Type) (*Type, int64) {
	if t.Kind == KindMatrix && l.RowMajor {
		return Vector(t.Scalar(), t.Len.N), int64(t.Elem.Len.N)
	}
	return t.Elem, int64(t.Len.N)
}

// Stride returns the distance between the elements of an array, or the columns or rows of a matrix.
func (l Layout) Stride(t *Type) int64 {
	elem, _ := l.repeats(t)
	size, align := l.Extent(elem)
	return roundUp(size, l.aggregateAlign(align))
}

// Offsets returns where each member of a structure starts.
func (l Layout) Offsets(t *Type) []int64 { return l.structure(t).offsets }

func (l Layout) structure(t *Type) *extent {
	if e := t.extents[l]; e != nil {
		return e
	}
	e := &extent{align: l.aggregateAlign(1)}
	var next int64
	for i, f := range t.Fields {
		size, align := l.Member(t, i).Extent(f.Type)
		if f.HasOffset {
			next = f.Offset
		}
		next = roundUp(next, max(align, f.Align))
		e.offsets = append(e.offsets, next)
		next += size
		e.size, e.align = max(e.size, next), max(e.align, align)
	}
	if l.Packing != ScalarPacking {
		e.size = roundUp(e.size, e.align)
	}
	t.extents[l] = e
	return e
}

func (l Layout) aggregateAlign(align int64) int64 {
	if l.Packing == Std140 {
		return max(align, 16)
	}
	return align
}

func roundUp(n, align int64) int64 { return (n + align - 1) / align * align }

// ReferenceStride returns how far adding one moves a reference: to the end of its block's last member, and on to its alignment.
func (t *Type) ReferenceStride() int64 {
	block := t.Elem
	last := len(block.Fields) - 1
	size, _ := block.Layout.Member(block, last).Extent(block.Fields[last].Type)
	return roundUp(block.Layout.Offsets(block)[last]+size, t.Align)
}
