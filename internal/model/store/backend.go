package store

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
)

// A backend adapts one container to this package. Its errors and warnings leave out the path.
type backend struct {
	name       string
	extensions []string
	kind       container.Kind // what its files are identified as

	// Each has one of these two. The second is for a model that is more than the tensors of one file: it fills in
	// the model from its Path, and adds the files that it opens to the set. Its errors name the file.
	open      func(file *io.SectionReader, o OpenOptions) (*contents, error)
	readModel func(m *model.Model, files *fileSet) (warnings []string, err error)

	// plan is given tensors that checkTensors has passed.
	plan func(tensors []model.Header, metadata map[string]string) (*plan, error)
}

var backends = []backend{
	{"safetensors", []string{".safetensors"}, container.Safetensors, openSafetensors, nil, planSafetensors},
	{"npy", []string{".npy"}, container.NPY, openNPY, nil, planNPY},
	{"npz", []string{".npz"}, container.Zip, openNPZ, nil, planNPZ},
	{"text", []string{".csv"}, container.Unknown, openText, nil, planText(',')},
	{"text", []string{".tsv"}, container.Unknown, openText, nil, planText('\t')},
	{"text", []string{".txt"}, container.Unknown, openText, nil, planText(' ')},
	{model.GGUF, []string{".gguf"}, container.GGUF, nil, readGGUF, planGGUF},
	{model.ONNX, []string{".onnx"}, container.Unknown, nil, readONNX, planONNX},
	{model.PyTorch, []string{".pt", ".pth", ".ckpt"}, container.PyTorch, nil, nil, planTorch}, // opened by torchBackend
	{"raw", []string{".bin", ".raw"}, container.Unknown, openRaw, nil, planRaw},
}

// ContainerOf returns the container that the extension of a path names, or "".
func ContainerOf(path string) string {
	b, _ := backendFor(path)
	return b.name
}

// contents is what a backend finds in a file.
type contents struct {
	tensors  []model.Header
	metadata map[string]string
	warnings []string
	data     func(i int) io.ReaderAt // the canonical bytes of tensors[i], from offset 0
	closer   io.Closer               // what the backend holds besides the file, if anything

	// These take the place of data if the canonical bytes lie in a file as they are. They need less memory.
	file  io.ReaderAt
	start func(i int) int64
}

// A plan is how a backend would write a file.
type plan struct {
	header   []byte
	size     int64 // of the whole file
	warnings []string
	data     func(file io.WriterAt, i int) io.WriterAt // takes the canonical bytes of tensors[i], from offset 0

	// finish is set for a container that can only be written in order. The size and the
	// file above are then those of scratch space, from which finish writes the real one.
	finish func(out *bufio.Writer, staged io.ReaderAt, compress bool) error
}

func backendFor(path string) (backend, error) {
	extension := filepath.Ext(path)
	if strings.EqualFold(extension, shortShardSuffix) {
		extension = shardSuffix
	}
	for _, b := range backends {
		if slices.Contains(b.extensions, strings.ToLower(extension)) {
			return b, nil
		}
	}
	if extension == "" {
		return backend{}, fmt.Errorf("no extension names the container; use %s", extensionsOf(backends))
	}
	return backend{}, fmt.Errorf("extension %s is not supported; use %s", quote(extension), extensionsOf(backends))
}

// extensionsOf returns a list such as ".npy, .bin or .raw".
func extensionsOf(backends []backend) string {
	var all []string
	for _, b := range backends {
		all = append(all, b.extensions...)
	}
	last := len(all) - 1
	if last == 0 {
		return all[0]
	}
	return strings.Join(all[:last], ", ") + " or " + all[last]
}

// soleName is the name of the tensor in a container that has no names.
const soleName = "data"

// soleTensor begins the plan of a container that has room for one tensor and nothing else.
func soleTensor(name string, tensors []model.Header, metadata map[string]string) (model.Header, *plan, error) {
	if len(tensors) != 1 {
		return model.Header{}, nil, fmt.Errorf("%s files hold one tensor, not %d", name, len(tensors))
	}
	return tensors[0], &plan{warnings: noMetadata(name, metadata)}, nil
}

// noMetadata returns the warnings of a container that has no place for metadata.
func noMetadata(name string, metadata map[string]string) []string {
	if len(metadata) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s files have no place for metadata, so it is left out", name)}
}
