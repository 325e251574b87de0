package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/layout"
	"github.com/narrowfloat/narrow/internal/parallel"
	"github.com/narrowfloat/narrow/tensorfile"
)

// A Directory says how far a run has brought a model directory.
type Directory struct {
	Shards  int // of the model
	Written int // by this run
	Resumed int // of this run's share, that an earlier one had finished
	Pending int // that other parts have yet to finish; 0 once the output is complete
	// Already is set if the run found the output complete, and did nothing.
	Already bool

	Copied, LeftOut []string // the other files
}

// A directoryJob converts a model directory to another, shard by shard.
type directoryJob struct {
	*job
	Directory
	byShard [][]*Step
	area    staging
}

// shared reports whether the run builds on the work of others, and they on its.
func (j *job) shared() bool { return j.Resume || j.Part != Part{} }

func (j *job) convertDirectory(ctx context.Context) (Result, error) {
	d := &directoryJob{job: j, byShard: make([][]*Step, len(j.model.Shards))}
	d.Shards = len(d.byShard)
	place := map[*layout.Shard]int{}
	for i, shard := range j.model.Shards {
		place[shard] = i
	}
	for _, s := range j.steps {
		i := place[s.Tensor.Stored.Shard]
		d.byShard[i] = append(d.byShard[i], s)
	}
	share := d.share()
	if err := d.run(ctx, share); err != nil || d.Already {
		return Result{Directory: &d.Directory}, err
	}
	return Result{Steps: d.stepsOf(share), Directory: &d.Directory}, nil
}

// share returns the shards of this run's part: a run of them, so that few fused groups reach outside it.
func (d *directoryJob) share() (shards []int) {
	count := int64(max(d.Part.Count, 1))
	for i := range d.Shards {
		if int64(i)*min(count, int64(d.Shards))/int64(d.Shards) == int64(d.Part.Index) {
			shards = append(shards, i)
		}
	}
	return shards
}

func (d *directoryJob) stepsOf(shards []int) (steps []*Step) {
	for _, i := range shards {
		steps = append(steps, d.byShard[i]...)
	}
	return steps
}

func (d *directoryJob) run(ctx context.Context, share []int) (err error) {
	if d.Output != "" {
		if d.area.output, err = realPath(d.Output); err != nil {
			return err
		}
	}
	if d.area.key, err = d.survey(); err != nil {
		return err
	}
	if err := d.check(); err != nil || d.Already {
		return err
	}
	if d.DryRun {
		return d.measure(ctx, d.stepsOf(share))
	}

	alone := d.Part == Part{}
	defer d.area.close(alone)
	err = d.build(ctx, share, alone)
	// A part that runs twice may find its files gone, because the other has completed the directory.
	if err != nil && ctx.Err() == nil && d.shared() {
		if d.area.claimed() {
			err = d.publish()
		}
		if d.published() {
			err, d.Already = nil, slices.ContainsFunc(d.stepsOf(share), func(s *Step) bool { return !s.measured })
		}
	}
	switch {
	case err == nil && d.Pending == 0:
		d.area.remove()
	case err != nil && exists(d.area.path(receiptDir)):
		err = &Unfinished{err, filepath.Clean(d.Output) + stagingSuffix}
	}
	return err
}

// Unfinished is the error of a run that leaves finished shards behind.
type Unfinished struct {
	Cause   error
	Staging string
}

func (u *Unfinished) Error() string {
	return fmt.Sprintf("%v (finished shards are kept in %s, for --resume)", u.Cause, u.Staging)
}

func (u *Unfinished) Unwrap() error { return u.Cause }

// published reports whether the output is this job's work, and has all the shards that it should.
func (d *directoryJob) published() bool {
	return d.area.stamped(d.area.output) && checkWhole(d.area.output, d.ownFiles()) == nil
}

// check finds what would stop the writing, or that there is nothing to write.
func (d *directoryJob) check() error {
	for i, shard := range d.model.Shards {
		if err := d.checkContainer(filepath.Join(d.Output, containerName(shard)), d.byShard[i], shard); err != nil {
			return err
		}
	}
	if d.Output == "" {
		return nil
	}
	// In this order, a part that completes the directory between the two is not taken for a stranger.
	err := d.checkOutput()
	if d.Already = d.shared() && !d.DryRun && d.published(); d.Already {
		d.area.discard() // if the run that published was killed before it could
		return nil
	}
	return err
}

func (d *directoryJob) checkOutput() error {
	return checkDirectoryOutput(d.Output, d.Force || d.DryRun, append([]string{d.in.Path}, d.shardPaths()...)...)
}

// containerName is the name of a shard, with the extension that picks its container if it lacks that.
func containerName(shard *layout.Shard) string {
	return strings.TrimSuffix(shard.Name, ".safetensors") + ".safetensors"
}

func (d *directoryJob) build(ctx context.Context, share []int, alone bool) error {
	if err := d.clearEmptyOutput(); err != nil {
		return err
	}
	if !d.shared() && !exists(d.area.path(replacedDir)) {
		_ = os.RemoveAll(d.area.path()) // every file of it will be written anew
	}
	if err := d.area.open(alone); err != nil {
		return err
	}
	if d.shared() && d.area.holdsOtherWork() {
		d.warn("%s%s holds work from other options, another state of the input or another version of narrow; it is not used",
			filepath.Clean(d.Output), stagingSuffix)
	}
	if d.area.claimed() {
		d.Already = true
		return d.publish()
	}
	if err := d.writeShare(ctx, share); err != nil {
		return err
	}
	for i := range d.Shards {
		if r := d.receiptFor(i); r != nil {
			d.restore(i, r)
		} else {
			d.Pending++
		}
	}
	d.settle()
	if d.Pending == 0 {
		return d.complete(ctx)
	}
	if alone || d.area.claimed() || d.published() {
		d.Pending = 0
		return fmt.Errorf("%s: another run has moved or removed the finished shards", d.Output)
	}
	return nil
}

// clearEmptyOutput removes an empty folder in the output's place. So a mount point, which no rename could replace,
// shows before the work is done.
func (d *directoryJob) clearEmptyOutput() error {
	if entries, err := os.ReadDir(d.area.output); err != nil || len(entries) > 0 {
		return nil
	}
	if err := os.Remove(d.area.output); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: the empty folder cannot be replaced (%w); name a new folder inside it", d.Output, errors.Unwrap(err))
	}
	return nil
}

func (d *directoryJob) writeShare(ctx context.Context, share []int) error {
	var todo, done []int
	for _, i := range share {
		if r := d.receiptFor(i); r != nil && d.Resume {
			d.restore(i, r)
			done = append(done, i)
		} else {
			todo = append(todo, i)
		}
	}
	d.Resumed = len(done)
	d.settle()
	toMeasure := d.stepsOf(done)
	if d.MinSNR != nil {
		toMeasure = d.stepsOf(share)
	}
	if d.MinSNR != nil || slices.ContainsFunc(toMeasure, func(s *Step) bool { return !s.measured }) {
		if err := d.measure(ctx, toMeasure); err != nil {
			return err
		}
	}
	progress := d.Begin("converting", bytesIn(d.stepsOf(todo)))
	defer progress.Finish()
	for _, i := range todo {
		if err := d.writeShard(ctx, i, progress); err != nil {
			return err
		}
		d.Written++
	}
	return nil
}

// writeShard leaves out a shard that held nothing but the scales of others.
func (d *directoryJob) writeShard(ctx context.Context, i int, progress parallel.Progress) error {
	shard, steps := d.model.Shards[i], d.byShard[i]
	if d.isEmpty(i) {
		return d.putReceipt(i, 0)
	}
	var size int64
	err := d.area.put(modelDir, shard.Name, func(path string) error {
		named := filepath.Join(filepath.Dir(path), filepath.Base(containerName(shard)))
		w, err := tensorfile.Create(named, d.outputs(steps, shard), tensorfile.CreateOptions{Metadata: d.metadata(shard.Metadata, steps)})
		if err != nil {
			return err
		}
		defer w.Close()
		if err := d.write(ctx, w, progress, steps, shard); err != nil {
			return err
		}
		if err := w.Commit(); err != nil {
			return err
		}
		if size, err = finish(named, d.shared()); err != nil || named == path {
			return err
		}
		return os.Rename(named, path)
	})
	if err != nil {
		return err
	}
	return d.putReceipt(i, size)
}

func (d *directoryJob) isEmpty(shard int) bool {
	return d.Shards > 1 && len(d.markers[d.model.Shards[shard]]) == 0 &&
		!slices.ContainsFunc(d.byShard[shard], func(s *Step) bool { return s.Action != Dropped })
}

// finish returns the size of a file, and if asked, waits until it is on disk.
func finish(path string, flush bool) (int64, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if flush {
		err = file.Sync()
	}
	return info.Size(), err
}
