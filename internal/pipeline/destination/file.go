package destination

import (
	"cmp"
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// A tensorFile is one file of tensors, in any container that package store can create.
type tensorFile struct {
	singleFile
	tensorPolicy
}

func (d *tensorFile) Traits() plan.Traits {
	return plan.Traits{Container: store.ContainerOf(d.Path), OnlyDecodes: true, HoldsOneTensor: holdsOneTensor(d.Path)}
}

func holdsOneTensor(path string) bool {
	f32 := narrow.FormatOf[float32]()
	two := []model.Header{model.FloatHeader("a", f32, nil), model.FloatHeader("b", f32, nil)}
	return store.CheckCreate(path, two[:1], nil) == nil && store.CheckCreate(path, two, nil) != nil
}

func (d *tensorFile) Check(p *plan.Plan) error {
	if d.Path == "" {
		return nil
	}
	err := cmp.Or(d.checkPaths(d.Path), checkShadow(d.model, d.Path), checkContainer(p, d.Path, p.All(), d.model.Shards...))
	if err != nil || p.Traits.HoldsOneTensor {
		return err
	}
	return p.CheckReadsBack()
}

func (*tensorFile) Warnings(p *plan.Plan) []warning.Warning {
	return missingConfigWarnings(p)
}

func (d *tensorFile) Create(*plan.Plan) (Output, error) {
	create := func(p *plan.Plan) (writer, []warning.Warning, error) {
		metadata, dropped := p.Metadata(d.model.Metadata(), p.All())
		o := store.CreateOptions{Metadata: metadata, Compress: d.Compress, NoReplace: !d.Force, NoSync: d.NoSync}
		w, err := store.Create(d.Path, p.FileHeaders(p.All(), d.model.Shards...), o)
		if err != nil {
			return nil, nil, err
		}
		return w, append(droppedWarnings(dropped), warning.Each(warning.Output, w.Warnings()...)...), nil
	}
	return &singleOutput{create: create, recheck: func() error { return d.checkPaths(d.Path) }}, nil
}

func droppedWarnings(keys []string) (warnings []warning.Warning) {
	for _, key := range keys {
		warnings = append(warnings, warning.New(warning.Output, "the metadata key %s no longer holds and was dropped", key))
	}
	return warnings
}

// checkContainer says why a file of the given name could not hold what some steps write, and what would help.
func checkContainer(p *plan.Plan, path string, steps []int, shards ...*model.Shard) error {
	err := store.CheckCreate(path, p.FileHeaders(steps, shards...), nil)
	switch {
	case err == nil, store.ContainerOf(path) == "":
	case len(steps) == 1 && p.Steps[steps[0]].IsQuantizing() && !p.Recipe.Layout.IsDense:
		err = fmt.Errorf("%w, or --layout dense for the values after a round trip", err)
	case len(steps) > 1 && holdsOneTensor(path):
		err = fmt.Errorf("%w, or pick one with --only", err)
	case skippingHelps(p, path, steps):
		err = fmt.Errorf("%w, or --skip such tensors", err)
	}
	return err
}

// skippingHelps reports whether the container refuses only some of the conversions, as safetensors does
// for an odd number of FP4 values.
func skippingHelps(p *plan.Plan, path string, steps []int) bool {
	var headers []model.Header
	converts := false
	for _, i := range steps {
		s := p.Steps[i]
		written := p.Headers(s)
		if store.CheckCreate(path, written, nil) != nil {
			written = []model.Header{s.Tensor.Stored.AsCopied()}
		} else if s.IsConverted() {
			converts = true
		}
		headers = append(headers, written...)
	}
	return converts && store.CheckCreate(path, headers, nil) == nil
}
