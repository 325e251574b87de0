package builtin

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

func addImageTypes(m map[string]TypeName) {
	add := func(name string, image types.Image) { m[name] = TypeName{Type: types.Opaque(name, image)} }
	add("sampler", types.Image{Class: types.Sampler})
	add("samplerShadow", types.Image{Class: types.Sampler})
	dims := map[string]spirv.Dim{"1D": spirv.Dim1D, "2D": spirv.Dim2D, "3D": spirv.Dim3D, "Cu": spirv.DimCube, "Bu": spirv.DimBuffer}
	for shape := range strings.FieldsSeq("1D 2D 3D Cube Buffer 1DArray 2DArray CubeArray 2DMS 2DMSArray") {
		image := types.Image{Dim: dims[shape[:2]], Arrayed: strings.HasSuffix(shape, "Array"), Multisampled: strings.Contains(shape, "MS")}
		for prefix, sampled := range map[string]*types.Type{"": types.Float, "i": types.Int, "u": types.Uint} {
			for word, class := range map[string]types.ImageClass{"image": types.StorageImage, "sampler": types.Combined, "texture": types.Texture} {
				image.Class, image.Sampled = class, sampled
				add(prefix+word+shape, image)
			}
		}
		if image.Dim != spirv.Dim3D && image.Dim != spirv.DimBuffer && !image.Multisampled {
			image.Class, image.Sampled, image.Shadow = types.Combined, types.Float, true
			add("sampler"+shape+"Shadow", image)
		}
	}
}

func imageFunctions() []Function {
	list := []Function{
		core("imageLoad", "", nil, spirv.OpImageRead).as(Image),
		core("imageStore", "", nil, spirv.OpImageWrite).as(Image),
		core("imageSize textureSize", "", nil, spirv.OpImageQuerySize).as(Image),
		core("textureQueryLevels", "", nil, spirv.OpImageQueryLevels).as(Image),
		core("texelFetch texelFetchOffset", "", nil, spirv.OpImageFetch).as(Image),
		core(`texture textureLod textureOffset textureLodOffset textureGrad textureGradOffset textureProj textureProjOffset textureProjLod
			textureProjLodOffset textureProjGrad textureProjGradOffset textureGather textureGatherOffset textureGatherOffsets`,
			"", nil, spirv.OpImageSampleExplicitLod).as(Image),
	}
	for _, f := range memoryFunctions() {
		if f.Form == Atomic && f.Extension == "" {
			list = append(list, Function{Name: "imageA" + f.Name[1:], Form: Image, Code: f.Code})
		}
	}
	return list
}
