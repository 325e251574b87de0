package convert

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model/hub"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/run"
)

// Options say how to read, run and write. What becomes of the values is for a [Recipe] to say.
type Options struct {
	// FS holds the input, whose files must implement io.ReaderAt. If it is nil, the input is on the Hub or
	// on this machine, as the output always is.
	FS fs.FS
	// InputFormat and InputShape supply what a raw file or an untyped .npy does not say.
	InputFormat narrow.Format
	InputShape  []int64

	// Workers limits the goroutines that do the work. Zero gives one for each core.
	Workers int
	// Progress is told how many bytes of the input a pass has done, starting from zero. A run makes several passes,
	// such as "measuring" and "converting". Those that run the model, such as "calibrating", count multiplications.
	// Calls never overlap, and the run waits for each.
	Progress func(pass string, done, total int64)
	// NoStats leaves out the SNR, MaxError and Underflow of each [Loss], which cost more than the conversion.
	NoStats bool
	// Histograms fills in the Magnitudes of each [Outcome].
	Histograms bool

	// Force replaces an existing output: a directory only if narrow wrote, or now replaces, every file in it.
	Force bool
	// NoSync does not wait for the disk, so a power cut may leave a damaged output.
	NoSync bool
	// Compress deflates an output whose name ends in .npz.
	Compress bool

	// Resume keeps the shards of a directory that an earlier run of the same plan finished, and the layers that it calibrated.
	Resume bool
	// Part, from 0 to Parts-1, is the share of a directory's shards that this run writes. The runs may be on several
	// machines that share a disk, and the last to finish completes the output. If Parts is zero, one run does all.
	Part, Parts int
}

func (o Options) clone() Options {
	o.InputShape = slices.Clone(o.InputShape)
	return o
}

func (o Options) check(out string, r *plan.Recipe) error {
	switch {
	case o.NoStats && r.HasBound():
		return &plan.RecipeError{Key: "min_snr", Err: errors.New("--min-snr needs the figures that --no-stats skips")}
	case o.NoStats && o.Histograms:
		return errors.New("--report needs the figures that --no-stats skips")
	case o.Compress && store.ContainerOf(out) != "npz":
		return errors.New("--compress needs an OUT that ends in .npz")
	case hub.IsAddress(out):
		return fmt.Errorf("%s: the Hub is only read; write to this machine, and use `hf upload`", out)
	case o.Workers < 0:
		return fmt.Errorf("the number of workers is %d; want zero or more", o.Workers)
	case o.Parts < 0 || o.Part < 0 || o.Part >= max(o.Parts, 1):
		return fmt.Errorf("there is no part %d of %d; parts count from 0", o.Part, o.Parts)
	}
	return nil
}

func (o Options) destination(out string) destination.Options {
	return destination.Options{Path: out, Force: o.Force, NoSync: o.NoSync, Compress: o.Compress, Resume: o.Resume, Part: o.Part, Parts: o.Parts,
		Workers: o.Workers}
}

func (o Options) run() run.Options {
	runner := parallel.Runner{Workers: o.Workers}
	if o.Progress != nil {
		runner.Progress = &progress{tell: o.Progress}
	}
	return run.Options{Runner: runner, NoStats: o.NoStats, Histograms: o.Histograms}
}

// progress adds up the advances of a pass.
type progress struct {
	tell        func(pass string, done, total int64)
	pass        string
	done, total int64
}

func (p *progress) Start(pass string, total int64) {
	p.pass, p.done, p.total = pass, 0, total
	p.tell(pass, 0, total)
}

func (p *progress) StartSteps(pass string, total int64) { p.Start(pass, total) }

func (p *progress) Advance(bytes int64) {
	if bytes > 0 {
		p.done += bytes
		p.tell(p.pass, p.done, p.total)
	}
}

func (*progress) Finish() {}
