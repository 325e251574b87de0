package cli

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/vm"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/ui/report"
	"github.com/narrowfloat/narrow/shader"
)

// logText shows each line of a trace below its statement, which it takes from the sources if they have that.
func logText(log []shader.Line, sources map[string][]byte) string {
	statements := map[string][]string{}
	for path, text := range sources {
		if len(log) > 0 {
			statements[path] = quotableLines(string(text))
		}
	}
	var b strings.Builder
	heading := ""
	for _, line := range log {
		if !line.Traced {
			heading = ""
			b.WriteString(escapeSource(line.String()) + "\n")
			continue
		}
		if where := vm.Where(ir.Site{Word: line.Word, File: line.File, Line: line.Line}); where != heading {
			if heading = where; line.Line > 0 && line.Line <= len(statements[line.File]) {
				where += fmt.Sprintf(": %.200s", strings.Join(strings.Fields(statements[line.File][line.Line-1]), " "))
			}
			b.WriteString(report.Escape(where) + "\n")
		}
		b.WriteString("    " + report.Escape(line.Text) + "\n")
	}
	return b.String()
}

// quotableLines returns none for a text in UTF-16, or one whose lines are numbered anew.
func quotableLines(text string) []string {
	if strings.Contains(text, "\x00") || strings.Contains(text, "#line") {
		return nil
	}
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}
