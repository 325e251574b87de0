package layout

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// spellOutPresets rewrites the groups of a compressed-tensors config that are only a preset's name and a list of targets.
func spellOutPresets(declared *config.Object) error {
	const key = "config_groups"
	groups, found := declared.Object(key), false
	for _, name := range groups.Keys() {
		var targets []string
		if groups.Get(name, &targets) != nil || targets == nil {
			continue
		}
		definition, isKnown := presetNamed(strings.ToUpper(name))
		if !isKnown {
			return fmt.Errorf("%s has the preset %s, which narrow does not know", key, quote(name))
		}
		definition["targets"], found = targets, true
		if err := groups.Set(name, definition); err != nil {
			return err
		}
	}
	if !found {
		return nil
	}
	return declared.Set(key, groups)
}

var floatPresets = map[string]block.Scheme{
	"FP8": block.FP8Tensor, "FP8_DYNAMIC": block.FP8Channel, "FP8_BLOCK": block.FP8Block, "NVFP4": block.NVFP4, "NVFP4A16": block.NVFP4,
	"MXFP4": block.MXFP4, "MXFP4A16": block.MXFP4, "MXFP8": block.MXFP8, "MXFP8A16": block.MXFP8,
}

var integerPreset = lazy.Regexp(`^W([2-8])A(4|8|16|FP8)(_ASYM)?$`)

// presetNamed returns the definition that compressed-tensors has under a name. The config's own format applies to it.
func presetNamed(name string) (definition object, isKnown bool) {
	if scheme, ok := floatPresets[name]; ok {
		definition = presetOf(scheme, false)
		delete(definition, "format")
		inputs := presetOf(scheme, false)["weights"].(object) //nolint:forcetypeassert // presetOf has just made it
		switch name {
		case "FP8":
		case "NVFP4":
			inputs["dynamic"] = "local"
		case "MXFP4", "MXFP8":
			inputs["dynamic"] = true
		default:
			return definition, true
		}
		definition["input_activations"] = inputs
		return definition, true
	}
	if name == "INT8" {
		name = "W8A8"
	}
	parts := integerPreset().FindStringSubmatch(name)
	if parts == nil {
		return object{}, name == "UNQUANTIZED"
	}
	bits, _ := strconv.Atoi(parts[1])
	weights := object{"num_bits": bits, "type": "int", "symmetric": parts[3] == "", "dynamic": false, "strategy": "group", "group_size": 128}
	if name == "W8A8" {
		weights["strategy"], weights["group_size"] = "channel", nil
	}
	definition = object{"weights": weights}
	inputs := object{"num_bits": 8, "type": "float", "symmetric": true, "dynamic": true, "strategy": "token"}
	if parts[2] != "FP8" {
		inputs["type"] = "int"
		inputs["num_bits"], _ = strconv.Atoi(parts[2])
	}
	if parts[2] != "16" {
		definition["input_activations"] = inputs
	}
	return definition, true
}
