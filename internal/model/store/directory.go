package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

const (
	shardSuffix      = ".safetensors"
	shortShardSuffix = ".sft" // as FLUX's first files had
	indexSuffix      = shardSuffix + ".index.json"
)

// readDirectory reads the config and the index of a model directory, and the header of each shard. It leaves no file open.
// What is wrong with the model is in its Faults; an error means that the directory is no model at all.
func readDirectory(m *model.Model, files *fileSet, _ OpenOptions) (none layout.Neighbours, err error) {
	m.Container = model.Directory
	d, err := listDirectory(m)
	if err != nil {
		return none, inFile(m.Path, cause(err))
	}
	d.readConfig()
	findShards := d.findShards
	if m.Component != "" {
		findShards = d.findComponentShards
	}
	names, err := findShards()
	if err != nil {
		return none, inFile(m.Path, err)
	}
	for _, name := range names {
		shard, err := files.readShard(d, name)
		if err != nil {
			d.unread[name] = true
			d.fatal(model.BadIndex, "", "shard %s: %v", quote(name), err)
			continue
		}
		shard.Name, m.Shards = name, append(m.Shards, shard)
	}
	d.checkIndex(d.locate())
	m.Warnings = append(m.Warnings, faultWarnings(m.Faults)...)
	return none, inFile(m.Path, checkOutputNames(m))
}

// faultWarnings keeps an index that is wrong about every tensor from filling the screen.
func faultWarnings(faults []*model.Fault) (warnings []string) {
	const most = 3
	for _, fault := range faults[:min(len(faults), most)] {
		warnings = append(warnings, fault.Error())
	}
	if len(faults) > most {
		warnings = append(warnings, faults[0].Path+": there are more such faults; `narrow check` lists them all")
	}
	return warnings
}

// A directory is a Model that is being read.
type directory struct {
	*model.Model
	files  []string // sorted
	index  *index
	unread map[string]bool // shards that have a fault of their own
}

// listDirectory returns a directory even with an error, with the files that could be listed.
func listDirectory(m *model.Model) (*directory, error) {
	entries, err := fs.ReadDir(m.FS, m.Path)
	d := &directory{Model: m, unread: map[string]bool{}}
	for _, entry := range entries {
		// macOS leaves a "._" file beside each file on a foreign disk.
		if !strings.HasPrefix(entry.Name(), ".") {
			d.files = append(d.files, entry.Name())
		}
	}
	return d, err
}

type index struct {
	Metadata struct {
		TotalSize any `json:"total_size"`
	} `json:"metadata"`
	WeightMap map[string]string `json:"weight_map"`
}

func (d *directory) note(kind model.Kind, tensor, format string, args ...any) {
	d.Faults = append(d.Faults, d.Fault(kind, tensor, format, args...))
}

func (d *directory) fatal(kind model.Kind, tensor, format string, args ...any) {
	d.note(kind, tensor, format, args...)
	d.Faults[len(d.Faults)-1].Fatal = true
}

func (d *directory) has(name string) bool {
	_, found := slices.BinarySearch(d.files, name)
	return found
}

func (d *directory) endingIn(suffix string) []string {
	return slices.DeleteFunc(slices.Clone(d.files), func(name string) bool {
		return !strings.HasSuffix(strings.ToLower(name), suffix)
	})
}

// readText returns a file's text in UTF-8, without its byte-order mark.
func (d *directory) readText(name string) ([]byte, error) {
	file := filepath.Join(d.Path, name)
	switch info, err := fs.Stat(d.FS, file); {
	case err != nil:
		return nil, cause(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("is not a regular file")
	case info.Size() > container.MaxHeader:
		return nil, fmt.Errorf("its %d bytes are over the limit of %d", info.Size(), container.MaxHeader)
	}
	text, err := fs.ReadFile(d.FS, file)
	if err != nil {
		return nil, cause(err)
	}
	if kind := container.Identify(strings.NewReader(string(text[:min(len(text), 256)])), 0); kind != container.Unknown {
		return nil, fmt.Errorf("this is %s", kind)
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text, err
}

// readObject returns nil for a file that is absent or has a fault.
func (d *directory) readObject(name string) *config.Object {
	if !d.has(name) {
		return nil
	}
	var object *config.Object
	text, err := d.readText(name)
	if err == nil {
		object, err = config.ParseObject(text)
	}
	if err != nil {
		d.fatal(model.BadConfig, "", "%s: %v", name, err)
		return nil
	}
	return object
}

func (d *directory) readConfig() {
	var err error
	if d.Config = d.mistralConfig(); d.Config != nil {
		d.IsMistrals = true
	} else {
		d.Config = d.readObject(config.Name)
	}
	d.ModelOptConfig = d.readObject(config.ModelOptName)
	if d.Quantization, err = layout.ReadQuantization(d.Model); err != nil {
		d.fatal(model.BadConfig, "", "%v", err)
		return
	}
	d.Quantization = layout.WithOwnConfig(d.Quantization, d.readObject)
}

// mistralConfig returns params.json if the only weights here are Mistral's own, since vLLM then reads no other config.
// The exception is a quantization that config.json alone declares.
func (d *directory) mistralConfig() *config.Object {
	shards := d.endingIn(shardSuffix)
	if len(shards) == 0 || slices.ContainsFunc(shards, func(name string) bool { return !strings.HasPrefix(name, "consolidated") }) {
		return nil
	}
	params := d.readObject(config.MistralName)
	if params == nil || !params.Has(config.BareKey) && !params.Has(config.QuantizationKey) && d.readObject(config.Name).Has(config.QuantizationKey) {
		return nil
	}
	return params
}

// findShards returns the names of the shards, sorted. It prefers what transformers does: the sole file, then the index.
func (d *directory) findShards() ([]string, error) {
	indexes := d.endingIn(indexSuffix)
	if d.has(model.IndexName) {
		indexes = []string{model.IndexName}
	}
	if len(indexes) > 1 && !d.has(model.SoleShardName) {
		return nil, twoIndexes(indexes)
	}
	if len(indexes) == 1 {
		names := d.readIndex(indexes[0])
		switch {
		case d.index == nil:
		case d.has(model.SoleShardName) && !slices.Contains(names, model.SoleShardName):
			d.note(model.BadIndex, "", "%s is not used, because loaders prefer %s, which it does not name", quote(d.IndexName), model.SoleShardName)
			d.index, d.IndexName = nil, ""
		default:
			return d.withStrays(names), nil
		}
	}
	if d.has(model.SoleShardName) {
		return []string{model.SoleShardName}, nil
	}
	return d.bareShards()
}

func twoIndexes(indexes []string) error {
	return fmt.Errorf("%s and %s are both indexes; keep one model in a directory", quote(indexes[0]), quote(indexes[1]))
}

// readIndex returns the shards that the index names, but for any outside the directory.
func (d *directory) readIndex(name string) []string {
	var x index
	text, err := d.readText(name)
	if err == nil {
		err = config.Unmarshal(text, &x)
	}
	if err == nil && len(x.WeightMap) == 0 {
		err = errors.New("its weight_map is missing or empty")
	}
	if err != nil {
		d.fatal(model.BadIndex, "", "%s: %v", quote(name), err)
		return nil
	}
	d.index, d.IndexName = &x, name
	shards := map[string]string{} // each name to itself, so that all its tensors share one copy
	for tensor, shard := range x.WeightMap {
		// An index that was written on Windows may have its separators.
		shard = path.Clean(strings.ReplaceAll(shard, `\`, "/"))
		if shards[shard] == "" {
			shards[shard] = shard
		}
		x.WeightMap[tensor] = shards[shard]
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(shards)), func(shard string) bool {
		if !filepath.IsLocal(shard) {
			d.unread[shard] = true
			d.fatal(model.BadIndex, "", "%s names %s, which is outside the model's folder", quote(name), quote(shard))
		}
		return d.unread[shard]
	})
}

var numberedShard = lazy.Regexp(`^(.*-)(\d{1,7})(-of-(\d{1,7})\.(?:safetensors|sft|bin|pth?))$`)

// withStrays adds the files that are numbered in the same series as the shards that an index names. Left out,
// they would take weights or scales with them.
func (d *directory) withStrays(named []string) []string {
	var strays []string
	series := map[string]bool{}
	for _, name := range named {
		series[numberedShard().ReplaceAllString(name, "${1}${3}")] = true
	}
	for _, name := range d.files {
		if _, found := slices.BinarySearch(named, name); !found && numberedShard().MatchString(name) &&
			series[numberedShard().ReplaceAllString(name, "${1}${3}")] {
			strays = append(strays, name)
		}
	}
	return slices.Sorted(slices.Values(slices.Concat(named, strays)))
}

// seriesOf returns the files of a shard's numbered series and, last, the first that is missing.
// It returns nil if the name has no number.
func (d *directory) seriesOf(name string) []string {
	parts := numberedShard().FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	series := slices.DeleteFunc(slices.Clone(d.files), func(other string) bool {
		p := numberedShard().FindStringSubmatch(other)
		return p == nil || p[1] != parts[1] || p[3] != parts[3]
	})
	if missing := d.firstMissing(parts); missing != "" {
		series = append(series, missing)
	}
	return series
}

// firstMissing takes the submatches of numberedShard, and returns the first name of that series that no file has, or "".
func (d *directory) firstMissing(parts []string) string {
	count, _ := strconv.Atoi(parts[4])
	numbered := func(i int) string { return fmt.Sprintf("%s%0*d%s", parts[1], len(parts[2]), i, parts[3]) }
	if d.has(numbered(0)) {
		count-- // some series that start at 0 end at count, and others before it
	}
	for i := 1; i <= count; i++ {
		if !d.has(numbered(i)) && !d.has(parts[1]+strconv.Itoa(i)+parts[3]) {
			return numbered(i)
		}
	}
	return ""
}

// bareShards returns the shards of a directory with no index of safetensors.
func (d *directory) bareShards() ([]string, error) {
	names := d.endingIn(shardSuffix)
	// Mistral's models come with a second copy of the weights, under other names.
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "model") }) {
		names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "consolidated") })
	}
	// diffusers keeps variants, such as X.fp16.safetensors, beside the weights that it loads by default.
	if d.has(model.DiffusersShardName) {
		names = []string{model.DiffusersShardName}
	}
	if len(names) == 0 {
		names = d.endingIn(shortShardSuffix)
	}
	if len(names) > 0 || d.hasIndexFault() {
		d.checkSeries(names)
		return names, nil
	}
	d.HasTorchShards = true
	names, err := d.findTorchShards()
	if err == nil && len(names) == 0 && !d.hasIndexFault() {
		err = d.noShards()
	}
	return names, err
}

func (d *directory) hasIndexFault() bool {
	return slices.ContainsFunc(d.Faults, func(f *model.Fault) bool { return f.Kind == model.BadIndex })
}

// checkSeries requires all the shards of each numbered series that some are part of.
func (d *directory) checkSeries(names []string) {
	checked := map[string]bool{}
	for _, name := range names {
		parts := numberedShard().FindStringSubmatch(name)
		if parts == nil || checked[parts[1]+parts[3]] {
			continue
		}
		checked[parts[1]+parts[3]] = true
		if missing := d.firstMissing(parts); missing != "" {
			d.fatal(model.BadIndex, "", "shard %s is missing", quote(missing))
		}
	}
}

func (d *directory) noShards() error {
	const none = "the directory has no " + shardSuffix + " file, nor weights in a file of PyTorch"
	switch {
	case d.has("snapshots"):
		return errors.New(none + "; in a Hugging Face cache, give one of the folders under snapshots")
	case len(d.endingIn(".gguf")) > 0:
		return fmt.Errorf("%s; for a GGUF model, give one file, such as %s", none, disk.Join(d.Path, d.endingIn(".gguf")[0]))
	}
	return errors.New(none)
}

// locate returns the shard of each tensor. Of two tensors with one name, it keeps the one that the index means.
func (d *directory) locate() map[string]*model.Shard {
	homes := map[string]*model.Shard{}
	for _, shard := range d.Shards {
		for _, s := range shard.Tensors {
			first := homes[s.Name]
			switch {
			case first == nil:
				homes[s.Name] = shard
			case d.index != nil && (d.index.WeightMap[s.Name] == first.Name || d.index.WeightMap[s.Name] == shard.Name):
				d.note(model.BadIndex, s.Name, "is in both %s and %s; the one that the index names is read", quote(first.Name), quote(shard.Name))
				if d.index.WeightMap[s.Name] == shard.Name {
					homes[s.Name] = shard
				}
			default:
				d.fatal(model.BadIndex, s.Name, "is in both %s and %s", quote(first.Name), quote(shard.Name))
			}
		}
	}
	for _, shard := range d.Shards {
		shard.Tensors = slices.DeleteFunc(shard.Tensors, func(s *model.Stored) bool { return homes[s.Name] != shard })
	}
	return homes
}

// checkIndex compares the index with the headers.
func (d *directory) checkIndex(homes map[string]*model.Shard) {
	if d.index == nil {
		return
	}
	var absent []string
	for name, shard := range d.index.WeightMap {
		if homes[name] == nil && !d.unread[shard] {
			absent = append(absent, name)
		}
	}
	slices.Sort(absent)
	for _, name := range absent {
		d.fatal(model.BadIndex, name, "the index places it in %s, but no shard has it", quote(d.index.WeightMap[name]))
	}
	for _, shard := range d.Shards {
		for _, s := range shard.Tensors {
			switch listed, ok := d.index.WeightMap[s.Name]; {
			case !ok:
				d.note(model.BadIndex, s.Name, "is in %s, but not in the index", quote(shard.Name))
			case listed != shard.Name:
				d.note(model.BadIndex, s.Name, "is in %s, but the index places it in %s", quote(shard.Name), quote(listed))
			}
		}
	}
	// PyTorch's shards have no one right size, since tensors that share their storage may count once or not.
	if size, ok := d.index.Metadata.TotalSize.(float64); ok && len(d.unread) == 0 && !d.HasTorchShards {
		d.IndexedSize = new(int64(size))
	}
}
