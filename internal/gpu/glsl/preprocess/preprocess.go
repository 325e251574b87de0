// Package preprocess turns GLSL source into tokens: it follows directives, reads included files and expands macros.
package preprocess

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

// Options are what the command line adds to a source.
type Options struct {
	Defines     map[string]string // a name may have parameters, as in "F(x)"
	IncludeDirs []string
	ReadFile    func(path string) ([]byte, error)
}

type preprocessor struct {
	Options
	log  *token.Log
	unit *token.Unit

	files       []*openFile // the innermost is last
	once        map[string]bool
	includes    int
	sourceBytes int

	macros   map[string]*macro
	pending  []expansion // the innermost is last
	depth    int         // of macro calls in arguments
	expanded int         // tokens that macros have made
}

type openFile struct {
	*scanner
	path       string
	number     string // __FILE__
	midLine    bool
	conditions []condition
}

// Source preprocesses the text of the file with the given name.
func Source(name string, text []byte, o Options, log *token.Log) *token.Unit {
	p := &preprocessor{
		Options: o, log: log, once: map[string]bool{}, macros: map[string]*macro{},
		unit: &token.Unit{Pragmas: map[string]bool{}, Extensions: map[string][]token.Switch{}},
	}
	p.predefine()
	start := token.Pos{File: &token.File{Name: name}, Line: 1}
	p.open(name, text, start)
	for {
		t := p.next()
		t.Order = int32(p.unit.Tokens.Len())
		switch {
		case p.unit.Version == 0:
			log.Fatalf(t.Pos, "a shader must start with #version, such as #version 450")
		case t.Text == "/*":
			log.Errorf(t.Pos, "the comment never ends")
			continue
		case t.Kind == token.Invalid:
			log.Errorf(t.Pos, "unexpected character %+q", t.Text)
			continue
		case t.Order == token.MaxTokens:
			log.Fatalf(t.Pos, "the source has more than %d tokens", token.MaxTokens)
		}
		p.unit.Tokens.Append(t)
		if t.Kind == token.EOF {
			p.unit.End = t.Pos
			return p.unit
		}
	}
}

func (p *preprocessor) predefine() {
	for name := range builtin.Extensions {
		p.defineNumber(name, "1")
	}
	p.defineNumber("GL_core_profile", "1")
	p.defineNumber("GL_COMPUTE_SHADER", "1")
	p.defineNumber("VULKAN", "100")
	p.defineNumber("__LINE__", "")
	p.defineNumber("__FILE__", "")
	for _, name := range slices.Sorted(maps.Keys(p.Defines)) {
		p.open("<command line>", []byte(name+" "+p.Defines[name]), token.Pos{File: &token.File{Name: "<command line>"}, Line: 1})
		p.define(p.restOfLine())
		if rest := p.scan(); rest.Kind != token.EOF {
			p.log.Errorf(rest.Pos, "the definition of %s has more than one line", name)
		}
		p.files = nil
	}
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// open makes a file the one that is being read.
func (p *preprocessor) open(path string, text []byte, at token.Pos) {
	if p.sourceBytes += len(text); p.sourceBytes > token.MaxSourceBytes {
		p.log.Fatalf(at, "the source is over %d MiB", token.MaxSourceBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		p.log.Fatalf(at, "%s: %v", path, err)
	}
	file := &token.File{Name: path, Text: lineEnds.Replace(string(text))}
	p.files = append(p.files, &openFile{scanner: newScanner(file), path: path, number: "0"})
}

func (p *preprocessor) file() *openFile { return p.files[len(p.files)-1] }

func (p *preprocessor) scan() token.Token {
	t := p.file().scan()
	t.Order = int32(p.unit.Tokens.Len())
	if len(t.Text) > token.MaxTokenBytes {
		p.log.Fatalf(t.Pos, "the token is longer than %d bytes", token.MaxTokenBytes)
	}
	return t
}

// fromFile returns the next token that is neither part of a directive nor skipped by one.
func (p *preprocessor) fromFile() token.Token {
	for {
		f, t := p.file(), p.scan()
		switch {
		case t.Kind == token.EOF:
			for _, c := range f.conditions {
				p.log.Errorf(c.at, "this condition has no #endif")
			}
			f.conditions = nil
			if len(p.files) == 1 {
				return t
			}
			p.files = p.files[:len(p.files)-1]
		case t.Kind == token.Newline:
			f.midLine = false
		case t.Text == "#" && !f.midLine:
			p.directive(p.restOfLine())
		default:
			f.midLine = true
			if !f.skipping() {
				return t
			}
		}
	}
}

// A line is the tokens of a directive. The last is always a Newline.
type line []token.Token

func (l line) empty() bool { return len(l) == 1 }

// text spells the line much as the source has it.
func (l line) text() string {
	var b strings.Builder
	for i, t := range l[:len(l)-1] {
		if t.Spaced && i > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(t.Text)
	}
	return b.String()
}

func (p *preprocessor) restOfLine() (l line) {
	for {
		t := p.scan()
		switch {
		case t.Kind == token.EOF || t.Kind == token.Newline:
			t.Kind = token.Newline
			return append(l, t)
		case t.Text == "/*":
			p.log.Errorf(t.Pos, "the comment never ends")
		case len(l) == token.MaxTokens:
			p.log.Fatalf(t.Pos, "the source has more than %d tokens", token.MaxTokens)
		default:
			l = append(l, t)
		}
	}
}
