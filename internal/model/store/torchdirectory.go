package store

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
)

const torchIndexSuffix = ".bin.index.json"

var torchExtensions = []string{".bin", ".pt", ".pth", ".ckpt"}

// torchWeights are the files that transformers, diffusers and PEFT load, each whole or by its index.
var torchWeights = []string{"pytorch_model.bin", "diffusion_pytorch_model.bin", "adapter_model.bin"}

// notTorchWeights matches what trainers and other runtimes leave beside a model, under the same extensions.
var notTorchWeights = lazy.Regexp(`^(training_args|optimizer|scheduler|scaler|rng_state|random_states|openvino_|ggml)`)

func hasTorchExtension(name string) bool {
	return slices.Contains(torchExtensions, strings.ToLower(filepath.Ext(name)))
}

// findTorchShards returns the shards of a directory that has no safetensors, sorted, or none.
func (d *directory) findTorchShards() ([]string, error) {
	indexes := d.endingIn(torchIndexSuffix)
	for _, name := range torchWeights {
		if d.has(name) {
			return []string{name}, nil
		}
		if index := name + ".index.json"; d.has(index) {
			indexes = []string{index}
			break
		}
	}
	switch {
	case len(indexes) > 1:
		return nil, twoIndexes(indexes)
	case len(indexes) == 1:
		return d.withStrays(d.readIndex(indexes[0])), nil
	}
	names := slices.DeleteFunc(slices.Clone(d.files), func(name string) bool {
		return !hasTorchExtension(name) || notTorchWeights().MatchString(name) || d.isBareBytes(name)
	})
	d.checkSeries(names)
	return names, nil
}

// isBareBytes reports whether a file is a .bin with no signature, as many are that have nothing to do with PyTorch.
func (d *directory) isBareBytes(name string) bool {
	if !isBin(name) {
		return false
	}
	file, err := newLazyFile(d.FS, filepath.Join(d.Path, name))
	if err != nil {
		return false // reading it as a shard will say why
	}
	defer file.release()
	return container.Identify(file.section(), file.info.Size()) == container.Unknown
}

// checkOutputNames refuses shards that would be converted to one file.
func checkOutputNames(m *model.Model) error {
	sources := map[string]string{}
	for _, shard := range m.Shards {
		name := m.OutputName(shard.Name)
		if first, ok := sources[name]; ok {
			return fmt.Errorf("%s and %s would both become %s; keep one model in a directory", quote(first), quote(shard.Name), quote(name))
		}
		sources[name] = shard.Name
	}
	return nil
}
