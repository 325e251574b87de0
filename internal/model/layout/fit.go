package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
)

// This file finds the scheme of a candidate from the shapes of its parts, once a layout has said which those are.

func (r *recognizer) unknown(c *candidate, what string) *model.Fault {
	return r.Fault(model.UnknownLayout, c.Name, "is quantized with %s, which narrow cannot decode", what)
}

// missing explains a tensor that has no scale of a known name.
func (r *recognizer) missing(tensor, scale string) *model.Fault {
	fault := r.Fault(model.MissingScale, tensor, "has no scale %s", quote(scale))
	if !r.IsDirectory() {
		fault.Message += "; if that is in another shard, " + giveDirectory
	}
	return fault
}

func (r *recognizer) noKnownScale(c *candidate, expected string) *model.Fault {
	if len(c.parts) == 0 {
		return r.missing(c.Name, expected)
	}
	return r.unknown(c, fmt.Sprintf("a scale of unknown convention (%s)", quote(c.parts[0].Name)))
}

func (r *recognizer) misfit(c *candidate, scales *model.Stored, want string) *model.Fault {
	return r.Fault(model.BadScale, c.Name, "is %s %v, so its scale %s should be %s, not %s %v",
		c.DType, c.Shape, quote(scales.Name), want, scales.DType, scales.Shape)
}

// leftovers judges the tensors that are named after c but are no part of t. It returns those that hold no value.
func (r *recognizer) leftovers(c *candidate, t *model.Tensor) (markers []*model.Stored, refusal *model.Fault) {
	used := t.Parts()
	for _, part := range c.parts {
		if slices.Contains(used, part) {
			continue
		}
		switch strings.TrimPrefix(part.Name, c.name) {
		case "_zero_point":
			if !isSymmetric(r.quantization) {
				return nil, r.unknown(c, fmt.Sprintf("a zero point (%s)", quote(part.Name)))
			}
			markers = append(markers, part)
		case "_shape":
			if !part.IsFloat() {
				markers = append(markers, part)
			}
		case "_scale", "_scale_inv", "_scale_2", "_global_scale", "_weight_scale", "_weight_scale_2":
			if !r.scalesAnother(part, c) {
				return nil, r.unknown(c, fmt.Sprintf("a further scale of unknown convention (%s)", quote(part.Name)))
			}
		}
		if part.Name == c.layer+"pre_quant_scale" {
			return nil, r.unknown(c, fmt.Sprintf("a scale on its input (%s)", quote(part.Name)))
		}
	}
	return markers, nil
}

// scalesAnother reports whether part only looks like one of c, as the scale of "w_global" does beside "w".
func (r *recognizer) scalesAnother(part *model.Stored, c *candidate) bool {
	stem := strings.TrimSuffix(part.Name, "_scale")
	return stem != c.name && stem != part.Name && (MayBeCodes(r.stored[stem]) || MayBeCodes(r.stored[stem+"_packed"]))
}

// fp8Rules are the ways in which layouts differ on the scales of FP8.
type fp8Rules struct {
	onlyBlocks        bool // a matrix has one scale or square blocks, and never rows or MX blocks
	vectorIsOfRows    bool // a bare vector of scales is for the rows, even beside a square matrix
	bytesAreExponents bool // scales of type u8 are E8M0 for any blocks, and not only for those of MX
}

func isMXScale(s *model.Stored) bool { return s.DType == "u8" || s.Format == e8m0 }

// fitFP8 returns the tensor of FP8 elements and the given scales. The size of a block is never inferred from their shape alone.
func (r *recognizer) fitFP8(c *candidate, layout string, scales *model.Stored, rules fp8Rules) (*model.Tensor, *model.Fault) {
	s := &model.Scaled{Scales: scales, ElementFormat: c.Format, ScaleFormat: scales.Format}
	if isMXScale(scales) && (!rules.onlyBlocks || slices.Contains(r.blocks, model.BlockOf(block.MXFP8))) {
		// E8M0 scales that are not those of MX may still be for rows or blocks.
		if t, refusal := r.fitMicroscaled(c, layout, c.Shape, *s); refusal == nil || !scales.IsFloat() && !rules.bytesAreExponents {
			return t, refusal
		}
	}
	if scales.DType == "u8" && rules.bytesAreExponents {
		s.ScaleFormat = e8m0
	} else if !scales.IsFloat() || scales.Format.Width() < 8 {
		return nil, r.misfit(c, scales, "floating-point")
	}
	if s.Scheme, s.Grid = r.schemeOfFP8(c.Shape, scales, rules); s.Scheme != 0 {
		return model.NewScaled(c.name, c.Shape, layout, c.Stored, s), nil
	}
	_, shape := model.Tiled(c.Shape, r.blocks[0])
	want := fmt.Sprintf("%v for blocks of %d×%d", shape, r.blocks[0].Rows, r.blocks[0].Cols)
	if !rules.onlyBlocks {
		want = "one value, one for each row, or " + want
	}
	return nil, r.misfit(c, scales, want)
}

// schemeOfFP8 returns the zero Scheme if the scales fit none.
func (r *recognizer) schemeOfFP8(shape []int64, stored *model.Stored, rules fp8Rules) (block.Scheme, model.Grid) {
	// Scales may be broadcast: they have the first dimensions of the elements, and then only ones.
	scales, shared := stored.Shape, 0
	for shared < min(len(shape), len(scales)) && scales[shared] == shape[shared] {
		shared++
	}
	isBroadcast := !slices.ContainsFunc(scales[shared:], func(n int64) bool { return n != 1 })
	if len(scales) <= 1 && stored.Len() == 1 {
		return block.FP8Tensor, model.PerSlice(shape, 0)
	}
	if !rules.onlyBlocks && isBroadcast && len(scales) == len(shape) && shared == len(shape)-1 {
		return block.FP8Channel, model.PerSlice(shape, shared)
	}
	for _, b := range r.blocks {
		if grid, want := model.Tiled(shape, b); len(shape) >= 2 && slices.Equal(scales, want) {
			return block.FP8Block, grid
		}
	}
	switch {
	case rules.onlyBlocks && len(shape) == 2:
	case stored.Len() == 1:
		return block.FP8Tensor, model.PerSlice(shape, 0)
	// A bare vector beside a square matrix could be for its columns.
	case isBroadcast && shared < len(shape) && (len(scales) == len(shape) || rules.vectorIsOfRows || shape[0] != shape[len(shape)-1]):
		return block.FP8Channel, model.PerSlice(shape, shared)
	}
	return 0, model.Grid{}
}

// fitPacked returns the tensor of FP4 or FP6 elements and the scales that s names. Bytes are taken for pairs of FP4.
func (r *recognizer) fitPacked(c *candidate, layout string, s model.Scaled) (*model.Tensor, *model.Fault) {
	shape := c.Shape
	if s.ElementFormat = c.Format; !c.IsFloat() && len(shape) > 0 {
		s.ElementFormat, shape = e2m1, slices.Clone(shape)
		shape[len(shape)-1] *= 2
	}
	if s.Global != nil && (s.Global.Len() != 1 || !s.Global.IsFloat()) {
		return nil, r.misfit(c, s.Global, "one floating-point value")
	}
	return r.fitMicroscaled(c, layout, shape, s)
}

// fitMicroscaled finds the MX or NVFP4 scheme of a tensor of the given shape, and checks its scales.
func (r *recognizer) fitMicroscaled(c *candidate, layout string, shape []int64, s model.Scaled) (*model.Tensor, *model.Fault) {
	s.ScaleFormat = cmp.Or(s.ScaleFormat, s.Scales.Format, e8m0)
	schemes := block.Schemes()
	i := slices.IndexFunc(schemes, func(scheme block.Scheme) bool {
		return scheme.ElementFormat() == s.ElementFormat && scheme.ScaleFormat(block.Options{}) == s.ScaleFormat &&
			scheme.Block().Rows == 1 && scheme.Block().Cols > 1
	})
	if i < 0 || !s.Scales.IsFloat() && s.Scales.DType != "u8" || len(shape) == 0 {
		return nil, r.unknown(c, fmt.Sprintf("%s scales of %s codes", s.Scales.DType, c.DType))
	}
	var want []int64
	s.Scheme = schemes[i]
	s.Grid, want = model.Tiled(shape, model.BlockOf(s.Scheme))
	switch {
	case !s.Scheme.Fits(s.Grid.Cols):
		return nil, r.Fault(model.BadScale, c.Name, "has rows of %d elements, but %s needs a multiple of %d", s.Grid.Cols, s.Scheme, s.Grid.Block.Cols)
	case slices.Equal(s.Scales.Shape, want):
	case s.Scales.Len() == swizzledLen(want):
		return nil, r.unknown(c, fmt.Sprintf("swizzled scales (%s is %v, not %v)", quote(s.Scales.Name), s.Scales.Shape, want))
	default:
		return nil, r.misfit(c, s.Scales, fmt.Sprintf("%v for %s", want, s.Scheme))
	}
	if s.Transposed {
		shape = []int64{shape[0], shape[2], shape[1]}
	}
	return model.NewScaled(c.name, shape, layout, c.Stored, &s), nil
}

// swizzledLen returns the number of scales once they are padded to the tiles of 128×4 that tensor cores read.
func swizzledLen(shape []int64) int64 {
	g, tiles := model.Tiled(shape, model.Block{Rows: 128, Cols: 4})
	return container.Product(tiles) * g.Block.Rows * g.Block.Cols
}
