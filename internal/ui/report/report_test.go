package report

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`größe "权重" 😀 C:\dir`:         `größe "权重" 😀 C:\dir`,
		"\x1b[2J\a\r\n\t\x00\x7f":     `\x1b[2J\a\r\n\t\x00\x7f`,
		"\u009b31m \x9b31m":           `\u009b31m \x9b31m`,
		"a\u202eb\u2066c\u200bd":      `a\u202eb\u2066c\u200bd`,
		"\u2028\ufeff\U000e0041é\xc3": `\u2028\ufeff\U000e0041é\xc3`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestJSON(t *testing.T) {
	var out strings.Builder
	err := JSON(&out, []any{Number(math.NaN()), Number(math.Inf(1)), Number(math.Inf(-1)), Number(65504), "<é>\x1b\x7f\u009b\u202e\U000e0041"}, nil)
	const want = `[ "NaN", "Infinity", "-Infinity", 65504, "<é>\u001b\u007f\u009b\u202e\udb40\udc41" ]`
	if got := strings.Join(strings.Fields(out.String()), " "); err != nil || got != want {
		t.Errorf("JSON = %s, %v; want %s", got, err, want)
	}
}

func TestTable(t *testing.T) {
	for width, want := range map[int]string{
		0: `
name                       shape   n
model.layers.12.up.weight  2x3     5
权重\r                     1      10
a note that is wider than any cell
total
`,
		30: `
name                        n
model.layers.12.up.weight   5
权重\r                     10
a note that is wider than any cell
total
`,
		21: `
name                n
model.la…p.weight   5
权重\r             10
a note that is wider than any cell
total
`,
	} {
		table := Table{Width: width, Columns: []Column{
			{Title: "name"}, {Title: "shape", Optional: true}, {Title: "secret", Hidden: true}, {Title: "n", Right: true},
		}}
		table.Row("model.layers.12.up.weight", "2x3", "x", "5")
		table.Row("权重\r", "1", "y", "10")
		table.Note("a note that is wider than any cell")
		table.Total("total")
		if diff := cmp.Diff(want, "\n"+table.Text(Style{})); diff != "" {
			t.Errorf("width %d (-want +got):\n%s", width, diff)
		}
	}
}

func TestElideCountsColumns(t *testing.T) {
	if got, want := elide("一二三四五六七八", 8), "一…七八"; got != want {
		t.Errorf("elide = %q, want %q", got, want)
	}
}

func TestOnlyATerminalGetsColourAndABar(t *testing.T) {
	var file strings.Builder
	if StyleOf(&file).Error("x") != "x" || ProgressOn(&file) != nil {
		t.Error("colour or a bar for something that is not a terminal")
	}
}

func TestProgressShowsRateAndTimeLeft(t *testing.T) {
	var out strings.Builder
	p := progress{w: &out}
	p.Start("converting", 4<<20)
	time.Sleep(redrawInterval)
	p.Advance(1 << 20)
	p.Finish()
	if shown := regexp.MustCompile(`converting +25%.*iB/s.*\[\d+s:\d+s\][^\n]*\x1b\[2K\r$`); !shown.MatchString(out.String()) {
		t.Errorf("the bar printed %q", out.String())
	}
}
