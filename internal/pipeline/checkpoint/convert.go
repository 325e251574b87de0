package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/tensorfile"
)

// A Target is a format or a scheme. The other is zero.
type Target struct {
	Format narrow.Format
	Scheme block.Scheme
}

// IsScheme reports whether the target has scales.
func (t Target) IsScheme() bool { return t.Scheme != 0 }

func (t Target) String() string {
	if t.IsScheme() {
		return t.Scheme.String()
	}
	return t.Format.String()
}

// Options describe a conversion.
type Options struct {
	parallel.Runner
	Output     string // may be empty in a dry run
	Target     Target
	Layout     Layout // which must hold the scheme
	ScaleRule  block.ScaleRule
	Converter  stats.Converter // a scheme has no use for its Overflow
	Only, Skip []string        // globs of tensor names; Skip wins
	MinSNR     *float64        // in dB; a tensor that would fall below it is kept
	Histograms bool            // count the magnitudes of the tensors that are converted
	DryRun     bool            // measure and write nothing
	Force      bool            // replace an existing output
	NoSync     bool            // do not wait for the disk
	Compress   bool            // deflate an npz file

	// These are for a directory.
	Resume bool // keep the shards that an earlier run finished
	Part   Part
}

// A Part is one of Count shares of a directory's shards. The zero Part is the whole.
type Part struct{ Index, Count int }

// A Result says what a conversion did.
type Result struct {
	Steps     []*Step    // in the order of the input; those of its shards, for a Part
	Loss      stats.Loss // of the converted tensors together
	Warnings  []warning.Warning
	Directory *Directory // nil unless the output is one
}

// Convert writes the input's tensors to o.Output, those that it can and may in the target. If it fails, or ctx ends,
// it leaves an older output as it was, and nothing else but the finished shards of a directory in their staging folder.
func Convert(ctx context.Context, in Input, o Options) (Result, error) {
	j := &job{Options: o, in: in, model: layout.Of(in), peaks: map[string]float32{}}
	j.toDirectory = j.model.IsDirectory && !namesTensorFile(o.Output)
	if !j.toDirectory && (o.Resume || o.Part != Part{}) {
		return Result{}, fmt.Errorf("%s: --resume and --part are for converting a model directory to a directory", in.Path)
	}
	if err := j.plan(); err != nil {
		return Result{}, err
	}
	j.crew = parallel.NewCrew(j.Workers, j.bufferSizes()...)
	if !j.toDirectory {
		if err := j.checkFile(); err != nil {
			return Result{}, err
		}
	}
	if err := j.keepVanishing(ctx); err != nil {
		return Result{}, err
	}
	if err := cmp.Or(j.checkConverts(), j.checkReadsBack()); err != nil {
		return Result{}, err
	}

	r, err := Result{Steps: j.steps}, error(nil)
	if j.toDirectory {
		r, err = j.convertDirectory(ctx)
	} else {
		err = j.convertFile(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	for _, s := range r.Steps {
		if s.Converted() {
			r.Loss.Add(s.Loss)
		}
	}
	r.Warnings = slices.Concat(j.warnings, j.planWarnings(), lossWarnings(r, o))
	return r, nil
}

// namesTensorFile reports whether a path has the extension of a container.
func namesTensorFile(path string) bool { return canHold(path, "data") }

// canHold reports whether the container of a path has room for tensors of the given names.
func canHold(path string, names ...string) bool {
	var tensors []tensorfile.Tensor
	for _, name := range names {
		tensors = append(tensors, floatTensor(name, f32, nil))
	}
	return tensorfile.CheckCreate(path, tensors, tensorfile.CreateOptions{}) == nil
}

type job struct {
	Options
	in          Input
	model       *layout.Model
	toDirectory bool
	host        host          // nil unless the output is GGUF or ONNX
	denseFormat narrow.Format // for values that come from scaled tensors, where the target does not say

	steps    []*Step
	markers  map[*layout.Shard][]*layout.Stored // those of no layer that still hold
	peaks    map[string]float32                 // the largest magnitude in each Matrix.Group that has been scanned
	crew     []parallel.Scratch
	warnings []warning.Warning
}

func (j *job) warn(code warning.Code, format string, args ...any) {
	if w := warning.New(code, format, args...); !slices.Contains(j.warnings, w) {
		j.warnings = append(j.warnings, w)
	}
}

func (j *job) convertFile(ctx context.Context) error {
	if j.host != nil {
		if err := j.host.screen(ctx); err != nil {
			return err
		}
	}
	if j.DryRun || j.MinSNR != nil {
		if err := j.measure(ctx, j.steps); err != nil {
			return err
		}
	}
	if err := cmp.Or(j.checkConverts(), j.checkFile(), j.checkReadsBack()); err != nil || j.DryRun {
		return err
	}
	w, steps, err := j.create(ctx)
	if err != nil {
		return err
	}
	defer w.Close()
	progress := j.Begin("converting", bytesIn(steps))
	defer progress.Finish()
	if err := j.write(ctx, w, progress, steps, j.model.Shards...); err != nil {
		return err
	}
	// A long job gives another program time to make a file of the same name.
	if err := j.checkOutputs(j.Force); err != nil {
		return err
	}
	j.warnings = append(j.warnings, warning.Each(warning.Output, w.Warnings()...)...)
	// Some containers are written whole by Commit, which only closing can cut short.
	defer context.AfterFunc(ctx, func() { w.Close() })()
	if err := w.Commit(); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// checkOutputs is CheckOutput for each file that is written.
func (j *job) checkOutputs(force bool) error {
	paths := []string{j.Output}
	if j.host != nil {
		paths = j.host.paths()
	}
	for _, path := range paths {
		if err := atomicfile.CheckOutput(path, force, slices.Concat(j.shardPaths(), j.model.ExternalPaths)...); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) fileOptions() atomicfile.Options {
	return atomicfile.Options{NoReplace: !j.Force, NoSync: j.NoSync}
}

func (j *job) shardPaths() (paths []string) {
	for _, shard := range j.model.Shards {
		paths = append(paths, shard.Path)
	}
	return paths
}

// checkFile finds what would stop the writing of a single file.
func (j *job) checkFile() error {
	if j.DryRun && j.Output == "" {
		return nil
	}
	if err := j.checkOutputs(j.Force || j.DryRun); err != nil || j.host != nil {
		return err
	}
	return cmp.Or(j.checkShadow(), j.checkContainer(j.Output, j.steps, j.model.Shards...))
}

// checkContainer says why a file of the given name could not hold what the steps write, and what would help.
func (j *job) checkContainer(path string, steps []*Step, shards ...*layout.Shard) error {
	err := tensorfile.CheckCreate(path, j.outputs(steps, shards...), tensorfile.CreateOptions{})
	switch {
	case err == nil:
	case j.Target.IsScheme() && j.Layout != Dense && len(steps) == 1 && namesTensorFile(path):
		err = fmt.Errorf("%w, or --layout dense for the values after a round trip", err)
	case len(steps) > 1 && namesTensorFile(path) && !canHold(path, "a", "b"):
		err = fmt.Errorf("%w, or pick one with --only", err)
	case j.skippingHelps(path, steps):
		err = fmt.Errorf("%w, or --skip such tensors", err)
	}
	return err
}

// skippingHelps reports whether the container refuses only some of the conversions, as safetensors does
// for an odd number of FP4 values.
func (j *job) skippingHelps(path string, steps []*Step) bool {
	var tensors []tensorfile.Tensor
	converts := false
	for _, s := range steps {
		written := j.tensorsOf(s)
		if tensorfile.CheckCreate(path, written, tensorfile.CreateOptions{}) != nil {
			written = []tensorfile.Tensor{headerOf(s.Tensor.Stored)}
		} else if s.Converted() {
			converts = true
		}
		tensors = append(tensors, written...)
	}
	return converts && tensorfile.CheckCreate(path, tensors, tensorfile.CreateOptions{}) == nil
}

var (
	f64  = narrow.FormatOf[float64]()
	f32  = narrow.FormatOf[float32]()
	f16  = narrow.FormatOf[narrow.F16]()
	bf16 = narrow.FormatOf[narrow.BF16]()
)
