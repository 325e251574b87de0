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

// A directory is written from another, shard by shard. It has a folder to itself, unless it is a component of a [Pipeline].
type directory struct {
	tensorPolicy
	*folder
	model      *model.Model
	firstShard int // among those of the folder
	pieces     []Piece

	copied, leftOut []string // the input's other files
}

func newDirectory(m *model.Model, o Options) *directory {
	return &directory{tensorPolicy: tensorPolicy{family.Of(m)}, folder: newFolder(o, len(m.Shards)), model: m}
}

func (*directory) Traits() plan.Traits { return plan.Traits{HasConfig: true, OnlyDecodes: true} }

func (*directory) Warnings(p *plan.Plan) []warning.Warning {
	return missingConfigWarnings(p)
}

// Pieces gives each part a run of shards, so that few fused groups reach outside it.
func (d *directory) Pieces(p *plan.Plan) []Piece {
	if d.pieces != nil {
		return d.pieces
	}
	shards, place := d.model.Shards, map[*model.Shard]int{}
	parts := int64(min(max(d.Parts, 1), d.progress.Shards))
	for i, shard := range shards {
		place[shard] = i
		d.pieces = append(d.pieces, Piece{Shards: shards[i : i+1], IsOurs: int64(d.firstShard+i)*parts/int64(d.progress.Shards) == int64(d.Part)})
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
	isAlone := d.model.Component == ""
	if isAlone && d.area.Key == "" {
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
	if !isAlone {
		return p.CheckReadsBack()
	}
	return cmp.Or(d.checkPlace(d.request(p)), checkShadow(d.model, d.Path), p.CheckReadsBack())
}

// IsDone reports whether a run that resumes would find the output complete, once Check has passed.
func IsDone(d Destination, p *plan.Plan) bool {
	dir, ok := d.(*directory)
	return ok && dir.Path != "" && dir.isDone(dir.request(p))
}

func (d *directory) identify(p *plan.Plan) (err error) {
	if err := d.locate(); err != nil {
		return err
	}
	d.area.Key, d.area.Job, err = d.survey(p)
	return err
}

func (d *directory) request(p *plan.Plan) staging.Request {
	return staging.Request{
		Path: d.Path, Files: d.files(p), Force: d.Force, Resumes: d.isShared(),
		InputFolder: disk.PathOf(d.model.FS, d.model.Path), Inputs: inputsOnDisk(d.model, slices.Concat(sourcesOf(d.model), d.copied)),
	}
}

// inputsOnDisk returns the paths of a model's folder and of some files in it, if they are on this machine.
func inputsOnDisk(m *model.Model, names []string) []string {
	paths := []string{m.Path}
	for _, name := range names {
		paths = append(paths, inputPath(m, name))
	}
	return onDisk(m, paths)
}

func inputPath(m *model.Model, name string) string {
	return filepath.Join(m.Path, filepath.FromSlash(name))
}

// pathOf returns the place of a piece in the folder.
func (d *directory) pathOf(piece int) string { return d.model.FullName(d.shardName(d.pieces[piece])) }

func fullNames(m *model.Model, names []string) (full []string) {
	for _, name := range names {
		full = append(full, m.FullName(name))
	}
	return full
}

// files lists those of the output, but for the stamp.
func (d *directory) files(p *plan.Plan) []string {
	files := slices.Clone(d.copied)
	for _, piece := range d.Pieces(p) {
		if !d.isEmpty(p, piece) {
			files = append(files, d.shardName(piece))
		}
	}
	if p.HasConfig() {
		files = append(files, d.model.ConfigName())
	}
	if p.HasModelOptConfig() {
		files = append(files, config.ModelOptName)
	}
	if name := d.model.OutputIndexName(); name != "" {
		files = append(files, name)
	}
	return fullNames(d.model, files)
}
