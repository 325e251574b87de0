package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/onnx"
	"github.com/narrowfloat/narrow/internal/model"
)

// readONNX describes a model, and checks that its external data is all there.
func readONNX(m *model.Model, files *fileSet) (warnings []string, err error) {
	graph := &model.ONNXModel{Sources: map[*model.Stored]*onnx.Tensor{}}
	file, err := files.parse(m.Path, container.Unknown, func(file *io.SectionReader) (err error) {
		graph.Model, err = onnx.Read(file, file.Size())
		return err
	})
	if err != nil {
		return nil, err
	}
	m.ONNX, graph.File = graph, namedReader{file, m.Path}
	if err := openExternal(m, files); err != nil {
		return nil, inFile(m.Path, err)
	}

	shard := &model.Shard{Name: filepath.Base(m.Path), Path: m.Path, Size: file.info.Size()}
	m.Shards = []*model.Shard{shard}
	var packed []*onnx.Tensor
	names := uniqueNames{}
	for _, t := range graph.Tensors {
		d, known := dtypeNamed(t.Type.String())
		header := model.Header{Name: names.take(graph.OriginalName(t)), Format: d.format, DType: t.Type.String(), Shape: t.Shape}
		s := &model.Stored{Header: header, Bytes: t.Size, Data: graph.DataOf(t)}
		if !known {
			s.DType, s.Shape, packed = "u8", []int64{t.Size}, append(packed, t)
		}
		shard.Tensors, graph.Sources[s] = append(shard.Tensors, s), t
	}
	return slices.Concat(
		aboutTensors(packed, "its packed bytes are listed as u8"),
		aboutTensors(slices.DeleteFunc(slices.Clone(graph.Others), isAttribute), "it is not listed"),
	), nil
}

func isAttribute(t *onnx.Tensor) bool { return !t.IsValue() }

// aboutTensors returns one warning for all the tensors, if there are any.
func aboutTensors(tensors []*onnx.Tensor, effect string) []string {
	if len(tensors) == 0 {
		return nil
	}
	text := fmt.Sprintf("tensor %s is %s, so %s", quote(tensors[0].Name), tensors[0].Kind(), effect)
	if len(tensors) > 1 {
		text += fmt.Sprintf("; the same goes for %d more", len(tensors)-1)
	}
	return []string{text}
}

// uniqueNames numbers the tensors that share a name, as those of sibling graphs may: "w", "w#2".
type uniqueNames map[string]int

func (counts uniqueNames) take(wanted string) string {
	name := wanted
	for counts[name] > 0 {
		counts[wanted]++
		name = fmt.Sprintf("%s#%d", wanted, counts[wanted])
	}
	counts[name] = 1
	return name
}

func openExternal(m *model.Model, files *fileSet) error {
	m.ONNX.External = map[string]io.ReaderAt{}
	sizes := map[string]int64{}
	for _, t := range slices.Concat(m.ONNX.Tensors, m.ONNX.Others) {
		if t.External == nil {
			continue
		}
		location := t.External.Location
		fault := func(err error) error {
			return tensorError(t.Name, "external data %s: %w", quote(location), err)
		}
		if m.ONNX.External[location] == nil {
			file, err := files.openBeside(m.Path, location)
			if err != nil {
				return fault(err)
			}
			file.release()
			m.ExternalPaths = append(m.ExternalPaths, file.path)
			m.ONNX.External[location], sizes[location] = namedReader{file, file.path}, file.info.Size()
		}
		if offset, size := t.External.Offset, sizes[location]; t.Size > 0 && offset > size-t.Size {
			if container.Identify(m.ONNX.External[location], size) == container.LFSPointer {
				return fault(fmt.Errorf("this is %s", container.LFSPointer))
			}
			return fault(fmt.Errorf("truncated: %d bytes are needed from offset %d, but the file has only %d", t.Size, offset, size))
		}
	}
	return nil
}

// openBeside opens a file in the folder of a graph. A link may lead out of it only to the folder that the graph
// itself is a link into, or to the blobs of the Hugging Face cache that it is in.
// Otherwise a model could have any file copied into an output.
func (s *fileSet) openBeside(graph, location string) (*lazyFile, error) {
	if !filepath.IsLocal(location) {
		return nil, errors.New("it must lie in the model's folder")
	}
	folder, _ := filepath.Split(graph)
	if s.fsys != disk.FS {
		return s.open(disk.Join(folder, location)) // whoever made the file system has said what it may reach
	}
	path, err := resolve(folder + filepath.Clean(location))
	if err != nil {
		return nil, err
	}
	folder, errFolder := resolve(folder + ".")
	graph, errGraph := resolve(graph)
	if err := errors.Join(errFolder, errGraph); err != nil {
		return nil, err
	}
	for _, root := range append(blobFolders(folder), folder, filepath.Dir(graph)) {
		if inside, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(inside) {
			return s.open(path)
		}
	}
	return nil, errors.New("it must lie in the model's folder, but a link leads out of that")
}

// blobFolders returns where the links may lead that are in a folder under CACHE/models--ORG--NAME/snapshots:
// to that model's own blobs and, by way of those, to the store that all models share.
func blobFolders(folder string) (blobs []string) {
	for below := ""; folder != below; below, folder = folder, filepath.Dir(folder) {
		repo := filepath.Dir(folder)
		if filepath.Base(folder) != "snapshots" || !strings.HasPrefix(filepath.Base(repo), "models--") {
			continue
		}
		blobs = append(blobs, filepath.Join(repo, "blobs"))
		if shared := filepath.Join(filepath.Dir(repo), "blobs"); disk.Has(disk.FS, filepath.Join(shared, ".huggingface-shared-blobs")) {
			blobs = append(blobs, shared)
		}
		break
	}
	return blobs
}

// resolve returns an absolute path with no links. Its errors leave out the path.
func resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + string(filepath.Separator) + path // not cleaned, for "link/.." need not be "."
	}
	path, err := filepath.EvalSymlinks(path)
	return path, cmp.Or(errors.Unwrap(err), err)
}

func planONNX([]model.Header, map[string]string) (*plan, error) {
	return nil, errors.New("ONNX output needs ONNX input, for the graph")
}
