package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/inspect/compare"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/ui/htmlreport"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

type compareCommand struct {
	input   inputFlags
	want    store.OpenOptions // where WANT differs from GOT
	options compare.Options
	inputs  compareInputs
	page    pageFlag
	verbose bool
}

func newCompare() *cobra.Command {
	var c compareCommand
	cmd := &cobra.Command{
		Use:   "compare GOT WANT",
		Short: "Compare the values of two files or model directories",
		Long: `Compare the values of GOT with those of WANT, tensor by tensor, whatever their
containers, formats and schemes. Exit with status 1 if they differ, and with 2
if there is no value to compare.

Tensors are paired by name, and one that is missing, extra or of another shape
is a difference. Two files of one tensor each are paired whatever the names, and
so is a .npy or raw file with the one tensor that --only leaves of the other.
A raw file with no --shape takes its partner's. A quantized tensor is decoded to
f32, so --ulp counts steps of f32. A stack of experts is paired with the tensors
that quantizing split it into. Activation scales are left out if only one side
has any.

By default values must be equal: any NaN equals any NaN, and +0 differs from -0.
A finite value also passes if it is within --ulp, or if
|got - want| <= atol + rtol * |want|. With --min-snr as well, both must hold.
Integers are always compared exactly, and complex numbers part by part. A NaN or
Inf that only one side has fails under any tolerance, and is reported first.

--inputs shows what each mismatch was computed from. It says if GOT is another
rounding of the inputs, a flush, a double rounding, or a GPU's product of them.
Without #TENSOR it takes the tensor of the same name as the compared one, or the
inputs that narrow vectors wrote. Raw factors of a product need its --shape.

The JSON has equal (every tensor passes), identical (with no tolerance needed),
nan_inf (got_only, want_only and both, each with counts of nan and inf),
left_out (counts for only and activation_scales), and tensors, each with:

  name, equal, elements, nan_inf
  problem, message   if it could not be compared: missing, extra, shape or
                     dtype; every element is then a mismatch
  mismatches         elements outside the tolerance; --min-snr may allow some
  non_finite         the mismatches that have a NaN or an Inf
  max_ulp, max_abs_error, max_rel_error
                     the largest finite errors, less those that --allow passed
  worst              the index of each of those: ulp, abs and rel
  snr_db             10 log10(Σ want² / Σ (got - want)²), over finite pairs
  allowed            counts of signed_zero, flush and nan_bits
  first              up to five mismatches: index (flat, in C order), got, want,
                     got_bits, want_bits, and inputs, each with name, index,
                     length, and its first values and bits
  causes             what --inputs found: text, and whole if it gives all of GOT`,
		Example: `  # Is every FP8 weight the nearest to the original?
  narrow convert examples/silero-vad.safetensors fp8.safetensors --to e4m3fn
  narrow compare fp8.safetensors examples/silero-vad.safetensors --ulp 0.5

  # Does every matrix keep 25 dB?
  narrow compare fp8.safetensors examples/silero-vad.safetensors \
      --only '*weight*' --min-snr 25`,
		Args: arguments(2, "GOT", "WANT"),
		RunE: c.run,
	}
	t, flags := &c.options.Tolerance, cmd.Flags()
	flags.SortFlags = false
	addParsedFlag(cmd, &t.Steps, "ulp", "allow `N` steps of GOT's format; 0.5 is a nearest\nvalue", parseBound)
	addParsedFlag(cmd, &t.Abs, "atol", "allow an absolute error of `X`", parseBound)
	addParsedFlag(cmd, &t.Rel, "rtol", "allow an error of `X` times the wanted magnitude", parseBound)
	addParsedFlag(cmd, &c.options.MinSNR, "min-snr", "allow any finite errors that leave an SNR of `DB`", parseDecibels)
	addParsedFlag(cmd, new(struct{}), "allow", "allow a `LIST` of: signed-zero, flush (a zero in\nplace of a subnormal)",
		c.allow, "signed-zero", "flush")
	flags.BoolVar(&t.NaNBits, "nan-bits", false, "demand that NaNs have the same bits")
	flags.StringArrayVar(&c.options.Only, "only", nil, "compare only tensors that match `GLOB`; repeatable")
	flags.BoolVar(&c.input.options.Stored, "stored", false, "compare elements and scales apart, undecoded")
	c.inputs.add(cmd)
	c.input.add(cmd)
	addParsedFlag(cmd, &c.want.Format, "want-from", "the `FORMAT` of WANT, in place of --from", narrow.ParseFormat, formatNames()...)
	addParsedFlag(cmd, &c.want.Shape, "want-shape", "the `SHAPE` of WANT, in place of --shape", parseShape)
	c.page.add(cmd)
	addJSONFlag(cmd)
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "list every tensor, and the first mismatches of each")
	return cmd
}

func parseBound(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || x < 0 || math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, errors.New("a tolerance is a finite number, zero or more")
	}
	return x, nil
}

func (c *compareCommand) allow(list string) (none struct{}, err error) {
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		switch strings.TrimSpace(word) {
		case "signed-zero":
			c.options.Tolerance.SignedZero = true
		case "flush":
			c.options.Tolerance.Flush = true
		default:
			return none, fmt.Errorf("unknown allowance %q; want signed-zero or flush", word)
		}
	}
	return none, nil
}

func (c *compareCommand) run(cmd *cobra.Command, args []string) error {
	got, want := operand{path: args[0], options: c.input.options}, operand{path: args[1], options: c.input.options}
	defer got.close()
	defer want.close()
	if err := c.open(cmd, &got, &want); err != nil {
		return err
	}
	defer c.inputs.close()
	inputs, err := c.inputs.open(cmd, compare.Sole(want.Model, c.options.Only))
	if err != nil {
		return err
	}
	if err := c.page.check(cmd, "", append(c.inputs.paths(), args...)...); err != nil {
		return err
	}
	c.options.Runner, c.options.Profile, c.options.Inputs = c.input.runner(cmd), c.page.wanted(), inputs
	c.options.Bounded = slices.ContainsFunc([]string{"ulp", "atol", "rtol"}, cmd.Flags().Changed)
	result, err := compare.Files(cmd.Context(), got.Model, want.Model, c.options)
	if err = cmp.Or(got.Unchanged(), want.Unchanged(), err); err != nil {
		return err
	}
	comparison := report.Comparison{Result: result, Verbose: c.verbose}
	if err := c.page.write(cmd, func() htmlreport.Page { return c.newPage(got.Model, want.Model, comparison) }); err != nil {
		return err
	}
	if err := printComparison(cmd, comparison); err != nil {
		return err
	}
	if !result.AllEqual {
		return errCheckFailed
	}
	return nil
}

// printComparison is printResult for a text that may be too long to hold.
func printComparison(cmd *cobra.Command, c report.Comparison) error {
	asJSON, err := cmd.Flags().GetBool("json")
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if asJSON {
		return report.JSON(out, c.Document(), *warningsOf(cmd))
	}
	return c.WriteText(out, report.StyleOf(out))
}

// open opens both files. The flags --from and --shape are for whichever cannot speak for itself.
func (c *compareCommand) open(cmd *cobra.Command, got, want *operand) error {
	forWant := cmd.Flags().Changed("want-from") || cmd.Flags().Changed("want-shape")
	if cmd.Flags().Changed("want-from") {
		want.options.Format = c.want.Format
	}
	if cmd.Flags().Changed("want-shape") {
		want.options.Shape = c.want.Shape
	}
	if err := got.open(cmd); err != nil {
		return err
	}
	if err := want.open(cmd); err != nil {
		return err
	}
	if want.disagreement != nil && (forWant || got.disagreement != nil) {
		return want.disagreement
	}
	if err := got.borrowShape(cmd, want.Model, c.options.Only); err != nil {
		return err
	}
	return want.borrowShape(cmd, got.Model, c.options.Only)
}

// An operand is one of the two files.
type operand struct {
	*model.Model
	path         string
	options      store.OpenOptions
	disagreement error // why the file was opened without the options
}

func (o *operand) open(cmd *cobra.Command) (err error) {
	o.Model, err = (&inputFlags{options: o.options}).open(cmd, o.path)
	if err == nil {
		return nil
	}
	var plainErr error
	plain := inputFlags{options: store.OpenOptions{Stored: o.options.Stored}}
	if o.Model, plainErr = plain.open(cmd, o.path); plainErr != nil {
		return err
	}
	o.disagreement = err
	return nil
}

// borrowShape gives a raw file of no stated shape that of the tensor it will be compared with, if it fits.
func (o *operand) borrowShape(cmd *cobra.Command, other *model.Model, only []string) error {
	if o.Container != "raw" || o.options.Shape != nil {
		return nil
	}
	partner, own := compare.Sole(other, only), o.Tensors[0].Header()
	if partner == nil || model.FloatHeader(own.Name, own.Format, partner.Shape).Size() != own.Size() {
		return nil
	}
	o.close()
	o.options.Shape = append([]int64{}, partner.Shape...) // not nil, even for a scalar
	return o.open(cmd)
}

func (o *operand) close() {
	if o.Model != nil {
		_ = o.Close() // it was only read
	}
}
