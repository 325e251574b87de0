package checkpoint

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

type object = map[string]any

// dtypeNames has the formats that loaders compute in, as a config spells them.
var dtypeNames = map[narrow.Format]string{f16: "float16", bf16: "bfloat16", f32: "float32", f64: "float64"}

var dtypeKeys = []string{"dtype", "torch_dtype"}

// declaredFormat returns the format of a model's dense weights according to its config, or else bf16.
func declaredFormat(config *layout.Object) narrow.Format {
	for _, c := range []*layout.Object{config, config.Object("text_config")} {
		for _, key := range dtypeKeys {
			for format, name := range dtypeNames {
				if strings.TrimPrefix(c.Text(key), "torch.") == name {
					return format
				}
			}
		}
	}
	return bf16
}

func (j *job) convertsAny() bool { return slices.ContainsFunc(j.steps, (*Step).Converted) }

// convertsMost reports whether the patterns and --min-snr have let most of the model reach the target.
// If not, a loader that took the target for the model's dtype would round all the rest to it.
func (j *job) convertsMost() bool {
	var converted, withheld int64
	for _, s := range j.steps {
		switch {
		case s.Converted():
			converted += s.Tensor.Len()
		case s.Reason == Skipped, s.Reason == NotSelected, s.Reason == BelowMinSNR:
			withheld += s.Tensor.Len()
		}
	}
	return converted > 0 && converted >= withheld
}

// config returns the output's config.json, once every step is settled.
func (j *job) config() ([]byte, error) {
	config := j.model.Config.Clone()
	var errs []error
	if name := dtypeNames[j.Target.Format]; name != "" && j.convertsMost() {
		if !slices.ContainsFunc(dtypeKeys, config.Has) {
			errs = append(errs, config.Set(dtypeKeys[0], name))
		}
		errs = append(errs, eachConfig(config, partDepth, func(c *layout.Object) (err error) {
			for _, key := range dtypeKeys {
				if c.Has(key) {
					err = errors.Join(err, c.Set(key, name))
				}
			}
			return err
		}))
	}
	lasts := j.keepsQuantization()
	errs = append(errs, eachConfig(config, partDepth, func(c *layout.Object) (err error) {
		for _, key := range []string{layout.QuantizationKey, layout.CompressionKey} {
			if lasts {
				err = errors.Join(err, j.exemptDecoded(c, key))
			} else {
				c.Delete(key)
			}
		}
		return err
	}))
	if declared := j.quantizationConfig(); declared != nil {
		errs = append(errs, config.Set(layout.QuantizationKey, declared))
	}
	text, err := config.Encode()
	return text, errors.Join(append(errs, err)...)
}

// partDepth is how deep the parts of a model go: thinker_config has a text_config.
const partDepth = 2

// eachConfig lets edit change a config and those of its parts, such as text_config, down to the given depth.
func eachConfig(config *layout.Object, depth int, edit func(*layout.Object) error) error {
	errs := []error{edit(config)}
	for _, key := range config.Keys() {
		isPart := strings.HasSuffix(key, "_config") && key != layout.QuantizationKey && key != layout.CompressionKey
		if part := config.Object(key); depth > 0 && isPart && part != nil {
			errs = append(errs, eachConfig(part, depth-1, edit), config.Set(key, part))
		}
	}
	return errors.Join(errs...)
}

// exemptDecoded adds the layers that are no longer quantized to what a lasting quantization leaves alone.
func (j *job) exemptDecoded(holder *layout.Object, key string) error {
	declared := holder.Object(key)
	decoded := j.modules(func(s *Step) bool { return s.Action != Copied && s.Tensor.Scaled != nil })
	if declared == nil || len(decoded) == 0 {
		return nil
	}
	list, spell := "modules_to_not_convert", plainSpelling
	switch j.model.Quantization.Layout() {
	case layout.CompressedTensors:
		list, spell = "ignore", patternSpelling
	case layout.ModelOpt:
		if list = "ignore"; declared.Has("exclude_modules") {
			list = "exclude_modules"
		}
	}
	var names []string
	if err := declared.Get(list, &names); err != nil {
		return err
	}
	scaled := j.modules(func(s *Step) bool { return s.Action == Copied && s.isQuantizedInput() })
	return errors.Join(declared.Set(list, append(names, spellings(decoded, scaled, spell)...)), holder.Set(key, declared))
}

// modules returns the layers of the steps that are wanted.
func (j *job) modules(wanted func(*Step) bool) (names []string) {
	for _, s := range j.steps {
		switch name := s.Tensor.Name; {
		case !wanted(s):
		case isStack(s.Tensor):
			names = append(names, unitOf(name))
		default:
			names = append(names, layout.Module(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// quantizationConfig returns what declares the scheme to a loader, or nil if nothing does.
func (j *job) quantizationConfig() object {
	if !j.Target.IsScheme() || !j.convertsAny() {
		return nil
	}
	switch j.Layout {
	case CompressedTensors:
		format, group := compressedGroup(j.Target.Scheme)
		return object{
			"quant_method": "compressed-tensors", "format": format, "quantization_status": "compressed",
			"config_groups": object{"group_0": group}, "ignore": j.denseModules(patternSpelling),
		}
	case DeepSeek:
		height, width := blockSize(j.Target.Scheme)
		return object{
			"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic", "weight_block_size": []int64{height, width},
			"modules_to_not_convert": j.denseModules(plainSpelling),
		}
	case GPTOSS:
		return object{"quant_method": "mxfp4", "modules_to_not_convert": j.denseModules(plainSpelling)}
	}
	return nil
}

// compressedGroup describes a scheme as the presets of compressed-tensors do, of those that need no calibration.
func compressedGroup(s block.Scheme) (format string, group object) {
	height, width := blockSize(s)
	weights := object{"num_bits": s.ElementFormat().Width(), "type": "float", "symmetric": true, "dynamic": false}
	inputs := object{"num_bits": 8, "type": "float", "symmetric": true, "dynamic": true, "strategy": "token"}
	format = "float-quantized"
	switch s {
	case block.FP8Tensor:
		weights["strategy"] = "tensor"
	case block.FP8Channel:
		weights["strategy"] = "channel"
	case block.FP8Block:
		maps.Copy(weights, object{"strategy": "block", "block_structure": []int64{height, width}})
		maps.Copy(inputs, object{"strategy": "group", "group_size": width})
	case block.NVFP4:
		format, inputs = "nvfp4-pack-quantized", nil
		maps.Copy(weights, object{"strategy": "tensor_group", "group_size": width, "scale_dtype": "torch.float8_e4m3fn"})
	default:
		if format, inputs = "mxfp8-quantized", nil; s == block.MXFP4 {
			format = "mxfp4-pack-quantized"
		}
		maps.Copy(weights, object{"strategy": "group", "group_size": width, "scale_dtype": "torch.uint8"})
	}
	return format, object{"targets": []string{"Linear"}, "format": format, "weights": weights, "input_activations": inputs}
}
