// Package model describes a tensor file or a model directory, whatever it is read from.
//
// A [Model] sees a checkpoint in two ways. Its shards list [Stored] tensors, as the headers do. Its [Tensor]s are
// what those mean: a quantized weight appears once, whichever shards hold its parts, and its [Decoder] gives the
// values of any range. Package store opens a Model, and package layout finds its Tensors.
package model

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/container/onnx"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// The containers that hold more than tensors.
const (
	Directory = "directory"
	Pipeline  = "pipeline" // of diffusers: a folder with a directory for each component
	GGUF      = "gguf"
	ONNX      = "onnx"
)

// PyTorch is the container of a file that torch.save wrote.
const PyTorch = "pytorch"

// The files by which loaders find the weights of a directory.
const (
	IndexName          = "model.safetensors.index.json"
	SoleShardName      = "model.safetensors"
	DiffusersShardName = "diffusion_pytorch_model.safetensors"
)

// A Model is an open file or directory. Once it is open it does not change, and is safe for concurrent use.
type Model struct {
	FS        fs.FS // as package disk gives it
	Path      string
	Container string // one of the constants above, or "safetensors", "npy", "npz", "text" or "raw"

	HasTorchShards bool // it is a directory of PyTorch's files

	IndexName   string         // of the index that the shards were found through, or ""
	IndexedSize *int64         // the total_size in the index, if it has one and all its shards could be read
	Config      *config.Object // the file that ConfigName names, or nil; Clone it to make changes
	// IsMistrals is set for a directory in Mistral's own form, whose config is params.json.
	IsMistrals bool
	// ModelOptConfig is hf_quant_config.json, or nil.
	ModelOptConfig *config.Object
	// Quantization is what config.json or hf_quant_config.json declares, or nil.
	Quantization *config.Quantization

	// Components are the models of a pipeline, whose own Tensors are theirs under their full names.
	Components []*Model
	// Component is the name of a directory in its pipeline, or "".
	Component string

	// GGUF and ONNX are nil but for a file of that kind.
	GGUF *GGUFModel
	ONNX *ONNXModel
	// ExternalPaths are the files that hold data and are no shards.
	ExternalPaths []string

	Shards  []*Shard  // by name; a single file is one shard
	Tensors []*Tensor // in the order of the shards, and of the data in each

	// Faults lists what is wrong with the directory's files. Those of a tensor are in its Refusal.
	Faults []*Fault
	// Warnings say what had to be assumed in reading. Each names its file.
	Warnings []string
	// SourceWarnings are those of the Warnings that are about where the files came from.
	SourceWarnings []string

	Files

	indexOnce sync.Once
	index     map[string]*Tensor // by name; made when first needed, which for most commands is never
	panels    Panels
	bands     bandCache
}

// Files are the open files of a model.
type Files interface {
	io.Closer
	// Release closes the files until they are next read. No read may be under way.
	Release()
	// Unchanged returns an error if a file that has been read since the last call has changed since it was opened.
	Unchanged() error
}

// A Shard is one file of a model.
type Shard struct {
	Name     string // relative to the directory, with forward slashes
	Path     string
	Size     int64 // of the file
	Metadata map[string]string
	Tensors  []*Stored // in the order of their data

	model *Model
}

// A GGUFModel is what a GGUF file, or the parts of a split one, have besides their tensors.
type GGUFModel struct {
	Keys  []gguf.Key
	Types map[*Stored]gguf.Type
	// Folded has, by name, the shape in the file of each tensor that a key gives another.
	Folded map[string][]int64

	// Directory is nil unless the model is no file, but a view of that directory.
	Directory *Model
	// Origins has, for each tensor of a view, the names of those in the directory that it is made of.
	Origins map[string][]string
}

// An ONNXModel is the graph around the tensors of an ONNX file.
type ONNXModel struct {
	*onnx.Model
	File     io.ReaderAt
	External map[string]io.ReaderAt // by location
	Sources  map[*Stored]*onnx.Tensor
}

// DataOf returns the bytes of any tensor of the graph.
func (o *ONNXModel) DataOf(t *onnx.Tensor) *io.SectionReader {
	if t.External != nil {
		return o.Data(t, o.External[t.External.Location])
	}
	return o.Data(t, o.File)
}

// ConfigName returns the name of the file that describes a directory.
func (m *Model) ConfigName() string {
	if m.IsMistrals {
		return config.MistralName
	}
	return config.Name
}

// IsDirectory reports whether the model is a folder of shards.
func (m *Model) IsDirectory() bool { return m.Container == Directory }

// IsView reports whether the model is a directory in the form of a GGUF file.
func (m *Model) IsView() bool { return m.GGUF != nil && m.GGUF.Directory != nil }

// OutputName returns the name that a shard or the index of a directory has once it is converted. Those of PyTorch get
// the names under which loaders look for safetensors: pytorch_model.bin becomes model.safetensors.
func (m *Model) OutputName(name string) string {
	if m.Component != "" { // it has one set of weights there, which is no longer the variant, such as fp16, that was read
		name, _, _ = SplitVariant(name)
	}
	// AutoGPTQ and AutoAWQ call a file gptq_model-4bit-128g.safetensors or the like, where no other loader looks.
	if q := m.Quantization; q != nil && (strings.EqualFold(q.Method, "gptq") || strings.EqualFold(q.Method, "awq")) && name != "" && m.Component == "" {
		if name == m.IndexName {
			return IndexName
		} else if m.IndexName == "" && len(m.Shards) == 1 {
			return SoleShardName
		}
	}
	if !m.HasTorchShards || name == "" {
		return name
	}
	if shard, isIndex := strings.CutSuffix(name, ".index.json"); isIndex {
		return m.OutputName(shard) + ".index.json"
	}
	if strings.HasPrefix(name, "pytorch_model") {
		name = strings.TrimPrefix(name, "pytorch_")
	}
	return strings.TrimSuffix(name, path.Ext(name)) + ".safetensors"
}

// OutputIndexName returns the name of a directory's index once it is converted, or "" if it will have none.
func (m *Model) OutputIndexName() string {
	if m.IndexName == "" && len(m.Shards) > 1 {
		return IndexName
	}
	return m.OutputName(m.IndexName)
}

// AllStored yields the stored tensors, in the order of the shards and of the data in each.
func (m *Model) AllStored(yield func(*Stored) bool) {
	for _, shard := range m.Shards {
		for _, s := range shard.Tensors {
			if !yield(s) {
				return
			}
		}
	}
}

// ListTensors completes a model from its shards. Find is given the stored tensors by name, and returns the quantized
// tensors by their elements. Each stored tensor that it leaves Plain, or makes an ActivationScale, is a tensor as it is.
func (m *Model) ListTensors(find func(byName map[string]*Stored) map[*Stored]*Tensor) {
	count := 0
	for _, shard := range m.Shards {
		count += len(shard.Tensors)
	}
	byName := make(map[string]*Stored, count)
	for _, shard := range m.Shards {
		shard.model = m
		for _, s := range shard.Tensors {
			s.Shard, byName[s.Name] = shard, s
		}
	}
	quantized := find(byName)
	for s := range m.AllStored {
		if s.Role == Scale || s.Role == Marker {
			continue
		}
		t := quantized[s]
		if t == nil {
			t = NewPlain(s)
		}
		m.Tensors = append(m.Tensors, t)
	}
}

// Tensor returns the tensor of the given name, or nil.
func (m *Model) Tensor(name string) *Tensor {
	m.indexOnce.Do(func() {
		m.index = make(map[string]*Tensor, len(m.Tensors))
		for _, t := range m.Tensors {
			m.index[t.Name] = t
		}
	})
	return m.index[name]
}

// IsQuantized reports whether some tensor is quantized, and can be decoded.
func (m *Model) IsQuantized() bool { return slices.ContainsFunc(m.Tensors, (*Tensor).IsQuantized) }

// Refusals returns the reason for each quantized tensor that cannot be decoded, once for all its parts.
func (m *Model) Refusals() (refusals []*Fault) {
	seen := map[*Fault]bool{nil: true}
	for _, t := range m.Tensors {
		if !seen[t.Refusal] {
			seen[t.Refusal], refusals = true, append(refusals, t.Refusal)
		}
	}
	return refusals
}

// Metadata returns a copy of the model's metadata, or nil if it has none.
// Where the shards differ, the first that has a key gives its value.
func (m *Model) Metadata() (metadata map[string]string) {
	for _, shard := range slices.Backward(m.Shards) {
		if metadata == nil {
			metadata = maps.Clone(shard.Metadata)
		} else {
			maps.Copy(metadata, shard.Metadata)
		}
	}
	return metadata
}

var (
	f64    = narrow.FormatOf[float64]()
	f32    = narrow.FormatOf[float32]()
	f16    = narrow.FormatOf[narrow.F16]()
	bf16   = narrow.FormatOf[narrow.BF16]()
	e8m0   = narrow.FormatOf[narrow.E8M0]()
	e4m3fn = narrow.FormatOf[narrow.E4M3FN]()
	e2m1   = narrow.FormatOf[narrow.E2M1]()
)
