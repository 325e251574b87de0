package report

import (
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/rivo/uniseg"

	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

// Wrap breaks a text at spaces, and indents the lines after the first. A word that is too long keeps its own line.
func Wrap(text string, width int, indent string) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		switch last := len(lines) - 1; {
		case last < 0:
			lines = append(lines, word)
		case uniseg.StringWidth(lines[last]+" "+word) > width:
			lines = append(lines, indent+word)
		default:
			lines[last] += " " + word
		}
	}
	return strings.Join(lines, "\n")
}

// verdictsText has a sentence for each status and reason, in which the runtimes that share them are listed together.
func verdictsText(verdicts runtimes.Verdicts) string {
	var text strings.Builder
	for _, kind := range []struct {
		status runtimes.Status
		lead   string
	}{{runtimes.Loads, "Loads in"}, {runtimes.Wrong, "Computes garbage in"}, {runtimes.Fails, "Fails in"}, {runtimes.Unknown, "Unknown in"}} {
		var reasons []string
		names := map[string][]string{}
		for _, v := range verdicts.With(kind.status) {
			if names[v.Why] == nil {
				reasons = append(reasons, v.Why)
			}
			names[v.Why] = append(names[v.Why], v.Runtime)
		}
		for _, why := range reasons {
			sentence := strings.TrimSuffix(kind.lead+" "+english.WordSeries(names[why], "and")+": "+Escape(why), ": ")
			text.WriteString(Wrap(sentence+".", screenWidth, "  ") + "\n")
		}
	}
	return text.String()
}

type verdictJSON struct {
	Status runtimes.Status `json:"status"`
	Why    string          `json:"why"`
}

func verdictsJSON(verdicts runtimes.Verdicts) map[string]verdictJSON {
	byName := map[string]verdictJSON{}
	for _, v := range verdicts {
		byName[v.Runtime] = verdictJSON{v.Status, v.Why}
	}
	return byName
}

func (c Conversion) verdicts() (verdicts runtimes.Verdicts) {
	for _, v := range c.Result.Runtimes {
		verdicts = append(verdicts, runtimes.Verdict{Runtime: v.Runtime, Status: runtimes.Status(v.Status), Why: v.Why})
	}
	return verdicts
}
