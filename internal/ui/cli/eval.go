package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/numeric/describe"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

const outOfRange = narrow.Overflow | narrow.Invalid

// evalCommand reads numbers as show does.
type evalCommand struct {
	numbers  showFlags
	rounding narrow.Rounding // of the result
}

func newEval() *cobra.Command {
	c := evalCommand{numbers: showFlags{overflow: stats.Nonfinite}}
	cmd := &cobra.Command{
		Use:   "eval FUNC FORMAT ARG...",
		Short: "Compute a math function, correctly rounded",
		Long: `Compute a math built-in of OpenCL, or an activation, in FORMAT. The result is
the exact one, rounded once to nearest even. add, sub, mul, div, recip, sqrt and
fma also take --rounding.

ARG is a decimal, a hex float such as 0x1.8p3, inf or nan, and is first rounded
to FORMAT. An integer argument, such as the n of ldexp, is always decimal, and
must fit 32 bits.

Exponentials, logarithms, powers, trigonometry, special functions and
activations need a built-in FORMAT of 16 bits or fewer. The other functions also
take tf32, f32, f64 and custom formats that fit in f32.

The JSON has function, format, arguments and results. Each number has bits and
value, and an integer only value; a test gives 1 or 0. The value that OpenCL
returns comes first, then any that it stores through a pointer.

` + functionList(),
		Example: `  narrow eval exp f16 1
  narrow eval pow bf16 2 -0.5
  narrow eval div f16 1 3 --rounding up
  narrow eval frexp e4m3fn 448
  narrow eval fma f16 --bits 0x520b 0x00e9 0x2ff6 --json`,
		Args: func(cmd *cobra.Command, args []string) error {
			return arguments(2, "FUNC", "FORMAT")(cmd, args[:min(len(args), 2)])
		},
		ValidArgsFunction: completeFunction(cobra.ShellCompDirectiveNoFileComp),
		RunE:              c.run,
	}
	cmd.Flags().BoolVar(&c.numbers.bits, "bits", false, "each ARG is a code, such as 0x3c00, 0b0110 or 126")
	addParsedFlag(cmd, &c.rounding, "rounding", "round arithmetic by `MODE`: nearest-even (default),\nnearest-away, zero, up, down or odd",
		parseWord[narrow.Rounding], "nearest-even", "nearest-away", "zero", "up", "down", "odd")
	addJSONFlag(cmd)
	cmd.SetFlagErrorFunc(c.numbers.flagError)
	return cmd
}

// functionList is a paragraph of help.
func functionList() string {
	const width = 80
	lines := []string{"FUNC is a function of package nmath, in any case, or one of these:", " "}
	for _, name := range mathnames.Names() {
		if len(lines[len(lines)-1])+1+len(name) > width {
			lines = append(lines, " ")
		}
		lines[len(lines)-1] += " " + name
	}
	return strings.Join(lines, "\n")
}

// completeFunction completes FUNC and FORMAT, and leaves later arguments to the directive.
func completeFunction(later cobra.ShellCompDirective, more ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		switch len(args) {
		case 0:
			return slices.Concat(more, mathnames.Names()), cobra.ShellCompDirectiveNoFileComp
		case 1:
			return formatNames(), cobra.ShellCompDirectiveNoFileComp
		}
		return nil, later
	}
}

func functionInFormat(name, format string) (mathnames.Function, narrow.Format, error) {
	fn, err := mathnames.Lookup(name)
	if err != nil {
		if _, notFormat := narrow.ParseFormat(name); notFormat == nil {
			err = fmt.Errorf("%s is a format; FUNC comes first, and then FORMAT", name)
		}
		return fn, narrow.Format{}, err
	}
	f, err := narrow.ParseFormat(format)
	if err != nil {
		return fn, f, err
	}
	return fn, f, fn.Accepts(f)
}

func (c *evalCommand) run(cmd *cobra.Command, args []string) error {
	fn, f, err := functionInFormat(args[0], args[1])
	if err != nil {
		return err
	}
	if fn, err = fn.Rounded(c.rounding); err != nil {
		return err
	}
	texts := args[2:]
	if len(texts) != len(fn.Arguments) {
		return wrongArgumentCount(fn, f, len(texts))
	}

	evaluation := report.Evaluation{Function: fn, Format: f, Given: make([]string, len(texts))}
	var warnings []string
	for i, text := range texts {
		var value describe.Rounded
		if fn.Arguments[i].Integer {
			value.Bits, err = parseInteger(text)
		} else {
			value, err = c.numbers.read(f, text)
		}
		if err != nil {
			return fmt.Errorf("%s of %s: %w", fn.Arguments[i].Name, fn.Name, err)
		}
		evaluation.Arguments[i] = value.Bits
		if value.Flags != 0 {
			evaluation.Given[i] = text
		}
		if value.Flags&outOfRange != 0 {
			warnings = append(warnings, fmt.Sprintf("%.40s is out of range for %v, and became %v", text, f, value))
		}
	}
	evaluation.Results = fn.Eval(f, evaluation.Arguments)
	printWarnings(cmd, warning.Each(warning.Overflow, append(warnings, resultsOutOfRange(evaluation)...)...))
	return printResult(cmd, evaluation)
}

// resultsOutOfRange explains what a format without Inf makes of a result, such as 0 for log(-1) in e2m1.
// It tries the function again in a format that holds every value of such a format, and Inf and NaN too.
func resultsOutOfRange(e report.Evaluation) (warnings []string) {
	if e.Format.HasInf() {
		return nil
	}
	wide, arguments := narrow.FormatOf[narrow.BF16](), e.Arguments
	if !slices.Contains(narrow.Formats(), e.Format) {
		wide = narrow.FormatOf[float32]()
	}
	for i, o := range e.Function.Arguments {
		if !o.Integer {
			arguments[i], _ = wide.Encode(e.Format.Decode(arguments[i]), narrow.Mode{})
		}
	}
	results := e.Function.Eval(wide, arguments)
	for i, o := range e.Function.Results {
		code, flags := e.Format.Encode(wide.Decode(results[i]), narrow.Mode{})
		if !o.Integer && code == e.Results[i] && flags&outOfRange != 0 {
			warnings = append(warnings, fmt.Sprintf("the result is out of range for %v, and became %v", e.Format, describe.Code(e.Format, code)))
		}
	}
	return warnings
}

func wrongArgumentCount(fn mathnames.Function, f narrow.Format, given int) error {
	usage := fmt.Sprintf("narrow eval %s %v", fn.Name, f)
	for _, a := range fn.Arguments {
		usage += " " + strings.ToUpper(a.Name)
	}
	takes := [...]string{1: "one argument", "two arguments", "three arguments"}[len(fn.Arguments)]
	return fmt.Errorf("%s takes %s, not %d: %s", fn.Name, takes, given, usage)
}

func parseInteger(text string) (uint64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%.40s is not from %d to %d", text, math.MinInt32, math.MaxInt32)
	}
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number in decimal", text)
	}
	return uint64(n), nil
}
