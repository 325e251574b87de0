package layout

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// Neighbours is what the folder of a file that is opened alone says about the file.
type Neighbours struct {
	Quantization *config.Quantization
	ConfigFault  *model.Fault   // why the config cannot be read, or nil
	Shards       []*model.Shard // the others of its model; their data is never read
	// Missing names a shard that could hold scales, and of which nothing is known. It is "" if there is none.
	Missing string
}

// List makes a tensor of every stored one, as it is. One in blocks is listed as bytes.
func List(m *model.Model) {
	for s := range m.AllStored {
		s.Header, s.InBlocks = s.AsCopied(), false
	}
	m.ListTensors(func(map[string]*model.Stored) map[*model.Stored]*model.Tensor { return nil })
}

// Describe finds the tensors of a model's shards, from names, types, shapes and the config. It reads data only to
// tell whether a dense weight with a scale beside it holds codes.
func Describe(m *model.Model, n Neighbours) {
	m.ListTensors(func(byName map[string]*model.Stored) map[*model.Stored]*model.Tensor {
		if l := OfContainer(m.Container); l != nil {
			return l.describe(m, byName)
		}
		return newRecognizer(m, byName, n).recognizeAll()
	})
}

// Refusal returns the reason why the model as a whole cannot be decoded, as a *model.Fault, or nil if it can.
func Refusal(m *model.Model) error {
	if i := slices.IndexFunc(m.Tensors, func(t *model.Tensor) bool { return t.Refusal != nil }); i >= 0 {
		return m.Tensors[i].Refusal
	}
	if what := Unsupported(m.Quantization); what != "" {
		return m.Fault(model.BadConfig, "", "%s declares %s, which narrow cannot decode", m.ConfigName(), what)
	}
	return nil
}
