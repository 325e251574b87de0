package destination

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
)

// Progress says how far a run has brought a model directory.
type Progress struct {
	Shards  int // of the model
	Written int // by this run
	Resumed int // of this run's share, that an earlier one had finished
	Pending int // that other parts have yet to finish; 0 once the output is complete
	// DoneByOthers is set if another run has completed the output, so that this one has nothing to report.
	DoneByOthers bool

	Copied, LeftOut []string // the other files
}

// A directory is written from another, shard by shard, in a staging area that several runs may share.
type directory struct {
	tensorPolicy
	Options
	model    *model.Model
	area     staging.Area
	pieces   []Piece
	progress Progress
}

func newDirectory(m *model.Model, o Options) *directory {
	return &directory{
		tensorPolicy: tensorPolicy{family.Of(m)}, Options: o, model: m,
		area: staging.Area{IsPart: o.Parts > 0, NoSync: o.NoSync}, progress: Progress{Shards: len(m.Shards)},
	}
}

func (*directory) Traits() plan.Traits { return plan.Traits{HasConfig: true, OnlyDecodes: true} }

func (d *directory) Progress() *Progress { return &d.progress }

func (d *directory) Warnings(p *plan.Plan) []warning.Warning {
	return loaderWarnings(p, d.architecture)
}

// isShared reports whether the run builds on the work of others, and they on its.
func (d *directory) isShared() bool { return d.Resume || d.Parts > 0 }

// Pieces gives each part a run of shards, so that few fused groups reach outside it.
func (d *directory) Pieces(p *plan.Plan) []Piece {
	if d.pieces != nil {
		return d.pieces
	}
	shards, place := d.model.Shards, map[*model.Shard]int{}
	parts := int64(min(max(d.Parts, 1), len(shards)))
	for i, shard := range shards {
		place[shard] = i
		d.pieces = append(d.pieces, Piece{Shards: shards[i : i+1], IsOurs: int64(i)*parts/int64(len(shards)) == int64(d.Part)})
	}
	for i, s := range p.Steps {
		piece := &d.pieces[place[s.Tensor.Stored.Shard]]
		piece.Steps = append(piece.Steps, i)
	}
	return d.pieces
}

// isEmpty reports whether a shard held nothing but the scales of others, and so is left out.
func (d *directory) isEmpty(p *plan.Plan, piece Piece) bool {
	return len(d.model.Shards) > 1 && len(p.Markers(piece.Shards...)) == 0 &&
		!slices.ContainsFunc(piece.Steps, func(i int) bool { return p.Steps[i].Action != plan.Dropped })
}

// shardName is the name of a piece in the output.
func (d *directory) shardName(piece Piece) string { return d.model.OutputName(piece.Shards[0].Name) }

// containerName is that name, with the extension that picks its container if it lacks that.
func (d *directory) containerName(piece Piece) string {
	return strings.TrimSuffix(d.shardName(piece), ".safetensors") + ".safetensors"
}

func (d *directory) Check(p *plan.Plan) (err error) {
	if d.area.Key == "" {
		if err := d.identify(p); err != nil {
			return err
		}
	}
	for _, piece := range d.Pieces(p) {
		if err := checkContainer(p, filepath.Join(d.Path, d.containerName(piece)), piece.Steps, piece.Shards...); err != nil {
			return err
		}
	}
	if d.Path == "" {
		return nil
	}
	// In this order, a part that completes the directory between the two is not taken for a stranger.
	if err := d.area.Check(d.request(p)); err != nil && !d.isDone(p) {
		return err
	}
	return cmp.Or(checkShadow(d.model, d.Path), p.CheckReadsBack())
}

func (d *directory) identify(p *plan.Plan) (err error) {
	if d.Path != "" {
		if d.area.Output, err = staging.RealPath(d.Path); err != nil {
			return err
		}
	}
	d.area.Key, d.area.Job, err = d.survey(p)
	return err
}

func (d *directory) isDone(p *plan.Plan) bool { return d.isShared() && d.area.Published(d.files(p)) }

func (d *directory) request(p *plan.Plan) staging.Request {
	r := staging.Request{Path: d.Path, Files: d.files(p), Force: d.Force, Resumes: d.isShared()}
	names := []string{d.model.Path}
	for _, name := range slices.Concat(d.sources(), d.progress.Copied) {
		names = append(names, d.inputPath(name))
	}
	r.InputFolder, r.Inputs = disk.PathOf(d.model.FS, d.model.Path), onDisk(d.model, names)
	return r
}

func (d *directory) inputPath(name string) string {
	return filepath.Join(d.model.Path, filepath.FromSlash(name))
}

func (d *directory) indexName() string {
	name := d.model.OutputName(d.model.IndexName)
	if len(d.model.Shards) > 1 {
		return cmp.Or(name, model.IndexName)
	}
	return name
}

// files lists those of the output, but for the stamp.
func (d *directory) files(p *plan.Plan) []string {
	files := slices.Clone(d.progress.Copied)
	for _, piece := range d.Pieces(p) {
		if !d.isEmpty(p, piece) {
			files = append(files, d.shardName(piece))
		}
	}
	if p.HasConfig() {
		files = append(files, config.Name)
	}
	if name := d.indexName(); name != "" {
		files = append(files, name)
	}
	return files
}
