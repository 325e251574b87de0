package lower

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// An image is a buffer of texels in C order. Its format and size are constants of the program,
// which is lowered again when they change.

// An imageType is an OpTypeImage.
type imageType struct {
	ir.Image
	texel   spirv.Texel // has no Bits if the tensor decides
	sampled *typ
	storage bool
	refusal string // why it cannot be used, if so
}

// An imagePlace is the variable that a pointer or a value of an image stands for.
type imagePlace struct {
	element
	index ir.Reg // into an array of images
}

func (l *lowerer) imageType() *typ {
	t := &imageType{sampled: l.typeArg(0), storage: l.word(5) == 2}
	dim, format := spirv.Dim(l.word(1)), spirv.ImageFormat(l.word(6))
	t.Dimensions = map[spirv.Dim]int{spirv.Dim1D: 1, spirv.DimBuffer: 1, spirv.Dim2D: 2, spirv.Dim3D: 3}[dim]
	t.texel, _ = spirv.FindTexel(func(x spirv.Texel) bool { return x.Format == format })
	t.Arrayed, t.Format, t.Type = l.word(3) != 0, t.texel.Name, t.sampled.String()
	switch {
	case t.Dimensions == 0:
		t.refusal = fmt.Sprintf("images of the kind %v", dim)
	case l.word(4) != 0:
		t.refusal = "multisampled images"
	case t.sampled.width != 32 || t.sampled.kind == boolean || format != spirv.ImageFormatUnknown && t.Format == "":
		t.refusal = fmt.Sprintf("images of %v", t.sampled)
	case t.Format != "":
		l.need((t.texel.Sampled() == "f32") == (t.sampled.kind == float), "the format %s does not hold %v", t.Format, t.sampled)
		t.Type = t.texel.DType()
	}
	return &typ{kind: opaque, image: t}
}

func (t *imageType) axes() int { return t.Dimensions + ifElse(t.Arrayed, 1, 0) }

// A picture is an image with the tensor that is bound to it.
type picture struct {
	*imageType
	texel  spirv.Texel
	size   []ir.Reg // the width first
	region ir.RegionID
	chosen ir.Reg // true where the instruction is about this one, of an array of images
}

// picturesArg returns the images that an operand may be, and its pointer.
func (l *lowerer) picturesArg(i int) (all []picture, p *pointer) {
	p = l.pointerArg(i)
	l.need(p.image != nil && p.to.image != nil, "it has %v where it needs an image", p.to)
	l.need(p.to.image.refusal == "", "%s are not supported", p.to.image.refusal)
	e := p.image.element
	if i, known := l.Known(p.image.index); known {
		e.Element = uint32(min(i, ir.MaxElement+1))
		return []picture{l.picture(p.to.image, e, l.truth(true))}, p
	}
	for ; e.Element <= ir.MaxElement; e.Element++ {
		if _, bound := l.Images[e.Binding]; bound {
			all = append(all, l.picture(p.to.image, e, l.Lane(simd.LaneEq, p.image.index, l.Const(e.Element))))
		}
	}
	if l.spend(ir.MaxElement / 64); all == nil {
		all = append(all, l.picture(p.to.image, p.image.element, l.truth(true)))
	}
	return all, p
}

func (l *lowerer) picture(t *imageType, e element, chosen ir.Reg) picture {
	p := picture{imageType: t, texel: t.texel, region: l.bufferRegion(e), chosen: chosen}
	l.Regions[p.region].IsImage = true
	tensor, bound := l.Images[e.Binding]
	if !bound { // as yet; the code is lowered only to be checked, and no size may decide a branch
		if p.size = slices.Repeat(l.undefined(u32).regs, t.axes()); t.Format == "" {
			p.texel, _ = spirv.FindTexel(func(x spirv.Texel) bool { return !x.Packed() && x.DType() == t.Type })
		}
		return p
	}
	shape, err := p.fit(tensor)
	if err != nil {
		panic(failure{fmt.Errorf("binding %v %.80q: %w", e.Binding, e.name, err)})
	}
	for _, n := range slices.Backward(shape) {
		p.size = append(p.size, l.Const(uint32(n)))
	}
	return p
}

// fit settles the format, and returns the part of a tensor's shape that is the size of the image.
func (p *picture) fit(t ir.Tensor) ([]int64, error) {
	shape, channels, axes := t.Shape, int64(1), p.axes()
	if len(shape) == axes+1 || len(shape) > 0 && len(p.texel.Bits) > 1 && !p.texel.Packed() {
		shape, channels = shape[:len(shape)-1], shape[len(shape)-1]
	}
	want := slices.Concat(ifElse(p.Arrayed, []string{"layers"}, nil), []string{"depth", "height", "width"}[3-p.Dimensions:])
	if p.Format == "" {
		var ok bool
		p.texel, ok = spirv.FindTexel(func(x spirv.Texel) bool { return !x.Packed() && x.DType() == t.DType && x.Sampled() == p.Type })
		if !ok || len(shape) != axes || channels < 1 || channels > 4 {
			return nil, fmt.Errorf("the image takes a tensor of %s, of shape [%s] and then up to 4 channels, not %s %v",
				map[string]string{"f32": "f32, f16 or normalized 8- or 16-bit integers", "i32": "i8, i16 or i32", "u32": "u8, u16 or u32"}[p.Type],
				strings.Join(want, " "), t.DType, t.Shape)
		}
		p.texel.Bits = slices.Repeat(p.texel.Bits[:1], int(channels))
	}
	if n := ifElse(p.texel.Packed(), 1, len(p.texel.Bits)); t.DType != p.texel.DType() || channels != int64(n) || len(shape) != axes {
		return nil, fmt.Errorf("an image in %s takes a tensor of %s, of shape [%s %d], not %s %v", p.Format, p.texel.DType(), strings.Join(want, " "), n, t.DType, t.Shape)
	}
	bytes := float64(p.texelBytes())
	for _, n := range shape {
		bytes *= math.Max(float64(n), 0)
	}
	if bytes != float64(t.Bytes) || bytes == 0 {
		return nil, fmt.Errorf("%s %v is not an image of %d bytes", t.DType, t.Shape, t.Bytes)
	}
	return shape, nil
}

func (p *picture) texelBytes() (n int) {
	for _, bits := range p.texel.Bits {
		n += bits
	}
	return n / 8
}

// locate returns the offset of a texel, which is out of bounds unless inside is true.
func (l *lowerer) locate(p picture, at []ir.Reg, valid ir.Reg) (offset, inside ir.Reg) {
	offset, inside = l.Const(0), l.Lane(simd.LaneAnd, p.chosen, valid)
	for axis, size := range slices.Backward(p.size) {
		offset = l.Lane(simd.LaneAdd, l.Lane(simd.LaneMul, offset, size), at[axis])
		inside = l.Lane(simd.LaneAnd, inside, l.Lane(simd.LaneLessU, at[axis], size))
	}
	return l.choose(inside, l.Lane(simd.LaneMul, offset, l.Const(uint32(p.texelBytes()))), l.Const(math.MaxUint32)), inside
}

// coordinates returns an operand that is a place in an image.
func (l *lowerer) coordinates(operand, axes int) (at []ir.Reg) {
	v := l.components(operand, integer, 0)
	l.need(len(v.regs) >= axes, "it has %v where it needs %d coordinates", v.t, axes)
	for _, r := range v.regs[:axes] {
		at = append(at, l.resize(r, v.t.scalar(), u32, true))
	}
	return at
}

// texelPlace reads the coordinates, which are the second operand, and the image operands, which start at first.
// valid is false for a level of detail other than 0, the only one that an image has.
func (l *lowerer) texelPlace(t *imageType, first int) (at []ir.Reg, valid ir.Reg) {
	at, valid = l.coordinates(1, t.axes()), l.truth(true)
	if first >= len(l.in.Args) {
		return at, valid
	}
	given, next := spirv.ImageOperands(l.word(first)), first+1
	const offsets = spirv.ImageOperandsConstOffset | spirv.ImageOperandsOffset
	const refused = spirv.ImageOperandsBias | spirv.ImageOperandsGrad | spirv.ImageOperandsConstOffsets | spirv.ImageOperandsSample | spirv.ImageOperandsMinLod
	l.need(given&refused == 0, "the image operand %v is not supported", given&refused)
	if given&spirv.ImageOperandsLod != 0 {
		valid = l.Lane(simd.LaneEq, l.index(next), l.Const(0))
		next++
	}
	if given&offsets != 0 {
		for axis, r := range l.coordinates(next, t.Dimensions) {
			at[axis] = l.Lane(simd.LaneAdd, at[axis], r)
		}
	}
	return at, valid
}

func (l *lowerer) imageOp() (v value, ok bool) {
	switch op := l.in.Op; op {
	case spirv.OpSampledImage, spirv.OpImage:
		v = value{t: l.result(), pointer: l.pointerArg(0)}
		l.need(v.t.kind == opaque && v.pointer.image != nil, "it needs an image")
	case spirv.OpImageRead, spirv.OpImageFetch:
		v = l.readImage()
	case spirv.OpImageWrite:
		l.writeImage()
	case spirv.OpImageTexelPointer:
		v = l.texelPointer()
	case spirv.OpImageQuerySize, spirv.OpImageQuerySizeLod:
		v = l.imageSize()
	case spirv.OpImageQueryLevels:
		v = l.unsignedResult(l.Const(1))
	default:
		l.need(op < spirv.OpImageSampleImplicitLod || op > spirv.OpImageDrefGather, "filtered sampling is not supported; texelFetch is")
		return v, false
	}
	return v, true
}

func (l *lowerer) readImage() value {
	pictures, p := l.picturesArg(0)
	at, valid := l.texelPlace(p.to.image, 2)
	t, found := l.result(), l.truth(false)
	l.need(t.scalar().sameScalar(p.to.image.sampled) && t.scalars <= 4, "its type is %v; it needs up to four of %v", t, p.to.image.sampled)
	var channels [4]ir.Reg
	for i, picture := range pictures {
		offset, inside := l.locate(picture, at, valid)
		for c, r := range l.loadTexel(picture, offset) {
			channels[c] = l.choose(ifElse(i == 0, l.truth(true), picture.chosen), r, channels[c])
		}
		found = l.Lane(simd.LaneOr, found, inside)
	}
	return l.each(t, func(c int) ir.Reg {
		if !l.checks() || l.Debug.Robust {
			return channels[c]
		}
		// The coordinates are two registers too few, so the third shares a word with the second.
		rest := l.Call(joinWords, true, append(slices.Clone(at[1:]), ir.None, ir.None)[:2]...)
		return l.doubt(channels[c], l.not(u32, found), at[0], rest, func(x, yz uint64) string {
			return fmt.Sprintf("read outside an image: texel %v of %.80q", []int32{int32(x), int32(yz), int32(yz >> 32)}[:min(len(at), 3)], p.image.name)
		})
	})
}

func (l *lowerer) writeImage() {
	pictures, p := l.picturesArg(0)
	at, valid := l.texelPlace(p.to.image, 3)
	v := l.arg(2)
	l.need(v.t.scalar().sameScalar(p.to.image.sampled), "it has %v where it needs %v", v.t, p.to.image.sampled)
	l.traceStore(&pointer{label: texelLabel(p, at)}, v)
	for _, picture := range pictures {
		l.need(len(v.regs) >= len(picture.texel.Bits), "it gives %d of the image's %d channels", len(v.regs), len(picture.texel.Bits))
		offset, _ := l.locate(picture, at, valid)
		l.storeTexel(picture, offset, v.regs)
	}
}

func texelLabel(p *pointer, at []ir.Reg) line {
	if p.label == nil {
		return nil
	}
	s := p.label
	for axis, r := range at {
		s = s.plus(piece{ifElse(axis == 0, "[", ", "), r, showIndex})
	}
	return s.plus(words("]"))
}

// texelPointer lowers the first step of an atomic function on an image.
func (l *lowerer) texelPointer() value {
	pictures, p := l.picturesArg(0)
	t, only := l.result(), pictures[0]
	l.need(len(pictures) == 1, "an atomic cannot pick one of an array of images by a variable")
	l.need(t.kind == address && slices.Equal(only.texel.Bits, []int{32}) || l.Images == nil && only.Format == "", "it needs an image with one channel of 32 bits")
	at := l.coordinates(1, only.axes())
	offset, _ := l.locate(only, at, l.truth(true))
	return value{t: t, pointer: &pointer{to: only.sampled, region: only.region, offset: offset, layout: explicit, label: texelLabel(p, at)}}
}

func (l *lowerer) imageSize() value {
	pictures, p := l.picturesArg(0)
	t := l.resultOf(integer)
	l.need(l.length(t) == p.to.image.axes(), "its type is %v; it needs %d integers", t, p.to.image.axes())
	return l.each(t, func(axis int) ir.Reg {
		size := l.Const(0)
		for _, picture := range pictures {
			size = l.choose(picture.chosen, picture.size[axis], size)
		}
		return l.resize(size, u32, t.scalar(), false)
	})
}
