package destination

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// singleFile is what the destinations of one piece have in common.
type singleFile struct {
	model *model.Model
	Options
}

func (d *singleFile) Pieces(p *plan.Plan) []Piece {
	return []Piece{{Steps: p.All(), Shards: d.model.Shards, IsOurs: true}}
}

func (*singleFile) Progress() *Progress { return nil }

func (d *singleFile) fileOptions() atomicfile.Options {
	return atomicfile.Options{NoReplace: !d.Force, NoSync: d.NoSync}
}

// checkPaths says why one of the output's files may not be written.
func (d *singleFile) checkPaths(paths ...string) error {
	names := slices.Clone(d.model.ExternalPaths)
	for _, shard := range d.model.Shards {
		names = append(names, shard.Path)
	}
	inputs := onDisk(d.model, names)
	for _, path := range paths {
		if err := atomicfile.CheckOutput(path, d.Force, inputs...); err != nil {
			return err
		}
	}
	return nil
}

// onDisk returns where those of a model's files lie that are on this machine.
func onDisk(m *model.Model, names []string) (paths []string) {
	for _, name := range names {
		if path := disk.PathOf(m.FS, name); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// A writer is a file in the making, as a store.Writer is.
type writer interface {
	Data(name string) (io.WriterAt, error)
	Commit() error
	Close() error
}

// singleOutput is an Output whose one piece is the whole.
type singleOutput struct {
	create   func(*plan.Plan) (writer, []warning.Warning, error)
	recheck  func() error
	warnings []warning.Warning
}

func (*singleOutput) Receipt(int) []byte                                     { return nil }
func (*singleOutput) Commit(context.Context, *plan.Plan) error               { return nil }
func (*singleOutput) Close(_ context.Context, _ *plan.Plan, err error) error { return err }
func (o *singleOutput) Warnings() []warning.Warning                          { return o.warnings }

func (o *singleOutput) Open(p *plan.Plan, _ int) (File, error) {
	w, warnings, err := o.create(p)
	if err != nil {
		return nil, err
	}
	o.warnings = warnings
	return wholeFile{w, o.recheck}, nil
}

type wholeFile struct {
	writer
	recheck func() error
}

func (f wholeFile) Commit(ctx context.Context, _ func() ([]byte, error)) error {
	// A long job gives another program time to make a file of the same name.
	if err := f.recheck(); err != nil {
		return err
	}
	// Some containers are written whole by Commit, which only closing can cut short.
	defer context.AfterFunc(ctx, func() { f.Close() })()
	if err := f.writer.Commit(); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// places are those of the tensors in a file, by name.
type places map[string]io.WriterAt

func (p places) Data(name string) (io.WriterAt, error) {
	if place := p[name]; place != nil {
		return place, nil
	}
	return nil, fmt.Errorf("the output has no place for tensor %q", name)
}
