package types

import "github.com/narrowfloat/narrow/internal/gpu/spirv"

// An ImageClass says how an opaque type is used.
type ImageClass uint8

// The classes, with an example of each.
const (
	StorageImage ImageClass = iota // image2D
	Combined                       // sampler2D
	Texture                        // texture2D
	Sampler                        // sampler
)

// An Image is the parameters of an opaque type. The format of a storage image belongs to its variable.
type Image struct {
	Class                         ImageClass
	Sampled                       *Type // float, int or uint
	Dim                           spirv.Dim
	Arrayed, Multisampled, Shadow bool
}

// Opaque returns a new type of image or sampler.
func Opaque(name string, image Image) *Type {
	return &Type{Kind: KindOpaque, Name: name, Image: &image, Traits: HasOpaque, Scalars: 1}
}

// Dimensions returns how many an image has, not counting its layers. It is 0 unless texels can be addressed by integers alone.
func (i *Image) Dimensions() int {
	if i.Class == Sampler || i.Multisampled {
		return 0
	}
	return map[spirv.Dim]int{spirv.Dim1D: 1, spirv.DimBuffer: 1, spirv.Dim2D: 2, spirv.Dim3D: 3}[i.Dim]
}

// Coordinates returns the type of a place in an image, and of its size.
func (i *Image) Coordinates() *Type {
	if i.Arrayed {
		return Ints(i.Dimensions() + 1)
	}
	return Ints(i.Dimensions())
}

// Ints returns int, or a vector of n of them.
func Ints(n int) *Type {
	if n <= 1 {
		return Int
	}
	return Vector(Int, n)
}
