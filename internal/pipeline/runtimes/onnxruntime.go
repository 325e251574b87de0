package runtimes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/onnx"
	"github.com/narrowfloat/narrow/internal/model"
)

var _ = register(&Runtime{
	Name: "onnxruntime", Version: "1.32", Reads: "an ONNX file", order: 7,
	concerns: func(s *Subject) bool { return s.ONNX != nil },
	judge:    judgeForONNXRuntime,
})

// The versions of ONNX that onnxruntime 1.32 supports.
const (
	onnxRuntimeFirstOpset = 7
	onnxRuntimeLastOpset  = 28
	onnxRuntimeLastIR     = 14
)

// onnxRuntimeOwnOperators are those of the domain com.microsoft that it has a kernel for on a CPU.
const onnxRuntimeOwnOperators = `
	Attention AttnLSTM BeamSearch BiasGelu BifurcationDetector BranchwiseRMSNorm CDist CausalConvWithState
	ConvTransposeWithDynamicPads CropAndResize DecoderMaskedMultiHeadAttention DequantizeLinear DynamicQuantizeLSTM
	DynamicQuantizeMatMul DynamicTimeWarping EmbedLayerNormalization EngramGate ExpandDims FastGelu FusedConv FusedGemm
	FusedMatMul GatedAdd GatedDeltaNet GatedRMSNorm GatherBlockQuantized GatherND GatherPacked Gelu GreedySearch GridSample
	GroupQueryAttention HyperConnectionPostMix HyperConnectionPreMix Inverse LinearAttention LinearAttentionGate
	MRotaryEmbedding MatMulBnb4 MatMulFpQ4 MatMulInteger16 MatMulIntegerToFloat MatMulNBits MaxpoolWithMask MoE MoEGroupRouter
	MultiHeadAttention MurmurHash3 NGramHashMapping NGramRepeatBlock NhwcMaxPool Pad QAttention QEmbedLayerNormalization QGemm
	QLinearAdd QLinearAveragePool QLinearConcat QLinearConv QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul QLinearSigmoid
	QLinearSoftmax QLinearWhere QMoE QuantizeLinear QuickGelu Range RotaryEmbedding SampleOp Sampling ScaledSiLU
	SkipLayerNormalization SkipSimplifiedLayerNormalization SparseAttention SparseToDenseMatMul Tokenizer TransposeMatMul Trilu
	UnfoldTensor Unique VarlenCausalConvWithState VarlenNGramHashMapping WhisperBeamSearch WordConvEmbedding`

// judgeForONNXRuntime speaks of the provider for CPUs, which every build has.
func judgeForONNXRuntime(s *Subject) (Status, string) {
	note := ""
	for _, t := range s.Tensors {
		if why := missingONNXKernel(s, t); why != "" {
			return Fails, why
		}
		if note == "" {
			note = noteOnONNXTensor(s, t)
		}
	}
	if doubt := doubtAboutONNXGraph(s.ONNX.Model); doubt != "" {
		return Unknown, doubt
	}
	return Loads, note
}

func noteOnONNXTensor(s *Subject, t *model.Tensor) string {
	source, dtype := s.ONNX.Sources[t.Stored], s.TypeOf(t)
	isWide := dtype == onnx.Float.String() || dtype == onnx.Double.String()
	switch {
	case dtype == onnx.E8M0.String():
		return "e8m0 needs a release later than 1.24"
	case source.Role == onnx.Angle && t.IsFloat() && !isWide && dtype != s.ONNX.UsedType(source).String():
		return fmt.Sprintf("%s is part of an angle, which drifts in %s", container.Quote(t.Name), dtype)
	}
	return ""
}

// missingONNXKernel says why onnxruntime cannot bring a tensor to the type that the graph computes in, or returns "".
func missingONNXKernel(s *Subject, t *model.Tensor) string {
	source := s.ONNX.Sources[t.Stored]
	planned, isPlanned := s.Types[t]
	scales := s.ONNX.ScaleType(source).String()
	if t.Scaled != nil {
		scales = t.Scaled.ScaleFormat.String()
	}
	isScaled := t.Scaled != nil || planned == block.FP8Tensor.String() || planned == block.FP8Channel.String()
	switch {
	case !isPlanned && !s.ONNX.IsUsed(source):
	case cmp.Or(planned, source.Type.String()) == onnx.E2M1.String():
		return fmt.Sprintf("it has no kernel on a CPU that reads e2m1, the type of %s", container.Quote(t.Name))
	case isScaled && scales != onnx.Float.String() && scales != onnx.Float16.String():
		return fmt.Sprintf("it has no DequantizeLinear on a CPU for scales in %s, as those of %s are", scales, container.Quote(t.Name))
	}
	return ""
}

// doubtAboutONNXGraph returns what a later release, a GPU or a library of custom operators may be needed for, or "".
func doubtAboutONNXGraph(graph *onnx.Model) string {
	switch {
	case graph.IRVersion > onnxRuntimeLastIR:
		return fmt.Sprintf("IR version %d needs a release later than 1.32", graph.IRVersion)
	case graph.Opset > onnxRuntimeLastOpset:
		return fmt.Sprintf("opset %d needs a release later than 1.32", graph.Opset)
	case graph.Opset > 0 && graph.Opset < onnxRuntimeFirstOpset:
		return fmt.Sprintf("it has only some operators of opset %d", graph.Opset)
	}
	own := strings.Fields(onnxRuntimeOwnOperators)
	for _, op := range graph.ForeignOperators() {
		if op.Domain != "ai.onnx.ml" && (op.Domain != onnx.RuntimeDomain || !slices.Contains(own, op.Name)) {
			return fmt.Sprintf("narrow knows no kernel on a CPU for the operator %s", container.Quote(op.Domain+"."+op.Name))
		}
	}
	for _, t := range graph.Tensors {
		if used := graph.UsedType(t); t.Role == onnx.Weight && (used == onnx.BFloat16 || used == onnx.Double) {
			return fmt.Sprintf("the graph computes in %v, for which it has only some kernels on a CPU", used)
		}
	}
	return ""
}
