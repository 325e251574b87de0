// Package layout knows how checkpoints name and describe scaled tensors: their suffixes, config.json,
// the index of shards, and the groups that loaders fuse.
//
// A [Model] sees a checkpoint in two ways. Its shards list [Stored] tensors, as the headers do. Its [Tensor]s are
// what those mean: a scaled tensor appears once, whichever shards hold its parts, and [Read] decodes any range of it.
// [Of] gives the Model of an open tensorfile.File.
package layout

import (
	"io"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
)

// A Model describes a tensor file or a model directory. It does not change, and is safe for concurrent use.
type Model struct {
	Path        string
	IsDirectory bool
	IndexName   string  // of the index that the shards were found through, or ""
	IndexedSize *int64  // the total_size in the index, if it has one and all its shards could be read
	Config      *Object // config.json, or nil; Clone it to make changes
	// Quantization is what config.json or hf_quant_config.json declares, or nil.
	Quantization *Quantization

	// GGUF and ONNX are nil but for a file of that kind.
	GGUF *GGUFModel
	ONNX *ONNXModel
	// ExternalPaths are the files that hold data and are no shards.
	ExternalPaths []string

	Shards  []*Shard  // by name; a single file is one shard
	Tensors []*Tensor // in the order of the shards, and of the data in each

	// Faults lists what is wrong with the directory's files. Those of a tensor are in its Refusal.
	Faults []*Fault

	Files

	neighbours neighbours // of a safetensors file that is opened alone
	stored     map[string]*Stored
	tensors    map[string]*Tensor
	panels     panelCache
}

// Files are the open files of a model.
type Files interface {
	io.Closer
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
}

// A Stored is one entry of a file's header.
type Stored struct {
	Name   string
	Format narrow.Format // the zero Format unless it is floating-point
	DType  string        // the format's name, or one such as "u8"
	Shape  []int64
	Size   int64       // bytes
	Data   io.ReaderAt // its canonical bytes, never decoded or refused; errors name the file

	// InBlocks is set for a quantized type of GGUF, whose bytes are no array of elements.
	InBlocks bool
	// Opaque, unless it is "", says why the tensor is listed as bytes though it may hold numbers, as a pickle in an npz does.
	Opaque string

	Shard *Shard
	Role  Role
}

// A Role is what a stored tensor is for.
type Role uint8

// A checkpoint that is decoded drops its ActivationScales and Markers.
const (
	Plain           Role = iota // holds its own values
	Elements                    // the codes of a scaled tensor
	Scale                       // its scales, or its global scale
	ActivationScale             // scales a layer's input, output or KV cache, and no weight
	Marker                      // only tells a loader of the layout; it is no Tensor
	Undecodable                 // part of a quantized tensor that has a Refusal
)

// A Tensor is a plain tensor, an activation scale, a scaled tensor, or one stored part of a refused one.
type Tensor struct {
	Name  string
	Shape []int64

	// Stored is the tensor itself or, if it is scaled, its elements. Its Shard is the tensor's home.
	Stored *Stored
	// Scaled is nil unless the tensor is scaled and can be decoded.
	Scaled *Scaled
	// Refusal says why the stored bytes are not the values and cannot be decoded, or is nil.
	Refusal *Fault

	model *Model
}

// Scaled says how the values of a scaled tensor follow from its parts: element × (scale × or ÷ global), in float32.
type Scaled struct {
	Scheme string // such as "nvfp4"; the "fp8-" schemes may have elements of any FP8 format
	Layout Name

	Scales *Stored
	Global *Stored // nil but for nvfp4; in GGUF it may be absent, or have a value for each matrix of the Grid
	// Blocks is the one stored tensor that the elements and the scales are views of, as in GGUF, or nil.
	Blocks *Stored
	// ByColumn is set if the channels of fp8-channel are the columns.
	ByColumn bool
	// Divides is set if the scales are divided by Global rather than multiplied.
	Divides bool

	// Companions are the activation scales and markers of the tensor's layer. They stay or go with it.
	Companions []*Stored

	// Transposed is set if the last two dimensions of the Tensor are stored the other way round, as for the
	// experts of gpt-oss, which transformers holds as [experts, inputs, outputs] once they are dense.
	Transposed bool

	ElementFormat, ScaleFormat narrow.Format // whatever type they are stored as
	Grid                       Grid
}

// A Name is that of a layout.
type Name string

// The layouts that are read.
const (
	CompressedTensors Name = "compressed-tensors"
	DeepSeek          Name = "deepseek"
	GPTOSS            Name = "gpt-oss"
	ModelOpt          Name = "modelopt"
	Comfy             Name = "comfy"
	GGUF              Name = "gguf"
	ONNX              Name = "onnx"
)

// A Handle lets a public type carry a Model without showing it. The type embeds it under an unexported alias.
type Handle struct{ model *Model }

// Handle returns the handle of m.
func (m *Model) Handle() Handle { return Handle{m} }

func (h Handle) held() *Model { return h.model }

// Of returns the model of a *tensorfile.File, or of anything that embeds one.
func Of(file interface{ held() *Model }) *Model { return file.held() }

// Tensor returns the tensor of the given name, or nil.
func (m *Model) Tensor(name string) *Tensor { return m.tensors[name] }

// IsScaled reports whether some tensor is scaled.
func (m *Model) IsScaled() bool {
	return slices.ContainsFunc(m.Tensors, func(t *Tensor) bool { return t.Scaled != nil })
}

// Refusal returns the reason why the model as a whole cannot be decoded, as a *Fault, or nil if it can.
func (m *Model) Refusal() error {
	for _, t := range m.Tensors {
		if t.Refusal != nil {
			return t.Refusal
		}
	}
	if what := m.Quantization.Unsupported(); what != "" {
		return m.fault(BadConfig, "", "%s declares %s, which narrow cannot decode", ConfigName, what)
	}
	return nil
}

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

// DType returns the scheme of a scaled tensor, and the stored type of any other.
func (t *Tensor) DType() string {
	if t.Scaled != nil {
		return t.Scaled.Scheme
	}
	return t.Stored.DType
}

// Format returns the format that holds the values exactly: f32 for a scaled tensor.
func (t *Tensor) Format() narrow.Format {
	if t.Scaled != nil {
		return f32
	}
	return t.Stored.Format
}

// Len returns the number of elements.
func (t *Tensor) Len() int64 { return container.Product(t.Shape) }

// Parts returns the stored tensors that hold the values: Stored and any scales, or their Blocks; then any global scale.
func (t *Tensor) Parts() []*Stored {
	if t.Scaled == nil {
		return []*Stored{t.Stored}
	}
	parts := []*Stored{t.Stored, t.Scaled.Scales}
	if t.Scaled.Blocks != nil {
		parts = []*Stored{t.Scaled.Blocks}
	}
	if t.Scaled.Global != nil {
		parts = append(parts, t.Scaled.Global)
	}
	return parts
}

// StoredSize returns the bytes of all the Parts.
func (t *Tensor) StoredSize() (size int64) {
	for _, part := range t.Parts() {
		size += part.Size
	}
	return size
}

// Len returns the number of stored elements.
func (s *Stored) Len() int64 { return container.Product(s.Shape) }

// IsFloat reports whether the stored type is a floating-point format.
func (s *Stored) IsFloat() bool { return s.Format != narrow.Format{} }

var (
	f32    = narrow.FormatOf[float32]()
	e4m3fn = narrow.FormatOf[narrow.E4M3FN]()
	e8m0   = narrow.FormatOf[narrow.E8M0]()
	e2m1   = narrow.FormatOf[narrow.E2M1]()
)
