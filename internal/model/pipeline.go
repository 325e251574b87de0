package model

import (
	"errors"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

// PipelineIndexName is the file that makes a folder a diffusers pipeline, and lists its components.
const PipelineIndexName = "model_index.json"

// FullName returns the name by which users know a tensor of the model: in a pipeline's unet, "unet/conv_in.weight".
func (m *Model) FullName(tensor string) string {
	if m.Component == "" {
		return tensor
	}
	return m.Component + "/" + tensor
}

// InPipeline returns a tensor of the model under its [Model.FullName].
func (m *Model) InPipeline(t *Tensor) *Tensor {
	renamed := *t
	renamed.Name = m.FullName(t.Name)
	return &renamed
}

// AddComponent makes a model directory a part of a pipeline, which lists its tensors and closes its files.
func (m *Model) AddComponent(c *Model) {
	m.Components, m.Shards = append(m.Components, c), append(m.Shards, c.Shards...)
	m.Warnings, m.Files = append(m.Warnings, c.Warnings...), componentFiles(m.Components)
	for _, t := range c.Tensors {
		m.Tensors = append(m.Tensors, c.InPipeline(t))
	}
}

// weightsName matches the files of a component's weights. Over the years, a variant such as fp16 has had four places in them.
var weightsName = lazy.Regexp(`^((?:diffusion_)?pytorch_model|model)(\.\w+)?(-\d+-of-\d+)?(\.\w+)?(\.safetensors|\.bin)(?:(\.\w+)?(\.index)(\.\w+)?(\.json))?$`)

// SplitVariant returns the name that a shard or an index of a component would have without its variant, and the variant.
// It returns any other name as it is.
func SplitVariant(name string) (plain, variant string, isWeights bool) {
	parts := weightsName().FindStringSubmatch(name)
	if parts == nil {
		return name, "", false
	}
	return parts[1] + parts[3] + parts[5] + parts[7] + parts[9], strings.TrimPrefix(parts[2]+parts[4]+parts[6]+parts[8], "."), true
}

type componentFiles []*Model

func (components componentFiles) Release() {
	for _, c := range components {
		c.Release()
	}
}

func (components componentFiles) Unchanged() error {
	for _, c := range components {
		if err := c.Unchanged(); err != nil {
			return err
		}
	}
	return nil
}

func (components componentFiles) Close() (err error) {
	for _, c := range components {
		err = errors.Join(err, c.Close())
	}
	return err
}
