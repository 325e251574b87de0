package report

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/inspect/audit"
	"github.com/narrowfloat/narrow/internal/model"
)

// An Audit is the report of `narrow check`.
type Audit struct {
	*audit.Result
	Verbose bool
}

// Text returns the first findings of each kind, and the verdict.
func (a Audit) Text(style Style) string {
	const mostOfAKind = 5
	var text strings.Builder
	counts := map[model.Kind]int{}
	var kinds []string
	for i, f := range a.Findings {
		if counts[f.Kind]++; a.Verbose || counts[f.Kind] <= mostOfAKind {
			if f.Tensor != "" {
				f.Message = f.Tensor + ": " + f.Message
			}
			fmt.Fprintln(&text, style.Warning(string(f.Kind)+":"), Escape(f.Message))
		}
		if i+1 < len(a.Findings) && a.Findings[i+1].Kind == f.Kind {
			continue
		}
		kinds = append(kinds, fmt.Sprintf("%d %s", counts[f.Kind], f.Kind))
		if hidden := counts[f.Kind] - mostOfAKind; hidden > 0 && !a.Verbose {
			fmt.Fprintln(&text, style.Warning(string(f.Kind)+":"), moreText(hidden))
		}
	}
	scope := spell.Count(a.Tensors, "tensor") + ", " + spell.Count(a.Elements, "element")
	if n := len(a.Undecoded); n > 0 {
		scope += "; " + spell.Count(int64(n), "tensor") + " could not be decoded"
	}
	if len(a.Findings) == 0 {
		return fmt.Sprintf("%s %s.\n", style.Strong("No findings:"), scope) + verdictsText(a.Verdicts)
	}
	return fmt.Sprintf("%s\n%s (%s) in %s.\n", &text,
		style.Error(spell.Count(int64(len(a.Findings)), "finding")), strings.Join(kinds, ", "), scope) + verdictsText(a.Verdicts)
}

type auditJSON struct {
	OK        bool            `json:"ok"`
	Findings  []audit.Finding `json:"findings"`
	Undecoded []string        `json:"undecoded,omitempty"`

	Runtimes map[string]verdictJSON `json:"runtimes"`
}

// Document returns the value that --json prints.
func (a Audit) Document() any {
	doc := auditJSON{OK: len(a.Findings) == 0, Findings: append([]audit.Finding{}, a.Findings...), Runtimes: verdictsJSON(a.Verdicts)}
	for _, refusal := range a.Undecoded {
		doc.Undecoded = append(doc.Undecoded, refusal.Tensor)
	}
	return doc
}
