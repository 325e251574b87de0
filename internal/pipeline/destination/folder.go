package destination

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
)

// Progress says how far a run has brought a folder.
type Progress struct {
	Shards  int // of the model
	Written int // by this run
	Resumed int // of this run's share, that an earlier one had finished
	Pending int // that other parts have yet to finish; 0 once the output is complete
	// DoneByOthers is set if another run has completed the output, so that this one has nothing to report.
	DoneByOthers bool

	Copied, LeftOut []string // the other files
}

// A folder is an output that is built in a staging area, which several runs may share, and then appears whole.
// It holds one model directory, or one for each component of a pipeline.
type folder struct {
	Options
	area     staging.Area
	progress Progress
	warnings []warning.Warning
}

func newFolder(o Options, shards int) *folder {
	return &folder{Options: o, area: staging.Area{IsPart: o.Parts > 0, NoSync: o.NoSync}, progress: Progress{Shards: shards}}
}

func (f *folder) Progress() *Progress { return &f.progress }

// isShared reports whether the run builds on the work of others, and they on its.
func (f *folder) isShared() bool { return f.Resume || f.Parts > 0 }

func (f *folder) isDone(r staging.Request) bool { return f.isShared() && f.area.Published(r.Files) }

func (f *folder) stagingPath() string { return filepath.Clean(f.Path) + staging.Suffix }

func (f *folder) warn(warnings ...warning.Warning) {
	for _, w := range warnings {
		if !slices.Contains(f.warnings, w) {
			f.warnings = append(f.warnings, w)
		}
	}
}

// locate finds the output's real path.
func (f *folder) locate() (err error) {
	if f.Path != "" {
		f.area.Output, err = staging.RealPath(f.Path)
	}
	return err
}

func (f *folder) checkPlace(r staging.Request) error {
	// In this order, a part that completes the folder between the two is not taken for a stranger.
	if err := f.area.Check(r); err != nil && !f.isDone(r) {
		return err
	}
	return nil
}

func (f *folder) open(r staging.Request) error {
	if f.isDone(r) {
		f.progress.DoneByOthers = true
		return nil
	}
	if err := f.area.Open(); err != nil {
		return err
	}
	if found, isKept := f.area.OtherWork(); isKept || found && f.isShared() {
		fate := "it is not used"
		if isKept {
			fate += ", and stays there until you delete it"
		}
		f.warn(warning.New(warning.StaleWork, "%s holds work from other options, another state of the input or another version of narrow; %s",
			f.stagingPath(), fate))
	}
	if f.isShared() && f.area.Claimed(r.Files) {
		f.progress.DoneByOthers = true
		return f.area.Publish(r)
	}
	return nil
}

// complete adds the files that are no shards, and publishes the folder. Survey is that of its whole input.
func (f *folder) complete(ctx context.Context, input string, survey func() (key, job string, err error), addRest func() error, request func() staging.Request) (err error) {
	// A file that is only copied may have changed until now.
	if _, f.area.Job, err = survey(); err != nil {
		return err
	}
	if err := addRest(); err != nil {
		return err
	}
	switch key, job, err := survey(); {
	case err != nil:
		return err
	case key != f.area.Key || job != f.area.Job:
		return fmt.Errorf("%s: the input changed while it was converted", input)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	r := request()
	if err := f.area.Claim(r.Files); err != nil {
		return err
	}
	return f.area.Publish(r)
}

// addCopies copies some files of a model's folder.
func (f *folder) addCopies(ctx context.Context, m *model.Model, names []string) error {
	for _, name := range names {
		path := f.area.WorkPath(name)
		if err := copyFile(ctx, path, m.FS, inputPath(m, name)); err != nil {
			return err
		}
		if err := f.area.Put(m.FullName(name), path); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) close(ctx context.Context, r staging.Request, err error) error {
	defer f.area.Close()
	if err == nil && f.progress.Pending > 0 {
		err = f.area.Sync()
	}
	// A part that runs twice may find its files gone, because the other has completed the folder.
	isUnfinished := err != nil || f.progress.Pending > 0
	if isUnfinished && ctx.Err() == nil && f.isShared() && (f.area.Claimed(r.Files) || f.area.Published(r.Files)) {
		f.progress.Pending, f.progress.DoneByOthers = 0, f.progress.DoneByOthers || err != nil
		err = f.area.Publish(r)
	}
	switch {
	case err == nil && f.progress.Pending == 0:
		f.area.Remove()
	case err != nil && f.area.HasReceipts():
		err = fmt.Errorf("%w (finished shards are kept in %s, for --resume)", err, f.stagingPath())
	}
	return err
}
