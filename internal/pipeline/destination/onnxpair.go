package destination

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/container/onnx"
	"github.com/narrowfloat/narrow/internal/model/store"
)

const (
	// dataSuffix is added to the name of a graph for that of its external data.
	dataSuffix = ".data"
	// While a pair is replaced, a copy of the data has an interim name: its own, then this, then a random ending.
	interimInfix, interimEnding = ".narrow-", 12
)

// An onnxWriter is a graph and any external data, in the making.
type onnxWriter struct {
	places
	path        string
	options     atomicfile.Options
	rewrite     *onnx.Rewrite
	graph, data *atomicfile.File // data is nil unless the input has external data
}

func (w *onnxWriter) place(room *onnx.Room) *io.OffsetWriter {
	if room.External {
		return io.NewOffsetWriter(w.data, room.Offset)
	}
	return io.NewOffsetWriter(w.graph, room.Offset)
}

// Commit never lets a graph stand beside data that is not its own, for the pair would load and compute nonsense.
func (w *onnxWriter) Commit() (err error) {
	switch {
	case w.data == nil:
		err = w.graph.Commit()
	case w.options.NoReplace || !disk.Has(disk.FS, w.path):
		err = atomicfile.CommitAll(w.data, w.graph)
	default:
		return w.replacePair()
	}
	if err == nil {
		defer w.lockFolder()()
		w.removeInterimData()
	}
	return err
}

func (w *onnxWriter) lockFolder() (unlock func()) {
	folder, _ := filepath.Split(w.path)
	return atomicfile.LockFolder(folder+".", atomicfile.FewRenames)
}

// replacePair gets round the fact that two names cannot change in one step. It first switches to a copy of the new model
// that has its data under an interim name. That frees the usual name, and the real pair can follow. At every moment,
// the graph under the output's name is whole and has its own data.
//
// A second name for the data would spare the copy, but onnx refuses to load data that has one.
func (w *onnxWriter) replacePair() error {
	interim := w.path + dataSuffix + interimInfix + rand.Text()[:interimEnding]
	graph, err := w.copyGraph(filepath.Base(interim))
	if err != nil {
		return err
	}
	defer graph.Close()
	data, err := w.copyData()
	if err != nil {
		return err
	}
	defer data.Close()
	if err := errors.Join(w.data.Sync(), w.graph.Sync(), data.Sync(), graph.Sync()); err != nil {
		return err
	}

	defer w.lockFolder()()
	defer w.removeInterimData()
	if err := data.CommitAs(interim); err != nil {
		return err
	}
	if err := graph.Commit(); err != nil {
		return err
	}
	if err = w.data.Commit(); err == nil {
		err = w.graph.Commit()
	}
	if err != nil {
		return fmt.Errorf("%w; the new model is whole, but may have its data in %s", err, interim)
	}
	return nil
}

// copyGraph returns a copy of the new graph that finds its data at another location.
func (w *onnxWriter) copyGraph(location string) (*atomicfile.File, error) {
	graph, err := onnx.Read(w.graph, w.rewrite.Size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.path, err)
	}
	moved, err := graph.Relocate(location)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.path, err)
	}
	file, err := atomicfile.Create(w.path, moved.Size, w.options)
	if err != nil {
		return nil, err
	}
	if err := moved.WriteGraph(file, w.graph); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (w *onnxWriter) copyData() (*atomicfile.File, error) {
	size := w.rewrite.ExternalSize
	file, err := atomicfile.Create(w.path+dataSuffix, size, w.options)
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyBuffer(io.NewOffsetWriter(file, 0), io.NewSectionReader(w.data, 0, size), make([]byte, 1<<20)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// removeInterimData removes this run's and any that a killed run left, unless some graph reads it.
func (w *onnxWriter) removeInterimData() {
	folder, name := filepath.Split(w.path)
	entries, _ := os.ReadDir(folder + ".")
	for _, entry := range entries {
		ending, isInterim := strings.CutPrefix(entry.Name(), name+dataSuffix+interimInfix)
		if path := folder + entry.Name(); isInterim && len(ending) == interimEnding && !reads(w.path, path) && otherGraphOf(path, w.path) == "" {
			_ = os.Remove(path) // it only takes up room
		}
	}
}

// otherGraphOf returns a graph beside the given one that reads a file of external data, or "".
// A graph that is renamed or copied keeps the name of its data.
func otherGraphOf(data, own string) string {
	if !disk.Has(disk.FS, data) {
		return ""
	}
	folder, name := filepath.Split(own)
	entries, _ := os.ReadDir(folder + ".")
	for _, entry := range entries {
		path := folder + entry.Name()
		isOwn := entry.Name() == name || entry.Type() == fs.ModeSymlink && isSameFile(path, own)
		if !isOwn && strings.EqualFold(filepath.Ext(path), ".onnx") && reads(path, data) {
			return path
		}
	}
	return ""
}

// reads reports whether a graph opens, and has some of its tensors in the given file.
func reads(graph, data string) bool {
	m, err := store.Open(nil, graph, store.OpenOptions{Stored: true})
	if err != nil {
		return false
	}
	defer m.Close()
	return slices.ContainsFunc(m.ExternalPaths, func(path string) bool { return isSameFile(path, data) })
}

func (w *onnxWriter) Close() error {
	if w.data != nil {
		return errors.Join(w.graph.Close(), w.data.Close())
	}
	return w.graph.Close()
}
