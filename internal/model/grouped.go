package model

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A row of a [Grouped] tensor is decoded whole, so these limit its length and its number of groups.
const (
	MaxGroupedRow = 1 << 20
	MaxGroups     = 1 << 16
)

// Grouped says how the values of a tensor follow from integer codes: (code − zero point) × scale, in float32, where each
// group of a row has its own zero point and scale. narrow decodes such tensors, and does not write them.
//
// Layouts differ in where they keep the three, so each has a function that loads some rows into one plain form.
type Grouped struct {
	DType          string
	Scales, Biases *Stored   // the second may be nil; see Band.Biases
	Others         []*Stored // the remaining parts, but for the codes

	// Scheme is the one that narrow would write so, or zero.
	Scheme block.Scheme

	Bits             int   // of a stored code
	Cols             int64 // the last row may be shorter
	Groups, GroupLen int64 // of a row; the last may be shorter
	// Factor, unless it is 0, multiplies each value in a further step.
	Factor float32

	// Load fills a band, whose slices have their lengths, and whose zero points are 0.
	Load     func(*Band) error
	Packing  simd.CodePacking // of a band
	RowBytes int64            // of a band; NewGrouped may add a gap to those of one that IsTransposed
	// IsTransposed is set if a row is stored as a column. Bands are then tall, are kept for later reads,
	// and start at a multiple of 8 rows.
	IsTransposed bool
}

// A Band is some whole rows of a [Grouped] tensor.
type Band struct {
	First, Rows   int64
	Codes         []byte
	Zeros, Scales []float32 // row by row

	// Biases are added to the values in the format of the scales, which rounds twice.
	Biases []float32
	// GroupOf is empty, or has the group of each column, as [Band.ReadGroupOf] gives it.
	GroupOf []int32
	// Levels is empty, or has what each of 16 codes stands for.
	Levels []float32

	tensor *Tensor
	stage  [2][]byte
}

// NewGrouped returns the tensor that has the given codes, and is stored in the named layout.
func NewGrouped(name string, shape []int64, layout string, codes *Stored, g *Grouped) *Tensor {
	t := &Tensor{Name: name, Shape: shape, Layout: layout, Stored: codes}
	if t.Decoder = (groupedDecoder{t, g}); g.IsTransposed {
		g.RowBytes = spaced(g.RowBytes)
	}
	return t
}

// Grouped returns what t was made from by [NewGrouped], or nil.
func (t *Tensor) Grouped() *Grouped {
	d, _ := t.Decoder.(groupedDecoder)
	return d.g
}

type groupedDecoder struct {
	t *Tensor
	g *Grouped
}

func (d groupedDecoder) DType() string       { return d.g.DType }
func (groupedDecoder) Format() narrow.Format { return f32 }

func (d groupedDecoder) Parts() []*Stored {
	parts := append([]*Stored{d.t.Stored, d.g.Scales, d.g.Biases}, d.g.Others...)
	return slices.DeleteFunc(parts, func(s *Stored) bool { return s == nil })
}

func (d groupedDecoder) Decode(dst narrow.Array, start int64) error {
	return inUnits(dst, start, d.t.Len(), d.g.Cols, d.decodeRows)
}

func (d groupedDecoder) decodeRows(dst []float32, first int64, buffers *scratch, stream bool) error {
	if !d.g.IsTransposed {
		b := &buffers.band
		defer func() { b.tensor = nil }() // the pool must not keep a model alive
		if err := d.load(b, first, container.CeilDiv(int64(len(dst)), d.g.Cols)); err != nil {
			return err
		}
		return d.decodeBand(dst, b, 0, stream)
	}
	height := d.tallBandRows()
	for len(dst) > 0 {
		top := first - first%height
		rows := min(height, d.t.Len()/d.g.Cols-top)
		part := dst[:min(int64(len(dst)), (top+rows-first)*d.g.Cols)]
		err := d.t.model().bands.with(d, top, rows, func(b *Band) error { return d.decodeBand(part, b, first-top, stream) })
		if err != nil {
			return err
		}
		dst, first = dst[len(part):], top+rows
	}
	return nil
}

func (d groupedDecoder) load(b *Band, first, rows int64) error {
	b.tensor, b.First, b.Rows = d.t, first, rows
	b.Biases, b.GroupOf, b.Levels = b.Biases[:0], b.GroupOf[:0], b.Levels[:0]
	resized(&b.Codes, rows*d.g.RowBytes)
	resized(&b.Scales, rows*d.g.Groups)
	clear(resized(&b.Zeros, rows*d.g.Groups))
	if d.g.Biases != nil {
		resized(&b.Biases, rows*d.g.Groups)
	}
	return d.g.Load(b)
}

// decodeBand fills dst from the given row of a band on.
func (d groupedDecoder) decodeBand(dst []float32, b *Band, row int64, stream bool) error {
	g := d.g
	from, to := row*g.Groups, (row+container.CeilDiv(int64(len(dst)), g.Cols))*g.Groups
	if err := d.checkFinite(g.Scales, b.Scales[from:to], b.First+row); err != nil {
		return err
	}
	groups := simd.Groups{Packing: g.Packing, Len: int(g.GroupLen), Zeros: b.Zeros[from:to], Scales: b.Scales[from:to]}
	if len(b.Levels) > 0 {
		groups.Levels = (*[16]float32)(b.Levels)
	}
	if g.Biases != nil {
		groups.Biases = b.Biases[from:to]
		groups.BiasFormat, _ = soft.Lookup(g.Scales.DType)
		if err := d.checkFinite(g.Biases, groups.Biases, b.First+row); err != nil {
			return err
		}
	}
	stream = stream && g.Factor == 0 // which reads the values again
	codes := b.Codes[row*g.RowBytes:]
	if g.rowsFollowOn() && len(b.GroupOf) == 0 {
		simd.Active.DecodeGroups(dst, codes, &groups, stream)
	} else {
		g.decodeByRow(dst, codes, &groups, b.GroupOf, stream)
	}
	if g.Factor != 0 {
		for i := range dst {
			dst[i] *= g.Factor
		}
	}
	return nil
}

// rowsFollowOn reports whether a band is as good as one long row.
func (g *Grouped) rowsFollowOn() bool {
	return g.Cols == g.Groups*g.GroupLen && int64(g.Packing.Size(int(2*g.Cols))) == 2*g.RowBytes
}

func (g *Grouped) decodeByRow(dst []float32, codes []byte, all *simd.Groups, groupOf []int32, stream bool) {
	row, first := *all, int64(0)
	for values := range slices.Chunk(dst, int(g.Cols)) {
		if row.Zeros, row.Scales = all.Zeros[first:][:g.Groups], all.Scales[first:]; g.Biases != nil {
			row.Biases = all.Biases[first:]
		}
		if len(groupOf) == 0 {
			simd.Active.DecodeGroups(values, codes, &row, stream)
		} else {
			simd.Active.DecodeScattered(values, codes, &row, groupOf, stream)
		}
		codes, first = codes[g.RowBytes:], first+g.Groups
	}
}

// checkFinite is for the scales or the biases of the rows from the given one on.
func (d groupedDecoder) checkFinite(part *Stored, values []float32, row int64) error {
	i := int64(firstNonFinite(values))
	if i < 0 {
		return nil
	}
	element := (row+i/d.g.Groups)*d.g.Cols + min(i%d.g.Groups*d.g.GroupLen, d.g.Cols-1)
	return d.t.model().Fault(BadScale, d.t.Name, "%s gives %g for its group at index %s", quote(part.Name), values[i], spell.Position(d.t.Shape, element))
}

// firstNonFinite returns the index of the first NaN or infinity, or -1.
func firstNonFinite(values []float32) int {
	const magnitude, inf = 0x7fffffff, 0x7f800000
	if simd.Active.Peak(narrow.Cast[byte](values), 32, magnitude) < inf {
		return -1
	}
	return slices.IndexFunc(values, func(x float32) bool { return math.Float32bits(x)&magnitude >= inf })
}

// Stage returns one of two buffers for Load to work in.
func (b *Band) Stage(which int, size int64) []byte { return resized(&b.stage[which], size) }

// ReadFloats fills dst from a floating-point part, from the given element on. It uses the first stage.
func (b *Band) ReadFloats(dst []float32, part *Stored, start int64) error {
	values, err := part.array(&b.stage[0], part.Format, start, len(dst))
	if err == nil {
		narrow.Unpack(dst, values, narrow.Mode{})
	}
	return err
}

// ReadGroupOf sets GroupOf from a part that has an i32 for each column, unless that is nil or has the groups in their order.
func (b *Band) ReadGroupOf(part *Stored) error {
	if part == nil {
		return nil
	}
	g := b.tensor.Grouped()
	groupOf := resized(&b.GroupOf, g.Cols)
	if err := part.Fill(narrow.Cast[byte](groupOf), 0); err != nil {
		return err
	}
	// compressed-tensors leaves them all -1 until it has chosen an order.
	isInOrder, isUnset := true, true
	for col, group := range groupOf {
		first := int64(group) * g.GroupLen
		isInOrder, isUnset = isInOrder && first <= int64(col) && int64(col) < first+g.GroupLen, isUnset && group == -1
	}
	if col := slices.IndexFunc(groupOf, func(group int32) bool { return group < 0 || int64(group) >= g.Groups }); col >= 0 && !isUnset {
		return b.Fault("%s puts column %d in group %d, but there are %s", quote(part.Name), col, groupOf[col], spell.Count(g.Groups, "group"))
	}
	if isInOrder || isUnset {
		b.GroupOf = groupOf[:0]
	}
	return nil
}

// Fault returns the error for a part whose data does not fit the tensor.
func (b *Band) Fault(format string, args ...any) error {
	return b.tensor.model().Fault(BadScale, b.tensor.Name, format, args...)
}
