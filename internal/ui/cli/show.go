package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/numeric/describe"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

const everyFormat = "all"

type showFlags struct {
	bits     bool
	mode     narrow.Mode
	overflow stats.Overflow
}

func newShow() *cobra.Command {
	flags := showFlags{overflow: stats.Nonfinite}
	cmd := &cobra.Command{
		Use:   "show FORMAT VALUE...",
		Short: "Show the bits, neighbours and rounding error of a number",
		Long: `Show what a number becomes in a format: its bit fields, its class, every digit
of its value, its neighbours and the rounding error.

VALUE is a decimal, a hex float such as 0x1.8p3, inf or nan. It is rounded once,
from all its digits, and may be 10,000 characters long. FORMAT may be all, which
sets side by side the formats that have a code for the value. With --bits, the
code of a tf32 is the top 19 bits of its float32.

In the result, value is printed as a float32 would be, exact has every digit,
ulp is the worth of the last bit, and error is the result less the number given.

The JSON is a list, with an object for each value in each format:

  input, format, bits, value, exact, error, negative, biased_exponent
  exponent, significand, ulp   null for Inf and NaN
  class                        zero, subnormal, normal, inf or nan
  flags                        any of inexact, underflow, overflow and invalid
  below, above                 the neighbours, with bits and value, or null`,
		Example: `  narrow show f16 0.1
  narrow show all -3.14159
  narrow show e4m3fn --bits 0x7e 0x7f
  narrow show e4m3fn 500 --overflow saturate --json`,
		Args: func(cmd *cobra.Command, args []string) error {
			return arguments(2, "FORMAT", "VALUE")(cmd, args[:min(len(args), 2)])
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return append(formatNames(), everyFormat), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: flags.run,
	}
	cmd.Flags().BoolVar(&flags.bits, "bits", false, "each VALUE is a code, such as 0x3c00, 0b0110 or 126")
	addRoundingFlag(cmd, &flags.mode.Rounding)
	cmd.Flags().Uint64Var(&flags.mode.Seed, "seed", 0, "seed stochastic rounding with `N`")
	addParsedFlag(cmd, &flags.overflow, "overflow", "`RULE` for a value out of range: nonfinite (default),\nsaturate, auto or error",
		parseWord[stats.Overflow], "nonfinite", "saturate", "auto", "error")
	addJSONFlag(cmd)
	cmd.SetFlagErrorFunc(flags.flagError)
	return cmd
}

// flagError reports a mistyped negative number, such as -1,5, as a value and not as an unknown flag.
func (f *showFlags) flagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && strings.IndexAny(unknown.GetSpecifiedShortnames(), ".0123456789") == 0 {
		if _, err := f.read(narrow.FormatOf[float64](), "-"+unknown.GetSpecifiedShortnames()); err != nil {
			return err
		}
	}
	return flagError(cmd, err)
}

func (f *showFlags) run(cmd *cobra.Command, args []string) error {
	if cmd.Flags().Changed("seed") && f.mode.Rounding != narrow.Stochastic {
		return errors.New("--seed needs --rounding stochastic")
	}
	if f.bits && (cmd.Flags().Changed("rounding") || cmd.Flags().Changed("overflow")) {
		return errors.New("--bits takes codes as they are; --rounding and --overflow apply to numbers")
	}
	shown := report.Shown{SideBySide: strings.EqualFold(args[0], everyFormat), Codes: f.bits}
	formats := narrow.Formats()
	if !shown.SideBySide {
		format, err := narrow.ParseFormat(args[0])
		if err != nil {
			return fmt.Errorf("%w (%s shows every format)", err, everyFormat)
		}
		formats = []narrow.Format{format}
	}
	var warnings []string
	for i, text := range args[1:] {
		f.mode.Index = uint64(i)
		values, leftOut, err := f.inEach(formats, text)
		if err != nil {
			return err
		}
		shown.Inputs = append(shown.Inputs, report.ShownInput{Text: text, Values: values})
		if len(leftOut) > 0 {
			warnings = append(warnings, fmt.Sprintf("%.40s has no code in %s", text, strings.Join(leftOut, ", ")))
		}
	}
	printWarnings(cmd, warning.Each(warning.Overflow, warnings...))
	return printResult(cmd, shown)
}

// inEach reads text in each format that can take it, and names the others. That none can is an error.
func (f *showFlags) inEach(formats []narrow.Format, text string) (values []describe.Rounded, leftOut []string, err error) {
	for _, format := range formats {
		value, err := f.read(format, text)
		if err == nil {
			values = append(values, value)
			continue
		}
		leftOut = append(leftOut, format.String())
		if _, noCode := errors.AsType[*describe.NoCodeError](err); !noCode || len(leftOut) == len(formats) {
			return nil, nil, err
		}
	}
	return values, leftOut, nil
}

func (f *showFlags) read(format narrow.Format, text string) (describe.Rounded, error) {
	code, codeErr := describe.ParseCode(format, text)
	if f.bits {
		return describe.Rounded{Value: code}, codeErr
	}
	value, err := describe.Parse(format, text, f.mode, f.overflow)
	_, noCode := errors.AsType[*describe.NoCodeError](err)
	switch {
	case noCode && f.overflow != stats.Nonfinite && !strings.Contains(strings.ToLower(text), "nan"):
		err = fmt.Errorf("%w; --overflow nonfinite accepts it", err)
	case err != nil && codeErr == nil:
		err = fmt.Errorf("%w; for a code, add --bits", err)
	}
	return value, err
}
