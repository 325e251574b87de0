package report

import (
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// screenWidth is the number of columns that a summary keeps to.
const screenWidth = 80

// isTerminal reports whether w is a terminal.
func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// A Style adds colour to text. The zero Style adds none.
type Style struct{ colour bool }

// StyleOf returns the style for w, which has colour if w is a terminal and NO_COLOR is not set.
func StyleOf(w io.Writer) Style {
	return Style{isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Strong marks a heading or a total.
func (s Style) Strong(text string) string { return s.paint("1", text) }

// Warning marks something that deserves a look.
func (s Style) Warning(text string) string { return s.paint("1;33", text) }

// Error marks a failure.
func (s Style) Error(text string) string { return s.paint("1;31", text) }

func (s Style) paint(code, text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// shapeText spells a shape as --shape takes it.
func shapeText(shape []int64) string {
	if len(shape) == 0 {
		return "scalar"
	}
	parts := make([]string, len(shape))
	for i, n := range shape {
		parts[i] = strconv.FormatInt(n, 10)
	}
	return strings.Join(parts, "x")
}

func sizeText(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func numberText(x float64, digits int) string { return strconv.FormatFloat(x, 'g', digits, 64) }
