package store

import (
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container/npy"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A dtype is an element type with its name in each container that has one for it.
type dtype struct {
	format      narrow.Format
	name        string // of a type that has no format
	safetensors string
	torch       string
	npy         npy.Type
}

// Where two rows share a container's name, that name is read as the first.
var dtypes = []dtype{
	{format: narrow.Format(soft.F64), safetensors: "F64", torch: "float64", npy: npy.Type{Kind: 'f', Size: 8}},
	{format: narrow.Format(soft.F32), safetensors: "F32", torch: "float32", npy: npy.Type{Kind: 'f', Size: 4}},
	{format: narrow.Format(soft.TF32), npy: npy.Type{Kind: 'f', Size: 4}},
	{format: narrow.Format(soft.F16), safetensors: "F16", torch: "float16", npy: npy.Type{Kind: 'f', Size: 2}},
	{format: narrow.Format(soft.BF16), safetensors: "BF16", torch: "bfloat16"},
	{format: narrow.Format(soft.E4M3FN), safetensors: "F8_E4M3", torch: "float8_e4m3fn"},
	{format: narrow.Format(soft.UE4M3), safetensors: "F8_E4M3"},
	{format: narrow.Format(soft.E4M3FNUZ), safetensors: "F8_E4M3FNUZ", torch: "float8_e4m3fnuz"},
	{format: narrow.Format(soft.E5M2), safetensors: "F8_E5M2", torch: "float8_e5m2", npy: npy.Type{Kind: 'f', Size: 1}},
	{format: narrow.Format(soft.E5M2FNUZ), safetensors: "F8_E5M2FNUZ", torch: "float8_e5m2fnuz"},
	{format: narrow.Format(soft.E8M0), safetensors: "F8_E8M0", torch: "float8_e8m0fnu"},
	{format: narrow.Format(soft.E2M3), safetensors: "F6_E2M3"},
	{format: narrow.Format(soft.E3M2), safetensors: "F6_E3M2"},
	{format: narrow.Format(soft.E2M1), safetensors: "F4", torch: "float4_e2m1fn_x2"},
	{name: "bool", safetensors: "BOOL", torch: "bool", npy: npy.Type{Kind: 'b', Size: 1}},
	{name: "i8", safetensors: "I8", torch: "int8", npy: npy.Type{Kind: 'i', Size: 1}},
	{name: "u8", safetensors: "U8", torch: "uint8", npy: npy.Type{Kind: 'u', Size: 1}},
	{name: "i16", safetensors: "I16", torch: "int16", npy: npy.Type{Kind: 'i', Size: 2}},
	{name: "u16", safetensors: "U16", torch: "uint16", npy: npy.Type{Kind: 'u', Size: 2}},
	{name: "i32", safetensors: "I32", torch: "int32", npy: npy.Type{Kind: 'i', Size: 4}},
	{name: "u32", safetensors: "U32", torch: "uint32", npy: npy.Type{Kind: 'u', Size: 4}},
	{name: "i64", safetensors: "I64", torch: "int64", npy: npy.Type{Kind: 'i', Size: 8}},
	{name: "u64", safetensors: "U64", torch: "uint64", npy: npy.Type{Kind: 'u', Size: 8}},
	{name: "c64", safetensors: "C64", torch: "complex64", npy: npy.Type{Kind: 'c', Size: 8}},
	{name: "c128", torch: "complex128", npy: npy.Type{Kind: 'c', Size: 16}},
}

func findDType(match func(dtype) bool) (dtype, bool) {
	if i := slices.IndexFunc(dtypes, match); i >= 0 {
		return dtypes[i], true
	}
	return dtype{}, false
}

// dtypeNamed returns the row of a type, given narrow's own name for it.
func dtypeNamed(name string) (dtype, bool) {
	return findDType(func(d dtype) bool { return d.name == name || d.name == "" && d.format.String() == name })
}

// dtypeOf returns a tensor's row of the table, if it has one.
func dtypeOf(t model.Header) (dtype, bool) {
	if t.IsFloat() {
		return findDType(func(d dtype) bool { return d.format == t.Format })
	}
	return findDType(func(d dtype) bool { return d.name != "" && d.name == t.DType })
}

func (d dtype) tensor(name string, shape []int64) model.Header {
	t := model.Header{Name: name, Format: d.format, DType: d.name, Shape: shape}
	t.DType = typeName(t)
	return t
}

// isPacked reports whether elements share bytes.
func isPacked(t model.Header) bool { return t.IsFloat() && t.Format.StorageWidth() < 8 }

func typeName(t model.Header) string {
	if t.IsFloat() {
		return t.Format.String()
	}
	return t.DType
}
