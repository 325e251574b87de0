package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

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
		"`RULE` for MX: even (default), floor, ceil or search;\nfor nvfp4: max (default) or search",
		parseWord[block.ScaleRule], "even", "floor", "ceil", "max", "search")
	addRoundingFlag(cmd, &f.Rounding)
	flags.Uint64Var(&f.Seed, "seed", 0, "seed stochastic rounding with `N`")
	addParsedFlag(cmd, &f.Overflow, "overflow",
		"`RULE` for a value out of range: auto (default: clamp\nand warn), saturate (clamp, Inf too), nonfinite\n"+
			"(give Inf or NaN) or error",
		spelling(parseWord[stats.Overflow]), "auto", "saturate", "nonfinite", "error")
	flags.StringArrayVar(&f.Only, "only", nil, "convert only tensors that match `GLOB`; repeatable")
	flags.StringArrayVar(&f.Skip, "skip", nil, "copy tensors that match `GLOB` unchanged; repeatable")
	addParsedFlag(cmd, &f.MinSNR, "min-snr", "copy any tensor whose SNR would fall below `DB`", parseDecibels)
	flags.VisitAll(func(flag *pflag.Flag) { f.names = append(f.names, flag.Name) })

	flags.StringVar(&f.path, "recipe", "", "take all the above from the JSON in `FILE`")
	_ = cmd.MarkFlagFilename("recipe", "json") // fails only for a flag that does not exist
	f.saved.add(cmd, "save-recipe", "write them to a .json `FILE`, to edit and use again", "json")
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
	if mistake, ok := errors.AsType[*convert.RecipeError](err); ok && mistake.Path == "" && !strings.Contains(mistake.Key, "[") && mistake.Key != "only" && mistake.Key != "for" {
		return usageError(cmd, err)
	}
	return err
}
