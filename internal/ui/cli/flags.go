package cli

import (
	"encoding"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

// parsedValue is a flag whose text goes to a function. Its usage names the value in back quotes, and any default.
type parsedValue func(string) error

func (parse parsedValue) Set(text string) error { return parse(text) }
func (parsedValue) String() string              { return "" }
func (parsedValue) Type() string                { return "value" }

// addParsedFlag adds a flag that stores what parse makes of its text, and that completes to the given words.
func addParsedFlag[T any](cmd *cobra.Command, to *T, name, usage string, parse func(string) (T, error), words ...string) {
	cmd.Flags().Var(parsedValue(func(text string) (err error) {
		*to, err = parse(text)
		return err
	}), name, usage)
	// This fails only for a flag that does not exist or has its completion already.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// parseWord parses the name of a constant, in any case.
func parseWord[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](text string) (T, error) {
	var value T
	err := P(&value).UnmarshalText([]byte(strings.ToLower(text)))
	return value, err
}

func addRoundingFlag(cmd *cobra.Command, to *narrow.Rounding) {
	addParsedFlag(cmd, to, "rounding", "`MODE`: nearest-even (default), nearest-away,\nzero, up, down, odd or stochastic",
		parseWord[narrow.Rounding], "nearest-even", "nearest-away", "zero", "up", "down", "odd", "stochastic")
}

// addForFlag adds --for, whose lists add up.
func addForFlag(cmd *cobra.Command, to *[]string, usage string) {
	usage += ":\n" + report.Wrap(english.WordSeries(runtimes.Names(), "or"), 50, "")
	addParsedFlag(cmd, to, "for", usage, func(list string) ([]string, error) {
		names := append(*to, strings.Split(list, ",")...)
		_, err := runtimes.ParseChoice(names)
		return names, err
	}, runtimes.Names()...)
}

func formatNames() []string {
	var names []string
	for _, f := range narrow.Formats() {
		names = append(names, f.String())
	}
	return names
}

// parseShape reads 512x128 or 512,128, with or without the brackets that Python prints, and "scalar".
func parseShape(text string) ([]int64, error) {
	shape := []int64{}
	if text == "scalar" || text == "()" || text == "[]" {
		return shape, nil
	}
	list := strings.TrimSuffix(strings.Trim(text, "()[] "), ",")
	for field := range strings.SplitSeq(strings.NewReplacer("x", ",", "X", ",").Replace(list), ",") {
		n, err := strconv.ParseInt(strings.TrimSpace(field), 10, 64)
		if err != nil || n < 0 {
			return nil, fmt.Errorf("%q is not a list of sizes, such as 512x128", text)
		}
		shape = append(shape, n)
	}
	return shape, nil
}

// inputFlags are the flags of every command that reads a tensor file.
type inputFlags struct {
	options store.OpenOptions
	workers uint
}

func (f *inputFlags) add(cmd *cobra.Command) {
	addParsedFlag(cmd, &f.options.Format, "from", "the `FORMAT` of a raw file or an untyped .npy",
		narrow.ParseFormat, formatNames()...)
	addParsedFlag(cmd, &f.options.Shape, "shape", "the `SHAPE` of a raw file, such as 512x128", parseShape)
	f.addJobs(cmd)
}

func (f *inputFlags) addJobs(cmd *cobra.Command) {
	cmd.Flags().UintVarP(&f.workers, "jobs", "j", 0, "use up to `N` threads (default: one a core)")
}

// open opens a tensor file or a model directory, and prints its warnings.
func (f *inputFlags) open(cmd *cobra.Command, path string) (*model.Model, error) {
	m, err := openModel(cmd, path, f.options)
	if err != nil {
		return nil, withFromHint(err)
	}
	printWarnings(cmd, warning.Each(warning.Input, m.Warnings...))
	return m, nil
}

func withFromHint(err error) error {
	if errors.Is(err, store.ErrNeedsFormat) {
		return fmt.Errorf("%w; name it with --from", err)
	}
	return err
}

func (f *inputFlags) runner(cmd *cobra.Command) parallel.Runner {
	return parallel.Runner{Workers: int(f.workers), Progress: report.ProgressOn(cmd.ErrOrStderr())}
}
