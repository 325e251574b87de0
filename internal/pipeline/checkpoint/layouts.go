package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
)

// A Layout is a way to store quantized tensors.
type Layout uint8

// The layouts that are written.
const (
	CompressedTensors Layout = iota
	DeepSeek
	Comfy
	GPTOSS
	Dense // the values after a round trip, with no scales

	// These go with the extension of the output, and are not chosen by name.
	GGUF
	ONNX
)

var layouts = [...]struct {
	name    string
	schemes []block.Scheme
}{
	CompressedTensors: {"compressed-tensors", []block.Scheme{
		block.FP8Tensor, block.FP8Channel, block.FP8Block, block.MXFP8, block.MXFP8E5M2, block.MXFP4, block.NVFP4,
	}},
	DeepSeek: {"deepseek", []block.Scheme{block.FP8Block}},
	Comfy:    {"comfy", []block.Scheme{block.FP8Tensor}},
	GPTOSS:   {"gpt-oss", []block.Scheme{block.MXFP4}},
	Dense:    {"dense", block.Schemes()},
	GGUF:     {"gguf", []block.Scheme{block.Q8_0, block.MXFP4, block.NVFP4}},
	ONNX:     {"onnx", []block.Scheme{block.FP8Tensor, block.FP8Channel}},
}

// LayoutNames returns the names of the layouts that can hold a scheme, or of all for the zero Scheme.
func LayoutNames(s block.Scheme) (names []string) {
	for l := range Dense + 1 {
		if s == 0 || l.Holds(s) {
			names = append(names, l.String())
		}
	}
	return names
}

func (l Layout) String() string { return layouts[l].name }

// UnmarshalText accepts the names that String gives.
func (l *Layout) UnmarshalText(text []byte) error {
	i := slices.Index(LayoutNames(0), string(text))
	if i < 0 {
		return fmt.Errorf("unknown layout %.40q; want one of %s", text, strings.Join(LayoutNames(0), ", "))
	}
	*l = Layout(i)
	return nil
}

// Holds reports whether the layout has a form for the scheme.
func (l Layout) Holds(s block.Scheme) bool { return slices.Contains(layouts[l].schemes, s) }

// splitsExperts reports whether the layout has a tensor for each matrix of a stack of experts.
func (l Layout) splitsExperts() bool { return l == CompressedTensors || l == DeepSeek }

// takesPartialBlocks reports whether a matrix may end inside a block of fp8-block.
func (l Layout) takesPartialBlocks() bool { return l == DeepSeek || l == Dense }

// blockSize returns the rows and columns that a piece of a matrix must be a multiple of, to be quantized alone.
// A scheme with a scale for each row also needs whole rows.
func blockSize(s block.Scheme) (rows, cols int64) {
	return int64(cmp.Or(s.Block().Rows, 1)), int64(cmp.Or(s.Block().Cols, 1))
}
