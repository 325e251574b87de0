package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
)

// match returns the scaled tensor that c is, or why it is none. It leaves in c.parts those that hold no value.
func (r *recognizer) match(c *candidate) (*Tensor, *Fault) {
	if what := r.foreign(c); what != "" {
		return nil, r.unknown(c, what)
	}
	t := &Tensor{Name: c.name, Shape: c.Shape, Stored: c.Stored, Scaled: &Scaled{ElementFormat: c.Format}}
	var refusal *Fault
	switch suffix := c.Name[len(c.name):]; {
	case suffix != "" && r.stored[c.name] != nil:
		refusal = r.fault(UnknownLayout, c.Name, "would be decoded as %s, but a tensor has that name", quote(c.name))
	case strings.HasSuffix(suffix, "blocks"):
		refusal = r.matchGPTOSS(c, t, suffix[:1])
	case isFP8(c.Stored):
		refusal = r.matchFP8(c, t)
	case c.IsFloat() && c.Format.Width() < 8, c.DType == "u8":
		refusal = r.matchPacked(c, t)
	default:
		refusal = r.unknown(c, "a layout of "+c.DType+" codes")
	}
	if refusal == nil {
		refusal = r.leftovers(c)
	}
	return t, refusal
}

func (r *recognizer) unknown(c *candidate, what string) *Fault {
	return r.fault(UnknownLayout, c.Name, "is quantized with %s, which narrow cannot decode", what)
}

// signatures are the endings of the parts that give away a layout that is not read. The first to fit names it.
var signatures = []struct{ ending, what string }{
	{".g_idx", "GPTQ"}, {"qzeros", "AWQ or GPTQ"}, {"absmax", "bitsandbytes"}, {"SCB", "bitsandbytes"},
	{"pre_quant_scale", "ModelOpt's AWQ"}, {"_g_idx", "reordered columns (GPTQ)"},
}

// foreign names the layout of c if its config or its parts show it to be one that is not read.
func (r *recognizer) foreign(c *candidate) string {
	if what := r.Quantization.Unsupported(); what != "" {
		return what
	}
	for _, s := range signatures {
		if c.has(s.ending) {
			return s.what
		}
	}
	switch {
	case c.IsFloat():
	case strings.HasSuffix(c.Name, "qweight"):
		return "AWQ or GPTQ"
	case c.DType == "u32" && c.has("scales"):
		return "MLX's packed codes"
	case c.DType == "i32" && c.name != c.Name:
		return "the packed integers of compressed-tensors (W4A16 or W8A16)"
	case c.DType == "i8":
		return "8-bit integers"
	}
	return ""
}

// missing explains a tensor that has no scale of a known name.
func (r *recognizer) missing(tensor, scale string) *Fault {
	fault := r.fault(MissingScale, tensor, "has no scale %s", quote(scale))
	if !r.IsDirectory {
		fault.Message += "; if that is in another shard, " + giveDirectory
	}
	return fault
}

func (r *recognizer) noKnownScale(c *candidate, expected string) *Fault {
	if len(c.parts) == 0 {
		return r.missing(c.Name, expected)
	}
	return r.unknown(c, fmt.Sprintf("a scale of unknown convention (%s)", quote(c.parts[0].Name)))
}

func (r *recognizer) misfit(c *candidate, scales *Stored, want string) *Fault {
	return r.fault(BadScale, c.Name, "is %s %v, so its scale %s should be %s, not %s %v",
		c.DType, c.Shape, quote(scales.Name), want, scales.DType, scales.Shape)
}

// leftovers judges the tensors that are named after c, but have no place in its layout.
func (r *recognizer) leftovers(c *candidate) *Fault {
	var idle []*Stored
	for _, part := range c.parts {
		switch strings.TrimPrefix(part.Name, c.name) {
		case "_zero_point":
			if !r.Quantization.symmetric() {
				return r.unknown(c, fmt.Sprintf("a zero point (%s)", quote(part.Name)))
			}
			idle = append(idle, part)
		case "_shape":
			if !part.IsFloat() {
				idle = append(idle, part)
			}
		case "_scale", "_scale_inv", "_scale_2", "_global_scale", "_weight_scale_2":
			if !r.scalesAnother(part, c) {
				return r.unknown(c, fmt.Sprintf("a further scale of unknown convention (%s)", quote(part.Name)))
			}
		}
	}
	c.parts = idle
	return nil
}

// scalesAnother reports whether part only looks like one of c, as the scale of "w_global" does beside "w".
func (r *recognizer) scalesAnother(part *Stored, c *candidate) bool {
	stem := strings.TrimSuffix(part.Name, "_scale")
	return stem != c.name && stem != part.Name && (mayBeCodes(r.stored[stem]) || mayBeCodes(r.stored[stem+"_packed"]))
}

func (r *recognizer) matchFP8(c *candidate, t *Tensor) *Fault {
	s := t.Scaled
	switch {
	case c.take(&s.Scales, c.name+"_scale_inv"):
		s.Layout = DeepSeek
	case c.isWeight && c.take(&s.Scales, c.layer+"scale_weight"):
		s.Layout = Comfy
	case !c.take(&s.Scales, c.name+"_scale"):
		if r.Quantization.Layout() == DeepSeek {
			return r.noKnownScale(c, c.name+"_scale_inv")
		}
		return r.noKnownScale(c, c.name+"_scale")
	case r.isComfyLayer(c):
		s.Layout = Comfy
	case r.Quantization.Layout() == ModelOpt:
		s.Layout = ModelOpt
	default:
		s.Layout = CompressedTensors
	}
	isMX := s.Scales.DType == "u8" || s.Scales.Format == e8m0
	switch {
	case isMX && s.Layout == Comfy:
		return r.unknown(c, "ComfyUI's MXFP8 (swizzled scales)")
	case s.Scales.DType == "u8" && s.Layout != DeepSeek:
		return r.fitMicroscaled(c, t)
	case isMX && s.Layout != DeepSeek && r.fitMicroscaled(c, t) == nil:
		return nil
	case !s.Scales.IsFloat() || s.Scales.Format.Width() < 8:
		return r.misfit(c, s.Scales, "floating-point")
	}
	s.ScaleFormat = s.Scales.Format
	return r.fitFP8(c, s)
}

// fitFP8 finds the scheme from the shape of the scales. The size of a block is never inferred from that alone.
func (r *recognizer) fitFP8(c *candidate, s *Scaled) *Fault {
	shape, scales := c.Shape, s.Scales.Shape
	fits := func(scheme block.Scheme, g Grid) *Fault {
		s.Scheme, s.Grid = scheme.String(), g
		return nil
	}
	// Scales may be broadcast: they have the first dimensions of the elements, and then only ones.
	shared := 0
	for shared < min(len(shape), len(scales)) && scales[shared] == shape[shared] {
		shared++
	}
	broadcast := !slices.ContainsFunc(scales[shared:], func(n int64) bool { return n != 1 })
	if len(scales) <= 1 && s.Scales.Len() == 1 {
		return fits(block.FP8Tensor, perSlice(shape, 0))
	}
	if s.Layout != DeepSeek && broadcast && len(scales) == len(shape) && shared == len(shape)-1 {
		return fits(block.FP8Channel, perSlice(shape, shared))
	}
	for _, b := range r.blocks {
		if g, want := tiled(shape, b); len(shape) >= 2 && slices.Equal(scales, want) {
			return fits(block.FP8Block, g)
		}
	}
	switch {
	case s.Layout == DeepSeek && len(shape) == 2:
	case s.Scales.Len() == 1:
		return fits(block.FP8Tensor, perSlice(shape, 0))
	// A bare vector beside a square matrix could be for its columns.
	case broadcast && shared < len(shape) && (len(scales) == len(shape) || s.Layout == ModelOpt || shape[0] != shape[len(shape)-1]):
		return fits(block.FP8Channel, perSlice(shape, shared))
	}
	_, want := tiled(shape, r.blocks[0])
	text := fmt.Sprintf("%v for blocks of %d×%d", want, r.blocks[0].Rows, r.blocks[0].Cols)
	if s.Layout != DeepSeek {
		text = "one value, one for each row, or " + text
	}
	return r.misfit(c, s.Scales, text)
}

// matchPacked takes FP4 and FP6, as bytes or under their own types.
func (r *recognizer) matchPacked(c *candidate, t *Tensor) *Fault {
	s := t.Scaled
	bare := !c.IsFloat() && c.name == c.Name // bytes whose name does not say what they are
	switch {
	case r.isComfyLayer(c):
		return r.unknown(c, "ComfyUI's packed codes (swizzled scales)")
	case !c.take(&s.Scales, c.name+"_scale"):
		return r.noKnownScale(c, c.name+"_scale")
	case bare && r.Quantization.Layout() == ModelOpt && s.Scales.Format == e4m3fn:
		s.Layout = ModelOpt
		if !c.take(&s.Global, c.name+"_scale_2") {
			return r.missing(c.Name, c.name+"_scale_2")
		}
	case bare && c.has("_scale_2"):
		return r.fault(UnknownLayout, c.Name, "is NVFP4 from ModelOpt or, with swizzled scales, from ComfyUI; "+
			"the first is decoded if the %s or %s of its model declares it", ConfigName, ModelOptConfigName)
	case bare || len(c.Shape) == 0:
		return r.unknown(c, fmt.Sprintf("a layout of %s codes scaled by %s", c.DType, quote(s.Scales.Name)))
	default:
		s.Layout = CompressedTensors
		if s.Divides = s.Scales.Format == e4m3fn; s.Divides && !c.take(&s.Global, c.name+"_global_scale") {
			return r.missing(c.Name, c.name+"_global_scale")
		}
	}
	if !c.IsFloat() && len(c.Shape) > 0 {
		s.ElementFormat, t.Shape = e2m1, slices.Clone(c.Shape)
		t.Shape[len(t.Shape)-1] *= 2
	}
	if s.Global != nil && (s.Global.Len() != 1 || !s.Global.IsFloat()) {
		return r.misfit(c, s.Global, "one floating-point value")
	}
	return r.fitMicroscaled(c, t)
}

// fitMicroscaled finds the MX or NVFP4 scheme of t, and checks its scales.
func (r *recognizer) fitMicroscaled(c *candidate, t *Tensor) *Fault {
	s := t.Scaled
	s.ScaleFormat = cmp.Or(s.Scales.Format, e8m0)
	schemes := block.Schemes()
	i := slices.IndexFunc(schemes, func(scheme block.Scheme) bool {
		return scheme.ElementFormat() == s.ElementFormat && scheme.ScaleFormat(block.Options{}) == s.ScaleFormat &&
			scheme.Block().Rows == 1 && scheme.Block().Cols > 1
	})
	if i < 0 || !s.Scales.IsFloat() && s.Scales.DType != "u8" || len(t.Shape) == 0 {
		return r.unknown(c, fmt.Sprintf("%s scales of %s codes", s.Scales.DType, c.DType))
	}
	var want []int64
	s.Scheme = schemes[i].String()
	s.Grid, want = tiled(t.Shape, blockOf(schemes[i]))
	switch {
	case !schemes[i].Fits(s.Grid.Cols):
		return r.fault(BadScale, c.Name, "has rows of %d elements, but %s needs a multiple of %d", s.Grid.Cols, s.Scheme, s.Grid.Block.Cols)
	case slices.Equal(s.Scales.Shape, want):
		return nil
	case s.Scales.Len() == swizzledLen(want):
		return r.unknown(c, fmt.Sprintf("swizzled scales (%s is %v, not %v)", quote(s.Scales.Name), s.Scales.Shape, want))
	}
	return r.misfit(c, s.Scales, fmt.Sprintf("%v for %s", want, s.Scheme))
}

// swizzledLen returns the number of scales once they are padded to the tiles of 128×4 that tensor cores read.
func swizzledLen(shape []int64) int64 {
	g, tiles := tiled(shape, Block{128, 4})
	return container.Product(tiles) * g.Block.Rows * g.Block.Cols
}

// matchGPTOSS takes the names of transformers, joined by "_", and those of OpenAI, joined by ".".
func (r *recognizer) matchGPTOSS(c *candidate, t *Tensor, joint string) *Fault {
	s, rank := t.Scaled, len(c.Shape)
	width := int64(block.MXFP4.Block().Cols)
	switch {
	case !c.take(&s.Scales, c.name+joint+"scales"):
		return r.noKnownScale(c, c.name+joint+"scales")
	case c.DType != "u8" || rank < 2 || c.Shape[rank-1] != e2m1.Size(width):
		return r.unknown(c, fmt.Sprintf("blocks of %s %v", c.DType, c.Shape))
	}
	s.Layout, s.ElementFormat, t.Shape = GPTOSS, e2m1, slices.Clone(c.Shape[:rank-1])
	t.Shape[rank-2] *= width
	if s.Scales.DType != "u8" && s.Scales.Format != e8m0 {
		return r.misfit(c, s.Scales, "u8")
	}
	if refusal := r.fitMicroscaled(c, t); refusal != nil {
		return refusal
	}
	if s.Transposed = joint == "_" && rank == 4; s.Transposed {
		t.Shape[1], t.Shape[2] = t.Shape[2], t.Shape[1]
	}
	return nil
}

// comfyLayers returns the layers that ComfyUI's metadata lists, or nil if it has none. Where the list cannot be
// read, it is empty and stands for every layer.
func comfyLayers(shards []*Shard) (layers map[string]bool) {
	for _, shard := range shards {
		text, ok := shard.Metadata[ComfyMetadataKey]
		if !ok {
			continue
		}
		var listed struct {
			Layers map[string]json.RawMessage `json:"layers"`
		}
		if json.Unmarshal([]byte(text), &listed) != nil {
			return map[string]bool{}
		}
		if layers == nil {
			layers = map[string]bool{}
		}
		for name := range listed.Layers {
			layers[name] = true
		}
	}
	return layers
}

func (r *recognizer) isComfyLayer(c *candidate) bool {
	module := Module(c.name)
	return c.isWeight && r.stored[c.layer+"comfy_quant"] != nil ||
		r.comfy[module] || r.comfy[strings.TrimPrefix(module, "model.diffusion_model.")] ||
		r.comfy != nil && len(r.comfy) == 0 && len(c.parts) > 0
}
