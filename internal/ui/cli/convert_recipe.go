package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

// recipeFlags are the flags of convert that make up a recipe, and those that read and save one.
type recipeFlags struct {
	convert.Recipe
	names []string // of the flags that fill it in
	path  string
	saved sideFile
}

func (f *recipeFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	addParsedFlag(cmd, &f.To, "to", "the `TARGET`: a format or a scheme;\n\"narrow formats\" lists them",
		spelling(plan.ParseTarget), plan.TargetNames()...)
	flags.Var(parsedValue(f.addRule), "set", "`GLOB=TARGET` gives these tensors their own target,\nor keep; repeatable, and the first match wins")
	addForFlag(cmd, &f.For, "write what loads in each `RUNTIME` of a list")
	addParsedFlag(cmd, &f.Layout, "layout",
		"`LAYOUT` of a scheme: compressed-tensors (default),\n"+english.WordSeries(layout.Names()[1:], "or")+";\ndense has the values after a round trip",
		spelling(layout.Parse), layout.Names()...)
	addParsedFlag(cmd, &f.ScaleRule, "scale-rule",
		"`RULE` for MX: even (default), floor, ceil or search;\nfor nvfp4: search (default) or max; for int4: max\n(default) or search",
		parseWord[block.ScaleRule], "even", "floor", "ceil", "max", "search")
	addRoundingFlag(cmd, &f.Rounding)
	flags.Uint64Var(&f.Seed, "seed", 0, "`N` seeds stochastic rounding, or the model's text")
	addParsedFlag(cmd, &f.Overflow, "overflow",
		"`RULE` for a value out of range: auto (default: clamp\nand warn), saturate (clamp, Inf too), nonfinite\n"+
			"(give Inf or NaN) or error",
		spelling(parseWord[stats.Overflow]), "auto", "saturate", "nonfinite", "error")
	flags.StringArrayVar(&f.Only, "only", nil, "convert only tensors that match `GLOB`; repeatable")
	flags.StringArrayVar(&f.Skip, "skip", nil, "copy tensors that match `GLOB` unchanged; repeatable")
	addParsedFlag(cmd, &f.MinSNR, "min-snr", "copy any tensor whose SNR would fall below `DB`", parseDecibels)
	f.addStudy(cmd)
	flags.VisitAll(func(flag *pflag.Flag) { f.names = append(f.names, flag.Name) })

	flags.StringVar(&f.path, "recipe", "", "take all the above from the JSON in `FILE`")
	_ = cmd.MarkFlagFilename("recipe", "json") // fails only for a flag that does not exist
	f.saved.add(cmd, "save-recipe", "write them to a .json `FILE`, to edit and use again", "json")
}

// addStudy adds the flags that run the model.
func (f *recipeFlags) addStudy(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.Calibrate, "calibrate", false, "round against the model's own activations")
	addParsedFlag(cmd, &f.Activations, "activations", "`static` also writes scales for the inputs of nvfp4\nand fp8-tensor; dynamic never does",
		func(text string) (string, error) { return strings.ToLower(text), nil }, plan.StaticActivations, plan.DynamicActivations)
	addParsedFlag(cmd, &f.Bits, "bits", "mix targets for the least KL at `B` bits a weight", func(text string) (float64, error) {
		bits, err := strconv.ParseFloat(text, 64)
		if err != nil || !(bits > 0) {
			return 0, fmt.Errorf("%q is not a number of bits, such as 5.5", text)
		}
		return bits, nil
	})
	addParsedFlag(cmd, &f.Size, "size", "or within a `SIZE` of the whole output, such as 6GiB", func(text string) (int64, error) {
		size, err := humanize.ParseBytes(text)
		if err != nil || size == 0 || size > math.MaxInt64 || strings.Contains(text, ",") {
			return 0, fmt.Errorf("%q is not a size, such as 5.5GiB or 900MB", text)
		}
		return int64(size), nil
	})
	flags.StringVar(&f.Text, "text", "", "run the model on a text `FILE`, not on one it writes")
	flags.StringVar(&f.TokenIDs, "token-ids", "", "or on the ids in a `FILE`.npy of [sequences, length]")
	addParsedFlag(cmd, &f.Tokens, "tokens", "use `N` tokens (default: to suit the model)", parseTokens)
}

// spelling checks the text of a flag as it is given, so that an error can name the flag. A recipe keeps the text.
func spelling[T any](parse func(string) (T, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		_, err := parse(text)
		return text, err
	}
}

// addRule splits at the last =, since a pattern may have one and a target never does.
func (f *recipeFlags) addRule(text string) error {
	i := strings.LastIndexByte(text, '=')
	if i <= 0 {
		return fmt.Errorf("%q is not GLOB=TARGET, such as '*.self_attn.*=fp8-channel'", text)
	}
	f.Set = append(f.Set, convert.Rule{Match: text[:i], To: text[i+1:]})
	_, err := plan.ParseTarget(text[i+1:])
	return err
}

// read returns the recipe of the flags, or of the file.
func (f *recipeFlags) read(cmd *cobra.Command) (convert.Recipe, error) {
	if !cmd.Flags().Changed("recipe") {
		return f.Recipe, nil
	}
	if i := slices.IndexFunc(f.names, cmd.Flags().Changed); i >= 0 {
		return convert.Recipe{}, usageError(cmd, fmt.Errorf("--%s cannot go with --recipe, which holds the whole decision; put it in %s", f.names[i], f.path))
	}
	return convert.ReadRecipe(f.path)
}

// isSaved reports whether the file of --save-recipe holds r already, as it does for a later part or a resumed run.
func (f *recipeFlags) isSaved(r convert.Recipe) bool {
	var text bytes.Buffer
	if !f.saved.wanted() || report.PlainJSON(&text, r) != nil {
		return false
	}
	if info, err := os.Stat(f.saved.path); err != nil || info.Size() != int64(text.Len()) {
		return false
	}
	saved, err := os.ReadFile(f.saved.path)
	return err == nil && bytes.Equal(saved, text.Bytes())
}

func (f *recipeFlags) save(cmd *cobra.Command, r convert.Recipe) error {
	if f.isSaved(r) {
		return nil
	}
	err := f.saved.write(cmd, func(w io.Writer) error { return report.PlainJSON(w, r) })
	if errors.Is(err, fs.ErrExist) && f.isSaved(r) {
		return nil // another part was quicker
	}
	return err
}

// withUsageHint points to the help if flags do not fit together. A pattern that does not fit the model has a better hint.
func withUsageHint(cmd *cobra.Command, err error) error {
	if mistake, ok := errors.AsType[*convert.RecipeError](err); ok && mistake.Path == "" && !strings.Contains(mistake.Key, "[") &&
		!slices.Contains([]string{"only", "for", "bits", "size"}, mistake.Key) {
		return usageError(cmd, err)
	}
	return err
}
