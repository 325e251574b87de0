package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

func texelNamed(name string) (spirv.Texel, bool) {
	return spirv.FindTexel(func(t spirv.Texel) bool { return t.Name == name })
}

// opaqueVariables checks a declaration of images or samplers.
func (c *checker) opaqueVariables(d *ast.Variables, q *qualifiers, base *types.Type) {
	image, allowed := base.Innermost().Image, "uniform set binding"
	if image.Class == types.StorageImage {
		allowed += " " + anyMemory + q.texel.Name
	}
	c.allow(q, "a variable of type "+base.String(), allowed)
	sampled := map[string]*types.Type{"f32": types.Float, "i32": types.Int, "u32": types.Uint}[q.texel.Sampled()]
	switch {
	case !c.global() || !q.words["uniform"]:
		c.errorf(d, "a variable of type %v must be a global uniform", base)
	case image.Class != types.StorageImage:
	case q.texel.Name != "" && sampled != image.Sampled:
		c.errorf(d, "%v cannot have the format %s", base, q.texel.Name)
	case q.texel.Name == "" && q.memory&types.WriteOnly == 0:
		c.require(d, "an image that is not writeonly and has no format", builtin.FormatlessLoad)
	}
	for _, name := range d.Names {
		v := &ir.Variable{Name: name.Name, Type: c.arrayOf(base, name.Sizes), Storage: spirv.StorageClassUniformConstant,
			Memory: q.memory, Set: q.values["set"], Binding: q.values["binding"], Format: q.texel.Format}
		switch {
		case name.Init != nil:
			c.errorf(name.Init, "an image or a sampler cannot have an initializer")
		case v.Type.Depth > 1:
			c.errorf(name, "Vulkan has no arrays of arrays of images")
		}
		c.declare(&symbol{Ident: name.Ident, value: load(v)})
		c.program.Globals = append(c.program.Globals, load(v))
		if c.global() && q.words["uniform"] { // any other has had its error
			c.bind(name, "the variable "+name.Name, d.Qualifiers, q, v)
		}
	}
}

// combine checks sampler2D(texture, sampler) and its like. The result is the texture, since nothing is filtered.
func (c *checker) combine(x *ast.Call, t *types.Type) *ir.Expr {
	args := make([]*ir.Expr, len(x.Args))
	for i, arg := range x.Args {
		args[i] = c.expr(arg)
	}
	want := *t.Image
	want.Class, want.Shadow = types.Texture, false
	switch {
	case anyInvalid(args...):
		return invalid
	case t.Image.Class != types.Combined || len(args) != 2 || args[0].Type.Image == nil || args[1].Type.Image == nil ||
		*args[0].Type.Image != want || args[1].Type.Image.Class != types.Sampler:
		return c.errorf(x, "cannot make %v from (%s)", t, typeList(args))
	}
	return args[0]
}

// imageCall checks a function whose first argument is an image.
func (c *checker) imageCall(x *ast.Call, e *ir.Expr) *ir.Expr {
	name, args := e.Overload.Name, e.Args
	if len(args) == 0 || args[0].Type.Image == nil || args[0].Type.Image.Class == types.Sampler ||
		(args[0].Type.Image.Class == types.StorageImage) != strings.HasPrefix(name, "image") {
		return c.errorf(x, "there is no function %s(%s)", name, typeList(args))
	}
	image := args[0].Type.Image
	op := e.Overload.Code.Op(image.Sampled)
	var params []*types.Type
	e.Type, params = imageSignature(name, op, image)
	switch {
	case op == spirv.OpImageSampleExplicitLod:
		c.refuseIfReached(x.Pos, name+" cannot be used: filtered sampling is not supported; texelFetch is")
		return e
	case image.Dimensions() == 0:
		c.refuseIfReached(x.Pos, fmt.Sprintf("%v cannot be used: cubes and multisampled images are not supported", args[0].Type))
		return e
	case len(params) != len(args)-1 || !slices.EqualFunc(args[1:], params, func(a *ir.Expr, p *types.Type) bool { return types.Converts(a.Type, p) }):
		return c.errorf(x, "there is no function %s(%s)", name, typeList(args))
	}
	for i, p := range params {
		args[i+1] = c.argument(x.Args[i+1], args[i+1], p, true, false)
	}
	isAtomic := strings.HasPrefix(name, "imageAtomic")
	switch access := args[0].Memory; {
	case anyInvalid(args...):
		return invalid
	case access&types.WriteOnly != 0 && (op == spirv.OpImageRead || isAtomic):
		return c.errorf(x.Args[0], "cannot read an image that is writeonly")
	case access&types.ReadOnly != 0 && (op == spirv.OpImageWrite || isAtomic):
		return c.errorf(x.Args[0], "cannot write to an image that is readonly")
	case name == "texelFetchOffset" && !args[3].Fixed:
		return c.errorf(x.Args[3], "the offset must be a constant")
	case isAtomic:
		c.imageAtomic(x, name, op, args[0])
	}
	return e
}

func (c *checker) imageAtomic(x *ast.Call, name string, op spirv.Op, image *ir.Expr) {
	sampled := image.Type.Image.Sampled
	switch format := image.Var.Format; {
	case sampled == types.Float && op != spirv.OpAtomicExchange && (op < spirv.OpAtomicFMinEXT || op > spirv.OpAtomicFAddEXT):
		c.errorf(x, "%s needs an image of integers", name)
	case format != spirv.ImageFormatUnknown && format != spirv.ImageFormatR32f && format != spirv.ImageFormatR32i && format != spirv.ImageFormatR32ui:
		c.errorf(x.Args[0], "%s needs an image in r32i, r32ui or r32f", name)
	case op != spirv.OpAtomicExchange:
		c.require(x, name+" of "+sampled.String(), builtin.AtomicExtension("a"+strings.TrimPrefix(name, "imageA"), sampled))
	}
}

// imageSignature returns the result of a function, and its parameters after the image.
func imageSignature(name string, op spirv.Op, image *types.Image) (result *types.Type, params []*types.Type) {
	texel, place := types.Vector(image.Sampled, 4), image.Coordinates()
	var level []*types.Type
	if image.Class != types.StorageImage && image.Dim != spirv.DimBuffer {
		level = append(level, types.Int)
	}
	switch op {
	case spirv.OpImageSampleExplicitLod:
		if image.Shadow && !strings.Contains(name, "Gather") {
			return types.Float, nil
		}
		return texel, nil
	case spirv.OpImageRead, spirv.OpImageFetch:
		if params = append([]*types.Type{place}, level...); name == "texelFetchOffset" {
			params = []*types.Type{place, types.Int, types.Ints(image.Dimensions())}
		}
		return texel, params
	case spirv.OpImageWrite:
		return types.Void, []*types.Type{place, texel}
	case spirv.OpImageQueryLevels:
		return types.Int, nil
	case spirv.OpImageQuerySize:
		if image.Dimensions() == 0 { // a face or a sample has two
			place = (&types.Image{Dim: spirv.Dim2D, Arrayed: image.Arrayed}).Coordinates()
		}
		return place, level
	case spirv.OpAtomicCompareExchange:
		return image.Sampled, []*types.Type{place, image.Sampled, image.Sampled}
	}
	return image.Sampled, []*types.Type{place, image.Sampled}
}

// A refusal is an error only if main can reach its function, which may come from a header that many shaders share.
type refusal struct {
	token.Pos
	message string
}

func (c *checker) refuseIfReached(at token.Pos, message string) {
	c.refusals[c.function] = append(c.refusals[c.function], refusal{at, message})
}

func (c *checker) reportRefusals() {
	for _, f := range append([]*ir.Function{nil}, c.program.Functions...) {
		for _, r := range c.refusals[f] {
			c.errorf(r, "%s", r.message)
		}
	}
}
