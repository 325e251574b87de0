package runtimes

import (
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
)

// A Subject is a checkpoint as a runtime would find it. If it is only planned, its data cannot be read,
// but for [Subject.HasUnitGlobalScale].
type Subject struct {
	*model.Model
	Architecture *family.Architecture
	Choice       Choice

	// ShardNames are the files that hold the weights of a directory.
	ShardNames []string

	// Beside is the config of the model or the adapter in whose folder a lone safetensors file lies, or nil.
	// A loader would read the file under that config, which knows nothing of the file's scheme.
	Beside    *config.Object
	IsAdapter bool // Beside is PEFT's

	// Types has the new type of each tensor that a planned GGUF or ONNX file changes. The Model is then the input.
	Types map[*model.Tensor]string
}

const adapterConfigName = "adapter_config.json"

// NewSubject looks around a model's Path in its FS, unless that is "".
func NewSubject(m *model.Model, c Choice) *Subject {
	s := &Subject{Model: m, Architecture: family.Of(m), Choice: c}
	if m.IsDirectory() {
		for _, shard := range m.Shards {
			s.ShardNames = append(s.ShardNames, shard.Name)
		}
	}
	if m.Container != "safetensors" || m.Path == "" {
		return s
	}
	beside := func(name string, keys ...string) *config.Object {
		folder, _ := filepath.Split(m.Path)
		const most = 16 << 20 // a larger file is no config
		if info, err := fs.Stat(m.FS, folder+name); err != nil || !info.Mode().IsRegular() || info.Size() > most {
			return nil
		}
		text, _ := fs.ReadFile(m.FS, folder+name)
		if o, err := config.ParseObject(text); err == nil && slices.ContainsFunc(keys, o.Has) {
			return o
		}
		return nil
	}
	if s.Beside = beside(adapterConfigName, "peft_type"); s.Beside != nil {
		s.IsAdapter = true
	} else {
		s.Beside = beside(config.Name, "model_type", "_diffusers_version")
	}
	return s
}

func (s *Subject) isFor(runtime string) bool { return slices.Contains(s.Choice.Names(), runtime) }

// TypeOf returns the format or the scheme of a tensor.
func (s *Subject) TypeOf(t *model.Tensor) string {
	if planned, ok := s.Types[t]; ok {
		return planned
	}
	return t.DType()
}

// HasUnitGlobalScale reports whether the values of t are right even for a runtime that ignores its global scale.
func (*Subject) HasUnitGlobalScale(t *model.Tensor) bool {
	if t.Scaled == nil || t.Scaled.Global == nil {
		return true
	}
	var scale [1]float32
	return model.Read(scale[:], model.NewPlain(t.Scaled.Global), 0) == nil && scale[0] == 1
}
