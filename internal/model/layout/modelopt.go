package layout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
)

const modelOptName = "modelopt"

// ModelOpt is the layout of NVIDIA's Model Optimizer, which TensorRT-LLM, vLLM and SGLang load. Its names are others'
// too, so a config must declare it. A weight X of [N, K] is F8_E4M3, or U8 [N, K/2], beside X_scale, which is F32
// for FP8. NVFP4 adds the factor X_scale_2, F32 []. hf_quant_config.json is written as well as config.json.
var ModelOpt = register(&Layout{
	Name: modelOptName, Fuses: true, order: 4,

	names: naming{
		afterTensor: []string{"_scale", "_scale_2", "_weight_scale", "_weight_scale_2"},
		afterLayer:  []string{"pre_quant_scale", "svdquant_lora_a"},
	},
	recognize: recognizeModelOpt,
	isDeclaredBy: func(method string, q *config.Quantization) bool {
		return strings.HasPrefix(method, "modelopt") || method == "" && q.Algorithm != ""
	},
	unsupported:  unsupportedModelOpt,
	expectsCodes: func(q *config.Quantization) bool { return q.Algorithm != "" },
	inputs:       modelOptInputs,
	audit:        auditModelOpt,

	Schemes:       []block.Scheme{block.FP8Tensor, block.FP8Channel, block.FP8Block, block.MXFP8, block.MXFP4, block.NVFP4},
	SplitsExperts: true, GlobalMultiplies: true,
	parts: modelOptParts,
	inputScale: func(_ *Weight, layer string) (model.Header, bool) {
		return model.FloatHeader(layer+".input_scale", f32, []int64{}), false
	},

	declare: declareModelOpt,
	exemptions: func(declared *config.Object) (string, spelling) {
		if declared.Has("exclude_modules") {
			return "exclude_modules", plainSpelling
		}
		return "ignore", plainSpelling
	},
	metadataKey: config.QuantizationKey,
})

// modelOptAlgorithms has the scheme of the weights under each quant_algo. The first of a scheme needs no calibration,
// and the second of fp8-tensor and of nvfp4 has a stored scale for the inputs.
var modelOptAlgorithms = []struct {
	name   string
	scheme block.Scheme
}{
	{"W8A16_FP8", block.FP8Tensor}, {"FP8", block.FP8Tensor},
	{"FP8_PER_CHANNEL_PER_TOKEN", block.FP8Channel},
	{"FP8_PB_WO", block.FP8Block}, {"FP8_PB_REAL", block.FP8Block}, {"FP8_BLOCK_SCALES", block.FP8Block},
	{"MXFP8", block.MXFP8},
	{"W4A16_MXFP4", block.MXFP4}, {"MXFP4", block.MXFP4}, {"W4A8_MXFP4_FP8", block.MXFP4}, {"W4A8_MXFP4_MXFP8", block.MXFP4},
	{"W4A16_NVFP4", block.NVFP4}, {"NVFP4", block.NVFP4}, {"NVFP4_AWQ", block.NVFP4}, {"W4A8_NVFP4_FP8", block.NVFP4},
}

// schemeOfAlgorithm returns the zero Scheme for a quant_algo that is not known.
func schemeOfAlgorithm(name string) block.Scheme {
	for _, a := range modelOptAlgorithms {
		if strings.EqualFold(a.name, name) {
			return a.scheme
		}
	}
	return 0
}

// Reading.

func unsupportedModelOpt(q *config.Quantization) string {
	var unknown []string
	for _, layer := range q.ModelOptLayers() {
		switch {
		case layer.ScaleEncoding != "":
			unknown = append(unknown, "ModelOpt's weight_scale_encoding "+quote(layer.ScaleEncoding))
		case layer.Algorithm != "" && layer.Algorithm != "MIXED_PRECISION" && schemeOfAlgorithm(layer.Algorithm) == 0:
			unknown = append(unknown, "ModelOpt's "+quote(layer.Algorithm))
		}
	}
	if len(unknown) == 0 {
		return ""
	}
	return slices.Min(unknown)
}

func recognizeModelOpt(r *recognizer, c *candidate) (t *model.Tensor, refusal *model.Fault) {
	// A stack has no ".weight" in its name, and its parts spell that out.
	stem := c.name
	if c.part(stem+"_weight_scale") != nil {
		stem += "_weight"
	}
	scales, global := c.part(stem+"_scale"), c.part(stem+"_scale_2")
	switch {
	case scales == nil:
		return nil, nil
	case r.declared != modelOptName && c.isPacked() && c.isBare() && global != nil:
		return nil, r.Fault(model.UnknownLayout, c.Name, "is NVFP4 from ModelOpt or, with swizzled scales, from ComfyUI; "+
			"the first is decoded if the %s or %s of its model declares it", config.Name, config.ModelOptName)
	case r.declared != modelOptName:
		return nil, nil
	case c.has("svdquant_lora_a"):
		return nil, r.unknown(c, "a low-rank branch (SVDQuant)")
	case isFP8(c.Stored):
		t, refusal = r.fitModelOptFP8(c, scales)
	case !c.isPacked() || !c.isBare():
		return nil, nil
	case isMXScale(scales):
		t, refusal = r.fitPacked(c, modelOptName, model.Scaled{Scales: scales})
	case scales.Format != e4m3fn:
		return nil, r.unknown(c, "ModelOpt's 4-bit integers")
	case global == nil:
		return nil, r.missing(c.Name, stem+"_scale_2")
	default:
		t, refusal = r.fitModelOptNVFP4(c, scales, global)
	}
	if refusal != nil {
		return nil, refusal
	}
	return r.withInputFactors(c, t)
}

func (r *recognizer) fitModelOptFP8(c *candidate, scales *model.Stored) (*model.Tensor, *model.Fault) {
	shape, rank := scales.Shape, len(c.Shape)
	switch {
	case rank == 2 && len(shape) == 4 && shape[1] == 1 && shape[3] == 1:
		flat := *scales
		flat.Shape = []int64{shape[0], shape[2]}
		t, refusal := r.fitFP8(c, modelOptName, &flat, fp8Rules{onlyBlocks: true})
		if refusal == nil {
			t.Scaled.Scales = scales
		}
		return t, refusal
	case rank != 3 || !scales.IsFloat() || len(shape) < 2 || shape[0] != c.Shape[0] || shape[len(shape)-1] != c.Shape[2] || scales.Len() != c.Shape[0]*c.Shape[2]:
		return r.fitFP8(c, modelOptName, scales, fp8Rules{vectorIsOfRows: true})
	case len(shape) == 2 && c.Shape[1] == c.Shape[2]:
		return nil, r.unknown(c, fmt.Sprintf("scales that could be for its rows or for its columns (%s)", quote(scales.Name)))
	}
	return byColumn(c, modelOptName, scales), nil
}

// fitModelOptNVFP4 takes blocks of any size that the config declares. They run along the rows, but for the stacks of
// Llama 4 and gpt-oss, which are [experts, inputs, outputs] and are packed along the middle.
func (r *recognizer) fitModelOptNVFP4(c *candidate, scales, global *model.Stored) (*model.Tensor, *model.Fault) {
	rank := len(c.Shape)
	switch {
	case c.IsFloat() || rank < 2:
		return r.fitPacked(c, modelOptName, model.Scaled{Scales: scales, Global: global})
	case !global.IsFloat() || global.Len() != 1 && (rank != 3 || global.Len() != c.Shape[0]):
		return nil, r.misfit(c, global, "one floating-point value")
	}
	s := &model.Scaled{Scheme: block.NVFP4, Scales: scales, Global: global, ElementFormat: e2m1, ScaleFormat: e4m3fn}
	s.ByColumn = rank == 3 && len(scales.Shape) == 3 && scales.Shape[2] == c.Shape[2] && c.Shape[2]%2 == 0
	shape, axis := slices.Clone(c.Shape), rank-1
	if s.ByColumn {
		axis--
	}
	shape[axis] *= 2
	for _, size := range r.groupSizes() {
		want := slices.Clone(shape)
		if want[axis] /= size; shape[axis]%size != 0 || !slices.Equal(scales.Shape, want) {
			continue
		}
		if s.Grid = (model.Grid{Rows: shape[rank-2], Cols: shape[rank-1], Block: model.Block{Rows: 1, Cols: size}}); s.ByColumn {
			s.Grid, s.Codes = model.PerColumn(shape, size), model.RowPairs(c.Stored, shape)
		}
		return model.NewScaled(c.name, shape, modelOptName, c.Stored, s), nil
	}
	return r.fitPacked(c, modelOptName, model.Scaled{Scales: scales, Global: global}) // which says what is wrong
}

// groupSizes returns the lengths that a block of NVFP4 may have: the usual one, and those declared.
func (r *recognizer) groupSizes() []int64 {
	if r.sizes == nil {
		r.sizes = []int64{model.BlockOf(block.NVFP4).Cols}
		for _, layer := range r.quantization.ModelOptLayers() {
			if layer.GroupSize > 0 && !slices.Contains(r.sizes, layer.GroupSize) {
				r.sizes = append(r.sizes, layer.GroupSize)
			}
		}
	}
	return r.sizes
}

// withInputFactors folds the pre_quant_scale of a layer, if it has one, into its weight.
func (r *recognizer) withInputFactors(c *candidate, t *model.Tensor) (*model.Tensor, *model.Fault) {
	factors := c.part(c.layer + "pre_quant_scale")
	switch {
	case factors == nil:
		return t, nil
	case len(t.Shape) != 2 || !factors.IsFloat() || factors.Len() != t.Shape[1]:
		return nil, r.misfit(c, factors, "one floating-point value for each input")
	}
	t.Scaled.InputFactors = factors
	return model.NewScaled(t.Name, t.Shape, t.Layout, t.Stored, t.Scaled), nil
}

func modelOptInputs(q *config.Quantization) func(*model.Tensor) (Inputs, error) {
	return func(t *model.Tensor) (in Inputs, err error) {
		algorithm := strings.ToUpper(cmp.Or(q.Layers[family.Module(t.Name)].Algorithm, q.Layers[family.Experts(t.Name)].Algorithm, q.Algorithm))
		switch algorithm {
		case "W8A16_FP8", "W4A16_MXFP4", "W4A16_NVFP4":
			return in, nil
		case "FP8", "W4A8_MXFP4_FP8", "W4A8_NVFP4_FP8":
			return fp8ByToken.withScaleOf(t)
		case "FP8_PER_CHANNEL_PER_TOKEN":
			return fp8ByToken, nil
		case "FP8_PB_WO": // which runtimes run with FP8 inputs, despite its name
			in.Scheme, in.GroupSize = block.FP8Tensor, int(model.BlockOf(block.FP8Block).Cols)
			return in, nil
		case "MXFP8", "MXFP4":
			in.Scheme = schemeOfAlgorithm(algorithm)
			return in, nil
		case "NVFP4":
			in.Scheme = block.NVFP4
			return in.withScaleOf(t)
		}
		return in, t.Errorf("has its input quantized by ModelOpt's %s, which narrow cannot follow", quote(algorithm))
	}
}

// Writing.

func modelOptParts(w *Weight) []model.Header {
	parts := compressedParts(w)
	elements, scales := &parts[0], &parts[1]
	elements.Name = w.Name
	switch rank := len(scales.Shape); {
	case w.Scheme == block.FP8Tensor:
		scales.Shape = []int64{}
	case w.Scheme == block.FP8Channel:
		scales.Shape = scales.Shape[:rank-1]
	case w.Scheme == block.FP8Block && rank == 2:
		scales.Shape = []int64{scales.Shape[0], 1, scales.Shape[1], 1}
	case w.Scheme.HasGlobalScale():
		parts[2] = model.FloatHeader(w.Name+"_scale_2", f32, []int64{})
	}
	return parts
}

func declareModelOpt(d *Declaration) (any, error) {
	scheme := d.Quantized[0].Scheme
	if i := slices.IndexFunc(d.Quantized, func(l Layer) bool { return l.Scheme != scheme }); i >= 0 {
		return nil, fmt.Errorf("narrow declares one scheme in the %s layout, not %v and %v; %s takes several",
			modelOptName, scheme, d.Quantized[i].Scheme, compressedTensorsName)
	}
	declared := object{"quant_method": modelOptName, "ignore": d.denseLayers(plainSpelling)}
	var names []string
	for _, a := range modelOptAlgorithms {
		if a.scheme == scheme {
			names = append(names, a.name)
		}
	}
	if declared["quant_algo"] = names[0]; d.Quantized[0].HasInputScale {
		declared["quant_algo"] = names[1]
	}
	if size := model.BlockOf(scheme).Cols; size > 0 {
		declared["group_size"] = size
	}
	return declared, nil
}

// ExemptInModelOptConfig is [Exempt] for a copy of hf_quant_config.json.
func ExemptInModelOptConfig(input *config.Object, decoded, stillQuantized []*model.Tensor) (*config.Object, error) {
	own, inner := input.Clone(), input.Object(config.BareKey)
	if inner == nil || len(decoded) == 0 {
		return own, nil
	}
	return own, errors.Join(exemptUnder(inner, "exclude_modules", plainSpelling, decoded, nil, stillQuantized), own.Set(config.BareKey, inner))
}

// NewModelOptConfig returns the hf_quant_config.json that repeats a config.json, for the loaders that read only that.
func NewModelOptConfig(main *config.Object) (*config.Object, error) {
	own := new(config.Object)
	var q config.Quantization
	if err := main.Get(config.QuantizationKey, &q); err != nil {
		return nil, err
	}
	inner := object{"quant_algo": q.Algorithm, "kv_cache_quant_algo": nil, "exclude_modules": q.Ignore}
	if q.GroupSize > 0 {
		inner["group_size"] = q.GroupSize
	}
	// Loaders take a file for ModelOpt's only if it names that producer.
	return own, errors.Join(own.Set("producer", object{"name": modelOptName}), own.Set(config.BareKey, inner))
}

// Auditing.

func auditModelOpt(a *auditor) {
	scheme := schemeOfAlgorithm(a.Quantization.Algorithm)
	for t := range a.quantized {
		// Stacked experts have a scale each, and a matrix of one row or one block has one scale under any name.
		agrees := scheme == 0 || t.Scaled != nil && (t.Scaled.Scheme == scheme ||
			t.Scaled.ElementFormat == scheme.ElementFormat() && (len(t.Shape) > 2 || t.Scaled.Scales.Len() == 1))
		if t.Layout != modelOptName || !agrees {
			a.noteDisagreement(t, "quant_algo "+quote(cmp.Or(a.Quantization.Algorithm, "null")))
		}
	}
}
