// Package audit finds what is wrong with a checkpoint, whoever wrote it.
//
// It reads the headers for faults of the index, the config and the names; then the scales; then every value,
// in fixed memory. A fault never ends an audit: what can still be read is read.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

// The kinds of finding that only the values show.
const (
	NaN        model.Kind = "nan"
	Inf        model.Kind = "inf"
	FusedScale model.Kind = "fused-scale"
	Range      model.Kind = "range"
	Runtime    model.Kind = "runtime"
)

// kinds orders the findings so that a cause comes before its effects.
var kinds = []model.Kind{model.BadIndex, model.BadConfig, model.MissingScale, model.BadScale, FusedScale, NaN, Inf, Range, Runtime, model.Unchecked}

// A Finding is one thing that is wrong, or that could not be checked.
type Finding struct {
	Tensor  string     `json:"tensor"` // "" if it concerns the whole model
	Kind    model.Kind `json:"kind"`
	Message string     `json:"message"`
	Count   int64      `json:"count,omitempty"` // of the values or scales that are wrong
}

// Options says what to audit besides the usual.
type Options struct {
	parallel.Runner
	Fits narrow.Format   // unless it is zero, a format whose range must hold every finite value
	For  runtimes.Choice // the runtimes that must load it
}

// A Result is the outcome of an audit.
type Result struct {
	Findings          []Finding // by kind, then in the order of the tensors
	Tensors, Elements int64
	Verdicts          runtimes.Verdicts // none for a damaged model
	// Undecoded are the tensors in a layout that is not known. Each is an Unchecked finding too,
	// since only its stored parts were searched for NaN and Inf.
	Undecoded []*model.Fault
}

type auditor struct {
	Result
	Options
	model *model.Model
}

// Model audits a file or a directory, which may be the Model of a [model.Damage].
// An error means that the audit could not be done.
func Model(ctx context.Context, m *model.Model, o Options) (*Result, error) {
	a := &auditor{model: m, Options: o}
	check := a.checkModel
	if m.Container == model.Pipeline {
		check = a.checkComponents
	}
	if err := check(ctx); err != nil {
		return nil, err
	}
	slices.SortStableFunc(a.Findings, func(x, y Finding) int {
		return cmp.Compare(slices.Index(kinds, x.Kind), slices.Index(kinds, y.Kind))
	})
	for _, t := range m.Tensors {
		a.Tensors++
		a.Elements += t.Len()
	}
	return &a.Result, nil
}

func (a *auditor) checkModel(ctx context.Context) error {
	m := a.model
	for _, fault := range slices.Concat(m.Faults, m.Refusals(), layout.Audit(m)) {
		kind := fault.Kind
		if kind == model.UnknownLayout {
			kind, a.Undecoded = model.Unchecked, append(a.Undecoded, fault)
		}
		a.note(kind, fault.Tensor, "%s", fault.Message)
	}
	if len(a.Undecoded) > 0 && a.checksRange() {
		return fmt.Errorf("%w; --fits needs its values", a.Undecoded[0])
	}
	a.checkIndexedSize()
	subjects, err := a.checkScales(ctx)
	if err != nil {
		return err
	}
	a.checkGroups(subjects)
	if err := a.checkValues(ctx, subjects); err != nil {
		return err
	}
	a.noteUnchecked(subjects)
	a.askRuntimes()
	return nil
}

// isSound reports whether no damage has been found so far.
func (a *auditor) isSound() bool {
	return !slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Kind != Range && f.Kind != model.Unchecked })
}

// askRuntimes makes no finding without --for, since a sound checkpoint need not load everywhere.
func (a *auditor) askRuntimes() {
	// What a runtime makes of a damaged model cannot be told from its headers.
	if !a.isSound() {
		return
	}
	if a.Verdicts = runtimes.Judge(runtimes.NewSubject(a.model, a.For)); len(a.For.Runtimes) == 0 {
		return
	}
	for _, v := range a.Verdicts.Objections(a.For) {
		a.note(Runtime, "", "%v", v)
	}
	for _, v := range a.Verdicts.With(runtimes.Unknown) {
		if slices.Contains(a.For.Names(), v.Runtime) {
			a.note(model.Unchecked, "", "%v", v)
		}
	}
}

func (a *auditor) checksRange() bool { return a.Fits != narrow.Format{} }

func (a *auditor) note(kind model.Kind, tensor, format string, args ...any) {
	a.Findings = append(a.Findings, Finding{Tensor: tensor, Kind: kind, Message: fmt.Sprintf(format, args...)})
}

func (a *auditor) checkIndexedSize() {
	m := a.model
	if m.IndexedSize == nil || slices.ContainsFunc(m.Faults, func(f *model.Fault) bool { return f.Kind == model.BadIndex }) {
		return
	}
	var data, files int64
	for s := range m.AllStored {
		data += s.Bytes
	}
	for _, shard := range m.Shards {
		files += shard.Size
	}
	// Some writers count the headers too.
	if *m.IndexedSize != data && *m.IndexedSize != files {
		a.note(model.BadIndex, "", "%s gives total_size as %d, but the tensors have %d bytes", quote(m.IndexName), *m.IndexedSize, data)
	}
}

func quote(text string) string { return container.Quote(text) }
