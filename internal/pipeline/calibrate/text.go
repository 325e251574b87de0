package calibrate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// A Corpus is the text of a job: sequences to learn from and then, if it calibrates, some to judge the result on.
type Corpus struct {
	text    forward.Text
	writing *forward.Writing // unless the text has been read

	Length, Sequences, HeldOut int
}

// The sizes of a text, in tokens.
const (
	// A layer needs several tokens for each of its inputs. Past the most, they cost hours and gain little.
	tokensPerInput         = 8
	fewestUsual, mostUsual = 16 << 10, 64 << 10
	fewestHeld, mostHeld   = 256, 4096
	// trialTokens is how many each trial of a budget takes.
	trialTokens = 1024
)

// NewCorpus reads the text that a recipe names, or says how the model will write one.
func NewCorpus(n *forward.Network, r *plan.Recipe) (c *Corpus, err error) {
	wanted, held := cmp.Or(r.Tokens, trialTokens), 0
	if r.Calibrate {
		wanted = cmp.Or(r.Tokens, usualTokens(n))
		held = min(max(wanted/4, fewestHeld), mostHeld)
	}
	source := score.Source{TextPath: r.TextPath, IDsPath: r.IDsPath, Seed: r.Seed, AtMost: wanted, Spare: held}
	if r.IDsPath != "" && r.Tokens == 0 && r.Calibrate {
		source.AtMost = 0 // all of them
	}
	c = new(Corpus)
	if c.text, c.writing, err = source.Read(n); err != nil {
		return nil, err
	}
	if c.writing != nil {
		c.Length, c.Sequences = c.writing.Length, c.writing.Sequences
	} else {
		c.Length, c.Sequences = c.text.Length, c.text.Sequences()
	}
	path, tokens := cmp.Or(r.TextPath, r.IDsPath), c.Sequences*c.Length
	switch {
	case path != "" && tokens < r.Tokens-c.Sequences: // cutting it into sequences may lose a token from each
		return nil, fmt.Errorf("%s: has %d tokens, fewer than the %d of --tokens", path, tokens, r.Tokens)
	case !r.Calibrate:
		return c, nil
	case c.Sequences < 2:
		c.Length, c.Sequences = c.Length/2, 2
		c.text = forward.Text{IDs: c.text.IDs[:2*c.Length], Length: c.Length}
	}
	if c.Length < 2 {
		return nil, fmt.Errorf("%s: has too few tokens to calibrate on some and score on others", path)
	}
	if c.HeldOut = c.Sequences - max(wanted/c.Length, 1); c.HeldOut <= 0 || source.AtMost == 0 { // there is nothing to spare
		c.HeldOut = max(min(c.Sequences/5, mostHeld/c.Length), 1)
	}
	c.Sequences -= c.HeldOut
	return c, nil
}

func usualTokens(n *forward.Network) int {
	const unit = 4096
	tokens := tokensPerInput * int64(n.Hidden)
	for p := range n.Parts() - 1 {
		if n.Branches(p) > 0 {
			_, down := n.Linears(p, 0)
			tokens = max(tokens, tokensPerInput*int64(down[0].Inputs)*int64(n.Branches(p))/int64(n.BranchesPerToken(p)))
		}
	}
	return int(min(max((tokens+unit-1)/unit*unit, fewestUsual), mostUsual))
}

// Digest stands for a text that has been read. One that is written follows from the model and the recipe.
func (c *Corpus) Digest() string {
	if c.writing != nil {
		return ""
	}
	return fmt.Sprintf("%d %x", c.text.Length, sha256.Sum256(narrow.Cast[byte](c.text.IDs)))
}

// Texts returns the sequences to learn from, and the others. It has the model write them if need be.
func (c *Corpus) Texts(ctx context.Context, n *forward.Network, r parallel.Runner, f *Folder) (seen, heldOut forward.Text, err error) {
	text := c.text
	if c.writing != nil {
		text, err = remember(f, textFile, func() (forward.Text, error) { return score.Write(ctx, r, n, *c.writing) })
	}
	if err != nil {
		return seen, heldOut, err
	}
	cut := c.Sequences * c.Length
	return forward.Text{IDs: text.IDs[:cut], Length: c.Length}, forward.Text{IDs: text.IDs[cut:], Length: c.Length}, nil
}
