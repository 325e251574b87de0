package block

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Scheme is a way to quantize: an element format, a scale format and a block shape.
// The zero Scheme is none: its name is "none", and it has no formats.
type Scheme uint8

// The schemes. In MX, NVFP4, Q8_0 and Int4, blocks run along a row.
const (
	FP8Tensor  Scheme = iota + 1 // e4m3fn, with one scale
	FP8Channel                   // e4m3fn, with a scale for each row
	FP8Block                     // e4m3fn, with a scale for each 128×128
	MXFP8                        // e4m3fn, with an e8m0 scale for each 32
	MXFP8E5M2                    // e5m2, likewise
	MXFP6E2M3                    // e2m3, likewise
	MXFP6E3M2                    // e3m2, likewise
	MXFP4                        // e2m1, likewise
	MXInt8                       // mxint8, likewise
	NVFP4                        // e2m1, with an e4m3fn scale for each 16, and a global scale
	Q8_0                         // int8, with an f16 scale for each 32, as ggml makes them
	Int4                         // integers from -8 to 7, with a scale for each 128
)

// Shape is the size of a block, in elements. Zero stands for all the rows or all the columns.
type Shape struct{ Rows, Cols int }

// family groups the schemes that choose their scales in the same way.
type family uint8

const (
	fp8 family = iota + 1
	mx
	nv
	ggml
	integer
)

type recipe struct {
	name           string
	family         family
	element, scale soft.Format
	block          Shape
}

// integerFormat is mxint8 at some width, in steps of one.
func integerFormat(name string, width int) soft.Format {
	layout := soft.MXInt8.Layout()
	layout.Name, layout.FractionBits = name, width-2
	layout.Bias = 1 - layout.FractionBits
	format, err := soft.New(layout)
	if err != nil {
		panic(err)
	}
	return format
}

var recipes = [...]recipe{
	0:          {name: "none"},
	FP8Tensor:  {"fp8-tensor", fp8, soft.E4M3FN, soft.F32, Shape{0, 0}},
	FP8Channel: {"fp8-channel", fp8, soft.E4M3FN, soft.F32, Shape{1, 0}},
	FP8Block:   {"fp8-block", fp8, soft.E4M3FN, soft.F32, Shape{128, 128}},
	MXFP8:      {"mxfp8", mx, soft.E4M3FN, soft.E8M0, Shape{1, 32}},
	MXFP8E5M2:  {"mxfp8-e5m2", mx, soft.E5M2, soft.E8M0, Shape{1, 32}},
	MXFP6E2M3:  {"mxfp6-e2m3", mx, soft.E2M3, soft.E8M0, Shape{1, 32}},
	MXFP6E3M2:  {"mxfp6-e3m2", mx, soft.E3M2, soft.E8M0, Shape{1, 32}},
	MXFP4:      {"mxfp4", mx, soft.E2M1, soft.E8M0, Shape{1, 32}},
	MXInt8:     {"mxint8", mx, soft.MXInt8, soft.E8M0, Shape{1, 32}},
	NVFP4:      {"nvfp4", nv, soft.E2M1, soft.E4M3FN, Shape{1, 16}},
	Q8_0:       {"q8_0", ggml, integerFormat("int8", 8), soft.F16, Shape{1, 32}},
	Int4:       {"int4", integer, integerFormat("int4", 4), soft.F32, Shape{1, 128}},
}

func (s Scheme) recipe() *recipe {
	if int(s) >= len(recipes) {
		s = 0
	}
	return &recipes[s]
}

// Schemes returns every scheme.
func Schemes() []Scheme {
	schemes := make([]Scheme, len(recipes)-1)
	for i := range schemes {
		schemes[i] = Scheme(i + 1)
	}
	return schemes
}

// ParseScheme returns the scheme with the given name, in any case.
func ParseScheme(name string) (Scheme, error) {
	for _, s := range Schemes() {
		if strings.EqualFold(name, s.String()) {
			return s, nil
		}
	}
	return 0, fmt.Errorf("unknown scheme %.40q; want one of %s", name, list(Schemes()))
}

func list[T fmt.Stringer](items []T) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return strings.Join(names, ", ")
}

// String returns the scheme's name, such as "fp8-block".
func (s Scheme) String() string { return s.recipe().name }

// MarshalText returns the scheme's name.
func (s Scheme) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText accepts what [ParseScheme] does, and "none" for the zero Scheme.
func (s *Scheme) UnmarshalText(text []byte) error {
	parsed, err := ParseScheme(string(text))
	if err != nil && string(text) != parsed.String() {
		return err
	}
	*s = parsed
	return nil
}

// ElementFormat returns the format of the elements. That of Q8_0 is named "int8", and that of Int4 "int4".
func (s Scheme) ElementFormat() narrow.Format { return narrow.Format(s.recipe().element) }

// ScaleFormat returns the format of the scales. Only the FP8 schemes and Int4 take it from o.
func (s Scheme) ScaleFormat(o Options) narrow.Format {
	if s.hasWideScales() && o.ScaleFormat != (narrow.Format{}) {
		return o.ScaleFormat
	}
	return narrow.Format(s.recipe().scale)
}

// hasWideScales reports whether the scales may be f32, bf16 or f16.
func (s Scheme) hasWideScales() bool { return s.recipe().family == fp8 || s == Int4 }

// Block returns the shape of the elements that share a scale.
func (s Scheme) Block() Shape { return s.recipe().block }

// HasGlobalScale reports whether the scheme has a float32 scale for the whole matrix, beside those of its blocks.
func (s Scheme) HasGlobalScale() bool { return s.recipe().family == nv }

// NeedsAbsMax reports whether the bytes of one row depend on the largest magnitude in the whole matrix.
func (s Scheme) NeedsAbsMax() bool { return s == FP8Tensor || s == NVFP4 }

// Fits reports whether the scheme can quantize rows of the given length.
// The FP8 schemes take any length. The others need a whole number of blocks.
func (s Scheme) Fits(cols int64) bool {
	r := s.recipe()
	return r.family == fp8 || r.family != 0 && cols%int64(r.block.Cols) == 0
}

// Size returns the number of bytes in the elements and in the scales of a matrix.
// A global scale takes four more.
func (s Scheme) Size(rows, cols int64, o Options) (elements, scales int64) {
	down, across := s.Block().Grid(rows, cols)
	return s.ElementFormat().Size(rows * cols), s.ScaleFormat(o).Size(down * across)
}

// Grid returns the shape of the scales of a matrix, counting the partial blocks at its edges.
func (b Shape) Grid(rows, cols int64) (down, across int64) {
	return blocksIn(rows, b.Rows), blocksIn(cols, b.Cols)
}

func blocksIn(length int64, size int) int64 {
	if size == 0 {
		return 1
	}
	return length/int64(size) + min(length%int64(size), 1)
}
