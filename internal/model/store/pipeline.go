package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/model"
)

// isPipeline is false of a folder that is a model itself, and only happens to have a pipeline's index too.
func isPipeline(fsys fs.FS, path string) bool {
	has := func(name string) bool { return disk.Has(fsys, filepath.Join(path, name)) }
	return has(model.PipelineIndexName) && !slices.ContainsFunc([]string{model.SoleShardName, model.IndexName, model.DiffusersShardName}, has)
}

// openPipeline opens each component that has weights. The others, such as a tokenizer, are only files to copy.
func openPipeline(fsys fs.FS, path string, o OpenOptions) (*model.Model, error) {
	m := &model.Model{FS: fsys, Path: path, Container: model.Pipeline}
	root, err := listDirectory(m)
	if err != nil {
		return nil, inFile(path, cause(err))
	}
	index := root.readObject(model.PipelineIndexName)
	if len(m.Faults) > 0 {
		return nil, m.Faults[0]
	}
	var damage *model.Damage
	for _, name := range slices.Sorted(slices.Values(index.Keys())) {
		var class []string // its library and its name; null for a component that the pipeline does without
		if index.Get(name, &class) != nil || len(class) != 2 || class[1] == "" || strings.HasPrefix(name, "_") {
			continue
		}
		c := &model.Model{FS: fsys, Path: disk.Join(path, name), Component: name}
		if !root.hasWeights(c) {
			continue
		}
		err := read(c, readDirectory, o)
		if d, ok := errors.AsType[*model.Damage](err); ok {
			damage = cmp.Or(damage, &model.Damage{Fault: d.Fault, Model: m})
		} else if err != nil {
			return nil, err // a directory holds no file open until its data is read
		}
		m.AddComponent(c)
	}
	m.Warnings = append(faultWarnings(m.Faults), m.Warnings...)
	switch {
	case damage != nil:
		return nil, damage
	case len(m.Components) == 0:
		return nil, fmt.Errorf("%s: no component of the diffusers pipeline has weights", path)
	}
	return m, nil
}

// hasWeights reports whether a component of the pipeline has any, and notes one that is missing.
func (d *directory) hasWeights(c *model.Model) bool {
	folder, err := &directory{}, fs.ErrNotExist
	if d.has(c.Component) { // and so the name leads nowhere else
		folder, err = listDirectory(c)
	}
	if err != nil {
		d.note(model.BadIndex, "", "%s lists the component %s, but its folder cannot be read: %v", model.PipelineIndexName, quote(c.Component), cause(err))
		return false
	}
	return slices.ContainsFunc(folder.files, func(name string) bool {
		_, _, isWeights := model.SplitVariant(name)
		return isWeights || strings.HasSuffix(name, shardSuffix)
	})
}

// preferredVariants starts with what diffusers loads by default. The others are in order of precision.
var preferredVariants = []string{"", "fp32", "fp16", "bf16"}

// findComponentShards is findShards for one variant of a component's weights.
func (d *directory) findComponentShards() ([]string, error) {
	ext := shardSuffix
	if len(d.endingIn(ext)) == 0 {
		ext = ".bin"
	}
	byVariant := map[string][]string{}
	for _, name := range d.files {
		if _, variant, isWeights := model.SplitVariant(name); isWeights && strings.Contains(name, ext) {
			byVariant[variant] = append(byVariant[variant], name)
		}
	}
	// A download of one variant often brings the indexes of the others along.
	isIndex := func(name string) bool { return strings.HasSuffix(name, ".json") }
	maps.DeleteFunc(byVariant, func(_ string, names []string) bool { return len(names) == 1 && isIndex(names[0]) })
	variants := slices.Sorted(maps.Keys(byVariant))
	if i := slices.IndexFunc(preferredVariants, func(v string) bool { return byVariant[v] != nil }); i >= 0 {
		variants = preferredVariants[i : i+1]
	}
	switch len(variants) {
	case 0:
		return d.findShards()
	case 1:
		d.files = byVariant[variants[0]]
	default:
		return nil, fmt.Errorf("the weights are there only as the variants %s; keep one of them", english.WordSeries(variants, "and"))
	}
	if i := slices.IndexFunc(d.files, isIndex); i >= 0 && !d.has(model.SoleShardName) {
		d.HasTorchShards = ext != shardSuffix
		return d.withStrays(d.readIndex(d.files[i])), nil
	}
	return d.findShards()
}
