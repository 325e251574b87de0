package runtimes

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// diffusers is judged as from_pretrained behaves with its default settings, on a CPU. It casts the weights of its own
// models to the type that it computes in, and leaves a pipeline's text encoders to transformers.
var _ = register(&Runtime{
	Name: diffusersName, Version: "0.44.0", Reads: "a diffusers pipeline, or one of its models", order: 4,
	concerns: func(s *Subject) bool {
		return s.Component != "" || config.IsDiffusers(s.Config) || config.IsDiffusers(s.Beside)
	},
	judge: judgeDiffusers,
	needs: func(r *Request) Form {
		if r.Input.Component == "" || config.IsDiffusers(r.Input.Config) {
			return Form{}
		}
		return named("transformers").needs(r)
	},
})

const diffusersName = "diffusers"

func named(name string) *Runtime {
	return all[slices.IndexFunc(all, func(r *Runtime) bool { return r.Name == name })]
}

// mayRun is false of all but diffusers for a component, which is loaded as a part of its pipeline.
func (r *Runtime) mayRun(s *Subject) bool { return s.Component == "" || r.Name == diffusersName }

func judgeDiffusers(s *Subject) (Status, string) {
	if s.IsDirectory() && !config.IsDiffusers(s.Config) {
		return judgeTextEncoder(s)
	}
	for _, t := range s.Tensors {
		switch {
		case t.Refusal != nil:
			return Unknown, fmt.Sprintf("narrow cannot decode %q", t.Name)
		case t.IsQuantized() && t.Layout == "modelopt":
			return Unknown, "its ModelOpt loader needs a state that narrow does not read"
		case t.IsQuantized() && s.Quantization != nil:
			return Fails, fmt.Sprintf("it has no loader for the %s layout, and takes only plain formats, such as e4m3fn", t.Layout)
		case t.IsQuantized() && t.Stored.Name == t.Name && slices.Equal(t.Stored.Shape, t.Shape):
			return Wrong, "it takes the codes for values, and ignores their scales"
		case t.IsQuantized():
			return Fails, "it finds packed codes where it looks for weights"
		case t.IsFloat() && t.Format().Width() < 8:
			return Fails, fmt.Sprintf("it cannot read weights in %s", t.DType())
		}
	}
	return s.findsWeights(diffusersFiles)
}

// judgeTextEncoder is for any component that transformers loads.
func judgeTextEncoder(s *Subject) (Status, string) {
	transformers := named("transformers")
	if !transformers.concerns(s) {
		return Unknown, "it has no config that narrow knows"
	}
	status, why := transformers.judge(s)
	if status == Unknown && s.Quantization == nil && !s.IsQuantized() {
		return s.findsWeights(transformersFiles) // whatever its architecture, nothing but the type of its weights can have changed
	}
	return status, why
}

// WithComponent returns the verdicts on a pipeline, given those on the components so far and those on one more.
// Each runtime's worst counts.
func (vs Verdicts) WithComponent(component *model.Model, own Verdicts) Verdicts {
	badness := func(v Verdict) int { return slices.Index([]Status{Loads, Unknown, Wrong, Fails}, v.Status) }
	vs = slices.Clone(vs)
	for _, v := range own {
		if v.Why != "" && v.Runtime == diffusersName {
			v.Why = "in " + component.Component + ", " + v.Why
		}
		switch i := slices.IndexFunc(vs, func(other Verdict) bool { return other.Runtime == v.Runtime }); {
		case i < 0:
			vs = append(vs, v)
		case badness(v) > badness(vs[i]), v.Status == vs[i].Status && vs[i].Why == "":
			vs[i] = v
		}
	}
	return vs
}
