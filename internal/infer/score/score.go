// Package score runs a model beside its original, and says how far apart their predictions are.
package score

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"runtime"

	"github.com/narrowfloat/narrow/internal/base/memory"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/model"
)

// Options say what text to score on, and how to run.
type Options struct {
	parallel.Runner
	Source
}

// A Reference is an original that has read the text. Any number of models can then be scored against it, in turn.
type Reference struct {
	Options
	engine   *forward.Engine
	original forward.Output
}

// NewReference makes every refusal, for the original and for the models that will be scored, and then runs the original.
func NewReference(ctx context.Context, original *model.Model, o Options, models ...*forward.Network) (*Reference, error) {
	n, err := forward.Open(original)
	if err != nil {
		return nil, err
	}
	forward.ShareVocabulary(append(models[:len(models):len(models)], n)...)
	for _, other := range models {
		if err := checkMatch(other, n); err != nil {
			return nil, err
		}
	}
	text, writing, err := o.Read(n, models...)
	if err == nil {
		err = fitMemory(n, forward.Threads(o.Workers), text, writing, memory.Limit())
	}
	if err == nil && writing != nil {
		text, err = Write(ctx, o.Runner, n, *writing)
	}
	if err != nil {
		return nil, err
	}
	return NewReferenceOn(ctx, n, o, text)
}

// NewReferenceOn runs the original on a text that is at hand.
func NewReferenceOn(ctx context.Context, n *forward.Network, o Options, text forward.Text) (*Reference, error) {
	r := &Reference{Options: o, engine: forward.NewEngine(ctx, o.Workers)}
	defer r.show("running the original", int64(len(text.IDs))*n.Work(0, n.Parts()-1))()
	r.original = forward.Output{Network: n, Stream: r.engine.Run(n, text)}
	return r, cmp.Or(n.Model.Unchanged(), r.engine.Err())
}

// Write has a network write a text.
func Write(ctx context.Context, runner parallel.Runner, n *forward.Network, w forward.Writing) (forward.Text, error) {
	defer runtime.GC() // what follows can then use the memory of the weights
	r := &Reference{Options: Options{Runner: runner}, engine: forward.NewEngine(ctx, runner.Workers)}
	defer r.show("writing a text", int64(w.Sequences)*int64(w.Length-1)*n.Work(0, n.Parts()))()
	text := r.engine.Write(n, w)
	return text, cmp.Or(n.Model.Unchanged(), r.engine.Err())
}

// show starts a progress bar, and returns the function that ends it.
func (r *Reference) show(activity string, work int64) func() {
	bar := r.BeginSteps(activity, work)
	r.engine.Report(bar)
	return bar.Finish
}

func checkMatch(n, original *forward.Network) error {
	differs := func(what string, a, b any) error {
		return fmt.Errorf("%s is not a form of %s: its %s is %v, and not %v", n.Model.Path, original.Model.Path, what, a, b)
	}
	if !n.IsLike(original) {
		return differs("architecture", n.Type, original.Type)
	}
	for field, size := range reflect.ValueOf(n.Sizes).Fields() {
		if want := reflect.ValueOf(original.Sizes).FieldByIndex(field.Index); !size.Equal(want) {
			return differs(field.Tag.Get("says"), size, want)
		}
	}
	return nil
}

// Score runs a model, which must be one that NewReference was given. The name is for the progress bar.
func (r *Reference) Score(n *forward.Network, name string) (*Result, error) {
	text, last := r.original.Text, n.Parts()-1
	defer r.show("running "+name, int64(len(text.IDs))*(n.Work(0, n.Parts())+n.Work(last, n.Parts())))()
	positions, err := r.compare(forward.Output{Network: n, Stream: r.engine.Run(n, text)}, r.original)
	if err = cmp.Or(n.Model.Unchanged(), r.original.Model.Unchanged(), err); err != nil {
		return nil, err
	}
	result := summarize(positions, text.Length)
	result.Source, result.Activations = r.Source, n.Rounds
	return result, nil
}
