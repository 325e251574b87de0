package destination

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
)

// A stagedOutput is a directory in the making.
type stagedOutput struct {
	*directory
	warnings []warning.Warning
}

func (d *directory) Create(p *plan.Plan) (Output, error) {
	out := &stagedOutput{directory: d}
	if d.isDone(p) {
		d.progress.DoneByOthers = true
		return out, nil
	}
	if err := d.area.Open(); err != nil {
		return out, err
	}
	if found, isKept := d.area.OtherWork(); isKept || found && d.isShared() {
		fate := "it is not used"
		if isKept {
			fate += ", and stays there until you delete it"
		}
		out.warn(warning.New(warning.StaleWork, "%s holds work from other options, another state of the input or another version of narrow; %s",
			d.stagingPath(), fate))
	}
	if d.isShared() && d.area.Claimed(d.files(p)) {
		d.progress.DoneByOthers = true
		return out, d.area.Publish(d.request(p))
	}
	return out, nil
}

func (d *directory) stagingPath() string { return filepath.Clean(d.Path) + staging.Suffix }

func (o *stagedOutput) warn(warnings ...warning.Warning) {
	for _, w := range warnings {
		if !slices.Contains(o.warnings, w) {
			o.warnings = append(o.warnings, w)
		}
	}
}

func (o *stagedOutput) Warnings() []warning.Warning { return o.warnings }

// A shardReceipt says that a shard is finished.
type shardReceipt struct {
	File *staging.Fingerprint // nil for a shard that is left out
	// Boot is set if the shard was not synced. It may not have outlasted a restart of the machine.
	Boot string
	Run  json.RawMessage
}

// bootID names the time since the machine started or, on a system that does not tell, since this process did.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return cmp.Or(string(id), rand.Text())
})

// syncsShards is true of a part even under NoSync, since its shards must count as finished on other machines.
func (o *stagedOutput) syncsShards() bool { return !o.NoSync || o.Parts > 0 }

// Receipt trusts no earlier work on this run's own share, unless the run resumes.
func (o *stagedOutput) Receipt(piece int) []byte {
	if o.pieces[piece].IsOurs && !o.Resume {
		return nil
	}
	var r shardReceipt
	data, err := o.area.Receipt(strconv.Itoa(piece))
	if err != nil || json.Unmarshal(data, &r) != nil || r.Boot != "" && r.Boot != bootID() {
		return nil
	}
	if r.File == nil {
		return r.Run
	}
	if found, err := o.area.Fingerprint(o.shardName(o.pieces[piece])); err != nil || found != *r.File {
		return nil
	}
	return r.Run
}

func (o *stagedOutput) Open(p *plan.Plan, index int) (File, error) {
	piece, f := o.pieces[index], &shardFile{out: o, index: index}
	if o.isEmpty(p, piece) {
		return f, nil
	}
	shard := piece.Shards[0]
	metadata, dropped := p.Metadata(shard.Metadata, piece.Steps)
	o.warn(droppedWarnings(dropped)...)
	f.path = o.area.WorkPath(o.containerName(piece))
	var err error
	f.file, err = store.Create(f.path, p.FileHeaders(piece.Steps, shard), store.CreateOptions{Metadata: metadata, NoSync: !o.syncsShards()})
	return f, err
}

type shardFile struct {
	out   *stagedOutput
	index int
	path  string
	file  *store.Writer // nil for a shard that is left out
}

func (f *shardFile) Data(name string) (io.WriterAt, error) { return f.file.Data(name) }

func (f *shardFile) Commit(_ context.Context, receipt func() ([]byte, error)) (err error) {
	o, r := f.out, shardReceipt{}
	if r.Run, err = receipt(); err != nil {
		return err
	}
	if !o.syncsShards() {
		r.Boot = bootID()
	}
	if f.file != nil {
		if err := f.file.Commit(); err != nil {
			return err
		}
		written, err := staging.FingerprintOf(disk.FS, f.path)
		if err == nil {
			err = o.area.Put(o.shardName(o.pieces[f.index]), f.path)
		}
		if err != nil {
			return err
		}
		r.File = &written
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return o.area.PutReceipt(strconv.Itoa(f.index), data)
}

func (f *shardFile) Close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

// Commit adds the files that are not shards, and publishes the directory.
func (o *stagedOutput) Commit(ctx context.Context, p *plan.Plan) (err error) {
	// A file that is only copied may have changed until now.
	if _, o.area.Job, err = o.survey(p); err != nil {
		return err
	}
	for _, name := range o.progress.Copied {
		path := o.area.WorkPath(name)
		if err := copyFile(ctx, path, o.model.FS, o.inputPath(name)); err != nil {
			return err
		}
		if err := o.area.Put(name, path); err != nil {
			return err
		}
	}
	if err := cmp.Or(o.putConfig(p), o.putIndex(p)); err != nil {
		return err
	}
	if key, job, err := o.survey(p); err != nil || key != o.area.Key || job != o.area.Job {
		return cmp.Or(err, fmt.Errorf("%s: the input changed while it was converted", o.model.Path))
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := o.area.Claim(o.files(p)); err != nil {
		return err
	}
	return o.area.Publish(o.request(p))
}

func (o *stagedOutput) putConfig(p *plan.Plan) error {
	if !p.HasConfig() {
		return nil
	}
	var text []byte
	c, err := p.Config()
	if err == nil {
		text, err = c.Encode()
	}
	if err != nil {
		return fmt.Errorf("%s: %s: %w", o.model.Path, config.Name, err)
	}
	return o.area.PutBytes(config.Name, text)
}

func (o *stagedOutput) putIndex(p *plan.Plan) error {
	if o.indexName() == "" {
		return nil
	}
	var size int64
	homes := map[string]string{}
	for _, piece := range o.pieces {
		for _, h := range p.FileHeaders(piece.Steps, piece.Shards...) {
			homes[h.Name], size = o.shardName(piece), size+h.Size()
		}
	}
	// The input's other metadata, such as total_parameters, is of no use to a loader, so it may be missed.
	var index struct {
		Metadata  map[string]json.RawMessage `json:"metadata"`
		WeightMap any                        `json:"weight_map"`
	}
	text, _ := fs.ReadFile(o.model.FS, o.inputPath(o.model.IndexName))
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &index) != nil || index.Metadata == nil {
		index.Metadata = map[string]json.RawMessage{}
	}
	index.Metadata["total_size"], index.WeightMap = strconv.AppendInt(nil, size, 10), homes
	text, err := json.MarshalIndent(index, "", "  ")
	if err != nil {
		return err
	}
	return o.area.PutBytes(o.indexName(), append(text, '\n'))
}

func (o *stagedOutput) Close(ctx context.Context, p *plan.Plan, err error) error {
	defer o.area.Close()
	if err == nil && o.progress.Pending > 0 {
		err = o.area.Sync()
	}
	// A part that runs twice may find its files gone, because the other has completed the directory.
	isUnfinished := err != nil || o.progress.Pending > 0
	if isUnfinished && ctx.Err() == nil && o.isShared() && (o.area.Claimed(o.files(p)) || o.area.Published(o.files(p))) {
		o.progress.Pending, o.progress.DoneByOthers = 0, o.progress.DoneByOthers || err != nil
		err = o.area.Publish(o.request(p))
	}
	switch {
	case err == nil && o.progress.Pending == 0:
		o.area.Remove()
	case err != nil && o.area.HasReceipts():
		err = fmt.Errorf("%w (finished shards are kept in %s, for --resume)", err, o.stagingPath())
	}
	return err
}
