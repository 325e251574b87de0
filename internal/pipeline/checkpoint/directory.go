package checkpoint

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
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
	area    staging.Area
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
	d.area.IsPart, d.area.NoSync = d.Part != Part{}, d.NoSync
	if d.Output != "" {
		if d.area.Output, err = staging.RealPath(d.Output); err != nil {
			return err
		}
	}
	if d.area.Key, d.area.Job, err = d.survey(); err != nil {
		return err
	}
	if err := d.check(); err != nil || d.Already {
		return err
	}
	if d.DryRun {
		if err := d.measure(ctx, d.stepsOf(share)); err != nil {
			return err
		}
		return d.checkConverts()
	}

	defer d.area.Close()
	err = d.build(ctx, share)
	// A part that runs twice may find its files gone, because the other has completed the directory.
	if err != nil && ctx.Err() == nil && d.shared() {
		if d.area.Claimed(d.files()) || d.area.Published(d.files()) {
			err = d.area.Publish(d.request())
			d.Pending, d.Already = 0, slices.ContainsFunc(d.stepsOf(share), func(s *Step) bool { return !s.measured })
		}
	}
	switch {
	case err == nil && d.Pending == 0:
		d.area.Remove()
	case err != nil && d.area.HasReceipts():
		err = &Unfinished{err, filepath.Clean(d.Output) + staging.Suffix}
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
	err := d.area.Check(d.request())
	if d.Already = d.shared() && !d.DryRun && d.area.Published(d.files()); d.Already {
		d.area.Remove() // if the run that published was killed before it could
		return nil
	}
	return err
}

func (d *directoryJob) request() staging.Request {
	inputs := []string{d.in.Path}
	for _, name := range slices.Concat(d.sources(), d.Copied) {
		inputs = append(inputs, filepath.Join(d.in.Path, filepath.FromSlash(name)))
	}
	return staging.Request{Path: d.Output, Files: d.files(), Inputs: inputs, Force: d.Force || d.DryRun, Resumes: d.shared()}
}

// containerName is the name of a shard, with the extension that picks its container if it lacks that.
func containerName(shard *layout.Shard) string {
	return strings.TrimSuffix(shard.Name, ".safetensors") + ".safetensors"
}

func (d *directoryJob) build(ctx context.Context, share []int) error {
	if err := d.area.Open(); err != nil {
		return err
	}
	if found, kept := d.area.OtherWork(); kept || found && d.shared() {
		fate := "it is not used"
		if kept {
			fate += ", and stays there until you delete it"
		}
		d.warn(warning.StaleWork, "%s%s holds work from other options, another state of the input or another version of narrow; %s",
			filepath.Clean(d.Output), staging.Suffix, fate)
	}
	if d.shared() && d.area.Claimed(d.files()) {
		d.Already = true
		return d.area.Publish(d.request())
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
	if !d.area.IsPart || d.area.Claimed(d.files()) || d.area.Published(d.files()) {
		return fmt.Errorf("%s: another run has moved or removed the finished shards", d.Output)
	}
	return d.area.Sync()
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
	if err := d.checkConverts(); err != nil {
		return err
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
		return d.putReceipt(i, nil)
	}
	var written staging.Fingerprint
	err := d.area.Put(shard.Name, func(path string) error {
		named := filepath.Join(filepath.Dir(path), filepath.Base(containerName(shard)))
		o := tensorfile.CreateOptions{Metadata: d.metadata(shard.Metadata, steps), NoSync: !d.syncsShards()}
		w, err := tensorfile.Create(named, d.outputs(steps, shard), o)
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
		if written, err = staging.FingerprintOf(named); err != nil || named == path {
			return err
		}
		return atomicfile.Rename(named, path)
	})
	if err != nil {
		return err
	}
	return d.putReceipt(i, &written)
}

// syncsShards is true of a part even under NoSync, since its shards must count as finished on other machines.
func (d *directoryJob) syncsShards() bool { return !d.NoSync || d.area.IsPart }

func (d *directoryJob) isEmpty(shard int) bool {
	return d.Shards > 1 && len(d.markers[d.model.Shards[shard]]) == 0 &&
		!slices.ContainsFunc(d.byShard[shard], func(s *Step) bool { return s.Action != Dropped })
}
