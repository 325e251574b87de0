package preprocess

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

// directive carries out the line that follows a #.
func (p *preprocessor) directive(l line) {
	if l.empty() {
		return
	}
	name, args := l[0], l[1:]
	if p.conditional(name, args) || p.file().skipping() {
		return
	}
	switch name.Text {
	case "define":
		p.define(args)
	case "undef":
		if p.ownMacroName(args[0]) {
			delete(p.macros, args[0].Text)
			p.expectEnd(args[1:])
		}
	case "include":
		p.include(args)
	case "version":
		p.version(args)
	case "extension":
		p.extension(args)
	case "line":
		p.renumber(args)
	case "pragma":
		p.unit.Pragmas[args[0].Text] = true
		if args[0].Text == "once" {
			p.once[filepath.Clean(p.file().path)] = true
		}
	case "error":
		p.log.Errorf(name.Pos, "#error %s", args.text())
	default:
		p.log.Errorf(name.Pos, "unknown directive %v", name)
	}
}

func (p *preprocessor) expectEnd(rest line) {
	if !rest.empty() {
		p.log.Errorf(rest[0].Pos, "expected the end of the line, found %v", rest[0])
	}
}

func (p *preprocessor) version(args line) {
	if p.unit.Version != 0 {
		p.log.Errorf(args[0].Pos, "#version must come once, before anything else")
		return
	}
	number, profile, _ := strings.Cut(args.text(), " ")
	switch {
	case profile == "es" && (number == "310" || number == "320"):
		p.unit.ES = true
		delete(p.macros, "GL_core_profile")
		p.defineNumber("GL_ES", "1")
		p.defineNumber("GL_FRAGMENT_PRECISION_HIGH", "1")
	case !slices.Contains([]string{"430", "440", "450", "460"}, number) || profile != "" && profile != "core":
		p.log.Fatalf(args[0].Pos, "#version %s is not supported; want 430, 440, 450 or 460 with the core profile, 310 es or 320 es", args.text())
	}
	p.unit.Version, _ = strconv.Atoi(number)
	p.defineNumber("__VERSION__", number)
}

func (p *preprocessor) extension(args line) {
	if len(args) != 4 || args[0].Kind != token.Ident || args[1].Text != ":" ||
		!slices.Contains([]string{"require", "enable", "warn", "disable"}, args[2].Text) {
		p.log.Errorf(args[0].Pos, "expected #extension NAME : require, enable, warn or disable")
		return
	}
	at, name, behavior := args[0].Pos, args[0].Text, args[2].Text
	change := token.Switch{Order: at.Order, On: behavior != "disable"}
	_, known := builtin.Extensions[name]
	switch {
	case name == "all" && (behavior == "require" || behavior == "enable"):
		p.log.Errorf(args[2].Pos, "#extension all takes only warn or disable")
	case name == "all":
		for name := range builtin.Extensions {
			p.switchExtension(name, change)
		}
	case known:
		p.switchExtension(name, change)
		if change.On && !slices.Contains(p.unit.Requested, name) {
			p.unit.Requested = append(p.unit.Requested, name)
		}
	case behavior == "require":
		p.log.Errorf(at, "the extension %s is not supported", name)
	case change.On:
		p.log.Lacks(at, name)
	}
}

func (p *preprocessor) switchExtension(name string, change token.Switch) {
	switches := p.unit.Extensions[name]
	if n := len(switches); n > 0 && switches[n-1].Order == change.Order {
		switches = switches[:n-1]
	}
	p.unit.Extensions[name] = append(switches, change)
	for _, implied := range builtin.Extensions[name] {
		p.switchExtension(implied, change)
	}
}

func (p *preprocessor) renumber(args line) {
	f, e := p.file(), evaluator{p: p, rest: p.expandLine(args)}
	number := e.expression()
	if number < 0 || number > 1<<30 {
		e.fail(args[0], "a line number from 0 to 2^30")
	}
	switch next := e.rest[0]; {
	case next.Kind == token.String:
		f.file = &token.File{Name: strings.Trim(e.take().Text, `"`), Text: f.file.Text}
	case !e.rest.empty():
		f.number = strconv.FormatInt(e.expression(), 10)
	}
	if !e.failed {
		p.expectEnd(e.rest)
		f.line = int32(number)
	}
}

func (p *preprocessor) include(args line) {
	at := args[0].Pos
	if args[0].Kind == token.Ident {
		args = p.expandLine(args)
	}
	dirs, text := p.IncludeDirs, args.text()
	switch {
	case len(args) == 2 && args[0].Kind == token.String:
		// As in glslang, the folders of the files that led here are searched too, the nearest first.
		for _, f := range p.files {
			dirs = append([]string{filepath.Dir(f.path)}, dirs...)
		}
	case !strings.HasPrefix(text, "<") || !strings.HasSuffix(text, ">"):
		p.log.Errorf(at, `expected #include "FILE" or #include <FILE>`)
		return
	}
	if len(p.files) > token.MaxIncludeDepth {
		p.log.Fatalf(at, "includes nest more than %d deep", token.MaxIncludeDepth)
	}
	if p.includes++; p.includes > token.MaxIncludes {
		p.log.Fatalf(at, "more than %d includes", token.MaxIncludes)
	}
	name := strings.ReplaceAll(text[1:len(text)-1], `\`, "/")
	if filepath.IsAbs(name) {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if p.once[path] {
			return
		}
		switch data, err := p.ReadFile(path); {
		case err == nil:
			p.open(path, data, at)
			return
		case !errors.Is(err, fs.ErrNotExist):
			p.log.Errorf(at, "cannot include %s: %v", text, err)
			return
		}
	}
	p.log.Errorf(at, "cannot find %s; the option -I adds a folder to look in", text)
}
