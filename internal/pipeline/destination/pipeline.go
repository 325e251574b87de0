package destination

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
)

// A Pipeline is the output for a diffusers pipeline: one folder, with a model directory for each component.
// The components' destinations write their shards, and it does the rest. Its methods take a plan for each of them.
type Pipeline struct {
	*folder
	model      *model.Model
	components []*directory
	copied     []string // the files outside them
}

// NewPipeline joins the destinations that [For] gave for the components.
func NewPipeline(m *model.Model, o Options, components []Destination) *Pipeline {
	pl := &Pipeline{folder: newFolder(o, 0), model: m}
	for _, c := range components {
		d := c.(*directory) //nolint:forcetypeassert // For gives a component nothing else
		d.folder, d.firstShard = pl.folder, pl.progress.Shards
		pl.components, pl.progress.Shards = append(pl.components, d), pl.progress.Shards+len(d.model.Shards)
	}
	return pl
}

// Check says why the output may not be written, or returns nil. It writes nothing.
func (pl *Pipeline) Check(plans []*plan.Plan) (err error) {
	if pl.area.Key == "" {
		if err := pl.locate(); err != nil {
			return err
		}
		if pl.area.Key, pl.area.Job, err = pl.survey(plans); err != nil {
			return err
		}
	}
	if pl.Path == "" {
		return nil
	}
	return pl.checkPlace(pl.request(plans))
}

// Open starts the output, which must be closed even if there is an error.
func (pl *Pipeline) Open(plans []*plan.Plan) error { return pl.open(pl.request(plans)) }

// Commit puts the output in its place, once every shard is finished.
func (pl *Pipeline) Commit(ctx context.Context, plans []*plan.Plan) error {
	addRest := func() error {
		for i, d := range pl.components {
			if err := d.addRest(ctx, plans[i]); err != nil {
				return err
			}
		}
		return pl.addCopies(ctx, pl.model, pl.copied)
	}
	return pl.complete(ctx, pl.model.Path, func() (string, string, error) { return pl.survey(plans) }, addRest,
		func() staging.Request { return pl.request(plans) })
}

// Close is that of an [Output].
func (pl *Pipeline) Close(ctx context.Context, plans []*plan.Plan, err error) error {
	return pl.close(ctx, pl.request(plans), err)
}

// Warnings tells of what the output does not record.
func (pl *Pipeline) Warnings() []warning.Warning { return pl.warnings }

// singleFileCopies are globs for the whole model, or a part of it, as other programs load it.
// Beside the converted components, they would only hold the old weights.
var singleFileCopies = []string{"*.safetensors", "*.sft", "*.ckpt"}

// survey is that of a directory, for all the components and the files around them.
func (pl *Pipeline) survey(plans []*plan.Plan) (key, job string, err error) {
	keys, jobs, inComponents := sha256.New(), sha256.New(), map[string]bool{}
	var copied, leftOut []string
	for i, d := range pl.components {
		if key, job, err = d.survey(plans[i]); err != nil {
			return "", "", err
		}
		fmt.Fprintln(keys, key)
		fmt.Fprintln(jobs, job)
		copied, leftOut = append(copied, fullNames(d.model, d.copied)...), append(leftOut, fullNames(d.model, d.leftOut)...)
		inComponents[d.model.Component] = true
	}
	pl.copied, pl.progress.LeftOut, err = pl.otherFiles(pl.model, inComponents, func(name string) bool {
		return isLeftOut(name) || path.Dir(name) == "." && matchesAny(singleFileCopies, name)
	})
	if err != nil {
		return "", "", err
	}
	pl.progress.Copied, pl.progress.LeftOut = slices.Concat(pl.copied, copied), append(pl.progress.LeftOut, leftOut...)
	job, err = digestWith(jobs, pl.model, pl.copied)
	return digestOf(keys), job, err
}

func (pl *Pipeline) request(plans []*plan.Plan) staging.Request {
	r := staging.Request{
		Path: pl.Path, Files: slices.Clone(pl.copied), Force: pl.Force, Resumes: pl.isShared(),
		InputFolder: disk.PathOf(pl.model.FS, pl.model.Path), Inputs: inputsOnDisk(pl.model, pl.copied),
	}
	for i, d := range pl.components {
		own := d.request(plans[i])
		r.Files, r.Inputs = append(r.Files, own.Files...), append(r.Inputs, own.Inputs...)
	}
	return r
}
