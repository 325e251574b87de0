package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/narrowfloat/narrow/internal/model/layout"
)

func (d *directoryJob) indexName() string {
	if d.Shards > 1 {
		return cmp.Or(d.model.IndexName, layout.IndexName)
	}
	return d.model.IndexName
}

// files lists those of the output, but for the stamp.
func (d *directoryJob) files() []string {
	files := slices.Clone(d.Copied)
	for i, shard := range d.model.Shards {
		if !d.isEmpty(i) {
			files = append(files, shard.Name)
		}
	}
	if d.model.Config != nil {
		files = append(files, layout.ConfigName)
	}
	if name := d.indexName(); name != "" {
		files = append(files, name)
	}
	return files
}

// complete adds the files that are not shards, and publishes the directory.
func (d *directoryJob) complete(ctx context.Context) (err error) {
	if err := d.checkConverts(); err != nil {
		return err
	}
	// A file that is only copied may have changed until now.
	if _, d.area.Job, err = d.survey(); err != nil {
		return err
	}
	for _, name := range d.Copied {
		from := filepath.Join(d.in.Path, filepath.FromSlash(name))
		if err := d.area.Put(name, func(path string) error { return copyFile(ctx, path, from) }); err != nil {
			return err
		}
	}
	texts := map[string][]byte{}
	if d.model.Config != nil {
		if texts[layout.ConfigName], err = d.config(); err != nil {
			return fmt.Errorf("%s: %s: %w", d.in.Path, layout.ConfigName, err)
		}
	}
	if name := d.indexName(); name != "" {
		if texts[name], err = d.index(); err != nil {
			return err
		}
	}
	for name, text := range texts {
		if err := d.area.PutBytes(name, text); err != nil {
			return err
		}
	}
	if key, job, err := d.survey(); err != nil || key != d.area.Key || job != d.area.Job {
		return cmp.Or(err, fmt.Errorf("%s: the input changed while it was converted", d.in.Path))
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := d.area.Claim(d.files()); err != nil {
		return err
	}
	return d.area.Publish(d.request())
}

func (d *directoryJob) index() ([]byte, error) {
	var size int64
	places := map[string]string{}
	for i, shard := range d.model.Shards {
		for _, t := range d.outputs(d.byShard[i], shard) {
			places[t.Name] = shard.Name
			size += t.Size()
		}
	}
	// The input's other metadata, such as total_parameters, is of no use to a loader, so it may be missed.
	var index struct {
		Metadata  map[string]json.RawMessage `json:"metadata"`
		WeightMap any                        `json:"weight_map"`
	}
	text, _ := os.ReadFile(filepath.Join(d.in.Path, d.indexName()))
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &index) != nil || index.Metadata == nil {
		index.Metadata = map[string]json.RawMessage{}
	}
	index.Metadata["total_size"], index.WeightMap = strconv.AppendInt(nil, size, 10), places
	text, err := json.MarshalIndent(index, "", "  ")
	return append(text, '\n'), err
}
