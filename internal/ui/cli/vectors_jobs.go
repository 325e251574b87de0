package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/inspect/vectors"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// An operation is a FUNC of narrow vectors that is no math function.
type operation struct {
	name  string
	flags []string // those of operationFlags that it takes
}

var (
	operationFlags = []string{"to", "rounding", "overflow", "count", "shape", "accumulate", "promote", "epsilon"}
	operations     = []operation{
		{"convert", []string{"to", "rounding", "overflow", "count"}},
		{"quantize", []string{"to", "shape"}},
		{"dot", []string{"to", "shape", "accumulate", "promote"}},
		{"matmul", []string{"to", "shape", "accumulate", "promote"}},
		{"softmax", []string{"to", "shape"}},
		{"rmsnorm", []string{"to", "shape", "epsilon"}},
	}
)

// operationsWith returns the names of the operations that take a flag, or for "" of all.
func operationsWith(flag string) (names []string) {
	for _, o := range operations {
		if flag == "" || slices.Contains(o.flags, flag) {
			names = append(names, o.name)
		}
	}
	return names
}

// checkFlags refuses a flag that would have no effect.
func (o operation) checkFlags(cmd *cobra.Command) error {
	for _, flag := range operationFlags {
		if cmd.Flags().Changed(flag) && !slices.Contains(o.flags, flag) {
			others := map[string]string{"rounding": " and arithmetic", "count": " and math functions"}[flag]
			return fmt.Errorf("--%s is for %s%s; %s does not take it", flag, strings.Join(operationsWith(flag), ", "), others, o.name)
		}
	}
	return nil
}

func (c *vectorsCommand) job(cmd *cobra.Command, function, format string) (vectors.Job, error) {
	name := strings.ReplaceAll(strings.ToLower(function), "rms_norm", "rmsnorm")
	i := slices.IndexFunc(operations, func(o operation) bool { return o.name == name })
	if i < 0 {
		return c.evaluation(cmd, function, format)
	}
	from, err := narrow.ParseFormat(format)
	if err = cmp.Or(operations[i].checkFlags(cmd), err); err != nil {
		return nil, err
	}
	if example := map[string]string{"convert": "bf16 or --to e4m3fn", "quantize": "nvfp4"}[name]; example != "" && c.to == "" {
		return nil, usageError(cmd, errors.New("missing --to TARGET, such as --to "+example))
	}
	seed := c.conversion.Mode.Seed
	if name == "quantize" {
		target, err := plan.ParseTarget(c.to)
		return vectors.Quantization{From: from, To: target, Shape: c.shape, Seed: seed}, err
	}
	to, err := c.resultFormat()
	switch name {
	case "dot", "matmul":
		to = cmp.Or(to, narrow.FormatOf[float32]())
		return vectors.Product{Dot: name == "dot", Format: from, To: to, Shape: c.shape, Options: c.product, Seed: seed}, err
	case "softmax", "rmsnorm":
		return vectors.Normalization{RMS: name == "rmsnorm", Format: from, To: cmp.Or(to, from), Shape: c.shape, Epsilon: c.epsilon, Seed: seed}, err
	}
	c.conversion.From, c.conversion.To = from, to
	return c.conversion, err
}

// resultFormat returns that of --to, or the zero Format.
func (c *vectorsCommand) resultFormat() (narrow.Format, error) {
	if c.to == "" {
		return narrow.Format{}, nil
	}
	to, err := narrow.ParseFormat(c.to)
	if target, _ := plan.ParseTarget(c.to); err != nil && target.IsScheme() {
		err = fmt.Errorf("%v is a scheme; its vectors come from narrow vectors quantize", target)
	}
	return to, err
}

func (c *vectorsCommand) evaluation(cmd *cobra.Command, function, format string) (vectors.Job, error) {
	fn, f, err := functionInFormat(function, format)
	if _, unknown := errors.AsType[mathnames.UnknownError](err); unknown {
		err = fmt.Errorf("%w, and %s", err, strings.Join(operationsWith(""), ", "))
	}
	if err != nil {
		return nil, err
	}
	taken := operation{fn.Name, []string{"count"}}
	if slices.Contains(mathnames.Arithmetic(), fn.Name) {
		taken.flags = append(taken.flags, "rounding")
	}
	if err := taken.checkFlags(cmd); err != nil {
		return nil, err
	}
	fn, err = fn.Rounded(c.conversion.Mode.Rounding)
	return vectors.Evaluation{Function: fn, Format: f, Count: c.conversion.Count, Seed: c.conversion.Mode.Seed}, err
}
