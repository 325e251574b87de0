package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/infer/score"
)

// A Score is the report of `narrow score`.
type Score struct {
	*score.Result
	MaxKL *float64
	// Parts is nil without --by-layer.
	Parts      []score.PartLoss
	PartTokens int
}

// Fails reports whether the KL is above the bound.
func (s Score) Fails() bool { return s.MaxKL != nil && s.KL > *s.MaxKL }

// Text gives the figures, and then what they mean.
func (s Score) Text(style Style) string {
	var text strings.Builder
	if s.Parts != nil {
		text.WriteString(s.byLayer(style) + "\n")
	}
	fmt.Fprintf(&text, "KL divergence  %s ± %s nats a token; 1 token in 100 is above %s\n", klText(s.KL), numberText(s.KLStdErr, 2), klText(s.KLP99))
	fmt.Fprintf(&text, "top-1          %.1f%% of the time, both find the same token most likely\n", 100*s.Top1)
	fmt.Fprintf(&text, "perplexity     %s, against the original's %s (%+.1f%%)\n\n",
		numberText(s.Perplexity, 4), numberText(s.OriginalPerplexity, 4), 100*(s.Perplexity/s.OriginalPerplexity-1))
	paragraphs := []string{meaningOf(s.KL), scoredOn(s.Result)}
	if len(s.Activations) > 0 {
		paragraphs[1] += " As its config says, the model's activations were quantized too: " + english.WordSeries(s.Activations, "and") + "."
	}
	switch {
	case s.Fails():
		paragraphs = append(paragraphs, fmt.Sprintf("Failed: the KL is above --max-kl %g.", *s.MaxKL))
	case s.MaxKL != nil:
		paragraphs = append(paragraphs, fmt.Sprintf("Passed: the KL is within --max-kl %g.", *s.MaxKL))
	}
	for _, paragraph := range paragraphs {
		text.WriteString(Wrap(paragraph, screenWidth, "") + "\n")
	}
	return text.String()
}

func klText(kl float64) string { return numberText(kl, 3) }

func meaningOf(kl float64) string {
	const scale = " KL is 0 for the same predictions; popular 4-bit files of an 8B model score 0.03 to 0.07, and smaller models lose more."
	switch {
	case kl == 0:
		return "The model predicts just what the original does."
	case kl < 0.01:
		return "The loss is very small: it would be hard to tell the model from the original." + scale
	case kl < 0.08:
		return "The loss is small, and of a size that is commonly shipped." + scale
	case kl < 0.5:
		return "The loss is large: try the model on your own task before you ship it, or give it more bits." + scale
	}
	return "The loss is severe: the model no longer behaves as the original does." + scale
}

func scoredOn(r *score.Result) string {
	from := "from " + Escape(cmp.Or(r.Source.TextPath, r.Source.IDsPath))
	if r.Source.TextPath+r.Source.IDsPath == "" {
		from = fmt.Sprintf("that the original wrote with seed %d", r.Source.Seed)
	}
	return fmt.Sprintf("Scored on %s in %s, %s.", spell.Count(int64(r.Tokens), "token"), spell.Count(int64(r.Sequences), "sequence"), from)
}

// byLayer has a row for each layer. The embedding and the head get one only if they lose something.
func (s Score) byLayer(style Style) string {
	const barWidth = 30
	type row struct {
		cells []string
		kl    float64
	}
	var rows []row
	var total, attention float64
	for i, p := range s.Parts {
		switch total += p.KL; {
		case p.Kind == "attention":
			mlp := s.Parts[i+1]
			rows, attention = append(rows, row{[]string{strconv.Itoa(p.Layer), klText(p.KL), klText(mlp.KL)}, p.KL + mlp.KL}), attention+p.KL
		case p.Layer < 0 && p.KL > 0:
			rows = append(rows, row{[]string{p.Kind, "", klText(p.KL)}, p.KL})
		}
	}
	if total == 0 {
		return "No layer loses anything.\n"
	}
	table := Table{Columns: []Column{{Title: "layer"}, {Title: "attention", Right: true}, {Title: "MLP", Right: true}, {Title: "share", Right: true}, {}}}
	worst := slices.MaxFunc(rows, func(a, b row) int { return cmp.Compare(a.kl, b.kl) })
	for _, r := range rows {
		table.Row(append(r.cells, fmt.Sprintf("%.1f%%", 100*r.kl/total), strings.Repeat("#", int(barWidth*r.kl/worst.kl+0.5)))...)
	}
	return table.Text(style) + "\n" + Wrap(fmt.Sprintf("Each figure is the KL with only that part taken from the model, on %s tokens. "+
		"They add up to %s, of which attention has %.0f%%.", humanize.Comma(int64(s.PartTokens)), klText(total), 100*attention/total), screenWidth, "") + "\n"
}

type figuresJSON struct {
	KL                 Number   `json:"kl"`
	KLStdErr           Number   `json:"kl_stderr"`
	KLP99              Number   `json:"kl_p99"`
	Top1               Number   `json:"top1"`
	Perplexity         Number   `json:"perplexity"`
	OriginalPerplexity Number   `json:"original_perplexity"`
	Tokens             int      `json:"tokens"`
	Sequences          int      `json:"sequences"`
	Activations        []string `json:"activations"`
}

func figuresOf(s *score.Result) *figuresJSON {
	return &figuresJSON{
		KL: Number(s.KL), KLStdErr: Number(s.KLStdErr), KLP99: Number(s.KLP99), Top1: Number(s.Top1),
		Perplexity: Number(s.Perplexity), OriginalPerplexity: Number(s.OriginalPerplexity),
		Tokens: s.Tokens, Sequences: s.Sequences, Activations: append([]string{}, s.Activations...),
	}
}

type scoreJSON struct {
	*figuresJSON
	Passed      *bool      `json:"passed,omitempty"`
	Layers      []partJSON `json:"layers,omitempty"`
	LayerTokens int        `json:"layer_tokens,omitempty"`
}

type partJSON struct {
	Layer *int   `json:"layer"`
	Part  string `json:"part"`
	KL    Number `json:"kl"`
}

// Document returns the value that --json prints.
func (s Score) Document() any {
	doc := scoreJSON{figuresJSON: figuresOf(s.Result), LayerTokens: s.PartTokens}
	if s.MaxKL != nil {
		doc.Passed = new(!s.Fails())
	}
	for _, p := range s.Parts {
		part := partJSON{Part: p.Kind, KL: Number(p.KL)}
		if p.Layer >= 0 {
			part.Layer = &p.Layer
		}
		doc.Layers = append(doc.Layers, part)
	}
	return doc
}
