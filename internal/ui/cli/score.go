package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/ui/task"
)

type scoreCommand struct {
	input   inputFlags
	source  score.Source
	maxKL   *float64
	byLayer bool
}

func newScore() *cobra.Command {
	var c scoreCommand
	cmd := &cobra.Command{
		Use:   "score MODEL ORIGINAL",
		Short: "Run a language model beside its original, and say what it has lost",
		Long: `Run two models on one text, on the CPU and a layer at a time, and say how far
the predictions of MODEL are from those of ORIGINAL. Each is a directory or a
GGUF file.

With neither --text nor --token-ids, ORIGINAL writes the text, at a temperature
of 1 and 256 tokens to a sequence. A text file, in UTF-8 or UTF-16, is cut into
sequences of 512 with the tokenizer.json (up to 128 MiB) of either model, or
else with a GGUF's own tokenizer. Ids must have no padding; a flat array is cut
as a text is. --tokens may be from 64 to 16,777,216.

The main figure is the KL divergence, in nats a token: 0 is no change, 0.01 is
hard to notice, and 0.1 may cost accuracy. Below 1e-6 it is float32's own noise.
Above --max-kl the status is 1. The JSON has:

  kl                 the mean of KL(ORIGINAL, MODEL) over all positions
  kl_stderr          its standard error
  kl_p99             the KL that 99 positions in 100 are within
  top1               how often both find the same token most likely
  perplexity, original_perplexity
                     over the positions that have a next token
  tokens, sequences  the size of the text
  activations        the ways in which MODEL's were quantized
  passed             with --max-kl
  layers             with --by-layer: a layer, part and kl for the embedding,
                     each attention and MLP, and the head

--by-layer runs ORIGINAL with one part at a time taken from MODEL, on up to
1,024 tokens (layer_tokens in the JSON). Each part costs half a run of those.`,
		Example: `  narrow convert examples/tiny-llama tiny-nvfp4 --to nvfp4
  narrow score tiny-nvfp4 examples/tiny-llama --by-layer --tokens 512`,
		Args: arguments(2, "MODEL", "ORIGINAL"),
		RunE: c.run,
	}
	cmd.Flags().SortFlags = false
	addSourceFlags(cmd, &c.source)
	addParsedFlag(cmd, &c.maxKL, "max-kl", "fail if the KL is above `X`", func(text string) (*float64, error) {
		bound, err := parseBound(text)
		return &bound, err
	})
	cmd.Flags().BoolVar(&c.byLayer, "by-layer", false, "also show the KL that each layer causes alone")
	c.input.addJobs(cmd)
	addJSONFlag(cmd)
	return cmd
}

// sourceFlags are those that addSourceFlags adds.
var sourceFlags = []string{"text", "token-ids", "tokens", "seed"}

func addSourceFlags(cmd *cobra.Command, s *score.Source) {
	flags := cmd.Flags()
	flags.StringVar(&s.TextPath, "text", "", "score on the start of a text `FILE`")
	flags.StringVar(&s.IDsPath, "token-ids", "", "score on the ids in a `FILE`.npy of [sequences, length]")
	addParsedFlag(cmd, &s.Tokens, "tokens", fmt.Sprintf("score `N` tokens (default: %d, or all the ids)", score.DefaultTokens), parseTokens)
	flags.Uint64Var(&s.Seed, "seed", 0, "`N` picks the text that the original writes")
}

func (c *scoreCommand) run(cmd *cobra.Command, args []string) error {
	m, err := c.input.open(cmd, args[0])
	if err != nil {
		return err
	}
	defer m.Close()
	original, err := c.input.open(cmd, args[1])
	if err != nil {
		return err
	}
	defer original.Close()
	result, err := task.Score(cmd.Context(), m, original, score.Options{Runner: c.input.runner(cmd), Source: c.source}, c.byLayer)
	if result.MaxKL = c.maxKL; err == nil {
		err = printResult(cmd, result)
	}
	if err == nil && result.Fails() {
		return errCheckFailed
	}
	return err
}

func parseTokens(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < score.FewestTokens || n > score.MostTokens {
		return 0, fmt.Errorf("want a number from %d to %d", score.FewestTokens, score.MostTokens)
	}
	return n, nil
}
