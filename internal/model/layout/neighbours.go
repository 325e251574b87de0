package layout

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
)

// neighbours is what the folder of a file that is opened alone says about the file.
type neighbours struct {
	quantization *Quantization
	configFault  *Fault   // why the config cannot be read, or nil
	shards       []*Shard // the others of its model; their data is never read
	// missing names a shard that could hold scales, and of which nothing is known. It is "" if there is none.
	missing string
}

// ReadNeighbours prepares [Model.Describe] for a safetensors file that is opened alone. If the file is part of a
// model, the config and the headers of the other shards tell its codes from values. readShard is as for [ReadDirectory].
func (m *Model) ReadNeighbours(readShard func(path string) (*Shard, error)) {
	if !numberedShard().MatchString(filepath.Base(m.Path)) && !slices.ContainsFunc(m.Shards[0].Tensors, mayBeCodes) {
		return
	}
	// Links are followed one at a time: in a Hugging Face cache, the last leads out of the model's folder.
	const mostLinks = 8
	file, err := filepath.Abs(m.Path)
	for links := 0; err == nil && links <= mostLinks; links++ {
		if d, name, shards := findModelOf(file); d != nil {
			m.neighbours = d.neighboursOf(name, shards, readShard)
			return
		}
		var target string
		if target, err = os.Readlink(file); !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(file), target)
		}
		file = target
	}
}

// findModelOf returns the directory of the model that a file is part of, the file's name there, and the names
// of all the shards. The directory is nil if the file stands by itself.
func findModelOf(file string) (d *directory, name string, shards []string) {
	dir, name := filepath.Dir(file), filepath.Base(file)
	d, _ = listDirectory(dir) // a folder that cannot be listed still leaves the file's own name to go by
	d.readConfig()
	if shards := d.indexedWith(name); shards != nil {
		return d, name, shards
	}
	parent, _ := listDirectory(filepath.Dir(dir))
	nested := path.Join(filepath.Base(dir), name)
	if shards := parent.indexedWith(nested); shards != nil {
		parent.readConfig()
		return parent, nested, shards
	}
	if shards := d.seriesOf(name); shards != nil {
		return d, name, shards
	}
	// A folder of unrelated files is one model only if a config says so.
	if d.Quantization != nil || name == SoleShardName || name == diffusersShardName {
		if shards, _ := d.findShards(); slices.Contains(shards, name) {
			return d, name, shards
		}
	}
	return nil, "", nil
}

// indexedWith returns the shards of the index that names the given one, or nil if no index does.
func (d *directory) indexedWith(name string) []string {
	for _, index := range d.endingIn(indexSuffix) {
		if shards := d.readIndex(index); slices.Contains(shards, name) {
			return d.withStrays(shards)
		}
	}
	d.index = nil
	return nil
}

func (d *directory) neighboursOf(own string, names []string, readShard func(path string) (*Shard, error)) neighbours {
	n := neighbours{quantization: d.Quantization}
	if i := slices.IndexFunc(d.Faults, func(f *Fault) bool { return f.Kind == BadConfig }); i >= 0 {
		n.configFault = d.Faults[i]
	}
	unread := map[string]*Shard{}
	for _, name := range names {
		if name == own {
			continue
		}
		shard, err := readShard(filepath.Join(d.Path, filepath.FromSlash(name)))
		if err != nil {
			shard = new(Shard)
			unread[name] = shard
		}
		shard.Name, n.shards = name, append(n.shards, shard)
	}
	switch {
	case len(unread) == 0:
	case d.index != nil:
		// Of a model that is partly downloaded, the index has the names at least.
		for _, tensor := range slices.Sorted(maps.Keys(d.index.WeightMap)) {
			if shard := unread[d.index.WeightMap[tensor]]; shard != nil {
				shard.Tensors = append(shard.Tensors, &Stored{Name: tensor})
			}
		}
	case d.Config == nil: // one that is there says whether the model is quantized
		n.missing = slices.Min(slices.Collect(maps.Keys(unread)))
	}
	return n
}

// addNeighbours lets r look up the tensors of the other shards, and follow the config. It recognizes none of those tensors.
func (r *recognizer) addNeighbours() {
	if r.neighbours.quantization != nil {
		r.Quantization = r.neighbours.quantization
	}
	if len(r.neighbours.shards) > 0 {
		r.stored = maps.Clone(r.stored)
	}
	for _, shard := range r.neighbours.shards {
		for _, s := range shard.Tensors {
			if s.Shard = shard; r.stored[s.Name] == nil {
				r.stored[s.Name], r.elsewhere = s, append(r.elsewhere, s)
			}
		}
	}
}

func (r *recognizer) isElsewhere(s *Stored) bool { return r.Model.stored[s.Name] != s }

const giveDirectory = "give the model's directory"

// needsNeighbours returns why a file alone is not enough to decode s from the given parts, or nil if it is.
func (r *recognizer) needsNeighbours(s *Stored, parts []*Stored) *Fault {
	i := slices.IndexFunc(parts, r.isElsewhere)
	if i < 0 {
		return nil
	}
	return r.fault(MissingScale, s.Name, "needs %s, which is in the shard %s; %s", quote(parts[i].Name), quote(parts[i].Shard.Name), giveDirectory)
}

// refuseWhereNeighboursAreUnread finds the FP8 tensors whose meaning depends on a shard or a config that cannot be read.
func (r *recognizer) refuseWhereNeighboursAreUnread() {
	n := r.neighbours
	for s := range r.AllStored {
		switch t := r.found[s]; {
		case !isFP8(s) || len(s.Shape) < 2:
		case n.missing != "" && s.Role == Plain && !strings.Contains(s.Name[strings.LastIndexByte(s.Name, '.')+1:], "scale"):
			r.refuse(r.fault(MissingScale, s.Name, "may have a scale in the shard %s, which cannot be read; %s, "+
				"or rename the file if its FP8 has no scales", quote(n.missing), giveDirectory), s)
		case n.configFault != nil && s.Role == Elements && t.Scaled.Scheme == block.FP8Block.String():
			r.refuse(r.fault(BadConfig, s.Name, "has the size of its blocks in a config that cannot be read (%s); mend that and %s",
				n.configFault.Message, giveDirectory), slices.Concat(t.Parts(), t.Scaled.Companions)...)
		}
	}
}
