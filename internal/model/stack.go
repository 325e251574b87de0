package model

import (
	"io"
	"slices"

	"github.com/narrowfloat/narrow"
)

// A StackOrder says how the members of a stack lie in it.
type StackOrder struct {
	// PerExpert is how many members make one matrix: 2 for an expert's gate and up projections.
	PerExpert int
	// IsTransposed is set if the rows of a member become columns.
	IsTransposed bool
	// IsInterleaved is set if the members of a transposed matrix take turns, column by column.
	IsInterleaved bool
}

// A Stacker makes tensors that are stacks of others. Those that are transposed share its [Panels]. The zero Stacker is ready for use.
type Stacker struct{ panels Panels }

// Stack returns a tensor that has a matrix for each expert, made of the next members, or a row if those are vectors.
// Nothing holds its bytes: they are read from the members, and its home is the shard of the first.
//
// It is quantized, with no Scaled, if any member is. The result is nil unless the members have one shape and,
// if they are all dense, one format. A dense one must be f16, bf16 or f32.
func (c *Stacker) Stack(name string, members []*Tensor, order StackOrder) *Tensor {
	first, firstQuantized := members[0], slices.IndexFunc(members, (*Tensor).IsQuantized)
	var companions []*Stored
	for _, m := range members {
		if !isStackable(m) || !slices.Equal(m.Shape, first.Shape) || firstQuantized < 0 && m.Format() != first.Format() {
			return nil
		}
		companions = append(companions, m.Companions...)
	}
	if len(first.Shape) != 1 && len(first.Shape) != 2 {
		return nil
	}
	s := &stack{StackOrder: order, panels: &c.panels, members: members, format: first.Format(), rows: first.Shape[0], cols: first.Len() / first.Shape[0]}
	if firstQuantized >= 0 {
		s.format = f32
	}
	shape := []int64{int64(len(members) / order.PerExpert), s.width(), s.cols}[:1+len(first.Shape)]
	if order.IsTransposed {
		slices.Reverse(shape[1:])
	}
	t := NewPlain(Derive(FloatHeader(name, s.format, shape), s.fill))
	t.Stored.Shard = first.Stored.Shard
	if firstQuantized >= 0 {
		like := members[firstQuantized]
		t.Layout, t.Companions, t.Decoder = like.Layout, companions, stackDecoder{t.Decoder, like.DType(), members}
	}
	return t
}

// Unstack is the inverse of [Stacker.Stack], for a stack of matrices that is not interleaved. Name gives that of
// each member. They are dense, and the result is nil unless t is f16, bf16 or f32, or quantized.
func (c *Stacker) Unstack(t *Tensor, order StackOrder, name func(expert, i int) string) []*Tensor {
	experts, rows, cols := int(t.Shape[0]), t.Shape[1], t.Shape[2]
	if order.IsTransposed {
		matrices := sections(t, experts, []int64{rows, cols}, func(int) string { return t.Name })
		if matrices == nil {
			return nil
		}
		t, rows, cols = c.Stack(t.Name, matrices, StackOrder{PerExpert: 1, IsTransposed: true}), cols, rows
	}
	each := order.PerExpert
	return sections(t, experts*each, []int64{rows / int64(each), cols}, func(i int) string { return name(i/each, i%each) })
}

// sections cuts the values of t into dense tensors of one shape, or returns nil.
func sections(t *Tensor, count int, shape []int64, name func(int) string) (parts []*Tensor) {
	values, err := t.Values()
	if err != nil || !isStackable(t) {
		return nil
	}
	for i := range count {
		header := FloatHeader(name(i), t.Format(), shape)
		data := io.NewSectionReader(values, int64(i)*header.Size(), header.Size())
		parts = append(parts, NewPlain(&Stored{Header: header, Bytes: header.Size(), Data: data, Shard: t.Stored.Shard}))
	}
	return parts
}

func isStackable(t *Tensor) bool {
	return t.Refusal == nil && t.Len() > 0 && (t.Format() == f16 || t.Format() == bf16 || t.Format() == f32)
}

// IsStackOfQuantized reports whether t was made by a [Stacker], and so has no codes that could be copied.
func (t *Tensor) IsStackOfQuantized() bool {
	_, is := t.Decoder.(stackDecoder)
	return is
}

type stackDecoder struct {
	Decoder
	scheme  string
	members []*Tensor
}

func (d stackDecoder) DType() string { return d.scheme }

func (d stackDecoder) Parts() (parts []*Stored) {
	for _, m := range d.members {
		parts = append(parts, m.Parts()...)
	}
	return parts
}

// A stack gives the bytes of stacked members.
type stack struct {
	StackOrder
	panels     *Panels
	members    []*Tensor
	format     narrow.Format
	rows, cols int64 // of a member
}

// width returns the number of rows that the members of one expert have together.
func (s *stack) width() int64 { return int64(s.PerExpert) * s.rows }

func (s *stack) fill(dst narrow.Array, start int64) error {
	if !s.IsTransposed {
		return s.readInOrder(dst.Bytes(), start)
	}
	return s.panels.readEach(dst, start, s.width()*s.cols, func(expert int64) *Turned {
		members := s.members[int(expert)*s.PerExpert:][:s.PerExpert]
		return &Turned{
			Members: members, IsInterleaved: s.IsInterleaved, Rows: s.rows, Cols: s.cols, Stride: s.cols, Format: s.format,
			capacity: panelBytes * 3 / 4, // many more workers share a stack than a matrix that is being quantized
		}
	})
}

func (s *stack) readInOrder(dst []byte, start int64) error {
	for each := s.rows * s.cols; len(dst) > 0; start += each - start%each {
		n := min(int64(len(dst)), s.format.Size(each-start%each))
		if err := s.members[start/each].Decode(narrow.ArrayOf(s.format, dst[:n], int(n/s.format.Size(1))), start%each); err != nil {
			return err
		}
		dst = dst[n:]
	}
	return nil
}
