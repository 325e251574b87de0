package builtin

import (
	"fmt"
	"sync"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
)

// A TypeName is a built-in type, and the extensions of which one must be on to name it.
type TypeName struct {
	Type       *types.Type
	Extensions []string
}

// Arithmetic gives the extensions of which one must be on to compute with a scalar type, or to hold it in a variable.
var Arithmetic = map[*types.Type][]string{
	types.Int8: {explicit + "_int8"}, types.Uint8: {explicit + "_int8"},
	types.Int16: {explicit + "_int16", int16AMD}, types.Uint16: {explicit + "_int16", int16AMD},
	types.Int64: {explicit + "_int64", int64ARB}, types.Uint64: {explicit + "_int64", int64ARB},
	types.Half: {explicit + "_float16", halfAMD}, types.BF16: {bfloat16},
	types.E4M3: {float + "e4m3"}, types.E5M2: {float + "e5m2"},
	types.E2M1: {float + "e2m1"}, types.E2M3: {float + "e2m3"}, types.E3M2: {float + "e3m2"},
	types.UE8M0: {float + "ue8m0"}, types.MXInt8: {float + "mxint8"},
}

// storage gives the extension that lets a type be loaded, converted and stored, and no more.
var storage = map[*types.Type]string{
	types.Int8: storage8, types.Uint8: storage8, types.Int16: storage16, types.Uint16: storage16, types.Half: storage16,
}

// SubgroupExtension gives what a type needs to be an argument of a subgroup function.
var SubgroupExtension = map[*types.Type]string{
	types.Int8: extended + "int8", types.Uint8: extended + "int8", types.Int16: extended + "int16", types.Uint16: extended + "int16",
	types.Int64: extended + "int64", types.Uint64: extended + "int64", types.Half: extended + "float16",
}

// IntegerSuffixes and FloatSuffixes give the type of a literal, by its ending in lower case.
var (
	IntegerSuffixes = map[string]*types.Type{
		"": types.Int, "u": types.Uint, "l": types.Int64, "ul": types.Uint64, "s": types.Int16, "us": types.Uint16,
	}
	FloatSuffixes = map[string]*types.Type{
		"": types.Float, "f": types.Float, "lf": types.Double, "hf": types.Half,
		"fe2m1": types.E2M1, "fe2m3": types.E2M3, "fe3m2": types.E3M2, "fue8m0": types.UE8M0, "fmxint8": types.MXInt8,
	}
)

// TypeNamed returns a built-in type that takes no parameters. Its Type is nil if there is none.
func TypeNamed(name string) TypeName { return typeNames()[name] }

var typeNames = sync.OnceValue(func() map[string]TypeName {
	m := map[string]TypeName{"void": {Type: types.Void}}
	family := func(scalar *types.Type, name, prefix string, extensions ...string) {
		m[name] = TypeName{scalar, extensions}
		for n := 2; n <= 4; n++ {
			m[fmt.Sprintf("%svec%d", prefix, n)] = TypeName{types.Vector(scalar, n), extensions}
			if scalar.Kind != types.KindFloat || scalar.Has(types.HasNarrow) {
				continue
			}
			m[fmt.Sprintf("%smat%d", prefix, n)] = TypeName{types.Matrix(scalar, n, n), extensions}
			for rows := 2; rows <= 4; rows++ {
				m[fmt.Sprintf("%smat%dx%d", prefix, n, rows)] = TypeName{types.Matrix(scalar, n, rows), extensions}
			}
		}
	}
	for _, t := range types.Scalars {
		extensions := Arithmetic[t]
		if name, ok := storage[t]; ok {
			extensions = append(extensions, name)
		}
		family(t, t.Name, t.Prefix, extensions...)
	}
	family(types.Int, "int32_t", "i32", explicit+"_int32")
	family(types.Uint, "uint32_t", "u32", explicit+"_int32")
	family(types.Float, "float32_t", "f32", explicit+"_float32")
	family(types.Double, "float64_t", "f64", explicit+"_float64")
	addImageTypes(m)
	return m
})
