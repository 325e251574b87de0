package store

import (
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// readNeighbours looks around a safetensors or PyTorch file that is opened alone. If the file is part of a model,
// the config and the headers of the other shards tell its codes from values.
func readNeighbours(m *model.Model) (none layout.Neighbours) {
	if !numberedShard().MatchString(filepath.Base(m.Path)) && !slices.ContainsFunc(m.Shards[0].Tensors, layout.MayBeCodes) {
		return none
	}
	file, err := m.Path, error(nil)
	if m.FS == disk.FS {
		file, err = filepath.Abs(file) // its model may start in the folder above
	}
	// Links are followed one at a time: in a Hugging Face cache, the last leads out of the model's folder.
	const mostLinks = 8
	for links := 0; err == nil && links <= mostLinks; links++ {
		if d, name, shards := findModelOf(m.FS, file); d != nil {
			d.HasTorchShards = m.Container == model.PyTorch
			return d.neighboursOf(name, shards)
		}
		var target string
		if target, err = fs.ReadLink(m.FS, file); !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(file), target)
		}
		file = target
	}
	return none
}

// findModelOf returns the directory of the model that a file is part of, the file's name there, and the names
// of all the shards. The directory is nil if the file stands by itself.
func findModelOf(fsys fs.FS, file string) (d *directory, name string, shards []string) {
	dir, name := filepath.Dir(file), filepath.Base(file)
	d, _ = listDirectory(&model.Model{FS: fsys, Path: dir}) // a folder that cannot be listed still leaves the file's own name to go by
	d.readConfig()
	if shards := d.indexedWith(name); shards != nil {
		return d, name, shards
	}
	parent, _ := listDirectory(&model.Model{FS: fsys, Path: filepath.Dir(dir)})
	nested := path.Join(filepath.Base(dir), name)
	if shards := parent.indexedWith(nested); shards != nil {
		parent.readConfig()
		return parent, nested, shards
	}
	if shards := d.seriesOf(name); shards != nil {
		return d, name, shards
	}
	// A folder of unrelated files is one model only if a config says so.
	if d.Quantization != nil || name == model.SoleShardName || name == model.DiffusersShardName || slices.Contains(torchWeights, name) {
		if shards, _ := d.findShards(); slices.Contains(shards, name) {
			return d, name, shards
		}
	}
	return nil, "", nil
}

// indexedWith returns the shards of the index that names the given one, or nil if no index does.
func (d *directory) indexedWith(name string) []string {
	for _, index := range slices.Concat(d.endingIn(indexSuffix), d.endingIn(torchIndexSuffix)) {
		if shards := d.readIndex(index); slices.Contains(shards, name) {
			return d.withStrays(shards)
		}
	}
	d.index = nil
	return nil
}

func (d *directory) neighboursOf(own string, names []string) layout.Neighbours {
	n := layout.Neighbours{Quantization: d.Quantization}
	files := &fileSet{fsys: d.FS} // their data is never read, so there is nothing to close
	if i := slices.IndexFunc(d.Faults, func(f *model.Fault) bool { return f.Kind == model.BadConfig }); i >= 0 {
		n.ConfigFault = d.Faults[i]
	}
	unread := map[string]*model.Shard{}
	for _, name := range names {
		if name == own {
			continue
		}
		shard, err := files.readShard(d, name)
		if err != nil {
			shard = new(model.Shard)
			unread[name] = shard
		}
		shard.Name, n.Shards = name, append(n.Shards, shard)
	}
	switch {
	case len(unread) == 0:
	case d.index != nil:
		// Of a model that is partly downloaded, the index has the names at least.
		for _, tensor := range slices.Sorted(maps.Keys(d.index.WeightMap)) {
			if shard := unread[d.index.WeightMap[tensor]]; shard != nil {
				shard.Tensors = append(shard.Tensors, &model.Stored{Header: model.Header{Name: tensor}})
			}
		}
	case d.Config == nil: // one that is there says whether the model is quantized
		n.Missing = slices.Min(slices.Collect(maps.Keys(unread)))
	}
	return n
}
