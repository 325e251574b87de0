package shader

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/narrowfloat/narrow/internal/gpu/glsl"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/check"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/preprocess"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

// A Source is a compute shader in GLSL 4.30 to 4.60, or ES 3.1 or 3.2, and how to read it.
// The package's documentation has the language and its limits.
type Source struct {
	// Name is the path of the file. It appears in diagnostics, and #include "FILE" looks beside it.
	Name string

	// Text is UTF-8, or UTF-16 with a byte-order mark.
	Text []byte

	// Defines has the text of macros by name. A name may have parameters, as in "SQUARE(x)".
	Defines map[string]string

	// IncludeDirs are the other folders in which #include looks.
	IncludeDirs []string

	// ReadFile reads an included file, or returns fs.ErrNotExist. If it is nil, the shader can include any file
	// that the process can read, and its lines may show in diagnostics: set it for a shader that you do not trust.
	ReadFile func(path string) ([]byte, error)

	// AutoBind gives a block with no binding the lowest that is free in its set.
	AutoBind bool

	// RoundConstants rounds a constant of under 32 bits once, to nearest even.
	// Otherwise it gets the bits that glslang gives it, which for most types are those toward zero.
	RoundConstants bool

	// Lines records the file and line of each statement in the module, so that a [Fault] can give them.
	Lines bool
}

// Compile is [Source.SPIRV], with Lines set, and then [Load]. It returns the warnings too.
func Compile(s Source, o Options) (*Program, Diagnostics, error) {
	s.Lines = true
	spv, warnings, err := s.SPIRV()
	if err != nil {
		return nil, nil, err
	}
	program, err := Load(spv, o)
	return program, warnings, err
}

// SPIRV returns the shader as SPIR-V 1.6 for Vulkan 1.3, and any warnings.
// If it has errors, the error is a Diagnostics that holds them and the warnings.
func (s Source) SPIRV() (spv []byte, warnings Diagnostics, err error) {
	if s.ReadFile == nil {
		s.ReadFile = readIncluded
	}
	module, found := glsl.Compile(s.Name, s.Text, glsl.Options{
		Preprocess: preprocess.Options{Defines: s.Defines, IncludeDirs: s.IncludeDirs, ReadFile: s.ReadFile},
		Check:      check.Options{AutoBind: s.AutoBind, NearestEven: s.RoundConstants, Lines: s.Lines},
	})
	var all Diagnostics
	for _, d := range found {
		line, column := d.Source()
		all = append(all, Diagnostic{d.File.Name, int(d.Line), column, d.Warning, d.Message, line})
	}
	if module == nil {
		return nil, nil, all
	}
	return module, all, nil
}

func readIncluded(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, token.MaxSourceBytes+1))
}

// A Diagnostic is an error or a warning of the compiler.
type Diagnostic struct {
	File         string
	Line, Column int // from 1; a column counts characters
	Warning      bool
	Message      string
	Text         string // of the line
}

// String returns "file:line:column: error: message", then the line, then a caret under the column.
// A long line is cut, and a character that would act on a terminal is shown as U+FFFD.
func (d Diagnostic) String() string {
	const context = 100
	line := []rune(d.Text)
	at := max(min(d.Column-1, len(line)), 0)
	before, after := string(line[max(at-context, 0):at]), string(line[at:min(at+context, len(line))])
	if at > context {
		before = "..." + before
	}
	if at+context < len(line) {
		after += "..."
	}
	var indent strings.Builder
	for _, r := range before {
		switch kind := width.LookupRune(r).Kind(); {
		case r == '\t':
			indent.WriteRune(r)
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			indent.WriteString("  ")
		case !unicode.Is(unicode.Mn, r):
			indent.WriteByte(' ')
		}
	}
	severity := "error"
	if d.Warning {
		severity = "warning"
	}
	heading := fmt.Sprintf("%s:%d:%d: %s: %s", d.File, d.Line, d.Column, severity, d.Message)
	return printable(heading) + "\n" + printable(before+after) + "\n" + indent.String() + "^"
}

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, s)
}

// Diagnostics are in the order of the source.
type Diagnostics []Diagnostic

// Error returns them all, as String gives each.
func (list Diagnostics) Error() string {
	texts := make([]string, len(list))
	for i, d := range list {
		texts[i] = d.String()
	}
	return strings.Join(texts, "\n")
}
