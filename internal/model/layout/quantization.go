package layout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
)

// The files of a model directory that describe it, and the places that declare a quantization.
const (
	ConfigName         = "config.json"
	ModelOptConfigName = "hf_quant_config.json"
	IndexName          = "model.safetensors.index.json"
	SoleShardName      = "model.safetensors"

	QuantizationKey  = "quantization_config"    // in config.json, or in its text_config
	CompressionKey   = "compression_config"     // the same, from older releases of compressed-tensors
	ComfyMetadataKey = "_quantization_metadata" // in a file's metadata
)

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

	// ModelOpt
	Algorithm string `json:"quant_algo"`
}

// A Group is a set of modules that compressed-tensors quantizes alike.
type Group struct {
	Targets []string `json:"targets"`
	Format  string   `json:"format"`
	Weights *Weights `json:"weights"`
	Inputs  struct {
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
}

// readQuantization returns what config.json and hf_quant_config.json declare. Either may be nil.
func readQuantization(config, modelOpt *Object) (*Quantization, error) {
	var q *Quantization
	for _, holder := range []*Object{config, config.Object("text_config")} {
		for _, key := range []string{QuantizationKey, CompressionKey} {
			if q != nil {
				break
			}
			var named struct {
				Method string `json:"quant_method"`
			}
			if err := holder.Get(key, &named); err != nil {
				return nil, fmt.Errorf("%s: %w", ConfigName, err)
			}
			// Other methods use the same keys for other things.
			if foreign := (&Quantization{Method: named.Method}); named.Method != "" && foreign.Layout() == "" {
				return foreign, nil
			}
			if inner := holder.Object(key); inner != nil && len(inner.keys) == 0 {
				continue
			}
			if err := holder.Get(key, &q); err != nil {
				return nil, fmt.Errorf("%s: %w", ConfigName, err)
			}
		}
	}
	if q.Layout() == "" || q.Layout() == ModelOpt {
		if err := modelOpt.Get("quantization", &q); err != nil {
			return nil, fmt.Errorf("%s: %w", ModelOptConfigName, err)
		}
	}
	return q, nil
}

// Layout returns the layout that q declares, or "" if that is none of those that are read. q may be nil.
func (q *Quantization) Layout() Name {
	if q == nil {
		return ""
	}
	switch method := strings.ToLower(q.Method); {
	case method == "compressed-tensors", method == "compressed_tensors":
		return CompressedTensors
	case method == "fp8":
		return DeepSeek
	case method == "mxfp4":
		return GPTOSS
	case strings.HasPrefix(method, "modelopt"), method == "" && q.Algorithm != "":
		return ModelOpt
	}
	return ""
}

// Unsupported names the declared quantization if it cannot be decoded, and otherwise returns "". q may be nil.
func (q *Quantization) Unsupported() string {
	known := map[string]string{"awq": "AWQ", "gptq": "GPTQ", "bitsandbytes": "bitsandbytes"}
	switch {
	case q == nil:
		return ""
	case q.Layout() == "" && q.Method == "":
		return "a quantization with no quant_method"
	case q.Layout() == "":
		return cmp.Or(known[strings.ToLower(q.Method)], "quant_method "+quote(q.Method))
	case len(q.Transforms) > 0:
		return "compressed-tensors with rotated weights (transform_config)"
	case q.Sparsity.Format != "" && q.Sparsity.Format != "dense":
		return "compressed-tensors in the sparse format " + quote(q.Sparsity.Format)
	case strings.HasPrefix(q.Format, "marlin"):
		return "compressed-tensors in the format " + quote(q.Format)
	case strings.Contains(q.Algorithm, "AWQ"), strings.Contains(q.Algorithm, "INT"), strings.Contains(q.Algorithm, "SVD"):
		return "ModelOpt's " + quote(q.Algorithm)
	}
	return ""
}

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

// blocks returns the shapes that a block of FP8 may have: those declared, or else the usual one.
func (q *Quantization) blocks() (blocks []Block) {
	if q != nil {
		if len(q.BlockSize) == 2 {
			blocks = append(blocks, Block{q.BlockSize[0], q.BlockSize[1]})
		}
		for _, name := range slices.Sorted(maps.Keys(q.Groups)) {
			if w := q.Groups[name].Weights; w != nil && w.Bits == 8 {
				blocks = append(blocks, w.Block())
			}
		}
	}
	blocks = slices.DeleteFunc(blocks, func(b Block) bool { return b.Rows <= 0 || b.Cols <= 0 })
	if len(blocks) == 0 {
		return []Block{blockOf(block.FP8Block)}
	}
	return slices.Compact(blocks)
}

// symmetric reports whether q declares that no weight has a zero point.
func (q *Quantization) symmetric() bool {
	if q.Layout() != CompressedTensors {
		return false
	}
	for _, g := range q.Groups {
		if g.Weights != nil && g.Weights.Symmetric != nil && !*g.Weights.Symmetric {
			return false
		}
	}
	return true
}
