package checkpoint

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
	"github.com/narrowfloat/narrow/internal/container/onnx"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/tensorfile"
)

const (
	// dataSuffix is added to the name of a graph for that of its external data.
	dataSuffix = ".data"
	// The data has an interim name while a pair is replaced: its own, then this, then a random ending.
	interimInfix, interimEnding = ".narrow-", 12
)

// An onnxOutput is a graph and any external data, in the making.
type onnxOutput struct {
	places
	path        string
	options     atomicfile.Options
	plan        *onnx.Rewrite
	graph, data *atomicfile.File // data is nil unless the input has external data
}

func (o *onnxOutput) place(room *onnx.Room) *io.OffsetWriter {
	if room.External {
		return io.NewOffsetWriter(o.data, room.Offset)
	}
	return io.NewOffsetWriter(o.graph, room.Offset)
}

// checkDataIsOwn refuses to replace the external data of a graph if another graph in its folder reads it.
// A graph that is renamed or copied keeps the name of its data.
func checkDataIsOwn(graph string) error {
	if !exists(graph + dataSuffix) {
		return nil
	}
	folder, own := filepath.Split(graph)
	entries, _ := os.ReadDir(folder + ".")
	for _, entry := range entries {
		name := entry.Name()
		isAlias := entry.Type() == fs.ModeSymlink && isSameFile(folder+name, graph)
		if name == own || isAlias || !strings.EqualFold(filepath.Ext(name), ".onnx") {
			continue
		}
		other, err := tensorfile.Open(folder+name, tensorfile.OpenOptions{Stored: true})
		if err != nil {
			continue
		}
		paths := layout.Of(other).ExternalPaths
		other.Close()
		if slices.ContainsFunc(paths, func(path string) bool { return isSameFile(path, graph+dataSuffix) }) {
			return fmt.Errorf("%s: it is the data of %s, so not even --force replaces it; choose another name", graph+dataSuffix, folder+name)
		}
	}
	return nil
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// Commit never lets a graph stand beside data that is not its own, for the pair would load and compute nonsense.
func (o *onnxOutput) Commit() error {
	if o.data == nil {
		return o.graph.Commit()
	}
	if !exists(o.path) || o.options.NoReplace {
		return atomicfile.CommitAll(o.data, o.graph)
	}
	if err := errors.Join(o.data.Sync(), o.graph.Sync()); err != nil {
		return err
	}
	return o.replacePair()
}

// replacePair gets round the fact that two names cannot change in one step. It first switches to a copy of the new graph
// that looks for its data under an interim name. That frees the usual name, and the real graph can follow.
// At every moment, the graph under the output's name is whole and has its own data.
func (o *onnxOutput) replacePair() error {
	final := o.path + dataSuffix
	interim := final + interimInfix + rand.Text()[:interimEnding]
	bridge, err := o.graphFor(filepath.Base(interim))
	if err != nil {
		return err
	}
	defer bridge.Close()
	defer atomicfile.LockFolder(filepath.Dir(o.path), atomicfile.FewRenames)()
	if err := o.data.CommitAs(interim); err != nil {
		return err
	}
	older, _ := os.Lstat(o.path)
	if err := bridge.Commit(); err != nil {
		if now, _ := os.Lstat(o.path); os.SameFile(now, older) {
			_ = os.Remove(interim) // no graph uses it
		}
		return err
	}
	if err = atomicfile.Link(interim, final, o.options); err == nil {
		err = o.graph.Commit()
	}
	if err != nil {
		return fmt.Errorf("%w; the new model is whole, but has its data in %s", err, interim)
	}
	o.removeInterimData()
	return nil
}

// graphFor returns a copy of the new graph that finds its data at another location.
func (o *onnxOutput) graphFor(location string) (*atomicfile.File, error) {
	model, err := onnx.Read(o.graph, o.plan.Size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.path, err)
	}
	moved, err := model.Relocate(location)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.path, err)
	}
	file, err := atomicfile.Create(o.path, moved.Size, o.options)
	if err != nil {
		return nil, err
	}
	if err := moved.WriteGraph(file, o.graph); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// removeInterimData removes this run's, and any that a killed run left. No graph uses them any more.
func (o *onnxOutput) removeInterimData() {
	folder, name := filepath.Split(o.path)
	entries, _ := os.ReadDir(folder + ".")
	for _, entry := range entries {
		if ending, ok := strings.CutPrefix(entry.Name(), name+dataSuffix+interimInfix); ok && len(ending) == interimEnding {
			_ = os.Remove(folder + entry.Name())
		}
	}
	if !o.options.NoSync {
		_ = atomicfile.SyncFolder(folder + ".") // onnx refuses data that has a second name
	}
}

func (o *onnxOutput) Close() error {
	if o.data != nil {
		return errors.Join(o.graph.Close(), o.data.Close())
	}
	return o.graph.Close()
}
