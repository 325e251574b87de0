package plan

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// A Study is the part of a recipe that takes running the model. Package convert documents its fields.
type Study struct {
	Calibrate         bool
	TextPath, IDsPath string
	Tokens            int
	Activations       string
	Bits              float64
	Size              int64
	// TextDigest is not the user's to give. It stands for what the file of the text holds.
	TextDigest string
}

// The values of Activations, besides "", which leaves the choice to the runtimes.
const (
	StaticActivations  = "static"
	DynamicActivations = "dynamic"
)

// The limits of Tokens.
const (
	FewestTokens = 64
	MostTokens   = 1 << 24
)

// HasBudget reports whether the targets are yet to be chosen, to fit a size.
func (s Study) HasBudget() bool { return s.Bits != 0 || s.Size != 0 }

// RunsModel reports whether the recipe takes a forward pass.
func (s Study) RunsModel() bool { return s.Calibrate || s.HasBudget() }

func (r *Recipe) validateStudy(targets []Target) (key string, err error) {
	const needs = "needs --calibrate, --bits or --size"
	switch {
	case r.Activations != "" && r.Activations != StaticActivations && r.Activations != DynamicActivations:
		return "activations", fmt.Errorf("unknown activations %.40q; want %s or %s", r.Activations, StaticActivations, DynamicActivations)
	case r.Activations == StaticActivations && !r.Calibrate:
		return "activations", errors.New("--activations static needs --calibrate, which measures them")
	case r.TextPath != "" && !r.RunsModel():
		return "text", errors.New("--text " + needs)
	case r.IDsPath != "" && !r.RunsModel():
		return "token_ids", errors.New("--token-ids " + needs)
	case r.Tokens != 0 && !r.RunsModel():
		return "tokens", errors.New("--tokens " + needs)
	case !r.RunsModel():
		return "", nil
	case r.TextPath != "" && r.IDsPath != "":
		return "token_ids", errors.New("give --text or --token-ids, not both")
	case r.Seed != 0 && r.TextPath+r.IDsPath != "":
		return "seed", errors.New("--seed picks the text that the model writes, so it cannot go with --text or --token-ids")
	case r.Tokens != 0 && (r.Tokens < FewestTokens || r.Tokens > MostTokens):
		return "tokens", fmt.Errorf("--tokens must be from %d to %d", FewestTokens, MostTokens)
	case r.Bits != 0 && r.Size != 0:
		return "size", errors.New("give --bits or --size, not both")
	case r.Bits != 0 && !(r.Bits > 0 && r.Bits < 16):
		return "bits", fmt.Errorf("--bits is %g; want a number between 0 and 16, such as 5.5", r.Bits)
	case r.Size < 0:
		return "size", fmt.Errorf("--size is %d; want a number of bytes", r.Size)
	case r.Rounding != narrow.ToNearestEven:
		return "rounding", errors.New("--rounding cannot go with --calibrate, --bits or --size, which round for the least KL")
	case r.HasBound():
		return "min_snr", errors.New("--min-snr cannot go with --calibrate, --bits or --size, which go by KL and not by SNR")
	case r.HasBudget() && r.To.IsFormat():
		return "to", fmt.Errorf("under --bits or --size, --to is the narrowest scheme to use, and %v is a plain format", r.To)
	case !r.HasBudget() && len(targets) > 0 && !slices.ContainsFunc(targets, Target.IsScheme):
		return "calibrate", fmt.Errorf("--calibrate is for a scheme, such as nvfp4, and %v is a plain format", targets[0])
	}
	return "", nil
}

// HasInputScales reports whether the schemes that can have a stored scale for their layer's input get one.
func (r *Recipe) HasInputScales() bool {
	return r.Activations == StaticActivations || r.Activations == "" && r.Form.InputScales
}

// checkInputScales refuses static activations where no layer would get them.
func (p *Plan) checkInputScales() error {
	if p.Recipe.Activations != StaticActivations || slices.ContainsFunc(p.Steps, func(s Step) bool { return s.IsQuantizing() && p.Weight(s, 0).HasInputScale }) {
		return nil
	}
	return &RecipeError{"activations", fmt.Errorf("--activations static is for nvfp4 and fp8-tensor, in the %v or %v layout", layout.CompressedTensors, layout.ModelOpt)}
}

func (s Study) printStudy(w io.Writer) {
	if s.Calibrate {
		fmt.Fprint(w, ", calibrated")
	}
	if s.HasBudget() {
		fmt.Fprintf(w, ", %g bits, %d bytes", s.Bits, s.Size)
	}
	if s.RunsModel() {
		fmt.Fprintf(w, ", %d tokens, text %q", s.Tokens, s.TextDigest)
	}
}
