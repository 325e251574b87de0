package convert

import (
	"time"

	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/pipeline"
)

// An Estimate is about what it will take to run the model, for [Recipe.Calibrate] or a budget.
type Estimate struct {
	Tokens       int
	Time         time.Duration // on this machine, if it has no other work
	Memory, Disk int64         // in bytes; the disk is beside the output, and is freed at the end
}

// Estimate returns nil for a plan that does not run the model. It takes a moment, to time this machine.
func (p *Plan) Estimate() *Estimate {
	if p.cost == nil {
		return nil
	}
	return &Estimate{Tokens: p.cost.Tokens, Time: p.cost.Time(), Memory: p.cost.Memory, Disk: p.cost.Disk}
}

// A Calibration says what one came to.
type Calibration struct {
	Tokens int // that it learned from
	// Calibrated and Plain are the scores with and without it, on other text.
	Calibrated, Plain Score
	// IsPlainWritten is set if calibration did no better.
	IsPlainWritten bool
	// These name the weights that are rounded plainly all the same: the experts that no token reached,
	// and those that are of no linear layer, such as an embedding.
	Unseen, NotLinear []string
	// ResumedLayers is how many an earlier run had finished.
	ResumedLayers int
}

// A Score says how far a model's predictions are from its original's, as `narrow score` does.
type Score struct {
	// KL is the mean of KL(original ‖ model) over every position, in nats. KLP99 is that of the worst position in 100.
	KL, KLStdErr, KLP99 float64
	// Top1 is the fraction of positions at which both find the same token most likely.
	Top1                           float64
	Perplexity, OriginalPerplexity float64
	Tokens, Sequences              int
	// Activations lists the ways in which the model's were quantized.
	Activations []string
}

func scoreOf(r *score.Result) Score {
	return Score{r.KL, r.KLStdErr, r.KLP99, r.Top1, r.Perplexity, r.OriginalPerplexity, r.Tokens, r.Sequences, r.Activations}
}

func calibrationOf(s *pipeline.Score) *Calibration {
	if s == nil {
		return nil
	}
	return &Calibration{
		Tokens: s.Tokens, Calibrated: scoreOf(s.Calibrated), Plain: scoreOf(s.Plain), IsPlainWritten: s.IsPlainWritten,
		Unseen: s.Unseen, NotLinear: s.Others, ResumedLayers: s.ResumedLayers,
	}
}
