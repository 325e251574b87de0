package onnx

// RuntimeDomain has onnxruntime's own operators, into which its optimizers fuse the standard ones.
const RuntimeDomain = "com.microsoft"

// fused starts the op of a node in that domain.
const fused = RuntimeDomain + "."

// A kind is what an operator does with some of its inputs.
type kind uint8

const (
	// multiplies is a matrix product, a convolution or a recurrent layer.
	multiplies kind = iota + 1
	// looksUp takes rows from a table.
	looksUp
	// moves hands on the values as they are.
	moves
	// combines scales, shifts, sums or interpolates them, so that what is an angle afterwards was one before.
	combines
	// rotates takes them for the cosines and sines of a rotary embedding.
	rotates
	// measures needs only their shape or type.
	measures
)

// An effect is what an operator does with the listed inputs, or with all if none is listed.
type effect struct {
	kind   kind
	inputs []int
}

func on(k kind, inputs ...int) effect { return effect{k, inputs} }

// effects has the operators that a weight may go to or pass through. A constant with any other use is no weight.
var effects = map[string]effect{
	"MatMul": on(multiplies), "Gemm": on(multiplies, 0, 1), "Einsum": on(multiplies),
	"Conv": on(multiplies, 1), "ConvTranspose": on(multiplies, 1), "DeformConv": on(multiplies, 1),
	"RNN": on(multiplies, 1, 2), "GRU": on(multiplies, 1, 2), "LSTM": on(multiplies, 1, 2),

	fused + "FusedMatMul": on(multiplies), fused + "TransposeMatMul": on(multiplies), fused + "FusedMatMulActivation": on(multiplies),
	fused + "FusedGemm": on(multiplies, 0, 1), fused + "GemmFastGelu": on(multiplies, 0, 1),
	fused + "FusedConv": on(multiplies, 1), fused + "NhwcConv": on(multiplies, 1), fused + "NhwcFusedConv": on(multiplies, 1),
	fused + "ConvTransposeWithDynamicPads": on(multiplies, 1), fused + "AttnLSTM": on(multiplies, 1, 2),
	fused + "Attention": on(multiplies, 1), fused + "PackedAttention": on(multiplies, 1),
	fused + "DecoderMaskedSelfAttention": on(multiplies, 1), fused + "DecoderAttention": on(multiplies, 2, 3),
	fused + "LongformerAttention": on(multiplies, 1, 4), fused + "MoE": on(multiplies, 2, 4, 6),

	gatherOp: on(looksUp, 0), fused + "TorchEmbedding": on(looksUp, 0), fused + "EmbedLayerNormalization": on(looksUp, 2, 3, 4),

	"Identity": on(moves, 0), castOp: on(moves, 0), "CastLike": on(moves, 0), dequantizeOp: on(moves, 0), "Dropout": on(moves, 0),
	"Reshape": on(moves, 0), "Flatten": on(moves, 0), "Squeeze": on(moves, 0), "Unsqueeze": on(moves, 0), "Transpose": on(moves, 0),
	"Expand": on(moves, 0), "Tile": on(moves, 0), "Slice": on(moves, 0), splitOp: on(moves, 0), "Concat": on(moves),
	"GatherElements": on(moves, 0), "GatherND": on(moves, 0),

	"Add": on(combines), "Sub": on(combines), "Mul": on(combines), "Div": on(combines), "Mod": on(combines), "Neg": on(combines),
	"Sum": on(combines), "Mean": on(combines), "CumSum": on(combines, 0), "ReduceSum": on(combines, 0), "ReduceMean": on(combines, 0),
	"Resize": on(combines, 0), "Upsample": on(combines, 0), "Pad": on(combines, 0), "Where": on(combines, 1, 2),
	"ScatterND": on(combines, 0, 2), "ScatterElements": on(combines, 0, 2),

	"RotaryEmbedding": on(rotates, 1, 2), fused + "RotaryEmbedding": on(rotates, 2, 3), fused + "GroupQueryAttention": on(rotates, 7, 8),
	fused + "PagedAttention": on(rotates, 8, 9), fused + "SparseAttention": on(rotates, 9, 10),

	"Shape": on(measures), "Size": on(measures),
}
