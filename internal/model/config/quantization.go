// Package config reads and rewrites a model's config.json.
package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
)

// The files that describe a model directory, and the keys that declare a quantization.
const (
	Name         = "config.json"
	ModelOptName = "hf_quant_config.json"
	GPTQName     = "quantize_config.json"
	AWQName      = "quant_config.json"
	MistralName  = "params.json" // in place of config.json, beside Mistral's consolidated*.safetensors

	QuantizationKey = "quantization_config" // in config.json, or in its text_config
	CompressionKey  = "compression_config"  // the same, from older releases of compressed-tensors
	BareKey         = "quantization"        // the same, in the files of ModelOpt, Mistral and MLX
)

// OwnNames are the files in which AutoGPTQ and AutoAWQ declare a quantization. config.json need not repeat it.
var OwnNames = []string{GPTQName, AWQName}

// Quantization is the part of a quantization_config that bears on the weights.
type Quantization struct {
	Method string `json:"quant_method"`

	// compressed-tensors
	Format   string           `json:"format"`
	Status   string           `json:"quantization_status"`
	Groups   map[string]Group `json:"config_groups"`
	Ignore   []string         `json:"ignore"`
	Sparsity struct {
		Format string `json:"format"`
	} `json:"sparsity_config"`
	Transforms map[string]any `json:"transform_config"`

	// DeepSeek and gpt-oss
	BlockSize    []int64  `json:"weight_block_size"`
	NotConverted []string `json:"modules_to_not_convert"`
	Ignored      []string `json:"ignored_layers"` // the same, as vLLM spells it
	Activations  string   `json:"activation_scheme"`

	// compressed-tensors and ModelOpt
	Cache any `json:"kv_cache_scheme"`

	// ModelOpt
	CacheAlgorithm string `json:"kv_cache_quant_algo"`
	ModelOptLayer
	Layers map[string]ModelOptLayer `json:"quantized_layers"`

	// Whole is the quantization_config with every key, or nil if only ModelOpt's own file has one.
	Whole *Object `json:"-"`
	// OwnFile is the one of OwnNames that has added to Whole, or "".
	OwnFile string `json:"-"`
}

// A ModelOptLayer says how ModelOpt quantizes one layer, or all of them.
type ModelOptLayer struct {
	Algorithm     string `json:"quant_algo"`
	GroupSize     int64  `json:"group_size"`
	ScaleEncoding string `json:"weight_scale_encoding"`
}

// ModelOptLayers returns what q says of the whole model and of single layers, in no order.
func (q *Quantization) ModelOptLayers() []ModelOptLayer {
	layers := append(slices.Collect(maps.Values(q.Layers)), q.ModelOptLayer)
	for _, g := range q.Groups {
		if g.Weights != nil {
			layers = append(layers, ModelOptLayer{GroupSize: g.Weights.GroupSize})
		}
	}
	return layers
}

// A Group is a set of modules that compressed-tensors quantizes alike.
type Group struct {
	Targets []string `json:"targets"`
	Format  string   `json:"format"`
	Weights *Weights `json:"weights"`
	Outputs any      `json:"output_activations"`
	Inputs  struct {
		Weights     // which has the same keys
		Dynamic any `json:"dynamic"` // true, false or "local"; nil if inputs are not quantized
	} `json:"input_activations"`
}

// Weights says how a Group's weights are quantized.
type Weights struct {
	Bits           int    `json:"num_bits"`
	Type           string `json:"type"`
	Strategy       string `json:"strategy"`
	GroupSize      int64  `json:"group_size"`
	BlockStructure any    `json:"block_structure"` // [128, 128], or "128x128" in older releases
	Symmetric      *bool  `json:"symmetric"`
	ActOrder       any    `json:"actorder"`
}

// A Block is the rows and columns that share a scale.
type Block struct{ Rows, Cols int64 }

// Block returns the block of the strategies "block" and "group", or the zero Block.
func (w *Weights) Block() (b Block) {
	switch {
	case w == nil:
	case w.Strategy == "block":
		text := strings.NewReplacer("[", "", "]", "", "x", " ").Replace(fmt.Sprint(w.BlockStructure))
		if _, err := fmt.Sscan(text, &b.Rows, &b.Cols); err != nil {
			return Block{}
		}
	case strings.HasSuffix(w.Strategy, "group"):
		b = Block{1, w.GroupSize}
	}
	return b
}

// dtypeNames has the formats that loaders compute in, as a config spells them.
var dtypeNames = map[narrow.Format]string{
	narrow.FormatOf[narrow.F16](): "float16", narrow.FormatOf[narrow.BF16](): "bfloat16",
	narrow.FormatOf[float32](): "float32", narrow.FormatOf[float64](): "float64",
}

// IsDiffusers reports whether a config, which may be nil, is that of one of diffusers' own models.
func IsDiffusers(c *Object) bool { return c.Has("_diffusers_version") }

// DTypeKeys are the two names that a config has for the format of its dense weights.
var DTypeKeys = []string{"dtype", "torch_dtype"}

// DTypeName returns a config's name for a format, or "" if no loader computes in it.
func DTypeName(f narrow.Format) string { return dtypeNames[f] }

// DType returns the format of a model's dense weights according to its config, or else bf16.
func DType(config *Object) narrow.Format {
	for _, c := range []*Object{config, config.Object("text_config")} {
		for _, key := range DTypeKeys {
			for format, name := range dtypeNames {
				if strings.TrimPrefix(c.Text(key), "torch.") == name {
					return format
				}
			}
		}
	}
	return narrow.FormatOf[narrow.BF16]()
}

// EditParts lets edit change a config, and those of the model's parts, such as thinker_config and its text_config.
func EditParts(config *Object, edit func(*Object) error) error { return editParts(config, 2, edit) }

func editParts(config *Object, depth int, edit func(*Object) error) error {
	if err := edit(config); err != nil || depth == 0 {
		return err
	}
	for _, key := range config.Keys() {
		part := config.Object(key)
		if part == nil || !strings.HasSuffix(key, "_config") || key == QuantizationKey || key == CompressionKey {
			continue
		}
		if err := editParts(part, depth-1, edit); err != nil {
			return err
		}
		if err := config.Set(key, part); err != nil {
			return err
		}
	}
	return nil
}

func quote(text string) string { return container.Quote(text) }
