package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/inspect/product"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/ui/report"
	"github.com/narrowfloat/narrow/tensorfile"
)

type matmulCommand struct {
	job    product.Job
	input  inputFlags
	bShape []int64
	addend string
	force  bool
	files  []*tensorRef
}

func newMatmul() *cobra.Command {
	c := matmulCommand{job: product.Job{To: narrow.FormatOf[float32]()}}
	cmd := &cobra.Command{
		Use:   "matmul A[#TENSOR] B[#TENSOR] OUT",
		Short: "Multiply matrices in f32, exactly, or as a GPU's tensor cores do",
		Long: `Write A·Bᵀ + C to OUT, as the tensor "d". A is [..., M, K] and B is [..., N, K],
in any format or scheme; a vector is one row. The leading dimensions broadcast
as in NumPy, and so does C. A raw C is taken to be like OUT, or one row of it.
Everything must fit in memory.

--accumulate says how the products are summed:

  f32     in float32, fused and in order of k, and then converted to --to
  exact   with no error, and then rounded once to --to; a zero is +0
  a GPU   as its tensor cores were measured to, with --to as the accumulator;
          what was not measured is refused, and a NaN's payload is not the GPU's

To get the bits of a kernel on a GPU, follow what the kernel does:

  - An f32 input is cut to tf32, as the hardware reads it. If the kernel rounds
    it first, convert it --to tf32.
  - If it sums in f32 and stores less, write f32 and convert that.
  - If it restarts the tensor core every N products and adds those sums in f32,
    as FP8 kernels often do with 128, give --promote N.
  - Scaled FP8 is promoted wherever a scale changes, as
    total = fma(sum, scaleA * scaleB, total). That is software's choice, so a
    kernel that scales in another order differs in the last bits.
  - If it splits K, or takes it in another order, chain the parts with --add.

The JSON has output, accumulate and tensor.`,
		Example: `  # What an H100 makes of two FP8 matrices.
  narrow vectors matmul e4m3fn v.safetensors
  narrow matmul v.safetensors#a v.safetensors#b d.npy --accumulate h100`,
		Args: arguments(3, "A", "B", "OUT"),
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.addend, "add", "", "start the sums from `C`[#TENSOR]")
	addParsedFlag(cmd, &c.job.To, "to", "the `FORMAT` of OUT (default f32)", narrow.ParseFormat, formatNames()...)
	addSumFlags(cmd, &c.job.Options)
	c.input.add(cmd)
	addParsedFlag(cmd, &c.bShape, "b-shape", "the `SHAPE` of B, in place of --shape", parseShape)
	flags.BoolVar(&c.force, "force", false, "replace OUT if it exists")
	addJSONFlag(cmd)
	return cmd
}

func (c *matmulCommand) run(cmd *cobra.Command, args []string) error {
	defer func() {
		for _, file := range c.files {
			file.close()
		}
	}()
	shape, err := c.openInputs(cmd, args[0], args[1])
	if err != nil {
		return err
	}
	var sources []string
	for _, file := range c.files {
		sources = append(append(sources, file.path), file.ExternalPaths...)
		for _, shard := range file.Shards {
			sources = append(sources, shard.Path)
		}
	}
	if err := atomicfile.CheckOutput(args[2], c.force, sources...); err != nil {
		return err
	}
	result := report.Product{Job: c.job, Output: args[2], Tensor: tensorfile.Tensor(model.FloatHeader("d", c.job.To, shape))}
	if err := c.write(cmd, result.Output, result.Tensor); err != nil {
		return err
	}
	return printResult(cmd, result)
}

// openInputs completes the job, and returns the shape of its result.
func (c *matmulCommand) openInputs(cmd *cobra.Command, a, b string) (shape []int64, err error) {
	c.job.Options.Threads = int(c.input.workers)
	forB := c.input.options
	if c.bShape != nil {
		forB.Shape = c.bShape
	}
	if c.job.A, err = c.open(cmd, a, c.input.options); err != nil {
		return nil, err
	}
	if c.job.B, err = c.open(cmd, b, forB); err != nil {
		return nil, err
	}
	if first, second := c.files[0].disagreement, c.files[1].disagreement; second != nil && (first != nil || c.bShape != nil) {
		return nil, second // the flags describe neither file
	}
	if c.files[0].Container == "raw" && c.files[1].Container == "raw" && c.input.options.Shape == nil && forB.Shape == nil &&
		c.job.A.Len() != c.job.B.Len() {
		return nil, errors.New("raw files do not say their shapes; give --shape MxK for A, and --b-shape NxK for B")
	}
	if shape, err = c.job.Shape(); err != nil || !cmd.Flags().Changed("add") {
		return shape, err
	}
	if c.job.C, err = c.openAddend(cmd, shape); err != nil {
		return nil, err
	}
	return c.job.Shape()
}

// openAddend takes C as its file describes it. One that does not say has the format of OUT, and its shape or that of a row.
func (c *matmulCommand) openAddend(cmd *cobra.Command, shape []int64) (*model.Tensor, error) {
	if c.addend == "" {
		return nil, usageError(cmd, errors.New("--add is empty; it takes a file"))
	}
	addend, err := c.open(cmd, c.addend, store.OpenOptions{})
	if !errors.Is(err, store.ErrNeedsFormat) {
		return addend, err
	}
	if addend, err = c.open(cmd, c.addend, store.OpenOptions{Format: c.job.To, Shape: shape}); err == nil {
		return addend, nil
	}
	return c.open(cmd, c.addend, store.OpenOptions{Format: c.job.To})
}

func (c *matmulCommand) open(cmd *cobra.Command, text string, o store.OpenOptions) (*model.Tensor, error) {
	file, err := openRef(cmd, text, o)
	if err != nil {
		return nil, err
	}
	c.files = append(c.files, file)
	return file.tensor()
}

// write starts the file first, so that a bad name is found before the work is done.
func (c *matmulCommand) write(cmd *cobra.Command, path string, tensor tensorfile.Tensor) error {
	ctx, release := catchSignals(cmd.Context())
	defer release()
	file, err := tensorfile.Create(path, []tensorfile.Tensor{tensor}, tensorfile.CreateOptions{NoReplace: !c.force})
	if err != nil {
		return err
	}
	defer file.Close()
	values, warnings, err := c.job.RunAndWarn(ctx)
	for _, input := range c.files {
		err = errors.Join(err, input.Unchanged())
	}
	if err != nil {
		return err
	}
	data, err := file.Data(tensor.Name)
	if err != nil {
		return err
	}
	if _, err := data.WriteAt(values.Bytes(), 0); err != nil {
		return err
	}
	printWarnings(cmd, append(warnings, warning.Each(warning.Output, file.Warnings()...)...))
	return file.Commit()
}
