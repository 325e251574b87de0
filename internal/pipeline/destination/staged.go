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
type stagedOutput struct{ *directory }

func (d *directory) Create(p *plan.Plan) (Output, error) {
	if d.model.Component != "" {
		return &stagedOutput{d}, nil // its Pipeline opens the folder
	}
	return &stagedOutput{d}, d.open(d.request(p))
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
	data, err := o.area.Receipt(strconv.Itoa(o.firstShard + piece))
	if err != nil || json.Unmarshal(data, &r) != nil || r.Boot != "" && r.Boot != bootID() {
		return nil
	}
	if r.File == nil {
		return r.Run
	}
	if found, err := o.area.Fingerprint(o.pathOf(piece)); err != nil || found != *r.File {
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
			err = o.area.Put(o.pathOf(f.index), f.path)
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
	return o.area.PutReceipt(strconv.Itoa(o.firstShard+f.index), data)
}

func (f *shardFile) Close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

func (o *stagedOutput) Commit(ctx context.Context, p *plan.Plan) error {
	return o.complete(ctx, o.model.Path, func() (string, string, error) { return o.survey(p) }, func() error { return o.addRest(ctx, p) },
		func() staging.Request { return o.request(p) })
}

func (o *stagedOutput) Close(ctx context.Context, p *plan.Plan, err error) error {
	return o.close(ctx, o.request(p), err)
}

// addRest adds the files that are not shards.
func (d *directory) addRest(ctx context.Context, p *plan.Plan) error {
	if err := d.addCopies(ctx, d.model, d.copied); err != nil {
		return err
	}
	return cmp.Or(d.putConfigs(p), d.putIndex(p))
}

func (d *directory) putConfigs(p *plan.Plan) error {
	main, err := p.Config()
	if p.HasConfig() {
		err = d.putObject(d.model.ConfigName(), main, err)
	}
	if err != nil || !p.HasModelOptConfig() {
		return err
	}
	own, err := p.ModelOptConfig(main)
	return d.putObject(config.ModelOptName, own, err)
}

// putObject takes the error of making the object too, to name the file in it.
func (d *directory) putObject(name string, c *config.Object, err error) error {
	var text []byte
	if err == nil {
		text, err = c.Encode()
	}
	if err != nil {
		return fmt.Errorf("%s: %s: %w", d.model.Path, name, err)
	}
	return d.area.PutBytes(d.model.FullName(name), text)
}

func (d *directory) putIndex(p *plan.Plan) error {
	if d.model.OutputIndexName() == "" {
		return nil
	}
	var size int64
	homes := map[string]string{}
	for _, piece := range d.pieces {
		for _, h := range p.FileHeaders(piece.Steps, piece.Shards...) {
			homes[h.Name], size = d.shardName(piece), size+h.Size()
		}
	}
	// The input's other metadata, such as total_parameters, is of no use to a loader, so it may be missed.
	var index struct {
		Metadata  map[string]json.RawMessage `json:"metadata"`
		WeightMap any                        `json:"weight_map"`
	}
	text, _ := fs.ReadFile(d.model.FS, inputPath(d.model, d.model.IndexName))
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &index) != nil || index.Metadata == nil {
		index.Metadata = map[string]json.RawMessage{}
	}
	index.Metadata["total_size"], index.WeightMap = strconv.AppendInt(nil, size, 10), homes
	text, err := json.MarshalIndent(index, "", "  ")
	if err != nil {
		return err
	}
	return d.area.PutBytes(d.model.FullName(d.model.OutputIndexName()), append(text, '\n'))
}
