package checkpoint

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// metadata returns that of a file which holds the steps, given that of its source.
func (j *job) metadata(source map[string]string, steps []*Step) map[string]string {
	metadata := map[string]string{}
	maps.Copy(metadata, source)
	declares := j.Target.IsScheme() && j.Layout == Comfy
	if !j.keepsQuantization() {
		for _, key := range []string{layout.ComfyMetadataKey, layout.QuantizationKey} {
			if _, present := metadata[key]; present && (!declares || key != layout.ComfyMetadataKey) {
				j.warn(warning.Output, "the metadata key %s no longer holds and was dropped", key)
			}
			delete(metadata, key)
		}
	}

	var comfy struct {
		Version string         `json:"format_version"`
		Layers  map[string]any `json:"layers"`
	}
	comfy.Version, comfy.Layers = "1.0", object{}
	_ = json.Unmarshal([]byte(metadata[layout.ComfyMetadataKey]), &comfy) // what cannot be read lists no layer
	changed := false
	for _, s := range steps {
		switch module := layout.Module(s.Tensor.Name); {
		case s.Converted() && declares:
			if comfy.Layers == nil {
				comfy.Layers = object{}
			}
			comfy.Layers[module], changed = object{"format": "float8_e4m3fn"}, true
		case s.Converted():
			for _, name := range []string{module, strings.TrimPrefix(module, "model.diffusion_model.")} {
				changed = changed || comfy.Layers[name] != nil
				delete(comfy.Layers, name)
			}
		}
	}
	if text, err := json.Marshal(comfy); changed && err == nil {
		metadata[layout.ComfyMetadataKey] = string(text)
	}
	return metadata
}
