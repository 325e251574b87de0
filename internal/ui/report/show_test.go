package report

import (
	"regexp"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/describe"
)

func TestBitFieldsAreColoured(t *testing.T) {
	value := describe.Rounded{Value: describe.Code(narrow.FormatOf[narrow.E4M3FN](), 0xbc)}
	for _, sideBySide := range []bool{false, true} {
		shown := Shown{Inputs: []ShownInput{{"-1.5", []describe.Rounded{value}}}, SideBySide: sideBySide}
		coloured := shown.Text(Style{colour: true})
		if !strings.Contains(coloured, "\x1b[35m1\x1b[0m \x1b[33m0111\x1b[0m \x1b[36m100\x1b[0m") {
			t.Errorf("the fields have no colour in %q", coloured)
		}
		if got, want := regexp.MustCompile("\x1b.*?m").ReplaceAllString(coloured, ""), shown.Text(Style{}); got != want {
			t.Errorf("colour changes the layout:\n%s\nwant:\n%s", got, want)
		}
	}
}
