package model

import (
	"io"
	"slices"
	"sync"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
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

// A row of a transposed stack takes one value from every row of a member, and a read for each would be far too slow.
// So the members are decoded in patches of many columns, which are kept until the rows that cross them are done.
const (
	patchLen      = 96 << 10 // elements
	patchesAcross = 16       // that one row of a large stack crosses
)

// A Stacker makes tensors that are stacks of others. They share its cache, of at most 18 MiB. The zero Stacker is ready for use.
type Stacker struct {
	// Three sets, since the workers of a run are seldom further apart.
	slots [3 * patchesAcross]slot
}

// A patch is a rectangle of a member.
type patch struct {
	member                *Tensor
	top, left, rows, cols int64
}

type slot struct {
	sync.RWMutex
	patch
	values []byte
}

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
	s := &stack{StackOrder: order, cache: c, members: members, format: first.Format(), rows: first.Shape[0], cols: first.Len() / first.Shape[0]}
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
	cache      *Stacker
	members    []*Tensor
	format     narrow.Format
	rows, cols int64 // of a member
}

// width returns the number of rows that the members of one expert have together.
func (s *stack) width() int64 { return int64(s.PerExpert) * s.rows }

func (s *stack) fill(dst narrow.Array, start int64) error {
	switch {
	case !s.IsTransposed:
		return s.readInOrder(dst.Bytes(), start)
	case s.format.Size(1) == 2:
		return readAcross(s, narrow.Cast[uint16](dst.Bytes()), start)
	}
	return readAcross(s, narrow.Cast[uint32](dst.Bytes()), start)
}

func (s *stack) decode(dst []byte, member *Tensor, start int64) error {
	return member.Decode(narrow.ArrayOf(s.format, dst, len(dst)/int(s.format.Size(1))), start)
}

func (s *stack) readInOrder(dst []byte, start int64) error {
	for each := s.rows * s.cols; len(dst) > 0; start += each - start%each {
		n := min(int64(len(dst)), s.format.Size(each-start%each))
		if err := s.decode(dst[:n], s.members[start/each], start%each); err != nil {
			return err
		}
		dst = dst[n:]
	}
	return nil
}

// patchShape makes a patch as wide as the cache allows, in whole blocks of any scheme if there is room for one.
func (s *stack) patchShape() (rows, cols int64) {
	rows = min(max(container.CeilDiv(s.rows, int64(patchesAcross/s.PerExpert)), patchLen/s.cols), s.rows, patchLen)
	cols = min(patchLen/rows, s.cols)
	if cols < s.cols && cols > blockLen {
		cols -= cols % blockLen
	}
	return rows, cols
}

// readAcross fills dst from a transposed stack. Each turn takes the part that comes from one set of patches:
// those that have the same columns of one expert's members.
func readAcross[T bits](s *stack, dst []T, start int64) error {
	width, perExpert := s.width(), int64(s.PerExpert)
	rows, cols := s.patchShape()
	bands := container.CeilDiv(s.rows, rows)
	for count := bands * perExpert; len(dst) > 0; {
		expert, col := start/width/s.cols, start/width%s.cols
		p := patch{left: col - col%cols}
		p.cols = min(cols, s.cols-p.left)
		set, origin := expert*container.CeilDiv(s.cols, cols)+p.left/cols, (expert*s.cols+p.left)*width
		part := dst[:min(int64(len(dst)), origin+p.cols*width-start)]
		for turn := range count {
			// Workers that come to a set together start at different patches, and so share the decoding.
			i := (turn + start/int64(len(part))) % count
			member := i / bands
			p.member, p.top = s.members[expert*perExpert+member], i%bands*rows
			p.rows = min(rows, s.rows-p.top)
			at := placement{first: origin - start + member*s.rows + p.top, rowStep: 1, colStep: width}
			if s.IsInterleaved {
				at.first, at.rowStep = origin-start+p.top*perExpert+member, perExpert
			}
			if err := spread(s, part, p, at, &s.cache.slots[(set*count+i)%int64(len(s.cache.slots))]); err != nil {
				return err
			}
		}
		dst, start = dst[len(part):], start+int64(len(part))
	}
	return nil
}

// A placement puts row r and column c of a patch at index first + r*rowStep + c*colStep, which may lie outside the slice.
type placement struct{ first, rowStep, colStep int64 }

// spread copies those values of a patch that belong in dst. It decodes the patch only if there are any.
func spread[T bits](s *stack, dst []T, p patch, at placement, in *slot) error {
	var values []T
	for col := max(-at.first/at.colStep, 0); col < p.cols && at.first+col*at.colStep < int64(len(dst)); col++ {
		first := at.first + col*at.colStep
		from := container.CeilDiv(max(-first, 0), at.rowStep)
		to := min(container.CeilDiv(int64(len(dst))-first, at.rowStep), p.rows)
		if from >= to {
			continue
		}
		if values == nil {
			release, err := in.hold(s, p)
			if err != nil {
				return err
			}
			defer release()
			values = narrow.Cast[T](in.values)
		}
		for row := from; row < to; row++ {
			dst[first+row*at.rowStep] = values[row*p.cols+col]
		}
	}
	return nil
}

// hold has the slot keep the values of a patch until release is called.
func (in *slot) hold(s *stack, p patch) (release func(), err error) {
	if in.RLock(); in.patch == p {
		return in.RUnlock, nil
	}
	in.RUnlock()
	if in.Lock(); in.patch == p { // another reader came first
		return in.Unlock, nil
	}
	in.patch = patch{}
	if err := s.decodePatch(resize(&in.values, int(s.format.Size(p.rows*p.cols))), p); err != nil {
		in.Unlock()
		return nil, err
	}
	in.patch = p
	return in.Unlock, nil
}

func (s *stack) decodePatch(dst []byte, p patch) error {
	start := p.top*s.cols + p.left
	if p.cols == s.cols {
		return s.decode(dst, p.member, start)
	}
	member, done := readingAhead(p.member)
	defer done()
	for row := range slices.Chunk(dst, int(s.format.Size(p.cols))) {
		if err := s.decode(row, member, start); err != nil {
			return err
		}
		start += s.cols
	}
	return nil
}
